package usage

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/problem"
)

const (
	// Retention is how far back a report can reach.
	Retention = 92 * 24 * time.Hour

	// entriesPerPage bounds the work of one request for a report.
	entriesPerPage = 20_000
	// rowsPerPage bounds its answer, which short intervals would make as long as the ledger.
	rowsPerPage = 2000
)

// Entry returns the write that notes what a turn has used. It only appends, so it can meet no other write.
func (m Meter) Entry(in, work string, rows []api.UsageRow) backend.Op {
	shard := rand.N(layout.LedgerShards * max(1, m.Spread))
	item := layout.Item(layout.LedgerEntry(in, shard, time.Now(), work), rows)
	item.ExpiresAt = time.Now().Add(Retention)
	return backend.Put(item)
}

// Add returns rows with more added to the row of the same start, namespace, agent and model.
func Add(rows []api.UsageRow, more api.UsageRow) []api.UsageRow {
	at, found := slices.BinarySearchFunc(rows, more, func(a, b api.UsageRow) int {
		return cmp.Or(a.Start.Compare(b.Start),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Model, b.Model))
	})
	if !found {
		return slices.Insert(rows, at, more)
	}
	rows[at].Turns += more.Turns
	rows[at].ToolCalls += more.ToolCalls
	rows[at].Usage = rows[at].Usage.Plus(more.Usage)
	return rows
}

// Report sums up part of a namespace's ledger since a time, for each interval unless that is zero.
// The caller adds up the pages.
func (m Meter) Report(
	ctx context.Context, in string, since time.Time, interval time.Duration, position string,
) (rows []api.UsageRow, next string, err error) {
	digits, after, _ := strings.Cut(cmp.Or(position, "0"), " ")
	first, err := strconv.Atoi(digits)
	if err != nil || first < 0 {
		return nil, "", problem.Invalid("cursor", "is not the nextCursor of a page of this list")
	}
	spread, err := layout.ReadSpread(ctx, m.Table)
	if err != nil {
		return nil, "", err
	}
	rows, entries := []api.UsageRow{}, 0
	for shard := first; shard < layout.LedgerShards*spread.Factor; shard, after = shard+1, "" {
		query := backend.Query{Partition: layout.Ledger(in, shard), After: max(after, layout.Instant(since))}
		for item, err := range backend.Items(ctx, m.Table, query) {
			if err != nil {
				return nil, "", fmt.Errorf("read the usage of %s: %w", in, err)
			}
			entry, err := decodeEntry(item, interval)
			if err != nil {
				return nil, "", err
			}
			for _, row := range entry {
				rows = Add(rows, row)
			}
			if entries++; entries == entriesPerPage || len(rows) >= rowsPerPage {
				return rows, fmt.Sprintf("%d %s", shard, item.Key.Sort), nil
			}
		}
	}
	return rows, "", nil
}

func decodeEntry(item backend.Item, interval time.Duration) ([]api.UsageRow, error) {
	rows, err := layout.Decode[[]api.UsageRow](item)
	if err != nil || interval == 0 {
		return rows, err
	}
	instant, _, _ := strings.Cut(item.Key.Sort, "#")
	at, err := layout.ParseInstant(instant)
	if err != nil {
		return nil, fmt.Errorf("read the time of %s: %w", item.Key, err)
	}
	for i := range rows {
		rows[i].Start = at.Truncate(interval)
	}
	return rows, nil
}
