package graph

import (
	"encoding/binary"
	"fmt"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// AppendKey appends bytes that are equal only for operators that mean the same. What an operator points to is known by
// its address, so the key holds only while the operator lives.
func AppendKey(key []byte, op Op) []byte {
	// The common operators are spared reflection. The conversions stop compiling if one of them gains a field.
	switch op := op.(type) {
	case Map:
		return struct{ Expr Expr }(op).Expr.AppendKey(append(key, 1))
	case Fused:
		fused := struct {
			Anchor   Op
			Arity    int
			Epilogue Expr
		}(op)
		return AppendKey(fused.Epilogue.AppendKey(append(key, 2, byte(fused.Arity))), fused.Anchor)
	case Reshape:
		return struct{ Shape sym.Shape }(op).Shape.AppendKey(append(key, 3))
	case Transpose:
		return AppendInts(append(key, 4), struct{ Perm []int }(op).Perm)
	}
	return append(fmt.Appendf(key, "%#v", op), 0)
}

// AppendKey appends bytes that are equal only for equal expressions.
func (e Expr) AppendKey(key []byte) []byte {
	key = binary.AppendUvarint(key, uint64(len(e)))
	for _, step := range e {
		s := struct {
			Op    ScalarOp
			DType tensor.DType
			Args  [3]int
			Bits  uint64
			Table string
		}(step)
		key = AppendInts(binary.AppendUvarint(append(key, byte(s.Op), byte(s.DType)), s.Bits), s.Args[:])
		if s.Op == Lookup {
			key = append(binary.AppendUvarint(key, uint64(len(s.Table))), s.Table...)
		}
	}
	return key
}

// AppendInts appends a list, with its length, to a key.
func AppendInts(key []byte, list []int) []byte {
	key = binary.AppendUvarint(key, uint64(len(list)))
	for _, number := range list {
		key = binary.AppendVarint(key, int64(number))
	}
	return key
}
