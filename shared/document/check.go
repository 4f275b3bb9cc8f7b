package document

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/problem"
)

// Decode parses data, checks it against the schema of T and returns it as a T.
func Decode[T any](data []byte) (T, error) {
	var decoded T
	value, err := Parse(data)
	if err != nil {
		return decoded, err
	}
	if err := Check(value, SchemaOf(reflect.TypeFor[T]())); err != nil {
		return decoded, err
	}
	err = json.Unmarshal(Marshal(value), &decoded)
	return decoded, err
}

// Unknown stands in a document for a value that is computed later. Check accepts it anywhere.
type Unknown struct{}

// Check reports the mistakes in a parsed document as one problem.
//
// It also tidies the document: it drops read-only members and members that are null, unless
// their field has the tag null:"kept", and writes whole numbers such as 3.0 as integers where those are wanted.
func Check(value any, schema *huma.Schema) error {
	var check checker
	check.value(value, schema, nil)
	return check.mistakes.Err()
}

type checker struct{ mistakes problem.Fields }

func (c *checker) add(path Path, format string, args ...any) {
	c.mistakes.Add(path.String(), format, args...)
}

func (c *checker) value(value any, schema *huma.Schema, path Path) any {
	if _, unknown := value.(Unknown); unknown || schema.Type == "" || c.mistakes.Full() {
		return value
	}
	actual := typeOf(value)
	if actual != schema.Type && (actual != huma.TypeNumber || schema.Type != huma.TypeInteger) {
		c.wrongType(actual, schema, path)
		return value
	}
	switch typed := value.(type) {
	case map[string]any:
		c.object(typed, schema, path)
	case []any:
		c.list(typed, schema, path)
	case string:
		c.text(typed, schema, path)
	case json.Number:
		return c.number(typed, schema, path)
	}
	return value
}

func typeOf(value any) string {
	switch value.(type) {
	case map[string]any:
		return huma.TypeObject
	case []any:
		return huma.TypeArray
	case string:
		return huma.TypeString
	case json.Number:
		return huma.TypeNumber
	case bool:
		return huma.TypeBoolean
	default:
		return "null"
	}
}

var typeWords = map[string]string{
	huma.TypeObject:  "a mapping of keys to values",
	huma.TypeArray:   "a list",
	huma.TypeString:  "text",
	huma.TypeNumber:  "a number",
	huma.TypeInteger: "a whole number",
	huma.TypeBoolean: "true or false",
	"null":           "empty",
}

const (
	durationFormat = "go-duration"
	durationAdvice = `must be a duration with a unit, such as "90s", "1h30m" or "7d"`
)

func (c *checker) wrongType(actual string, schema *huma.Schema, path Path) {
	switch {
	case schema.Format == durationFormat:
		c.add(path, durationAdvice)
	case schema.Type == huma.TypeString && (actual == huma.TypeNumber || actual == huma.TypeBoolean):
		c.add(path, "must be text, not %s; put it in quotes", typeWords[actual])
	default:
		c.add(path, "must be %s, not %s", typeWords[schema.Type], typeWords[actual])
	}
}

func (c *checker) list(list []any, schema *huma.Schema, path Path) {
	if !c.count(len(list), schema.MinItems, schema.MaxItems, "entries", path) {
		return
	}
	for i, element := range list {
		list[i] = c.value(element, schema.Items, path.Index(i))
	}
}

func (c *checker) object(object map[string]any, schema *huma.Schema, path Path) {
	if !c.count(len(object), schema.MinProperties, schema.MaxProperties, "entries", path) {
		return
	}
	var suggested strings.Builder
	for _, key := range slices.Sorted(maps.Keys(object)) {
		member := Member(schema, key)
		switch {
		case c.mistakes.Full():
			return
		case member == nil:
			advice := adviceForUnknown(key, schema)
			suggested.WriteString(advice)
			c.add(path.Key(key), "unknown field%s", advice)
		case member.ReadOnly, object[key] == nil && schema.Properties != nil && member.Extensions[keepsNull] == nil:
			delete(object, key)
		default:
			object[key] = c.value(object[key], member, path.Key(key))
		}
	}
	for _, key := range schema.Required {
		// A misspelt field is one mistake, not two.
		if _, present := object[key]; !present && !strings.Contains(suggested.String(), `"`+key+`"`) {
			c.add(path.Key(key), "is required")
		}
	}
}

func adviceForUnknown(key string, schema *huma.Schema) string {
	var known []string
	for name, property := range schema.Properties {
		if !property.ReadOnly {
			known = append(known, name)
		}
	}
	slices.Sort(known)
	if suggestion := problem.Suggest(key, known); suggestion != "" || len(known) == 0 {
		return suggestion
	}
	return " (the fields here are " + strings.Join(known, ", ") + ")"
}

// count reports whether the size is within the upper limit, and so worth looking into.
func (c *checker) count(actual int, least, most *int, unit string, path Path) bool {
	if least != nil && actual < *least {
		c.add(path, "has %d %s; it needs at least %d", actual, unit, *least)
	}
	if most != nil && actual > *most {
		c.add(path, "has %d %s; the limit is %d", actual, unit, *most)
		return false
	}
	return true
}

func (c *checker) text(text string, schema *huma.Schema, path Path) {
	c.count(utf8.RuneCountInString(text), schema.MinLength, schema.MaxLength, "characters", path)
	if len(schema.Enum) > 0 && !slices.Contains(schema.Enum, any(text)) {
		allowed := make([]string, len(schema.Enum))
		for i, choice := range schema.Enum {
			allowed[i] = fmt.Sprint(choice)
		}
		if len(allowed) == 1 {
			c.add(path, "must be %s", allowed[0])
		} else {
			c.add(path, "must be one of %s%s", strings.Join(allowed, ", "), problem.Suggest(text, allowed))
		}
	}
	switch {
	case schema.Format == durationFormat && new(api.Duration).UnmarshalText([]byte(text)) != nil:
		c.add(path, durationAdvice)
	case schema.Format == "date-time" && !isTime(text):
		c.add(path, `must be an RFC 3339 time, such as "2030-01-31T09:00:00Z"`)
	}
}

// isTime also refuses what parses but cannot be written again, such as a zone offset of 24 hours.
func isTime(text string) bool {
	parsed, err := time.Parse(time.RFC3339, text)
	if err == nil {
		_, err = parsed.MarshalText()
	}
	return err == nil
}

func (c *checker) number(number json.Number, schema *huma.Schema, path Path) json.Number {
	approximate, err := number.Float64()
	switch {
	case err != nil:
		c.add(path, "is too large")
	case schema.Minimum != nil && approximate < *schema.Minimum:
		c.add(path, "must be at least %v", *schema.Minimum)
	case schema.Maximum != nil && approximate > *schema.Maximum:
		c.add(path, "must be at most %v", *schema.Maximum)
	case schema.Type == huma.TypeInteger:
		if whole, ok := Integer(number); ok {
			return json.Number(fmt.Sprint(whole))
		}
		c.add(path, "must be a whole number that fits 64 bits")
	}
	return number
}
