package compiler

import "github.com/nnc/nnc/compiler/internal/front/onnx"

// DecodeTensor reads an ONNX TensorProto, as in the .pb files of ONNX's test cases.
func DecodeTensor(data []byte) (name string, t *Tensor, err error) {
	name, decoded, err := onnx.DecodeTensor(data)
	if err != nil {
		return "", nil, err
	}
	return name, &Tensor{*decoded}, nil
}

// EncodeTensor is the inverse of DecodeTensor.
func EncodeTensor(name string, t *Tensor) ([]byte, error) { return onnx.EncodeTensor(name, &t.t) }
