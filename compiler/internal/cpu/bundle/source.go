package bundle

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

var (
	//go:embed c/model.h
	headerTemplate string
	//go:embed c/model.c
	sourceTemplate string

	notInIdentifier = regexp.MustCompile(`[^A-Za-z0-9_]+`)
	badStart        = regexp.MustCompile(`^([0-9_]|(?i:nnc)|$)`)
)

// Identifier makes a model's name fit for C functions and files, and keeps it clear of the runtime's own names.
func Identifier(name string) string {
	const maxLength = 100
	name = strings.Trim(notInIdentifier.ReplaceAllString(name, "_"), "_")
	if badStart.MatchString(name) {
		name = "model_" + name
	}
	return strings.TrimRight(name[:min(len(name), maxLength)], "_")
}

// sources returns the model's header and C file.
func (w *writer) sources() (header, source string) {
	m, kernelSources := w.manifest, ""
	if len(w.kernels) > 0 {
		kernelSources = "kernels/*.c "
	}
	arena, words, openWords, isLean := 1, 0, 0, "0"
	for i, v := range w.Variants {
		most, _ := w.mostArena(i)
		if w.plans[i].IsLean {
			isLean = "1"
		}
		own, isOpen := 0, false
		for _, port := range v.Outputs() {
			own, isOpen = own+2+port.Rank(), isOpen || !port.Shape.IsConst()
		}
		if arena, words = max(arena, most), max(words, own); isOpen {
			openWords = max(openWords, own)
		}
	}
	// One pass, so that nothing in a name from the model is taken for a placeholder.
	fill := strings.NewReplacer(
		"@name", m.Name, "@NAME", strings.ToUpper(m.Name), "@id", m.ID, "@summary", w.summary(),
		"@inputs", strconv.Itoa(len(m.Inputs)), "@outputs", strconv.Itoa(len(m.Outputs)),
		"@output_words", strconv.Itoa(words), "@open_output_words", strconv.Itoa(openWords),
		"@weight_bytes", strconv.Itoa(m.WeightBytes), "@arena_bytes", strconv.Itoa(instr.Align(arena)),
		"@flags", strings.Join(w.toolchain.CommandLine(), " "), "@kernel_sources", kernelSources,
		"@kernels", crt.KernelTable(w.kernels), "@plans", w.plansC(), "@processor_check", processorCheck(m),
		"@runs", w.runCounter(), "@lasting_words", strconv.Itoa(w.lastingWords()), "@is_lean", isLean,
	)
	return fill.Replace(headerTemplate), fill.Replace(sourceTemplate)
}

// mostArena returns the most that a plan can need, or else what it needs at the usual shapes.
func (w *writer) mostArena(plan int) (bytes int, isBounded bool) {
	most, isBounded := w.plans[plan].Arena.MostUnder(w.Variants[plan].Ceilings)
	if !isBounded || most > tensor.MaxBytes {
		return w.plans[plan].ArenaBytes, false
	}
	return most, true
}

// lastingWords counts those that a run may change in a library: the count of runs, and then the model's state. Few
// models need any.
func (w *writer) lastingWords() (words int) {
	if slices.ContainsFunc(w.kernels, (*instr.Kernel).CountsRuns) {
		words = 1
	}
	for _, plan := range w.plans {
		if plan.StateBytes > 0 {
			words = max(words, 1+tensor.CeilDiv(plan.StateBytes, 8))
		}
	}
	return words
}

func (w *writer) runCounter() string {
	if words := w.lastingWords(); words > 0 {
		return fmt.Sprintf("(uint64_t[%d]){0}", words)
	}
	return "0"
}

func (w *writer) summary() string {
	var out strings.Builder
	fmt.Fprintf(&out, "// Target: %s, %s.\n", w.manifest.Arch, w.manifest.ISA)
	// The names of dimensions are the model's, so they are quoted as its other names are, though without the marks.
	inert := func(text string) string { return strconv.Quote(text)[1 : len(strconv.Quote(text))-1] }
	for number, v := range w.Variants {
		plan := w.manifest.Plans[number]
		if v.Need != crt.NoNeed {
			continue
		}
		fmt.Fprintf(&out, "//\n// Plan %d, for up to %d thread(s):\n", number, plan.Threads)
		for i, port := range v.Inputs {
			fmt.Fprintf(&out, "//   inputs[%d]  %q %s\n", i, port.Name, inert(port.String()))
		}
		for _, value := range plan.Values {
			fmt.Fprintf(&out, "//     where inputs[%d] must be %s\n", value.Input, plan.describe(value))
		}
		for _, condition := range v.Conditions {
			fmt.Fprintf(&out, "//     where %s;\n", inert(condition))
		}
		for i, port := range v.Outputs() {
			fmt.Fprintf(&out, "//   outputs[%d] %q %s\n", i, port.Name, inert(port.String()))
		}
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func (p *Plan) conditions(inputs []frontend.Port) (texts []string) {
	for _, value := range p.Values {
		texts = append(texts, fmt.Sprintf("%q is %s", inputs[value.Input].Name, p.describe(value)))
	}
	return texts
}

func (p *Plan) describe(value Value) string {
	const shown = 8
	t := tensor.New(p.Inputs[value.Input].DType, p.Inputs[value.Input].Shape)
	copy(t.Data, value.Data)
	var texts []string
	for i := range min(t.Count(), shown) {
		texts = append(texts, strconv.FormatFloat(t.Float(i), 'f', -1, 64))
	}
	if t.Count() > shown {
		texts = append(texts, "...")
	}
	return "[" + strings.Join(texts, ",") + "]"
}

func (w *writer) plansC() string {
	var out, rows strings.Builder
	var tables []string
	define := crt.ArrayC
	if w.PackTables {
		define = crt.PackedC
	}
	for number, plan := range w.plans {
		table, terms := fmt.Sprint("plan_", number), fmt.Sprint("terms_", number)
		switch {
		case plan.Words == nil:
			table = "NULL"
		case w.PackTables:
			fmt.Fprintln(&out, crt.PackedC(table, plan.Words))
		default:
			fmt.Fprintln(&out, plan.C(table))
		}
		fmt.Fprintln(&out, define(terms, plan.Terms))
		fmt.Fprintf(&rows, "    {%s, %s, kernels, %s},\n", terms, table, array(w.manifest.Plans[number].Segments))
		tables = append(tables, table)
	}
	return fmt.Sprintf("%sstatic const nnc_plan plans[] = {\n%s};\nstatic const int64_t *const tables[] = {%s};\n",
		&out, &rows, strings.Join(tables, ", "))
}

func array(values []int) string {
	if len(values) == 0 {
		return "NULL"
	}
	return fmt.Sprintf("(const int64_t[]){%s}", strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ", "))
}
