package embedded

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/ncruces/go-sqlite3"
	"pgregory.net/rapid"

	"github.com/perchplane/perch/internal/property"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/inprocess"
)

// storedRow is what a killed server of schema 2 leaves behind, so every later version has to read it.
const storedRow = "\x01p\x01s\x02v1\x01g\x03due\x01t\x02ch\x01u\x02{}\x80\xd0\xac\xf3\x0e" +
	"\x01p\x04gone\x00\x00\x00\x00\x00\x00\x00\x00"

func TestTheStoredFormOfTheRedoLog(t *testing.T) {
	want := []*backend.Item{{
		Key: backend.Key{Partition: "p", Sort: "s"}, Version: "v1", Guard: "g", Data: []byte("{}"),
		Due: backend.Key{Partition: "due", Sort: "t"}, Changed: backend.Key{Partition: "ch", Sort: "u"},
		ExpiresAt: time.Unix(2_000_000_000, 0),
	}, {Key: backend.Key{Partition: "p", Sort: "gone"}}}
	got, err := decodeItems([]byte(storedRow))
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if written := appendItem(appendItem(nil, want[0]), want[1]); string(written) != storedRow {
		t.Errorf("it is written as %q", written)
	}
}

func TestADamagedRedoLogIsRefusedAndKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), databaseFile)
	conn, err := openDatabase(path)
	check(t, err, nil)
	check(t, conn.exec(appendRedo, []byte(storedRow[:len(storedRow)-1])), nil)
	check(t, conn.close(), nil)
	for range 2 {
		_, err = openTable(path, func([]backend.Change) {})
		check(t, err, errDamagedRedo)
	}
}

func TestAFoldThatFailsLosesNothingAndHoldsUpWrites(t *testing.T) {
	w := &writer{conn: newTestConnection(t), memory: newMemory(), committed: func([]backend.Change) {}}
	commit := func(op backend.Op) error {
		write := &pendingWrite{ops: []backend.Op{op}, answered: make(chan struct{})}
		w.commit([]*pendingWrite{write})
		return write.err
	}
	for number := range maxRedoCommits {
		op := create(fmt.Sprint(number))
		op.Item.Data = make([]byte, maxRedoBytes/maxRedoCommits/2)
		check(t, commit(op), nil)
	}
	check(t, w.conn.db.Exec("PRAGMA max_page_count = 1"), nil) // which means as many as there are
	check(t, commit(create("late")), sqlite3.FULL)
	afterAKill := newMemory()
	if check(t, w.conn.replay(afterAKill), nil); len(afterAKill.all()) != maxRedoCommits {
		t.Fatalf("the log has %d items of %d", len(afterAKill.all()), maxRedoCommits)
	}
	check(t, w.conn.db.Exec("PRAGMA max_page_count = 10000"), nil)
	check(t, commit(create("late")), nil)
	check(t, commit(create("0")), backend.ErrCondition)
}

var (
	anyPartition = rapid.SampledFrom([]string{"p", "q"})
	anySort      = rapid.SampledFrom([]string{"a", "ab", "ac", "b", "ba", "c"})
	anyBound     = rapid.OneOf(rapid.Just(""), anySort)
	anyKey       = rapid.Custom(func(t *rapid.T) backend.Key {
		return backend.Key{Partition: anyPartition.Draw(t, "partition"), Sort: anySort.Draw(t, "sort")}
	})
	anyPlace = rapid.OneOf(rapid.Just(backend.Key{}), anyKey)
	anyOp    = rapid.Custom(func(t *rapid.T) backend.Op {
		key := anyKey.Draw(t, "key")
		put := backend.Put(backend.Item{Key: key, Due: anyPlace.Draw(t, "due"), Changed: anyPlace.Draw(t, "changed")})
		return rapid.SampledFrom([]backend.Op{put, put.If(backend.Absent()), backend.Delete(key)}).Draw(t, "op")
	})
)

// The table in memory has no log, so it shows what reads have to give wherever the items happen to be.
func TestReadsDoNotShowWhatHasBeenFolded(t *testing.T) {
	ctx, reference := t.Context(), openReference(t)
	folded := newTestTable(t, func([]backend.Change) {})
	same := func(t *rapid.T, read func(backend.Table) (any, error)) {
		want, wantErr := read(reference)
		got, err := read(folded)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" || (err == nil) != (wantErr == nil) {
			t.Fatalf("got %v, want %v\n%s", err, wantErr, diff)
		}
	}
	property.Check(t, func(t *rapid.T) {
		// The tables outlive each check, so that many folds come to pass.
		ops := rapid.SliceOfNDistinct(anyOp, 1, 2, func(op backend.Op) backend.Key { return op.Item.Key }).Draw(t, "ops")
		same(t, func(table backend.Table) (any, error) { return nil, table.Write(ctx, ops...) })
		for range 10 {
			key, limit, descending := anyKey.Draw(t, "key"), rapid.IntRange(0, 3).Draw(t, "limit"), rapid.Bool().Draw(t, "down")
			low, high := anyBound.Draw(t, "low"), anyBound.Draw(t, "high")
			same(t, func(table backend.Table) (any, error) { return table.Get(ctx, key) })
			query := backend.Query{Partition: key.Partition, Prefix: low, After: high, Descending: descending, Limit: limit}
			same(t, func(table backend.Table) (any, error) { return table.Query(ctx, query) })
			indexQuery := backend.IndexQuery{
				Index:     rapid.SampledFrom([]backend.Index{backend.IndexDue, backend.IndexChanged}).Draw(t, "index"),
				Partition: key.Partition, From: low, Until: high, Descending: descending, Limit: limit,
			}
			same(t, func(table backend.Table) (any, error) {
				var entries []backend.IndexEntry
				for entry, err := range backend.Entries(ctx, table, indexQuery) {
					if err != nil {
						return nil, err
					}
					entries = append(entries, entry)
				}
				return entries, nil
			})
		}
	})
}

// Each writer's partition keeps being filled and emptied, while the others bring folds about at any moment.
func TestAWriterReadsItsOwnWritesWhileOthersCauseFolds(t *testing.T) {
	ctx, table := t.Context(), newTestTable(t, func([]backend.Change) {})
	var writers sync.WaitGroup
	defer writers.Wait()
	for writer := range 8 {
		key := backend.Key{Partition: fmt.Sprint("p", writer), Sort: "s"}
		writers.Go(func() {
			for round := range 10 * maxRedoCommits {
				op, count := backend.Put(backend.Item{Key: key, Due: key}), 1
				if round%3 == 2 {
					op, count = backend.Delete(key), 0
				}
				written := table.Write(ctx, op)
				item, got := table.Get(ctx, key)
				page, queried := table.Query(ctx, backend.Query{Partition: key.Partition})
				index, listed := table.QueryIndex(ctx, backend.IndexQuery{Index: backend.IndexDue, Partition: key.Partition})
				if err := errors.Join(written, got, queried, listed); err != nil || item.Version != op.Item.Version ||
					len(page.Items) != count || len(index.Entries) != count {
					t.Errorf("after %+v it has read %+v, %+v and %+v: %v", op, item, page, index, err)
					return
				}
			}
		})
	}
}

func openReference(t *testing.T) backend.Table {
	ports, closeAll, err := inprocess.Open()
	check(t, err, nil)
	t.Cleanup(func() { check(t, closeAll(), nil) })
	return ports.Table
}
