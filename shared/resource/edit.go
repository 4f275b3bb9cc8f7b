package resource

import (
	"bytes"
	"context"
	"maps"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/namespace"
	"github.com/perchplane/perch/shared/problem"
)

// edit is a write that has been decided on.
type edit struct {
	result  Record
	outcome api.Outcome
	ops     []backend.Op
}

func (s *Store) planCreate(ctx context.Context, object api.Object, version string, options PutOptions) (edit, error) {
	ref := object.Ref()
	if options.UpdateOnly {
		return edit{}, problem.NotFound(ref)
	}
	ops, err := s.requireHolders(ctx, ref, options.Owner)
	if err == nil {
		err = s.checkRoom(ctx, ref)
	}
	if err == nil {
		err = checkChange(Record{}, object)
	}
	if err != nil {
		return edit{}, err
	}
	if options.Labels != nil {
		object.Metadata.Labels = options.Labels
	}
	if object.Metadata.ResourceVersion != "" {
		return edit{}, problem.Conflict("%s does not exist, though metadata.resourceVersion says that it did; "+
			"leave that field out to create it", ref)
	}
	created := Record{Object: object, Created: time.Now().UTC(), Private: options.Private}
	if created.Object.Status = nil; options.Status != nil {
		created.Object.Status = document.Marshal(options.Status)
	}
	if created.Object.Status, err = InPhase(ref.Kind, created.Object.Status, api.Creating); err != nil {
		return edit{}, err
	}
	created.Object.Metadata = api.Metadata{
		Name:              ref.Name,
		Namespace:         ref.Namespace,
		Labels:            object.Metadata.Labels,
		Annotations:       object.Metadata.Annotations,
		ResourceVersion:   version,
		UID:               newUID(),
		Generation:        1,
		CreationTimestamp: Timestamp(),
		ExpiresAt:         options.ExpiresAt,
		Owner:             options.Owner,
		Finalizers:        kind.Named(ref.Kind).Finalizers,
	}
	if _, err := s.setSpec(ctx, &created, object.Spec); err != nil {
		return edit{}, err
	}
	if s.Admission != nil {
		var counting []backend.Op
		if counting, created.Held, err = s.Admission.AdmitResource(ctx, ref, options.Actor); err != nil {
			return edit{}, err
		}
		ops = append(ops, counting...)
	}
	ops = append(ops, created.replacing(Record{}, true), backend.Delete(layout.Tombstone(ref)))
	if !options.ExpiresAt.IsZero() {
		ops = append(ops, expiry(ref, options.ExpiresAt))
	}
	if options.Along != nil {
		ops = append(ops, options.Along(created)...)
	}
	if options.Provided != nil {
		more, err := options.Provided()
		if err != nil {
			return edit{}, err
		}
		ops = append(ops, more...)
	}
	return edit{result: created, outcome: api.Created, ops: backend.Merge(ops, linking(created), afterEdit(ref))}, nil
}

// requireHolders returns the checks that keep a new resource from outliving its namespace or its owner.
func (s *Store) requireHolders(ctx context.Context, ref api.Ref, owner *api.Owner) ([]backend.Op, error) {
	var holders []api.Owner
	if container := Container(ref); container != namespace.Root {
		holders = append(holders, api.Owner{Ref: NamespaceRef(container)})
	}
	if owner != nil {
		holders = append(holders, *owner)
	}
	var checks []backend.Op
	for _, holder := range holders {
		uid, exists, err := s.Peek(ctx, holder.Ref)
		switch {
		case err != nil:
			return nil, err
		case !exists:
			return nil, problem.NotFound(holder.Ref)
		case uid == "" || holder.UID != "" && holder.UID != uid:
			return nil, problem.Conflict("%s cannot be created, because %s is being deleted", ref, holder.Ref)
		}
		checks = append(checks, ahead(ref, api.Owner{Ref: holder.Ref, UID: uid}))
	}
	return checks, nil
}

func (s *Store) planUpdate(
	ctx context.Context, current Record, object api.Object, version string, options PutOptions,
) (edit, error) {
	if err := checkUpdate(current, object, options); err != nil {
		return edit{}, err
	}
	updated := current
	specChanged, err := s.setSpec(ctx, &updated, object.Spec)
	if err != nil {
		return edit{}, err
	}
	metadata := &updated.Object.Metadata
	if !specChanged && maps.Equal(metadata.Labels, object.Metadata.Labels) &&
		maps.Equal(metadata.Annotations, object.Metadata.Annotations) {
		return edit{result: current, outcome: api.Unchanged}, nil
	}
	metadata.Labels, metadata.Annotations = object.Metadata.Labels, object.Metadata.Annotations
	if specChanged {
		metadata.Generation++
	}
	updated.setVersion(version)
	ops := append(afterEdit(object.Ref()), updated.replacing(current, true))
	if options.Owner == nil {
		ops = append(ops, wakeOwner(current)...)
	}
	return edit{result: updated, outcome: api.Updated, ops: ops}, nil
}

func checkUpdate(current Record, object api.Object, options PutOptions) error {
	if options.Permit != nil {
		if err := options.Permit(current); err != nil {
			return err
		}
	}
	ref, stored := object.Ref(), current.Object.Metadata
	switch expected := object.Metadata.ResourceVersion; {
	case options.Owner != nil && stored.Owner == nil:
		return problem.Conflict("%s already exists and has no owner", ref)
	case options.Owner != nil && !current.OwnedBy(options.Owner.UID):
		return problem.Conflict("%s already exists and belongs to %s", ref, stored.Owner.Ref)
	case stored.Deleting():
		return problem.Conflict("%s is being deleted; write it again once it is gone", ref)
	case options.CreateOnly:
		return problem.Conflict("%s already exists", ref)
	case kind.Named(ref.Kind).FixedSpec && !bytes.Equal(current.Object.Spec, object.Spec):
		return problem.Conflict("%s already exists with another spec, which cannot be changed; "+
			"choose another name, or delete it first", ref)
	case expected != "" && expected != stored.ResourceVersion:
		return problem.Conflict("%s has been edited since this metadata.resourceVersion; "+
			"read it again, or leave that field out to overwrite", ref)
	}
	return checkChange(current, object)
}

func checkChange(current Record, object api.Object) error {
	if check := kind.Named(object.Kind).CheckChange; check != nil {
		return check(current.Object.Spec, object.Spec)
	}
	return nil
}

// setSpec reports whether spec differs from what record held.
func (s *Store) setSpec(ctx context.Context, record *Record, spec []byte) (bool, error) {
	if record.Object.Kind == api.Secrets.Name {
		return s.setSecret(ctx, record, spec)
	}
	changed := !bytes.Equal(record.Object.Spec, spec)
	record.Object.Spec = spec
	return changed, nil
}

// versions returns the latest resourceVersions, newest first.
func (r Record) versions() []string {
	return append([]string{r.Object.Metadata.ResourceVersion}, r.Earlier...)
}

func (r *Record) setVersion(version string) {
	r.Earlier = r.versions()[:min(len(r.Earlier)+1, earlierVersions)]
	r.Object.Metadata.ResourceVersion = version
}
