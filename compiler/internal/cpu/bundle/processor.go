package bundle

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/target"
)

//go:embed c/processor.c
var processorSource string

// processorCheck returns the C function runs_here, which is true on a processor with the kernels' instructions.
func processorCheck(m *Manifest) string {
	value := map[bool]int{true: 1}
	var needs strings.Builder
	for _, set := range target.InstructionSets() {
		if set.Probe != "" {
			fmt.Fprintf(&needs, "#define %s %d\n", set.Probe, value[set.ISA == m.ISA])
		}
	}
	return fmt.Sprintf("%s#define NEEDS_DOT_PRODUCTS %d\n%s", &needs, value[m.DotProducts], processorSource)
}
