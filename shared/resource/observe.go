package resource

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
)

// Observation is the result of one TaskReconcile.
type Observation struct {
	Status     json.RawMessage
	Checkpoint json.RawMessage
	// Finalizers are those that have yet to succeed.
	Finalizers []string
	// Dependencies are all that the attempt passed to Depend.
	Dependencies []api.Ref
	// Next, unless zero, is when to run again without being woken.
	Next time.Time
	// Failed counts the attempt towards the task's Failures.
	Failed bool
}

// Observe stores what was observed of the resource as seen, and closes or postpones the task, in one write.
//
// An edit in the meantime is kept and leaves the task due. If another attempt
// has stored its observation in the meantime, there is no telling which is
// newer, so this one is dropped and the task runs once more.
func (s *Store) Observe(ctx context.Context, task Task, seen Record, observed Observation) error {
	ref, uid := seen.Object.Ref(), seen.Object.Metadata.UID
	stamp := NewID(versionLength)
	current, undisturbed, firstTry := seen, true, true
	return backend.Retry(ctx, func() (err error) {
		if !firstTry {
			if current, err = s.Find(ctx, ref); err != nil {
				return err
			}
			stored, _, err := s.DueTask(ctx, task.item.Key)
			// An attempt at the very same task has settled it. Waking it again would undo its back-off.
			if err != nil || stored.Follows == task.item.Version {
				return err
			}
			undisturbed = stored.item.Version == task.item.Version &&
				current.Object.Metadata.ResourceVersion == seen.Object.Metadata.ResourceVersion
		}
		firstTry = false
		switch {
		case current.Object.Metadata.UID != uid:
			return s.withdraw(ctx, uid, observed.Dependencies)
		case current.Observation == stamp:
			return nil
		case current.Observation != seen.Observation:
			observed.Status, observed.Checkpoint = current.Object.Status, current.Checkpoint
			observed.Finalizers, undisturbed = current.Object.Metadata.Finalizers, false
		}
		return s.table.Write(ctx, observed.ops(task, current, stamp, undisturbed)...)
	})
}

func (o Observation) ops(task Task, current Record, stamp string, undisturbed bool) []backend.Op {
	ops := []backend.Op{wake(task.Ref)}
	if undisturbed {
		ops[0] = o.settling(task)
	}
	updated := current
	updated.Dependencies = slices.Clone(o.Dependencies)
	for _, target := range without(current.Dependencies, o.Dependencies) {
		// After a wake-up another attempt may be relying on the entry. A failed one did not get far enough to know.
		if !undisturbed || o.Failed || len(ops) >= maxWithdrawals {
			updated.Dependencies = append(updated.Dependencies, target)
		} else {
			ops = append(ops, withdrawal(target, current.Object.Metadata.UID))
		}
	}
	statusChanged := !bytes.Equal(o.Status, current.Object.Status)
	visible := statusChanged || !slices.Equal(o.Finalizers, current.Object.Metadata.Finalizers)
	sameDependencies := slices.Equal(updated.Dependencies, current.Dependencies)
	if !visible && sameDependencies && bytes.Equal(o.Checkpoint, current.Checkpoint) {
		return ops
	}
	updated.Observation, updated.Checkpoint = stamp, o.Checkpoint
	updated.Object.Status, updated.Object.Metadata.Finalizers = o.Status, o.Finalizers
	if statusChanged {
		ops = append(ops, wakeOwner(current)...)
	}
	return append(ops, updated.replacing(current, visible))
}

// maxWithdrawals leaves room in the write for the resource, its copies and its owner's wake-up.
const maxWithdrawals = backend.MaxWriteOps - 2 - layout.Copies

func (o Observation) settling(task Task) backend.Op {
	if o.Next.IsZero() {
		return task.closing()
	}
	next := Task{Type: task.Type, Ref: task.Ref, Resumed: true, Follows: task.item.Version}
	if o.Failed {
		next.Failures, next.Resumed = task.Failures+1, task.Resumed
	}
	return next.dueAt(o.Next).If(backend.Unchanged(task.item))
}

func without(refs, unwanted []api.Ref) []api.Ref {
	drop := make(map[api.Ref]bool, len(unwanted))
	for _, ref := range unwanted {
		drop[ref] = true
	}
	return slices.DeleteFunc(slices.Clone(refs), func(ref api.Ref) bool { return drop[ref] })
}
