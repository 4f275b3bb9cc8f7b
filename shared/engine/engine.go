// Package engine runs work durably: accept, claim, journal, park, commit.
//
// A piece of work is a record, a journal and a lease. The record is the
// authority; the supervisor and the queue only bring workers to it. Every write
// of a worker is conditional on the record, whose epoch rises whenever the lease
// changes hands, so a worker that stalled and woke up can change nothing.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/resource"
)

// Engine holds no state of its own: any number of processes can run one on the same backend.
type Engine struct {
	table      backend.Table
	hints      backend.Hints
	supervisor backend.Supervisor
	scheduler  *due.Scheduler
	log        *slog.Logger
	givingUp   map[string]GiveUp
}

// New returns an Engine on a backend. Without a Supervisor, it leaves starting work to whoever gets its reminders.
func New(ports backend.Backend, scheduler *due.Scheduler, log *slog.Logger) *Engine {
	return &Engine{
		table:      ports.Core(),
		hints:      ports.Hints,
		supervisor: ports.Supervisor,
		scheduler:  scheduler,
		log:        log,
		givingUp:   map[string]GiveUp{},
	}
}

// GiveUp commits work whose attempts are used up. It must not do what made them fail.
type GiveUp func(ctx context.Context, lease *Lease, cause error) error

// OnExhausted says how work of one type is given up. Call it before the Engine is used.
func (e *Engine) OnExhausted(workType string, giveUp GiveUp) { e.givingUp[workType] = giveUp }

// Work is something to be done.
type Work struct {
	// ID is unique, and made of at most 60 letters, digits and '-'.
	ID string `json:"id"`
	// Type picks the Runner.
	Type   string `json:"type"`
	Tenant string `json:"tenant"`
	// Subject tells the Runner what to work on. It holds ids, never payloads.
	Subject json.RawMessage `json:"subject"`
	// Round counts how often work with this ID has ended before.
	Round int64 `json:"round,omitempty"`
	// LooksAround says that a wake-up has the Runner look at all that it waits for, so no news is kept.
	LooksAround bool `json:"looksAround,omitempty"`
	// WritesFirst says that the Runner of new work writes under its lease before it does anything outside.
	// That write then takes the lease, which saves a write.
	WritesFirst bool `json:"writesFirst,omitempty"`
}

// accepted numbers the stretches and epochs of each round apart, which fences whoever is left from an earlier one.
func (w Work) accepted() record {
	const perRound = 1_000_000_000
	first := record{Work: w, Stretch: w.Round * perRound, Epoch: w.Round * perRound}
	first.requeue()
	return first
}

type state string

const (
	queued state = "queued" // due at once, so that the sweep sees to it that it is supervised
	leased state = "leased" // due when the lease lapses
	parked state = "parked" // due when its timer fires, if it has one
)

// record stays well under 1 KB, which is one write unit.
type record struct {
	Work
	State state     `json:"state"`
	DueAt time.Time `json:"dueAt,omitzero"`
	// Stretch numbers the supervised execution that may claim the work.
	Stretch int64  `json:"stretch"`
	Epoch   int64  `json:"epoch,omitempty"`
	Holder  string `json:"holder,omitempty"`
	// Claim tells apart the workers that were each about to take the same epoch.
	Claim string `json:"claim,omitempty"`
	// LastWrite identifies the holder's latest write, in case the reply to it was lost.
	LastWrite string `json:"lastWrite,omitempty"`
	WakeSeq   int64  `json:"wakeSeq,omitempty"`
	// Failures counts the leases in a row that ended badly without adding to the journal.
	Failures   int  `json:"failures,omitempty"`
	Progressed bool `json:"progressed,omitempty"`
	// Driven is set on work that a process outside drives. That is always leased, and due when it is given up.
	Driven *Terms `json:"driven,omitempty"`

	item backend.Item
}

func (e *Engine) read(ctx context.Context, id string) (record, error) {
	stored, item, err := layout.Get[record](ctx, e.table, layout.Work(id))
	stored.item = item
	return stored, err
}

func (r *record) exists() bool { return r.item.Exists() }

// isNew says that the work is in its very first stretch, and that no lease on it has been stored.
func (r *record) isNew() bool { return r.Epoch == 0 && r.Stretch == 1 }

// save returns the write of r over what was read, and takes that write as done.
func (r *record) save() backend.Op {
	item := layout.Item(layout.Work(r.ID), r)
	if !r.DueAt.IsZero() {
		item.Due = layout.Due(item.Key, r.DueAt)
	}
	op := backend.Put(item).If(backend.Unchanged(r.item))
	r.item = op.Item
	return op
}

func (r *record) stretch() backend.Stretch {
	return backend.Stretch{Work: r.ID, Type: r.Type, Number: r.Stretch, Tenant: r.Tenant}
}

// requeue begins a new stretch, which turns away any offer of an older one.
func (r *record) requeue() {
	r.State, r.DueAt, r.Holder = queued, time.Now(), ""
	r.Stretch++
}

// countFailure is for a lease that ended without a commit, a park or a hand-over.
func (r *record) countFailure() {
	if !r.Progressed {
		r.Failures++
	}
}

// Accept returns the write that stores new work. Put it in the transaction that
// acknowledges the work, then call Dispatch.
func Accept(work Work) backend.Op {
	accepted := work.accepted()
	return accepted.save()
}

// Dispatch gets accepted work to a worker without waiting for the sweep.
func (e *Engine) Dispatch(ctx context.Context, work Work) {
	e.supervise(ctx, work.accepted())
}

// FirstExecution is where the supervision of accepted work begins, in the words of backend.Supervisor.
func (e *Engine) FirstExecution(work Work) string {
	if e.supervisor == nil {
		return ""
	}
	accepted := work.accepted()
	return e.supervisor.Execution(accepted.stretch())
}

func (e *Engine) supervise(ctx context.Context, stored record) {
	if e.supervisor != nil {
		err := e.supervisor.Start(ctx, stored.stretch())
		if err == nil {
			return
		}
		if !errors.Is(err, backend.ErrStretchEnded) {
			e.log.WarnContext(ctx, "supervision will be started later", "work", stored.ID, "error", err)
		}
	}
	e.scheduler.Remind(ctx, layout.Work(stored.ID), time.Now())
}

// Wake tells work a piece of news, once for each name, and has it run if it is parked.
// Work that has ended is no error.
func (e *Engine) Wake(ctx context.Context, id, news string) error {
	var waking Waking
	err := backend.Retry(ctx, func() (err error) {
		if waking, err = e.PlanWake(ctx, id, news); err != nil || len(waking.Ops) == 0 {
			return err
		}
		return e.table.Write(ctx, waking.Ops...)
	})
	if err == nil {
		e.Rouse(ctx, waking)
	}
	return err
}

// Waking is a Wake as part of a transaction of the caller's. Write its Ops, and then call Rouse.
type Waking struct {
	// Ops is empty if the work has ended or has had that news.
	Ops    []backend.Op
	stored record
}

// PlanWake returns a Waking. The id may be a resource.AsWaiter.
func (e *Engine) PlanWake(ctx context.Context, id, news string) (Waking, error) {
	if ops := resource.WakeWaiter(id); ops != nil {
		return Waking{Ops: ops}, nil
	}
	stored, err := e.read(ctx, id)
	if err != nil || !stored.exists() {
		return Waking{}, err
	}
	var ops []backend.Op
	if !stored.LooksAround {
		key := layout.WorkEntry(id, layout.NewsPrefix, news)
		if told, err := e.table.Get(ctx, key); err != nil || told.Exists() {
			return Waking{stored: stored}, err
		}
		ops = append(ops, backend.Put(backend.Item{Key: key}).If(backend.Absent()))
	}
	stored.WakeSeq++
	if stored.State == parked {
		stored.requeue()
	}
	ops = append(ops, stored.save())
	return Waking{Ops: ops, stored: stored}, nil
}

// Rouse gets woken work to a worker without waiting for the sweep.
func (e *Engine) Rouse(ctx context.Context, waking Waking) {
	if waking.stored.State == queued {
		e.supervise(context.WithoutCancel(ctx), waking.stored)
	}
}

// Unfinished reports whether work has been accepted and has not ended.
func (e *Engine) Unfinished(ctx context.Context, id string) (bool, error) {
	stored, err := e.read(ctx, id)
	return stored.exists(), err
}
