package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/perchplane/perch/shared/manifest"
)

func TestAllMistakesAreReportedWithTheirLines(t *testing.T) {
	const text = `apiVersion: perch/v1
kind: Agent
metadata:
  name: a
  name: b
spec:
  instrutions: Hi
  model:
    temperature: 3
---
a: b: c
---
kind: Agnet
---
{"apiVersion": "perch/v1", "kind": "Namespace", "metadata": {"name": "a",
  "labels": {"a.b/c": 1}}}
---
apiVersion: perch/v1
kind: Template
metadata: {name: a}
spec:
  resources:
    - apiVersion: perch/v1
      kind: Agent
      metadata: {name: a}
      spec:
        mdoel: {provider: p}
---
` + namespaceYAML
	const want = `f.yaml:5: metadata.name: is given twice, here and on line 4
f.yaml:7: spec.instrutions: unknown field (did you mean "instructions"?)
f.yaml:8: spec.model.provider: is required
f.yaml:9: spec.model.temperature: must be at most 2
f.yaml:11: is not valid YAML: a colon is out of place; check the indentation, or put quotes around text that holds ": "
f.yaml:13: kind: there is no kind "Agnet" (did you mean "Agent"?)
f.yaml:16: metadata.labels["a.b/c"]: must be text, not a number; put it in quotes
f.yaml:27: spec.resources[0].spec.mdoel: unknown field (did you mean "model"?)`
	valid, err := manifest.Read("f.yaml", strings.NewReader(text))
	if err == nil || err.Error() != want {
		t.Errorf("got:\n%v", err)
	}
	if len(valid) != 1 || valid[0].String() != "f.yaml:29" {
		t.Errorf("the valid manifests are %v", valid)
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x]\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	return text
}

func TestRefusalsNameTheCauseAndNeverTheValue(t *testing.T) {
	secret := func(entry string) string { return declare("Secret", "data:\n    "+entry) }
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, test := range []struct{ file, text, want string }{
		{"f", secret("k: hunter2\xe9"), "f:6: is not valid UTF-8"},
		{"f", "\ufeff" + secret("k: hunter2\xe9"), "f:6: is not valid UTF-8"},
		{"f", utf16(unicode.LittleEndian, unicode.UseBOM, "a: b") + "\x00\xd8", "f:1: is not valid UTF-8 or UTF-16"},
		{"f", utf16(unicode.LittleEndian, unicode.IgnoreBOM, cleanYAML), "UTF-16 without a byte-order mark"},
		{"f", secret("k: hunter2\x1b"), "f:6: holds the invisible character U+001B"},
		{"f", secret("k: 'hunter2\u0085'"), "f:6: holds the invisible character U+0085"},
		{"f", secret("k: *hunter2"), "f:6: is not valid YAML: an alias refers to no anchor"},
		{"f", secret("k: !hunter2"), "f:6: spec.data.k: has a YAML tag"},
		{"f", secret("k: !!int hunter2"), "f:6: spec.data.k: does not fit its tag"},
		{"f", secret("k: &hunter2"), "f:6: spec.data.k: must be text, not empty"},
		{"f", secret("k: \"hunter2\n    l: m"), "f:6: is not valid YAML: a quote is never closed"},
		{"f", secret("{k:hunter2}"), "f:6: an entry between { and } has no value"},
		{"f", secret("k: {{ hunter2 }}"), "f:6: an entry between { and } has no value"},
		{"f", secret("k: a\n    l: b\n   m: hunter2"), "f:8: is not valid YAML: the line does not fit"},
		{"f", secret("k: a\n\tl: hunter2"), "f:7: is not valid YAML: the line is indented with a tab"},
		{"f", secret("\u00a0k: hunter2"), "f:6: a no-break space"},
		{"f", secret("k:\u00a0hunter2"), "f:5: spec.data: a no-break space"},
		{"f", "apiVersion:\u00a0perch/v1\nkind: Agent", "f:1: a no-break space"},
		{"f", "```yaml\n" + namespaceYAML + "```", "f:1: is not valid YAML: the line is the fence of a Markdown"},
		{"f", "  kind: Secret\nspec: hunter2\n", "f:2: is not valid YAML: more follows the end"},
		{"f", namespaceYAML + namespaceYAML, `f:5: kind: is given twice, here and on line 2; a line of "---"`},
		{"f", "Kind: Agent", `f:1: Kind: unknown field (did you mean "kind"?)`},
		{"f", "hunter2", "f:1: must be a manifest"},
		{"f", "items: []\nitmes: []", "f:2: itmes: unknown field"},
		{"f", withValues("{a: 0123}"), "f:7: spec.values.a: could be text or a number"},
		{"f", withValues("{a: [1_000]}"), "f:7: spec.values.a[0]: could be text or a number"},
		{"f", withValues("{a: +4930123}"), "f:7: spec.values.a: could be text or a number"},
		{"f", withValues("{a: NO}"), "f:7: spec.values.a: could be text or a boolean"},
		{"f", declare("Agent", "model: {provider: p, maxOutputTokens: 010}"), "has a leading zero"},
		{"f.JSON", "{/*\n*/\"a\": 1,,\n}", "f.JSON:3: is not valid JSON: an unexpected character"},
		{"f.json", "{\n/* hunter2\n}", "f.json:2: is not valid JSON: a comment is written"},
		{"f.json", "{\n\"a\": hunter2}", "f.json:2: is not valid JSON: an unexpected character looking for"},
		{"f", "// note\n{\n\"a\": hunter2}", "f:3: is not valid JSON"},
		{"f.json", "{\n\"a\": [", "f.json:2: is not valid JSON: it ends before"},
		{"f.json", `{"a": "\ud83d"}`, "half of a surrogate pair"},
		{"f.json", `{"kind": "Agent", "kind": "Agent"}`, "kind: is given twice"},

		{"f", strings.Repeat("#", manifest.MaxFileBytes+1), "f: is larger than the limit of 16 MiB"},
		{"f", declare("Agent", "instructions: "+strings.Repeat("x", 4<<20)), "bytes as JSON; the limit is 4194304"},
		{"f", withValues("{a: " + nested(30) + "}"), "is nested more than 32 levels deep"},
		{"f", "a: " + nested(500_000), "f:1: is nested more than 32 levels deep"},
		{"f.json", nested(500_000), "f.json:1: is nested more than 32 levels deep"},
		{"f", aliasBomb(), "aliases expand to more than"},
		{"f", "a: &a {<<: *a}", "f:1: an alias stands inside the value that it refers to"},
	} {
		_, err := manifest.Read(test.file, strings.NewReader(test.text))
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("for %.80q\ngot  %v\nwant %s", test.text, err, test.want)
		}
	}
	read(t, withValues("{a: "+nested(29)+"}"))
}
