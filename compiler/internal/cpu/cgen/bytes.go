package cgen

import (
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// Stack copies bytes from args[1] into the row of args[0] that the int64 at args[2] names.
func Stack(bytes sym.Int) Launch {
	return Launch{Family: "stack", Params: []Param{param("bytes", bytes)}, Tasks: sym.Of(1)}
}

// Move copies bytes from args[1] to args[0]. The two may overlap, so it is one task.
func Move(t *target.Target, bytes int) Launch {
	family := "move"
	if t.Device != nil {
		family = "device_move"
	}
	return Launch{
		Family: family,
		Params: []Param{{Name: "bytes", Values: sym.Ints(bytes), varies: true}},
		Tasks:  sym.Of(1),
	}
}
