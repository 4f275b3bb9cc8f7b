package resource

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/namespace"
)

// Lookup reads resources, giving the zero Record for those that do not exist.
// A controller's Lookup also arranges for it to be woken when any of them changes.
type Lookup func(ctx context.Context, refs ...api.Ref) ([]Record, error)

// Unmet is an error that only a change to some resource can mend.
type Unmet struct {
	// Reason and Message are as in api.Condition.
	Reason  string
	Message string
}

func (u *Unmet) Error() string { return u.Message }

// Unmetf returns an *Unmet.
func Unmetf(reason, format string, args ...any) error {
	return &Unmet{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Resolve follows a reference that a resource in ref.Namespace holds.
//
// The nearest resource of that name decides. In an ancestor it must be of a
// shareable kind and be shared. A resource that is being deleted counts as gone.
func Resolve(ctx context.Context, lookup Lookup, ref api.Ref) (Record, error) {
	candidates := []api.Ref{ref}
	if kind.Named(ref.Kind).Shareable {
		for _, ancestor := range namespace.Lineage(namespace.Parent(ref.Namespace)) {
			candidates = append(candidates, api.Ref{Kind: ref.Kind, Namespace: ancestor, Name: ref.Name})
		}
	}
	records, err := lookup(ctx, candidates...)
	if err != nil {
		return Record{}, err
	}
	for distance, record := range records {
		if !record.Live() {
			continue
		}
		if distance > 0 && !isShared(record) {
			return Record{}, Unmetf(ref.Kind+"NotShared", "%s does not say shared: true, so namespace %s cannot use it",
				record.Object.Ref(), ref.Namespace)
		}
		return record, nil
	}
	missing := fmt.Sprintf("%s %q does not exist in namespace %s", ref.Kind, ref.Name, ref.Namespace)
	if len(candidates) > 1 {
		missing += " or its ancestors"
	}
	return Record{}, Unmetf(ref.Kind+"NotFound", "%s", missing)
}

// ResolveTyped is Resolve for a kind that is known at compile time.
func ResolveTyped[Spec, Status any](
	ctx context.Context, lookup Lookup, of api.Kind[Spec, Status], from, name string,
) (api.Resource[Spec, Status], error) {
	record, err := Resolve(ctx, lookup, of.Ref(from, name))
	if err != nil {
		return api.Resource[Spec, Status]{}, err
	}
	return kind.Typed(of, record.Object)
}

func isShared(record Record) bool {
	var spec struct {
		Shared bool `json:"shared"`
	}
	return json.Unmarshal(record.Object.Spec, &spec) == nil && spec.Shared
}
