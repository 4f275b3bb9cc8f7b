package backendtest

import (
	"context"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/perchplane/perch/shared/backend"
)

type faultyTable struct {
	inner backend.Table
	in    *injector

	mu      sync.Mutex
	lagging map[backend.Key]laggingItem
	// late has the writes that are still on their way.
	late [][]backend.Op
}

func (t *faultyTable) Get(ctx context.Context, key backend.Key) (backend.Item, error) {
	if t.in.strikes(t.in.Throttled) {
		return backend.Item{}, injected(backend.ErrThrottled)
	}
	return t.inner.Get(ctx, key)
}

func (t *faultyTable) GetMany(ctx context.Context, keys []backend.Key) ([]backend.Item, error) {
	if t.in.strikes(t.in.Throttled) {
		return nil, injected(backend.ErrThrottled)
	}
	return t.inner.GetMany(ctx, keys)
}

func (t *faultyTable) Query(ctx context.Context, query backend.Query) (backend.Page, error) {
	if t.in.strikes(t.in.Throttled) {
		return backend.Page{}, injected(backend.ErrThrottled)
	}
	page, err := t.inner.Query(ctx, query)
	if err != nil || len(page.Items) == 0 || !t.in.strikes(t.in.ShortPage) {
		return page, err
	}
	// Keeping every item still names a successor, as DynamoDB does when a page ends with its partition.
	if kept := t.in.below(len(page.Items) + 1); kept > 0 {
		return backend.Page{Items: page.Items[:kept], Next: page.Items[kept-1].Key.Sort}, nil
	}
	if next, ok := keyBefore(page.Items[0].Key.Sort, query); ok {
		return backend.Page{Next: next}, nil
	}
	return page, nil
}

// keyBefore finds a key between query.After and first, where an expired item might have ended a page.
func keyBefore(first string, query backend.Query) (string, bool) {
	if query.Descending {
		key := first + " "
		return key, len(key) <= backend.MaxSortKeyBytes && (query.After == "" || key < query.After)
	}
	_, size := utf8.DecodeLastRuneInString(first)
	key := first[:len(first)-size]
	return key, key > query.After && key >= query.Prefix
}

func (t *faultyTable) Write(ctx context.Context, ops ...backend.Op) error {
	if err := backend.ValidateWrite(ops); err != nil {
		return err
	}
	if t.in.WriteLate > 0 && !t.landLate(ctx, ops) && t.in.strikes(t.in.WriteLate) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.late = append(t.late, slices.Clone(ops))
		return injected(backend.ErrUnavailable)
	}
	switch {
	case t.in.strikes(t.in.Throttled):
		return injected(backend.ErrThrottled)
	case t.in.strikes(t.in.Contended):
		return injected(backend.ErrContended)
	case t.in.strikes(t.in.WriteLost):
		return injected(backend.ErrUnavailable)
	}
	if err := t.holdIndexes(ctx, ops); err != nil {
		return err
	}
	if err := t.inner.Write(ctx, ops...); err != nil {
		return err
	}
	switch {
	case t.in.strikes(t.in.ReplyLost):
		return injected(backend.ErrUnavailable)
	case slices.ContainsFunc(ops, isConditional) && t.in.strikes(t.in.WriteResent):
		return injected(backend.ErrCondition)
	}
	return nil
}

// landLate applies the late writes that share an item with next, and reports whether there were any.
func (t *faultyTable) landLate(ctx context.Context, next []backend.Op) bool {
	isShared := func(op backend.Op) bool {
		return slices.ContainsFunc(next, func(other backend.Op) bool { return other.Item.Key == op.Item.Key })
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	before := len(t.late)
	t.late = slices.DeleteFunc(t.late, func(ops []backend.Op) bool {
		lands := slices.ContainsFunc(ops, isShared)
		if lands {
			_ = t.inner.Write(ctx, ops...) // nobody is left to hear of a refusal
		}
		return lands
	})
	return len(t.late) < before
}

func isConditional(op backend.Op) bool { return op.Condition.Test != backend.TestNothing }
