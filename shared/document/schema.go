package document

import (
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
)

var schemas sync.Map // reflect.Type to *huma.Schema

// SchemaOf returns the JSON Schema of a Go type, with no references in it.
// The result is shared: copy it before changing it.
func SchemaOf(goType reflect.Type) *huma.Schema {
	cached, ok := schemas.Load(goType)
	if !ok {
		registry := huma.NewMapRegistry("#/", huma.DefaultSchemaNamer)
		cached, _ = schemas.LoadOrStore(goType, inline(registry, registry.Schema(goType, true, "")))
	}
	schema, _ := cached.(*huma.Schema)
	return schema
}

func inline(registry huma.Registry, schema *huma.Schema) *huma.Schema {
	result := *schema
	if schema.Ref != "" {
		result = *registry.SchemaFromRef(schema.Ref)
		result.Description, result.ReadOnly = schema.Description, schema.ReadOnly
	}
	if result.Items != nil {
		result.Items = inline(registry, result.Items)
	}
	if values, ok := result.AdditionalProperties.(*huma.Schema); ok {
		result.AdditionalProperties = inline(registry, values)
	}
	if properties := result.Properties; properties != nil {
		result.Properties = make(map[string]*huma.Schema, len(properties))
		for name, property := range properties {
			result.Properties[name] = inline(registry, property)
		}
		if schema.Ref != "" {
			markKeptNulls(registry.TypeFromRef(schema.Ref), result.Properties)
		}
	}
	return &result
}

// keepsNull marks a member for which null is a value like any other, and not the same as leaving it out.
const keepsNull = "x-keeps-null"

// markKeptNulls marks the fields with the tag null:"kept". Huma's own tag gives one that takes any type a bad schema.
func markKeptNulls(of reflect.Type, properties map[string]*huma.Schema) {
	for of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	for field := range of.Fields() {
		if field.Tag.Get("null") == "kept" {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			properties[name].Extensions = map[string]any{keepsNull: true}
		}
	}
}

// Member returns the schema of an object's member, or nil if the object may not have it.
func Member(object *huma.Schema, key string) *huma.Schema {
	if values, ok := object.AdditionalProperties.(*huma.Schema); ok {
		return values
	}
	return object.Properties[key]
}
