// Package turn keeps sessions: it accepts their turns, runs them one at a time
// on the engine with their models and tools, and streams what they say.
//
// A session's head orders everything. Accepting, cancelling and ending a turn
// are all conditional on it, so a queued turn is never stranded and two never run at once.
package turn

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/usage"
)

// Service is the sessions of one backend. It does not authorize.
type Service struct {
	table     backend.Table
	hints     backend.Hints
	resources *resource.Store
	engine    *engine.Engine
	meter     usage.Meter
	staffing  staffing
}

// NewService returns a Service.
func NewService(ports backend.Backend, resources *resource.Store, work *engine.Engine) *Service {
	meter := usage.Meter{Table: ports.Core(), Resources: resources, Spread: ports.Spread}
	return &Service{table: ports.Core(), hints: ports.Hints, resources: resources, engine: work, meter: meter}
}

// session is one incarnation of a Session.
type session struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

func sessionOf(object api.Object) session {
	return session{Namespace: object.Metadata.Namespace, Name: object.Metadata.Name, UID: object.Metadata.UID}
}

func (s session) ref() api.Ref { return api.Sessions.Ref(s.Namespace, s.Name) }

func (s session) owner() api.Owner { return api.Owner{Ref: s.ref(), UID: s.UID} }

func (s *Service) find(ctx context.Context, ref api.Ref) (session, error) {
	record, err := s.resources.Get(ctx, ref)
	return sessionOf(record.Object), err
}

// subject is what the engine knows of a turn.
type subject struct {
	Session session `json:"session"`
	Number  int64   `json:"number"`
}

func (s session) work(number int64) *engine.Work {
	return &engine.Work{
		ID:      fmt.Sprintf("%s-%d", s.UID, number),
		Type:    backend.TurnType,
		Tenant:  s.Namespace,
		Subject: document.Marshal(subject{Session: s, Number: number}),

		WritesFirst: true,
	}
}

type record struct {
	api.Turn
	Number int64 `json:"number"`
	// Epoch rises, under the engine's fence, whenever the text streamed so far becomes void.
	// Live text is stored by epoch, so it needs no fence of its own.
	Epoch int64 `json:"epoch,omitempty"`
	// Traceparent is the span of the request that sent the turn.
	Traceparent string           `json:"traceparent,omitempty"`
	Attachments []api.Attachment `json:"attachments,omitempty"`
	Setup

	// These are kept while it is unfinished. Held is what it takes up of the caps on turns.
	Held     []backend.Key `json:"held,omitempty"`
	Steering []steer       `json:"steering,omitempty"`
	// Stint is what a worker is doing with it, and Waits are the spans of its time that the journal does not show.
	Stint *stint `json:"stint,omitempty"`
	Waits []wait `json:"waits,omitempty"`
	// Verdicts are by the id of their approval.
	Verdicts map[string]verdict `json:"verdicts,omitempty"`
	// Interrupted says that it was cancelled by the input of a later turn.
	Interrupted bool `json:"interrupted,omitempty"`

	// These are set at its end. Steps is all that was said between its input and its output, and Carry is the output's.
	Steps []model.Message `json:"steps,omitempty"`
	Carry *model.Carry    `json:"carry,omitempty"`
	// Timeline has all but its time in the queue.
	Timeline []api.Span `json:"timeline,omitempty"`
	// Summarized is the session's.
	Summarized int64 `json:"summarized,omitempty"`

	item backend.Item
}

func decodeTurn(item backend.Item) (record, error) {
	stored, err := layout.Decode[record](item)
	stored.item = item
	return stored, err
}

func (s *Service) readTurn(ctx context.Context, of session, number int64) (record, error) {
	item, err := s.table.Get(ctx, layout.Turn(of.UID, number))
	if err != nil {
		return record{}, fmt.Errorf("read turn %d of %s: %w", number, of.ref(), err)
	}
	return decodeTurn(item)
}

func (r record) save(of session) backend.Op {
	return backend.Put(layout.Item(layout.Turn(of.UID, r.Number), r)).If(backend.Unchanged(r.item))
}

// A turn's id is its number and a nonce, so that it can be found without an
// index and is never taken for a turn of an earlier session of the same name.
func turnID(number int64, nonce string) string { return fmt.Sprintf("%d-%s", number, nonce) }

// turnNumber is 0 for what is not an id.
func turnNumber(id string) int64 {
	digits, _, _ := strings.Cut(id, "-")
	number, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return 0
	}
	return number
}

func (s *Service) readTurnByID(ctx context.Context, of session, id string) (record, error) {
	if number := turnNumber(id); number > 0 {
		if stored, err := s.readTurn(ctx, of, number); err != nil || stored.ID == id {
			return stored, err
		}
	}
	return record{}, problem.New(http.StatusNotFound, "%s has no turn %q", of.ref(), problem.Clip(id, 80))
}

// Describe fills in the status of Sessions. It is read from their heads, so that a
// turn writes to no partition that the namespace's other sessions share.
func (s *Service) Describe(ctx context.Context, sessions []api.Object) error {
	keys := make([]backend.Key, len(sessions))
	for i, object := range sessions {
		keys[i] = layout.Head(object.Metadata.UID)
	}
	items, err := s.table.GetMany(ctx, keys)
	if err != nil {
		return fmt.Errorf("read the heads of sessions: %w", err)
	}
	for i, item := range items {
		stored, err := layout.Decode[head](item)
		if err != nil {
			return err
		}
		status := api.SessionStatus{
			Turns:        stored.Last,
			Unfinished:   int64(len(stored.Unfinished)),
			ActiveTurn:   stored.activeID(),
			LastError:    stored.LastError,
			Usage:        stored.Usage,
			LastActiveAt: stored.LastActiveAt,
		}
		if teardown := sessions[i].Status; teardown != nil {
			if err := json.Unmarshal(teardown, &status.Status); err != nil {
				return fmt.Errorf("decode the status of %s: %w", sessions[i].Ref(), err)
			}
		}
		sessions[i].Status = document.Marshal(status)
	}
	return nil
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
