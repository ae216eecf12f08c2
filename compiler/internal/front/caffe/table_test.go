package caffe

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nnc/nnc/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the table of layers in docs/reference/caffe.md")

func TestPageIsCurrent(t *testing.T) {
	table := "\n| From | Layers |\n|---|---|\n"
	for _, origin := range []string{bvlc, ssd, forks} {
		isForeign := func(name string) bool { return definitions[name].origin != origin }
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(definitions)), isForeign)
		table += fmt.Sprintf("| %s | %s |\n", origin, strings.Join(names, ", "))
	}
	marker := "Written by go test ./compiler/internal/front/caffe -run Page -update"
	testenv.CheckSection(t, "reference/caffe.md", marker, table+"\n", *update)
}
