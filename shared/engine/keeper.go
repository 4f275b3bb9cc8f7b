package engine

import (
	"context"
	"errors"
	"time"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/errand"
	"github.com/perchplane/perch/shared/layout"
)

// newsInterval is how soon a cancellation is noticed on a backend that has to poll.
const newsInterval = 500 * time.Millisecond

// keeper renews a lease and listens for its news.
type keeper struct {
	worker     *Worker
	lease      *Lease
	assignment backend.Assignment
	// lost ends the work's context.
	lost context.CancelCauseFunc

	renewing, listening *errand.Errand
	unsubscribe         func()
}

// keep returns the context to work in, which ends if the lease does. Stop the keeper afterwards.
func (w *Worker) keep(ctx context.Context, lease *Lease, assignment backend.Assignment) (context.Context, *keeper) {
	ctx, lost := context.WithCancelCause(ctx)
	k := &keeper{worker: w, lease: lease, assignment: assignment, lost: lost}
	k.renewing = w.renewers.Errand(func() { k.renew(ctx) })
	k.listening = w.listeners.Errand(func() { k.check(ctx, k.promptly(ctx, lease.refresh)) })
	k.renewing.AskAfter(k.period())
	k.unsubscribe = w.Engine.hints.Notify(layout.Work(lease.work.ID).Partition, newsInterval, k.listening.Ask)
	return ctx, k
}

func (k *keeper) stop() {
	k.lost(nil)
	k.unsubscribe()
	k.listening.End()
	k.renewing.End()
}

func (k *keeper) period() time.Duration { return k.worker.LeaseDuration / 3 }

func (k *keeper) renew(ctx context.Context) {
	k.renewing.AskAfter(k.period())
	err := k.promptly(ctx, k.lease.Renew)
	// The record decides who holds the work, so a refused heartbeat changes nothing here.
	k.worker.warn(ctx, "cannot send a heartbeat", k.promptly(ctx, k.assignment.Heartbeat))
	k.check(ctx, err)
}

func (k *keeper) check(ctx context.Context, err error) {
	if errors.Is(err, ErrFenced) {
		k.lost(err)
	}
	k.worker.warn(ctx, "cannot keep a lease", err)
}

// promptly bounds a call, so that one silent connection cannot hold up renewals until the lease lapses.
func (k *keeper) promptly(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, k.period())
	defer cancel()
	return call(ctx)
}
