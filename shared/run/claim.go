package run

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/perchplane/perch/internal/wire"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/token"
)

// The bounds of wire.Terms.
const (
	minTerm         = time.Second
	maxLease        = 5 * time.Minute
	maxAbandonAfter = 30 * 24 * time.Hour
	maxDriverBytes  = 200
)

// Claim creates a run unless it exists, and gives its lease to the claimant unless another process holds it.
func (s *Service) Claim(
	ctx context.Context, actor string, ref api.Ref, request wire.ClaimRequest,
) (wire.Claimed, error) {
	return claim{Service: s, ref: ref, request: request, options: resource.PutOptions{Actor: actor}}.make(ctx, s.write)
}

// Child is Claim for a run that this one owns. Whoever holds the parent is the child's only rightful driver.
func (d *Driver) Child(ctx context.Context, request wire.ChildRequest) (wire.Claimed, error) {
	if err := checkName("step", request.Step); err != nil {
		return wire.Claimed{}, err
	}
	ref := api.Runs.Ref(d.self.Namespace, derivedName(d.self.Name, ".", d.self.UID, request.Step))
	child := claim{Service: d.Service, ref: ref, request: request.ClaimRequest, options: d.owning(d.self)}
	return child.make(ctx, d.writeOwning)
}

// write applies an update that needs no lease, unless it has nothing to do.
func (s *Service) write(ctx context.Context, update engine.Update) error {
	return backend.Retry(ctx, func() error {
		ops, err := update()
		if err != nil || len(ops) == 0 {
			return err
		}
		return s.table.Write(ctx, backend.Merge(ops)...)
	})
}

type claim struct {
	*Service
	ref     api.Ref
	request wire.ClaimRequest
	options resource.PutOptions
}

func (c claim) make(ctx context.Context, write func(context.Context, engine.Update) error) (wire.Claimed, error) {
	if err := checkTerms(c.request.Terms); err != nil {
		return wire.Claimed{}, err
	}
	spec := api.RunSpec{Pipeline: c.request.Pipeline, Params: c.request.Params}
	object, err := kind.Checked(kind.NewObject(api.Runs, c.ref.Namespace, c.ref.Name, spec))
	if err != nil {
		return wire.Claimed{}, err
	}
	// Most runs are new, which the write tests anyway. Whatever else keeps this from working, the usual way meets too.
	if c.options.Owner == nil {
		created, ops, err := c.planCreate(ctx, object)
		if err == nil && c.table.Write(ctx, ops...) == nil {
			return c.grantNew(ctx, created)
		}
	}
	var created resource.Record
	if err := write(ctx, func() (ops []backend.Op, err error) {
		created = resource.Record{}
		if _, exists, err := c.resources.Peek(ctx, c.ref); err != nil || exists {
			return nil, err
		}
		created, ops, err = c.planCreate(ctx, object)
		return ops, err
	}); err != nil {
		return wire.Claimed{}, err
	}
	if !created.Exists() {
		return c.takeOver(ctx, object)
	}
	return c.grantNew(ctx, created)
}

func (c claim) grantNew(ctx context.Context, created resource.Record) (wire.Claimed, error) {
	run, err := decode(created, nil)
	if err != nil {
		return wire.Claimed{}, err
	}
	return c.grant(ctx, run, engine.FirstEpoch)
}

// takeOver is for a run that exists, which an earlier try of this very claim may have made.
func (c claim) takeOver(ctx context.Context, object api.Object) (wire.Claimed, error) {
	run, err := c.get(ctx, c.ref)
	if err == nil {
		err = c.checkSame(run, object)
	}
	// A managed run is for its own runners alone.
	if err != nil || run.Status.Phase.Ended() || run.Status.Version != "" {
		return wire.Claimed{Run: run.Run}, err
	}
	epoch, err := c.engine.Drive(ctx, run.Metadata.UID, c.bid(), func() ([]backend.Op, error) {
		return c.planTakeOver(ctx, run.Self(), c.driver())
	})
	if errors.Is(err, engine.ErrLeased) || errors.Is(err, engine.ErrFenced) {
		run, err = c.get(ctx, c.ref)
		return wire.Claimed{Run: run.Run}, err
	}
	if err != nil {
		return wire.Claimed{}, err
	}
	return c.grant(ctx, run, epoch)
}

func (c claim) grant(ctx context.Context, run stored, epoch int64) (wire.Claimed, error) {
	runToken, err := c.signer.Issue(ctx, token.Claims{Purpose: token.Run, Subject: run.Self(), Epoch: epoch})
	return wire.Claimed{Run: run.Run, Token: runToken, Resumed: epoch > engine.FirstEpoch}, err
}

func checkTerms(terms wire.Terms) error {
	var mistakes problem.Fields
	if terms.Claimant == "" || len(terms.Claimant) > 64 {
		mistakes.Add("claimant", "must have 1 to 64 characters")
	}
	if lease := time.Duration(terms.Lease); lease < minTerm || lease > maxLease {
		mistakes.Add("lease", "must be from %s to %s", minTerm, maxLease)
	}
	if after := time.Duration(terms.AbandonAfter); after < minTerm || after > maxAbandonAfter {
		mistakes.Add("abandonAfter", "must be from %s to %s", minTerm, maxAbandonAfter)
	}
	return mistakes.Err()
}

func (c claim) bid() engine.Bid {
	terms := engine.Terms{Lease: time.Duration(c.request.Lease), AbandonAfter: time.Duration(c.request.AbandonAfter)}
	return engine.Bid{Terms: terms, Holder: c.request.Claimant, Evict: c.options.Owner != nil}
}

func (c claim) driver() string {
	return problem.Clip(cmp.Or(c.request.Driver, "a process"), maxDriverBytes)
}

// planCreate makes the run with its lease already taken, and its pipeline's Stand if that is missing.
func (c claim) planCreate(ctx context.Context, object api.Object) (resource.Record, []backend.Op, error) {
	options := c.options
	options.Status = conclusive(api.RunStatus{Phase: api.Running, Driver: c.driver(), StartedAt: now()})
	created, ops, err := c.resources.PlanCreate(ctx, object, options)
	if err != nil {
		return resource.Record{}, nil, err
	}
	stand, err := c.ensureStand(ctx, c.ref.Namespace, c.request.Pipeline)
	log := newLog(created.Self(), true)
	ops = append(ops, engine.AcceptDriven(workOf(created.Self()), c.request.Claimant, c.bid().Terms))
	return created, backend.Merge(ops, stand, log.saving(runEvent(api.Running, "started by "+c.driver()))), err
}

func (c claim) checkSame(run stored, wanted api.Object) error {
	typed, err := kind.Typed(api.Runs, wanted)
	held := run.Spec.Params
	if held == nil {
		held = []byte("{}")
	}
	switch {
	case err != nil:
		return err
	case !run.Live():
		return problem.Conflict("%s is being deleted", c.ref)
	case c.options.Owner != nil && !run.OwnedBy(c.options.Owner.UID):
		return problem.Conflict("%s already exists, and is not a child of %s", c.ref, c.options.Owner.Ref)
	case run.Spec.Workflow != "":
		return problem.Conflict("%s is a run of workflow %s; choose another id", c.ref, run.Spec.Workflow)
	case run.Spec.Pipeline != typed.Spec.Pipeline:
		return problem.Conflict("%s is a run of pipeline %s; choose another id", c.ref, run.Spec.Pipeline)
	case typed.Spec.Params != nil && !bytes.Equal(held, typed.Spec.Params):
		return problem.Conflict("%s has other params; leave them out to go on with it, or choose another id", c.ref)
	}
	return nil
}

func (s *Service) planTakeOver(ctx context.Context, self api.Owner, driver string) ([]backend.Op, error) {
	run, log, err := s.open(ctx, self)
	if err != nil {
		return nil, err
	}
	happened := "resumed by "
	if run.Status.StartedAt.IsZero() {
		happened, run.Status.StartedAt = "started by ", now()
	}
	run.Status.Phase, run.Status.Message, run.Status.Driver = api.Running, "", driver
	stand, err := s.ensureStand(ctx, self.Namespace, run.Spec.Pipeline)
	return backend.Merge(append(log.saving(runEvent(api.Running, happened+driver)), run.saving()), stand), err
}

// open reads a run that is to be written to. It returns engine.ErrFenced if that is too late.
func (s *Service) open(ctx context.Context, self api.Owner) (stored, logbook, error) {
	run, err := s.findSelf(ctx, self)
	if err != nil {
		return run, logbook{}, err
	}
	log, err := s.readLog(ctx, self.UID)
	if err == nil && (!run.Live() || log.Closed) {
		err = engine.ErrFenced
	}
	return run, log, err
}
