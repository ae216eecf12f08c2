package program

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/onnxfile"
	"github.com/nnc/nnc/internal/onnxfile/graphpb"
)

// An onnxCompiler compiles ONNX's nodes to the same steps as TensorFlow's.
type onnxCompiler struct {
	*compiler
	graph   *onnxfile.Graph
	current *graphpb.Node
	unread  map[string]*graphpb.Attribute // of the current node
	// inRange holds, for each index that is computed at run time, whether it is valid.
	inRange []value
}

var errBeyondPolicies = errors.New("nnc does not support that in a policy")

// CompileONNX makes a program of a graph whose inputs have the given shapes.
func CompileONNX(graph *onnxfile.Graph, shapes [][]int) (_ *Program, err error) {
	missing := map[string]bool{}
	for _, node := range graph.Nodes {
		if op := onnxfile.OpOf(node); onnxOps[op] == nil && op != "Split" {
			missing[op] = true
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("the Go evaluator lacks the ONNX operators %s",
			strings.Join(slices.Sorted(maps.Keys(missing)), ", "))
	}
	o := &onnxCompiler{compiler: &compiler{unsupported: errBeyondPolicies}, graph: graph}
	var place string
	defer catchRefusal(&err, func() string { return place })
	values := map[string]value{"": {}}
	named := func(name string) value {
		v, isDefined := values[name]
		if !isDefined {
			o.refuse("nothing before it computes %q", name)
		}
		return v
	}
	for i, input := range graph.Inputs {
		place = fmt.Sprintf("input %q", input.Name)
		values[input.Name] = o.feed(input.Type, shapes[i])
	}
	for _, weight := range graph.Weights {
		place = fmt.Sprintf("weight %q", weight.Name)
		values[weight.Name] = o.tensor(weight)
	}
	for _, node := range graph.Nodes {
		place, o.args = fmt.Sprintf("node %q (%s)", node.Name, node.Op), nil
		for _, name := range node.Inputs {
			o.args = append(o.args, named(name))
		}
		for i, result := range o.compileNode(node) {
			if name := node.Outputs[i]; name != "" {
				values[name] = result
			}
		}
	}
	for _, name := range graph.Fetches {
		place = fmt.Sprintf("output %q", name)
		o.args = []value{named(name)}
		o.fetch(o.spoiltIfOutOfRange(o.arg(0)))
	}
	o.program.prune()
	return &o.program, nil
}

func (o *onnxCompiler) compileNode(node *graphpb.Node) (results []value) {
	o.current, o.unread = node, map[string]*graphpb.Attribute{}
	for _, attribute := range node.Attributes {
		o.unread[attribute.Name] = attribute
	}
	if node.Op == "Split" {
		results = o.splitOp()
	} else {
		results = []value{onnxOps[node.Op](o)}
	}
	if len(o.unread) > 0 {
		o.refuse("it has the attributes %q (%w)", slices.Sorted(maps.Keys(o.unread)), o.unsupported)
	}
	return results
}

// spoiltIfOutOfRange stands in for the error that a run cannot return: no site has an option -1.
func (o *onnxCompiler) spoiltIfOutOfRange(x value) value {
	spoilt := -1.0
	if x.typ.IsFloat() {
		spoilt = math.NaN()
	}
	for _, valid := range o.inRange {
		all, _ := o.fold(valid, count(len(valid.shape)), false, math.Min, 1)
		x = o.where(all, x, o.constant(x.typ, nil, spoilt))
	}
	return x
}

func (o *onnxCompiler) tensor(p *graphpb.Tensor) value {
	t, err := o.graph.Decode(p)
	o.check(err)
	return o.constant(t.Type, t.Shape, t.Data...)
}

// attribute returns nil if the node has none of that name. Each is read once, and any that is never read is refused.
func (o *onnxCompiler) attribute(name string) *graphpb.Attribute {
	defer delete(o.unread, name)
	return o.unread[name]
}

func (o *onnxCompiler) intAttribute(name string, otherwise int) int {
	if attribute := o.attribute(name); attribute != nil {
		return int(attribute.I)
	}
	return otherwise
}

// floatAttribute gives a constant.
func (o *onnxCompiler) floatAttribute(name string, otherwise float32) value {
	if attribute := o.attribute(name); attribute != nil {
		otherwise = attribute.F
	}
	return o.number(float64(otherwise))
}

func (o *onnxCompiler) axisAttribute(otherwise int, x value) int {
	return o.axis(o.intAttribute("axis", otherwise), len(x.shape))
}

// only refuses an attribute that departs from its default.
func (o *onnxCompiler) only(name string, usual int) {
	if given := o.intAttribute(name, usual); given != usual {
		o.refuse("its %s is %d (%w)", name, given, o.unsupported)
	}
}

// list reads what older opsets hold in an attribute, and newer ones in input i. It is nil if there is neither.
func (o *onnxCompiler) list(name string, i int) (list []int) {
	if o.has(i) {
		return o.ints(i)
	}
	for _, n := range o.attribute(name).GetInts() {
		list = append(list, int(n))
	}
	return list
}

func (o *onnxCompiler) axes(list []int, rank int) (axes []int) {
	for _, axis := range list {
		axes = append(axes, o.axis(axis, rank))
	}
	return axes
}

func (o *onnxCompiler) number(x float64) value { return o.constant(features.Float64, nil, x) }

func (o *onnxCompiler) argOr(i int, otherwise float64) value {
	if o.has(i) {
		return o.arg(i)
	}
	return o.number(otherwise)
}
