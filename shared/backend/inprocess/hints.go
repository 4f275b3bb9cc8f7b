package inprocess

import (
	"slices"
	"sync"
	"time"

	"github.com/perchplane/perch/shared/backend"
)

// hints sees every commit, so it has no use for the interval.
type hints struct {
	mu          sync.Mutex
	byPartition map[string][]*subscriber
}

type subscriber struct{ hint func() }

func newHints() *hints { return &hints{byPartition: map[string][]*subscriber{}} }

func (h *hints) Notify(partition string, _ time.Duration, hint func()) func() {
	h.mu.Lock()
	defer h.mu.Unlock()
	added := &subscriber{hint}
	h.byPartition[partition] = append(h.byPartition[partition], added)
	return func() { h.unsubscribe(partition, added) }
}

func (h *hints) unsubscribe(partition string, leaving *subscriber) {
	h.mu.Lock()
	defer h.mu.Unlock()
	staying := slices.DeleteFunc(h.byPartition[partition], func(each *subscriber) bool { return each == leaving })
	if h.byPartition[partition] = staying; len(staying) == 0 {
		delete(h.byPartition, partition)
	}
}

func (h *hints) publish(changes []backend.Change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, change := range changes {
		for _, each := range h.byPartition[change.Key.Partition] {
			each.hint()
		}
	}
}
