package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/perchplane/perch/shared/manifest"
)

// manualPage is what a test can check of one Markdown file.
type manualPage struct {
	anchors, links, manifests, snippets []string
	// typed has the lines of shell blocks, and the code within text.
	typed []string
}

// manual has the pages by their paths from this folder.
type manual map[string]*manualPage

func readManual(t *testing.T) manual {
	t.Helper()
	paths, err := filepath.Glob("../docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	pages := manual{}
	for _, path := range append(paths, "../README.md", "../CONTRIBUTING.md") {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = new(manualPage)
		pages[path].add(goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source)), source)
	}
	return pages
}

// notInAnchor is what GitHub drops from a heading.
var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func (p *manualPage) add(node ast.Node, source []byte) {
	switch node := node.(type) {
	case *ast.Heading:
		words := notInAnchor.ReplaceAllString(strings.ToLower(textOf(node, source)), "")
		p.anchors = append(p.anchors, strings.ReplaceAll(words, " ", "-"))
	case *ast.Link:
		p.links = append(p.links, string(node.Destination))
	case *ast.Image:
		p.links = append(p.links, string(node.Destination))
	case *ast.CodeSpan:
		p.typed = append(p.typed, textOf(node, source))
	case *ast.FencedCodeBlock:
		code := string(node.Lines().Value(source))
		if language := string(node.Language(source)); language == "sh" {
			p.typed = append(p.typed, strings.Split(strings.ReplaceAll(code, "\\\n", ""), "\n")...)
		} else if language == "yaml" && strings.Contains(code, "kind:") {
			p.manifests = append(p.manifests, code)
		} else if language == "go" {
			p.snippets = append(p.snippets, code)
		}
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		p.add(child, source)
	}
}

func textOf(node ast.Node, source []byte) (all string) {
	if leaf, isText := node.(*ast.Text); isText {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += textOf(child, source)
	}
	return all
}

// check gives try each item of one sort, and fails if there is none.
func (m manual) check(t *testing.T, items func(*manualPage) []string, try func(path, item string)) {
	t.Helper()
	count := 0
	for path, page := range m {
		for _, item := range items(page) {
			count++
			try(path, item)
		}
	}
	if count == 0 {
		t.Error("the manual has nothing to check")
	}
}

func TestTheManualsManifestsAreValid(t *testing.T) {
	readManual(t).check(t, func(page *manualPage) []string { return page.manifests }, func(path, block string) {
		if _, err := manifest.Read("a block of "+path, strings.NewReader(block)); err != nil {
			t.Errorf("%v\n%s", err, block)
		}
	})
}

func TestTheManualsGoIsTested(t *testing.T) {
	unspaced := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var tested string
	for _, name := range []string{"libraries_test.go", "pipelines_test.go"} {
		source, err := os.ReadFile(filepath.Join("snippets", name))
		if err != nil {
			t.Fatal(err)
		}
		tested += unspaced(string(source))
	}
	pages := readManual(t)
	delete(pages, "../CONTRIBUTING.md") // its Go is changes to Perch itself
	pages.check(t, func(page *manualPage) []string { return page.snippets }, func(path, code string) {
		if !strings.Contains(tested, unspaced(code)) {
			t.Errorf("%s has Go that the folder snippets lacks:\n%s", path, code)
		}
	})
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := readManual(t)
	pages.check(t, func(page *manualPage) []string { return page.links }, func(path, link string) {
		if strings.Contains(link, "://") {
			return
		}
		file, anchor, _ := strings.Cut(link, "#")
		target := path
		if file != "" {
			target = filepath.Join(filepath.Dir(path), file)
		}
		if _, err := os.Stat(target); err != nil {
			t.Errorf("%s: %v", path, err)
		} else if page := pages[target]; anchor != "" && (page == nil || !slices.Contains(page.anchors, anchor)) {
			t.Errorf("%s: no heading is at %s", path, link)
		}
	})
}

// found returns the last group of each match in what a page has the reader type.
func (p *manualPage) found(pattern *regexp.Regexp) (all []string) {
	for _, line := range p.typed {
		for _, match := range pattern.FindAllStringSubmatch(line, -1) {
			all = append(all, match[len(match)-1])
		}
	}
	return all
}

func TestTheManualsExamplesExist(t *testing.T) {
	example := regexp.MustCompile(`\bexamples/[\w./-]*`)
	readManual(t).check(t, func(page *manualPage) []string { return page.found(example) }, func(path, named string) {
		if _, err := os.Stat("../" + named); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	})
}

var (
	perchCommand = regexp.MustCompile(`(?:^|[|&#:] |\./cmd/)perch ([a-z][^|&#>]*)`)
	typedFlag    = regexp.MustCompile(` (--?[a-z][a-z-]*|-[A-Z])\b`)
)

func TestTheManualsCommandsAndFlagsExist(t *testing.T) {
	program, helps := buildPerch(t), map[string]string{}
	helpOf := func(command []string) string {
		name := strings.Join(command, " ")
		if helps[name] == "" {
			help, err := exec.CommandContext(t.Context(), program, append([]string{"help"}, command...)...).Output()
			if err != nil {
				t.Fatalf("perch help %s: %v", name, err)
			}
			helps[name] = string(help)
		}
		return helps[name]
	}
	readManual(t).check(t, func(page *manualPage) []string { return page.found(perchCommand) }, func(path, line string) {
		words, help := strings.Fields(line), helpOf(nil)
		for depth := 0; depth < len(words) && strings.Contains(help, " [command]\n"); depth++ {
			if !strings.Contains(help, "\n  "+words[depth]+" ") {
				t.Errorf("%s: perch %s: there is no command %s", path, line, words[depth])
				return
			}
			help = helpOf(words[:depth+1])
		}
		for _, flag := range typedFlag.FindAllStringSubmatch(line, -1) {
			if !regexp.MustCompile(`(?m)^ +(-\w, )?` + flag[1] + `[ ,]`).MatchString(help) {
				t.Errorf("%s: perch %s: there is no flag %s", path, line, flag[1])
			}
		}
	})
}
