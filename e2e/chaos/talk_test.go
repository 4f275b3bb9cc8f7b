package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/perchplane/perch/e2e/chaos/history"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
)

// talk has a session: it sends turns in bursts, so that they queue, and watches each to its end.
func (w *world) talk(name string, random *rand.Rand) error {
	session := w.perch.Session(namespace, name)
	seen := newSession(name)
	defer w.note(func(all *history.History) { all.Sessions = append(all.Sessions, seen) })
	for burst := 0; burst == 0 || burst < 3 && !w.stopping.Load(); burst++ {
		for range 1 + random.IntN(3) {
			input := newInput(name, len(seen.Acknowledged), random)
			turn, err := fetch(w, func() (api.Turn, error) {
				return session.Send(w.ctx, api.TurnRequest{Agent: "helper", Input: input}, client.IdempotencyKey(input))
			})
			if err != nil {
				return fmt.Errorf("send %s: %w", input, err)
			}
			seen.Acknowledged = append(seen.Acknowledged, turn)
		}
		for _, turn := range seen.Acknowledged[len(seen.Sightings):] {
			if err := w.attend(seen, turn, random); err != nil {
				return err
			}
		}
	}
	return nil
}

func newSession(name string) history.Session {
	return history.Session{Name: name, Sightings: map[string]history.Sighting{}, Decisions: map[string]history.Decision{}}
}

func newInput(prefix string, number int, random *rand.Rand) string {
	suffix, _ := pick(random, []string{"", "", toolSuffix, toolSuffix, gatedSuffix})
	return fmt.Sprint(prefix, "/", number, suffix)
}

// attend sees a turn to its end, and notes in its session what is decided and shown on the way.
func (w *world) attend(in history.Session, turn api.Turn, random *rand.Rand) error {
	session := w.perch.Session(namespace, in.Name)
	if strings.HasSuffix(turn.Input, gatedSuffix) {
		if err := w.decide(in, turn.ID, random); err != nil {
			return fmt.Errorf("decide on %s: %w", turn.Input, err)
		}
	}
	end, err := fetch(w, func() (history.Sighting, error) { return w.watch(session, turn.ID) })
	if err != nil {
		return fmt.Errorf("watch %s: %w", turn.Input, err)
	}
	in.Sightings[turn.ID] = end
	w.progressed()
	return nil
}

func (w *world) watch(session client.Session, id string) (seen history.Sighting, err error) {
	for event, err := range session.Events(w.ctx, client.OfTurn(id)) {
		switch {
		case err != nil:
			return seen, err
		case event.Type == api.EventDelta:
			seen.Text += event.Text
		case event.Type == api.EventReset:
			seen.Text = ""
		case event.Type == api.EventTurn:
			seen.Turn = event.Turn
		}
	}
	return seen, nil
}

func (w *world) readSession(session *history.Session) error {
	// Turns come first: once they have all ended, nothing else changes.
	calls := w.perch.Session(namespace, session.Name)
	var turnsErr, messagesErr error
	session.Turns, turnsErr = fetchAll(w, calls.Turns)
	session.Messages, messagesErr = fetchAll(w, calls.Messages)
	stored, err := get(w, api.Sessions, session.Name)
	session.Status = stored.Status
	return errors.Join(unlessMissing(turnsErr), unlessMissing(messagesErr), unlessMissing(err))
}
