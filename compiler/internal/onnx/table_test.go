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

	"github.com/nnc/nnc/internal/testenv"
)

var updateDocs = flag.Bool("update", false, "rewrite docs/operators.md from the operator table")

const operatorsPreamble = `# Operators

These are the ONNX operators that nnc compiles. Each works from the opset that is shown up to opset %d, with the
meaning that it has in the model's own opset. [ONNX models](onnx.md) covers types, shapes and limits.

This page is written from the importer's table by ` + "`go test ./compiler/internal/onnx -run OperatorPage -update`" + `.
`

func operatorPage() string {
	rows := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(operators)) {
		dot := strings.LastIndex(name, ".")
		domain := name[:max(dot, 0)]
		rows[domain] = append(rows[domain], fmt.Sprintf("| %s | %d |\n", name[dot+1:], operators[name][0].since))
	}
	page := fmt.Sprintf(operatorsPreamble, newestOpset)
	for _, domain := range slices.Sorted(maps.Keys(rows)) {
		page += fmt.Sprintf("\n## %s\n\n| Operator | From opset |\n|---|---|\n%s", cmp.Or(domain, "The default domain"), strings.Join(rows[domain], ""))
	}
	return page
}

func TestOperatorPageIsCurrent(t *testing.T) {
	path := filepath.Join(testenv.Root(t), "docs", "operators.md")
	if *updateDocs {
		require.NoError(t, os.WriteFile(path, []byte(operatorPage()), 0o644))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, operatorPage(), string(stored), "run this test with -update")
}

func TestTheNewestRowNotAboveTheOpsetWins(t *testing.T) {
	clip := graphOf("x", "y", opOf("Clip", "x", "y", "max", 1.0))
	for opset, want := range map[int]float32{6: 1, 10: 1, 11: 5} {
		m, err := Parse(fileOf(t, opset, clip), "")
		require.NoError(t, err)
		requireGives(t, m, given(float32s(5)), float32s(want))
	}
}
