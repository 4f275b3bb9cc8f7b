package backend

import "cmp"

// What follows is for tables that have to page by themselves, and must do it as DynamoDB does.

// BeyondText sorts after all that can follow it in a key, because UTF-8 never uses this byte.
const BeyondText = "\xff"

// Compare orders keys by partition, and then by sort key.
func (k Key) Compare(other Key) int {
	if order := cmp.Compare(k.Partition, other.Partition); order != 0 {
		return order
	}
	return cmp.Compare(k.Sort, other.Sort)
}

// Compare orders the entries of one partition of an index.
func (e IndexEntry) Compare(other IndexEntry) int {
	return cmp.Or(cmp.Compare(e.Sort, other.Sort), e.Item.Compare(other.Item))
}

// Bounds returns the range of the query's sort keys: from <= key < before.
func (q Query) Bounds() (from, before string) {
	from, before = q.Prefix, q.Prefix+BeyondText
	switch {
	case q.Descending:
		before = min(before, cmp.Or(q.After, before))
	case q.After != "":
		from = max(from, q.After+"\x00")
	}
	return from, before
}

// Start validates the query, and returns the place after which its entries begin.
func (q IndexQuery) Start() (IndexEntry, error) {
	if q.Index != IndexDue && q.Index != IndexChanged {
		return IndexEntry{}, Invalidf("there is no index %q", q.Index)
	}
	// No item has an empty key, so this lies just before every entry at From.
	after, valid := IndexEntry{Sort: q.From}, true
	if q.Descending {
		after.Sort, after.Item.Partition = cmp.Or(q.Until, BeyondText), BeyondText
	}
	if q.Cursor != "" {
		after, valid = ParseCursor(q.Cursor)
	}
	if !valid {
		return IndexEntry{}, Invalidf("%q is not a cursor", q.Cursor)
	}
	return after, ValidateRange(q.Partition, q.Limit, q.From, q.Until)
}

// ValidateRange holds each bound of a query to the rules for sort keys.
func ValidateRange(partition string, limit int, bounds ...string) error {
	if limit < 0 {
		return Invalidf("a limit of %d", limit)
	}
	for _, bound := range bounds {
		if err := (Key{Partition: partition, Sort: cmp.Or(bound, "*")}).Validate(); err != nil {
			return err
		}
	}
	return nil
}

// PageRoom counts what a page holds against its caps. The first entry always fits.
type PageRoom struct {
	// Limit is the query's.
	Limit        int
	count, bytes int
}

// AddItem adds an item to a page and returns true, or else ends the page.
func (p *PageRoom) AddItem(page *Page, item Item) bool {
	if !p.take(item.Size()) {
		page.Next = page.Items[len(page.Items)-1].Key.Sort
		return false
	}
	page.Items = append(page.Items, item)
	return true
}

// AddEntry is AddItem for a partition of an index.
func (p *PageRoom) AddEntry(page *IndexPage, partition string, entry IndexEntry) bool {
	projected := Item{Key: entry.Item, Due: Key{Partition: partition, Sort: entry.Sort}}
	if !p.take(projected.Size()) {
		page.Next = page.Entries[len(page.Entries)-1].Cursor()
		return false
	}
	page.Entries = append(page.Entries, entry)
	return true
}

func (p *PageRoom) take(size int) bool {
	p.count++
	p.bytes += size
	return p.bytes <= MaxPageBytes && (p.Limit == 0 || p.count <= p.Limit)
}
