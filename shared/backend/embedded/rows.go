package embedded

import (
	"time"

	"github.com/perchplane/perch/shared/backend"
)

const (
	selectItems = `SELECT sk, version, guard, due_pk, due_sk, changed_pk, changed_sk, expires_at, data FROM items`
	whereLive   = ` WHERE pk = ? AND (expires_at IS NULL OR expires_at > ?)`

	selectItem       = selectItems + whereLive + ` AND sk = ?`
	selectAscending  = selectItems + whereLive + ` AND sk >= ? AND sk < ? ORDER BY sk`
	selectDescending = selectAscending + ` DESC`
	selectStamps     = `SELECT version, guard FROM items` + whereLive + ` AND sk = ?`

	upsertItem = `
		INSERT INTO items (pk, sk, version, guard, due_pk, due_sk, changed_pk, changed_sk, expires_at, data)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
		ON CONFLICT (pk, sk) DO UPDATE SET version = ?3, guard = ?4, expires_at = ?9, data = ?10,
			due_pk = excluded.due_pk, due_sk = excluded.due_sk,
			changed_pk = excluded.changed_pk, changed_sk = excluded.changed_sk`
	deleteItem    = `DELETE FROM items WHERE pk = ? AND sk = ?`
	deleteExpired = `
		DELETE FROM items WHERE rowid IN (SELECT rowid FROM items WHERE expires_at <= ? LIMIT ?) RETURNING pk, sk`
)

// item reads a row of selectItems.
func (r row) item(partition string) backend.Item {
	item := backend.Item{
		Key:     backend.Key{Partition: partition, Sort: r.ColumnText(0)},
		Version: r.ColumnText(1),
		Guard:   r.ColumnText(2),
		Due:     r.key(3),
		Changed: r.key(5),
		Data:    r.ColumnBlob(8, nil),
	}
	if !r.isNull(7) {
		item.ExpiresAt = time.Unix(r.ColumnInt64(7), 0).UTC()
	}
	return item
}

// key reads a key from two neighbouring columns.
func (r row) key(column int) backend.Key {
	return backend.Key{Partition: r.ColumnText(column), Sort: r.ColumnText(column + 1)}
}

func (c *connection) get(key backend.Key, now time.Time) (item backend.Item, err error) {
	err = c.query(selectItem, []any{key.Partition, now.Unix(), key.Sort}, func(r row) bool {
		item = r.item(key.Partition)
		return false
	})
	return item, err
}

// stamps reads no more of an item than conditions test.
func (c *connection) stamps(key backend.Key, now time.Time) (item backend.Item, err error) {
	err = c.query(selectStamps, []any{key.Partition, now.Unix(), key.Sort}, func(r row) bool {
		item = backend.Item{Version: r.ColumnText(0), Guard: r.ColumnText(1)}
		return false
	})
	return item, err
}

// store writes the row of an item, or deletes it if the item stands for none.
func (c *connection) store(item *backend.Item) error {
	if !item.Exists() {
		return c.exec(deleteItem, item.Key.Partition, item.Key.Sort)
	}
	var expiresAt any
	if !item.ExpiresAt.IsZero() {
		expiresAt = item.ExpiresAt.Unix()
	}
	return c.exec(upsertItem, item.Key.Partition, item.Key.Sort, item.Version, item.Guard,
		orNull(item.Due.Partition), orNull(item.Due.Sort), orNull(item.Changed.Partition), orNull(item.Changed.Sort),
		expiresAt, item.Data)
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func (c *connection) removeExpired(now time.Time, limit int64) (removed []backend.Change, err error) {
	err = c.query(deleteExpired, []any{now.Unix(), limit}, func(r row) bool {
		removed = append(removed, backend.Change{Key: r.key(0)})
		return true
	})
	return removed, err
}
