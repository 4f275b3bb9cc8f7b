package turn

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
)

const maxLastErrorBytes = 300

// head says which turns matter, so that no step has to walk over those that failed or were cancelled.
type head struct {
	// Last is the number of the latest turn; they count from 1.
	Last int64 `json:"last"`
	// Unfinished holds the ids of the turns that have not ended, oldest first. The engine has the first.
	Unfinished []string `json:"unfinished,omitempty"`
	// History holds the latest turns that a model is shown, oldest first.
	History []span `json:"history,omitempty"`
	// Summarized is the number up to which a summary stands for the turns.
	Summarized int64 `json:"summarized,omitempty"`
	// Spilled says that a result of a tool has gone to an artifact, which the model must then be able to read.
	Spilled bool `json:"spilled,omitempty"`
	// Origins are the uids of the sessions that this one is a fork of, nearest first. Its history names their artifacts.
	Origins      []string  `json:"origins,omitempty"`
	Usage        api.Usage `json:"usage"`
	LastActiveAt time.Time `json:"lastActiveAt"`
	// LastError spares a list of sessions the reading of their turns.
	LastError string `json:"lastError,omitempty"`
	// Closed means that the session is being deleted.
	Closed bool `json:"closed,omitempty"`

	item backend.Item
}

// span is a run of consecutive turns. A session in which all goes well has just one.
type span struct {
	First int64 `json:"first"`
	Count int64 `json:"count"`
}

func (s *Service) readHead(ctx context.Context, of session) (head, error) {
	stored, item, err := layout.Get[head](ctx, s.table, layout.Head(of.UID))
	stored.item = item
	return stored, err
}

func (h *head) save(of session) backend.Op {
	h.LastActiveAt = resource.Timestamp()
	item := layout.Item(layout.Head(of.UID), h)
	if h.isBusy() {
		item.Changed = layout.Active(of.ref())
	}
	return backend.Put(item).If(backend.Unchanged(h.item))
}

func (h *head) isBusy() bool { return len(h.Unfinished) > 0 && !h.Closed }

// activeID is the id of the turn that the engine has, or "" when all have ended.
func (h *head) activeID() string {
	if len(h.Unfinished) == 0 {
		return ""
	}
	return h.Unfinished[0]
}

// active is the number of that turn, or 0.
func (h *head) active() int64 { return turnNumber(h.activeID()) }

// end takes account of a turn that has ended.
func (h *head) end(turn record) {
	h.Unfinished = slices.DeleteFunc(h.Unfinished, func(id string) bool { return id == turn.ID })
	h.Usage, h.LastError = h.Usage.Plus(turn.Usage), ""
	if turn.Phase == api.Failed {
		h.LastError = problem.Clip(turn.Error, maxLastErrorBytes)
	}
	if turn.isShownToModels() {
		h.remember(turn.Number)
	}
}

func (h *head) remember(number int64) {
	// An interruption ends queued turns before the active one.
	at, _ := slices.BinarySearchFunc(h.History, number, func(run span, number int64) int {
		return cmp.Compare(run.First, number)
	})
	h.History = slices.Insert(h.History, at, span{First: number, Count: 1})
	for i := min(at+1, len(h.History)-1); i > 0 && i >= at; i-- {
		if before := &h.History[i-1]; before.First+before.Count == h.History[i].First {
			before.Count += h.History[i].Count
			h.History = slices.Delete(h.History, i, i+1)
		}
	}
	var total int64
	for _, run := range h.History {
		total += run.Count
	}
	if oldest := &h.History[0]; total > maxHistoryTurns {
		if oldest.First, oldest.Count = oldest.First+1, oldest.Count-1; oldest.Count == 0 {
			h.History = h.History[1:]
		}
	}
}

// summarize forgets the turns that a summary stands for.
func (h *head) summarize(through int64) {
	h.Summarized = through
	h.History = slices.DeleteFunc(h.History, func(run span) bool { return run.First+run.Count <= through+1 })
	if len(h.History) > 0 && h.History[0].First <= through {
		oldest := h.History[0]
		h.History[0] = span{First: through + 1, Count: oldest.First + oldest.Count - through - 1}
	}
}
