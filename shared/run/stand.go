package run

import (
	"context"
	"fmt"

	"github.com/perchplane/perch/internal/wire"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/resource"
)

// planStand returns a pipeline's Stand, and the writes that make it if it is missing.
func (s *Service) planStand(ctx context.Context, namespace, pipeline string) (resource.Record, []backend.Op, error) {
	stand, err := s.resources.Find(ctx, api.Stands.Ref(namespace, pipeline))
	if err != nil || stand.Exists() {
		return stand, nil, err
	}
	return s.resources.PlanCreate(ctx, kind.NewObject(api.Stands, namespace, pipeline, api.None{}), resource.PutOptions{})
}

// ensureStand is planStand for a caller that has no use for the Stand.
func (s *Service) ensureStand(ctx context.Context, namespace, pipeline string) ([]backend.Op, error) {
	if _, exists, err := s.resources.Peek(ctx, api.Stands.Ref(namespace, pipeline)); err != nil || exists {
		return nil, err
	}
	_, ops, err := s.planStand(ctx, namespace, pipeline)
	return ops, err
}

// Transfer implements wire.Transfer.
func (d *Driver) Transfer(ctx context.Context, request wire.TransferRequest) (reply wire.Journaled, err error) {
	if err := checkEntry(wire.Entry{Name: request.Entry, Digest: request.Digest}); err != nil {
		return reply, err
	}
	partition := layout.Resources(d.self.Namespace, api.Stands.Name)
	reply.Pending, err = d.hold(ctx, d.draining, request.Patience, partition, func() (string, error) {
		err := d.writeOwning(ctx, func() (ops []backend.Op, err error) {
			reply, ops, err = d.planTransfer(ctx, request)
			return ops, err
		})
		return reply.Waiting, err
	})
	return reply, err
}

func (d *Driver) planTransfer(ctx context.Context, request wire.TransferRequest) (wire.Journaled, []backend.Op, error) {
	recorded, err := d.readEntry(ctx, d.self.UID, request.Entry)
	if err != nil || recorded.item.Exists() {
		return wire.Journaled{Entry: recorded.Entry}, nil, err
	}
	_, child, err := d.declared(ctx, d.self.UID, request.Declaration)
	if err != nil {
		return wire.Journaled{}, nil, err
	}
	pipeline, err := d.pipeline(ctx)
	if err != nil {
		return wire.Journaled{}, nil, err
	}
	stand, making, err := d.planStand(ctx, d.self.Namespace, pipeline)
	if err != nil || !stand.Live() {
		waiting := fmt.Sprintf("waiting for %s to be emptied", stand.Object.Ref())
		return wire.Journaled{Pending: wire.Pending{Waiting: waiting}}, nil, err
	}
	moved, moving, err := d.resources.PlanTransfer(ctx, child, stand, resource.Until(request.KeepFor))
	recorded.Entry = wire.Entry{Name: request.Entry, Digest: request.Digest, Resource: new(moved.Self())}
	return wire.Journaled{Entry: recorded.Entry}, append(append(making, moving...), d.recording(recorded)), err
}
