package resource

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/audit"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
)

// PutOptions qualify a Put.
type PutOptions struct {
	// Actor, unless empty, is the caller to whom the audit trail puts the change down.
	Actor string
	// DryRun does all but write.
	DryRun bool
	// CreateOnly makes an existing resource a conflict, and UpdateOnly a missing one an error.
	CreateOnly, UpdateOnly bool
	// LikelyNew has it tried as a creation before anything is read, which costs a refused write if it is wrong.
	LikelyNew bool
	// Owner is the resource on whose behalf the write is made. It owns what
	// is created, and a resource that it does not own is a conflict.
	Owner *api.Owner
	// Private is stored with a resource that is created.
	Private []byte
	// Status, unless nil, is the first status of a resource that is created.
	Status any
	// ExpiresAt, unless zero, is when a resource that is created is deleted.
	ExpiresAt time.Time
	// Along returns more writes for the transaction that creates a resource.
	Along func(created Record) []backend.Op
	// Provided is Along for writes that rest on what it reads. It is called for each try, and may refuse.
	Provided func() ([]backend.Op, error)
	// Labels, unless nil, are those of a resource that is created, in place of the object's.
	Labels map[string]string
	// Permit may refuse the write in view of the existing resource.
	Permit func(existing Record) error
}

const (
	versionLength = 12
	// earlierVersions is how many edits by others may pass before a writer without receipts loses sight of its own.
	earlierVersions = 8
)

// Put creates a resource or replaces its spec, labels and annotations.
// The object must be as kind.Decode or kind.NewObject returns it.
func (s *Store) Put(ctx context.Context, object api.Object, options PutOptions) (Record, api.Outcome, error) {
	if options.Owner != nil && !kind.Named(options.Owner.Kind).Owns {
		return Record{}, "", fmt.Errorf("%s is not of a kind that owns resources", options.Owner.Ref)
	}
	p := putting{Store: s, object: object, options: options, version: NewID(versionLength)}
	// Whatever keeps this from working, the usual way meets it too, or sees that the write got through.
	guessed := options.LikelyNew && !options.DryRun && p.over(ctx, Record{}) == nil
	if !guessed {
		if err := backend.Retry(ctx, func() error { return p.try(ctx) }); err != nil {
			return Record{}, "", err
		}
	}
	return p.planned.result, p.planned.outcome, nil
}

// putting is the state of one Put across its tries.
type putting struct {
	*Store
	object  api.Object
	options PutOptions
	version string
	planned edit
	tried   receipts
}

func (p *putting) try(ctx context.Context) error {
	current, err := p.Find(ctx, p.object.Ref())
	if err != nil {
		return err
	}
	if len(p.planned.ops) == 0 {
		return p.over(ctx, current)
	}
	done, err := p.wasWritten(ctx, p.object.Ref(), current, p.version, p.tried)
	switch {
	case err != nil:
		return err
	case !done:
		return p.over(ctx, current)
	case current.Self() != p.planned.result.Self() && slices.Contains(current.versions(), p.version):
		p.planned.result = current // an earlier try has landed late, with a uid of its own
	}
	return nil
}

// over writes on condition that the resource is as current has it.
func (p *putting) over(ctx context.Context, current Record) (err error) {
	action := api.AuditUpdate
	if current.Exists() {
		p.planned, err = p.planUpdate(ctx, current, p.object, p.version, p.options)
	} else {
		p.planned, err = p.planCreate(ctx, p.object, p.version, p.options)
		action = api.AuditCreate
	}
	if err != nil || p.options.DryRun || p.planned.outcome == api.Unchanged {
		return err
	}
	entries := p.tried.keep(audited(ctx, p.options.Actor, action, p.planned.result))
	return p.table.Write(ctx, append(entries, p.planned.ops...)...)
}

func audited(ctx context.Context, actor string, action api.AuditAction, changed Record) []backend.Op {
	if actor == "" {
		return nil
	}
	return []backend.Op{audit.Entry(ctx, actor, action, changed.Object)}
}

// wasWritten finds out whether a write that reported an error got through, even if the resource has moved on since.
func (s *Store) wasWritten(
	ctx context.Context, ref api.Ref, current Record, version string, tried receipts,
) (bool, error) {
	if len(tried) > 0 {
		return tried.anyWritten(ctx, s.table)
	}
	if current.Exists() {
		return slices.Contains(current.versions(), version), nil
	}
	gone, _, err := layout.Get[tombstone](ctx, s.table, layout.Tombstone(ref))
	return slices.Contains(gone.Versions, version), err
}

// PlanCreate returns the writes of a Put that creates a resource, for a transaction of the caller's.
func (s *Store) PlanCreate(ctx context.Context, object api.Object, options PutOptions) (Record, []backend.Op, error) {
	planned, err := s.planCreate(ctx, object, NewID(versionLength), options)
	if err != nil {
		return Record{}, nil, err
	}
	return planned.result, append(audited(ctx, options.Actor, api.AuditCreate, planned.result), planned.ops...), nil
}
