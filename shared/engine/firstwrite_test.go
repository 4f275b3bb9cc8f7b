package engine_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/backendtest"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/layout"
)

// writingFirst stores the work "w", whose first write takes its lease.
func (r rig) writingFirst() engine.Work {
	r.Helper()
	return r.storeWork(engine.Work{ID: "w", Type: "test", Tenant: "tenant", WritesFirst: true})
}

// beginning has a worker take up work, and returns its lease, under which nothing has been written.
func (r rig) beginning(work engine.Work) *engine.Lease {
	r.Helper()
	leases := make(chan *engine.Lease, 8)
	r.background(r.worker("worker", endlessLease, func(ctx context.Context, lease *engine.Lease) error {
		leases <- lease
		<-ctx.Done()
		return ctx.Err()
	}).Run)
	r.engine.Dispatch(r.Context(), work)
	return eventually.Receives(r, leases, "a claim")
}

func (r rig) isHeld() bool {
	r.Helper()
	stored, _, err := layout.Get[struct{ Holder string }](r.Context(), r.ports.Core(), layout.Work("w"))
	r.must(err)
	return stored.Holder != ""
}

func TestOfTwoWorkersThatBeginTheSameWorkOneWrites(t *testing.T) {
	onEachBackend(t, func(r rig) {
		ports := backendtest.WithFaults(r.ports, 1, backendtest.Faults{AssignmentDuplicated: 1})
		r.engine = r.engineOn(ports)
		var begun, wrote atomic.Int64
		both, refusals := make(chan struct{}), make(chan error, 8)
		r.background(r.worker("worker", endlessLease, func(ctx context.Context, lease *engine.Lease) error {
			if begun.Add(1) == 2 {
				close(both)
			}
			select {
			case <-both:
			case <-ctx.Done():
			}
			if err := lease.Write(r.Context(), noUpdate); err != nil {
				refusals <- err
				return err
			}
			wrote.Add(1)
			refusal := eventually.Receives(r, refusals, "the other's refusal")
			return commit(ctx, lease, fmt.Sprint(wrote.Load(), " ", errors.Is(refusal, engine.ErrFenced)))
		}).Run)
		r.engine.Dispatch(r.Context(), r.writingFirst())
		r.expectOutcome("w", "1 true")
	})
}

func TestWorkThatEndsBeforeItsFirstWriteTakesNone(t *testing.T) {
	onEachBackend(t, func(r rig) {
		lease := r.beginning(r.writingFirst())
		r.must(r.engine.EndIdle(r.Context(), "w", outcome("w", "cancelled")))
		for _, err := range []error{lease.Write(r.Context(), noUpdate), commit(r.Context(), lease, "late")} {
			if !errors.Is(err, engine.ErrFenced) {
				r.Errorf("got %v, want ErrFenced", err)
			}
		}
		r.expectOutcome("w", "cancelled")
	})
}

func TestNewsBeforeTheFirstWriteIsHeardAndCostsNoLease(t *testing.T) {
	onEachBackend(t, func(r rig) {
		lease := r.beginning(r.writingFirst())
		r.must(r.engine.Wake(r.Context(), "w", "news"))
		if r.isHeld() {
			r.Error("the lease was stored before the first write")
		}
		if r.must(lease.Write(r.Context(), noUpdate)); !r.isHeld() {
			r.Error("the first write did not store the lease")
		}
		told, stop := lease.Until(r.Context(), "news")
		defer stop()
		eventually.Receives(r, told.Done(), "the news")
	})
}

// Otherwise work that kills its workers before they write would never use up its attempts.
func TestWorkThatHasWaitedLongIsLeasedAtOnce(t *testing.T) {
	onEachBackend(t, func(r rig) {
		work := r.writingFirst()
		r.must(backend.Retry(r.Context(), func() error {
			stored, item, err := layout.Get[map[string]any](r.Context(), r.ports.Core(), layout.Work("w"))
			if err != nil {
				return err
			}
			stored["dueAt"] = time.Now().Add(-endlessLease)
			item.Data = layout.Item(item.Key, stored).Data
			return r.ports.Core().Write(r.Context(), backend.Put(item))
		}))
		if r.beginning(work); !r.isHeld() {
			r.Error("the Runner was called before the lease was stored")
		}
	})
}

// Otherwise each new stretch would find the work new, and it would never use up its attempts.
func TestWorkWhoseStretchHasEndedWithoutAWriteIsLeasedAtOnce(t *testing.T) {
	onEachBackend(t, func(r rig) {
		held := make(chan bool, 64)
		r.background(r.worker("worker", endlessLease, func(context.Context, *engine.Lease) error {
			held <- r.isHeld()
			return engine.ErrFenced // as a Runner does that finds its subject gone
		}).Run)
		r.engine.Dispatch(r.Context(), r.writingFirst())
		// An offer may come more than once.
		for runs := 1; !eventually.Receives(r, held, "a claim"); runs++ {
			if runs == engine.MaxFailures {
				r.Fatalf("the work has run %d times without a stored lease", runs)
			}
		}
	})
}
