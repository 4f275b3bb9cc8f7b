package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
)

// Terms are those on which a process outside the control plane drives a piece of work.
//
// Such work is never dispatched. Its holder renews the lease through the gateway, and
// keeps it, lapsed or not, until another process takes it or the work is given up.
type Terms struct {
	// Lease is how long after the holder's last write another process can take the work.
	Lease time.Duration `json:"lease"`
	// AbandonAfter is how long after that the work is given up.
	AbandonAfter time.Duration `json:"abandonAfter"`
}

// Vacancy says of driven work since when no process has held it, and when it will be given up.
type Vacancy struct{ Since, Deadline time.Time }

func (r *record) vacancy() Vacancy {
	return Vacancy{Since: r.DueAt.Add(-r.Driven.AbandonAfter), Deadline: r.DueAt}
}

// handTo passes driven work to a holder, or with none leaves it vacant.
func (r *record) handTo(holder string, terms Terms) {
	r.State, r.Holder, r.Driven = leased, holder, &terms
	r.DueAt = time.Now().Add(terms.AbandonAfter)
	if holder != "" {
		r.DueAt = r.DueAt.Add(terms.Lease)
	}
	r.Epoch++
}

// FirstEpoch is the epoch of the first lease on any work, such as that of the holder named in AcceptDriven.
const FirstEpoch = 1

// AcceptDriven returns the write that stores new work for a process outside to drive. The holder may be empty.
func AcceptDriven(work Work, holder string, terms Terms) backend.Op {
	accepted := record{Work: work}
	accepted.handTo(holder, terms)
	return accepted.save()
}

// Bid asks for the lease on driven work.
type Bid struct {
	Terms
	// Holder is unique to the process. Asking again under the same name gives the same lease.
	Holder string
	// Evict takes the work even from a holder whose lease has not lapsed.
	Evict bool
}

// Drive takes the lease on driven work, applies an update with that, and returns the lease's epoch.
// It returns ErrLeased while another process holds the work, and ErrFenced once it has ended.
func (e *Engine) Drive(ctx context.Context, id string, bid Bid, update Update) (int64, error) {
	return e.DriveWith(ctx, id, bid, func(int64) ([]backend.Op, error) { return update() })
}

// DriveWith is Drive for an update that needs to know the epoch.
func (e *Engine) DriveWith(
	ctx context.Context, id string, bid Bid, update func(epoch int64) ([]backend.Op, error),
) (int64, error) {
	return backend.RetryValue(ctx, func() (int64, error) {
		stored, err := e.read(ctx, id)
		switch {
		case err != nil:
			return 0, err
		case stored.Driven == nil:
			return 0, ErrFenced
		case stored.Holder == bid.Holder:
			return stored.Epoch, nil
		case stored.Holder != "" && !bid.Evict && time.Now().Before(stored.vacancy().Since):
			return 0, ErrLeased
		}
		stored.handTo(bid.Holder, bid.Terms)
		ops, err := update(stored.Epoch)
		if err != nil {
			return 0, err
		}
		return stored.Epoch, e.table.Write(ctx, append(ops, stored.save())...)
	})
}

// Held returns the lease of that epoch on driven work, or ErrFenced.
func (e *Engine) Held(ctx context.Context, id string, epoch int64) (*Lease, error) {
	stored, err := e.read(ctx, id)
	if err != nil {
		return nil, err
	}
	if stored.Driven == nil || stored.Epoch != epoch {
		return nil, ErrFenced
	}
	return e.drivenLease(stored), nil
}

func (e *Engine) drivenLease(stored record) *Lease {
	duration := stored.Driven.Lease + stored.Driven.AbandonAfter
	return &Lease{
		engine: e, work: stored.Work, epoch: stored.Epoch, duration: duration, stored: stored,
		writing: make(chan struct{}, 1),
	}
}

// Epoch tells this lease from every other on the same work.
func (l *Lease) Epoch() int64 { return l.epoch }

// TryWrite makes one try at a write under a lease on driven work that has just been renewed, and so leaves the record
// as it is. If it reports false, the write may or may not have happened: go on with Write.
func (l *Lease) TryWrite(ctx context.Context, ops []backend.Op) bool {
	l.writing <- struct{}{}
	defer func() { <-l.writing }()
	if sinceRenewal := l.duration - time.Until(l.stored.DueAt); sinceRenewal > l.stored.Driven.Lease/10 {
		return false
	}
	fence := backend.Check(l.stored.item.Key, backend.Unchanged(l.stored.item))
	return l.engine.table.Write(ctx, append(ops, fence)...) == nil
}

// Release applies an update and leaves driven work for another process to take.
func (l *Lease) Release(ctx context.Context, update Update) error {
	stored, err := l.write(ctx, func(stored *record) ([]backend.Op, error) {
		stored.handTo("", *stored.Driven)
		return update()
	})
	if err == nil {
		l.engine.scheduler.Remind(ctx, layout.Work(l.work.ID), stored.DueAt)
	}
	return err
}

// Vacancy reports whether driven work is without a process.
func (e *Engine) Vacancy(ctx context.Context, id string) (Vacancy, bool, error) {
	stored, err := e.read(ctx, id)
	if err != nil || stored.Driven == nil {
		return Vacancy{}, false, err
	}
	return stored.vacancy(), stored.Holder == "" || time.Now().After(stored.vacancy().Since), nil
}

func (e *Engine) abandon(ctx context.Context, stored record) error {
	return e.giveUp(ctx, e.drivenLease(stored), fmt.Errorf(
		"its process is gone, and no other took the run over within %s", stored.Driven.AbandonAfter))
}
