package onnx

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/internal/testenv"
)

var updateDocs = flag.Bool("update", false, "rewrite docs/reference/operators.md from the operator table")

const operatorsPreamble = `# Operators

These are the ONNX operators that nnc compiles. Each works from the opset that is shown up to opset %d, with the
meaning that it has in the model's own opset. A node with an attribute that is not listed for that opset is refused.
[ONNX models](onnx.md) covers types, shapes and limits.

This page is written from the importer's table by ` +
	"`go test ./compiler/internal/front/onnx -run OperatorPage -update`" + `.
`

func operatorPage() string {
	rows := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(operators)) {
		dot := strings.LastIndex(name, ".")
		domain := name[:max(dot, 0)]
		var attributes []string
		for _, a := range knownAttributes[name] {
			attributes = append(attributes, strings.TrimSpace("`"+a.name+"` "+a.opsets()))
		}
		slices.Sort(attributes)
		row := fmt.Sprintf("| %s | %d | %s |\n", name[dot+1:], operators[name][0].since, strings.Join(attributes, ", "))
		rows[domain] = append(rows[domain], row)
	}
	page := fmt.Sprintf(operatorsPreamble, newestOpset)
	for _, domain := range slices.Sorted(maps.Keys(rows)) {
		page += "\n## " + cmp.Or(domain, "The default domain") + "\n\n"
		page += "| Operator | From opset | Attributes |\n|---|---|---|\n" + strings.Join(rows[domain], "")
	}
	return page
}

func TestOperatorPageIsCurrent(t *testing.T) {
	path := filepath.Join(testenv.Root(t), "docs", "reference", "operators.md")
	if *updateDocs {
		require.NoError(t, os.WriteFile(path, []byte(operatorPage()), 0o644))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, operatorPage(), string(stored), "run this test with -update")
}

func TestTheNewestRowNotAboveTheOpsetWins(t *testing.T) {
	for opset, node := range map[int]*onnxpb.Node{
		6: opOf("Clip", "x", "y", "max", 1.0), 10: opOf("Clip", "x", "y", "max", 1.0), 11: opOf("Clip", "x,,max", "y"),
	} {
		m, err := Parse(fileOf(t, opset, graphOf("x", "y", constantOf("max", float32s(1)), node)), "")
		require.NoError(t, err)
		requireGives(t, m, given(float32s(5)), float32s(1))
	}
}
