package schema_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perchplane/perch/shared/schema"
)

func TestValuesAreCheckedExactly(t *testing.T) {
	compiled, err := schema.CompileObject([]byte(`{"type": "object", "required": ["id"],
		"properties": {"id": {"maximum": 9007199254740992}, "child": {"$ref": "#"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for value, says := range map[string]string{
		`{"id": 9007199254740992}`: "<nil>",
		`{"id": 9007199254740993}`: "at '/id': maximum",
		`{"id": 1, "child": {}}`:   "missing property 'id'",
		"```json\n{}\n```":         "not JSON",
	} {
		if got := fmt.Sprint(compiled.Check([]byte(value))); !strings.Contains(got, says) {
			t.Errorf("%s: got %q, want %q", value, got, says)
		}
	}
}

func TestAMistakeAtTheTopNamesNoPlace(t *testing.T) {
	compiled, err := schema.CompileObject([]byte(`{"type": "object", "required": ["topics"]}`))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(compiled.Check([]byte("{}"))), "missing property 'topics'"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatASchemaMayNotDo(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for text, says := range map[string]string{
		`{"type": "array"}`:                                 "type: object",
		`{"type": "object", "required": 1}`:                 "required",
		`{"type": "object", "$ref": "file://` + file + `"}`: "not a valid",
	} {
		if _, err := schema.CompileObject([]byte(text)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.60s: the error is %v, want %q", text, err, says)
		}
	}
}

func TestACheckThatWouldTakeForEverIsGivenUp(t *testing.T) {
	doubling := `"d40": {}`
	for i := range 40 {
		doubling += fmt.Sprintf(`, "d%d": {"allOf": [{"$ref": "#/$defs/d%d"}, {"$ref": "#/$defs/d%[2]d"}]}`, i, i+1)
	}
	const again = `{"properties": {"a": {"$ref": "#"}}}`
	for _, fields := range []string{
		`"$ref": "#/$defs/d0", "$defs": {` + doubling + `}`,
		`"allOf": [` + again + `, ` + again + `]`,
	} {
		compiled, err := schema.CompileObject([]byte(`{"type": "object", ` + fields + `}`))
		if err == nil {
			err = compiled.Check([]byte(strings.Repeat(`{"a":`, 40) + "{}" + strings.Repeat("}", 40)))
		}
		if err == nil || !strings.Contains(err.Error(), "branch too often") {
			t.Errorf("%.60s: the error is %v", fields, err)
		}
	}
}
