package connector

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
)

const (
	// memory is how long a copy of an event is recognised, and a conversation is kept in order.
	memory          = 30 * 24 * time.Hour
	maxMessageBytes = 2000
)

// delivery is a Delivery as it was read. The zero value stands for none.
type delivery struct {
	api.Delivery
	record resource.Record
	// route is a copy of the one that has taken an event, so that an edit cannot make a repeated step do something else.
	route api.ConnectorRoute
}

func (s *Service) read(ctx context.Context, namespace, name string) (delivery, error) {
	record, err := s.resources.Find(ctx, api.Deliveries.Ref(namespace, name))
	if err != nil {
		return delivery{}, err
	}
	read := delivery{record: record}
	if read.Delivery, err = kind.Typed(api.Deliveries, record.Object); err != nil || record.Private == nil {
		return read, err
	}
	if err := json.Unmarshal(record.Private, &read.route); err != nil {
		return read, fmt.Errorf("decode the route of %s: %w", read.Ref(), err)
	}
	return read, nil
}

func (d *delivery) enter(phase api.DeliveryPhase, message string) {
	d.Status.Phase, d.Status.Message = phase, problem.Clip(message, maxMessageBytes)
	d.Status.NextAttemptAt, d.Status.EndedAt = time.Time{}, time.Time{}
	if phase.Ended() {
		d.Status.EndedAt = resource.Timestamp()
	}
}

// parts returns what is stored of d besides its spec. The Ready condition and a label follow the phase.
func (d delivery) parts() (status api.DeliveryStatus, labels map[string]string, route []byte) {
	status = d.Status
	status.ObservedGeneration = 1
	delivered := status.Phase == api.DeliveryDelivered
	status.Conditions = resource.Conditions(status.Status, delivered, string(status.Phase), status.Message)
	labels = map[string]string{
		api.LabelConnector: d.Spec.Connector, api.LabelDirection: "outbound", api.LabelPhase: string(status.Phase),
	}
	if d.Spec.Event != nil {
		labels[api.LabelDirection], route = "inbound", document.Marshal(d.route)
	}
	return status, labels, route
}

// errOvertaken means that another process has changed or deleted a Delivery since it was read.
var errOvertaken = errors.New("the Delivery has changed")

// save stores d unless another process has taken it forward, and then reads it back. So of two that
// begin an attempt only one goes on, and a write that got through in spite of its error is recognised.
func (s *Service) save(ctx context.Context, d *delivery, along ...backend.Op) error {
	before, err := kind.Typed(api.Deliveries, d.record.Object)
	if err != nil {
		return err
	}
	status, labels, route := d.parts()
	current, stamp := d.record, resource.NewID(12)
	return backend.Retry(ctx, func() error {
		next := current.WithStatus(status)
		next.Observation, next.Private, next.Object.Metadata.Labels = stamp, route, labels
		written := s.table.Write(ctx, append([]backend.Op{next.Saving()}, along...)...)
		if written != nil && !backend.Transient(written) {
			return written
		}
		stored, err := s.read(ctx, d.Metadata.Namespace, d.Metadata.Name)
		switch current = stored.record; {
		case err != nil:
			return err
		case !current.Exists():
			return errOvertaken
		case current.Observation == stamp || written == nil && sameProgress(stored.Status, status):
			*d = stored
			return nil
		case !sameProgress(stored.Status, before.Status) || written == nil:
			return errOvertaken
		}
		return written
	})
}

func sameProgress(a, b api.DeliveryStatus) bool {
	return a.Phase == b.Phase && a.Attempts == b.Attempts && a.Retries == b.Retries
}

// newName sorts by time, to the millisecond.
func newName() string {
	return strings.Replace(time.Now().UTC().Format("20060102-150405.000"), ".", "-", 1) + resource.NewID(6)
}

// filing says how a new Delivery is filed with its Connector.
type filing struct {
	// identity is the same for all copies of it.
	identity string
	// lane, unless empty, is the same for those that keep their order.
	lane string
}

// create stores a Delivery unless a copy of it has been, and returns the name of the one that is.
func (s *Service) create(
	ctx context.Context, of api.Connector, draft delivery, filed filing,
) (name string, duplicate bool, err error) {
	draft.Metadata.Name, draft.Spec.Connector = newName(), of.Metadata.Name
	seen := layout.Seen(of.Metadata.UID, filed.identity)
	name, err = backend.RetryValue(ctx, func() (string, error) {
		if earlier, item, err := layout.Get[string](ctx, s.table, seen); err != nil || item.Exists() {
			return earlier, err
		}
		ops, err := s.planCreate(ctx, of, draft, filed.lane)
		if err != nil {
			return "", err
		}
		ops = append(ops, naming(seen, draft.Metadata.Name).If(backend.Absent()))
		return draft.Metadata.Name, s.table.Write(ctx, ops...)
	})
	return name, name != draft.Metadata.Name, err
}

func (s *Service) planCreate(ctx context.Context, of api.Connector, draft delivery, lane string) ([]backend.Op, error) {
	namespace := of.Metadata.Namespace
	var queueing []backend.Op
	if lane != "" {
		key := layout.Lane(of.Metadata.UID, lane)
		last, item, err := layout.Get[string](ctx, s.table, key)
		if err != nil {
			return nil, err
		}
		queueing = append(queueing, naming(key, draft.Metadata.Name).If(backend.Unchanged(item)))
		if draft.Spec.After = last; last != "" {
			queueing = append(queueing, naming(layout.Follower(namespace, last), draft.Metadata.Name))
		}
	}
	status, labels, route := draft.parts()
	object := kind.NewObject(api.Deliveries, namespace, draft.Metadata.Name, draft.Spec)
	object.Metadata.Labels = labels
	_, ops, err := s.resources.PlanCreate(ctx, object, resource.PutOptions{Status: status, Private: route})
	return append(ops, queueing...), err
}

// naming returns the write of an item that points to a Delivery for a while.
func naming(key backend.Key, delivery string) backend.Op {
	item := layout.Item(key, delivery)
	item.ExpiresAt = time.Now().Add(memory)
	return backend.Put(item)
}
