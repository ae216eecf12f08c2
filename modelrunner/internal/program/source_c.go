package program

import (
	_ "embed"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/features"
)

// Each function in it is the twin of one in kernels.go or in the package math.
//
//go:embed kernels.h
var kernelHeader string

// SupportC is the C that printed programs call, with the prefix on each name. It needs math.h and stdint.h.
func SupportC(prefix string) string { return strings.ReplaceAll(kernelHeader, "nnc_", prefix) }

// A Port is where a C function finds an input, or leaves an output.
type Port struct {
	Place   string // such as "in->rows"
	Type    features.Type
	IsArray bool
}

// CType spells a type in C.
func CType(t features.Type) string {
	if t == features.Boolean {
		return "uint8_t"
	}
	return string(t)
}

// SourceC prints the statements that compute the outputs from the inputs. They call [SupportC] of that prefix, and
// work in `double *scratch`, of which they need so many elements.
func (p *Program) SourceC(prefix string, inputs, outputs []Port) (body string, scratch int) {
	w := &cWriter{prefix: prefix, names: map[*buffer]string{}}
	w.offsets, scratch = p.layOut()
	for i, port := range inputs {
		w.copy(p.inputs[i], port, func(element, field string) string { return element + " = (double)" + field })
	}
	measured := map[*buffer]string{}
	for _, s := range p.steps {
		out := fmt.Sprintf("%s, %d", w.pointer(s.out), s.out.size)
		if s.mask != nil {
			if measured[s.mask] == "" {
				measured[s.mask] = fmt.Sprint("rows", len(measured))
				w.line("int %s = %sextent(%s);", measured[s.mask], prefix, w.view(s.mask))
			}
			out = fmt.Sprintf("%s, %s * %d", w.pointer(s.out), measured[s.mask], s.out.size/s.mask.size)
		}
		w.call(s, out)
	}
	for i, port := range outputs {
		w.copy(p.outputs[i], port, func(element, field string) string {
			if !port.Type.IsFloat() {
				element = fmt.Sprintf("%sto_int64(%s)", prefix, element)
			}
			return fmt.Sprintf("%s = (%s)%s", field, CType(port.Type), element)
		})
	}
	return w.constants.String() + w.statements.String(), scratch
}

// layOut gives each computed buffer the lowest offset that is free for as long as it is needed.
func (p *Program) layOut() (offsets map[*buffer]int, size int) {
	lastUse := map[*buffer]int{}
	for i, s := range p.steps {
		for _, b := range append(slices.Clone(s.args), s.mask) {
			lastUse[b] = i
		}
	}
	for _, b := range p.outputs {
		lastUse[b] = len(p.steps)
	}
	offsets = map[*buffer]int{}
	var live []*buffer // by offset
	place := func(b *buffer) {
		offset, at := 0, 0
		for ; at < len(live) && offsets[live[at]] < offset+b.size; at++ {
			offset = offsets[live[at]] + live[at].size
		}
		offsets[b], live, size = offset, slices.Insert(live, at, b), max(size, offset+b.size)
	}
	for _, b := range p.inputs {
		place(b)
	}
	for i, s := range p.steps {
		place(s.out)
		live = slices.DeleteFunc(live, func(b *buffer) bool { return lastUse[b] <= i })
	}
	return offsets, max(size, 1)
}

type cWriter struct {
	prefix                string
	offsets               map[*buffer]int
	names                 map[*buffer]string // of constants
	constants, statements strings.Builder
}

func (w *cWriter) line(format string, args ...any) {
	fmt.Fprintf(&w.statements, "    "+format+"\n", args...)
}

func (w *cWriter) pointer(b *buffer) string {
	if b.constant == nil {
		return fmt.Sprint("scratch + ", w.offsets[b])
	}
	if w.names[b] == "" {
		w.names[b] = fmt.Sprint("constant", len(w.names))
		fmt.Fprintf(&w.constants, "    static const double %s[] = {%s};\n", w.names[b], literalC(b.constant))
	}
	return w.names[b]
}

func (w *cWriter) view(b *buffer) string {
	return fmt.Sprintf("%sof(%s, %d)", w.prefix, w.pointer(b), b.size)
}

func (w *cWriter) copy(b *buffer, port Port, assignment func(element, field string) string) {
	switch {
	case b.size == 0:
	case port.IsArray:
		w.line("for (int i = 0; i < %d; i++) %s;", b.size, assignment("("+w.pointer(b)+")[i]", port.Place+"[i]"))
	default:
		w.line("%s;", assignment("*("+w.pointer(b)+")", port.Place))
	}
}

var capital = regexp.MustCompile(`\B[A-Z]`)

// nameInC turns matMul into mat_mul, and math.Exp into exp.
func nameInC(function any) string {
	return strings.ToLower(capital.ReplaceAllString(strings.TrimPrefix(functionName(function), "math."), "_$0"))
}

func (w *cWriter) call(s *step, out string) {
	kernel, args := nameInC(s.kernel), []string{out}
	if kernel == "concat" {
		rows, width, offset := s.ints[0], s.ints[1], 0
		for _, part := range s.args {
			w.line("%sconcat(%s, %s, %d, %d, %d);", w.prefix, out, w.view(part), rows, width, offset)
			offset += part.size / rows
		}
		return
	}
	for _, b := range s.args {
		args = append(args, w.view(b))
	}
	if kernel == "sample" { // its count of draws must last from one call to the next
		args[2] = fmt.Sprint("&drawn", w.statements.Len())
		w.line("static uint64_t %s;", args[2][1:])
	}
	for _, n := range s.ints {
		args = append(args, strconv.Itoa(n))
	}
	if s.function != nil {
		args = append(args, w.prefix+nameInC(s.function))
	}
	w.line("%s%s(%s);", w.prefix, kernel, strings.Join(args, ", "))
}

func literalC(numbers []float64) string {
	if len(numbers) == 0 {
		return "0"
	}
	const perLine = 4
	var text strings.Builder
	for i, x := range numbers {
		if i%perLine == 0 && len(numbers) > perLine {
			text.WriteString("\n        ")
		} else if i > 0 {
			text.WriteByte(' ')
		}
		number := strconv.FormatFloat(x, 'g', -1, 64)
		switch {
		case math.IsNaN(x):
			number = "NAN"
		case math.IsInf(x, 0):
			number = number[:1] + "INFINITY"
		case number == "-0":
			number = "-0.0"
		}
		text.WriteString(number + ",")
	}
	return strings.TrimSuffix(text.String(), ",")
}
