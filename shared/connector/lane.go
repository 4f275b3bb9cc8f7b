package connector

import (
	"context"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/resource"
)

// ahead returns the Delivery before one in its lane, across any gaps, or the zero delivery.
func (s *Service) ahead(ctx context.Context, d delivery) (delivery, error) {
	for namespace, name := d.Metadata.Namespace, d.Spec.After; name != ""; {
		found, err := s.read(ctx, namespace, name)
		if err != nil || found.record.Exists() {
			return found, err
		}
		if name, _, err = layout.Get[string](ctx, s.table, layout.Gap(namespace, name)); err != nil {
			return delivery{}, err
		}
	}
	return delivery{}, nil
}

// behind is ahead the other way. It also returns the check that its answer still holds.
func (s *Service) behind(ctx context.Context, of api.Ref) (delivery, []backend.Op, error) {
	for name := of.Name; ; {
		key := layout.Follower(of.Namespace, name)
		follower, item, err := layout.Get[string](ctx, s.table, key)
		if err != nil || !item.Exists() {
			return delivery{}, []backend.Op{backend.Check(key, backend.Unchanged(item))}, err
		}
		found, err := s.read(ctx, of.Namespace, follower)
		if err != nil || found.record.Exists() {
			return found, []backend.Op{resource.StillLive(found.Ref(), found.Metadata.UID)}, err
		}
		gap, err := s.table.Get(ctx, layout.Gap(of.Namespace, follower))
		if err != nil || !gap.Exists() {
			return delivery{}, nil, err
		}
		name = follower
	}
}

// wakeFollower comes after the write that lets the follower go on. One that is created later sees that write itself.
func (s *Service) wakeFollower(ctx context.Context, d delivery) error {
	behind, _, err := s.behind(ctx, d.Ref())
	// One that has come as far would pass the wake-up down the whole lane for nothing.
	if err != nil || !behind.isUnfinished() || behind.Status.Phase == d.Status.Phase {
		return err
	}
	return backend.WriteBlind(ctx, s.table, resource.Wake(behind.Ref()))
}

func (d delivery) isUnfinished() bool { return d.record.Exists() && !d.Status.Phase.Ended() }

// LeaveLane is a resource.Store's OnRemoval. It wakes the follower of a Delivery, and leaves a gap
// in place of an unfinished one, so that the follower waits for whichever that one has waited for.
func (s *Service) LeaveLane(ctx context.Context, gone resource.Record) (ops []backend.Op, _ error) {
	ref := gone.Object.Ref()
	if ref.Kind != api.Deliveries.Name {
		return nil, nil
	}
	leaving, err := kind.Typed(api.Deliveries, gone.Object)
	if err != nil {
		return nil, err
	}
	if before := leaving.Spec.After; before != "" && !leaving.Status.Phase.Ended() {
		ops = append(ops, naming(layout.Gap(ref.Namespace, ref.Name), before))
	}
	behind, stillSo, err := s.behind(ctx, ref)
	if behind.isUnfinished() {
		ops = append(ops, resource.Wake(behind.Ref()))
	}
	return append(ops, stillSo...), err
}
