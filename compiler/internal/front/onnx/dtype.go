package onnx

import (
	"fmt"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// elementTypes is indexed by ONNX's number for a type. Those that nnc lacks have only a name.
var elementTypes = [...]struct {
	dtype tensor.DType
	name  string
}{
	{name: "undefined"},
	{dtype: tensor.Float32}, {dtype: tensor.Uint8}, {dtype: tensor.Int8}, {dtype: tensor.Uint16}, {dtype: tensor.Int16},
	{dtype: tensor.Int32}, {dtype: tensor.Int64}, {name: "string"}, {dtype: tensor.Bool}, {dtype: tensor.Float16},
	{dtype: tensor.Float64}, {dtype: tensor.Uint32}, {dtype: tensor.Uint64}, {name: "complex64"}, {name: "complex128"},
	{dtype: tensor.BFloat16}, {name: "float8e4m3fn"}, {name: "float8e4m3fnuz"}, {name: "float8e5m2"},
	{name: "float8e5m2fnuz"}, {name: "uint4"}, {name: "int4"}, {name: "float4e2m1"}, {name: "float8e8m0"},
	{name: "uint2"}, {name: "int2"},
}

// dtypeOf returns the type that ONNX numbers so, or zero.
func dtypeOf(code int32) tensor.DType {
	if code < 0 || int(code) >= len(elementTypes) {
		return 0
	}
	return elementTypes[code].dtype
}

func codeOf(dtype tensor.DType) int32 {
	for code, row := range elementTypes {
		if row.dtype == dtype {
			return int32(code)
		}
	}
	return 0
}

// missingType names a type for which dtypeOf gives zero.
func missingType(code int32) string {
	if code < 0 || int(code) >= len(elementTypes) {
		return fmt.Sprintf("element type number %d", code)
	}
	return "element type " + elementTypes[code].name
}

func elementSize(code int32) int { return max(dtypeOf(code).Size(), 1) }
