package onnx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// body is a parsed graph, subgraph or function.
type body struct {
	name    string
	inputs  []string
	outputs []string
	weights map[string]*ops.Weight
	words   *vocabulary

	inputPorts, outputPorts []frontend.Port // a function has none

	steps    []*step         // those that an output needs, each after those that it reads
	captures []string        // names that it reads from the graphs around it
	lastRead map[string]int  // the last step that reads a name, or len(steps) for an output
	observed map[string]bool // names whose rounding to 16 bits would show
	size     int             // nodes, with those of its subgraphs and of every call
	depth    int             // of the subgraphs and calls inside it
}

// step is a parsed node.
type step struct {
	label      string
	opType     string // with its domain
	opset      int
	inputs     []string
	outputs    []string
	isRead     []bool   // for each output
	reads      []string // inputs, and what its subgraphs capture
	attributes []*attribute
	build      buildFunc
	callee     *function
	hasNibbles bool // it reads an initializer of 4 bits
	words      *vocabulary
	prepared   *sync.Map // see prepared
}

type attribute struct {
	*onnxpb.Attribute
	weight *ops.Weight
	body   *body
}

// parser turns messages into bodies. It stops at damage, but collects all that is merely unsupported.
type parser struct {
	nibbles   []string // the initializers of 4 bits
	opsets    map[string]int
	functions map[functionKey]*function
	external  *externalFiles
	words     *vocabulary
	nesting   int
	spread    int // elements of sparse tensors so far
	frontend.Refusals
}

func newParser(file *onnxpb.Model, external *externalFiles) *parser {
	p := &parser{functions: map[functionKey]*function{}, external: external, words: newVocabulary()}
	// Opsets came with version 3 of the format. They are the last thing in a file,
	// so a later one without them was cut there.
	p.opsets = withOpsets(nil, file.OpsetImport)
	if len(p.opsets) == 0 {
		if file.GetIrVersion() >= 3 {
			failf("the model names no opset: it is cut short or damaged")
		}
		p.opsets[""] = 1
	}
	// Some of ONNX Runtime's tools do not declare its domain, which has only ever had one version.
	p.opsets["com.microsoft"] = cmp.Or(p.opsets["com.microsoft"], 1)
	for _, message := range file.Functions {
		key := functionKey{domainOf(message.GetDomain()), message.GetName(), message.GetOverload()}
		p.functions[key] = &function{message: message}
	}
	return p
}

func withOpsets(inherited map[string]int, imports []*onnxpb.Opset) map[string]int {
	opsets := map[string]int{}
	maps.Copy(opsets, inherited)
	for _, opset := range imports {
		opsets[domainOf(opset.GetDomain())] = int(opset.GetVersion())
	}
	if opsets[""] > newestOpset {
		failf("the model uses opset %d, and the newest that nnc knows is %d: export it for an older opset",
			opsets[""], newestOpset)
	}
	if version := opsets["ai.onnx.ml"]; version > newestMLOpset {
		failf("the model uses opset %d of ai.onnx.ml, and the newest that nnc knows is %d", version, newestMLOpset)
	}
	return opsets
}

func domainOf(name string) string {
	if name == "ai.onnx" {
		return ""
	}
	return name
}

func (p *parser) graph(message *onnxpb.Graph, opsets map[string]int) *body {
	g := &body{name: message.GetName(), weights: map[string]*ops.Weight{}}
	addWeight := func(name string, w *ops.Weight) {
		if g.weights[name] != nil {
			failf("there are two initializers named %q", name)
		}
		g.weights[name] = w
	}
	for _, t := range message.Initializer {
		addWeight(t.GetName(), p.initializer(t, fmt.Sprintf("initializer %q", t.GetName())))
	}
	for _, sparse := range message.SparseInitializer {
		name := sparse.GetValues().GetName()
		addWeight(name, p.weight(sparse.GetValues(), sparse, fmt.Sprintf("initializer %q", name)))
	}
	for _, info := range message.Input {
		if g.weights[info.GetName()] == nil {
			g.inputs, g.inputPorts = append(g.inputs, info.GetName()), append(g.inputPorts, portOf(info))
		}
	}
	for _, info := range message.Output {
		g.outputs, g.outputPorts = append(g.outputs, info.GetName()), append(g.outputPorts, portOf(info))
	}
	p.fill(g, message.Node, opsets)
	return g
}

// weight decodes a dense tensor, or a sparse one with those values.
func (p *parser) weight(dense *onnxpb.Tensor, sparse *onnxpb.SparseTensor, where string) *ops.Weight {
	if sparse == nil && dense.GetDataType() == stringCode {
		return p.words.weight(dense, where)
	}
	if p.dtype(dense.GetDataType(), where) == 0 {
		return &ops.Weight{}
	}
	var t *tensor.Tensor
	var err error
	if sparse != nil {
		t, err = p.decodeSparse(sparse)
	} else {
		t, err = decodeTensor(dense, p.external)
	}
	if err != nil {
		failf("%s: %w", where, err)
	}
	return ops.NewWeight(t)
}

// fill gives a body its steps.
func (p *parser) fill(g *body, nodes []*onnxpb.Node, opsets map[string]int) {
	g.words = p.words
	p.nesting++
	defer func() { p.nesting-- }()
	checkNesting(p.nesting)
	steps := make([]*step, len(nodes))
	labels := make(map[string]bool, len(nodes))
	for i, message := range nodes {
		label := message.GetName()
		if label == "" || labels[label] {
			label = cmp.Or(cmp.Or(message.Output...), message.GetOpType())
		}
		labels[label] = true
		steps[i] = p.step(message, label, opsets)
	}
	g.order(steps)
	for _, s := range g.steps {
		g.size++
		for _, inner := range s.bodies() {
			g.size += inner.size
			g.depth = max(g.depth, inner.depth+1)
		}
		ops.CheckSize(g.size)
	}
	checkNesting(g.depth + 1)
}

func (p *parser) step(message *onnxpb.Node, label string, opsets map[string]int) *step {
	domain := domainOf(message.GetDomain())
	s := &step{
		label: label, opType: message.GetOpType(), opset: opsets[domain],
		inputs: message.Input, outputs: message.Output, words: p.words, prepared: &sync.Map{},
	}
	if domain != "" {
		s.opType = domain + "." + s.opType
	}
	s.reads = slices.DeleteFunc(slices.Clone(s.inputs), func(name string) bool { return name == "" })
	for _, a := range message.Attribute {
		parsed := p.attribute(a, label, opsets)
		s.attributes = append(s.attributes, parsed)
		if parsed.body != nil {
			s.reads = append(s.reads, parsed.body.captures...)
		}
	}
	p.checkNibbles(s)
	s.build = lookUpOperator(s.opType, s.opset)
	f := p.functions[functionKey{domain, message.GetOpType(), message.GetOverload()}]
	if f != nil && (s.build == nil || domain != "") {
		s.build, s.callee = call, p.function(f)
	}
	if s.build == nil {
		p.unsupportedOperator(s)
	} else {
		p.checkAttributes(s)
	}
	return s
}

func (p *parser) attribute(message *onnxpb.Attribute, label string, opsets map[string]int) *attribute {
	a := &attribute{Attribute: message}
	p.words.learnAttribute(message)
	switch {
	case message.T != nil:
		a.weight = p.weight(message.T, nil, fmt.Sprintf("node %q", label))
	case message.SparseTensor != nil:
		a.weight = p.weight(message.SparseTensor.Values, message.SparseTensor, fmt.Sprintf("node %q", label))
	case message.G != nil:
		a.body = p.graph(message.G, opsets)
	}
	message.T, message.SparseTensor, message.G = nil, nil, nil // so that they can be collected
	return a
}

func (s *step) bodies() (bodies []*body) {
	for _, a := range s.attributes {
		if a.body != nil {
			bodies = append(bodies, a.body)
		}
	}
	if s.callee != nil {
		bodies = append(bodies, s.callee.body)
	}
	return bodies
}
