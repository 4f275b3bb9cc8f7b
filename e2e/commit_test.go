package e2e

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/internal/plane"
	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/model/modeltest"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/usage"
)

// firstCommit has its way with the first write that adds to the ledger.
type firstCommit struct {
	backend.Table
	lands   bool
	failure error
	met     atomic.Bool
}

func (f *firstCommit) Write(ctx context.Context, ops ...backend.Op) error {
	isEntry := func(op backend.Op) bool { return strings.HasPrefix(op.Item.Key.Partition, "used#") }
	if !slices.ContainsFunc(ops, isEntry) || f.met.Swap(true) {
		return f.Table.Write(ctx, ops...)
	}
	if f.lands {
		if err := f.Table.Write(ctx, ops...); err != nil {
			return err
		}
	}
	return f.failure
}

func TestAnAnswerWhoseCommitReportsAnErrorIsPaidForOnce(t *testing.T) {
	t.Parallel()
	for name, table := range map[string]*firstCommit{
		"it has landed": {lands: true, failure: backend.ErrUnavailable},
		"it is refused": {failure: backend.ErrInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			ports := planetest.Embedded(t)
			table.Table, ports.Table = ports.Table, table
			server := planetest.StartWith(t, plane.Config{Backend: ports})
			admin := adminOf(t, server)
			model := admin.agentOn(func(call modeltest.Call) { call.Answer("ok") })
			turn := admin.ask("hi")
			equal(t, "the output", turn.Output, "ok")
			server.Stop()

			meter := usage.Meter{Table: ports.Core(), Resources: resource.NewStore(ports)}
			rows, _, err := meter.Report(t.Context(), api.DefaultNamespace, time.Time{}, 0, "")
			if admin.must(err); len(rows) != 1 || rows[0].Usage != turn.Usage || len(model.Requests()) != 1 {
				t.Errorf("after %d calls the ledger has %+v, want %+v once", len(model.Requests()), rows, turn.Usage)
			}
		})
	}
}

// unheard lets the first write that spends tokens land, and reports an error once something else has happened.
type unheard struct {
	backend.Table
	meanwhile func()
	met       atomic.Bool
	// blind fails that many reads of a turn.
	blind atomic.Int64
}

func (u *unheard) Write(ctx context.Context, ops ...backend.Op) error {
	spends := func(op backend.Op) bool { return bytes.Contains(op.Item.Data, []byte(`"inputTokens":11`)) }
	if err := u.Table.Write(ctx, ops...); err != nil || !slices.ContainsFunc(ops, spends) || u.met.Swap(true) {
		return err
	}
	u.meanwhile()
	return backend.ErrUnavailable
}

func (u *unheard) Get(ctx context.Context, key backend.Key) (backend.Item, error) {
	if key.Sort == layout.Turn("", 1).Sort && u.blind.Add(-1) >= 0 {
		return backend.Item{}, errors.New("the disk has failed")
	}
	return u.Table.Get(ctx, key)
}

func TestTokensThatWereStoredUnheardAreNotChargedAgain(t *testing.T) {
	t.Parallel()
	session := api.Sessions.Ref(api.DefaultNamespace, "s")
	for name, test := range map[string]struct {
		callsATool bool
		meanwhile  func(admin user, table *unheard, config plane.Config)
	}{
		"the turn cannot be read": {meanwhile: func(_ user, table *unheard, _ plane.Config) { table.blind.Store(1) }},
		"the session is deleted": {meanwhile: func(admin user, _ *unheard, _ plane.Config) {
			admin.delete(session)
			admin.awaitGone(session)
		}},
		"another worker ends the turn": {callsATool: true, meanwhile: func(admin user, _ *unheard, config plane.Config) {
			config.WorkerName = "rival"
			rival := planetest.StartWith(admin.TB.(*testing.T), config)
			defer rival.Stop()
			eventually.Succeeds(admin, func() error {
				if len(admin.history("s")) == 0 {
					return errors.New("the turn has not ended")
				}
				return nil
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ports := planetest.Embedded(t)
			table, passed := &unheard{Table: ports.Table}, make(chan struct{})
			ports.Table = table
			config := plane.Config{Backend: ports, LeaseDuration: 2 * time.Second}
			server := planetest.StartWith(t, config)
			admin := adminOf(t, server)
			reached := make(chan struct{})
			table.meanwhile = func() {
				close(reached)
				select {
				case <-passed:
				case <-t.Context().Done():
				}
			}
			model := admin.agentOn(func(call modeltest.Call) {
				if test.callsATool && len(call.Messages) <= 2 {
					call.Use(modeltest.ToolCall{ID: "1", Name: "unknown"})
				} else {
					call.Answer("ok")
				}
			})
			admin.send("s", "hi")
			eventually.Receives(t, reached, "the write")
			test.meanwhile(admin, table, config)
			close(passed)
			server.Stop()

			meter := usage.Meter{Table: ports.Core(), Resources: resource.NewStore(ports)}
			rows, _, err := meter.Report(t.Context(), api.DefaultNamespace, time.Time{}, 0, "")
			if admin.must(err); len(rows) != 1 || rows[0].Usage.InputTokens != 11*int64(len(model.Requests())) {
				t.Errorf("after %d calls of 11 tokens the ledger has %+v", len(model.Requests()), rows)
			}
		})
	}
}
