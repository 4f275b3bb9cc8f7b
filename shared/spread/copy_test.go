package spread_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perchplane/perch/internal/plane"
	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/inprocess"
	"github.com/perchplane/perch/shared/layout"
)

// watched counts the reads of each partition, and can act in the middle of a read of an original.
type watched struct {
	backend.Table
	reads  map[string]int
	meddle func()
	// frozen, unless nil, answers for the originals.
	frozen backend.Table
}

func watch(table backend.Table) *watched { return &watched{Table: table, reads: map[string]int{}} }

func (w *watched) source(partition string) backend.Table {
	if w.reads[partition]++; w.frozen != nil && layout.KindIn(partition) != "" {
		return w.frozen
	}
	return w.Table
}

func (w *watched) after(partition string) {
	if w.meddle != nil && layout.KindIn(partition) != "" {
		w.meddle()
	}
}

func (w *watched) Get(ctx context.Context, key backend.Key) (backend.Item, error) {
	defer w.after(key.Partition)
	return w.source(key.Partition).Get(ctx, key)
}

func (w *watched) GetMany(ctx context.Context, keys []backend.Key) (items []backend.Item, _ error) {
	for _, key := range keys {
		item, err := w.Get(ctx, key)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (w *watched) Query(ctx context.Context, query backend.Query) (backend.Page, error) {
	defer w.after(query.Partition)
	return w.source(query.Partition).Query(ctx, query)
}

// lookup is one way in which a turn reads a declaration.
type lookup struct {
	key  backend.Key
	read func(context.Context, backend.Table, backend.Key) (backend.Item, error)
}

var lookups = map[string]lookup{
	"Get": {
		layout.Resource(api.APIKeys.Ref("acme", "app")),
		func(ctx context.Context, table backend.Table, key backend.Key) (backend.Item, error) {
			return table.Get(ctx, key)
		},
	},
	"GetMany": {
		layout.Resource(api.Agents.Ref("acme", "helper")),
		func(ctx context.Context, table backend.Table, key backend.Key) (backend.Item, error) {
			items, err := table.GetMany(ctx, []backend.Key{layout.Work("none"), key})
			if err != nil {
				return backend.Item{}, err
			}
			return items[1], nil
		},
	},
	"Query": {
		layout.Resource(api.UsagePolicies.Ref("acme", "budget")),
		func(ctx context.Context, table backend.Table, key backend.Key) (backend.Item, error) {
			for item, err := range backend.Items(ctx, table, backend.Query{Partition: key.Partition, Limit: 21}) {
				return item, err
			}
			return backend.Item{}, nil
		},
	},
}

// rig has a reader on a spread table, and an editor that started before it was spread.
type rig struct {
	*testing.T
	lookup
	raw            *watched
	reader, editor backend.Table
}

func newRig(t *testing.T, ports backend.Backend, way lookup) rig {
	r := rig{T: t, lookup: way, raw: watch(ports.Table), editor: over(t, ports, 1).Core()}
	spreadLongAgo(t, ports)
	ports.Table = r.raw
	r.reader = over(t, ports, 2).Core()
	return r
}

func inMemory(t *testing.T) backend.Backend {
	ports, closeAll, err := inprocess.Open()
	must(t, err)
	t.Cleanup(func() { must(t, closeAll()) })
	return ports
}

func onEachLookup(t *testing.T, test func(rig)) {
	for name, way := range lookups {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(newRig(t, inMemory(t), way)) })
		})
	}
}

// store deletes the item if there is no text.
func (r rig) store(text string) {
	op := backend.Put(backend.Item{Key: r.key, Data: []byte(text)})
	if text == "" {
		op = backend.Delete(r.key)
	}
	must(r.T, backend.WriteBlind(r.Context(), r.editor, op))
}

func (r rig) look() (text string, copied bool) {
	before := r.raw.reads[r.key.Partition]
	item, err := r.read(r.Context(), r.reader, r.key)
	must(r.T, err)
	return string(item.Data), r.raw.reads[r.key.Partition] == before
}

// expect reads so many times, and returns how many of the answers were copies.
func (r rig) expect(want string, times int) (copies int) {
	r.Helper()
	for range times {
		got, copied := r.look()
		if got != want {
			r.Fatalf("read %.20q, want %.20q", got, want)
		}
		if copied {
			copies++
		}
	}
	return copies
}

func (r rig) expectUntilCopied(want string) {
	r.Helper()
	for reads := 0; r.expect(want, 1) == 0; reads++ {
		if reads == 1000 {
			r.Fatalf("%.20q is never read from a copy", want)
		}
	}
}

func TestAnEditHoldsAtOnceThoughReadsComeFromCopies(t *testing.T) {
	planetest.OnEachConfig(t, func(t *testing.T, config plane.Config) {
		r := newRig(t, config.Backend, lookup{})
		for _, r.lookup = range lookups {
			for _, text := range []string{"", "created", "edited", ""} {
				r.store(text)
				r.expectUntilCopied(text)
			}
		}
	})
}

func TestACopyOfALargeItemLeadsToItsBlob(t *testing.T) {
	onEachLookup(t, func(r rig) {
		large := strings.Repeat("x", 3*backend.MaxInlineBytes)
		r.store(large)
		r.expectUntilCopied(large)
	})
}

func TestNoPartitionServesMoreThanATenthOfTheReads(t *testing.T) {
	onEachLookup(t, func(r rig) {
		const reads = 8000
		r.store("hot")
		r.expect("hot", reads)
		for partition, count := range r.raw.reads {
			if count > reads/10 && !strings.HasPrefix(partition, layout.WorkPrefix) {
				r.Errorf("%s served %d of %d", partition, count, reads)
			}
		}
	})
}

func TestAReaderThatAnEditOvertakesLeavesNoCopy(t *testing.T) {
	onEachLookup(t, func(r rig) {
		for round := range 300 {
			next := fmt.Sprint("edit ", round)
			r.store("old")
			r.raw.meddle = func() { r.store(next) }
			r.expect("old", 1)
			r.raw.meddle = nil
			r.expect(next, layout.Copies)
		}
	})
}

func TestHalfOfAnEditIsNotCopied(t *testing.T) {
	onEachLookup(t, func(r rig) {
		r.raw.frozen = inMemory(r.T).Table
		must(r.T, r.raw.frozen.Write(r.Context(), backend.Put(backend.Item{Key: r.key, Data: []byte("old")})))
		for _, text := range []string{"new", ""} {
			r.store(text)
			if copies := r.expect("old", 500); copies > 0 {
				r.Errorf("%d reads came from a copy of what %q was replacing", copies, text)
			}
		}
	})
}

func TestCopiesWaitForEditsThatKnowNothingOfThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ports := inMemory(t)
		r := rig{T: t, lookup: lookups["Get"], raw: watch(ports.Table), editor: ports.Table}
		ports.Table = r.raw
		r.reader = over(t, ports, 2).Core()
		r.expect("", 500)
		r.store("unannounced")
		r.expect("unannounced", 500)
		time.Sleep(time.Minute)
		r.expectUntilCopied("unannounced")
	})
}

func TestOnlyAWholePartitionIsCopiedOrAnsweredFromACopy(t *testing.T) {
	ports := inMemory(t)
	r := newRig(t, ports, lookups["Query"])
	for _, r.key.Sort = range []string{"a", "b", "c"} {
		r.store(r.key.Sort)
	}
	for range 500 {
		for _, query := range []backend.Query{{Limit: 2}, {}, {After: "a"}, {Prefix: "b"}, {Descending: true}} {
			query.Partition = r.key.Partition
			got, err := r.reader.Query(t.Context(), query)
			must(t, err)
			want, err := ports.Table.Query(t.Context(), query)
			must(t, err)
			same := func(a, b backend.Item) bool { return a.Key == b.Key && a.Version == b.Version }
			if got.Next != want.Next || !slices.EqualFunc(got.Items, want.Items, same) {
				t.Fatalf("%+v gave %+v, want %+v", query, got, want)
			}
		}
	}
}
