package history

import (
	"slices"
	"testing"
)

func TestEachFlawOfAConversationBreaksItsRuleAndNoOther(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(*Conversation)
		rule  Rule
	}{
		"all is well":            {func(*Conversation) {}, ""},
		"an event has no turn":   {func(c *Conversation) { c.Events[1].ID = "c" }, NothingLost},
		"a copy is taken as new": {func(c *Conversation) { c.Events[0].Deliveries[1] = "d3" }, CommitsOnce},
		"a second reply is made": {func(c *Conversation) { c.Replies[1].ID = "m3" }, CommitsOnce},
		"a reply says otherwise": {func(c *Conversation) { c.Replies[2].Text = "no" }, CommitsOnce},
		"replies change places":  {func(c *Conversation) { slices.Reverse(c.Replies) }, InOrder},
		"a reply never comes":    {func(c *Conversation) { c.Replies = c.Replies[:2] }, Settled},
		"turns change places": {func(c *Conversation) {
			slices.Reverse(c.Events)
			slices.Reverse(c.Replies)
		}, InOrder},
	} {
		h := sound()
		h.Conversations = []Conversation{{
			Session: "s", Events: []Event{{"a", []string{"d1", "d1"}}, {"b", []string{"d2"}}},
			Replies: []Reply{{"m1", "a", "heard a. x"}, {"m1", "a", "heard a. x"}, {"m2", "b", "heard a b. y"}},
		}}
		test.spoil(&h.Conversations[0])
		found := h.Check()
		if (len(found) == 0) != (test.rule == "") ||
			slices.ContainsFunc(found, func(v Violation) bool { return v.Rule != test.rule }) {
			t.Errorf("when %s, the verdict is %v, want a breach of %q", name, found, test.rule)
		}
	}
}
