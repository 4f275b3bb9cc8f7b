package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"

	"github.com/perchplane/perch/sdk/api"
)

// Collection is the resources of one kind in one namespace.
type Collection[Spec, Status any] struct {
	client    *Client
	kind      api.Kind[Spec, Status]
	namespace string
}

// For returns the resources of a kind in a namespace. For [api.Namespaces] the
// namespace is ignored: the collection holds all that the caller may see, by their full names.
//
// A kind that is known only at run time is an api.Kind[json.RawMessage, json.RawMessage],
// whose resources are [api.Object] values.
func For[Spec, Status any](c *Client, kind api.Kind[Spec, Status], namespace string) Collection[Spec, Status] {
	if kind.Plural == api.Namespaces.Plural {
		namespace = ""
	}
	return Collection[Spec, Status]{client: c, kind: kind, namespace: namespace}
}

// path returns the segments of a route in the collection's namespace.
func (c Collection[Spec, Status]) path(segments ...string) []string {
	if c.kind.Plural == api.Namespaces.Plural {
		return segments
	}
	return append([]string{api.Namespaces.Plural, c.namespace}, segments...)
}

// Get returns one resource.
func (c Collection[Spec, Status]) Get(ctx context.Context, name string) (api.Resource[Spec, Status], error) {
	var resource api.Resource[Spec, Status]
	_, err := c.client.call(ctx, request{method: http.MethodGet, path: c.path(c.kind.Plural, name)}, &resource)
	return resource, err
}

// Put creates or replaces a resource and returns it as stored. It fills in APIVersion and Kind.
// With Metadata.ResourceVersion set, it fails with status 409 if someone else has edited the resource since.
//
// When a reply is lost, Put tries again. Without a ResourceVersion the outcome is that of the last
// attempt, and so may be [api.Unchanged]. With one, Put never reports a conflict with its own
// write: it succeeds if what it sent is stored, and otherwise fails with [ErrOutcomeUnknown].
func (c Collection[Spec, Status]) Put(
	ctx context.Context, resource api.Resource[Spec, Status], options ...WriteOption,
) (api.Resource[Spec, Status], api.Outcome, error) {
	resource.APIVersion = cmp.Or(resource.APIVersion, api.Version)
	resource.Kind = cmp.Or(resource.Kind, c.kind.Name)
	var stored api.Resource[Spec, Status]
	settings := apply(options)
	answer, err := c.client.call(ctx, request{
		method: http.MethodPut,
		path:   c.path(c.kind.Plural, resource.Metadata.Name),
		query:  settings.query(),
		body:   resource,
	}, &stored)
	guarded := resource.Metadata.ResourceVersion != "" && !settings.dryRun
	if guarded && answer.inDoubt && StatusOf(err) == http.StatusConflict {
		return c.settle(ctx, resource)
	}
	return stored, api.Outcome(answer.header.Get(api.HeaderOutcome)), err
}

// settle finds out whether a conflict was with the caller's own earlier attempt.
// Only the server can compare: it alone knows a spec's stored form and a Secret's values.
func (c Collection[Spec, Status]) settle(
	ctx context.Context, resource api.Resource[Spec, Status],
) (api.Resource[Spec, Status], api.Outcome, error) {
	resource.Metadata.ResourceVersion = ""
	stored, outcome, err := c.Put(ctx, resource, DryRun())
	if err == nil && outcome == api.Unchanged {
		return stored, api.Updated, nil
	}
	// This must not unwrap to a conflict, on which callers make their edit a second time.
	return api.Resource[Spec, Status]{}, "", fmt.Errorf("%w: a reply was lost, and %s has changed meanwhile",
		ErrOutcomeUnknown, c.kind.Ref(c.namespace, resource.Metadata.Name))
}

// Delete begins the deletion of a resource and of all that it owns, and returns the resource.
// If a reply was lost and the resource is gone by the next attempt, Delete succeeds with its address and uid alone.
//
// No attempt deletes a namesake that was created after an earlier one. Without [IfUID] that takes one more request.
func (c Collection[Spec, Status]) Delete(
	ctx context.Context, name string, options ...WriteOption,
) (api.Resource[Spec, Status], error) {
	var resource api.Resource[Spec, Status]
	settings := apply(options)
	if settings.uid == "" && !settings.dryRun {
		// A dry run takes the same rights as the deletion, which a read may not.
		found, err := c.Delete(ctx, name, append(slices.Clip(options), DryRun())...)
		if err != nil {
			return resource, err
		}
		settings.uid = found.Metadata.UID
	}
	answer, err := c.client.call(ctx, request{
		method: http.MethodDelete,
		path:   c.path(c.kind.Plural, name),
		query:  settings.query(),
	}, &resource)
	if answer.inDoubt && !settings.dryRun && StatusOf(err) == http.StatusNotFound {
		resource.APIVersion, resource.Kind = api.Version, c.kind.Name
		resource.Metadata = api.Metadata{Namespace: c.namespace, Name: name, UID: settings.uid}
		return resource, nil
	}
	return resource, err
}

// List yields the resources, fetching pages as they are needed.
func (c Collection[Spec, Status]) List(
	ctx context.Context, options ...ListOption,
) iter.Seq2[api.Resource[Spec, Status], error] {
	filter := apply(options)
	all := pages[api.Resource[Spec, Status]](ctx, c.client, c.path(c.kind.Plural), filter.query())
	return func(yield func(api.Resource[Spec, Status], error) bool) {
		for resource, err := range all {
			wanted := err != nil || filter.name == "" || filter.name == resource.Metadata.Name
			if wanted && !yield(resource, err) {
				return
			}
		}
	}
}

// Children yields the addresses of what a resource owns. Namespaces do not have this route.
func (c Collection[Spec, Status]) Children(ctx context.Context, name string) iter.Seq2[api.Ref, error] {
	return pages[api.Ref](ctx, c.client, c.path(c.kind.Plural, name, "children"), nil)
}
