package backendtest

import (
	"testing"
	"time"

	"github.com/perchplane/perch/shared/backend"
)

const hintInterval = 20 * time.Millisecond

// TestHints is the conformance suite for backend.Hints. It uses the Table and the Hints of each Backend.
func TestHints(t *testing.T, open func(*testing.T) backend.Backend) {
	runCases(t, open, map[string]func(*testing.T, backend.Backend){
		"every write wakes every subscriber": writesWakeSubscribers,
		"hints that nobody took are merged":  untakenHintsMerge,
		"stopping ends only one's own hints": stoppingEndsOwnHints,
	})
}

func subscribe(t *testing.T, b backend.Backend) (<-chan struct{}, func()) {
	hints, stop := backend.Subscribe(b.Hints, "p", hintInterval)
	t.Cleanup(stop)
	return hints, stop
}

func hinted(hints <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-hints:
		return true
	case <-time.After(timeout):
		return false
	}
}

func writesWakeSubscribers(t *testing.T, b backend.Backend) {
	first, _ := subscribe(t, b)
	second, _ := subscribe(t, b)
	elsewhere := backend.Item{Key: backend.Key{Partition: "q", Sort: "a"}}
	for i, ops := range [][]backend.Op{
		{backend.Put(backend.Item{Key: key("a")})},
		{backend.Put(elsewhere), backend.Put(backend.Item{Key: key("b")})},
		{backend.Delete(key("a"))},
	} {
		must(t, b.Table.Write(t.Context(), ops...))
		if !hinted(first, patience) || !hinted(second, patience) {
			t.Fatalf("write %d woke fewer than both subscribers", i)
		}
	}
}

func untakenHintsMerge(t *testing.T, b backend.Backend) {
	hints, stop := subscribe(t, b)
	witness, _ := subscribe(t, b)
	for range 5 {
		store(t, b.Table, backend.Item{Key: key("a")})
		hinted(witness, patience)
	}
	if !hinted(hints, patience) {
		t.Fatal("five writes left no hint")
	}
	stop()
	hinted(hints, glance) // One more may have come between the first and the stop.
	if hinted(hints, glance) {
		t.Fatal("the hints were queued")
	}
}

func stoppingEndsOwnHints(t *testing.T, b backend.Backend) {
	stopped, stop := subscribe(t, b)
	kept, _ := subscribe(t, b)
	stop()
	stop()
	hinted(stopped, glance)

	store(t, b.Table, backend.Item{Key: key("a")})
	if !hinted(kept, patience) {
		t.Fatal("the remaining subscriber got no hint")
	}
	if hinted(stopped, glance) {
		t.Fatal("a hint came after the stop")
	}
}
