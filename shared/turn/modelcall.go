package turn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/schema"
	"github.com/perchplane/perch/shared/telemetry"
	"github.com/perchplane/perch/shared/usage"
)

const (
	defaultMaxSteps = 25
	// farewell is how long a write may outlast its lease's context.
	farewell = 3 * time.Second
	// maxMisfits is how often a model is asked to mend an answer that does not fit its schema.
	maxMisfits = 2
	// maxTranscriptBytes bounds what one turn keeps.
	maxTranscriptBytes = 16 << 20
)

// callModel makes one attempt, at the next step or at the summary that has to come before it, and journals it.
// An answer that can end the turn does so instead, with errReleased.
func (r *run) callModel(ctx context.Context) error {
	if err := r.show(ctx, func(turn *record) { turn.Stint.Attempt = r.attempts + 1 }); err != nil {
		return err
	}
	ctx, span := r.startSpan(ctx, "turn.attempt", attribute.Int("attempt", r.attempts+1))
	defer span.End()
	budget, err := r.Service.meter.BudgetOf(ctx, r.Session.Namespace, r.turn.CreatedBy)
	if err == nil {
		err = budget.CheckTokens(ctx)
	}
	if problem.Status(err) != 0 {
		return r.fail(ctx, err.Error())
	}
	if err != nil {
		return err
	}
	if err := r.equip(ctx); err != nil {
		return err
	}
	began := now()
	made, err := r.attempt(ctx)
	made.StartedAt, made.EndedAt = began, now()
	if made.Failure != "" {
		span.SetAttributes(attribute.String("failure", made.Failure))
	}
	span.End() // before the commit, so that the trace of a turn that has ended is whole
	if err == nil {
		err = r.keep(ctx, budget, made)
	}
	if errors.Is(err, engine.ErrFenced) && made.Used != (api.Usage{}) {
		return errors.Join(err, r.chargeUnrecorded(ctx, budget, made))
	}
	return err
}

// keep stores an attempt together with the tokens that it has spent.
func (r *run) keep(ctx context.Context, budget usage.Budget, made attempt) error {
	ctx, cancel := outlasting(ctx)
	defer cancel()
	spend := func() ([]backend.Op, error) { return budget.SpendTokens(ctx, made.Used) }
	if made.isAnswer() && r.commitAnswer(ctx, made, spend) {
		return errReleased
	}
	return r.lease.RecordWith(ctx, attemptName(r.attempts+1), made, spend)
}

// commitAnswer saves the writing of a journal entry that the very next write would delete.
// If it reports false, whatever the reason, the answer takes the way through the journal, which meets that reason too.
func (r *run) commitAnswer(ctx context.Context, answer attempt, spend engine.Update) bool {
	conclude := r.Service.conclude(ctx, r.subject, outcome{phase: api.Succeeded, progress: r.with(answer)})
	err := r.lease.Commit(ctx, func() (engine.Ending, error) {
		ending, err := conclude()
		if err != nil || len(ending.Ops) == 0 {
			return ending, cmp.Or(err, errClosed)
		}
		r.noteLedgerEntries(ending.Ops)
		spending, err := spend()
		ending.Ops = append(ending.Ops, spending...)
		return ending, err
	})
	if err == nil {
		return true
	}
	// The commit may have got through unheard. Any other holder would have begun an epoch of its own to get an answer.
	stored, err := r.Service.readTurn(ctx, r.Session, r.Number)
	return err == nil && stored.Phase == api.Succeeded && stored.Epoch == r.turn.Epoch
}

// errClosed means that the session is being deleted, which counts only what is in the journal.
var errClosed = errors.New("the session is closed")

func (r *run) startSpan(ctx context.Context, name string, more ...attribute.KeyValue) (context.Context, trace.Span) {
	return r.Tracer.Start(telemetry.Resume(ctx, r.turn.Traceparent), name, trace.WithAttributes(append(more,
		attribute.String("session", r.Session.Namespace+"/"+r.Session.Name), attribute.String("turn", r.turn.ID),
		attribute.String("execution", r.turn.Execution))...))
}

// outlasting returns a context that ends a moment after ctx, for a write that stands for something that has happened.
func outlasting(ctx context.Context) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(farewell, cancel) })
	return lasting, func() {
		stop()
		cancel()
	}
}

func (r *run) attempt(ctx context.Context) (made attempt, err error) {
	spec := r.setting.Agent.Spec
	models := append([]api.Model{spec.Model}, spec.Fallbacks...)
	position := r.last.Next
	chosen := models[position.current(len(models))]
	request, summing := r.request()
	resolver := model.Resolver{Store: r.Service.resources, Lookup: r.Service.resources.FindAll}
	request.Binding, err = resolver.BindModel(ctx, r.Session.Namespace, chosen)
	var reply model.Reply
	if _, unmet := errors.AsType[*resource.Unmet](err); unmet {
		err = model.Permanentf("%v", err)
	} else if err == nil {
		made.Model = strings.TrimSuffix(chosen.Provider+"/"+chosen.Name, "/")
		reply, err = r.stream(ctx, request, summing == nil)
	}

	made.Used, made.Next = reply.Usage, round{First: position.current(len(models))}
	switch failure, failed := errors.AsType[*model.Failure](err); {
	case err == nil && summing != nil:
		made.Summary = summing.done(reply.Text)
	case err == nil:
		r.judge(&made, reply)
	case failed:
		made.Next, made.Failure, made.Final = position.after(failure, len(models), request.Provider.Spec, r.RetryPause)
		// A history that no model will sum up must not end the session.
		if summing != nil && failure.Permanent && made.Final {
			made = attempt{Summary: summing.skipped()}
		}
	case !r.lease.Heard(cancelNews):
		return made, err
	}
	return made, nil
}

func (r *run) stream(ctx context.Context, request model.Request, visible bool) (model.Reply, error) {
	call, stop := r.lease.Until(ctx, cancelNews)
	defer stop()
	if !visible {
		return r.Models.Call(call, request, func(string) {})
	}
	live := r.Service.startLive(call, r.Session, r.turn, r.LiveInterval)
	defer live.stop()
	return r.Models.Call(call, request, live.add)
}

// frame returns a request with no messages yet.
func (r *run) frame() model.Request {
	spec := r.setting.Agent.Spec
	request := model.Request{OutputSchema: spec.OutputSchema}
	instructions := []string{spec.Instructions, r.turn.Instructions}
	for _, offer := range r.box {
		request.Tools = append(request.Tools,
			model.Tool{Name: offer.Alias, Description: offer.Description, Schema: offer.Schema})
		instructions = append(instructions, offer.Instructions)
	}
	instructions = slices.DeleteFunc(instructions, func(text string) bool { return text == "" })
	request.Instructions = strings.Join(instructions, "\n\n")
	return request
}

// request returns the next call, without its binding. That is for a summary if it also returns a compaction.
func (r *run) request() (model.Request, *compaction) {
	spec := r.setting.Agent.Spec
	request := r.frame()
	current := slices.Concat(r.turn.opening(), r.transcript(r.turn.Steering))
	room := roomFor(request, spec)
	past := r.past.with(r.summary)
	if r.summary == nil {
		if summing := past.planCompaction(room, weightOf(current)); summing != nil {
			return summing.request(), summing
		}
	}
	request.Messages = clearOldResults(slices.Concat(past.messages(), current), room)
	return request, nil
}

// judge makes a reply a step of the turn, and the last if it breaks a limit.
func (r *run) judge(made *attempt, reply model.Reply) {
	spec := r.setting.Agent.Spec
	made.Reply, made.Steered = &reply, len(r.turn.Steering)
	for _, call := range reply.ToolCalls {
		var id string
		if offer, known := r.box.Called(call.Name); known {
			id = offer.ID()
		}
		made.Tools = append(made.Tools, id)
	}
	if spec.OutputSchema != nil && len(reply.ToolCalls) == 0 {
		wanted, err := schema.CompileObject(spec.OutputSchema)
		if err == nil {
			err = wanted.Check([]byte(reply.Text))
		}
		if err != nil {
			made.Misfit = err.Error()
		}
	}
	misfits := len(slices.DeleteFunc(slices.Clone(r.steps), func(taken step) bool { return taken.Misfit == "" }))
	switch limit := cmp.Or(spec.MaxSteps, defaultMaxSteps); {
	case made.Misfit != "" && misfits == maxMisfits:
		made.Failure = "the answer does not fit spec.outputSchema: " + made.Misfit
	case len(reply.ToolCalls) == 0:
	case len(r.steps)+1 >= limit:
		made.Failure = fmt.Sprintf("the model has not answered in %d steps, which is the Agent's maxSteps", limit)
	case bytesOf(r.transcript(r.turn.Steering)) > maxTranscriptBytes:
		made.Failure = fmt.Sprintf("the turn's calls and results are over the limit of %d bytes", maxTranscriptBytes)
	}
	made.Final = made.Failure != ""
}
