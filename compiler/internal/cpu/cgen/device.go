package cgen

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// DescribeFor is Describe, but that a microcontroller has kernels of its own for layers with constant weights.
func DescribeFor(t *target.Target, n *graph.Node) Tuned {
	if !kind.IsDeviceLayer(t, n) {
		return Describe(n)
	}
	if family := kind.Of(n); family == kind.Depthwise || family == kind.Pooling {
		d := describeDepthwise(n)
		w := &DeviceWindow{operation: d.operation}
		w.describe(n, d.Image, 1)
		w.weightAt = func(filter, tap int) int { return filter*w.Taps() + tap }
		return w
	}
	c, p := describeProduct(n), new(DeviceProduct)
	p.Channels, p.Groups = c.Channels, c.Groups
	p.describe(n, c.Image, c.Groups)
	positions := c.channelsInnermost()
	p.weightAt = func(filter, term int) int { return filter*c.filterStride + positions[term]*c.depthStride }
	return p
}

// A deviceLayer is what device.h needs of a layer. Each operand of its epilogue is a place that the kernel reads, or
// is held among the weights, or has become the start of the sums.
type deviceLayer struct {
	Image
	node     *graph.Node
	groups   int
	weightAt func(filter, term int) int // in the weights

	places, held []int // by their numbers in the epilogue; the first place is the result
	bias         int   // or 0
	literals     []int
}

func (l *deviceLayer) describe(n *graph.Node, image Image, groups int) {
	l.Image, l.node, l.groups, l.places = image, n, groups, []int{0}
	l.Epilogue = slices.Clone(graph.AsFused(n).Epilogue)
	if l.Weights != nil && !l.hasOpenZero() {
		l.takeBias()
	}
	for operand := 1; operand < len(l.strides); operand++ {
		switch {
		case operand == l.bias:
		case l.Weights != nil && l.isPerChannel(operand):
			l.held = append(l.held, operand)
		default:
			l.places = append(l.places, operand)
		}
	}
	// Numbers become parameters, so that layers which differ only in those share a kernel. The counts of
	// shifts stay, unless they are of the sizes that depend on a layer's scales.
	for i, step := range l.Epilogue {
		isCount := func(s graph.Step) bool {
			return (s.Op == graph.ShiftLeft || s.Op == graph.ShiftRight) && s.Args[1] == i
		}
		isFixed := step.Value() == 1 || step.Value() >= 15
		if step.Op == graph.Literal && step.DType == tensor.Int32 &&
			(!isFixed || !slices.ContainsFunc(l.Epilogue, isCount)) {
			l.Epilogue[i] = graph.OperandStep(step.DType, len(l.strides)+len(l.literals))
			l.literals = append(l.literals, int(step.Value()))
		}
	}
}

func (l *deviceLayer) operand(number int) *graph.Value { return l.node.Inputs[l.arity+number-1] }

// isPerChannel reports whether an operand is all of a constant that has a number for each filter, or one for all.
func (l *deviceLayer) isPerChannel(operand int) bool {
	contents, filters := l.operand(operand).Constant(), l.groups*l.Columns
	if contents == nil {
		return false
	}
	axis := contents.Rank() - 1
	if kind.IsImage(l.node) {
		axis = 1
	}
	return contents.Count() == 1 || contents.Count() == filters && contents.Shape[axis] == filters
}

// takeBias finds a constant that is added to the sums before anything else reads either.
func (l *deviceLayer) takeBias() {
	e := l.Epilogue
	readers := func(step int) (count int) {
		for _, s := range e {
			for _, arg := range s.Args[:s.Op.Arity()] {
				count += flag(arg == step)
			}
		}
		return count
	}
	for i, step := range e {
		if step.Op != graph.Add {
			continue
		}
		for side := range 2 {
			sums, bias := e[step.Args[side]], e[step.Args[1-side]]
			if sums.Op == graph.Operand && sums.Args[0] == 0 && bias.Op == graph.Operand && bias.Args[0] > 0 &&
				readers(step.Args[0])+readers(step.Args[1]) == 2 && l.isPerChannel(bias.Args[0]) {
				l.bias, e[i] = bias.Args[0], sums
				return
			}
		}
	}
}

func (l *deviceLayer) isProductOfCodes() bool { return l.Codes != nil && l.Weights != nil }

func (l *deviceLayer) hasOpenZero() bool {
	return l.isProductOfCodes() && l.node.Inputs[2].Constant() == nil
}

func (l *deviceLayer) inputZero() int {
	if !l.isProductOfCodes() || l.hasOpenZero() {
		return 0
	}
	return int(l.node.Inputs[2].Constant().Int(0))
}

// startsAreSums lets the two products of a 16-bit layer, whose zero points differ, share their weights.
func (l *deviceLayer) startsAreSums() bool {
	return l.isProductOfCodes() && (l.hasOpenZero() || l.Epilogue.IsIdentity() && l.bias == 0)
}

// EpilogueInstructions estimates those that finish one element.
func (l *deviceLayer) EpilogueInstructions() (count float64) {
	for _, step := range l.Epilogue {
		switch {
		case step.Op == graph.Operand || step.Op == graph.Literal || step.Op == graph.Cast && step.DType.IsInteger():
		case step.DType.IsInteger():
			count++
		default:
			count += float64(graph.Expr{step}.Cost() * 2)
		}
	}
	return count + float64(2*len(l.places)) + float64(len(l.literals))/2
}

func (l *deviceLayer) launch(family, prelude string, heldWords int) Launch {
	sum := tensor.Float32
	if l.Codes != nil {
		sum = tensor.Int32
	}
	types, arguments := make([]tensor.DType, len(l.strides)+len(l.literals)), make([]string, len(l.strides))
	for i := range l.literals {
		types[len(l.strides)+i], arguments = tensor.Int32, append(arguments, fmt.Sprintf("LITERAL(%d)", i))
	}
	types[0], arguments[0] = l.node.Inputs[0].DType, "x"
	if l.isProductOfCodes() {
		types[0] = sum
	}
	for operand := 1; operand < len(l.strides); operand++ {
		types[operand], arguments[operand] = l.operand(operand).DType, "0"
		if at := slices.Index(l.held, operand); at >= 0 {
			arguments[operand] = fmt.Sprintf("HELD(%d, %s)", at, ElementType(types[operand]))
		} else if at := slices.Index(l.places, operand); at >= 0 {
			arguments[operand] = fmt.Sprintf("VARYING(%d, %s)", at, ElementType(types[operand]))
		}
	}
	sizes, args, columns := []int{l.ElementBytes()}, []int{0}, 1
	for at, operand := range l.places[1:] {
		sizes, args = append(sizes, types[operand].Size()), append(args, l.arity+operand)
		columns |= l.strides[operand].column.Fix() << (1 + at)
	}
	braced := func(list []int) string {
		return "{" + strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", ", ") + "}"
	}
	prelude = l.epilogueFunction(types) + typedef("element", l.node.Inputs[0].DType) + typedef("total", sum) +
		typedef("result", l.Epilogue.DType()) + macro("EPILOGUE(x)", "epilogue("+strings.Join(arguments, ", ")+")") +
		defineInt(
			"HELD_WORDS",
			heldWords,
		) + defineInt("LITERALS", len(l.literals)) + defineInt("PLACES", len(l.places)) +
		macro("PLACE_BYTES", braced(sizes)) + macro("PLACE_ARGS", braced(args)) +
		macro("PLACE_COLUMNS(i)", fmt.Sprintf("(%d >> (i) & 1)", columns)) +
		defineInt(
			"STARTS_ARE_SUMS",
			flag(l.startsAreSums()),
		) + defineInt("ZERO_IS_AN_ARGUMENT", flag(l.hasOpenZero())) + prelude
	return Launch{Family: family, Prelude: prelude, Params: l.deviceParams(), Tasks: l.batchCount()}
}

// epilogueFunction spares shifts their check, where the counts are constants that need none.
func (l *deviceLayer) epilogueFunction(types []tensor.DType) string {
	scalars := scalarDialect
	scalars.step = func(e graph.Expr, step graph.Step) string {
		if count := e[step.Args[1]]; step.Op == graph.ShiftRight && step.DType == tensor.Int32 &&
			count.Op == graph.Operand {
			var counts []int
			if at := count.Args[0]; at >= len(l.strides) {
				counts = l.literals[at-len(l.strides):][:1]
			} else if at > 0 && l.operand(at).Constant() != nil {
				counts = l.operand(at).Constant().Ints()
			}
			if len(counts) > 0 && slices.Min(counts) >= 0 && slices.Max(counts) < 32 {
				return "shift_word_within($0, $1)"
			}
		}
		return scalarStep(e, step)
	}
	return scalarHeader + scalars.function("epilogue", l.Epilogue, types, l.Epilogue.DType())
}

// deviceParams fixes what few layers need, since each parameter takes flash in every call.
func (l *deviceLayer) deviceParams() []Param {
	unless := func(isUsual bool, p Param) Param {
		p.Fixed = isUsual
		return p
	}
	isOneBatch := l.batchCount().Is(1)
	batch := func(name string, strides matrixStrides) Param {
		if isOneBatch {
			strides = matrixStrides{}
		}
		return unless(isOneBatch, arrayParam(name+".batch", strides.batch[:]))
	}
	params := []Param{
		unless(isOneBatch, arrayParam("batches", l.batches[:])), param("columns", l.columns), batch("input", l.input),
		unless(l.input.column.Is(1), param("input.column", l.input.column)),
		unless(l.Codes == nil, param("zero", l.inputZero())), arrayParam("literals", sym.Ints(l.literals...)),
	}
	for at, operand := range l.places {
		name := fmt.Sprintf("places[%d]", at)
		params = append(params, batch(name, l.strides[operand]), param(name+".row", l.strides[operand].row))
	}
	return params
}

func (a WindowAxis) deviceParams(name string, fixesSize bool) []Param {
	params := a.params(name)
	for i := range params {
		field := strings.TrimPrefix(params[i].Name, name+".")
		params[i].Fixed = field == "dilation" && a.Dilation == 1 || field == "size" && fixesSize
	}
	return params
}

// weight returns one as the kernels multiply it: a float, or a signed code that still has its zero point.
func (l *deviceLayer) weight(filter, term int) float64 {
	if l.Codes == nil {
		return l.Weights.Float(l.weightAt(filter, term))
	}
	return float64(int8(l.Weights.Data[l.weightAt(filter, term)] ^ l.Codes.flip))
}

// operandWord returns the bits of a filter's number in a constant operand.
func (l *deviceLayer) operandWord(operand, filter int) uint32 {
	contents := l.operand(operand).Constant()
	if contents.DType == tensor.Float32 {
		return math.Float32bits(float32(contents.Float(filter % contents.Count())))
	}
	return uint32(contents.Int(filter % contents.Count()))
}

// start returns a filter's first word. The kernel takes a bias from each element before it multiplies.
func (l *deviceLayer) start(filter, depth, elementBias int) (word uint32) {
	if l.bias > 0 {
		word = l.operandWord(l.bias, filter)
	}
	if l.Codes == nil {
		return word
	}
	sum := 0
	for term := range depth {
		sum += int(l.weight(filter, term)) - int(l.Codes.zeroOf(filter))
	}
	if l.startsAreSums() {
		return uint32(sum)
	}
	return word - uint32(sum*(l.inputZero()-elementBias))
}

// packed names the arrangement by all that is held in it.
func (l *deviceLayer) packed(words int, fill func(dst []byte), arrangement ...any) *Packed {
	hash, holds := sha256.New(), []int(nil)
	for input := 2; input < len(l.node.Inputs); input++ {
		operand, contents := input-l.arity+1, l.node.Inputs[input].Constant()
		if contents == nil || operand > 0 && slices.Contains(l.places, operand) {
			continue
		}
		if holds = append(holds, input); input != 2 || !l.startsAreSums() {
			hash.Write(contents.Data)
		}
	}
	p := packed(l.Weights, words, func(dst []float32) { fill(reinterpret[byte](dst)) },
		"device", arrangement, l.held, l.bias, l.startsAreSums(), hex.EncodeToString(hash.Sum(nil)[:12]))
	p.Holds = holds
	return p
}

// appendWeight appends one of so many bytes.
func appendWeight(dst []byte, weight float64, size int) []byte {
	switch size {
	case 1:
		return append(dst, byte(int8(weight)))
	case 2:
		return binary.LittleEndian.AppendUint16(dst, uint16(int16(weight)))
	}
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(weight)))
}

// CannotFail reports whether a kernel is one of a microcontroller's own, none of which checks anything.
func CannotFail(k *instr.Kernel) bool { return strings.HasPrefix(k.Name, "nnc_device_") }
