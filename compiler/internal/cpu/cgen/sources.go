package cgen

import "github.com/nnc/nnc/compiler/internal/ir/sym"

// Numbers writes values into a row-major int64 result.
func Numbers(values ...sym.Int) Launch {
	return Launch{
		Family: "numbers", Prelude: macro("NUMBER_COUNT", len(values)),
		Params: []Param{arrayParam("values", values)}, Tasks: sym.Of(1),
	}
}

// Iota writes 0, 1, ..., count-1 into an int64 vector.
func Iota(count sym.Int) Launch {
	return Launch{Family: "iota", Params: []Param{param("count", count)}, Tasks: sym.Of(1)}
}
