package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/errand"
)

// Runner does one type of work.
type Runner interface {
	// Run replays the journal and goes on from there, until it has committed or parked.
	// After an error it is called again, under a new lease.
	Run(ctx context.Context, lease *Lease) error
}

const (
	// MaxFailures is how many leases in a row may end badly, with nothing journaled, before the work fails.
	MaxFailures = 10

	// maxCommitting bounds memory when much work ends at once: each Commit has a deep stack, and all that it writes.
	maxCommitting = 256
	// maxIdle is how many goroutines wait for more work, which saves new ones the growing of their stacks.
	maxIdle = 64
	// farewellTimeout bounds the writes that hand work on at shutdown.
	farewellTimeout = 5 * time.Second
)

// Worker takes work from the supervisor and runs it.
type Worker struct {
	Engine *Engine
	// Name must belong to no other live worker.
	Name string
	// NameIsReused has the leases that an earlier life held under Name taken back at the start, before they lapse.
	NameIsReused bool
	Runners      map[string]Runner
	// Capacity is how much work it runs at once.
	Capacity int
	// LeaseDuration is how long work waits for a worker that has gone silent.
	// Leases are renewed, and heartbeats sent, three times as often.
	LeaseDuration time.Duration

	renewers, listeners errand.Crew
	// committing holds a token for each Commit that is under way.
	committing chan struct{}

	idle     atomic.Int64
	active   atomic.Int64
	lastBusy atomic.Pointer[time.Time]
}

// Active is how much work it is running.
func (w *Worker) Active() int { return int(w.active.Load()) }

// LastBusy is when it last ran anything, or the zero time.
func (w *Worker) LastBusy() time.Time {
	if w.Active() > 0 {
		return time.Now()
	}
	return *cmp.Or(w.lastBusy.Load(), new(time.Time))
}

// Run works until ctx ends, then hands on what it holds and returns.
func (w *Worker) Run(ctx context.Context) {
	if w.NameIsReused {
		w.warn(ctx, "leases of an earlier life are left to lapse", w.Engine.reclaim(ctx, w.Name, w.LeaseDuration))
	}
	var running sync.WaitGroup
	defer running.Wait()
	w.committing = make(chan struct{}, maxCommitting)
	slots, toIdle := make(chan struct{}, w.Capacity), make(chan backend.Assignment)
	defer close(toIdle)
	for ctx.Err() == nil {
		slots <- struct{}{}
		assignment, err := w.Engine.supervisor.Next(ctx)
		if err != nil {
			<-slots
			w.warn(ctx, "cannot get work", err)
			due.Sleep(ctx, time.Second)
			continue
		}
		select {
		case toIdle <- assignment:
		default:
			running.Go(func() {
				for next := assignment; next != nil; next = w.awaitMore(toIdle) {
					w.serve(ctx, next)
					<-slots
				}
			})
		}
	}
}

// awaitMore returns nil if enough others are waiting, or no more will come.
func (w *Worker) awaitMore(assignments <-chan backend.Assignment) backend.Assignment {
	defer w.idle.Add(-1)
	if w.idle.Add(1) > maxIdle {
		return nil
	}
	return <-assignments
}

func (w *Worker) serve(ctx context.Context, assignment backend.Assignment) {
	lease, err := w.Engine.claim(ctx, assignment.Stretch(), w.Name, w.LeaseDuration)
	if errors.Is(err, ErrLeased) {
		return // a duplicate offer: the holder answers the supervisor
	}
	if err == nil {
		lease.committing = w.committing
		w.active.Add(1)
		err = w.work(ctx, lease, assignment)
		w.lastBusy.Store(new(time.Now()))
		w.active.Add(-1)
	}
	w.answer(ctx, assignment, lease, err)
}

// answer ends the lease, if there is one and the Runner has not, and tells the supervisor how it went.
func (w *Worker) answer(ctx context.Context, assignment backend.Assignment, lease *Lease, err error) {
	farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	answer := assignment.Finish
	switch {
	case lease != nil && lease.outrun.Load():
		return // a duplicate offer too
	case err == nil, errors.Is(err, ErrFenced), errors.Is(err, errStaleOffer):
	case lease == nil:
		w.warn(ctx, "cannot claim work", err)
		answer = assignment.HandBack
	case ctx.Err() != nil:
		w.warn(farewell, "a lease is left to lapse", lease.handOn(farewell))
		answer = assignment.HandBack
	default:
		w.Engine.log.ErrorContext(ctx, "work will be tried again", "work", lease.work.ID, "error", err)
		pause := due.Backoff(lease.failures+1, w.LeaseDuration/100, w.LeaseDuration)
		w.warn(farewell, "a lease is left to lapse", lease.retryLater(farewell, pause))
	}
	w.warn(farewell, "cannot answer the supervisor", answer(farewell))
}

func (w *Worker) work(ctx context.Context, lease *Lease, assignment backend.Assignment) error {
	ctx, keeper := w.keep(ctx, lease, assignment)
	err := lease.load(ctx)
	if err == nil {
		err = w.run(ctx, lease)
	}
	keeper.stop()
	if err != nil && errors.Is(context.Cause(ctx), ErrFenced) {
		return ErrFenced
	}
	return err
}

func (w *Worker) run(ctx context.Context, lease *Lease) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
		}
	}()
	runner, known := w.Runners[lease.work.Type]
	switch {
	case !known:
		return fmt.Errorf("this worker cannot run work of type %q", lease.work.Type)
	case lease.failures >= MaxFailures:
		return w.Engine.giveUp(ctx, lease, lease.exhaustion())
	default:
		return runner.Run(ctx, lease)
	}
}

func (w *Worker) warn(ctx context.Context, message string, err error) {
	expected := errors.Is(err, ErrFenced) || errors.Is(err, backend.ErrReassigned)
	if err != nil && !expected && ctx.Err() == nil {
		w.Engine.log.WarnContext(ctx, message, "worker", w.Name, "error", err)
	}
}
