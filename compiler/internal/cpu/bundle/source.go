package bundle

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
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

// sources returns the model's header and C file. The tables are C, each called by its planName.
func sources(m *Manifest, tables []string, kernels []*instr.Kernel, flags []string) (header, source string) {
	arena := 1
	for _, plan := range m.Plans {
		arena = max(arena, plan.ArenaBytes)
	}
	kernelSources := ""
	if len(kernels) > 0 {
		kernelSources = "kernels/*.c "
	}
	// One pass, so that nothing in a name from the model is taken for a placeholder.
	fill := strings.NewReplacer(
		"@name", m.Name, "@NAME", strings.ToUpper(m.Name), "@id", m.ID, "@summary", summary(m),
		"@inputs", strconv.Itoa(len(m.Inputs)), "@outputs", strconv.Itoa(len(m.Outputs)),
		"@weight_bytes", strconv.Itoa(m.WeightBytes), "@arena_bytes", strconv.Itoa(instr.Align(arena)),
		"@flags", strings.Join(flags, " "), "@kernel_sources", kernelSources, "@kernels", crt.KernelTable(kernels),
		"@plans", plans(m, tables), "@processor_check", processorCheck(m), "@runs", runCounter(kernels),
	)
	return fill.Replace(headerTemplate), fill.Replace(sourceTemplate)
}

// runCounter is a pointer to the one thing that a run may change in a library, which few models need.
func runCounter(kernels []*instr.Kernel) string {
	if slices.ContainsFunc(kernels, (*instr.Kernel).CountsRuns) {
		return "&(uint64_t){0}"
	}
	return "0"
}

func summary(m *Manifest) string {
	var out strings.Builder
	fmt.Fprintf(&out, "// Target: %s, %s.\n", m.Arch, m.ISA)
	for number, plan := range m.Plans {
		fmt.Fprintf(&out, "//\n// Plan %d, for up to %d thread(s):\n", number, plan.Threads)
		for i, typ := range plan.Inputs {
			fmt.Fprintf(&out, "//   inputs[%d]  %q %v\n", i, m.Inputs[i].Name, tensor.Type(typ))
		}
		for _, value := range plan.Values {
			fmt.Fprintf(&out, "//     where inputs[%d] must be %s\n", value.Input, plan.describe(value))
		}
		for i, typ := range plan.Outputs {
			fmt.Fprintf(&out, "//   outputs[%d] %q %v\n", i, m.Outputs[i].Name, tensor.Type(typ))
		}
	}
	return strings.TrimSuffix(out.String(), "\n")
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

func planName(number int) string { return fmt.Sprint("plan_", number) }

func plans(m *Manifest, tables []string) string {
	var out, rows, names strings.Builder
	for number, plan := range m.Plans {
		name := planName(number)
		fmt.Fprintf(&out, "%s\n%s\n%s\n", tables[number],
			ports(name+"_inputs", plan.Inputs, plan.Values), ports(name+"_outputs", plan.Outputs, nil))
		fmt.Fprintf(&rows, "    {%[1]s, %[1]s_inputs, %[1]s_outputs, %d, %s},\n",
			name, len(plan.Segments), array("size_t", plan.Segments))
		fmt.Fprintf(&names, "%s, ", name)
	}
	return fmt.Sprintf("%sstatic const compiled_plan plans[] = {\n%s};\nstatic const int64_t *const tables[] = {%s};\n",
		&out, &rows, strings.TrimSuffix(names.String(), ", "))
}

func ports(name string, types []Type, values []Value) string {
	contents := map[int]string{}
	for _, value := range values {
		var escaped strings.Builder
		for _, b := range value.Data {
			fmt.Fprintf(&escaped, `\x%02x`, b)
		}
		contents[value.Input] = `, .contents = "` + escaped.String() + `"`
	}
	var rows strings.Builder
	for i, typ := range Types(types) {
		fmt.Fprintf(&rows, "    {NNC_%s, .element_bytes = %d, .bytes = %d, .rank = %d, .dims = %s%s},\n",
			strings.ToUpper(typ.DType.String()), typ.DType.Size(), typ.Bytes(), typ.Rank(),
			array("int64_t", typ.Shape), contents[i])
	}
	if len(types) == 0 {
		rows.WriteString("    {0},\n")
	}
	return fmt.Sprintf("static const port %s[] = {\n%s};\n", name, &rows)
}

func array(element string, values []int) string {
	if len(values) == 0 {
		return "NULL"
	}
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ", ")
	return fmt.Sprintf("(const %s[]){%s}", element, list)
}
