package backend

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

// MaxInlineBytes is the most data that WithSpill leaves in an item.
// A write of MaxWriteOps such items stays within MaxWriteBytes.
const MaxInlineBytes = 32 << 10

// spillMarker stands in an item for data kept in a blob. Data is JSON, which never has a zero byte.
var spillMarker = []byte{0}

// errNotSent stands for the outcome of a write that never reached the table.
var errNotSent = errors.New("the write was not sent")

// WithSpill lifts the limit on an item's data by keeping large data in blobs.
//
// Each version has a blob of its own, which is freed when the item is replaced
// or deleted on condition that it is Unchanged. Data that may be large must be
// written that way, and must not expire.
func WithSpill(table Table, blobs Blobs) Table { return spillingTable{Table: table, blobs: blobs} }

// Core returns the table as the core uses it: with retries, and with large data in blobs.
func (b Backend) Core() Table { return WithRetries(WithSpill(b.Table, b.Blobs)) }

type spillingTable struct {
	Table
	blobs Blobs
}

func spillName(version string) string { return "items/" + version }

func (t spillingTable) Get(ctx context.Context, key Key) (Item, error) {
	item, err := t.Table.Get(ctx, key)
	if err != nil {
		return Item{}, err
	}
	return t.restore(ctx, item)
}

func (t spillingTable) GetMany(ctx context.Context, keys []Key) ([]Item, error) {
	items, err := t.Table.GetMany(ctx, keys)
	if err != nil {
		return nil, err
	}
	for i := range items {
		if items[i], err = t.restore(ctx, items[i]); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// Query ends a page once it has grown past MaxPageBytes, so that memory stays bounded.
func (t spillingTable) Query(ctx context.Context, query Query) (Page, error) {
	stored, err := t.Table.Query(ctx, query)
	if err != nil {
		return Page{}, err
	}
	page := Page{Items: stored.Items[:0], Next: stored.Next}
	size := 0
	for _, item := range stored.Items {
		if size > MaxPageBytes {
			page.Next = page.Items[len(page.Items)-1].Key.Sort
			break
		}
		if item, err = t.restore(ctx, item); err != nil {
			return Page{}, err
		}
		if item.Exists() {
			page.Items = append(page.Items, item)
			size += len(item.Data)
		}
	}
	return page, nil
}

func (t spillingTable) restore(ctx context.Context, item Item) (Item, error) {
	for bytes.Equal(item.Data, spillMarker) {
		data, err := t.read(ctx, item.Version)
		if err == nil {
			item.Data = data
			break
		}
		if !errors.Is(err, ErrNotFound) {
			return Item{}, fmt.Errorf("read the data of %q: %w", item.Key, err)
		}
		// A writer frees the blob right after it replaces the item.
		newer, getErr := t.Table.Get(ctx, item.Key)
		if getErr != nil {
			return Item{}, getErr
		}
		if newer.Version == item.Version {
			return Item{}, fmt.Errorf("the data of %q is lost: %w", item.Key, err)
		}
		item = newer
	}
	return item, nil
}

func (t spillingTable) read(ctx context.Context, version string) ([]byte, error) {
	content, err := t.blobs.Open(ctx, spillName(version))
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	return io.ReadAll(content)
}

func (t spillingTable) Write(ctx context.Context, ops ...Op) error {
	if !slices.ContainsFunc(ops, func(op Op) bool { return len(op.Item.Data) > MaxInlineBytes || op.Condition.spilled }) {
		return t.Table.Write(ctx, ops...)
	}
	ops = slices.Clone(ops)
	for i, op := range ops {
		if len(op.Item.Data) <= MaxInlineBytes {
			continue
		}
		if err := t.blobs.Put(ctx, spillName(op.Item.Version), bytes.NewReader(op.Item.Data)); err != nil {
			for _, earlier := range ops[:i] {
				t.freeUnused(ctx, earlier, errNotSent)
			}
			return fmt.Errorf("store the data of %q: %w", op.Item.Key, err)
		}
		ops[i].Item.Data = spillMarker
	}
	err := t.Table.Write(ctx, ops...)
	for _, op := range ops {
		t.freeUnused(ctx, op, err)
	}
	return err
}

// freeUnused deletes those blobs of op that the stored item does not use.
// A failure here wastes space and nothing else, so it does not fail the write.
func (t spillingTable) freeUnused(ctx context.Context, op Op, writeErr error) {
	replacedBlob := op.Condition.spilled && op.Action != ActionCheck
	newBlob := bytes.Equal(op.Item.Data, spillMarker)
	if !replacedBlob && !newBlob {
		return
	}
	ctx = context.WithoutCancel(ctx)
	storedVersion := op.Item.Version
	if writeErr != nil {
		stored, err := retryingTable{t.Table}.Get(ctx, op.Item.Key)
		// Nothing is stored under an invalid key.
		if err != nil && !errors.Is(err, ErrInvalid) {
			return
		}
		storedVersion = stored.Version
	}
	if replacedBlob && storedVersion != op.Condition.Value {
		_ = t.blobs.Delete(ctx, spillName(op.Condition.Value))
	}
	// After any other error the write may still be on its way.
	refused := errors.Is(writeErr, ErrCondition) || errors.Is(writeErr, ErrInvalid) ||
		errors.Is(writeErr, errNotSent) || hadNoEffect(writeErr)
	if newBlob && refused && storedVersion != op.Item.Version {
		_ = t.blobs.Delete(ctx, spillName(op.Item.Version))
	}
}
