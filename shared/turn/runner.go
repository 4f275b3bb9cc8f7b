package turn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/errand"
	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/tool"
)

const (
	// DefaultRetryPause is the Runner.RetryPause of production.
	DefaultRetryPause = 500 * time.Millisecond

	longestRetryPause = 30 * time.Second
	// maxSetbacks is how often in a row a server of tools may be out of reach.
	maxSetbacks = 6
)

// Tools is how a Runner gets at tools.
type Tools struct {
	Source tool.Source
	// Spill makes a result fit in about so many bytes, and reports whether its whole text has gone to an artifact.
	Spill func(ctx context.Context, in tool.Setting, result tool.Result, room int) (tool.Result, bool, error)
}

// Runner runs turns for the engine.
type Runner struct {
	Service *Service
	Models  model.Providers
	Tools   Tools
	Tracer  trace.Tracer
	// LiveInterval is the least time between two writes of live text.
	LiveInterval time.Duration
	// RetryPause is the pause after a model call's first failure. It doubles with each further one.
	RetryPause time.Duration

	flushers errand.Crew
}

// run is one lease on one turn.
type run struct {
	*Runner
	subject
	progress
	lease *engine.Lease

	// turn is as this lease last read it.
	turn record
	// box was gathered for the Agent in setting.
	box     tool.Box
	setting tool.Setting
	// waking is that of the last change to the turn.
	waking engine.Waking
	// past is read once, since nothing else adds to it while the turn is active.
	past *history
	// entries are those that its commits have tried to add to the ledger.
	entries []backend.Key
}

func subjectOf(lease *engine.Lease) (of subject, _ error) {
	if err := json.Unmarshal(lease.Work().Subject, &of); err != nil {
		return of, fmt.Errorf("decode the subject of work %s: %w", lease.Work().ID, err)
	}
	return of, nil
}

// errReleased says that the lease has been given up, and all is well.
var errReleased = errors.New("the turn is parked or has ended")

// Run implements engine.Runner. Each pass of its loop adds to the journal, or ends the lease.
func (r *Runner) Run(ctx context.Context, lease *engine.Lease) error {
	of, err := subjectOf(lease)
	turn := &run{Runner: r, subject: of, progress: progress{journal: &lease.Journal}, lease: lease}
	for ended := false; err == nil && !ended; {
		if err = turn.catchUp(); err == nil {
			ended, err = turn.advance(ctx)
		}
	}
	if errors.Is(err, errReleased) {
		return nil
	}
	return err
}

func (r *run) advance(ctx context.Context) (ended bool, err error) {
	if r.answered() {
		// If input has come since, the model is called again.
		if err := r.commit(ctx, api.Succeeded, ""); !errors.Is(err, errSteered) {
			return true, err
		}
	}
	switch retryAt := r.last.Next.RetryAt; {
	case r.lease.Heard(cancelNews):
		return true, r.commit(ctx, api.Cancelled, "")
	case r.last.Final:
		return true, r.commit(ctx, api.Failed, r.last.Failure)
	case retryAt.After(time.Now()):
		notice := fmt.Sprintf("attempt %d failed and will be repeated: %s", r.last.Next.Rounds, r.last.Failure)
		return false, r.park(ctx, retryAt, func(turn *record) { turn.Message = notice })
	case len(r.open()) > 0:
		return false, r.settle(ctx, r.callTools(ctx))
	default:
		return false, r.settle(ctx, r.callModel(ctx))
	}
}

// settle deals with what has kept the turn from its tools or its Agent.
func (r *run) settle(ctx context.Context, err error) error {
	if errors.Is(err, errReleased) {
		return err
	}
	if _, unmet := errors.AsType[*resource.Unmet](err); unmet {
		return r.fail(ctx, err.Error())
	}
	if waiting, ok := errors.AsType[*tool.NotYet](err); ok {
		return r.park(ctx, waiting.Until, func(turn *record) { turn.Phase, turn.Message = api.Waiting, waiting.Message })
	}
	if err != nil && ctx.Err() == nil && r.lease.Heard(cancelNews) {
		return nil
	}
	if _, unavailable := errors.AsType[*tool.Unavailable](err); !unavailable || ctx.Err() != nil {
		return err
	}
	for count := 1; count < maxSetbacks; count++ {
		name := fmt.Sprintf("setback/%d-%d-%d", r.attempts, len(r.open()), count)
		if found, _ := r.lease.Recorded(name, new(api.None)); found {
			continue
		}
		if err := r.lease.Record(ctx, name, api.None{}); err != nil {
			return err
		}
		retryAt := time.Now().Add(due.Backoff(count, 2*r.RetryPause, longestRetryPause))
		return r.park(ctx, retryAt, func(turn *record) { turn.Message = "will try again: " + err.Error() })
	}
	return r.fail(ctx, err.Error())
}

func (r *run) fail(ctx context.Context, why string) error {
	return r.lease.Record(ctx, attemptName(r.attempts+1), attempt{Failure: why, Final: true})
}

// newEpoch returns the update that withdraws the text streamed so far, and tells viewers of a change.
func (r *run) newEpoch(ctx context.Context, change func(*record)) engine.Update {
	return func() (ops []backend.Op, err error) {
		turn := &r.turn
		if *turn, err = r.Service.readTurn(ctx, r.Session, r.Number); err != nil {
			return nil, err
		}
		turn.Epoch++
		turn.Phase, turn.Message, turn.Execution = api.Running, "", r.lease.Execution()
		if turn.StartedAt.IsZero() {
			turn.StartedAt = now()
		}
		before := slices.Clone(turn.Approvals)
		turn.Approvals = slices.DeleteFunc(turn.Approvals, func(asked api.Approval) bool {
			isOpen := func(call *toolCall) bool { return asked.Origin != nil || r.approvalID(call) == asked.ID }
			return !slices.ContainsFunc(r.open(), isOpen)
		})
		r.beginStint(turn)
		change(turn)
		turn.noteApprovals()
		r.waking, err = r.Service.planRelay(ctx, r.Session, *turn, before)
		return slices.Concat(r.waking.Ops, alertOf(r.Session, *turn, before), []backend.Op{turn.save(r.Session)}), err
	}
}

func (r *run) show(ctx context.Context, change func(*record)) error {
	err := r.lease.Write(ctx, r.newEpoch(ctx, change))
	if err == nil {
		r.Service.engine.Rouse(ctx, r.waking)
	}
	return err
}

func (r *run) park(ctx context.Context, until time.Time, change func(*record)) error {
	resting := r.newEpoch(ctx, func(turn *record) {
		turn.Stint = nil
		change(turn)
	})
	if err := r.lease.Park(ctx, until, resting); err != nil {
		return err
	}
	r.Service.engine.Rouse(ctx, r.waking)
	return errReleased
}

func (r *run) commit(ctx context.Context, phase api.Phase, failure string) error {
	if err := r.abortAll(ctx); err != nil {
		return err
	}
	return r.lease.Commit(ctx, r.Service.conclude(ctx, r.subject, outcome{phase, failure, &r.progress}))
}

// findAgent reads the Agent as it is now, so that each step sees the latest edits.
func (r *run) findAgent(ctx context.Context) (tool.Setting, error) {
	agent, err := resource.ResolveTyped(ctx, r.Service.resources.FindAll, api.Agents, r.Session.Namespace, r.turn.Agent)
	return tool.Setting{
		Session: r.Session.owner(), Work: r.lease.Work().ID, Actor: r.turn.CreatedBy, Agent: agent, Depth: r.turn.Depth,
	}, err
}

// equip has the Agent, its tools and the history at hand.
// It asks their servers once under each lease, unless the Agent changes.
func (r *run) equip(ctx context.Context) error {
	setting, err := r.findAgent(ctx)
	if err != nil {
		return err
	}
	spec := setting.Agent.Spec
	entries := slices.Clone(spec.Tools)
	if len(spec.Skills) > 0 {
		entries = append(entries, tool.SkillsEntry)
	}
	if r.past == nil {
		if r.past, err = r.Service.history(ctx, r.Session); err != nil {
			return err
		}
	}
	needsReader := r.past.spilled || r.hasSpilled()
	if needsReader {
		entries = append(entries, tool.ReaderEntry)
	}
	_, hasReader := r.box.Find(tool.ReaderID)
	if setting.Agent.Metadata.ResourceVersion == r.setting.Agent.Metadata.ResourceVersion && (hasReader || !needsReader) {
		return nil
	}
	// Not stopped here, because the tools' connections end with it. The lease's own end does that.
	listing, _ := r.lease.Until(ctx, cancelNews)
	if r.box, err = tool.Gather(listing, r.Tools.Source, setting, entries); err == nil {
		r.setting = setting
	}
	return err
}

// GiveUp ends a turn whose attempts are used up. It fails, unless its outcome was already recorded.
func (s *Service) GiveUp(ctx context.Context, lease *engine.Lease, cause error) error {
	of, err := subjectOf(lease)
	if err != nil {
		return err
	}
	ended := outcome{api.Failed, cause.Error(), &progress{journal: &lease.Journal}}
	switch so := ended.progress; {
	case so.catchUp() != nil:
		ended.progress = new(progress) // the journal may be what has made it fail
	case so.answered():
		if err := lease.Commit(ctx, s.conclude(ctx, of, outcome{api.Succeeded, "", so})); !errors.Is(err, errSteered) {
			return err
		}
	case lease.Heard(cancelNews):
		ended.phase, ended.failure = api.Cancelled, ""
	case so.last.Final:
		ended.failure = so.last.Failure
	}
	return lease.Commit(ctx, s.conclude(ctx, of, ended))
}
