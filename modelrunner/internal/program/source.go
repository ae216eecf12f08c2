package program

import (
	_ "embed"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

//go:embed kernels.go
var kernelFile string

// Support is the Go source that printed programs call. It needs the package math.
func Support() string {
	_, kernels, _ := strings.Cut(kernelFile, "import \"math\"\n")
	return kernels + `
func widen(narrow ...float32) []float64 {
	wide := make([]float64, len(narrow))
	for i, x := range narrow {
		wide[i] = float64(x)
	}
	return wide
}
`
}

// Source prints a Go function of the given name that does what [Program.Start] does. It needs
// [Support] and the package features.
func (p *Program) Source(name string) string {
	var buffers, calls strings.Builder
	names := map[*buffer]string{}
	nameOf := func(b *buffer) string {
		if names[b] == "" {
			names[b] = fmt.Sprint("t", len(names))
			if b.constant == nil {
				fmt.Fprintf(&buffers, "%s := make([]float64, %d)\n", names[b], b.size)
			} else {
				fmt.Fprintf(&buffers, "%s := %s\n", names[b], literal(b.constant))
			}
		}
		return names[b]
	}
	namesOf := func(list []*buffer) []string {
		texts := make([]string, len(list))
		for i, b := range list {
			texts[i] = nameOf(b)
		}
		return texts
	}
	inputs := namesOf(p.inputs)
	measured := map[*buffer]bool{}
	for _, s := range p.steps {
		tensors, out := namesOf(s.args), nameOf(s.out)
		if s.mask != nil {
			rows := nameOf(s.mask) + "Extent"
			if !measured[s.mask] {
				measured[s.mask] = true
				fmt.Fprintf(&calls, "%s := extent(%s)\n", rows, nameOf(s.mask))
			}
			out = fmt.Sprintf("%s[:%s*%d]", out, rows, s.out.size/s.mask.size)
		}
		var ints []string
		for _, n := range s.ints {
			ints = append(ints, strconv.Itoa(n))
		}
		args := slices.Concat([]string{out}, tensors, ints)
		if reflect.TypeOf(s.kernel).IsVariadic() {
			args = slices.Concat([]string{out}, ints, tensors)
		}
		if s.function != nil {
			args = append(args, functionName(s.function))
		}
		fmt.Fprintf(&calls, "%s(%s)\n", functionName(s.kernel), strings.Join(args, ", "))
	}
	outputs := namesOf(p.outputs)
	return fmt.Sprintf("func %s() (inputs, outputs []features.Values, run func()) {\n%s\n"+
		"return []features.Values{%s}, []features.Values{%s}, func() {\n%s}\n}\n",
		name, &buffers, strings.Join(inputs, ", "), strings.Join(outputs, ", "), &calls)
}

func functionName(f any) string {
	name := runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name()
	return strings.TrimPrefix(name, reflect.TypeFor[Program]().PkgPath()+".")
}

// literal prints numbers exactly, and as float32 where they all fit, which halves the text.
func literal(numbers []float64) string {
	bits, open, end := 32, "widen(", ")"
	needsFloat64 := func(x float64) bool {
		return float64(float32(x)) != x || math.IsInf(x, 0) || x == 0 && math.Signbit(x)
	}
	if slices.ContainsFunc(numbers, needsFloat64) {
		bits, open, end = 64, "[]float64{", "}"
	}
	var text strings.Builder
	for i, x := range numbers {
		const perLine = 12
		if i%perLine == 0 && len(numbers) > perLine {
			text.WriteByte('\n')
		}
		switch {
		case math.IsNaN(x):
			text.WriteString("math.NaN()")
		case math.IsInf(x, 0):
			fmt.Fprintf(&text, "math.Inf(%d)", int(sign(x)))
		case x == 0 && math.Signbit(x):
			text.WriteString("math.Copysign(0, -1)")
		default:
			text.WriteString(strconv.FormatFloat(x, 'g', -1, bits))
		}
		text.WriteString(", ")
	}
	return open + text.String() + end
}
