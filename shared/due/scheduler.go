// Package due turns the due index into timely calls.
//
// An item's place in the index is the authority on when it needs attention.
// Reminders on the queue only make that attention prompt: whichever of them is
// lost, the next sweep sends again.
package due

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/layout"
)

// Scheduler sends reminders.
type Scheduler struct {
	Table backend.Table
	Queue backend.Queue
	// SweepInterval is how often Sweep is called. Times further off than this are left to a later sweep.
	SweepInterval time.Duration
	Log           *slog.Logger
}

type reminder struct {
	Partition string    `json:"partition"`
	Sort      string    `json:"sort"`
	At        time.Time `json:"at"`
}

// Remind asks for attention to an item that was written as due at that time.
func (s *Scheduler) Remind(ctx context.Context, key backend.Key, at time.Time) {
	if err := s.Send(ctx, key, at); err != nil && ctx.Err() == nil {
		s.Log.WarnContext(ctx, "a reminder is left to the sweep", "item", key, "error", err)
	}
}

// RemindOf sends reminders for those changes that made an item due.
func (s *Scheduler) RemindOf(ctx context.Context, changes []backend.Change) {
	for _, change := range changes {
		if at, err := layout.ParseInstant(change.Item.Due.Sort); err == nil {
			s.Remind(ctx, change.Key, at)
		}
	}
}

// Send is Remind for a caller that deals with failure itself.
func (s *Scheduler) Send(ctx context.Context, key backend.Key, at time.Time) error {
	delay := max(0, time.Until(at))
	if delay > s.SweepInterval {
		return nil
	}
	return s.Queue.Send(ctx, string(document.Marshal(reminder{key.Partition, key.Sort, at})), delay)
}

// Sweep sends a reminder for everything that is overdue or falls due before the next sweep.
// It takes the shards at once: every lease is among that, so one by one a busy stack's sweep would run out of time.
func (s *Scheduler) Sweep(ctx context.Context) error {
	shards, err := countShards(ctx, s.Table)
	if err != nil {
		return err
	}
	until := time.Now().Add(s.SweepInterval)
	remind := func(key backend.Key, at time.Time) error { return s.Send(ctx, key, at) }
	failures := make([]error, shards)
	var scanning sync.WaitGroup
	for shard := range failures {
		scanning.Go(func() { failures[shard] = scanShard(ctx, s.Table, shard, until, remind) })
	}
	scanning.Wait()
	return errors.Join(failures...)
}

func countShards(ctx context.Context, table backend.Table) (int, error) {
	spread, err := layout.ReadSpread(ctx, table)
	return layout.DueShards * spread.Factor, err
}

type visitor = func(key backend.Key, at time.Time) error

// Scan visits what the index lists as due by a time. An error ends the scan of one shard only.
func Scan(ctx context.Context, table backend.Table, until time.Time, visit visitor) error {
	shards, err := countShards(ctx, table)
	if err != nil {
		return err
	}
	failures := make([]error, shards)
	for shard := range failures {
		failures[shard] = scanShard(ctx, table, shard, until, visit)
	}
	return errors.Join(failures...)
}

func scanShard(ctx context.Context, table backend.Table, shard int, until time.Time, visit visitor) error {
	query := backend.IndexQuery{Index: backend.IndexDue, Partition: layout.DueShard(shard), Until: layout.Instant(until)}
	for entry, err := range backend.Entries(ctx, table, query) {
		var at time.Time
		if err == nil {
			at, err = layout.ParseInstant(entry.Sort)
		}
		if err == nil {
			err = visit(entry.Item, at)
		}
		if err != nil {
			return fmt.Errorf("scan %s: %w", query.Partition, err)
		}
	}
	return nil
}

// Now reports whether item is stored and due.
func Now(item backend.Item) bool {
	return item.Due.Sort != "" && item.Due.Sort <= layout.Instant(time.Now())
}
