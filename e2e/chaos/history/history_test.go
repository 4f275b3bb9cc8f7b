package history

import (
	"slices"
	"testing"
	"time"

	"github.com/perchplane/perch/sdk/api"
)

func at(second int64) time.Time { return time.Unix(second, 0) }

func resource(kind, namespace, name string, owner *api.Owner) api.Object {
	return api.Object{Kind: kind, Metadata: api.Metadata{Namespace: namespace, Name: name, UID: name, Owner: owner}}
}

func soundSession() Session {
	usage := api.Usage{OutputTokens: 7}
	turns := []api.Turn{
		{ID: "1", Input: "a", Output: "heard a. x", Phase: api.Succeeded, Usage: usage, StartedAt: at(1), EndedAt: at(2)},
		{ID: "2", Input: "b", Output: "heard a b. y", Phase: api.Succeeded, Usage: usage, StartedAt: at(2), EndedAt: at(3)},
	}
	return Session{
		Name: "s", Acknowledged: slices.Clone(turns), Turns: turns,
		Sightings: map[string]Sighting{"1": {turns[0], turns[0].Output}, "2": {turns[1], turns[1].Output}},
		Decisions: map[string]Decision{"1": {Approved: true}},
		Status:    api.SessionStatus{Turns: 2, Usage: usage.Plus(usage)},
		Messages: []api.Message{
			{Turn: "1", Role: api.RoleUser, Text: "a"},
			{Turn: "1", Role: api.RoleAssistant, ToolCalls: []api.ToolCall{{ID: "call"}}},
			{Turn: "1", Role: api.RoleTool, Text: "a"},
			{Turn: "1", Role: api.RoleAssistant, Text: turns[0].Output},
			{Turn: "2", Role: api.RoleUser, Text: "b"},
			{Turn: "2", Role: api.RoleAssistant, Text: turns[1].Output},
		},
	}
}

func sound() History {
	ended := api.RunStatus{Phase: api.Succeeded, CleanedUp: true, Result: []byte(`{"drawn":"7","done":["r/use"]}`)}
	return History{
		Sessions: []Session{soundSession()},
		Billed:   api.UsageRow{Turns: 2, Usage: api.Usage{OutputTokens: 14}},
		Runs: []Run{{Name: "r", Seen: ended, Stored: &ended, Log: []api.RunEvent{
			{Type: api.EventStep, Step: "use", Phase: api.Succeeded}, {Type: api.EventRun, Phase: api.Succeeded},
		}}},
		Effects:   []Effect{{Key: "a", Once: true}, {Key: "r/use", Value: "7"}, {Key: "r/use", Value: "7"}},
		Schedules: []Schedule{{Name: "tick", Every: 2 * time.Second, Created: at(10), LastDueAt: at(16), Started: 3}},
		Registers: map[string][]Call{"x": {
			{Verb: Put, Value: "a", Answer: Done, Began: 1, Ended: 2},
			{Verb: Put, Value: "late", Answer: Unknown, Began: 3, Ended: 4},
			{Verb: Swap, Value: "b", Expected: "a", Answer: Done, Began: 5, Ended: 8},
			{Verb: Swap, Value: "c", Expected: "a", Answer: Refused, Began: 6, Ended: 7},
			{Verb: Delete, Answer: Done, Began: 9, Ended: 10},
			{Verb: Delete, Answer: Refused, Began: 11, Ended: 12},
			{Verb: Get, Value: "late", Answer: Done, Began: 13, Ended: 14},
		}},
		Resources: []api.Object{
			resource("Namespace", "", "n", nil),
			resource("Deployment", "n", "d", nil),
			resource("DeploymentReplica", "n", "d.n", &api.Owner{UID: "d"}),
		},
		Declared: map[string]string{"n": "v2"},
		Rendered: map[string]string{"n": "v2"},
	}
}

func TestASoundHistoryPasses(t *testing.T) {
	if found := sound().Check(); len(found) > 0 {
		t.Error(found)
	}
}

type flaw func(h *History, s *Session, r *Run)

var flaws = map[Rule]map[string]flaw{
	NothingLost: {
		"a turn is missing":   func(_ *History, s *Session, _ *Run) { s.Acknowledged[1].ID = "3" },
		"an end was not told": func(_ *History, s *Session, _ *Run) { delete(s.Sightings, "1") },
		"a gap in a stream":   func(_ *History, s *Session, _ *Run) { s.Sightings["1"] = Sighting{s.Turns[0], "heard"} },
		"no answer is kept":   func(_ *History, s *Session, _ *Run) { s.Messages = s.Messages[:5] },
		"a turn has failed": func(_ *History, s *Session, _ *Run) {
			s.Turns[1].Phase = api.Failed
			s.Sightings["2"] = Sighting{Turn: s.Turns[1]}
		},
		"a call never happened": func(h *History, _ *Session, _ *Run) { h.Effects = h.Effects[1:] },
		"a step never happened": func(h *History, _ *Session, _ *Run) { h.Effects = h.Effects[:1] },
		"a run is gone":         func(_ *History, _ *Session, r *Run) { r.Stored = nil },
		"a run has failed":      func(_ *History, _ *Session, r *Run) { r.Seen.Phase, r.Stored.Phase = "", api.Failed },
		"a result is gone":      func(_ *History, _ *Session, r *Run) { r.Seen.Result, r.Stored.Result = nil, nil },
		"a log has no end":      func(_ *History, _ *Session, r *Run) { r.Log = r.Log[:1] },
		"a cancel is ignored":   func(_ *History, _ *Session, r *Run) { r.Cancelled = true },
		"a deletion is undone":  func(h *History, _ *Session, _ *Run) { h.Deleted = []api.Ref{h.Resources[1].Ref()} },
		"a denial is ignored":   func(_ *History, s *Session, _ *Run) { s.Decisions["1"] = Decision{} },
		"an approval is lost": func(_ *History, s *Session, _ *Run) {
			s.Messages[2].IsError, s.Messages[2].Text = true, "the call was denied"
		},
		"a time was left out": func(h *History, _ *Session, _ *Run) { h.Schedules[0].Started-- },
	},
	CommitsOnce: {
		"a turn ends again":     func(_ *History, s *Session, _ *Run) { s.Turns[1].EndedAt = at(4) },
		"a turn counts twice":   func(_ *History, s *Session, _ *Run) { s.Status.Usage.OutputTokens += 7 },
		"a turn is billed more": func(h *History, _ *Session, _ *Run) { h.Billed.Turns++ },
		"two answers are kept":  func(_ *History, s *Session, _ *Run) { s.Messages = append(s.Messages, s.Messages[5]) },
		"an input is repeated":  func(_ *History, s *Session, _ *Run) { s.Messages = append(s.Messages, s.Messages[4]) },
		"an input makes two turns": func(_ *History, s *Session, _ *Run) {
			s.Turns[1].Input, s.Acknowledged[1].Input = "a", "a"
		},
		"a decision is undone":  func(_ *History, s *Session, _ *Run) { s.Decisions["1"] = Decision{true, true} },
		"a run ends again":      func(_ *History, _ *Session, r *Run) { r.Seen.Result = []byte("{}") },
		"a step succeeds twice": func(_ *History, _ *Session, r *Run) { r.Log = append(r.Log, r.Log[0]) },
		"a record changes":      func(h *History, _ *Session, _ *Run) { h.Effects[2].Value = "8" },
		"a result has another":  func(h *History, _ *Session, _ *Run) { h.Effects[1].Value, h.Effects[2].Value = "8", "8" },
		"a time starts two":     func(h *History, _ *Session, _ *Run) { h.Schedules[0].Started++ },
	},
	InOrder: {
		"turns change places": func(_ *History, s *Session, _ *Run) { slices.Reverse(s.Acknowledged) },
		"turns overlap":       func(_ *History, s *Session, _ *Run) { s.Turns[1].StartedAt = at(1) },
		"messages are mixed":  func(_ *History, s *Session, _ *Run) { s.Messages[1].Turn = "2" },
		"the model saw less":  func(_ *History, s *Session, _ *Run) { s.Messages[4].Text = "b c" },
	},
	AtMostOnce: {
		"an effect repeats": func(h *History, _ *Session, _ *Run) { h.Effects = append(h.Effects, h.Effects[0]) },
	},
	OnlyApproved: {
		"a call does not wait": func(h *History, _ *Session, _ *Run) { h.Effects[0].Unapproved = true },
	},
	Linearizable: {
		"two swaps win":       func(h *History, _ *Session, _ *Run) { h.Registers["x"][3].Answer = Done },
		"a read is stale":     func(h *History, _ *Session, _ *Run) { h.Registers["x"][6].Value = "b" },
		"a refused write won": func(h *History, _ *Session, _ *Run) { h.Registers["x"][6].Value = "c" },
		"a write is lost":     func(h *History, _ *Session, _ *Run) { h.Registers["x"][4].Answer = Refused },
		"a write comes twice": func(h *History, _ *Session, _ *Run) {
			h.Registers["x"] = append(h.Registers["x"], Call{Verb: Get, Value: "late", Answer: Done, Began: 8, Ended: 8})
		},
	},
	Settled: {
		"a turn never ends":   func(_ *History, s *Session, _ *Run) { s.Turns[1].Phase = api.Running },
		"a turn is unbilled":  func(h *History, _ *Session, _ *Run) { h.Billed.Usage.OutputTokens -= 7 },
		"a run is not clean":  func(_ *History, _ *Session, r *Run) { r.Stored.CleanedUp = false },
		"an owner is another": func(h *History, _ *Session, _ *Run) { h.Resources[1].Metadata.UID = "new" },
		"a namespace is gone": func(h *History, _ *Session, _ *Run) { h.Resources = h.Resources[1:] },
		"a deletion is stuck": func(h *History, _ *Session, _ *Run) { h.Resources[2].Metadata.DeletionTimestamp = at(1) },
		"a run keeps a thing": func(h *History, _ *Session, _ *Run) { h.Resources[2].Metadata.Owner.Kind = "Run" },
		"a child never ends":  func(h *History, _ *Session, _ *Run) { h.Resources[2].Kind = "Run" },
		"a session is busy":   func(h *History, _ *Session, _ *Run) { h.Resources[2].Status = []byte(`{"unfinished":1}`) },
		"a rendering is old":  func(h *History, _ *Session, _ *Run) { h.Rendered["n"] = "v1" },
	},
}

func TestEachFlawBreaksItsRuleAndNoOther(t *testing.T) {
	for rule, named := range flaws {
		for name, spoil := range named {
			h := sound()
			spoil(&h, &h.Sessions[0], &h.Runs[0])
			found := h.Check()
			if len(found) == 0 || slices.ContainsFunc(found, func(v Violation) bool { return v.Rule != rule }) {
				t.Errorf("when %s, the verdict is %v, want a breach of %q", name, found, rule)
			}
		}
	}
}
