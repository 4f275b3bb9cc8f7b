package resource

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/layout"
)

// A watch reads the index of changes, which any process can do; the table's
// feed has room for too few readers. The index lags and writers' clocks differ,
// so each look goes back a little, and now and then all of maxIndexLag.
const (
	maxIndexLag      = 30 * time.Second
	usualIndexLag    = 2 * time.Second
	thoroughInterval = 10 * time.Second
	lookInterval     = time.Second
	minLookInterval  = 50 * time.Millisecond
	watchBatch       = 100
)

// Watcher receives what Watch finds.
type Watcher interface {
	// Reset says that the cursor was too old, so every resource follows.
	Reset() error
	Put(ctx context.Context, records []Record) error
	Delete(ref api.Ref) error
	// Synced says that the watcher is up to date, and could resume from cursor.
	Synced(cursor time.Time) error
}

// Watch reports the state of each resource in a collection, and then again after each change, until ctx ends.
// Changes in quick succession are merged. With a cursor it reports only what has changed since, and a little more.
func (s *Store) Watch(ctx context.Context, collection Collection, cursor time.Time, watcher Watcher) error {
	hints, stop := backend.Subscribe(s.hints, layout.Resources(collection.Namespace, collection.Kind), lookInterval)
	defer stop()
	w := watch{store: s, collection: collection, watcher: watcher, handled: map[change]bool{}, cursor: cursor}
	if err := w.begin(ctx); err != nil {
		return err
	}
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	for due.Sleep(ctx, minLookInterval) {
		select {
		case <-hints:
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		if err := w.look(ctx, time.Since(w.cursor) > thoroughInterval); err != nil {
			return err
		}
	}
	return nil
}

type change struct{ name, instant string }

type watch struct {
	store      *Store
	collection Collection
	watcher    Watcher
	handled    map[change]bool
	// shown holds the names that the watcher knows. It is nil after a resume, when there is no telling.
	shown map[string]bool
	// cursor is when the last thorough look began, and lastLook when the last of any kind did.
	cursor, lastLook time.Time
}

func (w *watch) begin(ctx context.Context) error {
	if age := time.Since(w.cursor); age > -maxIndexLag && age < tombstoneLifetime-2*maxIndexLag {
		return w.look(ctx, true)
	}
	if !w.cursor.IsZero() {
		if err := w.watcher.Reset(); err != nil {
			return err
		}
	}
	w.cursor, w.lastLook, w.shown = time.Now(), time.Now(), map[string]bool{}
	for after := ""; ; {
		page, err := w.store.List(ctx, w.collection, after, watchBatch)
		if err != nil {
			return err
		}
		if err := w.put(ctx, page.Records); err != nil {
			return err
		}
		if after = page.Next; after == "" {
			return w.watcher.Synced(w.cursor)
		}
	}
}

func (w *watch) look(ctx context.Context, thorough bool) error {
	began, since := time.Now(), w.lastLook.Add(-usualIndexLag)
	if thorough {
		since = w.cursor.Add(-maxIndexLag)
	}
	from := layout.Changed(w.collection.Namespace, w.collection.Kind, since)
	query := backend.IndexQuery{Index: backend.IndexChanged, Partition: from.Partition, From: from.Sort}
	var changed []string
	for entry, err := range backend.Entries(ctx, w.store.table, query) {
		if err != nil {
			return err
		}
		found := change{name: entry.Item.Sort, instant: entry.Sort}
		if !w.handled[found] && w.collection.covers(found.name) {
			w.handled[found] = true
			changed = append(changed, found.name)
		}
	}
	for names := range slices.Chunk(changed, watchBatch) {
		if err := w.report(ctx, names); err != nil {
			return err
		}
	}
	w.lastLook = began
	if thorough {
		w.cursor = began
		maps.DeleteFunc(w.handled, func(old change, _ bool) bool { return old.instant < from.Sort })
	} else if len(changed) == 0 {
		return nil
	}
	return w.watcher.Synced(w.cursor)
}

// report reads the resources from the table, because the index only says where to look.
func (w *watch) report(ctx context.Context, names []string) error {
	refs := make([]api.Ref, len(names))
	for i, name := range names {
		refs[i] = api.Ref{Kind: w.collection.Kind, Namespace: w.collection.Namespace, Name: name}
	}
	records, err := w.store.FindAll(ctx, refs...)
	if err != nil {
		return err
	}
	var held []Record
	for i, record := range records {
		if w.collection.holds(record) {
			held = append(held, record)
		} else if w.shown == nil || w.shown[names[i]] {
			delete(w.shown, names[i])
			if err := w.watcher.Delete(refs[i]); err != nil {
				return err
			}
		}
	}
	return w.put(ctx, held)
}

func (w *watch) put(ctx context.Context, records []Record) error {
	for _, record := range records {
		name := record.Object.Metadata.Name
		w.handled[change{name: name, instant: record.item.Changed.Sort}] = true
		if w.shown != nil {
			w.shown[name] = true
		}
	}
	return w.watcher.Put(ctx, records)
}
