package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/perchplane/perch/internal/wire"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/schema"
)

// maxDepth is how many owners a run can have above it. It ends a workflow that starts itself without end,
// and leaves room below resource.MaxOwners for what a pipeline declares.
const maxDepth = 8

// Start is resource.Store.Put for a Run, which it starts. The same again only reads it.
func (s *Service) Start(
	ctx context.Context, object api.Object, options resource.PutOptions,
) (resource.Record, api.Outcome, error) {
	starting, err := s.starting(ctx, object, options)
	if problem.Status(err) != 0 {
		// A run that has begun stands, whatever has become of its definition.
		existing, findErr := s.resources.Find(ctx, object.Ref())
		if findErr != nil {
			return resource.Record{}, "", findErr
		}
		if existing.Exists() {
			starting, err = options, nil
			starting.UpdateOnly = true
		}
	}
	if err != nil {
		return resource.Record{}, "", err
	}
	record, outcome, err := s.resources.Put(ctx, object, starting)
	if err == nil && outcome == api.Created && !options.DryRun {
		err = s.dispatch(ctx, record)
	}
	return record, outcome, err
}

// StartFor starts a run whose end wakes a piece of work, and returns it. Doing so again only reads it.
func (s *Service) StartFor(
	ctx context.Context, waiter string, ref api.Ref, spec api.RunSpec, options resource.PutOptions,
) (api.Run, error) {
	object, err := kind.Checked(kind.NewObject(api.Runs, ref.Namespace, ref.Name, spec))
	if err != nil {
		return api.Run{}, err
	}
	options.Private = []byte(waiter)
	record, _, err := s.Start(ctx, object, options)
	started, err := decode(record, err)
	return started.Run, err
}

// starting returns the options with which the creation of a Run starts it.
func (s *Service) starting(
	ctx context.Context, object api.Object, options resource.PutOptions,
) (resource.PutOptions, error) {
	run, err := kind.Typed(api.Runs, object)
	if err == nil {
		err = s.checkDepth(ctx, options.Owner)
	}
	if err != nil {
		return options, err
	}
	begin := s.beginPipeline
	if run.Spec.Workflow != "" {
		begin = s.beginWorkflow
	}
	planned, err := begin(ctx, run)
	along := options.Along
	options.Status = conclusive(api.RunStatus{Phase: api.Pending, Version: planned.version})
	options.Along = func(created resource.Record) []backend.Op {
		log := newLog(created.Self(), run.Spec.Workflow == "")
		log.Owning = planned.version != ""
		ops := append(planned.accept(created), log.saving(runEvent(api.Pending, "accepted"))...)
		if along != nil {
			ops = append(ops, along(created)...)
		}
		return ops
	}
	return options, err
}

// beginning is how a run begins.
type beginning struct {
	// version is set for a run that owns a Runner.
	version string
	// accept returns the writes that give it to the engine.
	accept func(created resource.Record) []backend.Op
}

func (s *Service) beginWorkflow(ctx context.Context, run api.Run) (beginning, error) {
	workflow, err := resource.Resolve(
		ctx, s.resources.FindAll, api.Workflows.Ref(run.Metadata.Namespace, run.Spec.Workflow))
	if unmet, missing := errors.AsType[*resource.Unmet](err); missing {
		return beginning{}, problem.Invalid("spec.workflow", "%v", unmet)
	}
	if err != nil {
		return beginning{}, err
	}
	var declared struct {
		Params json.RawMessage `json:"params"`
	}
	if err := document.Unmarshal(workflow.Object.Spec, &declared); err != nil {
		return beginning{}, fmt.Errorf("decode the spec of %s: %w", workflow.Object.Ref(), err)
	}
	if err := schema.CheckParams(declared.Params, run.Spec.Params); err != nil {
		return beginning{}, problem.Invalid("spec.params", "%v", err)
	}
	return beginning{accept: func(created resource.Record) []backend.Op {
		kept := backend.Item{Key: layout.Definition(created.Object.Metadata.UID), Data: workflow.Object.Spec}
		return []backend.Op{backend.Put(kept).If(backend.Absent()), engine.Accept(workflowWork(created.Self(), 0))}
	}}, nil
}

// beginPipeline leaves the run of a pipeline that has not been pushed for a process to claim.
func (s *Service) beginPipeline(ctx context.Context, run api.Run) (beginning, error) {
	pushed, err := s.resources.Find(ctx, api.Pipelines.Ref(run.Metadata.Namespace, run.Spec.Pipeline))
	if pushed.Live() {
		return s.beginManaged(ctx, run, pushed.Object)
	}
	return beginning{accept: func(created resource.Record) []backend.Op {
		terms := engine.Terms{Lease: wire.DefaultLease, AbandonAfter: wire.DefaultAbandonAfter}
		return []backend.Op{engine.AcceptDriven(workOf(created.Self()), "", terms)}
	}}, err
}

// dispatch gets a run that has just been created going, without waiting for the sweep.
func (s *Service) dispatch(ctx context.Context, created resource.Record) error {
	var spec api.RunSpec
	if err := document.Unmarshal(created.Object.Spec, &spec); err != nil {
		return fmt.Errorf("decode the spec of %s: %w", created.Object.Ref(), err)
	}
	if spec.Workflow != "" {
		s.engine.Dispatch(context.WithoutCancel(ctx), workflowWork(created.Self(), 0))
	}
	return nil
}

func (s *Service) checkDepth(ctx context.Context, owner *api.Owner) error {
	for depth := 1; owner != nil; depth++ {
		if depth > maxDepth {
			return problem.Conflict("runs and sessions are nested more than %d deep", maxDepth)
		}
		above, err := s.resources.Find(ctx, owner.Ref)
		if err != nil {
			return err
		}
		owner = above.Object.Metadata.Owner
	}
	return nil
}
