package inprocess

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/perchplane/perch/shared/backend"
)

// table is sized for one test: it never clears expired items, and reads an index by looking at every item.
type table struct {
	committed func([]backend.Change)

	mu sync.RWMutex
	// partitions are in the order of their sort keys.
	partitions map[string][]backend.Item
}

func newTable(committed func([]backend.Change)) *table {
	return &table{committed: committed, partitions: map[string][]backend.Item{}}
}

func (t *table) locate(key backend.Key) (position int, found bool) {
	return slices.BinarySearchFunc(t.partitions[key.Partition], key.Sort, func(item backend.Item, sort string) int {
		return strings.Compare(item.Key.Sort, sort)
	})
}

func (t *table) get(key backend.Key) backend.Item {
	if position, found := t.locate(key); found && !expired(t.partitions[key.Partition][position]) {
		return t.partitions[key.Partition][position]
	}
	return backend.Item{}
}

func expired(item backend.Item) bool {
	return !item.ExpiresAt.IsZero() && !item.ExpiresAt.After(time.Now())
}

// detached returns an item that shares no memory with the original.
func detached(item backend.Item) backend.Item {
	item.Data = bytes.Clone(item.Data)
	return item
}

func (t *table) Get(ctx context.Context, key backend.Key) (backend.Item, error) {
	if err := cmp.Or(key.Validate(), ctx.Err()); err != nil {
		return backend.Item{}, err
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return detached(t.get(key)), nil
}

func (t *table) GetMany(ctx context.Context, keys []backend.Key) (items []backend.Item, err error) {
	items = make([]backend.Item, len(keys))
	for i, key := range keys {
		if items[i], err = t.Get(ctx, key); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (t *table) Query(ctx context.Context, query backend.Query) (backend.Page, error) {
	err := backend.ValidateRange(query.Partition, query.Limit, query.Prefix, query.After)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return backend.Page{}, err
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	from, before := query.Bounds()
	first, _ := t.locate(backend.Key{Partition: query.Partition, Sort: from})
	end, _ := t.locate(backend.Key{Partition: query.Partition, Sort: max(from, before)})
	within := t.partitions[query.Partition][first:end]
	inOrder := slices.All(within)
	if query.Descending {
		inOrder = slices.Backward(within)
	}
	var page backend.Page
	room := backend.PageRoom{Limit: query.Limit}
	for _, item := range inOrder {
		if !expired(item) && !room.AddItem(&page, detached(item)) {
			break
		}
	}
	return page, nil
}

var placeIn = map[backend.Index]func(backend.Item) backend.Key{
	backend.IndexDue:     func(item backend.Item) backend.Key { return item.Due },
	backend.IndexChanged: func(item backend.Item) backend.Key { return item.Changed },
}

func (t *table) QueryIndex(ctx context.Context, query backend.IndexQuery) (backend.IndexPage, error) {
	after, err := query.Start()
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return backend.IndexPage{}, err
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	var entries []backend.IndexEntry
	placeOf, compare := placeIn[query.Index], backend.IndexEntry.Compare
	if query.Descending {
		compare = func(a, b backend.IndexEntry) int { return b.Compare(a) }
	}
	for _, items := range t.partitions {
		for _, item := range items {
			place := placeOf(item)
			entry := backend.IndexEntry{Sort: place.Sort, Item: item.Key}
			if place.Partition == query.Partition && compare(entry, after) > 0 &&
				place.Sort >= query.From && place.Sort <= cmp.Or(query.Until, backend.BeyondText) {
				entries = append(entries, entry)
			}
		}
	}
	slices.SortFunc(entries, compare)
	var page backend.IndexPage
	room := backend.PageRoom{Limit: query.Limit}
	for _, entry := range entries {
		if !room.AddEntry(&page, query.Partition, entry) {
			break
		}
	}
	return page, nil
}

func (t *table) Write(ctx context.Context, ops ...backend.Op) error {
	if err := cmp.Or(backend.ValidateWrite(ops), ctx.Err()); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, op := range ops {
		if !op.Condition.Holds(t.get(op.Item.Key)) {
			return fmt.Errorf("%w: item %q", backend.ErrCondition, op.Item.Key)
		}
	}
	var changes []backend.Change
	for _, op := range ops {
		key := op.Item.Key
		position, found := t.locate(key)
		switch items := t.partitions[key.Partition]; {
		case op.Action == backend.ActionPut:
			stored, end := detached(op.Item), position
			stored.ExpiresAt = stored.ExpiresAt.Truncate(time.Second).UTC()
			if found {
				end++
			}
			t.partitions[key.Partition] = slices.Replace(items, position, end, stored)
			changes = append(changes, backend.Change{Key: key, Item: stored})
		case op.Action == backend.ActionDelete && found:
			t.partitions[key.Partition] = slices.Delete(items, position, position+1)
			changes = append(changes, backend.Change{Key: key})
		}
	}
	t.committed(changes)
	return nil
}
