package spread

import (
	"context"
	"slices"
	"time"

	"github.com/perchplane/perch/shared/backend"
)

// only returns the copy of an item, which is the zero Item if there was none to copy.
func (s slot) only() backend.Item {
	if len(s.Items) == 0 {
		return backend.Item{}
	}
	return s.Items[0]
}

func (t *table) Get(ctx context.Context, key backend.Key) (backend.Item, error) {
	if !t.usesCopies() || !isCopiedAlone(key.Partition) {
		return t.Table.Get(ctx, key)
	}
	began := time.Now()
	found, err := t.readSlot(ctx, key)
	if err != nil || found.Filled {
		return found.only(), err
	}
	item, err := t.Table.Get(ctx, key)
	if err == nil {
		t.offer(ctx, found, began, item)
	}
	return item, err
}

func (t *table) GetMany(ctx context.Context, keys []backend.Key) ([]backend.Item, error) {
	if !t.usesCopies() {
		return t.Table.GetMany(ctx, keys)
	}
	began, asked := time.Now(), slices.Clone(keys)
	for i, key := range keys {
		if isCopiedAlone(key.Partition) {
			asked[i] = anySlot(key)
		}
	}
	items, err := t.Table.GetMany(ctx, asked)
	if err != nil {
		return nil, err
	}
	type miss struct {
		position int
		empty    slot
	}
	var misses []miss
	var missed []backend.Key
	for i, key := range keys {
		if asked[i] == key {
			continue
		}
		found, err := decodeSlot(asked[i], items[i])
		if err != nil {
			return nil, err
		}
		if items[i] = found.only(); !found.Filled {
			misses, missed = append(misses, miss{i, found}), append(missed, key)
		}
	}
	originals, err := t.Table.GetMany(ctx, missed)
	if err != nil {
		return nil, err
	}
	for i, each := range misses {
		items[each.position] = originals[i]
		t.offer(ctx, each.empty, began, originals[i])
	}
	return items, nil
}

// Query takes a copy only for a partition that fits in its first page.
func (t *table) Query(ctx context.Context, query backend.Query) (backend.Page, error) {
	fromTheStart := query == backend.Query{Partition: query.Partition, Limit: query.Limit}
	if !t.usesCopies() || !isCopiedWhole(query.Partition) || !fromTheStart {
		return t.Table.Query(ctx, query)
	}
	began := time.Now()
	found, err := t.readSlot(ctx, backend.Key{Partition: query.Partition})
	if err != nil || found.Filled && (query.Limit == 0 || len(found.Items) <= query.Limit) {
		return backend.Page{Items: found.Items}, err
	}
	page, err := t.Table.Query(ctx, query)
	if err == nil && !found.Filled && page.Next == "" {
		t.offer(ctx, found, began, page.Items...)
	}
	return page, err
}
