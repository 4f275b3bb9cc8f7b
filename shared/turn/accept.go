package turn

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/errand"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/telemetry"
	"github.com/perchplane/perch/shared/usage"
)

// The limits on what a session accepts.
const (
	MaxInputBytes = 1 << 20
	MaxUnfinished = 1000
)

// idempotency remembers, for as long as the session lives, which turn a key made.
type idempotency struct {
	Number  int64  `json:"number"`
	Request string `json:"request"`
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Origin says where a turn comes from.
type Origin struct {
	Actor string
	// Key, unless empty, is an idempotency key.
	Key string
	// Refusal, unless nil, is returned in place of a new turn. A repeated request still gets the turn that it made.
	Refusal error
	// SessionEnds, unless zero, is when a session that the turn creates is deleted.
	SessionEnds time.Time
	// SessionLabels are those of a session that the turn creates.
	SessionLabels map[string]string
	// Provided, unless nil, is as in resource.PutOptions, for the transaction that stores a new turn.
	Provided func(turnID string) ([]backend.Op, error)
	Setup
}

// Setup is what only Perch itself can give a turn.
type Setup struct {
	// Waiter is the work that is woken when the turn ends, and Depth is as in tool.Setting.
	Waiter string `json:"waiter,omitempty"`
	Depth  int    `json:"depth,omitempty"`
	// Instructions follow the Agent's, and Prelude comes before the input. They are for callers who keep the history.
	Instructions string        `json:"instructions,omitempty"`
	Prelude      []api.Message `json:"prelude,omitempty"`
}

// Accept stores a turn, creating its session if need be. Once it has returned, the turn will end.
// With an idempotency key that the session has seen, it returns the turn that the key made.
func (s *Service) Accept(
	ctx context.Context, actor string, ref api.Ref, request api.TurnRequest, key string,
) (api.Turn, error) {
	return s.AcceptFrom(ctx, ref, request, Origin{Actor: actor, Key: key})
}

// AcceptFrom is Accept with all that can be said of a turn's origin.
func (s *Service) AcceptFrom(ctx context.Context, ref api.Ref, request api.TurnRequest, from Origin) (api.Turn, error) {
	if err := checkRequest(request); err != nil {
		return api.Turn{}, err
	}
	attempt := acceptance{Service: s, Origin: from, ref: ref, request: request, nonce: resource.NewID(8)}
	accepted := new(record)
	// The caller's connection often goes on to stream the turn.
	err := errand.Aside(func() (err error) {
		*accepted, err = backend.RetryValue(ctx, func() (record, error) { return attempt.try(ctx) })
		return err
	})
	if attempt.work != nil && err == nil {
		s.engine.Dispatch(context.WithoutCancel(ctx), *attempt.work)
	}
	if request.IfBusy == api.Interrupt && err == nil {
		err = s.interrupt(context.WithoutCancel(ctx), canceller{from.Actor, true}, attempt.of, accepted.Number)
	}
	return s.show(ctx, accepted.Turn), err
}

func checkRequest(request api.TurnRequest) error {
	var mistakes problem.Fields
	if request.Agent != "" {
		mistakes.Check("agent", kind.CheckName(request.Agent))
	}
	if strings.TrimSpace(request.Input) == "" {
		mistakes.Add("input", "is blank")
	}
	if len(request.Input) > MaxInputBytes {
		mistakes.Add("input", "has %d bytes; the limit is %d", len(request.Input), MaxInputBytes)
	}
	size := 0
	for i := range request.Attachments {
		size += len(request.Attachments[i].Data)
		mistakes.Check(fmt.Sprintf("attachments[%d]", i), kind.CheckAttachment(&request.Attachments[i]))
	}
	if size > kind.MaxAttachedBytes {
		mistakes.Add("attachments", "have %d bytes; the limit is %d", size, kind.MaxAttachedBytes)
	}
	return mistakes.Err()
}

// acceptance is the state of one Accept across its tries.
type acceptance struct {
	*Service
	Origin
	ref     api.Ref
	request api.TurnRequest
	nonce   string
	of      session
	budget  *usage.Budget
	// tried is the number that the last try wrote under, and work what it gave to the engine.
	tried int64
	work  *engine.Work
}

func (a *acceptance) try(ctx context.Context) (record, error) {
	object, err := a.openSession(ctx)
	if err != nil {
		return record{}, err
	}
	of := sessionOf(object)
	a.of = of
	// The head is read first: whatever is written after this makes our own write fail.
	front, err := a.readHead(ctx, of)
	if err != nil {
		return record{}, err
	}
	if earlier, err := a.findEarlier(ctx, of); err != nil || earlier.item.Exists() {
		return earlier, err
	}
	if front.Closed || object.Metadata.Deleting() {
		return record{}, problem.Conflict("%s is being deleted", a.ref)
	}
	if busy := front.active() != 0; busy && a.request.IfBusy == api.Reject {
		return record{}, problem.Conflict("%s is busy with turn %s", a.ref, front.activeID())
	} else if busy && a.request.IfBusy == api.Steer {
		// A turn that is being cancelled takes no more, so the input then makes one of its own.
		if steered, err := a.steer(ctx, of, front); err != nil || steered.item.Exists() {
			return steered, err
		}
	}
	queued, err := a.queue(ctx, object, front)
	if problem.Status(err) == http.StatusTooManyRequests {
		// What has taken the last of the room may be an earlier copy of this very request, which has landed late.
		if earlier, err := a.findEarlier(ctx, of); err != nil || earlier.item.Exists() {
			return earlier, err
		}
	}
	return queued, err
}

func (a *acceptance) queue(ctx context.Context, object api.Object, front head) (record, error) {
	if len(front.Unfinished) >= MaxUnfinished {
		return record{}, problem.New(http.StatusTooManyRequests, "%s has %d unfinished turns, which is the limit",
			a.ref, MaxUnfinished)
	}
	typed, err := kind.Typed(api.Sessions, object)
	if err != nil {
		return record{}, err
	}
	if point := typed.Spec.ForkOf; point != nil && !front.item.Exists() {
		return record{}, cmp.Or(a.copyHistory(ctx, a.of, *point), backend.ErrCondition) // and then try again
	}
	agent := cmp.Or(a.request.Agent, typed.Spec.Agent)
	if err := a.requireAgent(ctx, agent); err != nil {
		return record{}, err
	}
	return a.write(ctx, a.of, front, agent)
}

func (a *acceptance) write(ctx context.Context, of session, front head, agent string) (record, error) {
	front.Last++
	accepted := record{Number: front.Last, Traceparent: telemetry.Save(ctx), Turn: api.Turn{
		ID: turnID(front.Last, a.nonce), Agent: agent, Phase: api.Pending, Input: a.request.Input, CreatedAt: now(),
		CreatedBy: a.Actor, TraceID: telemetry.TraceID(ctx),
	}, Attachments: a.request.Attachments, Setup: a.Setup}
	ops, err := a.admit(ctx, &accepted, front)
	if err != nil {
		return record{}, err
	}
	if a.Provided != nil {
		more, err := a.Provided(accepted.ID)
		if err != nil {
			return record{}, err
		}
		ops = append(ops, more...)
	}
	a.tried, ops = accepted.Number, append(ops, a.remembering(of, accepted.Number)...)
	if front.Unfinished = append(front.Unfinished, accepted.ID); len(front.Unfinished) == 1 {
		a.work = of.work(accepted.Number)
		accepted.Execution = a.engine.FirstExecution(*a.work)
		ops = append(ops, engine.Accept(*a.work))
	}
	// Once there is a head, deletion closes it. Before, only the Session itself can say no.
	if !front.item.Exists() {
		ops = append(ops, resource.StillLive(a.ref, of.UID))
	}
	return accepted, a.table.Write(ctx, append(ops, accepted.save(of), front.save(of))...)
}

// count returns the writes that count the input against the caller's windows.
func (a *acceptance) count(ctx context.Context) ([]backend.Op, error) {
	if a.budget == nil {
		budget, err := a.meter.BudgetOf(ctx, a.ref.Namespace, a.Actor)
		if err != nil {
			return nil, err
		}
		a.budget = &budget
	}
	if err := a.budget.CheckTokens(ctx); err != nil {
		return nil, err
	}
	counting, _, err := a.budget.Admit(ctx, api.MetricTurns)
	return counting, err
}

// admit is count for a new turn, which also takes a place under the caps.
func (a *acceptance) admit(ctx context.Context, accepted *record, front head) ([]backend.Op, error) {
	if a.Refusal != nil {
		return nil, a.Refusal
	}
	counting, err := a.count(ctx)
	if err != nil {
		return nil, err
	}
	holding, held, err := a.budget.Admit(ctx, api.MetricConcurrentTurns)
	if accepted.Held = held; problem.Status(err) == http.StatusTooManyRequests {
		if inheriting, failure := a.inherit(ctx, accepted, front); failure != nil || inheriting != nil {
			holding, err = inheriting, failure
		}
	}
	return append(counting, holding...), err
}

func (a *acceptance) remembering(of session, number int64) []backend.Op {
	if a.Key == "" {
		return nil
	}
	memo := idempotency{Number: number, Request: digest(document.Marshal(a.request))}
	return []backend.Op{backend.Put(layout.Item(a.memoKey(of), memo)).If(backend.Absent())}
}

func (a *acceptance) memoKey(of session) backend.Key {
	return layout.Idempotency(of.UID, digest([]byte(a.Key)))
}

// findEarlier returns the turn that this request has already made, in an earlier try or an earlier call.
func (a *acceptance) findEarlier(ctx context.Context, of session) (record, error) {
	if a.tried != 0 {
		stored, err := a.readTurn(ctx, of, a.tried)
		if err != nil || stored.ID == turnID(a.tried, a.nonce) || stored.wasSteeredBy(a.nonce) {
			return stored, err
		}
		a.work = nil
	}
	if a.Key == "" {
		return record{}, nil
	}
	memo, item, err := layout.Get[idempotency](ctx, a.table, a.memoKey(of))
	if err != nil || !item.Exists() {
		return record{}, err
	}
	if memo.Request != digest(document.Marshal(a.request)) {
		return record{}, problem.Invalid("Idempotency-Key", "has been used in this session with another body")
	}
	return a.readTurn(ctx, of, memo.Number)
}

func (a *acceptance) openSession(ctx context.Context) (api.Object, error) {
	existing, err := a.resources.Find(ctx, a.ref)
	if err != nil || existing.Exists() {
		return existing.Object, err
	}
	if a.request.Agent == "" {
		return api.Object{}, problem.Invalid("agent", "is required, because %s is new", a.ref)
	}
	if err := a.requireAgent(ctx, a.request.Agent); err != nil {
		return api.Object{}, err
	}
	// A caller who is over a limit is not to pile up empty sessions.
	if _, err := a.admit(ctx, new(record), head{}); err != nil {
		if late, _ := a.resources.Find(ctx, a.ref); late.Exists() {
			return late.Object, nil
		}
		return api.Object{}, err
	}
	object := kind.NewObject(api.Sessions, a.ref.Namespace, a.ref.Name, api.SessionSpec{Agent: a.request.Agent})
	created, _, err := a.resources.Put(ctx, object, resource.PutOptions{
		ExpiresAt: a.SessionEnds, Labels: a.SessionLabels,
		Permit: func(resource.Record) error { return errCreatedMeanwhile },
	})
	if errors.Is(err, errCreatedMeanwhile) {
		return api.Object{}, fmt.Errorf("%w: %w", backend.ErrCondition, err)
	}
	return created.Object, err
}

var errCreatedMeanwhile = errors.New("another request has created the session")

func (a *acceptance) requireAgent(ctx context.Context, name string) error {
	ref := api.Agents.Ref(a.ref.Namespace, name)
	agent, err := a.resources.Find(ctx, ref)
	if err != nil || agent.Live() {
		return err
	}
	if _, err := a.resources.Get(ctx, resource.NamespaceRef(ref.Namespace)); err != nil {
		return err
	}
	return problem.Invalid("agent", "%s does not exist", ref)
}
