package overload

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/layout"
)

const (
	// sampleSize is how many pieces of overdue work are read to learn whose the backlog is.
	sampleSize = 32
	// looksPerAge makes a verdict last 5 s by default.
	looksPerAge = 6
	// lookTimeout bounds what a look adds to the request that takes it.
	lookTimeout = 2 * time.Second
)

// Backlog refuses new work to the tenants whose earlier work the workers are not getting to.
//
// It samples the due index, so it writes nothing, and while all is well a look is one query that finds nothing.
type Backlog struct {
	table  backend.Table
	limits Limits
	log    *slog.Logger

	looking sync.Mutex
	latest  atomic.Pointer[verdict]
}

type verdict struct {
	at      time.Time
	refused map[string]bool
}

// NewBacklog returns a Backlog.
func NewBacklog(table backend.Table, limits Limits, log *slog.Logger) *Backlog {
	backlog := &Backlog{table: table, limits: limits.withDefaults(), log: log}
	backlog.latest.Store(new(verdict))
	return backlog
}

// Check returns a problem of status 429 if the tenant is to start no work now, and otherwise nil.
func (b *Backlog) Check(ctx context.Context, tenant string) error {
	lifetime := b.limits.BacklogAge / looksPerAge
	// By the wall clock, which unlike the monotonic one is sure to advance while Lambda has the process frozen.
	now := time.Now().Round(0)
	// Only one request looks, and the others go by the last verdict meanwhile.
	if now.Sub(b.latest.Load().at).Abs() >= lifetime && b.looking.TryLock() {
		refused, err := b.look(ctx)
		if err != nil {
			b.log.WarnContext(ctx, "cannot measure the backlog, so nobody is refused for it", "error", err)
		}
		b.latest.Store(&verdict{at: now, refused: refused})
		b.looking.Unlock()
	}
	if !b.latest.Load().refused[tenant] {
		return nil
	}
	return refusal(lifetime, "much of the work that has waited over %s for a worker is that of namespace %q",
		b.limits.BacklogAge, tenant)
}

// look returns, if the backlog is over its limit, the tenants that have at least half of an equal share of it.
func (b *Backlog) look(ctx context.Context) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookTimeout)
	defer cancel()
	overdue, err := b.excess(ctx)
	if err != nil || len(overdue) == 0 {
		return nil, err
	}
	rand.Shuffle(len(overdue), func(i, j int) { overdue[i], overdue[j] = overdue[j], overdue[i] })
	sample, err := b.table.GetMany(ctx, overdue[:min(len(overdue), sampleSize)])
	if err != nil {
		return nil, fmt.Errorf("read overdue work: %w", err)
	}
	counts, total := map[string]int{}, 0
	for _, item := range sample {
		if !item.Exists() || item.Due.Sort == "" || item.Due.Sort > b.threshold() {
			continue // the index lags
		}
		work, err := layout.Decode[engine.Work](item)
		if err != nil {
			return nil, err
		}
		counts[work.Tenant]++
		total++
	}
	refused := map[string]bool{}
	for tenant, count := range counts {
		// One piece may be all that the tenant has.
		refused[tenant] = count > 1 && 2*count*len(counts) >= total
	}
	return refused, nil
}

func (b *Backlog) threshold() string { return layout.Instant(time.Now().Add(-b.limits.BacklogAge)) }

// excess returns overdue work if there is as much as the limit. Work is spread evenly
// over the shards, so it asks only as many of them as would then hold a sample.
func (b *Backlog) excess(ctx context.Context) (overdue []backend.Key, _ error) {
	all := layout.DueShards * b.limits.Spread
	shards := min(all, divideUp(sampleSize*all, b.limits.Backlog))
	tolerated := divideUp(b.limits.Backlog*shards, all)
	// The page has room for tasks, which are in the same index.
	query := backend.IndexQuery{Index: backend.IndexDue, Until: b.threshold(), Limit: 4 * max(tolerated, sampleSize)}
	for _, shard := range rand.Perm(all)[:shards] {
		query.Partition = layout.DueShard(shard)
		page, err := b.table.QueryIndex(ctx, query)
		if err != nil {
			return nil, fmt.Errorf("list what is overdue in %s: %w", query.Partition, err)
		}
		for _, entry := range page.Entries {
			if strings.HasPrefix(entry.Item.Partition, layout.WorkPrefix) {
				overdue = append(overdue, entry.Item)
			}
		}
	}
	if len(overdue) < tolerated {
		return nil, nil
	}
	return overdue, nil
}

func divideUp(dividend, divisor int) int { return (dividend + divisor - 1) / divisor }
