package layout

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/perchplane/perch/shared/backend"
)

// Spread says over how many partitions a table's busiest items have ever been written.
type Spread struct {
	// Factor multiplies DueShards, ActiveShards and LedgerShards. It never falls, so readers miss nothing.
	Factor int `json:"factor"`
	// Since is when it first rose above 1.
	Since time.Time `json:"since"`
}

func (f format) spread() Spread {
	f.Spread.Factor = max(1, f.Spread.Factor)
	return f.Spread
}

// ReadSpread returns the table's Spread. Another process may raise it, so read it for each use.
func ReadSpread(ctx context.Context, table backend.Table) (Spread, error) {
	stored, _, err := Get[format](ctx, table, formatKey)
	return stored.spread(), err
}

// RaiseSpread sees to it that the table's Spread has at least that Factor. It refuses a table of a later format.
func RaiseSpread(ctx context.Context, table backend.Table, factor int) (Spread, error) {
	return backend.RetryValue(ctx, func() (Spread, error) {
		stored, item, err := readFormat(ctx, table)
		if err != nil || stored.spread().Factor >= factor {
			return stored.spread(), err
		}
		if !item.Exists() {
			stored.Version = FormatVersion
		}
		if stored.Spread.Factor = factor; stored.Spread.Since.IsZero() {
			stored.Spread.Since = time.Now().UTC()
		}
		return stored.Spread, table.Write(ctx, backend.Put(Item(formatKey, stored)).If(backend.Unchanged(item)))
	})
}

// Respread returns an item with its Due and Active places chosen among factor times as many shards.
func Respread(item backend.Item, factor int) backend.Item {
	if strings.HasPrefix(item.Due.Partition, duePrefix) {
		item.Due.Partition = DueShard(shardOf(item.Key.Partition, DueShards*factor))
	}
	// A namespace may be called active, but the partition of its changes has one separator and not three.
	if parts := strings.Split(item.Changed.Partition, "#"); len(parts) == 4 && parts[0] == "active" {
		item.Changed.Partition = ActiveShard(parts[1], parts[2], shardOf(item.Changed.Sort, ActiveShards*factor))
	}
	return item
}

// Copies is how many places there are for a copy of what every turn reads. A write has to leave room for them all.
const Copies = 16

// Copy is the key of one of those for an item or, if the key has no Sort, for a whole partition.
func Copy(of backend.Key, number int) backend.Key {
	return backend.Key{Partition: fmt.Sprintf("copy#%02d#%s#%s", number, of.Partition, of.Sort), Sort: "copy"}
}

// KindIn reverses Resources as far as the kind. It is empty for any other partition.
func KindIn(partition string) string {
	if !strings.HasPrefix(partition, resourcePrefix) {
		return ""
	}
	return partition[strings.LastIndexByte(partition, '#')+1:]
}
