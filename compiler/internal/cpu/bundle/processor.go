package bundle

import (
	_ "embed"
	"fmt"
)

//go:embed c/processor.c
var processorSource string

// processorCheck returns the C function runs_here, which is true on a processor with the kernels' instructions.
func processorCheck(m *Manifest) string {
	value := map[bool]int{true: 1}
	return fmt.Sprintf("#define NEEDS_AVX2 %d\n#define NEEDS_AVX512 %d\n#define NEEDS_DOT_PRODUCTS %d\n%s",
		value[m.ISA == "avx2"], value[m.ISA == "avx512"], value[m.DotProducts], processorSource)
}
