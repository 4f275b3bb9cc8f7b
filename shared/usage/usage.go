// Package usage enforces UsagePolicies, and keeps the ledger of what turns have used.
//
// Each limit is split into allowances that add up to it, one for each of a few items. Whatever is admitted
// takes from one of them, in the transaction that admits it. So the count is exact, and no item takes every write.
package usage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/namespace"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
)

// maxLimitsOfOneMetric leaves room in a transaction for the work that the limits admit.
const maxLimitsOfOneMetric = 20

// Meter counts on one backend.
type Meter struct {
	Table     backend.Table
	Resources *resource.Store
	// Spread is as in backend.Backend.
	Spread int
}

// Budget is the limits that hold for one caller in one namespace.
type Budget struct {
	table  backend.Table
	counts map[api.Metric][]count
}

// count is one limit, for one caller if it is per caller.
type count struct {
	api.UsageLimit
	policy     api.Owner
	generation int64
	// name leaves out Max, so that changing that forgets nothing.
	name string
}

// BudgetOf reads the policies of a namespace and of its ancestors.
func (m Meter) BudgetOf(ctx context.Context, in, caller string) (Budget, error) {
	budget := Budget{table: m.Table, counts: map[api.Metric][]count{}}
	for _, above := range namespace.Lineage(in) {
		policies := resource.Collection{Kind: api.UsagePolicies.Name, Namespace: above}
		for after, more := "", true; more; more = after != "" {
			page, err := m.Resources.List(ctx, policies, after, maxLimitsOfOneMetric)
			if err != nil {
				return Budget{}, err
			}
			for _, record := range page.Records {
				if err := budget.add(record, caller); err != nil {
					return Budget{}, err
				}
			}
			after = page.Next
		}
	}
	return budget, nil
}

func (b Budget) add(record resource.Record, caller string) error {
	policy, err := kind.Typed(api.UsagePolicies, record.Object)
	if err != nil || !record.Live() {
		return err
	}
	generation := policy.Metadata.Generation
	for _, limit := range policy.Spec.Limits {
		name := fmt.Sprintf("%s#%d", limit.Metric, time.Duration(limit.Window).Milliseconds())
		if limit.PerCaller {
			name += fmt.Sprintf("#%.12x", sha256.Sum256([]byte(caller)))
		}
		b.counts[limit.Metric] = append(b.counts[limit.Metric], count{limit, record.Self(), generation, name})
		if len(b.counts[limit.Metric]) > maxLimitsOfOneMetric {
			return problem.Conflict("%s brings the limits on %s to over %d; remove some",
				policy.Ref(), limit.Metric, maxLimitsOfOneMetric)
		}
	}
	return nil
}

func (c count) key(shard int) backend.Key { return layout.Allowance(c.policy.UID, c.name, shard) }

// refusal is the error for a limit that has been reached, and that has room again after a time.
func (c count) refusal(room time.Duration) error {
	refused := problem.New(http.StatusTooManyRequests, "the limit of %s in %s has been reached",
		kind.DescribeLimit(c.UsageLimit), c.policy.Ref)
	refused.RetryAfter = max(1, int64(math.Ceil(room.Seconds())))
	return refused
}

// Admit returns the writes that count one more of a metric, or a problem with status 429.
// For a cap it also returns what to give to Release when that one has ended.
func (b Budget) Admit(ctx context.Context, metric api.Metric) (ops []backend.Op, held []backend.Key, err error) {
	for _, limit := range b.counts[metric] {
		taken, err := limit.findRoom(ctx, b.table)
		if err != nil {
			return nil, nil, err
		}
		if ops = append(ops, taken.adding(1, limit.window())); kind.IsCap(metric) {
			held = append(held, taken.key)
		}
	}
	return ops, held, nil
}

// Release returns the writes that give back what Admit has held.
func (m Meter) Release(ctx context.Context, held []backend.Key) (ops []backend.Op, err error) {
	for _, key := range held {
		holding, err := readShard(ctx, m.Table, key, 0)
		if err != nil {
			return nil, err
		}
		ops = append(ops, holding.adding(-1, 0))
	}
	return ops, nil
}

// CheckTokens returns a problem with status 429 if no model may be called now.
func (b Budget) CheckTokens(ctx context.Context) error {
	for _, limit := range b.counts[api.MetricTokens] {
		if _, err := limit.readUnlessReached(ctx, b.table); err != nil {
			return err
		}
	}
	return nil
}

// SpendTokens returns the writes that count the tokens of a call. They are spent, so no limit refuses them.
func (b Budget) SpendTokens(ctx context.Context, used api.Usage) (ops []backend.Op, err error) {
	tokens := used.InputTokens + used.OutputTokens
	if tokens == 0 {
		return nil, nil
	}
	for _, limit := range b.counts[api.MetricTokens] {
		chosen, err := readShard(ctx, b.table, limit.key(anyShard()), limit.window())
		if err != nil {
			return nil, err
		}
		ops = append(ops, chosen.adding(tokens, limit.window()))
	}
	return ops, nil
}

// metricOfKind says what the creation of a resource counts as.
var metricOfKind = map[string]api.Metric{api.Runs.Name: api.MetricRuns, api.MachineAgents.Name: api.MetricMachines}

// AdmitResource implements resource.Admission.
func (m Meter) AdmitResource(ctx context.Context, ref api.Ref, actor string) ([]backend.Op, []backend.Key, error) {
	metric, counted := metricOfKind[ref.Kind]
	if !counted {
		return nil, nil, nil
	}
	budget, err := m.BudgetOf(ctx, ref.Namespace, actor)
	if err != nil {
		return nil, nil, err
	}
	return budget.Admit(ctx, metric)
}
