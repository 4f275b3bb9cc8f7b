package embedded

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/perchplane/perch/shared/backend"
)

// A commit is one row of the redo log, and so a few neighbouring pages where its items would touch dozens. Every so
// often the log is folded into the rows of the items. Most that a run writes is rewritten or deleted by then.
const (
	appendRedo = `INSERT INTO redo (items) VALUES (?)`
	selectRedo = `SELECT items FROM redo ORDER BY number`
	clearRedo  = `DELETE FROM redo`
)

// texts are in their stored order.
func texts(item *backend.Item) [8]*string {
	return [...]*string{
		&item.Key.Partition, &item.Key.Sort, &item.Version, &item.Guard,
		&item.Due.Partition, &item.Due.Sort, &item.Changed.Partition, &item.Changed.Sort,
	}
}

// appendItem writes the texts and the data, each after its length as a uvarint, and then the expiry as a varint of
// Unix seconds, or 0. This is part of the stored format.
func appendItem(to []byte, item *backend.Item) []byte {
	for _, text := range texts(item) {
		to = append(binary.AppendUvarint(to, uint64(len(*text))), *text...)
	}
	to = append(binary.AppendUvarint(to, uint64(len(item.Data))), item.Data...)
	if item.ExpiresAt.IsZero() {
		return binary.AppendVarint(to, 0)
	}
	return binary.AppendVarint(to, cmp.Or(item.ExpiresAt.Unix(), -1))
}

var errDamagedRedo = errors.New("a row of its redo log is damaged")

func decodeItems(row []byte) (items []*backend.Item, _ error) {
	source, whole := bytes.NewBuffer(row), true
	field := func() []byte {
		size, err := binary.ReadUvarint(source)
		if err != nil || size > uint64(source.Len()) {
			whole = false
			return nil
		}
		return source.Next(int(size))
	}
	for source.Len() > 0 {
		item := new(backend.Item)
		for _, text := range texts(item) {
			*text = string(field())
		}
		item.Data = append([]byte(nil), field()...)
		expiry, err := binary.ReadVarint(source)
		if err != nil || !whole {
			return nil, errDamagedRedo
		}
		if expiry != 0 {
			item.ExpiresAt = time.Unix(expiry, 0).UTC()
		}
		items = append(items, item)
	}
	return items, nil
}

// replay puts the redo log into memory.
func (c *connection) replay(into *memory) error {
	var damage error
	err := c.query(selectRedo, nil, func(r row) bool {
		var items []*backend.Item
		items, damage = decodeItems(r.ColumnRawBlob(0))
		into.add(items)
		return damage == nil
	})
	return errors.Join(err, damage)
}

// fold trades the redo log for its items, which must be all that are unfolded.
func (c *connection) fold(items []*backend.Item) error {
	slices.SortFunc(items, func(a, b *backend.Item) int { return a.Key.Compare(b.Key) })
	return c.transact(func() error {
		for _, item := range items {
			if err := c.store(item); err != nil {
				return err
			}
		}
		return c.exec(clearRedo)
	})
}
