// Package workflow drives the runs of Workflows on workers.
//
// A run is one small state, which says how far each step has come, and the results, which are read only
// when an expression needs them. Whatever has been decided is saved before anything that follows from it is begun.
package workflow

import (
	"context"
	"fmt"
	"net/http"

	"github.com/perchplane/perch/shared/core"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/expr"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/schema"
	"github.com/perchplane/perch/shared/tool"
	"github.com/perchplane/perch/shared/workflow/graph"
)

// Runner is the engine.Runner of workflows.
type Runner struct {
	Services *core.Services
	// Client should come from an egress.Guard, since tenants choose the addresses.
	Client *http.Client
	Tools  tool.Source
}

// Run implements engine.Runner.
func (r Runner) Run(ctx context.Context, lease *engine.Lease) error {
	hosted, err := r.Services.Runs.Host(ctx, lease)
	if err != nil {
		return err
	}
	e := &execution{
		actions: actions{Runner: r, run: hosted, lease: lease},
		items:   map[*graph.Step][]any{}, outcomes: make(chan outcome),
	}
	if err := e.load(ctx); err != nil {
		return fmt.Errorf("load %s: %w", hosted.Self().Ref, err)
	}
	return e.drive(ctx)
}

func (e *execution) load(ctx context.Context) (err error) {
	self, table := e.run.Self(), e.Services.Table
	if e.definition, err = readDefinition(ctx, table, self.UID); err != nil {
		return err
	}
	params, err := schema.WithDefaults(e.spec.Params, e.run.Run.Spec.Params)
	if err != nil {
		return err
	}
	e.constants = graph.Scope{
		Params: expr.Value(document.ParseValid(params)),
		Run:    expr.Value(map[string]any{"name": self.Name, "namespace": self.Namespace, "uid": self.UID}),
	}
	e.results = newResults(table, self.UID)
	if e.lease.Epoch() > engine.FirstEpoch {
		if e.state, e.stored, err = layout.Get[state](ctx, table, layout.WorkflowState(self.UID)); err != nil {
			return err
		}
	}
	e.changed = e.state.resume(e.graph, e.lease.Work().Round, e.run.Taken)
	return nil
}
