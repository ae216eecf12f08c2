package explain

import (
	"embed"
	"encoding/json"
	"io"
	"strings"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
)

//go:embed page
var pageFiles embed.FS

// The scripts share one scope, and each uses only those before it.
var scripts = []string{
	"dom",
	"keyboard",
	"selection",
	"stages",
	"graph",
	"ir",
	"decisions",
	"kernels",
	"arena",
	"profile",
	"precision",
	"life",
	"main",
}

// WriteHTML writes a page that needs no other file. The model's names are only in its JSON, in which json.Marshal
// escapes every angle bracket, and the scripts put them only into text nodes.
func (r *Report) WriteHTML(w io.Writer) error {
	details := r.details
	details.Headers = map[string]string{}
	for _, source := range details.Kernels {
		addIncluded(details.Headers, source)
	}
	data, err := json.Marshal(map[string]any{"report": r, "details": details})
	if err != nil {
		return err
	}
	var code strings.Builder
	for _, name := range scripts {
		code.WriteString(pageFile(name + ".js"))
	}
	fill := strings.NewReplacer("@style", pageFile("style.css"), "@data", string(data), "@scripts", code.String())
	_, err = fill.WriteString(w, pageFile("page.html"))
	return err
}

func pageFile(name string) string {
	text, _ := pageFiles.ReadFile("page/" + name) // embedded files cannot fail to be read
	return string(text)
}

func addIncluded(headers map[string]string, source string) {
	for line := range strings.Lines(source) {
		if rest, isInclude := strings.CutPrefix(line, `#include "`); isInclude {
			if name, _, _ := strings.Cut(rest, `"`); headers[name] == "" {
				headers[name] = crt.Headers()[name]
				addIncluded(headers, headers[name])
			}
		}
	}
}
