package schedule_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perchplane/perch/controllers/standard"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/inprocess"
	"github.com/perchplane/perch/shared/core"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/resource"
)

const sweepInterval = time.Minute

// countingTable tells the sweep's queries, and what they return, from every other call.
type countingTable struct {
	backend.Table
	sweeps, swept, others atomic.Int64
}

func (c *countingTable) Get(ctx context.Context, key backend.Key) (backend.Item, error) {
	c.others.Add(1)
	return c.Table.Get(ctx, key)
}

func (c *countingTable) GetMany(ctx context.Context, keys []backend.Key) ([]backend.Item, error) {
	c.others.Add(1)
	return c.Table.GetMany(ctx, keys)
}

func (c *countingTable) Query(ctx context.Context, query backend.Query) (backend.Page, error) {
	c.others.Add(1)
	return c.Table.Query(ctx, query)
}

func (c *countingTable) Write(ctx context.Context, ops ...backend.Op) error {
	c.others.Add(1)
	return c.Table.Write(ctx, ops...)
}

func (c *countingTable) QueryIndex(ctx context.Context, query backend.IndexQuery) (backend.IndexPage, error) {
	page, err := c.Table.QueryIndex(ctx, query)
	c.sweeps.Add(1)
	c.swept.Add(int64(len(page.Entries)))
	return page, err
}

// rig is the controllers and the sweep, in virtual time.
type rig struct {
	*testing.T
	table *countingTable
	store *resource.Store
}

func start(t *testing.T) rig {
	ports, closeAll, err := inprocess.Open()
	r := rig{T: t, table: &countingTable{Table: ports.Table}}
	r.must(err)
	t.Cleanup(func() { r.must(closeAll()) })
	ports.Table = r.table
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	scheduler := &due.Scheduler{Table: ports.Core(), Queue: ports.Queue, SweepInterval: sweepInterval, Log: log}
	services := core.New(ports, scheduler, log)
	r.store = services.Resources
	r.must(r.store.Prepare(t.Context()))
	router, err := standard.NewRouter(t.Context(), services, standard.Config{Log: log})
	r.must(err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { router.Consume(t.Context(), ports.Queue) })
	running.Go(func() {
		for due.Sleep(t.Context(), sweepInterval) {
			if err := scheduler.Sweep(t.Context()); err != nil && t.Context().Err() == nil {
				t.Error(err)
			}
		}
	})
	return r
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) declare(name, cron string) {
	spec := api.ScheduleSpec{Cron: cron, TimeZone: "America/New_York", Target: api.ScheduleTarget{Pipeline: "p"}}
	_, _, err := r.store.Put(r.Context(), kind.NewObject(api.Schedules, "default", name, spec), resource.PutOptions{})
	r.must(err)
}

func (r rig) status(name string) api.ScheduleStatus {
	schedule, err := resource.ResolveTyped(r.Context(), r.store.FindAll, api.Schedules, "default", name)
	r.must(err)
	return schedule.Status
}

func pass(length time.Duration) {
	<-time.After(length)
	synctest.Wait()
}

func TestIdleSchedulesCostNothingBeyondTheSweep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count, sweeps = 10_000, 10
		r := start(t)
		for i := range count {
			r.declare(fmt.Sprint("s", i), "0 9 * * *")
		}
		pass(3 * sweepInterval)
		for i := range count {
			if status := r.status(fmt.Sprint("s", i)); !status.Ready(1) || status.NextRunAt.IsZero() {
				t.Fatalf("Schedule %d has the status %+v", i, status)
			}
		}
		r.table.sweeps.Store(0)
		r.table.swept.Store(0)
		r.table.others.Store(0)
		pass(sweeps * sweepInterval)
		got := [3]int64{r.table.sweeps.Load(), r.table.swept.Load(), r.table.others.Load()}
		// The other call of a sweep asks how many shards there are.
		if want := [3]int64{sweeps * layout.DueShards, 0, sweeps}; got != want {
			t.Errorf("queries of the index, their entries and other calls: got %d, want %d", got, want)
		}
	})
}

func TestOneRunOnADayOnWhichTheClockChanges(t *testing.T) {
	for cron, want := range map[string][]string{
		"30 2 * * *": {"2027-03-13T07:30:00Z", "2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"},
		"30 1 * * *": {"2027-11-06T05:30:00Z", "2027-11-07T05:30:00Z", "2027-11-08T06:30:00Z"},
	} {
		synctest.Test(t, func(t *testing.T) {
			firstDay, err := time.Parse(time.DateOnly, want[0][:len(time.DateOnly)])
			if err != nil {
				t.Fatal(err)
			}
			pass(time.Until(firstDay))
			r := start(t)
			r.declare("nightly", cron)
			pass(3 * 24 * time.Hour)
			runs, err := r.store.List(t.Context(), resource.Collection{Kind: api.Runs.Name, Namespace: "default"}, "", 10)
			r.must(err)
			var got []string
			for _, run := range runs.Records {
				got = append(got, run.Object.Metadata.CreationTimestamp.Format(time.RFC3339))
			}
			if !slices.Equal(got, want) {
				t.Errorf("%q started runs at %s, want %s", cron, got, want)
			}
		})
	}
}
