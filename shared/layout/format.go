package layout

import (
	"context"
	"fmt"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/document"
)

// FormatVersion is the version of the stored format that this program writes.
const FormatVersion = 1

var formatKey = backend.Key{Partition: "format", Sort: "version"}

type format struct {
	Version int    `json:"version"`
	Spread  Spread `json:"spread,omitzero"`
}

// readFormat refuses a table that a later version wrote.
func readFormat(ctx context.Context, table backend.Table) (format, backend.Item, error) {
	stored, item, err := Get[format](ctx, table, formatKey)
	if err == nil && stored.Version > FormatVersion {
		err = fmt.Errorf("the stored data has format %d, and this program reads up to %d: use a newer Perch",
			stored.Version, FormatVersion)
	}
	return stored, item, err
}

// EnsureFormat refuses a table that a later version wrote, and stamps a new one with FormatVersion.
func EnsureFormat(ctx context.Context, table backend.Table) error {
	return backend.Retry(ctx, func() error {
		if _, stamp, err := readFormat(ctx, table); err != nil || stamp.Exists() {
			return err
		}
		return table.Write(ctx, backend.Put(Item(formatKey, format{Version: FormatVersion})).If(backend.Absent()))
	})
}

// Item returns an item that holds value.
func Item(key backend.Key, value any) backend.Item {
	return backend.Item{Key: key, Data: document.Marshal(value)}
}

// Decode returns the value that an item holds, or the zero value for the zero Item.
func Decode[T any](item backend.Item) (T, error) {
	var value T
	if !item.Exists() {
		return value, nil
	}
	if err := document.Unmarshal(item.Data, &value); err != nil {
		return value, fmt.Errorf("decode item %q: %w", item.Key, err)
	}
	return value, nil
}

// Get reads an item and decodes it.
func Get[T any](ctx context.Context, table backend.Table, key backend.Key) (T, backend.Item, error) {
	item, err := table.Get(ctx, key)
	if err != nil {
		var zero T
		return zero, item, fmt.Errorf("read item %q: %w", key, err)
	}
	value, err := Decode[T](item)
	return value, item, err
}
