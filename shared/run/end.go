package run

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/perchplane/perch/internal/wire"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/token"
)

const maxCauseBytes = 40

// outcome is how a run ends.
type outcome struct {
	phase   api.Phase
	result  json.RawMessage
	failure string
	cause   wire.Code
	// events come before the last.
	events []api.RunEvent
	// started is for a run that ends before it has said that it has started.
	started time.Time
}

// conclude ends a run, and in the same transaction has its controller delete what it owns.
func (s *Service) conclude(ctx context.Context, self api.Owner, ended outcome) engine.Conclude {
	return s.concludeKnown(ctx, self, ended, new(stored))
}

// concludeKnown is conclude for a caller that keeps a copy of the run, which saves a read if it is up to date.
// The copy is left as the run is to be written.
func (s *Service) concludeKnown(ctx context.Context, self api.Owner, ended outcome, run *stored) engine.Conclude {
	trusted := run.Exists()
	return func() (_ engine.Ending, err error) {
		if !trusted {
			if *run, err = s.findSelf(ctx, self); err != nil {
				return engine.Ending{}, err
			}
		}
		trusted = false
		log, err := s.readLog(ctx, self.UID)
		if err != nil || !run.Exists() || log.Closed {
			return engine.Ending{}, err
		}
		status := &run.Status
		status.Phase, status.Result, status.Error, status.EndedAt = ended.phase, ended.result, tidy(ended.failure), now()
		status.Cause = problem.Clip(string(ended.cause), maxCauseBytes)
		status.StartedAt = cmp.Or(status.StartedAt, ended.started)
		status.Message, status.CleanedUp, log.Closed = "", !log.Owning, true
		*status = conclusive(*status)
		ops := log.saving(append(ended.events, runEvent(ended.phase, status.Error))...)
		ops = append(ops, run.WithStatus(status).Saving())
		if log.Owning {
			ops = append(ops, resource.Wake(self.Ref))
		}
		if ended.phase == api.Failed {
			ops = append(ops, resource.Alert{Type: api.AlertRunFailed, Of: self, Cause: status.Error}.Raising())
		}
		return engine.Ending{Ops: ops, Waiter: string(run.Private)}, nil
	}
}

// Finish implements wire.Finish.
func (d *Driver) Finish(ctx context.Context, request wire.FinishRequest) (api.Run, error) {
	var mistakes problem.Fields
	if !request.Phase.Ended() {
		mistakes.Add("phase", "must be %s, %s or %s", api.Succeeded, api.Failed, api.Cancelled)
	}
	mistakes.Check("result", kind.CheckValue(request.Result))
	mistakes.Check("", checkEvents(request.Events))
	if err := mistakes.Err(); err != nil {
		return api.Run{}, err
	}
	ended := outcome{
		phase: request.Phase, result: request.Result, failure: request.Error, cause: request.Code, events: request.Events,
	}
	var run stored
	err := d.lease.Commit(ctx, d.concludeKnown(ctx, d.self, ended, &run))
	return run.Run, err
}

// Cancel ends a run at once, whether or not a process holds it. One that has ended stays as it ended.
func (s *Service) Cancel(ctx context.Context, actor string, ref api.Ref) (resource.Record, error) {
	run, err := s.resources.Get(ctx, ref)
	if err == nil {
		err = s.cancel(ctx, run.Self(), "cancelled by "+actor)
	}
	if err != nil {
		return run, err
	}
	return s.resources.Get(ctx, ref)
}

func (s *Service) cancel(ctx context.Context, self api.Owner, why string) error {
	return s.engine.Abort(ctx, self.UID, s.conclude(ctx, self, outcome{phase: api.Cancelled, failure: why}))
}

// GiveUp fails a run whose process is gone for good, or that workers keep dying of. It is an engine.GiveUp.
func (s *Service) GiveUp(ctx context.Context, lease *engine.Lease, cause error) error {
	self, err := subjectOf(lease.Work())
	if err != nil {
		return err
	}
	return lease.Commit(ctx, s.conclude(ctx, self, outcome{phase: api.Failed, failure: cause.Error()}))
}

// Outcome implements wire.Outcome, which takes the token of any lease that the run has had.
func (s *Service) Outcome(
	ctx, draining context.Context, claims token.Claims, asked wire.Patience,
) (reply wire.OutcomeReply, err error) {
	self := claims.Subject
	reply.Pending, err = s.hold(ctx, draining, asked, layout.Resources(self.Namespace, self.Kind), func() (string, error) {
		run, err := s.findSelf(ctx, self)
		switch reply.Run = run.Run; {
		case err != nil || run.Status.CleanedUp:
			return "", err
		case !run.Live():
			return "", problem.NotFound(self.Ref)
		case !run.Status.Phase.Ended():
			return "waiting for the run to end", nil
		case run.Status.Message == "":
			return "deleting what the run owns", nil
		}
		return run.Status.Message, nil
	})
	return reply, err
}

// Finalize is the finalizer of a Run.
func (s *Service) Finalize(ctx context.Context, object api.Object) error {
	self := api.Owner{Ref: object.Ref(), UID: object.Metadata.UID}
	if err := s.cancel(ctx, self, "deleted"); err != nil {
		return err
	}
	if err := s.WithdrawAll(ctx, self.UID); err != nil {
		return err
	}
	largeResults := backend.Query{Partition: layout.Run(self.UID), Prefix: layout.BlobPrefix}
	for item, err := range backend.Items(ctx, s.table, largeResults) {
		if err == nil {
			err = s.content.Free(ctx, layout.ResultBlob(self.UID, item.Key.Sort[len(layout.BlobPrefix):]))
		}
		if err != nil {
			return err
		}
	}
	if err := backend.Purge(ctx, s.table, layout.Run(self.UID), ""); err != nil {
		return err
	}
	return backend.Purge(ctx, s.table, layout.Log(self.UID), "")
}

// CancelChild ends a run whose parent has ended.
func (s *Service) CancelChild(ctx context.Context, child api.Owner) error {
	return s.cancel(ctx, child, "its parent has ended")
}
