package due

import (
	"context"
	"fmt"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
)

// CountedInShard keeps a look at the backlog cheap when the server is busiest.
const CountedInShard = 1000

// Backlog measures what the index lists as due now.
func Backlog(ctx context.Context, table backend.Table) (api.Backlog, error) {
	var backlog api.Backlog
	shards, err := countShards(ctx, table)
	if err != nil {
		return backlog, err
	}
	query := backend.IndexQuery{Index: backend.IndexDue, Until: layout.Instant(time.Now()), Limit: CountedInShard}
	for shard := range shards {
		query.Partition = layout.DueShard(shard)
		page, err := table.QueryIndex(ctx, query)
		if err != nil {
			return backlog, fmt.Errorf("measure the backlog of %s: %w", query.Partition, err)
		}
		if len(page.Entries) == 0 {
			continue
		}
		first, err := layout.ParseInstant(page.Entries[0].Sort)
		if err != nil {
			return backlog, err
		}
		if backlog.Items == 0 || first.Before(backlog.Oldest) {
			backlog.Oldest = first
		}
		backlog.Items += int64(len(page.Entries))
	}
	return backlog, nil
}
