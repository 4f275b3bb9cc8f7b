package document_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/problem"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1.0, 9007199254740993, null, true, "\ud83d<\u0000"], "": {}}`, `{"a": 1, "\u0061": 2}`, `[1,]`, `{} {}`,
		nested(document.MaxDepth), nested(document.MaxDepth + 1),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		tree, err := document.Parse(data)
		if err != nil {
			if problem.Status(err)/100 != 4 {
				t.Fatalf("the error is not put down to the caller: %v", err)
			}
			if problem.Status(err) == http.StatusBadRequest && json.Valid(data) && utf8.Valid(data) {
				t.Fatalf("encoding/json takes it for valid: %v", err)
			}
			return
		}
		var standard any
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&standard); err != nil || !json.Valid(data) || !reflect.DeepEqual(tree, standard) {
			t.Fatalf("it read %#v, and encoding/json %#v: %v", tree, standard, err)
		}
		if again, err := document.Parse(document.Marshal(tree)); err != nil || !reflect.DeepEqual(again, tree) {
			t.Fatalf("%#v came back as %#v: %v", tree, again, err)
		}
	})
}
