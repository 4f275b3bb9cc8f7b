package embedded

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/inprocess"
)

// maxOfferedRows is the longest page whose rows are cached. Whoever reads short pages often goes on to get each item.
const maxOfferedRows = 256

// Query looks into memory first. A fold that comes before it asks SQLite can then only make the rows newer.
func (t *table) Query(ctx context.Context, query backend.Query) (backend.Page, error) {
	if err := backend.ValidateRange(query.Partition, query.Limit, query.Prefix, query.After); err != nil {
		return backend.Page{}, err
	}
	from, before := query.Bounds()
	unfolded, noRows, since := t.memory.between(query.Partition, from, before)
	merged := &itemMerge{
		unfolded: unfolded, descending: query.Descending, now: time.Now(), room: backend.PageRoom{Limit: query.Limit},
	}
	sql := selectAscending
	if query.Descending {
		sql = selectDescending
		slices.Reverse(unfolded)
	}
	err := inprocess.Usable(ctx, t.closed)
	if !noRows {
		noRows = query.Prefix == "" && query.After == ""
		err = t.readAside(ctx, func(conn *connection) error {
			return conn.query(sql, []any{query.Partition, merged.now.Unix(), from, before}, func(r row) bool {
				noRows = false
				row := r.item(query.Partition)
				if 0 < query.Limit && query.Limit <= maxOfferedRows && row.ExpiresAt.IsZero() {
					t.memory.offer(new(copyOf(&row)), since)
				}
				return merged.addRow(row)
			})
		})
		if noRows && err == nil {
			t.memory.offerEmpty(query.Partition, since)
		}
	}
	if err != nil {
		return backend.Page{}, err
	}
	for merged.page.Next == "" && len(merged.unfolded) > 0 {
		merged.addUnfolded()
	}
	return merged.page, nil
}

// itemMerge fills a page from SQLite's rows and from the unfolded items, which take the place of theirs.
type itemMerge struct {
	// unfolded are those still to come, in the order of the query.
	unfolded   []*backend.Item
	descending bool
	now        time.Time
	room       backend.PageRoom
	page       backend.Page
}

// addRow and addUnfolded report whether the page has room for more.
func (m *itemMerge) addRow(row backend.Item) bool {
	for len(m.unfolded) > 0 {
		next := m.unfolded[0].Key.Sort
		if next == row.Key.Sort {
			return m.addUnfolded()
		}
		if (next > row.Key.Sort) != m.descending {
			break
		}
		if !m.addUnfolded() {
			return false
		}
	}
	return m.room.AddItem(&m.page, row)
}

func (m *itemMerge) addUnfolded() bool {
	next := m.unfolded[0]
	m.unfolded = m.unfolded[1:]
	return !isLive(next, m.now) || m.room.AddItem(&m.page, copyOf(next))
}

func isLive(item *backend.Item, now time.Time) bool {
	return item.Exists() && (item.ExpiresAt.IsZero() || item.ExpiresAt.After(now))
}

// copyOf returns an item of memory for a caller to keep.
func copyOf(item *backend.Item) backend.Item {
	own := *item
	own.Data = bytes.Clone(item.Data)
	return own
}
