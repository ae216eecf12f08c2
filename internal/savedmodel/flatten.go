package savedmodel

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/internal/savedmodel/tfpb"
)

// A Node is an operation of a flat graph.
type Node struct {
	Name   string
	Op     string
	Inputs []Port
	Attr   map[string]*tfpb.Attr
}

// A Port is one result of a node.
type Port struct {
	Node  *Node
	Index int
}

// A Graph holds what some outputs depend on, with no calls and no identities.
type Graph struct {
	Feeds   []*Node // placeholders, which stand for the fed tensors
	Nodes   []*Node // all others, each after its inputs
	Fetches []Port
}

// Flatten extracts the graph that computes the tensors named by fetches from those named by feeds.
func (m *Model) Flatten(feeds, fetches []string) (*Graph, error) {
	root := m.rootScope()
	for _, feed := range feeds {
		node := &Node{Name: feed, Op: "Placeholder"}
		root.fed[ParseReference(feed)] = node
		root.graph.Feeds = append(root.graph.Feeds, node)
	}
	for _, fetch := range fetches {
		port, err := root.resolve(fetch)
		if err != nil {
			return nil, err
		}
		root.graph.Fetches = append(root.graph.Fetches, port)
	}
	return root.graph, nil
}

// Bounds on what inlining may grow to, so that a recursive function is an error.
const (
	maxCallDepth = 64
	maxSteps     = 1 << 19
)

// A scope is the main graph, or one call of a function.
type scope struct {
	*flattening
	defs     map[string]*tfpb.Node
	fed      map[Reference]*Node
	function *tfpb.Function
	call     *tfpb.Node // in caller
	caller   *scope
	depth    int

	nodes   map[string]*Node
	callees map[string]*scope
	open    map[Reference]bool // being resolved
}

type flattening struct {
	model *Model
	graph *Graph
	steps int
}

func (m *Model) rootScope() *scope {
	return newScope(&flattening{model: m, graph: &Graph{}}, m.nodes)
}

func newScope(f *flattening, defs map[string]*tfpb.Node) *scope {
	return &scope{flattening: f, defs: defs, fed: map[Reference]*Node{},
		nodes: map[string]*Node{}, callees: map[string]*scope{}, open: map[Reference]bool{}}
}

// A Reference names one result of a node.
type Reference struct {
	Node string
	Port int
}

// ParseReference reads "node", "node:1", and a function's "node:group:1". Every supported op has
// one group of results, so the last number is the port.
func ParseReference(text string) Reference {
	node, _, _ := strings.Cut(text, ":")
	if node == text {
		return Reference{Node: node}
	}
	port, _ := strconv.ParseUint(text[strings.LastIndexByte(text, ':')+1:], 10, 16)
	return Reference{node, int(port)}
}

func dataInputs(def *tfpb.Node) []string {
	return slices.DeleteFunc(slices.Clone(def.Input), func(input string) bool { return strings.HasPrefix(input, "^") })
}

func isCall(def *tfpb.Node) bool {
	return def.Op == "StatefulPartitionedCall" || def.Op == "PartitionedCall"
}

func (s *scope) resolve(text string) (Port, error) {
	if s.steps++; s.steps > maxSteps {
		return Port{}, fmt.Errorf("the graph has more than %d edges once its calls are inlined", maxSteps)
	}
	if s.function != nil {
		for i, arg := range s.function.GetSignature().GetInputArg() {
			if arg.Name == text {
				return s.caller.resolveInput(s.call, i)
			}
		}
	}
	ref := ParseReference(text)
	if node := s.fed[ref]; node != nil {
		return Port{Node: node}, nil
	}
	if node := s.nodes[ref.Node]; node != nil {
		return Port{node, ref.Port}, nil
	}
	def := s.defs[ref.Node]
	if def == nil {
		return Port{}, fmt.Errorf("the graph has no tensor %q", text)
	}
	if s.open[ref] {
		return Port{}, fmt.Errorf("the graph has a loop through node %q (%s)", def.Name, def.Op)
	}
	s.open[ref] = true
	defer delete(s.open, ref)

	switch def.Op {
	case "Identity", "IdentityN", "ReadVariableOp", "PlaceholderWithDefault", "StopGradient", "Snapshot", "EnsureShape":
		return s.resolveInput(def, ref.Port)
	}
	if isCall(def) {
		callee, err := s.enter(def)
		if err != nil {
			return Port{}, err
		}
		results := callee.function.GetSignature().GetOutputArg()
		if ref.Port >= len(results) {
			return Port{}, fmt.Errorf("the graph has no tensor %q", text)
		}
		return callee.resolve(callee.function.Ret[results[ref.Port].Name])
	}
	node := &Node{Name: def.Name, Op: def.Op, Attr: def.Attr}
	for _, input := range dataInputs(def) {
		port, err := s.resolve(input)
		if err != nil {
			return Port{}, err
		}
		node.Inputs = append(node.Inputs, port)
	}
	s.nodes[def.Name] = node
	s.graph.Nodes = append(s.graph.Nodes, node)
	return Port{node, ref.Port}, nil
}

func (s *scope) resolveInput(def *tfpb.Node, i int) (Port, error) {
	inputs := dataInputs(def)
	if i >= len(inputs) {
		return Port{}, fmt.Errorf("node %q (%s) has no input %d", def.Name, def.Op, i)
	}
	return s.resolve(inputs[i])
}

func (s *scope) enter(call *tfpb.Node) (*scope, error) {
	if callee := s.callees[call.Name]; callee != nil {
		return callee, nil
	}
	name := call.Attr["f"].GetFunc().GetName()
	function := s.model.functions[name]
	if function == nil {
		return nil, fmt.Errorf("node %q calls %q, which the graph does not define", call.Name, name)
	}
	if s.steps += len(function.NodeDef); s.depth == maxCallDepth || s.steps > maxSteps {
		return nil, errors.New("the graph's calls nest too deeply")
	}
	callee := newScope(s.flattening, byName(function.NodeDef))
	callee.function, callee.call, callee.caller, callee.depth = function, call, s, s.depth+1
	s.callees[call.Name] = callee
	// No result depends on an assignment by a data edge, yet leaving it out would change later answers.
	for _, def := range function.NodeDef {
		if strings.HasPrefix(def.Op, "Assign") || strings.HasPrefix(def.Op, "ResourceScatter") {
			s.graph.Nodes = append(s.graph.Nodes, &Node{Name: def.Name, Op: def.Op})
		}
	}
	return callee, nil
}
