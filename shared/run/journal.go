package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/perchplane/perch/internal/wire"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/content"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/problem"
)

const maxDigestBytes = 256

// entry is a stored wire.Entry. The journal outlives the engine's record, as the log does.
type entry struct {
	wire.Entry
	// Replaces is the name that a declared Artifact takes when it is sealed.
	Replaces string `json:"replaces,omitempty"`
	// Server is that of a declared MachineAgent, whose enrollment a replay needs even after it is gone.
	Server string `json:"server,omitempty"`

	item backend.Item
}

func (d *Driver) entryKey(name string) backend.Key {
	return layout.RunItem(d.self.UID, layout.EntryPrefix, name)
}

func (s *Service) readEntry(ctx context.Context, runUID, name string) (entry, error) {
	if err := checkName("entry", name); err != nil {
		return entry{}, err
	}
	found, item, err := layout.Get[entry](ctx, s.table, layout.RunItem(runUID, layout.EntryPrefix, name))
	found.item = item
	return found, err
}

func (d *Driver) recording(written entry) backend.Op {
	return backend.Put(layout.Item(d.entryKey(written.Name), written)).If(backend.Unchanged(written.item))
}

// Journal implements wire.Journal.
func (d *Driver) Journal(ctx context.Context, request wire.JournalRequest) (wire.JournalPage, error) {
	if len(request.After) > backend.MaxSortKeyBytes {
		return wire.JournalPage{}, problem.Invalid("after", "is not the next of a page")
	}
	query := backend.Query{Partition: layout.Run(d.self.UID), Prefix: layout.EntryPrefix, After: request.After}
	items, err := d.table.Query(ctx, query)
	if err != nil {
		return wire.JournalPage{}, fmt.Errorf("read the journal of %s: %w", d.self.Ref, err)
	}
	page := wire.JournalPage{Entries: make([]wire.Entry, len(items.Items)), Next: items.Next}
	for i, item := range items.Items {
		if page.Entries[i], err = layout.Decode[wire.Entry](item); err != nil {
			return wire.JournalPage{}, err
		}
	}
	return page, nil
}

// Progress implements wire.Progress.
func (d *Driver) Progress(ctx context.Context, request wire.ProgressRequest) (api.None, error) {
	if err := checkProgress(request); err != nil {
		return api.None{}, err
	}
	// Nearly always the entries are new, which the write tests anyway.
	ops, err := d.planProgress(ctx, request, request.Entries)
	if err == nil && len(ops) > 0 && d.lease.TryWrite(ctx, ops) {
		return api.None{}, nil
	}
	return api.None{}, d.write(ctx, func() ([]backend.Op, error) {
		unrecorded, err := d.unrecorded(ctx, request.Entries)
		if err != nil {
			return nil, err
		}
		return d.planProgress(ctx, request, unrecorded)
	})
}

func (d *Driver) planProgress(
	ctx context.Context, request wire.ProgressRequest, entries []wire.Entry,
) (ops []backend.Op, err error) {
	log, err := d.readLog(ctx, d.self.UID)
	if err != nil || log.Epoch == d.lease.Epoch() && log.Sequence >= request.Sequence {
		return nil, err
	}
	if err := log.count(len(entries)); err != nil {
		return nil, err
	}
	for _, written := range entries {
		written.Failure = tidyFailure(written.Failure)
		ops = append(ops, d.recording(entry{Entry: written}))
	}
	activity, err := d.planActivity(ctx, request.Activity)
	log.Epoch, log.Sequence = d.lease.Epoch(), request.Sequence
	return slices.Concat(ops, activity, log.saving(request.Events...)), err
}

func checkProgress(request wire.ProgressRequest) error {
	var mistakes problem.Fields
	if request.Sequence < 1 {
		mistakes.Add("sequence", "must be at least 1")
	}
	if len(request.Entries) > wire.MaxBatchEntries {
		mistakes.Add("entries", "has %d entries; the limit is %d", len(request.Entries), wire.MaxBatchEntries)
	}
	for i, written := range request.Entries {
		mistakes.Check(fmt.Sprintf("entries[%d]", i), checkEntry(written))
	}
	mistakes.Check("", checkEvents(request.Events))
	return mistakes.Err()
}

func checkEntry(written wire.Entry) error {
	switch {
	case written.Resource != nil:
		return problem.Invalid("resource", "is set by Perch alone")
	case len(written.Digest) > maxDigestBytes:
		return problem.Invalid("digest", "has over %d bytes", maxDigestBytes)
	case len(written.Value) > wire.MaxInlineBytes:
		return problem.Invalid("value", "has %d bytes; the limit is %d", len(written.Value), wire.MaxInlineBytes)
	case written.Blob != nil && content.Check(*written.Blob, wire.MaxResultBytes) != nil:
		return content.Check(*written.Blob, wire.MaxResultBytes)
	}
	return checkName("name", written.Name)
}

// unrecorded returns the first entry of each name that the journal lacks.
func (d *Driver) unrecorded(ctx context.Context, entries []wire.Entry) (missing []wire.Entry, _ error) {
	keys := make([]backend.Key, len(entries))
	for i, written := range entries {
		keys[i] = d.entryKey(written.Name)
	}
	earlier, err := d.table.GetMany(ctx, keys)
	if err != nil {
		return nil, fmt.Errorf("read the journal of %s: %w", d.self.Ref, err)
	}
	seen := map[string]bool{}
	for i, written := range entries {
		if !earlier[i].Exists() && !seen[written.Name] {
			missing, seen[written.Name] = append(missing, written), true
		}
	}
	return missing, nil
}

func tidyFailure(failure *wire.Failure) *wire.Failure {
	if failure == nil {
		return nil
	}
	return &wire.Failure{Code: wire.Code(problem.Clip(string(failure.Code), 64)), Message: tidy(failure.Message)}
}

func (d *Driver) planActivity(ctx context.Context, activity *wire.Activity) ([]backend.Op, error) {
	if activity == nil {
		return nil, nil
	}
	run, _, err := d.open(ctx, d.self)
	phase, message := api.Running, problem.Clip(tidy(activity.Message), 1000)
	if activity.Waiting {
		phase = api.Waiting
	}
	if err != nil || run.Status.Phase == phase && run.Status.Message == message {
		return nil, err
	}
	run.Status.Phase, run.Status.Message = phase, message
	return []backend.Op{run.saving()}, nil
}

// StoreResult implements wire.StoreResult.
func (d *Driver) StoreResult(ctx context.Context, result wire.Content) (wire.Upload, error) {
	if err := content.Check(result, wire.MaxResultBytes); err != nil {
		return wire.Upload{}, err
	}
	// This is how the run's deletion finds the blob.
	marker := layout.Item(layout.RunItem(d.self.UID, layout.BlobPrefix, result.SHA256), result)
	if err := d.write(ctx, func() ([]backend.Op, error) { return []backend.Op{backend.Put(marker)}, nil }); err != nil {
		return wire.Upload{}, err
	}
	return d.content.Upload(ctx, layout.ResultBlob(d.self.UID, result.SHA256), result)
}

// LoadResult implements wire.LoadResult.
func (d *Driver) LoadResult(ctx context.Context, result wire.Content) (wire.Download, error) {
	if err := content.Check(result, wire.MaxResultBytes); err != nil {
		return wire.Download{}, err
	}
	return d.content.Download(ctx, layout.ResultBlob(d.self.UID, result.SHA256), result)
}
