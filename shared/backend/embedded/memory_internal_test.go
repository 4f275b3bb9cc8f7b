package embedded

import (
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/perchplane/perch/shared/backend"
)

func TestMemoryTakesNoReadThatAWriteHasOvertaken(t *testing.T) {
	key := backend.Key{Partition: "p", Sort: "s"}
	// It is too large to be kept once it has been folded.
	written := &backend.Item{Key: key, Version: "new", Data: make([]byte, maxCachedBytes+1)}
	for _, fold := range []bool{false, true} {
		known := newMemory()
		_, since := known.find(key)
		if known.add([]*backend.Item{written}); fold {
			known.folded()
		}
		known.offer(&backend.Item{Key: key, Version: "old"}, since)
		known.offerEmpty(key.Partition, since)
		known.folded()
		if item, _ := known.find(key); item != nil {
			t.Errorf("with a fold in between (%v) it has the version %q", fold, item.Version)
		}
		if _, noRows, _ := known.between(key.Partition, "", backend.BeyondText); noRows {
			t.Errorf("with a fold in between (%v) it takes the partition for empty", fold)
		}
	}
}

func TestAGetIsNeverBehindAQuery(t *testing.T) {
	stored, err := openTable(filepath.Join(t.TempDir(), databaseFile), func([]backend.Change) {})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = stored.close() }()
	const writes = 300
	queried, got := backend.Key{Partition: "queried", Sort: "s"}, backend.Key{Partition: "got", Sort: "s"}
	countIn := func(item backend.Item) int {
		count, _ := strconv.Atoi(string(item.Data)) // none is 0
		return count
	}
	both, ctx := errgroup.WithContext(t.Context())
	both.Go(func() (err error) {
		for count := 1; count <= writes && err == nil; count++ {
			data := []byte(strconv.Itoa(count))
			err = stored.Write(ctx,
				backend.Put(backend.Item{Key: queried, Data: data}), backend.Put(backend.Item{Key: got, Data: data}))
		}
		return err
	})
	both.Go(func() error {
		for seen := 0; seen < writes; {
			page, err := stored.Query(ctx, backend.Query{Partition: queried.Partition})
			if err != nil {
				return err
			}
			for _, item := range page.Items {
				seen = countIn(item)
			}
			if item, err := stored.Get(ctx, got); err != nil {
				return err
			} else if countIn(item) < seen {
				t.Errorf("a Get gave write %d after a Query had shown write %d", countIn(item), seen)
			}
		}
		return nil
	})
	if err := both.Wait(); err != nil {
		t.Fatal(err)
	}
}
