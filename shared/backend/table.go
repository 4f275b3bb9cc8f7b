package backend

import (
	"context"
	"time"
)

// Table is a key-value store with ordered partitions and transactions.
//
// Reads of the table itself are strongly consistent, though a Query or GetMany
// may see half of a transaction. Indexes lag. An item past its ExpiresAt is
// never returned and counts as absent in conditions, whenever it is removed.
type Table interface {
	// Get returns the item, or the zero Item when there is none.
	Get(ctx context.Context, key Key) (Item, error)
	// GetMany is Get for any number of keys, repeated ones too. Results are in the order of keys.
	GetMany(ctx context.Context, keys []Key) ([]Item, error)
	// Query returns part of one partition, ordered by the bytes of the sort key.
	Query(ctx context.Context, query Query) (Page, error)
	// QueryIndex returns part of one partition of an index, ordered by sort key.
	// Entries may be stale or missing: confirm each with Get.
	QueryIndex(ctx context.Context, query IndexQuery) (IndexPage, error)
	// Write applies all of ops durably, or none.
	Write(ctx context.Context, ops ...Op) error
}

// Key addresses an item in the table, or places it in an index.
type Key struct {
	Partition string
	Sort      string
}

func (k Key) String() string { return k.Partition + " " + k.Sort }

// Item is the unit of storage.
type Item struct {
	Key Key
	// Version is stamped by Put and is different for every write.
	Version string
	// Guard is a value that conditions can test while the rest of the item changes.
	Guard string
	Data  []byte
	// Due and Changed place the item in the index of that name, unless zero.
	Due     Key
	Changed Key
	// ExpiresAt, unless zero, is when the item vanishes. It is stored in whole seconds.
	ExpiresAt time.Time
}

// Exists tells a stored item from the zero Item.
func (i Item) Exists() bool { return i.Version != "" }

// Query selects a range of sort keys in one partition. Empty bounds do not restrict.
type Query struct {
	Partition string
	Prefix    string
	// After is exclusive, and follows the direction: with Descending, smaller keys come after.
	After      string
	Descending bool
	// Limit caps the page; zero leaves only the cap of MaxPageBytes.
	Limit int
}

// Page is one answer to a Query.
type Page struct {
	Items []Item
	// Next is the After of the following page, or empty at the end.
	// A short or empty page may still have a successor.
	Next string
}

// Index names a sparse secondary index. It holds keys alone.
type Index string

// The indexes of the table.
const (
	IndexDue     Index = "due"
	IndexChanged Index = "changed"
)

// IndexQuery selects the entries of one index partition with From <= sort key <= Until.
// Empty bounds do not restrict.
type IndexQuery struct {
	Index       Index
	Partition   string
	From, Until string
	Descending  bool
	// Cursor is the Next of the previous page.
	Cursor string
	// Limit caps the page; zero leaves only the cap of MaxPageBytes.
	Limit int
}

// IndexEntry points from an index to an item. Several may share a sort key.
type IndexEntry struct {
	Sort string
	Item Key
}

// IndexPage is one answer to an IndexQuery.
type IndexPage struct {
	Entries []IndexEntry
	// Next is opaque, and empty at the end.
	Next string
}

// Change reports that an item was written or deleted.
type Change struct {
	Key Key
	// Item is what was written, or the zero Item after a deletion.
	Item Item
}

// Feed delivers the table's changes. Changes may repeat, arrive out of order
// or, across a crash, be lost, so a consumer takes them as hints.
type Feed interface {
	// Follow calls deliver, from one goroutine at a time, with the changes to
	// partitions that begin with prefix, until ctx ends. It returns once every
	// later write is sure to be seen; wait then blocks until delivery has stopped.
	// A slow consumer never holds up a write.
	Follow(ctx context.Context, prefix string, deliver func([]Change)) (wait func() error, err error)
}

// Hints tell a reader that waits on a partition when to look again.
type Hints interface {
	// Notify calls hint some time after each write to the partition, and perhaps at other times, until stop has
	// returned. A backend that cannot observe writes calls it at every interval. It must not wait for anything.
	// Ask first and read second, or a write between the two goes unnoticed.
	Notify(partition string, interval time.Duration, hint func()) (stop func())
}
