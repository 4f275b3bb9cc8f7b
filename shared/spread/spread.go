// Package spread keeps a busy table within what one of DynamoDB's partitions can serve.
//
// Writes go to more shards of the indexes, which readers learn of from layout.ReadSpread. The declarations that every
// turn reads come from copies, which the transaction of an edit takes back, so an edit still holds at once.
package spread

import (
	"context"
	"fmt"
	"slices"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
)

// Over returns ports that spread their load by a factor, and refuses a table of a later format.
//
// Processes on one table may have different factors, as during a deployment. But once any has had one above 1,
// all that write must go through Over, or their edits would leave the copies standing.
func Over(ctx context.Context, ports backend.Backend, factor int) (backend.Backend, error) {
	if factor < 1 {
		return backend.Backend{}, fmt.Errorf("the spread must be at least 1, not %d", factor)
	}
	stored, err := layout.RaiseSpread(ctx, backend.WithRetries(ports.Table), factor)
	if err != nil {
		return backend.Backend{}, err
	}
	ports.Table, ports.Spread = &table{Table: ports.Table, factor: factor, stored: stored}, factor
	return ports, nil
}

type table struct {
	backend.Table
	factor int
	// stored is as it was when the process started.
	stored layout.Spread
}

func (t *table) Write(ctx context.Context, ops ...backend.Op) error {
	recalls, err := t.recalls(ctx, ops)
	if err != nil {
		return err
	}
	ops = slices.Concat(ops, recalls)
	for i := range ops {
		ops[i].Item = layout.Respread(ops[i].Item, t.factor)
	}
	return t.Table.Write(ctx, ops...)
}
