package workflow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/expr"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/workflow/graph"
)

const (
	defaultParallelism = 10
	// maxTasks bounds the state. Past it, each step has one item under way at a time.
	maxTasks = 200
)

// advance does all that needs no call, and returns the calls to make once that has been saved.
func (e *execution) advance(ctx context.Context) (calls []call) {
	for _, step := range e.graph.Steps {
		so := e.state.Steps[step.ID]
		if so.Phase == "" && e.mayGoOn() && !slices.ContainsFunc(step.Needs, e.isUnfinished) {
			e.trouble = e.begin(ctx, step)
		}
		for so.Phase == api.Running && e.mayLook() {
			due := e.nextTask(step)
			if due == nil {
				break
			}
			planned, err := e.plan(ctx, step, due)
			if e.trouble = err; planned != nil {
				calls = append(calls, *planned)
			}
		}
	}
	return calls
}

func (e *execution) mayGoOn() bool { return !e.halted() && e.mayLook() }

// mayLook holds in a run that is failing too, so that a retry does not repeat a turn or a child that ends meanwhile.
func (e *execution) mayLook() bool { return e.trouble == nil && !e.results.full() }

// begin decides whether a step is done at all, and for how many items.
func (e *execution) begin(ctx context.Context, step *graph.Step) error {
	began := timestamp()
	wasDone := func(cause *graph.Step) bool { return !e.state.Steps[cause.ID].Skipped }
	if len(step.Causes) > 0 && !slices.ContainsFunc(step.Causes, wasDone) {
		e.skip(step)
		return nil
	}
	var scope graph.Scope
	if step.When != nil || step.ForEach != nil {
		var err error
		if scope, err = e.scopeOf(ctx, step.Reads); err != nil {
			return err
		}
	}
	wanted, mistake := scope.Wanted(step)
	count := 1
	if wanted && step.ForEach != nil {
		e.items[step], mistake = scope.Items(step)
		count = len(e.items[step])
	}
	so := e.state.Steps[step.ID]
	switch so.StartedAt = began; {
	case mistake != nil:
		if e.fail(step, step.ID, mistake) {
			so.Phase, so.EndedAt = api.Failed, timestamp()
		}
	case !wanted:
		e.skip(step)
	default:
		so.Phase, so.Items = api.Running, count
		if step.Value == nil {
			e.tell(step.ID, api.Running, "")
		}
		e.endIfDone(step)
	}
	return nil
}

func (e *execution) skip(step *graph.Step) {
	*e.state.Steps[step.ID] = progress{Phase: api.Succeeded, Skipped: true, EndedAt: timestamp()}
	e.tell(step.ID, api.Succeeded, "skipped")
}

// nextTask returns a task of the step for which there is something to do now, or nil.
func (e *execution) nextTask(step *graph.Step) *task {
	so, now := e.state.Steps[step.ID], time.Now()
	isDue := func(each *task) bool { return each.isDue(now) && (each.Memo != "" || !e.halted()) }
	if at := slices.IndexFunc(so.Tasks, isDue); at >= 0 {
		return so.Tasks[at]
	}
	room := len(so.Tasks) == 0 || len(so.Tasks) < cmp.Or(step.Parallelism, defaultParallelism) && e.tasks() < maxTasks
	if so.Begun == so.Items || !room || e.halted() {
		return nil
	}
	added := &task{Index: so.Begun}
	so.Tasks, so.Begun = append(so.Tasks, added), so.Begun+1
	return added
}

func (e *execution) tasks() (count int) {
	for _, step := range e.state.Steps {
		count += len(step.Tasks)
	}
	return count
}

// plan returns the call for a task that is due, or nil if it has settled the task without one.
func (e *execution) plan(ctx context.Context, step *graph.Step, due *task) (*call, error) {
	planned := &call{step: step, task: due, action: step.WorkflowStep, round: e.state.Round}
	if due.Memo == "" {
		scope, err := e.scopeOfItem(ctx, step, due.Index)
		if err != nil {
			return nil, err
		}
		var mistake error
		if planned.action, mistake = scope.Action(step); mistake == nil {
			mistake = kind.CheckAction(planned.action)
		}
		if mistake != nil || step.Value != nil {
			e.conclude(step, due, planned.action.Value, permanent(mistake))
			return nil, nil
		}
	}
	if due.BegunAt.IsZero() {
		*due = task{Index: due.Index, Failures: due.Failures, BegunAt: time.Now()}
		e.changed = true
	}
	planned.attempt = *due
	due.busy, due.stale, due.cutOff = true, false, false
	return planned, nil
}

func (e *execution) scopeOfItem(ctx context.Context, step *graph.Step, index int) (graph.Scope, error) {
	scope, err := e.scopeOf(ctx, step.Reads)
	if err != nil || step.ForEach == nil {
		return scope, err
	}
	if e.items[step] == nil {
		if e.items[step], err = scope.Items(step); err != nil {
			return scope, fmt.Errorf("evaluate the items of step %s again: %w", step.ID, err)
		}
	}
	scope.Item, scope.Index = expr.Value(e.items[step][index]), index
	return scope, nil
}

func (e *execution) scopeOf(ctx context.Context, reads []*graph.Step) (scope graph.Scope, err error) {
	scope = e.constants
	scope.Steps, scope.Errors = map[string]any{}, map[string]any{}
	for _, step := range reads {
		ended := e.state.Steps[step.ID]
		if scope.Steps[step.ID], err = e.results.of(ctx, step, ended); err != nil {
			return scope, err
		}
		if scope.Errors[step.ID] = nil; ended.Error != "" {
			scope.Errors[step.ID] = ended.Error
		}
	}
	return scope, nil
}
