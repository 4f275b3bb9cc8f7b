package manifest_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/manifest"
)

const (
	namespaceYAML = "apiVersion: perch/v1\nkind: Namespace\nmetadata: {name: acme}\n"
	agentYAML     = `apiVersion: perch/v1
kind: Agent
metadata:
  name: helper
spec:
  model: {provider: local}
  instructions: |
    Grüße / 😀
    ---

    # not a comment
`
	cleanYAML     = namespaceYAML + "---\n" + agentYAML
	namespaceJSON = `{"apiVersion": "perch/v1", "kind": "Namespace", "metadata": {"name": "acme"}}`
	agentJSON     = "{\n\t" + `"apiVersion": "perch\/v1", "kind": "agent", "metadata": {"name": "helper"}, "spec": {
	"model": {"provider": "local"}, "instructions": "Grüße \/ \ud83d\ude00\n---\n\n# not a comment\n"}}`
)

// read returns the resources of a file as JSON.
func read(t *testing.T, text string) string {
	t.Helper()
	manifests, err := manifest.Read("f", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	var objects []api.Object
	for _, found := range manifests {
		objects = append(objects, found.Object)
	}
	return string(document.Marshal(objects))
}

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := read(t, cleanYAML)
	if !strings.Contains(want, `"acme"`) || !strings.Contains(want, `"Grüße / 😀\n---\n\n# not a comment\n"`) {
		t.Fatalf("the clean file reads as %s", want)
	}
	between := func(separator string) string { return namespaceYAML + separator + agentYAML }
	for name, text := range map[string]string{
		"byte-order mark":      "\ufeff" + cleanYAML,
		"joined files":         between("\ufeff---\n\ufeff"),
		"UTF-16 little-endian": utf16(unicode.LittleEndian, unicode.UseBOM, cleanYAML),
		"UTF-16 big-endian":    utf16(unicode.BigEndian, unicode.UseBOM, cleanYAML),
		"CRLF":                 strings.ReplaceAll(cleanYAML, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(cleanYAML, "\n", "\r"),
		"no last line end":     strings.TrimSuffix(cleanYAML, "\n"),
		"empty documents":      "---\n" + between("---\n---\n# note\n---\nnull\n---\n") + "---\n",
		"noted separator":      between("--- # note\n"),
		"end markers":          between("...\n") + "...\n",
		"directive":            "%YAML 1.2\n---\n" + between("...\n%YAML 1.1\n---\n"),
		"tabs as spacing":      strings.Replace(cleanYAML, "kind: Agent\n", "kind:\tAgent\t# note\n\t\n", 1),
		"kind in other case":   strings.Replace(cleanYAML, "Agent", "AGENT", 1),
		"merge key": strings.Replace(cleanYAML, "{provider: local}",
			"{<<: [&a {provider: other}, *a], provider: !!str local}", 1),
		"status":              cleanYAML + "status: {conditions: [{status: True}], other: 0123}\n",
		"JSON values":         namespaceJSON + agentJSON,
		"JSON array":          "[" + namespaceJSON + "," + agentJSON + "]",
		"JSON items":          `{"items": [` + namespaceJSON + "," + agentJSON + "]}",
		"JSON among YAML":     namespaceYAML + "--- " + agentJSON,
		"YAML items and list": "items:\n- " + namespaceJSON + "\n---\n- " + strings.ReplaceAll(agentYAML, "\n", "\n  "),
	} {
		t.Run(name, func(t *testing.T) {
			if got := read(t, text); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func declare(kind, spec string) string {
	return "apiVersion: perch/v1\nkind: " + kind + "\nmetadata: {name: a}\nspec:\n  " + spec + "\n"
}

func withValues(values string) string {
	return declare("Deployment", "templates: [t]\n  namespaceSelector: {}\n  values: "+values)
}

func TestTheSchemaGuidesPlainScalars(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{
			declare("Secret", "data: {a: 1.10, b: 007, c: true, d: no, e: 2026-01-01, 1e3: 0x1F, null: ''}"),
			`{"1e3":"0x1F","a":"1.10","b":"007","c":"true","d":"no","e":"2026-01-01","null":""}`,
		},
		{declare("ModelProvider", "{type: scripted, shared: Yes}"), `"shared":true`},
		{
			declare("Agent", "model: {provider: 7, name: 3.10, temperature: .5, maxOutputTokens: 1_000}"),
			`{"provider":"7","name":"3.10","temperature":0.5,"maxOutputTokens":1000}`,
		},
		{
			withValues("{a: 1000000, b: 9007199254740993, c: 1.10, d: 2026-01-01, e: True, f: ~, g: '007', h: 12:30}"),
			`{"a":1000000,"b":9007199254740993,"c":1.10,"d":"2026-01-01","e":true,"f":null,"g":"007","h":"12:30"}`,
		},
		{withValues("{a: &n [1, x], b: *n}"), `{"a":[1,"x"],"b":[1,"x"]}`},
		{
			declare("Template", "resources:\n  - {apiVersion: perch/v1, kind: agent, metadata: {name: 007}, "+
				"spec: {instructions: no, model: {provider: p, temperature: '$[[ values.t ]]'}}}"),
			`"kind":"Agent","metadata":{"name":"007"},"spec":{"instructions":"no"`,
		},
	} {
		if got := read(t, test.text); !strings.Contains(got, test.want) {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}

func TestJSONMayHaveCommentsAndTrailingCommas(t *testing.T) {
	manifests, err := manifest.Read("a.json", strings.NewReader(`// "first
		{"apiVersion": "perch/v1", /* a, */ "kind": "Agent", "metadata": {"name": "a", /* ] */ },
		 "spec": {"instructions": "see http://x/* \" ,}", "model": {"provider": "p"}, // last
		}}`))
	const want = `{"instructions":"see http://x/* \" ,}","model":{"provider":"p"}}`
	if err != nil || string(manifests[0].Object.Spec) != want || manifests[0].Line != 2 {
		t.Errorf("got %+v, %v", manifests, err)
	}
}

func TestJSONWithCommentsNeedsNoFileName(t *testing.T) {
	const commented = `{"apiVersion": "perch/v1", "kind": "Namespace", "metadata": {"name": "a", "annotations": { // why
		"site": "https://a.test"}}}`
	for _, text := range []string{commented, "// exported\n" + commented, "/* exported */ " + commented} {
		read, err := manifest.Read("", strings.NewReader(text))
		if err != nil || read[0].Object.Metadata.Annotations["site"] != "https://a.test" {
			t.Errorf("%s: got %+v, %v", text, read, err)
		}
	}
}
