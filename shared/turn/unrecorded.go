package turn

import (
	"context"
	"slices"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/usage"
)

// chargeUnrecorded counts a call whose turn is gone, or deleting a session would make its tokens free.
// A call that may have been counted already, for all that can be read, is not counted again.
func (r *run) chargeUnrecorded(ctx context.Context, budget usage.Budget, made attempt) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer cancel()
	if stored, err := r.wasStored(ctx, made); err != nil || stored {
		return err
	}
	row := api.UsageRow{Namespace: r.Session.Namespace, Agent: r.turn.Agent, Model: made.Model, Usage: made.Used}
	entry := r.Service.meter.Entry(row.Namespace, resource.NewID(26), []api.UsageRow{row})
	return backend.Retry(ctx, func() error {
		if stored, err := r.Service.table.Get(ctx, entry.Item.Key); err != nil || stored.Exists() {
			return err
		}
		ops, err := budget.SpendTokens(ctx, made.Used)
		if err != nil {
			return err
		}
		return r.Service.table.Write(ctx, append(ops, entry)...)
	})
}

// noteLedgerEntries keeps what tells whether a commit has got through, even once its session is gone.
func (r *run) noteLedgerEntries(ops []backend.Op) {
	for _, op := range ops {
		if layout.IsLedgerEntry(op.Item.Key) {
			r.entries = append(r.entries, op.Item.Key)
		}
	}
}

// wasStored reports whether a write of an attempt got through unheard before the lease was lost.
// It reads the journal before the turn, since that is the way in which a later holder's commit moves it.
func (r *run) wasStored(ctx context.Context, made attempt) (bool, error) {
	for _, key := range r.entries {
		if entry, err := r.Service.table.Get(ctx, key); err != nil || entry.Exists() {
			return entry.Exists(), err
		}
	}
	journal, err := r.Service.engine.ReadJournal(ctx, r.lease.Work().ID)
	if err != nil {
		return false, err
	}
	var recorded attempt
	if found, err := journal.Recorded(attemptName(r.attempts+1), &recorded); err != nil || found {
		return recorded.StartedAt.Equal(made.StartedAt), err
	}
	turn, err := r.Service.readTurn(ctx, r.Session, r.Number)
	return slices.ContainsFunc(turn.Timeline, func(span api.Span) bool {
		return span.Usage == made.Used && span.StartedAt.Equal(made.StartedAt)
	}), err
}
