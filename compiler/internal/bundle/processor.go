package bundle

import (
	_ "embed"
	"fmt"
	"strings"
)

//go:embed c/dot_products.c
var dotProductsCheck string

// processorChecks are the features to ask a processor for. Every one that has them has the rest of what the flags allow.
var processorChecks = map[string][]string{
	"avx2":   {"avx2", "fma", "bmi2"},
	"avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
}

// runsHere returns a C expression that is true on a processor with the instruction set.
func runsHere(m *Manifest) string {
	checks := []string{"1"}
	if features := processorChecks[m.ISA]; features != nil {
		checks = nil
		for _, feature := range features {
			checks = append(checks, fmt.Sprintf("__builtin_cpu_supports(%q)", feature))
		}
	}
	if m.DotProducts {
		checks = append(checks, "has_dot_products()")
	}
	return strings.Join(checks, " && ")
}

// checkers returns the C functions that runsHere calls.
func checkers(m *Manifest) string {
	switch {
	case !m.DotProducts:
		return ""
	case m.ISA == "avx512":
		return "#define KERNELS_USE_AVX512 1\n" + dotProductsCheck
	}
	return "#define KERNELS_USE_AVX512 0\n" + dotProductsCheck
}
