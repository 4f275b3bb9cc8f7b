package history

import (
	"slices"

	"github.com/perchplane/perch/sdk/api"
)

// Conversation is what one sender has posted to a Connector, each event once the last was acknowledged.
type Conversation struct {
	// Name is its address outside.
	Name string
	// Session is the name of the Session that it has led to. The id of each event is the input of its turn.
	Session string
	Events  []Event
	// Replies are in the order in which they arrived, with any repeats.
	Replies []Reply
}

// Event is one that has been acknowledged.
type Event struct {
	ID string
	// Deliveries has the name that each of its copies was acknowledged with.
	Deliveries []string
}

// Reply is a message that a Connector has sent.
type Reply struct{ ID, Event, Text string }

func (v *verdict) checkConversation(c Conversation, sessions []Session) {
	var turns []api.Turn
	if at := slices.IndexFunc(sessions, func(s Session) bool { return s.Name == c.Session }); at >= 0 {
		turns = sessions[at].Turns
	}
	var turnPlaces, replyPlaces []int
	for _, event := range c.Events {
		if len(slices.Compact(slices.Clone(event.Deliveries))) > 1 {
			v.add(CommitsOnce, "the copies of event %s have made the Deliveries %v", event.ID, event.Deliveries)
		}
		// A second turn is for the check of its session to find.
		place := slices.IndexFunc(turns, func(turn api.Turn) bool { return turn.Input == event.ID })
		if place < 0 {
			v.add(NothingLost, "event %s has started no turn", event.ID)
			continue
		}
		turnPlaces = append(turnPlaces, place)
		replyPlaces = append(replyPlaces, v.checkReplies(turns[place], c.Replies)...)
	}
	if !slices.IsSorted(turnPlaces) {
		v.add(InOrder, "the events of %s have started turns in the order %v", c.Session, turnPlaces)
	}
	if !slices.IsSorted(replyPlaces) {
		v.add(InOrder, "the events of %s were answered in the order %v", c.Session, replyPlaces)
	}
}

// checkReplies returns the places of those to a turn. A reply is sent at least once, and is the same each time.
func (v *verdict) checkReplies(turn api.Turn, replies []Reply) (places []int) {
	for place, reply := range replies {
		if reply.Event != turn.Input {
			continue
		}
		places = append(places, place)
		if reply != replies[places[0]] || turn.Phase == api.Succeeded && reply.Text != turn.Output {
			v.add(CommitsOnce, "event %s has the answer %q, the reply %+v and the reply %+v",
				turn.Input, turn.Output, replies[places[0]], reply)
		}
	}
	if len(places) == 0 {
		v.add(Settled, "event %s has had no reply", turn.Input)
	}
	return places
}
