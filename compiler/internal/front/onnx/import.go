package onnx

import (
	"context"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/ops"
)

// Import implements frontend.Model.
func (m *Model) Import(ctx context.Context, r frontend.Request) (*frontend.Stage, error) {
	defer m.firstImport.Do(m.external.evictAll) // what has been folded from the weights takes their place
	signature := ops.Signature{Name: m.main.name, Inputs: m.Inputs(), Outputs: m.Outputs()}
	return signature.Import(ctx, r, m.build)
}

func (m *Model) build(b *builder, inputs []ops.Operand) (outputs []ops.Operand) {
	names := make(map[string]binding, len(m.main.lastRead))
	for i, port := range m.Inputs() {
		names[port.Name] = tensorBinding(inputs[i].Value, inputs[i].Own)
	}
	for _, y := range run(b, m.main, &frame{}, names) {
		outputs = append(outputs, ops.Operand{Value: y.tensor(), Own: y.dtype})
	}
	return outputs
}
