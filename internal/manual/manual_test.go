// Package manual_test holds README.md and docs to the source. The command's own tests run the walk-through.
package manual_test

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/capbench/capbench/internal/testkit"
)

const root = "../.."

// A page is the links of a Markdown file, and the anchors that GitHub gives its headings.
type page struct {
	links   []string
	anchors map[string]bool
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func readPage(t *testing.T, path string) page {
	t.Helper()
	source, p := testkit.Read(t, path), page{anchors: map[string]bool{}}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	testkit.Must(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			heading := strings.ToLower(string(node.Lines().Value(source)))
			p.anchors[strings.ReplaceAll(notInAnchor.ReplaceAllString(heading, ""), " ", "-")] = true
		}
		return ast.WalkContinue, nil
	}))
	return p
}

func filesLike(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(root, pattern))
	if err != nil || paths == nil {
		t.Fatalf("no file is like %s (%v)", pattern, err)
	}
	return paths
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, path := range append(filesLike(t, "docs/*.md"), filesLike(t, "README.md")...) {
		for _, link := range readPage(t, path).links {
			address, err := url.Parse(link)
			testkit.Must(t, err)
			if address.IsAbs() {
				continue
			}
			target := path
			if address.Path != "" {
				target = filepath.Join(filepath.Dir(path), address.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which is not there", path, link)
			} else if address.Fragment != "" && !readPage(t, target).anchors[address.Fragment] {
				t.Errorf("%s links to %s, which has no such heading", path, link)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := string(testkit.Read(t, filepath.Join(root, "README.md")))
	for _, path := range filesLike(t, "docs/*.md") {
		if !strings.Contains(readme, "(docs/"+filepath.Base(path)+")") {
			t.Errorf("README.md does not list %s", filepath.Base(path))
		}
	}
}

// printedWord matches a constant that reports print as it is.
var printedWord = regexp.MustCompile(`(?m)^(?:const |\t)\w+ +(?:Status|CellStatus|Answer|Speed|Tokens|Gate|Outcome) += "(.+?)"`)

func TestTheGlossaryHasEveryVerdictAndGate(t *testing.T) {
	glossary, count := string(testkit.Read(t, filepath.Join(root, "docs", "glossary.md"))), 0
	for _, path := range filesLike(t, "records/*.go") {
		for _, found := range printedWord.FindAllStringSubmatch(string(testkit.Read(t, path)), -1) {
			count++
			if !strings.Contains(glossary, "`"+found[1]+"`") {
				t.Errorf("the glossary lacks `%s`, from %s", found[1], path)
			}
		}
	}
	if count < 30 {
		t.Errorf("only %d words were found in the source, so the pattern must be out of date", count)
	}
}
