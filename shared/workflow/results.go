package workflow

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/expr"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/workflow/graph"
)

// A save has room for the results of this many steps, and is made once they have this many bytes.
const (
	maxUnsavedSteps = 40
	maxUnsavedBytes = 1 << 20
)

// batch holds results of one step, by the index of their item.
type batch map[int]json.RawMessage

// results are those of a run's steps.
type results struct {
	table        backend.Table
	uid          string
	unsaved      map[string]batch
	unsavedBytes int
	// ready has those of ended steps that have been read, as expressions take them.
	ready map[string]any
}

func newResults(table backend.Table, runUID string) *results {
	return &results{table: table, uid: runUID, unsaved: map[string]batch{}, ready: map[string]any{}}
}

func (r *results) add(step string, index int, result json.RawMessage) {
	if r.unsaved[step] == nil {
		r.unsaved[step] = batch{}
	}
	r.unsaved[step][index] = result
	r.unsavedBytes += len(result)
}

// full says that no more may be added before a save.
func (r *results) full() bool {
	return len(r.unsaved) >= maxUnsavedSteps || r.unsavedBytes >= maxUnsavedBytes
}

func (r *results) saving(number int64) (ops []backend.Op) {
	for step, added := range r.unsaved {
		ops = append(ops, backend.Put(layout.Item(layout.Output(r.uid, step, number), added)).If(backend.Absent()))
	}
	return ops
}

func (r *results) saved() {
	clear(r.unsaved)
	r.unsavedBytes = 0
}

// of returns the result of a step that has ended. An item that has none is null.
func (r *results) of(ctx context.Context, step *graph.Step, ended *progress) (any, error) {
	if result, known := r.ready[step.ID]; known || ended.Items == 0 && ended.Error != "" || ended.Skipped {
		return result, nil
	}
	all := batch{}
	if maps.Copy(all, r.unsaved[step.ID]); len(all) < ended.Items {
		query := backend.Query{Partition: layout.Run(r.uid), Prefix: layout.OutputPrefix(step.ID)}
		for item, err := range backend.Items(ctx, r.table, query) {
			if err == nil {
				err = json.Unmarshal(item.Data, &all)
			}
			if err != nil {
				return nil, fmt.Errorf("read the result of step %s: %w", step.ID, err)
			}
		}
	}
	list := make([]any, ended.Items)
	for index, result := range all {
		list[index] = expr.Value(document.ParseValid(result))
	}
	if r.ready[step.ID] = list; step.ForEach == nil {
		r.ready[step.ID] = list[0]
	}
	return r.ready[step.ID], nil
}
