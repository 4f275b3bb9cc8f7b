package resource

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
)

// closedLifetime outlasts any writer that has seen the namespace before its deletion began.
const closedLifetime = 30 * 24 * time.Hour

// ahead makes the creation or removal of a resource land before the teardown of its holder looks, or else fail.
// The holder was read as live.
//
// Sessions and Runs may come by the thousand, and transactions that check one item cancel each other. So in place of
// the Namespace they check one of its doors, each an item that is absent until CloseDoors.
func ahead(held api.Ref, holder api.Owner) backend.Op {
	if (held.Kind == api.Sessions.Name || held.Kind == api.Runs.Name) && holder.Kind == api.Namespaces.Name {
		return backend.Check(layout.Door(holder.UID, rand.N(layout.Doors)), backend.Absent())
	}
	return StillLive(holder.Ref, holder.UID)
}

// CloseDoors is for a Namespace that is being deleted. Once it has returned, nothing more is created in that.
func (s *Store) CloseDoors(ctx context.Context, namespaceUID string) error {
	err := backend.Retry(ctx, func() error {
		if first, err := s.table.Get(ctx, layout.Door(namespaceUID, 0)); err != nil || first.Exists() {
			return err
		}
		ops := make([]backend.Op, layout.Doors)
		for number := range ops {
			door := backend.Item{Key: layout.Door(namespaceUID, number), ExpiresAt: time.Now().Add(closedLifetime)}
			ops[number] = backend.Put(door)
		}
		return s.table.Write(ctx, ops...)
	})
	if err != nil {
		return fmt.Errorf("close the namespace to new sessions and runs: %w", err)
	}
	return nil
}
