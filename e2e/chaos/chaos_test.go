package chaos

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/perchplane/perch/e2e/chaos/history"
	"github.com/perchplane/perch/internal/devtest"
	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/internal/plane/planetest"
)

var kills = flag.Int("kills", 0, "go on until each backend has had this many kills; by default for one round of faults")

// programs is the folder of perch, the faulty server and the pipeline.
var programs string

func TestMain(m *testing.M) {
	var remove func()
	programs, remove = devtest.Build("./e2e/chaos/testdata/server", "./e2e/chaos/testdata/job")
	defer remove()
	m.Run()
}

func TestChaos(t *testing.T) {
	t.Parallel()
	for _, name := range slices.Sorted(maps.Keys(sites)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			seed := planetest.Seed(t)
			w := newWorld(t, seed, sites[name](t, seed))
			w.declareWorkflows()
			workshop, fleet := w.openWorkshop(), w.declareFleet()
			w.declareSchedules(false)
			w.declareConnector()
			w.repeat("talk", 6, w.talk)
			w.repeat("post", 2, w.post)
			w.repeat("order", 3, w.order)
			w.repeat("build", 3, workshop.build)
			w.repeat("withdraw", 1, w.withdraw)
			w.repeat("edit", 1, fleet.edit)
			w.repeat("race", 1, w.race)

			struck := w.torment(slices.Concat(w.faults, workshop.faults(), w.network.faults(max(2/w.slowness, 1))), *kills)
			t.Log("faults:", struck)
			w.stop()
			// Users may have given up, and the checker is to say on what.
			w.ctx = t.Context()
			w.stopSchedules()
			w.seen.Declared = fleet.declared()
			for _, violation := range w.judge() {
				t.Error(violation)
			}
			t.Log("work:", summarize(w.seen))
		})
	}
}

func summarize(seen history.History) string {
	turns, runs, calls := map[string]int{}, map[string]int{}, map[history.Answer]int{}
	decisions, events := 0, 0
	for _, conversation := range seen.Conversations {
		events += len(conversation.Events)
	}
	for _, session := range seen.Sessions {
		decisions += len(session.Decisions)
		for _, turn := range session.Turns {
			turns[string(turn.Phase)]++
		}
	}
	for _, run := range seen.Runs {
		if run.Stored != nil {
			runs[string(run.Stored.Phase)]++
		}
	}
	for _, register := range seen.Registers {
		for _, call := range register {
			calls[call.Answer]++
		}
	}
	return fmt.Sprintf("turns %v, %d decisions, %d events, runs %v, calls on resources %v, %d effects",
		turns, decisions, events, runs, calls, len(seen.Effects))
}

// In both halves all work is offered to two workers at once, and only the fence keeps one of them out.
func TestTheCheckerNoticesAMissingFence(t *testing.T) {
	start := func(t *testing.T, fence bool) *world {
		w := newWorld(t, planetest.Seed(t), testSite(t, "--rivals", fmt.Sprint("--fence=", fence)))
		w.declareWorkflows()
		w.repeat("talk", 4, w.talk)
		w.repeat("order", 4, w.order)
		return w
	}
	t.Run("with it", func(t *testing.T) {
		w := start(t, true)
		for range 20 {
			w.awaitProgress()
		}
		w.stop()
		for _, violation := range w.judge() {
			t.Error(violation)
		}
	})
	t.Run("without it", func(t *testing.T) {
		w := start(t, false)
		eventually.Succeeds(t, func() error {
			effects := w.outside.effects(t)
			found := history.History{Effects: effects}.Check()
			if len(found) == 0 {
				return fmt.Errorf("the checker finds nothing wrong with %d effects", len(effects))
			}
			t.Log(found)
			return nil
		})
	})
}
