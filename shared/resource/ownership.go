package resource

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/problem"
)

// MaxOwners bounds the chain of owners above a resource, all of which one transaction checks.
const MaxOwners = 16

// Self addresses this very resource, and no successor of the same name.
func (r Record) Self() api.Owner {
	return api.Owner{Ref: r.Object.Ref(), UID: r.Object.Metadata.UID}
}

// FindSelf is Find for one incarnation of a resource.
func (s *Store) FindSelf(ctx context.Context, self api.Owner) (Record, error) {
	record, err := s.Find(ctx, self.Ref)
	if err != nil || record.Object.Metadata.UID != self.UID {
		return Record{}, err
	}
	return record, nil
}

// Peek tells, without decoding it, whether a resource exists, and its uid unless it is being deleted.
func (s *Store) Peek(ctx context.Context, ref api.Ref) (liveUID string, exists bool, err error) {
	item, err := s.table.Get(ctx, layout.Resource(ref))
	if err != nil {
		return "", false, fmt.Errorf("read %s: %w", ref, err)
	}
	return item.Guard, item.Exists(), nil
}

// IsLive tells whether a resource is the same one and is not being deleted.
func (s *Store) IsLive(ctx context.Context, self api.Owner) (bool, error) {
	uid, exists, err := s.Peek(ctx, self.Ref)
	return exists && uid == self.UID, err
}

// Owners returns the chain of owners above a resource, nearest first. It ends in a zero Record if one has gone.
func (s *Store) Owners(ctx context.Context, of Record) ([]Record, error) {
	var chain []Record
	for owner := of.Object.Metadata.Owner; owner != nil; owner = chain[len(chain)-1].Object.Metadata.Owner {
		if len(chain) == MaxOwners {
			return nil, problem.Invalid("parent", "%s has more than %d owners above it", of.Object.Ref(), MaxOwners)
		}
		record, err := s.FindSelf(ctx, *owner)
		if err != nil {
			return nil, err
		}
		chain = append(chain, record)
	}
	return chain, nil
}

// Doomed reports whether the deletion of any of records has begun.
func Doomed(records ...Record) bool {
	return slices.ContainsFunc(records, func(record Record) bool { return !record.Live() })
}

// liveOwners is Owners for a resource that must be going to stay, which the checks see to.
func (s *Store) liveOwners(ctx context.Context, of Record) (chain []Record, checks []backend.Op, err error) {
	if chain, err = s.Owners(ctx, of); err != nil {
		return nil, nil, err
	}
	if !of.Live() || Doomed(chain...) {
		return nil, nil, problem.Conflict("%s is being deleted", of.Object.Ref())
	}
	for _, owner := range chain {
		checks = append(checks, StillLive(owner.Object.Ref(), owner.Object.Metadata.UID))
	}
	return chain, checks, nil
}

// PlanTransfer returns the writes that give a resource, and with it all that it owns, to another owner,
// until a time unless that is zero. The owner may be one that the same transaction creates.
//
// They fail if the deletion of either, or of anything above either, has begun, and teardown
// spares what has another owner by the time it is reached. So of the two exactly one wins.
func (s *Store) PlanTransfer(ctx context.Context, child, to Record, until time.Time) (Record, []backend.Op, error) {
	_, checks, err := s.liveOwners(ctx, child)
	if err != nil {
		return Record{}, nil, err
	}
	above, _, err := s.liveOwners(ctx, to)
	if err != nil {
		return Record{}, nil, err
	}
	ref := child.Object.Ref()
	for _, link := range append(above, to) {
		if link.Self() == child.Self() {
			return Record{}, nil, problem.Conflict("%s cannot belong to %s, which belongs to it", ref, to.Object.Ref())
		}
		// A change of any link could close a cycle.
		if link.item.Exists() {
			checks = append(checks, backend.Check(link.item.Key, backend.Unchanged(link.item)))
		}
	}
	moved := child
	moved.Object.Metadata.Owner, moved.Object.Metadata.ExpiresAt = new(to.Self()), until
	moved.setVersion(NewID(versionLength))
	ops := []backend.Op{moved.replacing(child, true), expiry(ref, until)}
	return moved, backend.Merge(checks, unlinking(child), linking(moved), ops), nil
}

// Adopting returns the writes that give a resource from PlanCreate an owner that the same transaction creates.
func (r Record) Adopting(owner api.Owner) []backend.Op {
	r.Object.Metadata.Owner = &owner
	return append(linking(r), r.replacing(Record{}, true))
}

func linking(child Record) []backend.Op {
	if owner := child.Object.Metadata.Owner; owner != nil {
		return []backend.Op{backend.Put(layout.Item(layout.Child(owner.UID, child.Object.Ref()), child.Object.Ref()))}
	}
	return nil
}

func unlinking(child Record) []backend.Op {
	if owner := child.Object.Metadata.Owner; owner != nil {
		return []backend.Op{backend.Delete(layout.Child(owner.UID, child.Object.Ref()))}
	}
	return nil
}
