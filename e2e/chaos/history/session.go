package history

import (
	"slices"
	"strings"

	"github.com/perchplane/perch/sdk/api"
)

// Session is a conversation with one sender, whose inputs all differ.
//
// Its model begins each answer with Heard. Its tool is an Effect under the turn's input.
type Session struct {
	Name string
	// Acknowledged has the turns as the server accepted them, in that order.
	Acknowledged []api.Turn
	// Sightings are by the id of the turn.
	Sightings map[string]Sighting
	// Decisions are by the id of the turn too, which has at most one gated call.
	Decisions map[string]Decision

	Status   api.SessionStatus
	Turns    []api.Turn
	Messages []api.Message
}

// Sighting is the end of a turn as its stream showed it, with the text that the deltas added up to.
type Sighting struct {
	Turn api.Turn
	Text string
}

// Heard is how a model tells which inputs it was shown.
func Heard(inputs []string) string { return "heard " + strings.Join(inputs, " ") + ". " }

// excused reports whether work has failed because the workers that took it kept dying, as the engine allows.
func excused(failure string) bool {
	return strings.Contains(failure, "attempts in a row in which the worker died or failed")
}

func (v *verdict) checkSession(s Session, happened map[string]Effect) {
	v.checkTurnsAreListed(s)
	var used api.Usage
	for i, turn := range s.Turns {
		if !turn.Phase.Ended() {
			v.add(Settled, "turn %s is %s: %s", turn.Input, turn.Phase, turn.Message)
			return // what else was read may be from before or after its end
		}
		v.checkOutcome(turn, s.Sightings)
		if i > 0 && !turn.StartedAt.IsZero() && turn.StartedAt.Before(s.Turns[i-1].EndedAt) {
			v.add(InOrder, "turn %s began before %s had ended", turn.Input, s.Turns[i-1].Input)
		}
		used = used.Plus(turn.Usage)
	}
	if s.Status.Turns != int64(len(s.Turns)) || s.Status.Unfinished != 0 || s.Status.Usage != used {
		v.add(CommitsOnce, "session %s has %d turns that used %+v, but its status is %+v",
			s.Name, len(s.Turns), used, s.Status)
	}
	v.checkMessages(s, happened)
	v.checkDecisions(s)
}

func (v *verdict) checkTurnsAreListed(s Session) {
	var places []int
	for _, sent := range s.Acknowledged {
		place := slices.IndexFunc(s.Turns, func(turn api.Turn) bool { return turn.ID == sent.ID && turn.Input == sent.Input })
		if place < 0 {
			v.add(NothingLost, "turn %s is not in its session", sent.Input)
			continue
		}
		places = append(places, place)
	}
	if !slices.IsSorted(places) {
		v.add(InOrder, "session %s lists its turns in the order %v", s.Name, places)
	}
	inputs := map[string]bool{}
	for _, turn := range s.Turns {
		if inputs[turn.Input] {
			v.add(CommitsOnce, "the input %s has made a second turn", turn.Input)
		}
		inputs[turn.Input] = true
	}
}

func (v *verdict) checkOutcome(turn api.Turn, sightings map[string]Sighting) {
	if turn.Phase != api.Succeeded && !excused(turn.Error) {
		v.add(NothingLost, "turn %s is %s: %s", turn.Input, turn.Phase, turn.Error)
	}
	seen, wasSeen := sightings[turn.ID]
	switch {
	case !wasSeen:
		v.add(NothingLost, "the stream never showed the end of turn %s", turn.Input)
	case seen.Turn.Phase != turn.Phase || seen.Turn.Output != turn.Output || !seen.Turn.EndedAt.Equal(turn.EndedAt):
		v.add(CommitsOnce, "turn %s ended as %+v, and then as %+v", turn.Input, seen.Turn, turn)
	case turn.Phase == api.Succeeded && seen.Text != turn.Output:
		v.add(NothingLost, "turn %s streamed %q for %q", turn.Input, seen.Text, turn.Output)
	}
}

// checkMessages holds the history to the turns, and each answer to the history before it.
func (v *verdict) checkMessages(s Session, happened map[string]Effect) {
	var inputs []string
	var places []int
	answers := map[string][]string{}
	for _, message := range s.Messages {
		places = append(places, slices.IndexFunc(s.Turns, func(turn api.Turn) bool { return turn.ID == message.Turn }))
		switch {
		case message.Role == api.RoleUser:
			if slices.Contains(inputs, message.Text) {
				v.add(CommitsOnce, "the input %s is in the history twice", message.Text)
			}
			inputs = append(inputs, message.Text)
		case message.Role == api.RoleTool && !message.IsError:
			if _, found := happened[message.Text]; !found {
				v.add(NothingLost, "the call %s has a result, and never happened", message.Text)
			}
		case message.Role == api.RoleAssistant && len(message.ToolCalls) == 0:
			if !strings.HasPrefix(message.Text, Heard(inputs)) {
				v.add(InOrder, "after the inputs %v, the model says %q", inputs, message.Text)
			}
			answers[message.Turn] = append(answers[message.Turn], message.Text)
		}
	}
	if !slices.IsSorted(places) {
		v.add(InOrder, "session %s has its messages in the order %v", s.Name, places)
	}
	for _, turn := range s.Turns {
		switch stored := answers[turn.ID]; {
		case len(stored) > 1:
			v.add(CommitsOnce, "turn %s has the answers %q", turn.Input, stored)
		case turn.Phase == api.Succeeded && !slices.Contains(stored, turn.Output):
			v.add(NothingLost, "the answer of turn %s is not in the history", turn.Input)
		}
	}
}

// checkBill allows for more tokens than turns have used, since a worker that has lost its lease reports its last call.
func (v *verdict) checkBill(sessions []Session, billed api.UsageRow) {
	var turns, tokens int64
	for _, session := range sessions {
		for _, turn := range session.Turns {
			if !turn.Phase.Ended() {
				return // it may have ended before the bill was read
			}
			turns, tokens = turns+1, tokens+turn.Usage.OutputTokens
		}
	}
	switch {
	case billed.Turns > turns:
		v.add(CommitsOnce, "%d turns are billed, and there were %d", billed.Turns, turns)
	case billed.Turns < turns || billed.Usage.OutputTokens < tokens:
		v.add(Settled, "%d turns have used %d tokens, and the bill is %+v", turns, tokens, billed)
	}
}
