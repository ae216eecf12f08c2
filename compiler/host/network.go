package host

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

type network struct {
	name string
	signature
	parts []*part // of each copy in turn

	queue    []*job // by rank
	accepted sync.WaitGroup
}

// signature is what a network takes and gives. Every extent is settled.
type signature struct {
	inputs, outputs []frontend.Port
	values          []bundle.Value // the inputs whose contents it was compiled for
}

// part is one function of one copy of a network.
type part struct {
	site
	network        *network
	label          string
	session        *driver.Session
	previous, next *part

	handed, running *job
}

// site is a part's place on a device and in its pipeline.
type site struct {
	device *device
	bytes  int
	reads  []int // among the tensors that it is handed
	passes []int // among those, followed by its outputs
}

func (s *signature) check(inputs []*tensor.Tensor) error {
	if len(inputs) != len(s.inputs) {
		return fmt.Errorf("it takes %d inputs, not %d", len(s.inputs), len(inputs))
	}
	for i, port := range s.inputs {
		if inputs[i] == nil {
			return fmt.Errorf("input %q is nil", port.Name)
		}
		if !port.Fits(inputs[i].Type) {
			return fmt.Errorf("input %q is %v, but the network was added for %v", port.Name, inputs[i].Type, port)
		}
	}
	for _, value := range s.values {
		if !bytes.Equal(inputs[value.Input].Data, value.Data) {
			return fmt.Errorf("shapes depend on input %q, whose contents are not those that the network was added for",
				s.inputs[value.Input].Name)
		}
	}
	return nil
}

func (n *network) placement() *Placement {
	placement := &Placement{Inputs: describe(n.inputs), Outputs: describe(n.outputs)}
	var parts []Part
	for _, p := range n.parts {
		if parts = append(parts, Part{p.device.index, p.bytes}); p.next == nil {
			placement.Copies, parts = append(placement.Copies, parts), nil
		}
	}
	return placement
}

func describe(ports []frontend.Port) (described []compiler.Port) {
	for _, port := range ports {
		typ := typeOf(port)
		described = append(described, compiler.Port{
			Name: port.Name, DType: compiler.DType(typ.DType.String()), Shape: typ.Shape,
			Dims: make([]string, typ.Rank()),
		})
	}
	return described
}

func typeOf(port frontend.Port) tensor.Type {
	shape := make([]int, len(port.Dims))
	for axis, dim := range port.Dims {
		shape[axis] = dim.Extent
	}
	return tensor.Type{DType: port.DType, Shape: shape}
}
