package program

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/savedmodel"
)

// maxMemory bounds the elements of all a program's buffers together.
const maxMemory = 1 << 26

// A value is a tensor during compilation.
type value struct {
	*buffer
	typ   features.Type
	shape []int
}

type compiler struct {
	program Program
	model   *savedmodel.Model
	memory  int
	// unsupported ends the refusal of a graph that is sound.
	unsupported error

	node *savedmodel.Node // being compiled
	args []value          // its inputs
}

// A refusal unwinds from the op that cannot be compiled to Compile, which returns it.
type refusal struct{ error }

// Compile makes a program of a graph whose feeds have the given types and shapes.
func Compile(model *savedmodel.Model, graph *savedmodel.Graph, feeds []features.Spec) (p *Program, err error) {
	if err := checkSupport(graph); err != nil {
		return nil, err
	}
	c := &compiler{model: model, unsupported: ErrUnsupported}
	defer catchRefusal(&err, func() string { return fmt.Sprintf("node %q (%s)", c.node.Name, c.node.Op) })
	results := map[*savedmodel.Node][]value{}
	at := func(port savedmodel.Port) value {
		if port.Index >= len(results[port.Node]) {
			c.refuse("node %q has no result %d", port.Node.Name, port.Index)
		}
		return results[port.Node][port.Index]
	}
	for i, node := range graph.Feeds {
		c.node = node
		results[node] = []value{c.feed(feeds[i].Type, feeds[i].Shape)}
	}
	for _, node := range graph.Nodes {
		c.node, c.args = node, nil
		for _, port := range node.Inputs {
			c.args = append(c.args, at(port))
		}
		if split := splittingOps[node.Op]; split != nil {
			results[node] = split(c)
		} else {
			results[node] = []value{ops[node.Op](c)}
		}
	}
	for _, port := range graph.Fetches {
		c.fetch(at(port))
	}
	c.program.prune()
	return &c.program, nil
}

// catchRefusal is deferred by whatever compiles.
func catchRefusal(err *error, place func() string) {
	switch problem := recover().(type) {
	case nil:
	case refusal:
		*err = fmt.Errorf("%s: %w", place(), problem.error)
	default:
		panic(problem)
	}
}

func (c *compiler) feed(t features.Type, shape []int) value {
	input := c.allocate(t, shape)
	c.program.inputs = append(c.program.inputs, input.buffer)
	if input.typ == features.Float32 {
		return c.narrow(input) // an integer feature may be fed to it
	}
	return input
}

func (c *compiler) fetch(output value) {
	c.program.outputs = append(c.program.outputs, output.buffer)
	c.program.OutputShapes = append(c.program.OutputShapes, output.shape)
}

// ErrUnsupported marks a graph that is sound, but beyond this evaluator.
var ErrUnsupported = errors.New("-runner=tensorflow can run any graph")

func checkSupport(graph *savedmodel.Graph) error {
	missing := map[string]bool{}
	for _, node := range graph.Nodes {
		if ops[node.Op] == nil && splittingOps[node.Op] == nil {
			missing[node.Op] = true
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("the Go evaluator lacks the ops %s (%w)",
		strings.Join(slices.Sorted(maps.Keys(missing)), ", "), ErrUnsupported)
}

func (c *compiler) refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

func (c *compiler) check(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

func (c *compiler) has(i int) bool { return i < len(c.args) && c.args[i].buffer != nil }

func (c *compiler) arg(i int) value {
	if !c.has(i) {
		c.refuse("input %d is missing", i)
	}
	return c.args[i]
}

// ints returns an input that must not depend on the fed values, such as a shape or an axis.
func (c *compiler) ints(i int) []int {
	v := c.arg(i)
	if v.constant == nil {
		c.refuse("input %d is computed at run time (%w)", i, c.unsupported)
	}
	list := make([]int, v.size)
	for j, x := range v.constant {
		const bound = 1 << 40 // beyond any extent, and safe to add to one
		list[j] = int(max(-bound, min(bound, x)))
	}
	return list
}

func (c *compiler) scalar(i int) int {
	list := c.ints(i)
	if len(list) != 1 {
		c.refuse("input %d must be one number, not %d", i, len(list))
	}
	return list[0]
}

// axis turns a possibly negative axis into an index below rank.
func (c *compiler) axis(axis, rank int) int {
	if axis < -rank || axis >= rank {
		c.refuse("axis %d is out of range for rank %d", axis, rank)
	}
	return (axis + rank) % rank
}

// typeAttr returns a type attribute, or its default, which TensorFlow strips from files.
func (c *compiler) typeAttr(name string, otherwise features.Type) features.Type {
	if attr := c.node.Attr[name]; attr != nil {
		return savedmodel.TypeOf(attr.GetType())
	}
	return otherwise
}

func (c *compiler) elements(shape []int) int {
	n, err := savedmodel.Elements(shape)
	c.check(err)
	return n
}

func (c *compiler) allocate(t features.Type, shape []int) value {
	if t.Size() == 0 {
		c.refuse("it has type %s (%w)", t, c.unsupported)
	}
	v := value{&buffer{size: c.elements(shape)}, t, shape}
	if c.memory += v.size; c.memory > maxMemory {
		c.refuse("the graph holds more than %d numbers (%w)", maxMemory, c.unsupported)
	}
	if v.size == 0 {
		v.constant = []float64{}
	}
	return v
}

func (c *compiler) constant(t features.Type, shape []int, data ...float64) value {
	v := c.allocate(t, shape)
	v.constant = append([]float64{}, data...)
	return v
}

func (c *compiler) intVector(t features.Type, list []int) value {
	data := make([]float64, len(list))
	for i, x := range list {
		data[i] = float64(x)
	}
	return c.constant(t, []int{len(list)}, data...)
}

// emit appends a step, or runs it at once if its arguments are constants.
func (c *compiler) emit(t features.Type, shape []int, s step, args ...value) value {
	out := c.allocate(t, shape)
	if out.size == 0 {
		return out
	}
	s.out = out.buffer
	known := true
	for _, arg := range args {
		s.args = append(s.args, arg.buffer)
		known = known && arg.constant != nil
	}
	if known {
		out.constant = make([]float64, out.size)
		s.bind(func(b *buffer) []float64 { return b.constant })(out.constant)
	} else {
		c.program.steps = append(c.program.steps, &s)
	}
	return out
}
