package cgen

import (
	"github.com/nnc/nnc/compiler/internal/graph"
	"github.com/nnc/nnc/compiler/internal/target"
)

// These families are declared ahead of their kernels.

func Map(t *target.Target, e graph.Expr, out Operand, in []Operand) Launch { panic("no kernel yet") }
func Reduce(t *target.Target, op graph.Reduce, epilogue graph.Expr, out Operand, in []Operand) Launch {
	panic("no kernel yet")
}
func Softmax(t *target.Target, op graph.Softmax, out, x Operand) Launch { panic("no kernel yet") }
func Normalize(t *target.Target, op graph.Normalize, epilogue graph.Expr, out Operand, in []Operand) Launch {
	panic("no kernel yet")
}
func Gather(op graph.Gather, out, data, indices Operand) Launch            { panic("no kernel yet") }
func Scan(op graph.Scan, out, x Operand) Launch                            { panic("no kernel yet") }
func Sort(op graph.Sort, out, x Operand) Launch                            { panic("no kernel yet") }
func Scatter(op graph.Scatter, out, data, indices, updates Operand) Launch { panic("no kernel yet") }
func PlainMatMul(out, a, b Operand) Launch                                 { panic("no kernel yet") }
func PlainConv(op graph.Conv, out, x, w Operand) Launch                    { panic("no kernel yet") }
func PlainPool(op graph.Pool, out, x Operand) Launch                       { panic("no kernel yet") }
