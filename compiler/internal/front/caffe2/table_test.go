package caffe2

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nnc/nnc/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the table of operators in docs/reference/caffe.md")

func TestPageIsCurrent(t *testing.T) {
	rows := map[byte][]string{}
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		rows[name[0]] = append(rows[name[0]], name)
	}
	table := "\n| | Operators |\n|---|---|\n"
	for _, letter := range slices.Sorted(maps.Keys(rows)) {
		table += fmt.Sprintf("| %c | %s |\n", letter, strings.Join(rows[letter], ", "))
	}
	marker := "Written by go test ./compiler/internal/front/caffe2 -run Page -update"
	testenv.CheckSection(t, "reference/caffe.md", marker, table+"\n", *update)
}
