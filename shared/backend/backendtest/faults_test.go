package backendtest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/backendtest"
	"github.com/perchplane/perch/shared/backend/embedded"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// open returns one backend twice: with the faults, and without.
func open(t *testing.T, faults backendtest.Faults) (faulty, sound backend.Backend) {
	instance, err := embedded.Open(t.TempDir(), embedded.Options{})
	check(t, err, nil)
	t.Cleanup(func() { check(t, instance.Close(), nil) })
	return backendtest.WithFaults(instance.Backend, 1, faults), instance.Backend
}

func check(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func key(sort string) backend.Key { return backend.Key{Partition: "p", Sort: sort} }

func put(sort string) backend.Op { return backend.Put(backend.Item{Key: key(sort)}) }

// passTime lets everything happen that will, on the clock of a synctest bubble.
func passTime() { time.Sleep(time.Second) }

func TestWriteFaults(t *testing.T) {
	conditional := put("a").If(backend.Absent())
	for name, c := range map[string]struct {
		faults  backendtest.Faults
		op      backend.Op
		want    error
		applied bool
	}{
		"none":                     {backendtest.Faults{}, conditional, nil, true},
		"throttled":                {backendtest.Faults{Throttled: 1}, conditional, backend.ErrThrottled, false},
		"contended":                {backendtest.Faults{Contended: 1}, conditional, backend.ErrContended, false},
		"write lost":               {backendtest.Faults{WriteLost: 1}, conditional, backend.ErrUnavailable, false},
		"reply lost":               {backendtest.Faults{ReplyLost: 1}, conditional, backend.ErrUnavailable, true},
		"resent":                   {backendtest.Faults{WriteResent: 1}, conditional, backend.ErrCondition, true},
		"resent with no condition": {backendtest.Faults{WriteResent: 1}, put("a"), nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			faulty, sound := open(t, c.faults)
			check(t, faulty.Table.Write(t.Context(), c.op), c.want)
			item, err := sound.Table.Get(t.Context(), key("a"))
			if check(t, err, nil); item.Exists() != c.applied {
				t.Errorf("applied is %t, want %t", item.Exists(), c.applied)
			}
		})
	}
}

func TestALateWriteLandsJustBeforeTheNextToItsItem(t *testing.T) {
	faulty, sound := open(t, backendtest.Faults{WriteLate: 1})
	late := put("a").If(backend.Absent())
	check(t, faulty.Table.Write(t.Context(), late), backend.ErrUnavailable)
	check(t, sound.Table.Write(t.Context(), backend.Check(key("a"), backend.Absent())), nil)
	check(t, faulty.Table.Write(t.Context(), put("a").If(backend.Absent())), backend.ErrCondition)
	check(t, sound.Table.Write(t.Context(), backend.Check(key("a"), backend.Unchanged(late.Item))), nil)
}

func TestReadsAreThrottled(t *testing.T) {
	faulty, _ := open(t, backendtest.Faults{Throttled: 1})
	ctx, table := t.Context(), faulty.Table
	check(t, errorOf(table.Get(ctx, key("a"))), backend.ErrThrottled)
	check(t, errorOf(table.GetMany(ctx, []backend.Key{key("a")})), backend.ErrThrottled)
	check(t, errorOf(table.Query(ctx, backend.Query{Partition: "p"})), backend.ErrThrottled)
	check(t, errorOf(table.QueryIndex(ctx, backend.IndexQuery{})), backend.ErrThrottled)
}

func TestPagesComeShortAndEmpty(t *testing.T) {
	faulty, _ := open(t, backendtest.Faults{ShortPage: 1})
	for _, sort := range []string{"aa", "bb", "cc"} {
		check(t, faulty.Table.Write(t.Context(), backend.Put(backend.Item{Key: key(sort), Due: key(sort)})), nil)
	}
	sizes := map[string]bool{}
	for range 50 {
		for _, descending := range []bool{false, true} {
			page, err := faulty.Table.Query(t.Context(), backend.Query{Partition: "p", Descending: descending})
			check(t, err, nil)
			sizes[fmt.Sprintf("descending %t: %d, more %t", descending, len(page.Items), page.Next != "")] = true
		}
		query := backend.IndexQuery{Index: backend.IndexDue, Partition: "p"}
		for range 2 {
			page, err := faulty.Table.QueryIndex(t.Context(), query)
			check(t, err, nil)
			sizes[fmt.Sprintf("index: %d, more %t", len(page.Entries), page.Next != "")] = true
			query.Cursor = page.Next
		}
	}
	for _, kind := range []string{"descending false", "descending true", "index"} {
		if !sizes[kind+": 0, more true"] || !sizes[kind+": 1, more true"] {
			t.Errorf("%s lacks an empty or a short page among %v", kind, sizes)
		}
	}
}

func TestIndexesLagAndCatchUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		faulty, _ := open(t, backendtest.Faults{IndexLag: 1})
		want := func(sorts ...string) {
			t.Helper()
			var got []string
			query := backend.IndexQuery{Index: backend.IndexChanged, Partition: "p"}
			for entry, err := range backend.Entries(t.Context(), faulty.Table, query) {
				check(t, err, nil)
				got = append(got, entry.Sort)
			}
			if !slices.Equal(got, sorts) {
				t.Fatalf("the index holds %q, want %q", got, sorts)
			}
		}
		place := func(sort string) backend.Op { return backend.Put(backend.Item{Key: key("a"), Changed: key(sort)}) }

		check(t, faulty.Table.Write(t.Context(), place("1")), nil)
		want()
		passTime()
		check(t, faulty.Table.Write(t.Context(), place("2")), nil)
		want("1")
		passTime()
		check(t, faulty.Table.Write(t.Context(), backend.Delete(key("a"))), nil)
		want("2")
		passTime()
		want()
	})
}

func TestFeedFaults(t *testing.T) {
	written := strings.Split("abcdefghijklmnopqrstuvwxyz", "")
	deliveries := func(faults backendtest.Faults) (sorts []string) {
		synctest.Test(t, func(t *testing.T) {
			faulty, _ := open(t, faults)
			ctx, cancel := context.WithCancel(t.Context())
			wait, err := faulty.Feed.Follow(ctx, "", func(changes []backend.Change) {
				for _, change := range changes {
					sorts = append(sorts, change.Key.Sort)
				}
			})
			check(t, err, nil)
			for _, sort := range written {
				check(t, faulty.Table.Write(ctx, put(sort)), nil)
			}
			passTime()
			cancel()
			check(t, wait(), nil)
		})
		return sorts
	}

	if got := deliveries(backendtest.Faults{ChangeLost: 1}); len(got) != 0 {
		t.Errorf("with every change lost, got %q", got)
	}
	if got := deliveries(backendtest.Faults{ChangeDuplicated: 1}); len(got) != 2*len(written) {
		t.Errorf("with every change duplicated, got %q", got)
	}
	got := deliveries(backendtest.Faults{ChangeReordered: 0.5})
	if slices.IsSorted(got) || !slices.Equal(slices.Sorted(slices.Values(got)), written) {
		t.Errorf("with changes reordered, got %q", got)
	}
}

func TestQueueFaults(t *testing.T) {
	for want, faults := range []backendtest.Faults{{MessageLost: 1}, {}, {MessageDuplicated: 1}} {
		synctest.Test(t, func(t *testing.T) {
			faulty, _ := open(t, faults)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			check(t, faulty.Queue.Send(ctx, "a", 0), nil)
			got := 0
			for errorOf(faulty.Queue.Receive(ctx)) == nil {
				got++
			}
			if got != want {
				t.Errorf("%+v: got %d messages, want %d", faults, got, want)
			}
		})
	}
}

func TestSupervisorFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		faulty, sound := open(t, backendtest.Faults{StartLost: 1, AssignmentDuplicated: 1})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		check(t, faulty.Supervisor.Start(ctx, backend.Stretch{Work: "lost"}), backend.ErrUnavailable)
		check(t, sound.Supervisor.Start(ctx, backend.Stretch{Work: "started"}), nil)
		for _, want := range []error{nil, backend.ErrReassigned} {
			assignment, err := faulty.Supervisor.Next(ctx)
			check(t, err, nil)
			check(t, assignment.Finish(ctx), want)
		}
		check(t, errorOf(faulty.Supervisor.Next(ctx)), context.DeadlineExceeded)
	})
}

func TestBlobFaults(t *testing.T) {
	faulty, sound := open(t, backendtest.Faults{BlobUnavailable: 1})
	check(t, faulty.Blobs.Put(t.Context(), "a", strings.NewReader("x")), backend.ErrUnavailable)
	check(t, errorOf(sound.Blobs.Open(t.Context(), "a")), backend.ErrNotFound)
	check(t, errorOf(faulty.Blobs.Open(t.Context(), "a")), backend.ErrUnavailable)
	check(t, faulty.Blobs.Delete(t.Context(), "a"), backend.ErrUnavailable)
}

func TestASeedDecidesTheFaults(t *testing.T) {
	_, sound := open(t, backendtest.Faults{})
	outcomes := func(seed uint64) (texts []string) {
		table := backendtest.WithFaults(sound, seed, backendtest.AWSLike()).Table
		for range 200 {
			texts = append(texts, fmt.Sprint(table.Write(t.Context(), put("a"))))
		}
		return texts
	}
	if first := outcomes(1); !slices.Equal(first, outcomes(1)) || slices.Equal(first, outcomes(2)) {
		t.Error("the outcomes do not follow from the seed")
	}
}

// A wrapper that broke the contract would make correct callers look wrong.
func TestFaultsStayWithinTheContract(t *testing.T) {
	backendtest.TestTable(t, func(t *testing.T) backend.Table {
		faulty, _ := open(t, backendtest.Faults{
			Throttled: 0.05, Contended: 0.05, ShortPage: 0.3, IndexLag: 0.3, MaxLag: 10 * time.Millisecond,
		})
		return backend.WithRetries(faulty.Table)
	})
}
