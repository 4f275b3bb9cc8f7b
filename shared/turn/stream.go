package turn

import (
	"context"
	"fmt"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/errand"
	"github.com/perchplane/perch/shared/layout"
)

// Event is one server-sent event.
type Event struct {
	ID   string
	Name string
	Data any
}

// Stream derives a session's events from its stored turns and live text.
//
// No log of events is kept. Whenever a turn succeeds, the deltas since its last
// reset add up to its output, because the last of them is cut from that output.
type Stream struct {
	service *Service
	session session
	at      cursor
	// only, unless 0, is the one turn to stream.
	only int64
	send func(Event) error
	// current is the turn that is followed live, if any, and over says that no more can come.
	current followed
	over    bool
}

// OpenStream finds where a stream begins: after lastEventID if there is one, else at
// the turn onlyTurn if there is one, else at the oldest turn that has not ended.
func (s *Service) OpenStream(ctx context.Context, ref api.Ref, lastEventID, onlyTurn string) (opened *Stream, _ error) {
	err := errand.Aside(func() (err error) {
		opened, err = s.openStream(ctx, ref, lastEventID, onlyTurn)
		return err
	})
	return opened, err
}

func (s *Service) openStream(ctx context.Context, ref api.Ref, lastEventID, onlyTurn string) (*Stream, error) {
	of, err := s.find(ctx, ref)
	if err != nil {
		return nil, err
	}
	front, err := s.readHead(ctx, of)
	if err != nil {
		return nil, err
	}
	stream := &Stream{service: s, session: of, at: cursor{turn: front.Last + 1}}
	if active := front.active(); active != 0 {
		stream.at.turn = active
	}
	if onlyTurn != "" {
		wanted, err := s.readTurnByID(ctx, of, onlyTurn)
		if err != nil {
			return nil, err
		}
		stream.only, stream.at.turn = wanted.Number, wanted.Number
	}
	if lastEventID == "" {
		return stream, nil
	}
	mark, resumed, err := parseEventID(lastEventID)
	// An id from an earlier session of the same name says nothing about this one.
	reached := resumed.turn >= 1 && resumed.turn <= front.Last || resumed == cursor{turn: front.Last + 1}
	if mark == of.mark() && reached && resumed.turn >= stream.only {
		stream.at = resumed
	}
	return stream, err
}

// Position is the Last-Event-ID with which a new stream would go on where this one is.
func (t *Stream) Position() string { return t.session.eventID(t.at) }

// Run sends events until ctx ends, the session is deleted, or the only turn has ended.
func (t *Stream) Run(ctx context.Context, send func(Event) error) error {
	t.send = send
	turnHints, stopTurns := backend.Subscribe(t.service.hints, layout.Session(t.session.UID), pollInterval)
	defer stopTurns()
	textHints, stopText := backend.Subscribe(t.service.hints, layout.Live(t.session.UID), pollInterval)
	defer stopText()
	for err := t.readTurns(ctx); ; {
		if err != nil || t.over {
			return err
		}
		select {
		case <-turnHints:
			err = t.readTurns(ctx)
		case <-textHints:
			err = t.sendLiveText(ctx)
		case <-ctx.Done():
			return nil
		}
	}
}

func (t *Stream) readTurns(ctx context.Context) error {
	before := t.current.version
	err := errand.Aside(func() (err error) {
		var more bool
		t.current, more, err = t.catchUp(ctx)
		t.over = !more
		return err
	})
	if err != nil || t.current.version == before {
		return err
	}
	// A hint of text may have come before the turn showed the epoch that it belongs to.
	return t.sendLiveText(ctx)
}

// followed is what it takes to follow a turn live. A stream holds it for long, and the whole record is large.
type followed struct {
	id, version   string
	number, epoch int64
	running       bool
}

// catchUp sends all that is committed. It returns the turn to follow live, if any, and whether more can come.
func (t *Stream) catchUp(ctx context.Context) (_ followed, more bool, err error) {
	for {
		if t.at.epoch == endEpoch && t.at.step >= stepAnnounced {
			t.at = cursor{turn: t.at.turn + 1}
		}
		if t.only != 0 && t.at.turn > t.only {
			return followed{}, false, nil
		}
		current, err := t.service.readTurn(ctx, t.session, t.at.turn)
		if err != nil {
			return followed{}, false, err
		}
		if !current.item.Exists() {
			owner, err := t.service.resources.Find(ctx, t.session.ref())
			return followed{}, owner.Live() && owner.Object.Metadata.UID == t.session.UID, err
		}
		current.Turn = t.service.show(ctx, current.Turn)
		if err := t.sendState(current); err != nil || !current.Phase.Ended() {
			running := current.Phase == api.Running
			return followed{current.ID, current.item.Version, current.Number, current.Epoch, running}, true, err
		}
	}
}

// sendState sends the events between the cursor and a turn's stored state, those
// of the phases that it has passed through unseen among them.
func (t *Stream) sendState(turn record) error {
	if err := t.announce(0, turn.during(api.Pending)); err != nil {
		return err
	}
	if turn.Epoch > 0 {
		if err := t.announce(turn.Epoch, turn.whileActive()); err != nil {
			return err
		}
	}
	if !turn.Phase.Ended() {
		return nil
	}
	// Text past the output's end, which only a foreign cursor can claim, is withdrawn like a failed turn's.
	if turn.Phase == api.Succeeded && t.at.epoch == turn.Epoch && t.at.offset() <= len(turn.Output) {
		if err := t.sendText(turn.ID, turn.Output[t.at.offset():]); err != nil {
			return err
		}
		t.at = cursor{turn: t.at.turn, epoch: endEpoch}
	}
	return t.announce(endEpoch, turn.Turn)
}

// announce moves the viewer into an epoch, unless it is there or further.
func (t *Stream) announce(epoch int64, turn api.Turn) error {
	if t.at.epoch > epoch || t.at.epoch == epoch && t.at.step >= stepAnnounced {
		return nil
	}
	if t.at.offset() > 0 {
		if err := t.emit(cursor{t.at.turn, epoch, stepBegun}, api.EventReset, api.Reset{Turn: turn.ID}); err != nil {
			return err
		}
	}
	return t.emit(cursor{t.at.turn, epoch, stepAnnounced}, api.EventTurn, turn)
}

func (r record) whileActive() api.Turn {
	if r.Phase == api.Waiting {
		return r.Turn
	}
	return r.during(api.Running)
}

// during returns the turn as it was in a phase before its end.
func (r record) during(phase api.Phase) api.Turn {
	if r.Phase == phase {
		return r.Turn
	}
	earlier := api.Turn{
		ID: r.ID, Agent: r.Agent, Phase: phase, Input: r.Input,
		CreatedAt: r.CreatedAt, CreatedBy: r.CreatedBy, TraceID: r.TraceID,
	}
	if phase == api.Running {
		earlier.StartedAt, earlier.Execution = r.StartedAt, r.Execution
	}
	return earlier
}

func (t *Stream) sendLiveText(ctx context.Context) error {
	turn := &t.current
	if !turn.running || turn.epoch != t.at.epoch {
		return nil
	}
	query := backend.Query{
		Partition: layout.Live(t.session.UID),
		Prefix:    layout.LivePrefix(turn.number, turn.epoch),
		After:     layout.LiveText(t.session.UID, turn.number, turn.epoch, t.at.offset()).Sort,
	}
	for item, err := range backend.Items(ctx, t.service.table, query) {
		if err != nil {
			return fmt.Errorf("read the live text of %s: %w", t.session.ref(), err)
		}
		next, err := decodeBatch(item)
		if err != nil {
			return err
		}
		if next.start > t.at.offset() {
			return nil // what lies between has expired; the commit will bring it
		}
		if err := t.sendText(turn.id, next.text[t.at.offset()-next.start:]); err != nil {
			return err
		}
	}
	return nil
}

func (t *Stream) sendText(turnID, text string) error {
	if text == "" {
		return nil
	}
	to := t.at
	to.step += int64(len(text))
	return t.emit(to, api.EventDelta, api.Delta{Turn: turnID, Text: text})
}

func (t *Stream) emit(to cursor, name string, data any) error {
	t.at = to
	return t.send(Event{ID: t.Position(), Name: name, Data: data})
}
