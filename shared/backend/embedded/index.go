package embedded

import (
	"cmp"
	"context"
	"slices"

	"github.com/perchplane/perch/shared/backend"
)

// Like DynamoDB's, these indexes list an expired item until it is cleared.
var selectEntries = map[backend.Index]string{
	backend.IndexDue: `SELECT due_sk, pk, sk FROM items
		WHERE due_pk = ? AND (due_sk, pk, sk) > (?, ?, ?) AND due_sk <= ? ORDER BY due_sk, pk, sk`,
	backend.IndexChanged: `SELECT changed_sk, pk, sk FROM items
		WHERE changed_pk = ? AND (changed_sk, pk, sk) > (?, ?, ?) AND changed_sk <= ? ORDER BY changed_sk, pk, sk`,
}

var selectEntriesDescending = map[backend.Index]string{
	backend.IndexDue: `SELECT due_sk, pk, sk FROM items
		WHERE due_pk = ? AND (due_sk, pk, sk) < (?, ?, ?) AND due_sk >= ? ORDER BY due_sk DESC, pk DESC, sk DESC`,
	backend.IndexChanged: `SELECT changed_sk, pk, sk FROM items
		WHERE changed_pk = ? AND (changed_sk, pk, sk) < (?, ?, ?) AND changed_sk >= ?
		ORDER BY changed_sk DESC, pk DESC, sk DESC`,
}

func (t *table) QueryIndex(ctx context.Context, query backend.IndexQuery) (backend.IndexPage, error) {
	after, err := query.Start()
	if err != nil {
		return backend.IndexPage{}, err
	}

	sql, end := selectEntries[query.Index], cmp.Or(query.Until, backend.BeyondText)
	merged := &entryMerge{query: query, replaced: map[backend.Key]bool{}, room: backend.PageRoom{Limit: query.Limit}}
	if query.Descending {
		sql, end = selectEntriesDescending[query.Index], query.From
	}
	merged.takeIn(t.memory.all(), after, end)
	args := []any{query.Partition, after.Sort, after.Item.Partition, after.Item.Sort, end}
	err = t.read(ctx, func(conn *connection) error {
		return conn.query(sql, args, func(r row) bool {
			return merged.addRow(backend.IndexEntry{Sort: r.ColumnText(0), Item: r.key(1)})
		})
	})
	if err != nil {
		return backend.IndexPage{}, err
	}
	for merged.page.Next == "" && len(merged.unfolded) > 0 {
		merged.addUnfolded()
	}
	return merged.page, nil
}

// entryMerge is itemMerge for an index.
type entryMerge struct {
	query    backend.IndexQuery
	unfolded []backend.IndexEntry
	// replaced has the keys of all unfolded items, since any of them may have left this part of the index.
	replaced map[backend.Key]bool
	room     backend.PageRoom
	page     backend.IndexPage
}

func (m *entryMerge) takeIn(unfolded []*backend.Item, after backend.IndexEntry, end string) {
	for _, item := range unfolded {
		m.replaced[item.Key] = true
		place := item.Due
		if m.query.Index == backend.IndexChanged {
			place = item.Changed
		}
		entry := backend.IndexEntry{Sort: place.Sort, Item: item.Key}
		if place.Partition == m.query.Partition && m.compare(after, entry) < 0 &&
			m.compare(entry, backend.IndexEntry{Sort: end, Item: item.Key}) <= 0 {
			m.unfolded = append(m.unfolded, entry)
		}
	}
	slices.SortFunc(m.unfolded, m.compare)
}

// compare follows the direction of the query.
func (m *entryMerge) compare(a, b backend.IndexEntry) int {
	if m.query.Descending {
		a, b = b, a
	}
	return a.Compare(b)
}

func (m *entryMerge) addRow(row backend.IndexEntry) bool {
	for len(m.unfolded) > 0 && m.compare(m.unfolded[0], row) < 0 {
		if !m.addUnfolded() {
			return false
		}
	}
	return m.replaced[row.Item] || m.room.AddEntry(&m.page, m.query.Partition, row)
}

func (m *entryMerge) addUnfolded() bool {
	next := m.unfolded[0]
	m.unfolded = m.unfolded[1:]
	return m.room.AddEntry(&m.page, m.query.Partition, next)
}
