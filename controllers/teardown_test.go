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

func createSession(ctx context.Context, ports backend.Backend, name string, before func([]backend.Op)) error {
	ports.Table = heldUp{ports.Table, before}
	session := kind.NewObject(api.Sessions, "acme", name, api.SessionSpec{Agent: "a"})
	_, _, err := resource.NewStore(ports).Put(ctx, session, resource.PutOptions{})
	return err
}

func TestASessionThatIsSlowToBeCreatedDoesNotOutliveItsNamespace(t *testing.T) {
	planetest.OnEachConfig(t, func(t *testing.T, config plane.Config) {
		r, acme := start(t, config.Backend, nil, nil), resource.NamespaceRef("acme")
		deleteAll := sync.OnceFunc(func() {
			r.delete(acme)
			r.await(acme, "gone")
		})
		err := createSession(t.Context(), config.Backend, "slow", func([]backend.Op) { deleteAll() })
		if problem.Status(err) != http.StatusNotFound {
			t.Errorf("the creation gave %v", err)
		}
		r.await(api.Sessions.Ref("acme", "slow"), "gone")

		r.must(r.store.EnsureNamespaces(t.Context(), "acme"))
		r.must(createSession(t.Context(), config.Backend, "in-the-successor", func([]backend.Op) {}))
	})
}

func TestNewSessionsSeldomShareAnItem(t *testing.T) {
	const sessions = 300
	ports, touched := planetest.Embedded(t), map[backend.Key]int{}
	r := start(t, ports, nil, nil)
	for i := range sessions {
		r.must(createSession(t.Context(), ports, fmt.Sprint("s", i), func(ops []backend.Op) {
			for _, op := range ops {
				touched[op.Item.Key]++
			}
		}))
	}
	for key, count := range touched {
		if count > sessions/10 {
			t.Errorf("%d of %d transactions have %s", count, sessions, key)
		}
	}
}
