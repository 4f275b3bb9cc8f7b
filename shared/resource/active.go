package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
)

// Active returns, in the order of names, about limit of the items that have a layout.Active place for a kind in a
// namespace, and the name to go on after, if there are more. They come from an index: confirm each on the table.
func (s *Store) Active(
	ctx context.Context, in, kind, after string, limit int,
) (hits []backend.IndexEntry, next string, err error) {
	if _, err := s.Get(ctx, NamespaceRef(in)); err != nil {
		return nil, "", err
	}
	spread, err := layout.ReadSpread(ctx, s.table)
	if err != nil {
		return nil, "", err
	}
	count := layout.ActiveShards * spread.Factor
	shards, failures := make([][]backend.IndexEntry, count), make([]error, count)
	var reading sync.WaitGroup
	for shard := range shards {
		reading.Go(func() {
			shards[shard], failures[shard] = s.activeIn(ctx, layout.ActiveShard(in, kind, shard), after, limit+1)
		})
	}
	reading.Wait()
	if err := errors.Join(failures...); err != nil {
		return nil, "", fmt.Errorf("list what is active of kind %s: %w", kind, err)
	}
	hits = slices.Concat(shards...)
	slices.SortFunc(hits, func(a, b backend.IndexEntry) int {
		return cmp.Or(cmp.Compare(a.Sort, b.Sort), cmp.Compare(a.Item.Partition, b.Item.Partition))
	})
	// An item that a process with another spread has rewritten may show in two shards.
	hits = slices.Compact(hits)
	if len(hits) <= limit {
		return hits, "", nil
	}
	// The index may still have an earlier bearer of the last name, and the next page begins after both.
	next = hits[limit-1].Sort
	return slices.DeleteFunc(hits, func(hit backend.IndexEntry) bool { return hit.Sort > next }), next, nil
}

func (s *Store) activeIn(ctx context.Context, partition, after string, count int) ([]backend.IndexEntry, error) {
	var hits []backend.IndexEntry
	query := backend.IndexQuery{Index: backend.IndexChanged, Partition: partition, From: after, Limit: count + 1}
	for hit, err := range backend.Entries(ctx, s.table, query) {
		if err != nil {
			return nil, err
		}
		if hit.Sort != after {
			hits = append(hits, hit)
		}
		if len(hits) == count {
			break
		}
	}
	return hits, nil
}
