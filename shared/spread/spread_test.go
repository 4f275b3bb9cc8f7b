package spread_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/internal/plane"
	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/backendtest"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/spread"
	"github.com/perchplane/perch/shared/usage"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func over(t *testing.T, ports backend.Backend, factor int) backend.Backend {
	t.Helper()
	ports, err := spread.Over(t.Context(), ports, factor)
	must(t, err)
	return ports
}

func stamp(t *testing.T, ports backend.Backend, format string) {
	t.Helper()
	item := backend.Item{Key: backend.Key{Partition: "format", Sort: "version"}, Data: []byte(format)}
	must(t, backend.WriteBlind(t.Context(), ports.Table, backend.Put(item)))
}

func spreadLongAgo(t *testing.T, ports backend.Backend) {
	t.Helper()
	stamp(t, ports, `{"version":1,"spread":{"factor":2,"since":"1999-01-01T00:00:00Z"}}`)
}

func TestASpreadTableIsStillATable(t *testing.T) {
	backendtest.TestTable(t, func(t *testing.T) backend.Table {
		ports := inMemory(t)
		spreadLongAgo(t, ports)
		return over(t, ports, 2).Table
	})
}

func TestALaterFormatAndAFactorBelowOneAreRefused(t *testing.T) {
	ports := inMemory(t)
	stamp(t, ports, `{"version":2}`)
	for factor, want := range map[int]string{0: "at least 1", 1: "format 2", 4: "format 2"} {
		if _, err := spread.Over(t.Context(), ports, factor); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a factor of %d gave %v", factor, err)
		}
	}
}

// The reader started first, and so knows of no spread but from the table.
func TestWhatWasWrittenUnderAnyFactorIsFound(t *testing.T) {
	planetest.OnEachConfig(t, func(t *testing.T, config plane.Config) {
		const each = 25
		ctx, reader, total := t.Context(), over(t, config.Backend, 1), 0
		store := resource.NewStore(reader)
		must(t, store.Prepare(ctx))
		for _, factor := range []int{1, 4, 2} {
			writer := over(t, config.Backend, factor)
			meter, ops := usage.Meter{Spread: writer.Spread}, []backend.Op{}
			for range each {
				name := fmt.Sprint("s", total)
				item := backend.Item{Key: layout.Work(name), Changed: layout.Active(api.Sessions.Ref("default", name))}
				item.Due = layout.Due(item.Key, time.Now())
				ops, total = append(ops, backend.Put(item), meter.Entry("default", name, []api.UsageRow{{Turns: 1}})), total+1
			}
			must(t, backend.WriteBlind(ctx, writer.Table, ops...))
		}
		eventually.Succeeds(t, func() error {
			scanned := 0
			scanning := due.Scan(ctx, reader.Core(), time.Now(), func(key backend.Key, _ time.Time) error {
				if strings.HasPrefix(key.Partition, layout.WorkPrefix) {
					scanned++
				}
				return nil
			})
			backlog, measuring := due.Backlog(ctx, reader.Core())
			active, _, listing := store.Active(ctx, "default", api.Sessions.Name, "", 1000)
			rows, _, reporting := usage.Meter{Table: reader.Core()}.Report(ctx, "default", time.Time{}, 0, "")
			must(t, errors.Join(scanning, measuring, listing, reporting))
			if scanned != total || int(backlog.Items) < total || len(active) != total || int(rows[0].Turns) != total {
				return fmt.Errorf("of %d, %d are due, %d in the backlog, %d active and %d in the ledger",
					total, scanned, backlog.Items, len(active), rows[0].Turns)
			}
			return nil
		})
	})
}

func TestAFactorOfEightWritesToEightTimesThePartitions(t *testing.T) {
	ports := over(t, inMemory(t), 8)
	meter, written := usage.Meter{Spread: ports.Spread}, map[string]bool{}
	for i := range 5000 {
		name := fmt.Sprint("s", i)
		item := backend.Item{Key: layout.Work(name), Changed: layout.Active(api.Sessions.Ref("acme", name))}
		item.Due = layout.Due(item.Key, time.Now())
		must(t, ports.Table.Write(t.Context(), backend.Put(item)))
		stored, err := ports.Table.Get(t.Context(), item.Key)
		must(t, err)
		entry := meter.Entry("acme", name, nil).Item
		written[stored.Due.Partition], written[stored.Changed.Partition], written[entry.Key.Partition] = true, true, true
	}
	got := map[string]int{}
	for partition := range written {
		prefix, _, _ := strings.Cut(partition, "#")
		got[prefix]++
	}
	if want := map[string]int{"due": 128, "active": 64, "used": 64}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
