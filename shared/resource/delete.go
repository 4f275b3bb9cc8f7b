package resource

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/namespace"
	"github.com/perchplane/perch/shared/problem"
)

// tombstoneLifetime is how long a watcher can be away and still resume.
const tombstoneLifetime = time.Hour

// tombstone is what a removal leaves behind for a while.
type tombstone struct {
	Versions []string `json:"versions"`
}

// DeleteOptions qualify a Delete.
type DeleteOptions struct {
	// Actor, unless empty, is the caller to whom the audit trail puts the deletion down.
	Actor string
	// UID, unless empty, is that of the resource to delete. A namesake is not found.
	UID string
	// DryRun does all but write.
	DryRun bool
	// Abandon drops the resource's finalizers, even if its deletion has begun.
	Abandon bool
	// Permit may refuse the deletion in view of the resource.
	Permit func(existing Record) error
	// Provided returns more writes for the transaction that begins the deletion. It may refuse too.
	Provided func(existing Record) ([]backend.Op, error)
}

// Delete begins the deletion of a resource, and returns it as it then was.
//
// One that can hold nothing and has no finalizers is gone at once. Any other is
// only marked, which stops anything new from being created under it; the
// controllers then take it apart and call Remove.
func (s *Store) Delete(ctx context.Context, ref api.Ref, options DeleteOptions) (Record, error) {
	var marked Record
	var tried receipts
	err := backend.Retry(ctx, func() error {
		current, err := s.Find(ctx, ref)
		switch {
		case err != nil:
			return err
		case marked.Exists() && marked.Object.Metadata.UID != current.Object.Metadata.UID:
			return s.wasDeleted(ctx, ref, tried) // a successor is not ours to delete
		case !current.Exists():
			return problem.NotFound(ref)
		case options.UID != "" && options.UID != current.Object.Metadata.UID:
			return problem.New(http.StatusNotFound, "%s has been created anew; the one with that uid does not exist", ref)
		}
		if options.Permit != nil {
			if err := options.Permit(current); err != nil {
				return err
			}
		}
		if marked = current; options.Abandon && len(current.Object.Metadata.Finalizers) > 0 {
			marked.Object.Metadata.Finalizers = nil
		} else if !current.Live() {
			return nil
		}
		if err := marked.markDeleted(); err != nil || options.DryRun {
			return err
		}
		return s.beginDeletion(ctx, current, marked, options, &tried)
	})
	if err != nil {
		return Record{}, err
	}
	return marked, nil
}

// wasDeleted is for a resource that has gone since a try. It is not found by a caller whom another has got ahead of.
func (s *Store) wasDeleted(ctx context.Context, ref api.Ref, tried receipts) error {
	if len(tried) == 0 {
		return nil
	}
	written, err := tried.anyWritten(ctx, s.table)
	if err == nil && !written {
		return problem.NotFound(ref)
	}
	return err
}

func (s *Store) beginDeletion(
	ctx context.Context, current, marked Record, options DeleteOptions, tried *receipts,
) error {
	ref, ops := current.Object.Ref(), tried.keep(audited(ctx, options.Actor, api.AuditDelete, marked))
	if options.Provided != nil {
		more, err := options.Provided(current)
		if err != nil {
			return err
		}
		ops = append(ops, more...)
	}
	if !kind.Named(ref.Kind).Owns && len(current.Object.Metadata.Finalizers) == 0 {
		return s.remove(ctx, current, ops...)
	}
	ops = append(ops, wake(ref), marked.replacing(current, true))
	return s.table.Write(ctx, slices.Concat(ops, announce(ref), wakeOwner(current))...)
}

func (r *Record) markDeleted() (err error) {
	r.Object.Metadata.DeletionTimestamp = Timestamp()
	r.setVersion(NewID(versionLength))
	// Teardown starts afresh, and a reconciliation under way must not put its own checkpoint back.
	r.Checkpoint, r.Observation = nil, NewID(versionLength)
	r.Object.Status, err = InPhase(r.Object.Kind, r.Object.Status, api.Deleting)
	return err
}

// DeleteIf is Delete for a controller: it does nothing, and succeeds, unless the resource exists and is doomed.
func (s *Store) DeleteIf(ctx context.Context, ref api.Ref, doomed func(Record) bool) error {
	_, err := s.Delete(ctx, ref, DeleteOptions{Permit: func(existing Record) error {
		if !doomed(existing) {
			return problem.NotFound(ref)
		}
		return nil
	}})
	if problem.Status(err) != 0 {
		return nil
	}
	return err
}

// Remove ends the deletion of a resource that holds nothing any more and whose finalizers have succeeded.
func (s *Store) Remove(ctx context.Context, ref api.Ref, uid string) error {
	return backend.Retry(ctx, func() error {
		current, err := s.Find(ctx, ref)
		if err != nil || current.Object.Metadata.UID != uid {
			return err
		}
		return s.remove(ctx, current)
	})
}

// erasing returns the writes that replace a resource's item with a tombstone.
func (r Record) erasing() []backend.Op {
	ref := r.Object.Ref()
	marker := layout.Item(layout.Tombstone(ref), tombstone{Versions: r.versions()})
	marker.Changed = layout.Changed(ref.Namespace, ref.Kind, time.Now())
	marker.ExpiresAt = time.Now().Add(tombstoneLifetime)
	return []backend.Op{backend.Put(marker), backend.Delete(r.item.Key).If(backend.Unchanged(r.item))}
}

func (s *Store) remove(ctx context.Context, record Record, ops ...backend.Op) error {
	ref := record.Object.Ref()
	ops = slices.Concat(ops, record.erasing(), announce(ref), wakeOwner(record), relist(ref, false), unlinking(record))
	if len(record.Held) > 0 {
		releasing, err := s.Admission.Release(ctx, record.Held)
		if err != nil {
			return err
		}
		ops = append(ops, releasing...)
	}
	if s.OnRemoval != nil {
		more, err := s.OnRemoval(ctx, record)
		if err != nil {
			return err
		}
		ops = append(ops, more...)
	}
	if !record.Object.Metadata.ExpiresAt.IsZero() {
		ops = append(ops, expiry(ref, time.Time{}))
	}
	if len(record.Dependencies) > 0 {
		ops = append(ops, forget(record.Object, record.Dependencies))
	}
	if name := Container(ref); name != namespace.Root {
		uid, _, err := s.Peek(ctx, NamespaceRef(name))
		if err != nil {
			return err
		}
		// A namespace that is being emptied waits for this removal. The check
		// covers one whose deletion begins between the read and the write.
		if uid != "" {
			ops = append(ops, ahead(ref, api.Owner{Ref: NamespaceRef(name), UID: uid}))
		} else {
			ops = append(ops, wake(NamespaceRef(name)))
		}
	}
	return s.table.Write(ctx, ops...)
}
