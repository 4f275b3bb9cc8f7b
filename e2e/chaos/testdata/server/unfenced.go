package main

import (
	"bytes"
	"context"
	"strings"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
)

// unfenced is a table that forgets who holds a piece of work, and lets any write to its record or journal through.
type unfenced struct{ backend.Table }

func (t unfenced) Write(ctx context.Context, ops ...backend.Op) error {
	var kept []backend.Op
	for _, op := range ops {
		if op.Action != backend.ActionCheck && strings.HasPrefix(op.Item.Key.Partition, layout.WorkPrefix) {
			if op.Condition = (backend.Condition{}); bytes.Contains(op.Item.Data, []byte(`"state":"leased"`)) {
				continue
			}
		}
		kept = append(kept, op)
	}
	if len(kept) == 0 {
		return nil
	}
	return t.Table.Write(ctx, kept...)
}
