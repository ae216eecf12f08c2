package frontend

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// Refusals collects all that a model needs and nnc lacks, so that one message can list it. Its zero value is empty.
type Refusals struct {
	lacks  []string
	places map[string][]string
}

// Unsupported notes one thing that nnc lacks, and a place in the model that needs it.
func (r *Refusals) Unsupported(what, where string) {
	if r.places == nil {
		r.places = map[string][]string{}
	}
	if r.places[what] == nil {
		r.lacks = append(r.lacks, what)
	}
	r.places[what] = append(r.places[what], where)
}

// Refuse stops the build with the list, unless that is empty.
func (r *Refusals) Refuse() {
	const placesShown = 3
	if len(r.lacks) == 0 {
		return
	}
	var list strings.Builder
	for _, what := range r.lacks {
		places := r.places[what]
		fmt.Fprintf(&list, "\n  %s: %s", what, strings.Join(places[:min(len(places), placesShown)], ", "))
		if more := len(places) - placesShown; more > 0 {
			fmt.Fprintf(&list, " and %d more", more)
		}
	}
	graph.Failf("the model uses what is not supported:%s", list.String())
}

// Printable escapes the control characters in a name that a message shows without quotes.
func Printable(name string) string {
	quoted := strconv.Quote(name)
	return quoted[1 : len(quoted)-1]
}
