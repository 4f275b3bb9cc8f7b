// Package schema checks JSON against the JSON Schemas that users and their servers supply.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/perchplane/perch/shared/problem"
)

const (
	// MaxBytes bounds a schema.
	MaxBytes = 64 << 10
	// A check may take this many steps, and some more for each byte of its value.
	baseSteps, stepsPerByte = 100_000, 4
	address                 = "perch:///schema"
)

// Schema is ready to check values, one at a time.
type Schema struct {
	compiled *jsonschema.Schema
	budget   *budget
}

// CompileObject reads the schema of an object. It follows no reference out of the document.
func CompileObject(text json.RawMessage) (Schema, error) {
	if len(text) > MaxBytes {
		return Schema{}, fmt.Errorf("has %d bytes; the limit is %d", len(text), MaxBytes)
	}
	var top struct{ Type string }
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil || json.Unmarshal(text, &top) != nil || top.Type != "object" {
		return Schema{}, errors.New("must be a JSON Schema with type: object")
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // the default reads files
	if err := compiler.AddResource(address, parsed); err != nil {
		return Schema{}, brief(err)
	}
	compiled, err := compiler.Compile(address)
	if err != nil {
		return Schema{}, fmt.Errorf("is not a valid JSON Schema: %w", brief(err))
	}
	ready := Schema{compiled, new(budget)}
	return ready, ready.budget.meter(compiled, map[*jsonschema.Schema]bool{})
}

// Check says how a JSON text fails to fit, if it does.
func (s Schema) Check(text []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return fmt.Errorf("not JSON: %w", err)
	}
	return s.budget.spend(baseSteps+stepsPerByte*len(text), func() error {
		if err := s.compiled.Validate(value); err != nil {
			return brief(err)
		}
		return nil
	})
}

// brief leaves out the first line of the library's errors, which names only the document, and the empty place
// that they give for the value as a whole.
func brief(err error) error {
	text := err.Error()
	if _, causes, found := strings.Cut(text, "\n"); found {
		text = strings.Join(strings.Fields(strings.ReplaceAll("\n"+causes, "\n- ", "; "))[1:], " ")
	}
	return errors.New(problem.Clip(strings.NewReplacer(address, "", "at '': ", "").Replace(text), 1000))
}
