package embedded

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/perchplane/perch/shared/backend"
)

func check(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func newTestTable(t *testing.T, committed func([]backend.Change)) *table {
	table, err := openTable(filepath.Join(t.TempDir(), databaseFile), committed)
	check(t, err, nil)
	t.Cleanup(func() { check(t, table.close(), nil) })
	return table
}

func newTestConnection(t *testing.T) *connection {
	conn, err := openDatabase(filepath.Join(t.TempDir(), databaseFile))
	check(t, err, nil)
	t.Cleanup(func() { check(t, conn.close(), nil) })
	return conn
}

func itemAt(sort string) backend.Item {
	return backend.Item{Key: backend.Key{Partition: "p", Sort: sort}}
}

func create(sort string) backend.Op { return backend.Put(itemAt(sort)).If(backend.Absent()) }

// startWrite returns once the write is blocked.
func startWrite(ctx context.Context, table *table, ops ...backend.Op) <-chan error {
	result := make(chan error, 1)
	go func() { result <- table.Write(ctx, ops...) }()
	synctest.Wait()
	return result
}

func TestWaitingWritesShareACommitAndFailAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		commits := make(chan []backend.Change)
		table := newTestTable(t, func(changes []backend.Change) { commits <- changes })
		ctx, cancel := context.WithCancel(t.Context())

		taken := startWrite(ctx, table, create("taken"))
		winner := startWrite(t.Context(), table, create("a"))
		loser := startWrite(t.Context(), table, create("b"), create("a"))
		abandoned := startWrite(ctx, table, create("abandoned"))
		bystander := startWrite(t.Context(), table, create("c"))
		cancel()
		check(t, <-abandoned, context.Canceled)

		<-commits
		check(t, <-taken, nil)
		var shared []string
		for _, change := range <-commits {
			shared = append(shared, change.Key.Sort)
		}
		if !slices.Equal(shared, []string{"a", "c"}) {
			t.Errorf("the second commit holds %q, want a and c", shared)
		}
		check(t, <-winner, nil)
		check(t, <-loser, backend.ErrCondition)
		check(t, <-bystander, nil)
	})
}

func TestFullDiskFailsTheWholeBatchAndNoMore(t *testing.T) {
	var published []backend.Change
	w := &writer{
		conn: newTestConnection(t), memory: newMemory(), committed: func(changes []backend.Change) { published = changes },
	}
	commit := func(ops ...backend.Op) (batch []*pendingWrite) {
		for _, op := range ops {
			batch = append(batch, &pendingWrite{ops: []backend.Op{op}, answered: make(chan struct{})})
		}
		w.commit(batch)
		return batch
	}
	check(t, w.conn.db.Exec("PRAGMA max_page_count = 20"), nil)
	large := itemAt("large")
	large.Data = make([]byte, 300<<10)

	for _, write := range commit(create("a"), create("a"), backend.Put(large)) {
		check(t, write.err, backend.ErrUnavailable)
		check(t, write.err, sqlite3.FULL)
	}
	if published != nil {
		t.Errorf("a failed commit published %v", published)
	}
	check(t, commit(create("a"))[0].err, nil)
}

func TestExpiredItemsAreCleared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		removals := make(chan backend.Key, 2*sweepBatchItems)
		table := newTestTable(t, func(changes []backend.Change) {
			for _, change := range changes {
				if !change.Item.Exists() {
					removals <- change.Key
				}
			}
		})
		const expiring = sweepBatchItems + 1
		ops := []backend.Op{create("lasting"), create("not yet")}
		ops[1].Item.ExpiresAt = time.Now().Add(time.Hour)
		for i := range expiring {
			op := create(strconv.Itoa(i))
			op.Item.ExpiresAt = time.Now().Add(time.Second)
			ops = append(ops, op)
		}
		for chunk := range slices.Chunk(ops, backend.MaxWriteOps) {
			check(t, table.Write(t.Context(), chunk...), nil)
		}

		time.Sleep(sweepInterval + time.Second) // The bubble's clock jumps.
		left := 0
		check(t, table.read(t.Context(), func(conn *connection) error {
			return conn.query("SELECT sk FROM items", nil, func(row) bool { left++; return true })
		}), nil)
		if left != 2 || len(removals) != expiring {
			t.Errorf("%d rows are left and %d removals were published, want 2 and %d", left, len(removals), expiring)
		}
	})
}

func TestNoStatementScansOrSorts(t *testing.T) {
	conn := newTestConnection(t)
	statements := []string{selectItem, selectAscending, selectDescending, selectStamps, deleteItem, deleteExpired}
	statements = slices.AppendSeq(statements, maps.Values(selectEntriesDescending))
	for _, sql := range slices.AppendSeq(statements, maps.Values(selectEntries)) {
		plan := ""
		check(t, conn.query("EXPLAIN QUERY PLAN "+sql, nil, func(r row) bool {
			plan += r.ColumnText(3) + "\n"
			return true
		}), nil)
		if !strings.Contains(plan, "SEARCH") || strings.Contains(plan, "SCAN") || strings.Contains(plan, "TEMP") {
			t.Errorf("%s\nis run as\n%s", sql, plan)
		}
	}
}

func TestCommitsAreSynced(t *testing.T) {
	conn := newTestConnection(t)
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2"} {
		got := ""
		check(t, conn.query("PRAGMA "+pragma, nil, func(r row) bool { got = r.ColumnText(0); return false }), nil)
		if got != want {
			t.Errorf("%s is %q, want %q", pragma, got, want)
		}
	}
}
