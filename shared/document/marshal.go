package document

import (
	"bytes"
	"encoding/json"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// storedRules are those of encoding/json, less a first pass over the text that only serves its errors.
var storedRules = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// Unmarshal reverses Marshal, faster than encoding/json. Its errors are not for users.
func Unmarshal(data []byte, into any) error { return jsonv2.Unmarshal(data, into, storedRules) }

// Marshal returns compact JSON without HTML escapes, which could make a document six times its size.
// It is for values that always have a JSON form, and panics on any other.
func Marshal(value any) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Errorf("encode %T: %w", value, err))
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
