package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
)

// Ending is what is written in the transaction that ends a piece of work.
type Ending struct {
	// Ops record the outcome. With the two of a Waiter there are at most maxEndingOps.
	Ops []backend.Op
	// Next, if set, is accepted in the same transaction.
	Next *Work
	// Waiter, unless empty, is the id of work that is woken in it, with the id of this work as the news.
	Waiter string
}

const maxEndingOps = 50

// Conclude reads what it needs and decides on an Ending. It is called again if that has changed.
type Conclude func() (Ending, error)

// ErrLeased means that a worker holds the work, so it has to be woken instead.
var ErrLeased = errors.New("a worker holds the work")

// Commit ends the work and deletes its record and journal.
func (l *Lease) Commit(ctx context.Context, conclude Conclude) error {
	if l.committing != nil {
		l.committing <- struct{}{}
		defer func() { <-l.committing }()
	}
	l.writing <- struct{}{}
	defer func() { <-l.writing }()
	return l.engine.end(ctx, l.work.ID, &l.stored, conclude, func(stored record) error {
		if !l.holds(stored) {
			return ErrFenced
		}
		return nil
	})
}

// EndIdle ends work that no worker holds. Work that has ended is no error.
func (e *Engine) EndIdle(ctx context.Context, id string, conclude Conclude) error {
	return e.end(ctx, id, nil, conclude, func(stored record) error {
		if stored.State == leased {
			return ErrLeased
		}
		return nil
	})
}

// Abort ends work whoever holds it. The holder finds itself fenced. Work that has ended is no error.
func (e *Engine) Abort(ctx context.Context, id string, conclude Conclude) error {
	return e.end(ctx, id, nil, conclude, func(record) error { return nil })
}

// end tries first with the record as it is likely to be, unless that is nil.
func (e *Engine) end(
	ctx context.Context, id string, likely *record, conclude Conclude, permit func(record) error,
) error {
	var next *Work
	var waking Waking
	var committed, leftovers bool
	attempt := func(stored record) error {
		if err := permit(stored); err != nil || !stored.exists() {
			return err
		}
		ending, err := conclude()
		if err != nil {
			return err
		}
		var ops []backend.Op
		if ops, leftovers, err = e.deletion(ctx, stored); err != nil {
			return err
		}
		if next = ending.Next; next != nil {
			ops = append(ops, Accept(*next))
		}
		if ending.Waiter != "" {
			if waking, err = e.PlanWake(ctx, ending.Waiter, id); err != nil {
				return err
			}
		}
		err = e.table.Write(ctx, slices.Concat(ops, waking.Ops, ending.Ops)...)
		committed = err == nil
		return err
	}
	err := backend.Retry(ctx, func() error {
		if guess := likely; guess != nil {
			if likely = nil; attempt(*guess) == nil {
				return nil
			}
		}
		stored, err := e.read(ctx, id)
		if err != nil {
			return err
		}
		return attempt(stored)
	})
	// A lease's context ends with the lease, and what follows is still owed.
	ctx = context.WithoutCancel(ctx)
	if committed {
		e.Rouse(ctx, waking)
	}
	switch {
	case next != nil && committed:
		e.Dispatch(ctx, *next)
	case next != nil:
		// The write may have got through without our hearing of it.
		e.scheduler.Remind(ctx, layout.Work(next.ID), time.Now())
	}
	if leftovers && committed {
		return backend.Purge(ctx, e.table, layout.Work(id).Partition, "")
	}
	return err
}

// deletion returns the writes that delete a record and as many of its entries as fit beside an Ending.
func (e *Engine) deletion(ctx context.Context, stored record) (ops []backend.Op, leftovers bool, err error) {
	ops = []backend.Op{backend.Delete(stored.item.Key).If(backend.Unchanged(stored.item))}
	if stored.LooksAround || stored.Driven != nil {
		return ops, false, nil // neither keeps a journal or news here
	}
	for item, err := range backend.Items(ctx, e.table, backend.Query{Partition: stored.item.Key.Partition}) {
		switch {
		case err != nil:
			return nil, false, err
		case len(ops) == backend.MaxWriteOps-maxEndingOps-1:
			return ops, true, nil
		case item.Key != stored.item.Key:
			ops = append(ops, backend.Delete(item.Key).If(backend.Unchanged(item)))
		}
	}
	return ops, false, nil
}
