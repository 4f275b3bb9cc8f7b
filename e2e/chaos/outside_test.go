package chaos

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/perchplane/perch/e2e/chaos/history"
	"github.com/perchplane/perch/internal/mcptest"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/model/modeltest"
)

const (
	// latency keeps a call open after its effect, which is when a fault tempts Perch to repeat it.
	latency = 40 * time.Millisecond
	// An input that ends in toolSuffix has the model call a tool, and in gatedSuffix one that needs approval.
	toolSuffix, gatedSuffix = "!", "?"
)

// outside is the services that Perch calls: a model, an MCP server, a web server and a webhook's receiver.
// It records their effects.
type outside struct {
	modelURL, toolURL, webURL, replyURL string
	// ledger is the file to which pipelines and their commands add theirs.
	ledger string

	mu       sync.Mutex
	recorded []history.Effect
	// approved has the key of each call for which an approval has been sent, whether or not that arrived.
	approved map[string]bool
	// replies are by their address.
	replies map[string][]history.Reply
}

func startOutside(t testing.TB, through *network) *outside {
	t.Helper()
	o := &outside{
		ledger: filepath.Join(t.TempDir(), "ledger"), approved: map[string]bool{}, replies: map[string][]history.Reply{},
	}
	must(t, os.WriteFile(o.ledger, nil, 0o600))
	web := httptest.NewServer(o)
	t.Cleanup(web.Close)
	o.webURL = through.route(t, web.URL)
	o.modelURL = through.route(t, modeltest.Start(t, answer).URL)
	tools := mcptest.Start(t, mcptest.Tool{Name: "charge", Call: o.book}, mcptest.Tool{Name: "refund", Call: o.book})
	o.toolURL = through.route(t, tools.URL)
	receiver := httptest.NewServer(http.HandlerFunc(o.receive))
	t.Cleanup(receiver.Close)
	o.replyURL = through.route(t, receiver.URL)
	return o
}

// answer ends in something new each time, so that two attempts can be told apart.
func answer(call modeltest.Call) {
	var inputs []string
	for _, message := range call.Messages {
		if message.Role == api.RoleUser {
			inputs = append(inputs, message.Content)
		}
	}
	last := call.Messages[len(call.Messages)-1]
	for suffix, tool := range map[string]string{toolSuffix: "charge", gatedSuffix: "refund"} {
		if last.Role == api.RoleUser && strings.HasSuffix(last.Content, suffix) {
			call.Use(modeltest.ToolCall{ID: rand.Text(), Name: tool, Arguments: fmt.Sprintf(`{"key": %q}`, last.Content)})
			return
		}
	}
	call.Say(history.Heard(inputs), rand.Text()[:4])
	time.Sleep(latency)
	call.Answer(rand.Text()[:4])
}

func (o *outside) book(_ context.Context, arguments string) (string, error) {
	var asked struct{ Key string }
	err := json.Unmarshal([]byte(arguments), &asked)
	o.mu.Lock()
	unapproved := strings.HasSuffix(asked.Key, gatedSuffix) && !o.approved[asked.Key]
	o.mu.Unlock()
	o.record(history.Effect{Key: asked.Key, Once: true, Unapproved: unapproved})
	return asked.Key, err
}

func (o *outside) approve(key string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.approved[key] = true
}

func (o *outside) receive(w http.ResponseWriter, r *http.Request) {
	var sent struct{ Data api.OutboundMessage }
	if err := json.NewDecoder(r.Body).Decode(&sent); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if message := sent.Data; message.Type == "reply" {
		o.mu.Lock()
		defer o.mu.Unlock()
		reply := history.Reply{ID: r.Header.Get("Webhook-Id"), Event: message.EventID, Text: message.Text}
		o.replies[message.To] = append(o.replies[message.To], reply)
	}
}

func (o *outside) repliesTo(address string) []history.Reply {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.replies[address])
}

// ServeHTTP draws a new value for a GET. Any other request is an effect under its path.
func (o *outside) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		o.record(history.Effect{Key: r.URL.Path[1:], Once: r.Method == http.MethodPost, Value: r.URL.Query().Get("value")})
	}
	_, _ = io.WriteString(w, rand.Text()) // the caller may be dead
}

func (o *outside) record(effect history.Effect) {
	o.mu.Lock()
	o.recorded = append(o.recorded, effect)
	o.mu.Unlock()
	time.Sleep(latency)
}

func (o *outside) effects(t testing.TB) []history.Effect {
	t.Helper()
	ledger, err := os.ReadFile(o.ledger)
	must(t, err)
	o.mu.Lock()
	defer o.mu.Unlock()
	effects := slices.Clone(o.recorded)
	for line := range strings.Lines(string(ledger)) {
		words := strings.Fields(line)
		effects = append(effects, history.Effect{Once: words[0] == "once", Key: words[1], Value: words[2]})
	}
	return effects
}
