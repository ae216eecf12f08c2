package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
)

var _ frontend.Overrider = (*Model)(nil)

// Before this version of the format, every initializer had to be listed as an input.
const firstVersionWithDefaults = 4

// Overridable implements frontend.Overrider.
func (m *Model) Overridable() []frontend.Port { return m.defaults }

// Override implements frontend.Overrider.
func (m *Model) Override(port frontend.Port) {
	g := m.main
	g.inputs, g.inputPorts = append(g.inputs, port.Name), append(g.inputPorts, port)
	delete(g.weights, port.Name)
	isTaken := func(other frontend.Port) bool { return other.Name == port.Name }
	m.defaults = slices.DeleteFunc(slices.Clone(m.defaults), isTaken)
}
