package manifest

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/perchplane/perch/internal/jsonc"
)

const (
	startMarker   = "---"
	endMarker     = "..."
	byteOrderMark = "\ufeff"
)

// part is the text of one YAML document, or of a run of JSON values.
type part struct {
	text string
	// linesBefore turns a line of the part into a line of the file.
	linesBefore int
}

var versionDirective = regexp.MustCompile(`^%YAML[ \t]+1\.[12]\s`)

// splitDocuments cuts text at its document markers, which YAML allows nowhere else at the start of a line,
// and leaves out the documents that hold nothing. Parsing each alone keeps one mistake from hiding the rest.
func splitDocuments(text string) []part {
	var (
		parts             []part
		current           strings.Builder
		linesBefore, seen int
	)
	finish := func() {
		if current.Len() > 0 {
			parts = append(parts, part{text: current.String(), linesBefore: linesBefore})
			current.Reset()
		}
	}
	for line := range strings.Lines(text) {
		seen++
		// Files that were joined keep their byte-order marks.
		bare := strings.TrimPrefix(line, byteOrderMark)
		if hasMarker(bare, startMarker) || hasMarker(bare, endMarker) {
			finish()
			bare = "   " + bare[len(startMarker):]
		}
		switch {
		case current.Len() == 0:
			if !isBlank(bare) && !versionDirective.MatchString(bare) {
				linesBefore = seen - 1
				current.WriteString(bare)
			}
		case line[0] == '\t' && strings.Trim(line, " \t\n") == "":
			current.WriteString("\n") // the parser would take the tab for indentation
		default:
			current.WriteString(line)
		}
	}
	finish()
	return parts
}

func hasMarker(line, marker string) bool {
	rest, found := strings.CutPrefix(line, marker)
	return found && strings.ContainsAny(rest[:1], " \t\n")
}

func isBlank(line string) bool {
	content := strings.TrimLeft(line, " \t\n")
	return content == "" || content[0] == '#'
}

// parseDocument reads a part as JSON if it is that, and otherwise as YAML.
// The YAML parser cannot do both: it refuses some of JSON's escapes, and values that follow one another.
func parseDocument(fileName string, source part, aliases *aliasBudget) ([]*node, error) {
	opening := strings.TrimLeft(source.text, " \t")[:1]
	if strings.ContainsAny(opening, "{[/") {
		// What is pasted or piped has no name to go by. No manifest in YAML begins as a comment of JSON's does.
		isJSON := opening == "/" || strings.EqualFold(filepath.Ext(fileName), ".json")
		stripped := source
		stripped.text = jsonc.Strip(source.text)
		if roots, err := parseJSON(stripped); err == nil || isJSON {
			return roots, err
		}
	}
	root, err := parseYAML(source, aliases)
	if err != nil {
		return nil, err
	}
	return []*node{root}, nil
}
