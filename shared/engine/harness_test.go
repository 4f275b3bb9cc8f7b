package engine_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/internal/plane"
	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/layout"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

const (
	sweepInterval = 300 * time.Millisecond
	shortLease    = 3 * time.Second
	endlessLease  = time.Hour
)

// rig is an engine with its timers running, and no worker yet.
type rig struct {
	*testing.T
	ports  backend.Backend
	engine *engine.Engine
}

func onEachBackend(t *testing.T, test func(rig)) {
	t.Parallel()
	planetest.OnEachConfig(t, func(t *testing.T, config plane.Config) { test(newRig(t, config.Backend)) })
}

func newRig(t *testing.T, ports backend.Backend) rig {
	r := rig{T: t, ports: ports}
	r.engine = r.engineOn(ports)
	router := &due.Router{Log: r.log(), Handlers: map[string]due.Handler{layout.WorkPrefix: r.engine.Attend}}
	r.background(func(ctx context.Context) { router.Consume(ctx, ports.Queue) })
	r.background(func(ctx context.Context) {
		for due.Sleep(ctx, sweepInterval) {
			_ = r.scheduler(ports).Sweep(ctx) // the next sweep makes up for a failed one
		}
	})
	return r
}

func (r rig) log() *slog.Logger { return slog.New(slog.NewTextHandler(r.Output(), nil)) }

func (r rig) scheduler(ports backend.Backend) *due.Scheduler {
	return &due.Scheduler{Table: ports.Core(), Queue: ports.Queue, SweepInterval: sweepInterval, Log: r.log()}
}

func (r rig) engineOn(ports backend.Backend) *engine.Engine {
	made := engine.New(ports, r.scheduler(ports), r.log())
	made.OnExhausted("test", func(ctx context.Context, lease *engine.Lease, cause error) error {
		return commit(ctx, lease, "failed: "+cause.Error())
	})
	return made
}

func (r rig) background(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(stop)
	return stop
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

type runner func(context.Context, *engine.Lease) error

func (run runner) Run(ctx context.Context, lease *engine.Lease) error { return run(ctx, lease) }

func (r rig) worker(name string, lease time.Duration, run func(context.Context, *engine.Lease) error) *engine.Worker {
	return &engine.Worker{
		Engine: r.engine, Name: name, NameIsReused: true, Capacity: 4, LeaseDuration: lease,
		Runners: map[string]engine.Runner{"test": runner(run)},
	}
}

func outcomeKey(id string) backend.Key { return backend.Key{Partition: "outcomes", Sort: id} }

// outcome has no condition of its own, so only the engine's fence keeps it from being written twice.
func outcome(id, text string) engine.Conclude {
	return func() (engine.Ending, error) {
		return engine.Ending{Ops: []backend.Op{backend.Put(layout.Item(outcomeKey(id), text))}}, nil
	}
}

func commit(ctx context.Context, lease *engine.Lease, text string) error {
	return lease.Commit(ctx, outcome(lease.Work().ID, text))
}

func noUpdate() ([]backend.Op, error) { return nil, nil }

// store accepts work and does not dispatch it, as if the gateway had died in between.
func (r rig) store(id string) engine.Work {
	r.Helper()
	return r.storeWork(engine.Work{ID: id, Type: "test", Tenant: "tenant"})
}

func (r rig) storeWork(work engine.Work) engine.Work {
	r.Helper()
	id := work.ID
	r.must(backend.Retry(r.Context(), func() error {
		if stored, err := r.ports.Table.Get(r.Context(), layout.Work(id)); err != nil || stored.Exists() {
			return err
		}
		if done, err := r.ports.Table.Get(r.Context(), outcomeKey(id)); err != nil || done.Exists() {
			return err
		}
		return r.ports.Table.Write(r.Context(), engine.Accept(work))
	}))
	return work
}

func (r rig) accept(id string) {
	r.Helper()
	r.engine.Dispatch(r.Context(), r.store(id))
}

func (r rig) awaitOutcome(id string) (text string) {
	r.Helper()
	eventually.Succeeds(r, func() (err error) {
		if text, _, err = layout.Get[string](r.Context(), r.ports.Core(), outcomeKey(id)); err == nil && text == "" {
			return fmt.Errorf("work %s has no outcome", id)
		}
		return err
	})
	return text
}

func (r rig) expectOutcome(id, want string) {
	r.Helper()
	if got := r.awaitOutcome(id); got != want {
		r.Errorf("the outcome of %s is %.200q, want %.200q", id, got, want)
	}
}

// stall stands for a paused process: its table neither reads nor writes while it lasts.
type stall struct {
	backend.Table
	gate sync.RWMutex
}

func (s *stall) pass() {
	s.gate.RLock()
	s.gate.RUnlock() //nolint:staticcheck // only waits for the gate
}

func (s *stall) Get(ctx context.Context, key backend.Key) (backend.Item, error) {
	s.pass()
	return s.Table.Get(ctx, key)
}

func (s *stall) Write(ctx context.Context, ops ...backend.Op) error {
	s.pass()
	return s.Table.Write(ctx, ops...)
}

// stallable puts a worker on a table that can be paused.
func (r rig) stallable(worker *engine.Worker) (pause, resume func()) {
	table := &stall{Table: r.ports.Table}
	ports := r.ports
	ports.Table = table
	worker.Engine = r.engineOn(ports)
	return table.gate.Lock, table.gate.Unlock
}
