package turn

import (
	"context"
	"errors"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
)

var errInUse = errors.New("the session is in use")

// IsBusy reports whether a session has a turn that has not ended.
func (s *Service) IsBusy(ctx context.Context, self api.Owner) (bool, error) {
	front, err := s.readHead(ctx, session{UID: self.UID})
	return front.active() != 0, err
}

// IsAtWork is IsBusy, but for a turn that waits for nothing but other work, such as a delegate's turn or a run.
func (s *Service) IsAtWork(ctx context.Context, self api.Owner) (bool, error) {
	of := session{UID: self.UID}
	front, err := s.readHead(ctx, of)
	if err != nil || !front.isBusy() {
		return false, err
	}
	active, err := s.readTurn(ctx, of, front.active())
	return active.Phase != api.Waiting || len(active.Approvals) > 0, err
}

// DeleteIfIdle deletes a Session in which nothing has happened since a time.
// The same write closes its head, so a turn that arrives meanwhile either saves the session or is refused.
func (s *Service) DeleteIfIdle(ctx context.Context, actor string, seen api.Object, since time.Time) error {
	of := sessionOf(seen)
	if seen.Metadata.CreationTimestamp.After(since) {
		return nil
	}
	_, err := s.resources.Delete(ctx, of.ref(), resource.DeleteOptions{
		Actor: actor,
		Provided: func(current resource.Record) ([]backend.Op, error) {
			front, err := s.readHead(ctx, of)
			if err != nil {
				return nil, err
			}
			edited := current.Object.Metadata.ResourceVersion != seen.Metadata.ResourceVersion
			if edited || front.active() != 0 || front.LastActiveAt.After(since) {
				return nil, errInUse
			}
			front.Closed = true
			return []backend.Op{front.save(of)}, nil
		},
	})
	if errors.Is(err, errInUse) || problem.Status(err) != 0 {
		return nil
	}
	return err
}
