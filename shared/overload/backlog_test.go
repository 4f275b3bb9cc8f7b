package overload

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/inprocess"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/spread"
)

// watchedTable counts the looks at the index, and can fail them.
type watchedTable struct {
	backend.Table
	t       *testing.T
	queries int
	failure error
}

func (w *watchedTable) QueryIndex(ctx context.Context, query backend.IndexQuery) (backend.IndexPage, error) {
	if w.queries++; w.failure != nil {
		return backend.IndexPage{}, w.failure
	}
	return w.Table.QueryIndex(ctx, query)
}

func (w *watchedTable) each(tenant string, count int, op func(engine.Work) backend.Op) {
	for i := range count {
		work := engine.Work{ID: fmt.Sprint(tenant, "-", i), Tenant: tenant}
		if err := w.Write(w.t.Context(), op(work)); err != nil {
			w.t.Fatal(err)
		}
	}
}

func finish(work engine.Work) backend.Op { return backend.Delete(layout.Work(work.ID)) }

func withBacklog(t *testing.T, limits Limits, test func(*watchedTable, func(tenant string) error)) {
	synctest.Test(t, func(t *testing.T) {
		ports, closeAll, err := inprocess.Open()
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = closeAll() }()
		if ports, err = spread.Over(t.Context(), ports, max(1, limits.Spread)); err != nil {
			t.Fatal(err)
		}
		table := &watchedTable{Table: ports.Table, t: t}
		backlog := NewBacklog(table, limits, slog.New(slog.DiscardHandler))
		test(table, func(tenant string) error { return backlog.Check(t.Context(), tenant) })
	})
}

func wantAdmitted(t *testing.T, when string, err error) {
	t.Helper()
	if err != nil {
		t.Errorf("%s: %v", when, err)
	}
}

func TestOnlyTheTenantOfAnOldBacklogIsRefusedAndOnlyWhileItLasts(t *testing.T) {
	withBacklog(t, Limits{}, func(table *watchedTable, check func(string) error) {
		table.each("noisy", 2000, engine.Accept)
		table.each("quiet", 7, engine.Accept)
		time.Sleep(25 * time.Second)
		wantAdmitted(table.t, "while it is young", check("noisy"))

		time.Sleep(10 * time.Second)
		wantRefusal(table.t, check("noisy"))
		wantAdmitted(table.t, "with a little of it", check("quiet"))
		wantAdmitted(table.t, "with none of it", check("other"))

		table.each("noisy", 1700, finish)
		time.Sleep(5 * time.Second)
		wantAdmitted(table.t, "once it is small", check("noisy"))
	})
}

func TestTheLimitIsTheSameOnASpreadTable(t *testing.T) {
	withBacklog(t, Limits{Spread: 8}, func(table *watchedTable, check func(string) error) {
		table.each("noisy", 2000, engine.Accept)
		time.Sleep(time.Minute)
		wantRefusal(table.t, check("noisy"))

		table.each("noisy", 1700, finish)
		time.Sleep(5 * time.Second)
		wantAdmitted(table.t, "once it is small", check("noisy"))
	})
}

func TestTenantsThatShareABacklogAreAllRefused(t *testing.T) {
	withBacklog(t, Limits{Backlog: 20}, func(table *watchedTable, check func(string) error) {
		table.each("a", 12, engine.Accept)
		table.each("b", 8, engine.Accept)
		time.Sleep(time.Minute)
		wantRefusal(table.t, check("a"))
		wantRefusal(table.t, check("b"))
	})
}

func TestALookIsOneQueryInFiveSecondsAndItsFailureRefusesNobody(t *testing.T) {
	withBacklog(t, Limits{}, func(table *watchedTable, check func(string) error) {
		table.each("a", 2000, engine.Accept)
		time.Sleep(time.Minute)
		table.failure = backend.ErrThrottled
		for range 1000 {
			wantAdmitted(table.t, "without a look", check("a"))
			time.Sleep(10 * time.Millisecond)
		}
		if table.queries != 2 {
			table.t.Errorf("%d queries in 10 s", table.queries)
		}
	})
}
