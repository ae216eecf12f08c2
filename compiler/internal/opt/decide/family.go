package decide

import "github.com/nnc/nnc/features"

// Family is a class of kernels that cost alike.
type Family int

// The families.
const (
	Other Family = iota
	Elementwise
	Reduction
	Normalization // softmax too
	MatrixProduct // pointwise convolutions too
	Convolution
	Depthwise
	Pooling
	Attention
	Function // of the model
)

var familyNames = [...]string{
	Elementwise: "elementwise", Reduction: "reduction", Normalization: "normalization", MatrixProduct: "matmul",
	Convolution: "convolution", Depthwise: "depthwise", Pooling: "pooling", Attention: "attention", Function: "function",
}

// familyFeatures declares a flag PREFIX_is_FAMILY for each of the families.
func familyFeatures[T any](prefix string, of func(T) Family, families ...Family) features.Table[T] {
	var table features.Table[T]
	for _, family := range families {
		name := familyNames[family]
		table = append(table, features.Bool(prefix+"_is_"+name, "the "+prefix+" is of the family "+name, func(site T) bool { return of(site) == family }))
	}
	return table
}
