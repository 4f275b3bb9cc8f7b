package run

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/resource"
)

// Await returns a run that has just been read once it has ended, or as it is when patience is closed.
func (s *Service) Await(ctx context.Context, read resource.Record, patience <-chan struct{}) (resource.Record, error) {
	uid := read.Object.Metadata.UID
	// The head of the log is smaller than the run, and is closed with its end.
	err := backend.Await(ctx, s.hints, layout.Log(uid), lookInterval, patience, func() (bool, error) {
		log, err := s.readLog(ctx, uid)
		return log.Closed, err
	})
	if err != nil {
		return read, err
	}
	return s.resources.Get(ctx, read.Object.Ref())
}

// Describe has the status of each run that no process drives say so. Silence writes nothing, so only a read can.
func (s *Service) Describe(ctx context.Context, objects []api.Object) error {
	for i, object := range objects {
		var spec api.RunSpec
		if err := document.Unmarshal(object.Spec, &spec); err != nil {
			return fmt.Errorf("decode the spec of %s: %w", object.Ref(), err)
		}
		if spec.Workflow != "" {
			continue
		}
		run, err := kind.Typed(api.Runs, object)
		if err != nil {
			return err
		}
		if run.Status.Phase.Ended() || run.Status.Version != "" {
			continue
		}
		vacancy, vacant, err := s.engine.Vacancy(ctx, run.Metadata.UID)
		if err != nil {
			return err
		}
		if vacant {
			run.Status.Message = fmt.Sprintf(
				"no process has driven it since %s; it fails at %s unless one is started with --id %s",
				vacancy.Since.UTC().Format(time.RFC3339), vacancy.Deadline.UTC().Format(time.RFC3339), run.Metadata.Name)
			objects[i].Status = document.Marshal(run.Status)
		}
	}
	return nil
}

// Position is the place of an event in a run's log. The zero Position is before the first.
type Position struct {
	batch int64
	index int
}

func (p Position) String() string { return fmt.Sprintf("%d-%d", p.batch, p.index) }

// ParsePosition reverses String. The empty text is the zero Position.
func ParsePosition(text string) (position Position, valid bool) {
	_, err := fmt.Sscanf(text, "%d-%d", &position.batch, &position.index)
	inRange := position.batch > 0 && position.batch < 1<<32 && position.index >= 0
	return position, text == "" || err == nil && inRange && position.String() == text
}

// Event is an event with its place.
type Event struct {
	api.RunEvent
	Position Position
}

// eventsAfter yields what the log holds now. If complete is set, the batch of after has been read to its end.
// It reads that many batches at a time, or with 0 as many as a page holds.
func (s *Service) eventsAfter(
	ctx context.Context, uid string, after Position, complete bool, batches int,
) iter.Seq2[Event, error] {
	next := max(after.batch, 1)
	if complete {
		next = after.batch + 1
	}
	query := backend.Query{
		Partition: layout.Log(uid), Prefix: layout.EventsPrefix, After: layout.Events(uid, next-1).Sort, Limit: batches,
	}
	return func(yield func(Event, error) bool) {
		for item, err := range backend.Items(ctx, s.table, query) {
			var batch []api.RunEvent
			if err == nil {
				batch, err = layout.Decode[[]api.RunEvent](item)
			}
			if err != nil {
				yield(Event{}, fmt.Errorf("read a run's log: %w", err))
				return
			}
			// A query can miss a batch that was written while it ran, and see the next.
			if item.Key != layout.Events(uid, next) {
				return
			}
			for index, event := range batch {
				if (next > after.batch || index > after.index) && !yield(Event{event, Position{next, index}}, nil) {
					return
				}
			}
			next++
		}
	}
}

// Log returns up to limit events after a position, and the position to go on from, or "" at the end so far.
func (s *Service) Log(ctx context.Context, ref api.Ref, after Position, limit int) ([]api.RunEvent, string, error) {
	run, err := s.resources.Get(ctx, ref)
	if err != nil {
		return nil, "", err
	}
	return pageOfEvents(s.eventsAfter(ctx, run.Object.Metadata.UID, after, false, limit+2), limit)
}

// LogBackward is Log from the newest event to the oldest. Here the zero Position is after the last.
func (s *Service) LogBackward(
	ctx context.Context, ref api.Ref, before Position, limit int,
) ([]api.RunEvent, string, error) {
	run, err := s.resources.Get(ctx, ref)
	if err != nil {
		return nil, "", err
	}
	return pageOfEvents(s.eventsBefore(ctx, run.Object.Metadata.UID, before, limit+2), limit)
}

func (s *Service) eventsBefore(ctx context.Context, uid string, before Position, batches int) iter.Seq2[Event, error] {
	query := backend.Query{Partition: layout.Log(uid), Prefix: layout.EventsPrefix, Descending: true, Limit: batches}
	if before.batch > 0 {
		query.After = layout.Events(uid, before.batch+1).Sort
	}
	return func(yield func(Event, error) bool) {
		for item, err := range backend.Items(ctx, s.table, query) {
			var number int64
			var batch []api.RunEvent
			if err == nil {
				number, err = strconv.ParseInt(strings.TrimPrefix(item.Key.Sort, layout.EventsPrefix), 10, 64)
			}
			if err == nil {
				batch, err = layout.Decode[[]api.RunEvent](item)
			}
			if err != nil {
				yield(Event{}, fmt.Errorf("read a run's log: %w", err))
				return
			}
			for index, event := range slices.Backward(batch) {
				if (number != before.batch || index < before.index) && !yield(Event{event, Position{number, index}}, nil) {
					return
				}
			}
		}
	}
}

func pageOfEvents(all iter.Seq2[Event, error], limit int) ([]api.RunEvent, string, error) {
	var after Position
	events, size := []api.RunEvent{}, 0
	for event, err := range all {
		if err != nil {
			return nil, "", err
		}
		// Half a page, since JSON can take six bytes for one of output.
		if len(events) == limit || size > backend.MaxPageBytes/2 {
			return events, after.String(), nil
		}
		events, after = append(events, event.RunEvent), event.Position
		size += len(event.Text) + len(event.Message)
	}
	return events, "", nil
}

// Follow sends the events after a position as they come, until the run or ctx has ended.
func (s *Service) Follow(ctx context.Context, uid string, after Position, send func(Event) error) error {
	complete := false
	return backend.Await(ctx, s.hints, layout.Log(uid), lookInterval, nil, func() (bool, error) {
		// The head is read first, so that all it counts can be read too.
		log, err := s.readLog(ctx, uid)
		if err != nil || complete && log.Batches <= after.batch {
			return log.Closed, err
		}
		for event, err := range s.eventsAfter(ctx, uid, after, complete, 0) {
			if err == nil {
				err = send(event)
			}
			if err != nil {
				return false, err
			}
			after = event.Position
		}
		complete = true
		return log.Closed, nil
	})
}
