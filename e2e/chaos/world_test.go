package chaos

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"iter"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perchplane/perch/e2e/chaos/history"
	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/manifest"
)

const namespace = api.DefaultNamespace

// world is a site with its users and its surroundings.
type world struct {
	*testing.T
	site
	seed    uint64
	network *network
	outside *outside
	// front is the site's URL as users reach it, through the network.
	front string
	perch *client.Client

	// ctx ends when users give up waiting.
	ctx      context.Context
	giveUp   context.CancelCauseFunc
	users    sync.WaitGroup
	stopping atomic.Bool
	// progress receives when a turn or a run has ended.
	progress chan struct{}

	mu sync.Mutex
	// seen has what users were told as they went.
	seen history.History
}

func newWorld(t *testing.T, seed uint64, at site) *world {
	w := &world{T: t, site: at, seed: seed, network: new(network), progress: make(chan struct{}, 1)}
	w.outside, w.front = startOutside(t, w.network), w.network.route(t, at.url)
	w.seen.Registers = map[string][]history.Call{}
	w.ctx, w.giveUp = context.WithCancelCause(t.Context())
	t.Cleanup(w.users.Wait)
	var err error
	w.perch, err = client.New(w.front, at.token)
	must(t, err)
	must(t, w.apply(fmt.Sprintf(`
kind: ModelProvider
metadata: {name: model, namespace: default}
spec: {type: openai, baseURL: %q, maxAttempts: 20}
`, w.outside.modelURL), fmt.Sprintf(`
kind: McpServer
metadata: {name: bank, namespace: default}
spec: {url: %q}
`, w.outside.toolURL), `
kind: Agent
metadata: {name: helper, namespace: default}
spec:
  model: {provider: model, name: small}
  tools: [{mcpServer: bank}, {mcpServer: bank, allow: [refund], approval: always}]
`, `
kind: Agent
metadata: {name: aide, namespace: default}
spec: {model: {provider: model, name: small}}
`))
	return w
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// random gives each party choices of its own, whatever the others do.
func (w *world) random(party string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(party))
	return rand.New(rand.NewPCG(w.seed, hash.Sum64()))
}

// repeat has some users each do a job, under a new name each time, until they are stopped.
func (w *world) repeat(title string, users int, job func(name string, random *rand.Rand) error) {
	for user := range max(users/w.slowness, 1) {
		party := fmt.Sprint(title, user)
		random := w.random(party)
		w.users.Go(func() {
			for i := 0; i == 0 || !w.stopping.Load() && w.ctx.Err() == nil; i++ {
				name := fmt.Sprintf("%s-%d", party, i)
				if err := job(name, random); err != nil {
					w.complain(name, err)
					return
				}
				w.think(random)
			}
		})
	}
}

// complain keeps quiet about a job that the test has broken off.
func (w *world) complain(job string, err error) {
	if !errors.Is(context.Cause(w.ctx), context.Canceled) {
		w.Errorf("%s: %v", job, err)
	}
}

func (w *world) think(random *rand.Rand) {
	due.Sleep(w.ctx, between(random, 0, 200*time.Millisecond*time.Duration(w.slowness*w.slowness)))
}

// stop lets the users finish the jobs that they have begun.
func (w *world) stop() {
	w.stopping.Store(true)
	defer time.AfterFunc(3*eventually.Patience, func() { w.giveUp(context.DeadlineExceeded) }).Stop()
	w.users.Wait()
}

func (w *world) note(change func(seen *history.History)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.seen)
}

func (w *world) progressed() {
	select {
	case w.progress <- struct{}{}:
	default:
	}
}

// inDoubt reports whether a call has failed without the server having judged it.
func inDoubt(err error) bool {
	status := client.StatusOf(err)
	return err != nil && (status == 0 || status >= http.StatusInternalServerError ||
		status == http.StatusRequestTimeout || status == http.StatusTooManyRequests)
}

// persist repeats a call until the server has judged it, for longer than the client would.
func (w *world) persist(call func() error) error {
	for deadline := time.Now().Add(5 * eventually.Patience); ; {
		if err := call(); !inDoubt(err) || time.Now().After(deadline) || !due.Sleep(w.ctx, 50*time.Millisecond) {
			return err
		}
	}
}

func fetch[T any](w *world, call func() (T, error)) (result T, err error) {
	err = w.persist(func() (err error) {
		result, err = call()
		return err
	})
	return result, err
}

func fetchAll[T any](w *world, list func(context.Context) iter.Seq2[T, error]) ([]T, error) {
	return fetch(w, func() (all []T, err error) {
		for item, err := range list(w.ctx) {
			if err != nil {
				return nil, err
			}
			all = append(all, item)
		}
		return all, nil
	})
}

// unlessMissing leaves it to the checker to miss a resource.
func unlessMissing(err error) error {
	if client.StatusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// apply writes manifests. One whose predecessor is being deleted waits for that.
func (w *world) apply(texts ...string) error {
	for _, text := range texts {
		read, err := manifest.Read("chaos", strings.NewReader("apiVersion: perch/v1"+text))
		if err != nil {
			return err
		}
		object := read[0].Object
		err = w.persist(func() error {
			_, _, err := w.objects(object.Kind, object.Metadata.Namespace).Put(w.ctx, object)
			if client.StatusOf(err) == http.StatusConflict && strings.Contains(err.Error(), "is being deleted") {
				return errors.New(err.Error()) // without its status, it is tried again
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("apply %s: %w", object.Ref(), err)
		}
	}
	return nil
}
