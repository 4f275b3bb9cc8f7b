package turn

import (
	"context"
	"fmt"
	"slices"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
)

// maxExaminedTurns bounds the work of a fork after a long row of turns that have failed.
const maxExaminedTurns = 10 * maxHistoryTurns

// maxOrigins bounds the head of a fork of a fork.
const maxOrigins = 20

// IsForkOf reports whether a session has its history from the one with that uid, directly or through other forks.
func (s *Service) IsForkOf(ctx context.Context, self api.Owner, uid string) (bool, error) {
	front, err := s.readHead(ctx, session{UID: self.UID})
	return slices.Contains(front.Origins, uid), err
}

// Fork creates a session that goes on from a turn of another. To do the same again does nothing.
func (s *Service) Fork(ctx context.Context, actor string, from api.Ref, id, name string) (resource.Record, error) {
	if err := kind.CheckName(name); err != nil {
		return resource.Record{}, problem.Invalid("name", "%v", err)
	}
	point := api.ForkPoint{Session: from.Name, Turn: id}
	_, last, err := s.findForkPoint(ctx, from.Namespace, point)
	if err != nil {
		return resource.Record{}, err
	}
	object := kind.NewObject(api.Sessions, from.Namespace, name, api.SessionSpec{Agent: last.Agent, ForkOf: &point})
	isThisFork := func(held resource.Record) error {
		if !slices.Equal(held.Object.Spec, object.Spec) {
			return problem.Conflict("%s already exists", object.Ref())
		}
		return nil
	}
	created, _, err := s.resources.Put(ctx, object, resource.PutOptions{Actor: actor, Permit: isThisFork})
	if err != nil {
		return created, err
	}
	return created, backend.Retry(ctx, func() error {
		front, err := s.readHead(ctx, sessionOf(created.Object))
		if err != nil || front.item.Exists() {
			return err
		}
		return s.copyHistory(ctx, sessionOf(created.Object), point)
	})
}

func (s *Service) findForkPoint(ctx context.Context, namespace string, point api.ForkPoint) (session, record, error) {
	of, err := s.find(ctx, api.Sessions.Ref(namespace, point.Session))
	if err != nil {
		return of, record{}, err
	}
	last, err := s.readTurnByID(ctx, of, point.Turn)
	if err == nil && !last.Phase.Ended() {
		err = problem.Conflict("turn %s of %s has not ended, so there is nothing to go on from", last.ID, of.ref())
	}
	return of, last, err
}

// copyHistory gives a new session its head, after the turns that this names. So it can be cut off and done again.
// It copies only what a model would be shown, which is why its cost does not grow with the age of the original.
func (s *Service) copyHistory(ctx context.Context, to session, point api.ForkPoint) error {
	from, last, err := s.findForkPoint(ctx, to.Namespace, point)
	if err != nil {
		return err
	}
	original, err := s.readHead(ctx, from)
	if err != nil {
		return err
	}
	front := head{
		Last: last.Number, Summarized: last.Summarized, Spilled: original.Spilled,
		Origins: append([]string{from.UID}, original.Origins[:min(len(original.Origins), maxOrigins-1)]...),
	}
	var numbers []int64
	var copies []backend.Item
	size := 0
	for stored, err := range s.turns(ctx, from, last.Number+1, true, maxHistoryTurns) {
		if err != nil {
			return err
		}
		if size += len(stored.item.Data); stored.Number <= last.Summarized || len(numbers) == maxHistoryTurns ||
			stored.Number < last.Number-maxExaminedTurns || size > maxHistoryBytes {
			break
		}
		if stored.isShownToModels() {
			numbers = append(numbers, stored.Number)
			copies = append(copies, backend.Item{Key: layout.Turn(to.UID, stored.Number), Data: stored.item.Data})
		}
	}
	for _, number := range slices.Backward(numbers) {
		front.remember(number)
	}
	if last.Summarized > 0 {
		item, err := s.table.Get(ctx, layout.Summary(from.UID, last.Summarized))
		if err != nil {
			return fmt.Errorf("read the summary of %s: %w", from.ref(), err)
		}
		copies = append(copies, backend.Item{Key: layout.Summary(to.UID, last.Summarized), Data: item.Data})
	}
	for batch := range slices.Chunk(copies, backend.MaxWriteOps/2) {
		if err := s.putMissing(ctx, to, batch); err != nil {
			return err
		}
	}
	// A deletion of the original may have taken turns away meanwhile.
	return s.table.Write(ctx, front.save(to),
		resource.StillLive(to.ref(), to.UID), resource.StillLive(from.ref(), from.UID))
}

func (s *Service) putMissing(ctx context.Context, of session, items []backend.Item) error {
	keys := make([]backend.Key, len(items))
	for i, item := range items {
		keys[i] = item.Key
	}
	stored, err := s.table.GetMany(ctx, keys)
	if err != nil {
		return fmt.Errorf("read the turns of %s: %w", of.ref(), err)
	}
	ops := []backend.Op{resource.StillLive(of.ref(), of.UID)}
	for i, item := range items {
		if !stored[i].Exists() {
			ops = append(ops, backend.Put(item).If(backend.Absent()))
		}
	}
	return s.table.Write(ctx, ops...)
}
