package layout

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"github.com/nnc/nnc/internal/testenv"
)

// A page is a Markdown file.
type page struct {
	source  string
	anchors []string
	links   []string
}

var (
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	htmlLink    = regexp.MustCompile(`<(?:img|a)\s[^>]*?\b(?:src|href)="([^"]*)"`)
)

// addHeading names the heading's anchor as GitHub does.
func (p *page) addHeading(title string) {
	name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
	anchor := name
	for n := 1; slices.Contains(p.anchors, anchor); n++ {
		anchor = fmt.Sprintf("%s-%d", name, n)
	}
	p.anchors = append(p.anchors, anchor)
}

func plainText(node ast.Node, source []byte) string {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	var joined strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		joined.WriteString(plainText(child, source))
	}
	return joined.String()
}

func parsePage(source []byte) (*page, error) {
	p := &page{source: string(source)}
	for _, match := range htmlLink.FindAllStringSubmatch(p.source, -1) {
		p.links = append(p.links, match[1])
	}
	document := goldmark.DefaultParser().Parse(text.NewReader(source))
	return p, ast.Walk(document, func(node ast.Node, isEntering bool) (ast.WalkStatus, error) {
		if !isEntering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			p.addHeading(plainText(node, source))
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		}
		return ast.WalkContinue, nil
	})
}

func readPages(t *testing.T, root fs.FS) map[string]*page {
	t.Helper()
	pages := map[string]*page{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".md" {
			return err
		}
		source, err := fs.ReadFile(root, name)
		if err == nil {
			pages[name], err = parsePage(source)
		}
		return err
	}))
	require.NotEmpty(t, pages)
	return pages
}

// brokenLinks lists the links to a file or a heading that does not exist. Links to other sites are not followed.
func brokenLinks(t *testing.T, root fs.FS) (broken []string) {
	t.Helper()
	pages := readPages(t, root)
	for name, p := range pages {
		for _, link := range p.links {
			to, err := url.Parse(link)
			require.NoError(t, err, name)
			if to.IsAbs() {
				continue
			}
			file := name
			if to.Path != "" {
				file = path.Join(path.Dir(name), to.Path)
			}
			_, err = fs.Stat(root, file)
			hasAnchor := pages[file] != nil && slices.Contains(pages[file].anchors, to.Fragment)
			if err != nil || to.Fragment != "" && !hasAnchor {
				broken = append(broken, name+": "+link)
			}
		}
	}
	slices.Sort(broken)
	return broken
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	assert.Empty(t, brokenLinks(t, os.DirFS(testenv.Root(t))))
}

func TestBrokenLinksAreFound(t *testing.T) {
	root := fstest.MapFS{
		"a.md": {Data: []byte("# A policy's `-o`\n# Twice\n# Twice\n```\n# code\n[x](unread.md)\n```\n")},
		"docs/b.md": {Data: []byte(`# Here
[x](../a.md#a-policys--o) [x](../a.md#twice-1) [x](#here) [x](https://example.com/absent)
[x](a.md) [x](../a.md#code) [x](#twice) ![x](absent.svg) <img src="absent.png">`)},
	}
	assert.Equal(t, []string{
		"docs/b.md: #twice", "docs/b.md: ../a.md#code", "docs/b.md: a.md",
		"docs/b.md: absent.png", "docs/b.md: absent.svg",
	}, brokenLinks(t, root))
}

func TestTheIndexListsEveryPage(t *testing.T) {
	const index = "README.md"
	pages := readPages(t, os.DirFS(path.Join(testenv.Root(t), "docs")))
	for name := range pages {
		assert.True(t, name == index || slices.Contains(pages[index].links, name), "the index lacks %s", name)
	}
}

// A row of a table cannot be wrapped, so it may be longer.
func TestLinesOfPagesFit(t *testing.T) {
	for name, p := range readPages(t, os.DirFS(testenv.Root(t))) {
		for i, line := range strings.Split(p.source, "\n") {
			if !strings.HasPrefix(line, "|") {
				assert.LessOrEqual(t, utf8.RuneCountInString(line), 120, "%s:%d", name, i+1)
			}
		}
	}
}
