package turn

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/errand"
	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/telemetry"
	"github.com/perchplane/perch/shared/usage"
)

// farewell is how long a write may outlast its lease's context.
const farewell = 3 * time.Second

// modelCall is one attempt on its way. A turn spends most of its life waiting in one, with all that its callers have on
// their stacks, so what is large is prepared before, kept here, and judged afterwards.
type modelCall struct {
	span   trace.Span
	began  time.Time
	budget usage.Budget

	request model.Request
	// summing is set if the call is for a summary.
	summing *compaction
	// chosen is the place of its model among those of the Agent, which has that many.
	chosen, models int

	reply model.Reply
	err   error
	made  attempt
}

// callModel makes one attempt, at the next step or at the summary that has to come before it, and journals it.
// An answer that can end the turn does so instead, with errReleased.
func (r *run) callModel(ctx context.Context) error {
	call := &modelCall{span: noop.Span{}}
	defer func() { call.span.End() }()
	var ready bool
	if err := errand.Aside(func() (err error) {
		ctx, ready, err = r.prepare(ctx, call)
		return err
	}); !ready {
		return err
	}
	if call.err == nil {
		call.err = r.stream(ctx, call)
	}
	return r.account(ctx, call)
}

// prepare returns the context of the attempt. It reports false if there is to be none.
func (r *run) prepare(ctx context.Context, call *modelCall) (_ context.Context, ready bool, err error) {
	if err := r.show(ctx, func(turn *record) { turn.Stint.Attempt = r.attempts + 1 }); err != nil {
		return ctx, false, err
	}
	ctx, call.span = r.startSpan(ctx, "turn.attempt", attribute.Int("attempt", r.attempts+1))
	if call.budget, err = r.Service.meter.BudgetOf(ctx, r.Session.Namespace, r.turn.CreatedBy); err == nil {
		err = call.budget.CheckTokens(ctx)
	}
	if problem.Status(err) != 0 {
		return ctx, false, r.fail(ctx, err.Error())
	}
	if err == nil {
		err = r.equip(ctx)
	}
	if err != nil {
		return ctx, false, err
	}
	call.began = now()
	call.err = r.bind(ctx, call)
	return ctx, true, nil
}

// account keeps an attempt unless it has ended in an error, and sees to it that its tokens are counted.
func (r *run) account(ctx context.Context, call *modelCall) error {
	err := r.review(call)
	call.made.StartedAt, call.made.EndedAt = call.began, now()
	if call.made.Failure != "" {
		call.span.SetAttributes(attribute.String("failure", call.made.Failure))
	}
	call.span.End() // before the commit, so that the trace of a turn that has ended is whole
	if err == nil {
		err = r.keep(ctx, call.budget, call.made)
	}
	if errors.Is(err, engine.ErrFenced) && call.made.Used != (api.Usage{}) {
		return errors.Join(err, r.chargeUnrecorded(ctx, call.budget, call.made))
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

func (r *run) bind(ctx context.Context, call *modelCall) (err error) {
	spec := r.setting.Agent.Spec
	models := append([]api.Model{spec.Model}, spec.Fallbacks...)
	call.chosen, call.models = r.last.Next.current(len(models)), len(models)
	chosen := models[call.chosen]
	call.request, call.summing = r.request()
	resolver := model.Resolver{Store: r.Service.resources, Lookup: r.Service.resources.FindAll}
	call.request.Binding, err = resolver.BindModel(ctx, r.Session.Namespace, chosen)
	if _, unmet := errors.AsType[*resource.Unmet](err); unmet {
		return model.Permanentf("%v", err)
	}
	if err == nil {
		call.made.Model = strings.TrimSuffix(chosen.Provider+"/"+chosen.Name, "/")
	}
	return err
}

func (r *run) stream(ctx context.Context, call *modelCall) (err error) {
	ctx, stop := r.lease.Until(ctx, cancelNews)
	onText := func(string) {}
	if call.summing == nil {
		live := r.startLive(ctx)
		defer live.flusher.End()
		onText = live.add
	}
	defer stop()
	call.reply, err = r.Models.Call(ctx, &call.request, onText)
	return err
}

// review makes an attempt of what became of a call. It returns an error that is none of the model's.
func (r *run) review(call *modelCall) error {
	made, summing, err := &call.made, call.summing, call.err
	made.Used, made.Next = call.reply.Usage, round{First: call.chosen}
	switch failure, failed := errors.AsType[*model.Failure](err); {
	case err == nil && summing != nil:
		made.Summary = summing.done(call.reply.Text)
	case err == nil:
		r.judge(made, call.reply)
	case failed:
		made.Next, made.Failure, made.Final =
			r.last.Next.after(failure, call.models, call.request.Provider.Spec, r.RetryPause)
		// A history that no model will sum up must not end the session.
		if summing != nil && failure.Permanent && made.Final {
			*made = attempt{Summary: summing.skipped()}
		}
	case !r.lease.Heard(cancelNews):
		return err
	}
	return nil
}
