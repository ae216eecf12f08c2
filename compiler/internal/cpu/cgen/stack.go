package cgen

import "github.com/nnc/nnc/compiler/internal/ir/sym"

// Stack copies bytes from args[1] into the row of args[0] that the int64 at args[2] names.
func Stack(bytes sym.Int) Launch {
	return Launch{Family: "stack", Params: []Param{param("bytes", bytes)}, Tasks: sym.Of(1)}
}
