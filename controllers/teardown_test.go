package controllers_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/perchplane/perch/internal/plane"
	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
)

// heldUp shows each write to a function first.
type heldUp struct {
	backend.Table
	before func([]backend.Op)
}

func (h heldUp) Write(ctx context.Context, ops ...backend.Op) error {
	h.before(ops)
	return h.Table.Write(ctx, ops...)
}

// numerous are the kinds that check a door.
var numerous = map[string]func(name string) api.Object{
	api.Sessions.Name: func(name string) api.Object {
		return kind.NewObject(api.Sessions, "acme", name, api.SessionSpec{Agent: "a"})
	},
	api.Runs.Name: func(name string) api.Object {
		return kind.NewObject(api.Runs, "acme", name, api.RunSpec{Workflow: "w"})
	},
}

func createAfter(ctx context.Context, ports backend.Backend, object api.Object, before func([]backend.Op)) error {
	ports.Table = heldUp{ports.Table, before}
	_, _, err := resource.NewStore(ports).Put(ctx, object, resource.PutOptions{})
	return err
}

func TestWhatIsSlowToBeCreatedDoesNotOutliveItsNamespace(t *testing.T) {
	for kindName, named := range numerous {
		t.Run(kindName, func(t *testing.T) {
			planetest.OnEachConfig(t, func(t *testing.T, config plane.Config) {
				r, acme := start(t, config.Backend, nil, nil), resource.NamespaceRef("acme")
				deleteAll := sync.OnceFunc(func() {
					r.delete(acme)
					r.await(acme, "gone")
				})
				err := createAfter(t.Context(), config.Backend, named("slow"), func([]backend.Op) { deleteAll() })
				if problem.Status(err) != http.StatusNotFound {
					t.Errorf("the creation gave %v", err)
				}
				r.await(named("slow").Ref(), "gone")

				r.must(r.store.EnsureNamespaces(t.Context(), "acme"))
				r.must(createAfter(t.Context(), config.Backend, named("in-the-successor"), func([]backend.Op) {}))
			})
		})
	}
}

func TestNewSessionsAndRunsSeldomShareAnItem(t *testing.T) {
	const count = 150
	ports, touched := planetest.Embedded(t), map[backend.Key]int{}
	r := start(t, ports, nil, nil)
	for _, named := range numerous {
		for i := range count {
			r.must(createAfter(t.Context(), ports, named(fmt.Sprint("n", i)), func(ops []backend.Op) {
				for _, op := range ops {
					touched[op.Item.Key]++
				}
			}))
		}
	}
	for key, sharing := range touched {
		if sharing > count/5 {
			t.Errorf("%d transactions have %s", sharing, key)
		}
	}
}
