package embedded

import (
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/perchplane/perch/shared/backend"
)

// Together these bound the cache's data at 16 MiB.
const (
	cachedItems    = 4096
	maxCachedBytes = 4 << 10
)

const cachedEmptyPartitions = 1024

// memory is what the table knows without asking SQLite. It can be exact because the folder's lock makes this process
// the only writer. Its items are never changed, and one without a Version stands for a key that is free.
type memory struct {
	mu sync.Mutex
	// unfolded has, by partition and in order, the items that are newer in the redo log than in SQLite's rows.
	unfolded map[string][]*backend.Item

	// rows has recent ones of those rows, and empty has partitions with none, as most that are searched for policies.
	rows  *simplelru.LRU[backend.Key, *backend.Item]
	empty *simplelru.LRU[string, struct{}]
	// folds counts how often the rows have changed.
	folds uint64
}

func newMemory() *memory {
	// These fail only for a size below 1.
	rows, _ := simplelru.NewLRU[backend.Key, *backend.Item](cachedItems, nil)
	empty, _ := simplelru.NewLRU[string, struct{}](cachedEmptyPartitions, nil)
	return &memory{unfolded: map[string][]*backend.Item{}, rows: rows, empty: empty}
}

func placeOf(sort string, among []*backend.Item) (int, bool) {
	return slices.BinarySearchFunc(among, sort, func(item *backend.Item, sort string) int {
		return strings.Compare(item.Key.Sort, sort)
	})
}

// find returns nil if SQLite has to be asked. Then pass since to offer, with what that has.
func (m *memory) find(key backend.Key) (item *backend.Item, since uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	partition := m.unfolded[key.Partition]
	if at, found := placeOf(key.Sort, partition); found {
		return partition[at], m.folds
	}
	item, _ = m.rows.Get(key)
	return item, m.folds
}

// offer keeps a row that was read, unless a fold may have overtaken it.
func (m *memory) offer(row *backend.Item, since uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.folds == since {
		m.keep(row)
	}
}

// keep needs the lock. It leaves out rows that expire, which are cleared without a fold.
func (m *memory) keep(row *backend.Item) {
	if len(row.Data) > maxCachedBytes || !row.ExpiresAt.IsZero() {
		m.rows.Remove(row.Key)
	} else {
		m.rows.Add(row.Key, row)
	}
}

// between returns the unfolded items with from <= sort key < before, and whether the partition is known to have no
// rows. If it turns out to have none, pass since to offerEmpty.
func (m *memory) between(partition, from, before string) (items []*backend.Item, noRows bool, since uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	items = m.unfolded[partition]
	first, _ := placeOf(from, items)
	count, _ := placeOf(before, items[first:])
	_, noRows = m.empty.Get(partition)
	return slices.Clone(items[first : first+count]), noRows, m.folds
}

func (m *memory) offerEmpty(partition string, since uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.folds == since {
		m.empty.Add(partition, struct{}{})
	}
}

// all returns the unfolded items, in no order.
func (m *memory) all() (items []*backend.Item) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, partition := range m.unfolded {
		items = append(items, partition...)
	}
	return items
}

// add shows readers, all at once, the items of a commit.
func (m *memory) add(committed []*backend.Item) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, item := range committed {
		partition := m.unfolded[item.Key.Partition]
		if at, found := placeOf(item.Key.Sort, partition); found {
			partition[at] = item
		} else {
			m.unfolded[item.Key.Partition] = slices.Insert(partition, at, item)
		}
	}
}

// folded is called once SQLite's rows have all that was unfolded.
func (m *memory) folded() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, partition := range m.unfolded {
		m.empty.Remove(name)
		for _, item := range partition {
			m.keep(item)
		}
	}
	clear(m.unfolded)
	m.folds++
}
