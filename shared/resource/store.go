// Package resource stores resources and keeps the rules of their envelope.
//
// Every edit writes, in the same transaction, a task for each thing that must
// follow from it. The controllers carry those tasks out.
package resource

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/namespace"
	"github.com/perchplane/perch/shared/problem"
)

// Store reads and writes resources. It does not authorize, and takes only valid names.
type Store struct {
	table backend.Table
	hints backend.Hints
	keys  backend.Keys
	// Admission, unless nil, is set before the Store is used.
	Admission Admission
	// OnRemoval, unless nil, is set then too. It returns more writes for the transaction that removes a resource.
	OnRemoval func(ctx context.Context, gone Record) ([]backend.Op, error)
}

// Admission counts the resources that are created, and may refuse them.
type Admission interface {
	// AdmitResource returns writes for the transaction that creates a resource, and what that then holds.
	AdmitResource(ctx context.Context, ref api.Ref, actor string) (ops []backend.Op, held []backend.Key, err error)
	// Release returns writes for the transaction that removes it.
	Release(ctx context.Context, held []backend.Key) ([]backend.Op, error)
}

// NewStore returns a Store on a backend.
func NewStore(ports backend.Backend) *Store {
	return &Store{table: ports.Core(), hints: ports.Hints, keys: ports.Keys}
}

// Record is a stored resource, with what Perch keeps beside it and never shows.
// The zero Record stands for a resource that does not exist.
type Record struct {
	Object api.Object `json:"object"`
	// Created is more exact than the creationTimestamp.
	Created time.Time `json:"created"`
	// Private is a Secret's sealed values, the hash of a key, or the work that waits for a Run.
	Private []byte `json:"private,omitempty"`
	// Held is what the Admission has set aside for it.
	Held []backend.Key `json:"held,omitempty"`
	// Earlier holds the last few resourceVersions, by which a writer that lost its reply finds its edit.
	Earlier []string `json:"earlier,omitempty"`

	// Observation changes with each write of status or of the two fields below.
	Observation string `json:"observation,omitempty"`
	// Dependencies are where this resource may be entered as a dependent.
	Dependencies []api.Ref `json:"dependencies,omitempty"`
	// Checkpoint is where unfinished reconciliation or teardown goes on.
	Checkpoint json.RawMessage `json:"checkpoint,omitempty"`

	// Memo is what a controller has noted with Intend or Remember.
	Memo json.RawMessage `json:"memo,omitempty"`

	item backend.Item
}

// Exists tells a stored resource from the zero Record.
func (r Record) Exists() bool { return r.Object.Metadata.UID != "" }

// Live reports whether the resource exists and is not being deleted.
func (r Record) Live() bool { return r.Exists() && !r.Object.Metadata.Deleting() }

// OwnedBy reports whether the resource belongs to the one with that uid.
func (r Record) OwnedBy(uid string) bool {
	return r.Object.Metadata.Owner != nil && r.Object.Metadata.Owner.UID == uid
}

// SameAs reports whether nothing was written to the resource between two reads of it.
func (r Record) SameAs(other Record) bool { return r.item.Version == other.item.Version }

// StillLive makes a write depend on the resource being the same one, and not being deleted.
func StillLive(ref api.Ref, uid string) backend.Op {
	return backend.Check(layout.Resource(ref), backend.Guarded(uid))
}

// replacing returns the write that stores r in place of read. Watchers are told if visible is set.
func (r Record) replacing(read Record, visible bool) backend.Op {
	ref := r.Object.Ref()
	item := layout.Item(layout.Resource(ref), r)
	item.Changed = read.item.Changed
	if visible {
		item.Changed = layout.Changed(ref.Namespace, ref.Kind, time.Now())
	}
	if r.Live() {
		item.Guard = r.Object.Metadata.UID
	}
	return backend.Put(item).If(backend.Unchanged(read.item))
}

func decodeRecord(item backend.Item) (Record, error) {
	record, err := layout.Decode[Record](item)
	record.item = item
	return record, err
}

// Find returns the resource, or the zero Record.
func (s *Store) Find(ctx context.Context, ref api.Ref) (Record, error) {
	item, err := s.table.Get(ctx, layout.Resource(ref))
	if err != nil {
		return Record{}, fmt.Errorf("read %s: %w", ref, err)
	}
	return decodeRecord(item)
}

// FindAll is Find for several resources. It is a Lookup.
func (s *Store) FindAll(ctx context.Context, refs ...api.Ref) ([]Record, error) {
	keys := make([]backend.Key, len(refs))
	for i, ref := range refs {
		keys[i] = layout.Resource(ref)
	}
	items, err := s.table.GetMany(ctx, keys)
	if err != nil {
		return nil, fmt.Errorf("read %d resources: %w", len(refs), err)
	}
	records := make([]Record, len(items))
	for i, item := range items {
		if records[i], err = decodeRecord(item); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Get returns the resource, or a problem that says it does not exist.
func (s *Store) Get(ctx context.Context, ref api.Ref) (Record, error) {
	record, err := s.Find(ctx, ref)
	if err == nil && !record.Exists() {
		err = problem.NotFound(ref)
	}
	return record, err
}

// Container returns the name of the namespace that holds a resource; for a Namespace, its parent.
func Container(ref api.Ref) string {
	if ref.Kind == api.Namespaces.Name {
		return namespace.Parent(ref.Name)
	}
	return ref.Namespace
}

// NamespaceRef returns the address of a Namespace.
func NamespaceRef(name string) api.Ref { return api.Namespaces.Ref(namespace.Root, name) }

// Prepare makes a backend ready for use. It refuses data of a later format, and is safe to repeat.
func (s *Store) Prepare(ctx context.Context) error {
	if err := layout.EnsureFormat(ctx, s.table); err != nil {
		return err
	}
	if err := s.EnsureNamespaces(ctx, api.DefaultNamespace, api.SystemNamespace); err != nil {
		return fmt.Errorf("create the first namespaces: %w", err)
	}
	return nil
}

// EnsureNamespaces creates those of the namespaces that do not exist.
func (s *Store) EnsureNamespaces(ctx context.Context, names ...string) error {
	for _, name := range names {
		object := kind.NewObject(api.Namespaces, namespace.Root, name, api.None{})
		_, _, err := s.Put(ctx, object, PutOptions{CreateOnly: true})
		if err != nil && problem.Status(err) == 0 {
			return err
		}
	}
	return nil
}

// NewID returns a random identifier of that many lower-case letters and digits, at most 26.
func NewID(length int) string { return strings.ToLower(rand.Text()[:length]) }

// newUID begins with the time, so that the items of new resources share pages in a table that is one B-tree.
// DynamoDB hashes its partitions, and does not mind. The rest is 85 random bits.
func newUID() string {
	const timeDigits, randomLength = 9, 17
	return fmt.Sprintf("%0*s%s", timeDigits, strconv.FormatInt(time.Now().UnixMilli(), 32), NewID(randomLength))
}

// Mark returns some random characters of a uid, which tell a resource from an earlier one of its name.
func Mark(uid string, length int) string { return uid[len(uid)-length:] }

// Timestamp is the present, as resources record it.
func Timestamp() time.Time { return time.Now().UTC().Truncate(time.Second) }
