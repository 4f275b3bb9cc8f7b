package controllers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/namespace"
	"github.com/perchplane/perch/shared/resource"
)

const (
	teardownPage        = 200
	teardownParallelism = 16
	// teardownRecheck is only a backstop: each removal wakes whoever waits for it.
	teardownRecheck = time.Minute
)

// errRemoved ends a pass whose resource is gone, and so has no status to write.
var errRemoved = errors.New("the resource is gone")

// holding lists one group of the resources that have to go before their holder can.
type holding struct {
	name string
	list func(ctx context.Context, after string, limit int) (records []resource.Record, next string, err error)
}

// teardownProgress is the checkpoint of a teardown. Nothing can be created
// under a resource that is being deleted, so what has been marked stays marked.
type teardownProgress struct {
	Stage string `json:"stage"`
	After string `json:"after,omitempty"`
	// Marked means that the deletion of the whole stage has begun.
	Marked bool `json:"marked,omitempty"`
}

// tearDown deletes what a resource holds, runs its finalizers and removes it.
// What it holds does the same first, so deletion runs deepest first.
func (r *Runtime) tearDown(ctx context.Context, pass *Pass) (Result, json.RawMessage, error) {
	object := &pass.record.Object
	result, err := r.empty(ctx, pass)
	if err != nil || result.Checkpoint != nil {
		return result, object.Status, err
	}
	for len(object.Metadata.Finalizers) > 0 {
		name := object.Metadata.Finalizers[0]
		finalize, known := r.finalizers[name]
		if !known {
			return Result{}, object.Status, fmt.Errorf("finalizer %s is unknown to this version of Perch", name)
		}
		err := finalize(ctx, *object)
		if pending, ok := errors.AsType[*NotYet](err); ok {
			return Result{Reason: "Deleting", Message: pending.Message, After: pending.After}, object.Status, nil
		}
		if err != nil {
			return Result{}, object.Status, fmt.Errorf("finalizer %s: %w", name, err)
		}
		object.Metadata.Finalizers = object.Metadata.Finalizers[1:]
	}
	if err := r.store.Remove(ctx, object.Ref(), object.Metadata.UID); err != nil {
		return Result{}, object.Status, err
	}
	return Result{}, nil, errRemoved
}

// empty returns a Result without a Checkpoint once the resource holds nothing.
func (r *Runtime) empty(ctx context.Context, pass *Pass) (Result, error) {
	var stored teardownProgress
	if err := pass.Restore(&stored); err != nil {
		return Result{}, err
	}
	if self := pass.Self(); self.Kind == api.Namespaces.Name {
		if err := r.store.CloseDoors(ctx, self.UID); err != nil {
			return Result{}, err
		}
	}
	for _, stage := range r.holdings(pass.record.Object) {
		progress := teardownProgress{Stage: stage.name}
		if stored.Stage == stage.name {
			progress = stored
		}
		if !progress.Marked {
			held, next, err := stage.list(ctx, progress.After, teardownPage)
			if err != nil {
				return Result{}, err
			}
			if len(held) == 0 && progress.After == "" && next == "" {
				continue
			}
			if err := r.deleteAll(ctx, pass, held); err != nil {
				return Result{}, err
			}
			if progress.After, progress.Marked = next, next == ""; !progress.Marked {
				return Result{Reason: "Deleting", Message: "deleting what it holds", Checkpoint: progress}, nil
			}
		}
		left, next, err := stage.list(ctx, "", 1)
		switch {
		case err != nil:
			return Result{}, err
		case len(left) > 0:
			message := fmt.Sprintf("waiting for %s to be gone", left[0].Object.Ref())
			return Result{Reason: "Deleting", Message: message, Checkpoint: progress, After: teardownRecheck}, nil
		case next != "":
			return Result{Checkpoint: progress}, nil // the first went while we looked, and more are left
		}
	}
	return Result{}, nil
}

// holdings orders a namespace's contents so that users go before what they use:
// its descendants, then its own kinds against the order of the catalogue.
func (r *Runtime) holdings(holder api.Object) []holding {
	if holder.Kind != api.Namespaces.Name {
		return []holding{r.ownedBy(holder.Metadata.UID)}
	}
	name := holder.Metadata.Name
	stages := []holding{r.members(resource.Collection{Kind: holder.Kind, Prefix: namespace.DescendantPrefix(name)})}
	for _, held := range slices.Backward(kind.All()) {
		if held.Namespaced() {
			stages = append(stages, r.members(resource.Collection{Kind: held.Name, Namespace: name}))
		}
	}
	return stages
}

func (r *Runtime) members(collection resource.Collection) holding {
	list := func(ctx context.Context, after string, limit int) ([]resource.Record, string, error) {
		page, err := r.store.List(ctx, collection, after, limit)
		return page.Records, page.Next, err
	}
	return holding{name: collection.Kind, list: list}
}

func (r *Runtime) ownedBy(uid string) holding {
	list := func(ctx context.Context, after string, limit int) ([]resource.Record, string, error) {
		return r.store.Owned(ctx, uid, after, limit)
	}
	return holding{name: "owned", list: list}
}

func (r *Runtime) deleteAll(ctx context.Context, pass *Pass, held []resource.Record) error {
	if len(held) == 0 {
		return nil
	}
	// Another process may have finished this teardown, and what was listed may be a successor's.
	holder, err := r.store.Find(ctx, pass.Self().Ref)
	if err != nil {
		return err
	}
	if holder.Object.Metadata.UID != pass.Self().UID {
		return errRemoved
	}
	var group errgroup.Group
	group.SetLimit(teardownParallelism)
	for _, record := range held {
		group.Go(func() error {
			return r.store.DeleteIf(ctx, record.Object.Ref(), func(current resource.Record) bool {
				// What a namespace holds cannot leave it, but what a resource owns may have got another owner since.
				held := pass.Self().Kind == api.Namespaces.Name || current.OwnedBy(pass.Self().UID)
				return held && current.Self() == record.Self()
			})
		})
	}
	return group.Wait()
}
