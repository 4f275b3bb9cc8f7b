// Package rollout keeps the revisions of Deployments, and says which of them each is to render.
//
// A revision's Templates and values are stored in the transaction that enters it in the Deployment's history. So an
// undo needs no Template to be edited, which other Deployments may share or an ancestor may own.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/audit"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
)

// What the Ready condition of a Deployment says during a rollout.
const (
	Progressing     = "Progressing"
	Halted          = "Halted"
	ReplicasFailing = "ReplicasFailing"
	// Beginning is the message until a round is done.
	Beginning = "rendering into the selected namespaces"
)

// Service is the rollouts of one backend. It does not authorize.
type Service struct {
	Table     backend.Table
	Resources *resource.Store
}

// Stored returns a revision, and whether it is kept.
func (s Service) Stored(ctx context.Context, deploymentUID, id string) (Source, bool, error) {
	stored, item, err := layout.Get[Source](ctx, s.Table, layout.Revision(deploymentUID, id))
	if err != nil {
		return Source{}, false, fmt.Errorf("read revision %s: %w", id, err)
	}
	return stored, item.Exists(), nil
}

// Begin starts the rollout of what is declared, unless the Deployment has moved on since it was seen.
func (s Service) Begin(ctx context.Context, seen api.Deployment, declared Source) error {
	return backend.Retry(ctx, func() error {
		record, err := s.Resources.FindSelf(ctx, api.Owner{Ref: seen.Ref(), UID: seen.Metadata.UID})
		if err != nil || !record.Live() {
			return err
		}
		current, err := kind.Typed(api.Deployments, record.Object)
		status := current.Status
		if err != nil || current.Metadata.Generation != seen.Metadata.Generation ||
			status.Revision != seen.Status.Revision || !IsNew(status, declared.ID()) {
			return err
		}
		declare(&status, declared.ID())
		status.ObservedGeneration = current.Metadata.Generation
		ops, err := s.planKeeping(ctx, current, status, declared)
		if err != nil {
			return err
		}
		return s.Table.Write(ctx, append(ops, record.WithStatus(status).Saving())...)
	})
}

// planKeeping returns the writes that store a new revision and delete those that have left the history.
func (s Service) planKeeping(
	ctx context.Context, before api.Deployment, after api.DeploymentStatus, added Source,
) (ops []backend.Op, err error) {
	if id := added.ID(); indexOf(before.Status, id) < 0 {
		ops = append(ops, backend.Put(layout.Item(layout.Revision(before.Metadata.UID, id), added)).If(backend.Absent()))
	}
	for _, revision := range before.Status.History {
		if indexOf(after, revision.ID) >= 0 {
			continue
		}
		// Only a deletion on this condition frees the blob of a large item.
		key := layout.Revision(before.Metadata.UID, revision.ID)
		item, err := s.Table.Get(ctx, key)
		if err != nil {
			return nil, fmt.Errorf("read revision %s: %w", revision.ID, err)
		}
		ops = append(ops, backend.Delete(key).If(backend.Unchanged(item)))
	}
	return ops, nil
}

// Finalize is the finalizer of a Deployment.
func (s Service) Finalize(ctx context.Context, object api.Object) error {
	return backend.Purge(ctx, s.Table, layout.Revisions(object.Metadata.UID), "")
}

// sighting is a Deployment with what its Templates and values give at this moment.
type sighting struct {
	api.Deployment
	record   resource.Record
	declared Source
	// isNew means that its controller has yet to come upon that.
	isNew bool
	// lacking, unless nil, says which Template is missing. Then nothing is declared.
	lacking *resource.Unmet
}

func (s Service) sight(ctx context.Context, ref api.Ref) (seen sighting, err error) {
	if seen.record, err = s.Resources.Get(ctx, ref); err != nil {
		return seen, err
	}
	if !seen.record.Live() {
		return seen, problem.Conflict("%s is being deleted", ref)
	}
	if seen.Deployment, err = kind.Typed(api.Deployments, seen.record.Object); err != nil {
		return seen, err
	}
	seen.declared, err = Declared(ctx, s.Resources.FindAll, seen.Deployment)
	if unmet, lacking := errors.AsType[*resource.Unmet](err); lacking {
		seen.lacking = unmet
		return seen, nil
	}
	seen.isNew = err == nil && IsNew(seen.Status, seen.declared.ID())
	return seen, err
}

// Progress reads the Templates too, so that it never reports on an earlier edit of one than the latest.
func (s Service) Progress(ctx context.Context, ref api.Ref) (api.Rollout, error) {
	seen, err := s.sight(ctx, ref)
	if err != nil {
		return api.Rollout{}, err
	}
	if seen.isNew {
		declare(&seen.Status, seen.declared.ID())
	}
	return seen.progress(), nil
}

func (seen sighting) progress() api.Rollout {
	status := seen.Status
	ready := status.Condition(api.ConditionReady)
	progress := api.Rollout{
		Revision: status.Revision, Previous: previous(status), Phase: api.Running, Message: ready.Message,
	}
	switch {
	case seen.lacking != nil && status.UndoneRevision == "":
		progress.Phase, progress.Message = api.Failed, seen.lacking.Message
	case status.ObservedGeneration != seen.Metadata.Generation:
		progress.Message = Beginning
	case ready.Status == api.True:
		progress.Phase = api.Succeeded
	case IsStuck(ready.Reason):
		progress.Phase = api.Failed
	}
	return progress
}

// Undo has a Deployment render another of its revisions, until its Templates or values next change.
func (s Service) Undo(ctx context.Context, actor string, ref api.Ref, to string) (api.Rollout, error) {
	return backend.RetryValue(ctx, func() (api.Rollout, error) {
		seen, err := s.sight(ctx, ref)
		if err != nil {
			return api.Rollout{}, err
		}
		if seen.isNew { // that is the edit which the caller means to undo
			return api.Rollout{}, cmp.Or(s.Begin(ctx, seen.Deployment, seen.declared), backend.ErrCondition)
		}
		// Kept for later tries, which must not go further back if an earlier one got through.
		if to = cmp.Or(to, previous(seen.Status)); to == "" {
			return api.Rollout{}, problem.Conflict("%s has no earlier revision to go back to", ref)
		}
		id, err := pick(seen.Status, to)
		if err != nil || id == seen.Status.Revision {
			return seen.progress(), err
		}
		undo(&seen.Status, id)
		entry := audit.Event(ctx, actor, api.AuditUpdate, seen.record.Object, resource.NewID(12), "undo to revision "+id)
		return seen.progress(), s.Table.Write(ctx, seen.record.WithStatus(seen.Status).Saving(), resource.Wake(ref), entry)
	})
}
