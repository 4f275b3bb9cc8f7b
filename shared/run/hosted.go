package run

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
)

// Hosted is a run that one of Perch's workers holds. Its methods return engine.ErrFenced once that has lost it.
type Hosted struct {
	// Run is as it was at the claim.
	Run    api.Run
	driver *Driver
	// Taken is when it was.
	Taken time.Time
	// unwritten is the run as it was at the claim, until this has written to it.
	unwritten stored
}

// Host returns the run that a lease is on.
func (s *Service) Host(ctx context.Context, lease *engine.Lease) (*Hosted, error) {
	self, err := subjectOf(lease.Work())
	if err != nil {
		return nil, err
	}
	run, err := s.findSelf(ctx, self)
	if err == nil && !run.Live() {
		err = engine.ErrFenced
	}
	return &Hosted{Run: run.Run, Taken: now(), unwritten: run, driver: &Driver{Service: s, self: self, lease: lease}}, err
}

// Self is the run as an owner.
func (h *Hosted) Self() api.Owner { return h.driver.self }

// Actor is the name under which the run acts.
func (h *Hosted) Actor() string { return h.driver.owning(h.Self()).Actor }

// Report is what has happened in a run since it was last written to.
type Report struct {
	Events []api.RunEvent
	// Ops returns at most 42 writes for the same transaction. It is called for each try.
	Ops func() []backend.Op
}

// Record stores the progress of a run that goes on.
func (h *Hosted) Record(ctx context.Context, report Report) error {
	return h.driver.lease.Advance(ctx, h.reporting(ctx, api.Running, "", report))
}

// Park is Record for a run that has nothing to do until a time, if there is one, or until it is woken.
func (h *Hosted) Park(ctx context.Context, until time.Time, why string, report Report) error {
	return h.driver.lease.Rest(ctx, until, h.reporting(ctx, api.Waiting, problem.Clip(tidy(why), 1000), report))
}

func (h *Hosted) reporting(ctx context.Context, phase api.Phase, message string, report Report) engine.Update {
	return func() ([]backend.Op, error) {
		run, log, err := h.driver.open(ctx, h.Self())
		if err != nil {
			return nil, err
		}
		ops := report.Ops()
		if len(report.Events) > 0 {
			ops = append(ops, log.saving(report.Events...)...)
		}
		if status := &run.Status; status.Phase != phase || status.Message != message {
			status.Phase, status.Message, status.StartedAt = phase, message, cmp.Or(status.StartedAt, h.Taken)
			ops, h.unwritten = append(ops, run.saving()), stored{}
		}
		return ops, nil
	}
}

// End is Record for a run that has a result, or else a failure.
func (h *Hosted) End(ctx context.Context, result json.RawMessage, failure string, report Report) error {
	ended := outcome{phase: api.Succeeded, result: result, events: report.Events, started: h.Taken}
	if failure != "" {
		ended.phase, ended.result, ended.failure = api.Failed, nil, failure
	}
	conclude := h.driver.concludeKnown(ctx, h.Self(), ended, &h.unwritten)
	return h.driver.lease.Commit(ctx, func() (engine.Ending, error) {
		ending, err := conclude()
		if len(ending.Ops) > 0 {
			ending.Ops = append(ending.Ops, report.Ops()...)
		}
		return ending, err
	})
}

// Signal returns the value of a signal, or nil if it has not been sent.
func (h *Hosted) Signal(ctx context.Context, name string) (json.RawMessage, error) {
	signal, err := h.driver.table.Get(ctx, layout.RunItem(h.Self().UID, layout.SignalPrefix, name))
	return signal.Data, err
}

// NameFor returns the name of what a step of the run creates. The parts tell its attempts apart.
func (h *Hosted) NameFor(step string, parts ...any) string {
	return derivedName(h.Self().Name, "."+strings.ToLower(step)+"-", h.Self().UID, parts)
}

// StartChild starts a run that this one owns and is woken by, unless it has done so before.
func (h *Hosted) StartChild(ctx context.Context, name string, spec api.RunSpec) error {
	object, err := kind.Checked(kind.NewObject(api.Runs, h.Self().Namespace, name, spec))
	if err != nil {
		return err
	}
	options := h.driver.owning(h.Self())
	options.Private = []byte(h.Self().UID)
	created, err := h.driver.create(ctx, object, func() (resource.PutOptions, error) {
		return h.driver.starting(ctx, object, options)
	})
	if err != nil || !created.Exists() {
		return err
	}
	return h.driver.dispatch(ctx, created)
}

// OpenSession creates a Session that the run owns, unless it has done so before.
func (h *Hosted) OpenSession(ctx context.Context, name, agent string) error {
	return h.driver.openSession(ctx, name, agent)
}
