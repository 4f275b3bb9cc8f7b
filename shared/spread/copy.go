package spread

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
)

const (
	// copyLifetime bounds the harm of a copy that should not have been made, as from a table restored in mid-write.
	copyLifetime = time.Minute
	// recallLifetime outlasts any copy that a reader from before the edit may still try to store.
	recallLifetime = time.Hour
	// missesPerCopy spares what is seldom read a write for each read.
	missesPerCopy = 16
	// notice is for an edit that found the table not yet spread, and so recalls nothing, to land.
	notice = time.Minute
)

// readByName are the kinds that a turn looks up. Its UsagePolicies it lists.
var readByName = []string{
	api.APIKeys.Name, api.Agents.Name, api.ModelProviders.Name, api.Secrets.Name, api.McpServers.Name, api.Skills.Name,
}

func isCopiedAlone(partition string) bool {
	return slices.Contains(readByName, layout.KindIn(partition))
}

func isCopiedWhole(partition string) bool { return layout.KindIn(partition) == api.UsagePolicies.Name }

// slot is what one place for a copy holds: the copy, a recall, or nothing.
type slot struct {
	Filled bool           `json:"filled,omitempty"`
	Items  []backend.Item `json:"items,omitempty"`
	Recall *recall        `json:"recall,omitempty"`

	key  backend.Key
	item backend.Item
}

// recall names the edit that has emptied a slot. A deletion has no Version.
type recall struct {
	Sort    string `json:"sort"`
	Version string `json:"version,omitempty"`
}

func (r *recall) showsIn(items []backend.Item) bool {
	at := slices.IndexFunc(items, func(item backend.Item) bool { return item.Key.Sort == r.Sort })
	return at < 0 && r.Version == "" || at >= 0 && items[at].Version == r.Version
}

func anySlot(of backend.Key) backend.Key { return layout.Copy(of, rand.N(layout.Copies)) }

func decodeSlot(key backend.Key, item backend.Item) (slot, error) {
	read, err := layout.Decode[slot](item)
	read.key, read.item = key, item
	return read, err
}

func (t *table) readSlot(ctx context.Context, of backend.Key) (slot, error) {
	key := anySlot(of)
	item, err := t.Table.Get(ctx, key)
	if err != nil {
		return slot{}, err
	}
	return decodeSlot(key, item)
}

func (t *table) usesCopies() bool { return t.factor > 1 && time.Since(t.stored.Since) >= notice }

// recalls returns the writes that empty every slot of what ops change.
func (t *table) recalls(ctx context.Context, ops []backend.Op) ([]backend.Op, error) {
	edits := map[backend.Key]*recall{}
	for _, op := range ops {
		switch key := op.Item.Key; {
		case op.Action == backend.ActionCheck:
		case isCopiedAlone(key.Partition):
			edits[key] = &recall{key.Sort, op.Item.Version}
		case isCopiedWhole(key.Partition):
			edits[backend.Key{Partition: key.Partition}] = &recall{key.Sort, op.Item.Version}
		}
	}
	if len(edits) > 0 && t.stored.Factor == 1 {
		// Another process may have spread the table since this one started.
		if current, err := layout.ReadSpread(ctx, t.Table); err != nil || current.Factor == 1 {
			return nil, err
		}
	}
	var recalls []backend.Op
	for of, edit := range edits {
		for number := range layout.Copies {
			item := layout.Item(layout.Copy(of, number), slot{Recall: edit})
			item.ExpiresAt = time.Now().Add(recallLifetime)
			recalls = append(recalls, backend.Put(item))
		}
	}
	return recalls, nil
}

// offer may store items in an empty slot. The slot was read at that time, and the items after it.
//
// An edit since then has rewritten the slot, which fails the write. An earlier one may show in the slot
// before it does in the items, since a read can see half of a transaction.
func (t *table) offer(ctx context.Context, empty slot, read time.Time, items ...backend.Item) {
	if rand.N(missesPerCopy) != 0 || empty.Recall != nil && !empty.Recall.showsIn(items) {
		return
	}
	items = slices.DeleteFunc(slices.Clone(items), func(item backend.Item) bool { return !item.Exists() })
	filled := layout.Item(empty.key, slot{Filled: true, Items: items})
	filled.ExpiresAt = read.Add(copyLifetime)
	// The caller has its answer whatever becomes of this, and a later miss tries again.
	if len(filled.Data) <= 2*backend.MaxInlineBytes {
		_ = t.Table.Write(ctx, backend.Put(filled).If(backend.Unchanged(empty.item)))
	}
}
