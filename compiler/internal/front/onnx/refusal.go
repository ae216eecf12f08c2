package onnx

import (
	"fmt"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func (p *parser) unsupportedOperator(s *step) {
	what := fmt.Sprintf("operator %s (opset %d)", frontend.Printable(s.opType), s.opset)
	if rows := operators[s.opType]; len(rows) > 0 {
		what += fmt.Sprintf(", which exists only from opset %d", rows[0].since)
	}
	p.Unsupported(what, fmt.Sprintf("node %q", s.label))
}

// dtype returns the type that ONNX numbers so, or notes that it is unsupported and returns zero.
func (p *parser) dtype(code int32, where string) tensor.DType {
	if dtypeOf(code) == 0 {
		p.Unsupported(missingType(code), where)
	}
	return dtypeOf(code)
}
