package turn

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/resource"
)

// cancelNews is what a running turn is woken with when it is cancelled.
const cancelNews = "cancel"

// outcome is how a turn ends.
type outcome struct {
	phase    api.Phase
	failure  string
	progress *progress
}

// errSteered means that a turn cannot succeed yet, because it has input that its model has not seen.
var errSteered = errors.New("the turn has been steered")

// planEnd returns the writes that end a turn.
func (s *Service) planEnd(
	ctx context.Context, of session, turn record, front *head, ended outcome,
) ([]backend.Op, error) {
	so := ended.progress
	turn.Phase, turn.Error, turn.Message, turn.EndedAt = ended.phase, ended.failure, "", now()
	turn.Steps = so.transcript(turn.Steering)
	if ended.phase == api.Succeeded {
		if len(turn.Steering) > so.last.Steered {
			return nil, errSteered
		}
		answer := so.last.Reply
		turn.Steps, turn.Output, turn.StopReason, turn.Carry = turn.Steps[:len(turn.Steps)-1],
			answer.Text, answer.StopReason, answer.Carry
	}
	ops, err := s.meter.Release(ctx, turn.Held)
	if err != nil {
		return nil, err
	}
	turn.Timeline = turn.spans(so)
	turn.Held, turn.Approvals, turn.Stint, turn.Waits = nil, nil, nil, nil
	for i, added := range turn.Steering {
		turn.Steering[i] = steer{Nonce: added.Nonce} // the rest is among the steps now
	}
	rows := so.usageOf(of, turn.Agent)
	for _, row := range rows {
		turn.Usage = turn.Usage.Plus(row.Usage)
	}
	// If the model has refused the rest of the turn too, as for a bad key, the history was not to blame.
	if so.summary != nil && (!so.summary.Skipped || len(so.steps) > 0) {
		front.summarize(so.summary.Through)
		ops = append(ops, backend.Put(layout.Item(layout.Summary(of.UID, front.Summarized), so.summary)).If(backend.Absent()))
	}
	turn.Summarized, front.Spilled = front.Summarized, front.Spilled || so.hasSpilled()
	front.end(turn)
	return append(ops, turn.save(of), front.save(of), s.meter.Entry(of.Namespace, of.work(turn.Number).ID, rows)), nil
}

// conclude ends the active turn and starts the next in one transaction.
func (s *Service) conclude(ctx context.Context, of subject, result outcome) engine.Conclude {
	return func() (ending engine.Ending, err error) {
		front, err := s.readHead(ctx, of.Session)
		if err != nil || front.Closed || front.active() != of.Number {
			return engine.Ending{}, err
		}
		ended, err := s.readTurn(ctx, of.Session, of.Number)
		if err != nil {
			return engine.Ending{}, err
		}
		ending.Waiter = ended.Waiter
		ending.Ops, err = s.planEnd(ctx, of.Session, ended, &front, result)
		if next := front.active(); next != 0 {
			ending.Next = of.Session.work(next)
		}
		return ending, err
	}
}

// canceller is who cancels a turn, and whether by sending the next.
type canceller struct {
	actor        string
	interrupting bool
}

// CancelAll cancels the unfinished turns of a session.
func (s *Service) CancelAll(ctx context.Context, actor string, ref api.Ref) error {
	of, err := s.find(ctx, ref)
	if err != nil {
		return err
	}
	return s.interrupt(ctx, canceller{actor: actor}, of, math.MaxInt64)
}

// Cancel ends a turn that no worker holds, and tells the worker of one that is running.
// It returns the turn as it then is. A turn that has ended stays as it ended.
func (s *Service) Cancel(ctx context.Context, actor string, ref api.Ref, id string) (api.Turn, error) {
	of, err := s.find(ctx, ref)
	if err != nil {
		return api.Turn{}, err
	}
	if err := backend.Retry(ctx, func() error { return s.cancel(ctx, canceller{actor: actor}, of, id) }); err != nil {
		return api.Turn{}, err
	}
	cancelled, err := s.readTurnByID(ctx, of, id)
	return cancelled.Turn, err
}

func (s *Service) cancel(ctx context.Context, by canceller, of session, id string) error {
	front, err := s.readHead(ctx, of)
	if err != nil {
		return err
	}
	target, err := s.readTurnByID(ctx, of, id)
	if err != nil || target.Phase.Ended() || front.Closed {
		return err
	}
	unsigned := target.CancelledBy == ""
	if unsigned {
		target.CancelledBy, target.Interrupted = by.actor, by.interrupting
	}
	if target.Number != front.active() {
		ops, err := s.planEnd(ctx, of, target, &front, outcome{phase: api.Cancelled, progress: new(progress)})
		if err != nil {
			return err
		}
		return s.table.Write(ctx, append(ops, resource.WakeWaiter(target.Waiter)...)...)
	}
	if unsigned {
		if err := s.table.Write(ctx, target.save(of)); err != nil {
			return err
		}
	}
	work := of.work(target.Number).ID
	err = s.engine.EndIdle(ctx, work, s.cancelling(ctx, subject{Session: of, Number: target.Number}))
	if errors.Is(err, engine.ErrLeased) {
		return s.engine.Wake(ctx, work, cancelNews)
	}
	return err
}

// cancelling concludes a turn that no worker holds, unless it takes a worker to stop what its tools have begun.
func (s *Service) cancelling(ctx context.Context, of subject) engine.Conclude {
	return func() (_ engine.Ending, err error) {
		var so progress
		if so.journal, err = s.engine.ReadJournal(ctx, of.Session.work(of.Number).ID); err == nil {
			err = so.catchUp()
		}
		if err == nil && len(so.underWay()) > 0 {
			err = engine.ErrLeased
		}
		if err != nil {
			return engine.Ending{}, err
		}
		return s.conclude(ctx, of, outcome{phase: api.Cancelled, progress: &so})()
	}
}

// accounting concludes the active turn of a closed session. Nothing is left of it but what it has used.
func (s *Service) accounting(ctx context.Context, of session, number int64) engine.Conclude {
	return func() (_ engine.Ending, err error) {
		var so progress
		if so.journal, err = s.engine.ReadJournal(ctx, of.work(number).ID); err != nil {
			return engine.Ending{}, err
		}
		_ = so.catchUp() // an entry that cannot be read must not keep the session from being deleted
		turn, err := s.readTurn(ctx, of, number)
		entry := s.meter.Entry(of.Namespace, of.work(number).ID, so.usageOf(of, turn.Agent))
		return engine.Ending{Ops: []backend.Op{entry}}, err
	}
}

// abandon gives back what an unfinished turn of a closed session holds, and tells whoever waits for it.
func (s *Service) abandon(ctx context.Context, of session, number int64) error {
	turn, err := s.readTurn(ctx, of, number)
	if err == nil && turn.Waiter != "" {
		err = s.engine.Wake(ctx, turn.Waiter, of.work(number).ID)
	}
	if err != nil || len(turn.Held) == 0 {
		return err
	}
	ops, err := s.meter.Release(ctx, turn.Held)
	if turn.Held = nil; err != nil {
		return err
	}
	return s.table.Write(ctx, append(ops, turn.save(of))...)
}

// Finalize stops the turns of a Session that is being deleted, and deletes its history.
func (s *Service) Finalize(ctx context.Context, object api.Object) error {
	of := sessionOf(object)
	front, err := backend.RetryValue(ctx, func() (head, error) {
		front, err := s.readHead(ctx, of)
		if err != nil || front.Closed || !front.item.Exists() {
			return front, err
		}
		front.Closed = true
		return front, s.table.Write(ctx, front.save(of))
	})
	if err != nil {
		return fmt.Errorf("close %s: %w", of.ref(), err)
	}
	if front.active() != 0 {
		if err := s.engine.Abort(ctx, of.work(front.active()).ID, s.accounting(ctx, of, front.active())); err != nil {
			return fmt.Errorf("stop the active turn of %s: %w", of.ref(), err)
		}
	}
	for _, id := range front.Unfinished {
		if err := backend.Retry(ctx, func() error { return s.abandon(ctx, of, turnNumber(id)) }); err != nil {
			return fmt.Errorf("end turn %s of %s: %w", id, of.ref(), err)
		}
	}
	for _, partition := range []string{layout.Session(of.UID), layout.Live(of.UID)} {
		if err := backend.Purge(ctx, s.table, partition, ""); err != nil {
			return fmt.Errorf("delete the history of %s: %w", of.ref(), err)
		}
	}
	return nil
}
