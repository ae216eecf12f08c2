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
		x := tensorBinding(inputs[i].Value, inputs[i].Own)
		x.isText = port.Words != nil
		names[port.Name] = x
	}
	for i, y := range run(b, m.main, &frame{}, names) {
		if port := m.Outputs()[i]; y.isText != (port.Words != nil) {
			failf("output %q must be declared as strings if, and only if, it holds them", port.Name)
		}
		outputs = append(outputs, ops.Operand{Value: y.tensor(), Own: y.dtype})
	}
	return outputs
}
