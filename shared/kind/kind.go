// Package kind is the catalogue of resource kinds.
//
// Validation, routes, OpenAPI, JSON Schemas, "perch explain" and table columns
// all follow from a kind's entry in catalog.go.
package kind

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/problem"
)

// Kind is all that Perch knows about one kind of resource.
type Kind struct {
	Name, Plural string
	Traits
	// Type and ListType are the kind's instances of api.Resource and api.List.
	Type, ListType reflect.Type
	Columns        []Column
	// Conceal, unless nil, takes out of a stored spec what no reader may see.
	Conceal func(spec json.RawMessage) json.RawMessage
	// CheckChange, unless nil, may refuse a valid spec in view of the stored one, which is nil for a new resource.
	CheckChange func(stored, wanted json.RawMessage) error

	schema func() *huma.Schema
	// canonicalSpec validates a spec that fits the schema and returns its one stored form.
	canonicalSpec func(mistakes *problem.Fields, metadata api.Metadata, spec []byte) json.RawMessage
}

// Traits is how a kind behaves.
type Traits struct {
	Description string
	// ReadRole and WriteRole default to viewer and editor.
	ReadRole, WriteRole api.Role
	// WrittenFromAbove kinds take WriteRole over the parent of their namespace, so that a tenant cannot change its own.
	WrittenFromAbove bool
	// WrittenByPerch kinds can be read and deleted, but not PUT.
	WrittenByPerch bool
	// Reconciled kinds have a controller, which observes every edit.
	Reconciled bool
	// Dormant kinds are Reconciled only when something wakes them, or at their deletion. An edit does not.
	Dormant bool
	// Owns says that other resources can be deleted with one of this kind.
	Owns bool
	// Finalizers name the clean-ups that run, in this order, before a resource is gone.
	Finalizers []string
	// Referenced kinds are read by the controllers of other resources, which their edits wake.
	Referenced bool
	// Listed kinds can be read across all namespaces at once. They must be few, and seldom edited.
	Listed bool
	// Shareable kinds resolve from descendant namespaces when their spec says shared: true.
	Shareable bool
	// Renderable kinds may stand in a Template.
	Renderable bool
	// Declarable kinds can be declared by a pipeline. Their status embeds api.OwnedStatus.
	Declarable bool
	// Library kinds stand for something outside Perch, which a controllers.Library keeps.
	Library bool
	// FixedSpec makes a write with another spec than the stored one a conflict.
	FixedSpec bool
}

// Column is one column that a kind adds to a table of its resources.
type Column struct {
	Header string
	Cell   func(api.Object) string
}

// Schema describes a manifest of this kind. It has no references in it, and must not be changed.
func (k *Kind) Schema() *huma.Schema { return k.schema() }

// Namespaced is false for Namespace alone, whose name says where it is.
func (k *Kind) Namespaced() bool { return k.Name != api.Namespaces.Name }

// PluralName spells the plural with the capitals of the name, as in AccessPolicies.
func (k *Kind) PluralName() string {
	stem := strings.TrimSuffix(k.Name, "y")
	return stem + strings.TrimPrefix(k.Plural, strings.ToLower(stem))
}

// HasReadiness says that something works on its resources after they are stored, so that they may not be Ready.
func (k *Kind) HasReadiness() bool { return k.Reconciled || k.Declarable }

// IsHistory says that its resources record what has happened, and so pile up.
func (k *Kind) IsHistory() bool {
	return k.Name == api.Runs.Name || k.Name == api.Sessions.Name || k.Name == api.Deliveries.Name
}

// All returns every kind, each after those that it may refer to.
func All() []*Kind { return slices.Clone(catalog) }

// Named returns the kind of exactly this name, or nil.
func Named(name string) *Kind {
	for _, candidate := range catalog {
		if candidate.Name == name {
			return candidate
		}
	}
	return nil
}

// Find returns the kind that a person means: in any letter case, singular or plural.
func Find(typed string) (*Kind, error) {
	var names, plurals []string
	for _, candidate := range catalog {
		if strings.EqualFold(typed, candidate.Name) || strings.EqualFold(typed, candidate.Plural) {
			return candidate, nil
		}
		names, plurals = append(names, candidate.Name), append(plurals, candidate.Plural)
	}
	advice := problem.Suggest(typed, slices.Concat(names, plurals))
	if advice == "" {
		advice = " (the kinds are " + strings.Join(names, ", ") + ")"
	}
	return nil, fmt.Errorf("there is no kind %q%s", problem.Clip(typed, 80), advice)
}

// definition is a Kind written in terms of its Go types.
type definition[Spec, Status any] struct {
	Traits
	// tidy, unless nil, rewrites a spec into the one form that is validated and stored.
	tidy func(spec *Spec)
	// validate adds the rules that field tags cannot express.
	validate func(mistakes *problem.Fields, metadata api.Metadata, spec Spec)
	columns  []column[Spec, Status]
}

type column[Spec, Status any] struct {
	header string
	cell   func(api.Resource[Spec, Status]) any
}

func define[Spec, Status any](names api.Kind[Spec, Status], def definition[Spec, Status]) *Kind {
	defined := &Kind{
		Name:     names.Name,
		Plural:   names.Plural,
		Traits:   def.Traits,
		Type:     reflect.TypeFor[api.Resource[Spec, Status]](),
		ListType: reflect.TypeFor[api.List[api.Resource[Spec, Status]]](),
	}
	if defined.ReadRole == "" {
		defined.ReadRole = api.Viewer
	}
	if defined.WriteRole == "" {
		defined.WriteRole = api.Editor
	}
	defined.schema = sync.OnceValue(defined.buildSchema)
	defined.canonicalSpec = func(mistakes *problem.Fields, metadata api.Metadata, raw []byte) json.RawMessage {
		var spec Spec
		if err := json.Unmarshal(raw, &spec); err != nil {
			mistakes.Check("spec", err)
			return nil
		}
		if def.tidy != nil {
			def.tidy(&spec)
		}
		if def.validate != nil {
			def.validate(mistakes, metadata, spec)
		}
		return EncodeSpec(spec)
	}
	for _, typed := range def.columns {
		defined.Columns = append(defined.Columns, Column{Header: typed.header, Cell: func(object api.Object) string {
			resource, err := Typed(names, object)
			if err != nil {
				return "?"
			}
			return fmt.Sprint(typed.cell(resource))
		}})
	}
	return defined
}

func (k *Kind) buildSchema() *huma.Schema {
	schema := *document.SchemaOf(k.Type)
	schema.Title, schema.Description = k.Name, k.Description
	schema.Properties = maps.Clone(schema.Properties)
	for name, only := range map[string]string{"apiVersion": api.Version, "kind": k.Name} {
		property := *schema.Properties[name]
		property.Enum = []any{only}
		schema.Properties[name] = &property
	}
	if len(schema.Properties["spec"].Required) > 0 {
		schema.Required = append(slices.Clone(schema.Required), "spec")
	}
	return &schema
}

// Typed returns object in the Go types of its kind.
func Typed[Spec, Status any](_ api.Kind[Spec, Status], object api.Object) (api.Resource[Spec, Status], error) {
	typed := api.Resource[Spec, Status]{APIVersion: object.APIVersion, Kind: object.Kind, Metadata: object.Metadata}
	if len(object.Spec) > 0 {
		if err := document.Unmarshal(object.Spec, &typed.Spec); err != nil {
			return typed, fmt.Errorf("decode the spec of %s: %w", object.Ref(), err)
		}
	}
	if len(object.Status) > 0 {
		if err := document.Unmarshal(object.Status, &typed.Status); err != nil {
			return typed, fmt.Errorf("decode the status of %s: %w", object.Ref(), err)
		}
	}
	return typed, nil
}

// NewObject returns the declaration of a resource that Perch itself writes.
func NewObject[Spec, Status any](names api.Kind[Spec, Status], namespace, name string, spec Spec) api.Object {
	return api.Object{
		APIVersion: api.Version,
		Kind:       names.Name,
		Metadata:   api.Metadata{Namespace: namespace, Name: name},
		Spec:       EncodeSpec(spec),
	}
}

// EncodeSpec returns the stored form of a spec: equal specs give equal bytes.
func EncodeSpec(spec any) json.RawMessage {
	if _, none := spec.(api.None); none {
		return nil
	}
	return document.Marshal(spec)
}
