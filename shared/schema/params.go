package schema

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/perchplane/perch/shared/document"
)

// WithDefaults returns the params of a run with the defaults of their schema's own properties filled in.
// Either may be nil.
func WithDefaults(of, params json.RawMessage) (json.RawMessage, error) {
	if of == nil && bytes.HasPrefix(params, []byte("{")) {
		return params, nil
	}
	var given map[string]json.RawMessage
	if params != nil && json.Unmarshal(params, &given) != nil {
		return nil, errors.New("must be a mapping of names to values")
	}
	if given == nil {
		given = map[string]json.RawMessage{}
	}
	var declared struct {
		Properties map[string]struct{ Default json.RawMessage }
	}
	_ = json.Unmarshal(of, &declared) // a property whose schema is true or false has no default, and the rest are read
	for name, property := range declared.Properties {
		if given[name] == nil && property.Default != nil {
			given[name] = property.Default
		}
	}
	return document.Marshal(given), nil
}

// CheckParams says how the params of a run, with their defaults, fail to fit their schema. Either may be nil.
func CheckParams(of, params json.RawMessage) error {
	complete, err := WithDefaults(of, params)
	if err != nil || of == nil {
		return err
	}
	compiled, err := CompileObject(of)
	if err != nil {
		return err
	}
	return compiled.Check(complete)
}
