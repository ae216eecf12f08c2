package bundle

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

var (
	//go:embed c/glow.h
	glowHeaderTemplate string
	//go:embed c/glow.c
	glowSourceTemplate string
	//go:embed c/glow_config.c
	glowConfigTemplate string
)

// reservedNames are the words of C and C++ that a model's file might be named after.
var reservedNames = strings.Fields(`
	and auto bool break case catch char class const continue default delete do double else enum export extern false
	float for friend goto if inline int long main new not operator or private public register return short
	signed static struct switch template this throw true try typedef union unsigned virtual void volatile while xor`)

// legalName follows Glow, whose callers have its spellings in their source: each other byte becomes an underscore.
func legalName(name string) string {
	legal := []byte(name)
	for i, b := range legal {
		if (b < '0' || b > '9') && (b < 'a' || b > 'z') && (b < 'A' || b > 'Z') {
			legal[i] = '_'
		}
	}
	if len(legal) == 0 || legal[0] <= '9' {
		return "A" + string(legal)
	}
	return string(legal)
}

// placeholder is an input or output in the mutable area.
type placeholder struct {
	tensor.Type
	symbol   string
	offset   int
	isOutput bool
}

func placePorts(p *instr.Program) (placeholders []placeholder, bytes int) {
	taken := map[string]bool{
		"CONSTANT_MEM_SIZE": true, "MUTABLE_MEM_SIZE": true, "ACTIVATIONS_MEM_SIZE": true, "MEM_ALIGN": true,
	}
	for i, port := range slices.Concat(p.Inputs, p.Outputs) {
		symbol := legalName(port.Name)
		for number := 1; taken[symbol]; number++ {
			symbol = fmt.Sprintf("%s__%d", legalName(port.Name), number)
		}
		taken[symbol] = true
		placeholders = append(placeholders, placeholder{port.Fix(), symbol, bytes, i >= len(p.Inputs)})
		bytes += instr.Align(port.Bytes().Fix())
	}
	return placeholders, max(bytes, instr.Alignment)
}

// activationBytes is never 0, which C does not allow for an array.
func (w *glowWriter) activationBytes() int {
	return instr.Align(max(w.manifest.Plans[0].ArenaBytes, 1))
}

// config defines what the header declares as NAME_config.
func (w *glowWriter) config() string {
	var symbols strings.Builder
	for _, p := range w.placeholders {
		fmt.Fprintf(&symbols, "    {%q, %d, %d, 1},\n", p.symbol, p.offset, p.Count())
	}
	return strings.NewReplacer("@symbols", symbols.String(), "@alignment", strconv.Itoa(instr.Alignment),
		"@constant_bytes", strconv.Itoa(w.manifest.WeightBytes), "@mutable_bytes", strconv.Itoa(w.mutableBytes),
		"@activation_bytes", strconv.Itoa(w.activationBytes())).Replace(glowConfigTemplate)
}

// fill completes the template of the bundle's header or its entry point.
func (w *glowWriter) fill(template string) string {
	m, plan := w.manifest, w.manifest.Plans[0]
	slots := []string{"activations"}
	for _, p := range w.placeholders {
		slots = append(slots, fmt.Sprint("mutable_area + ", p.offset))
	}
	for _, offset := range plan.Segments {
		slots = append(slots, fmt.Sprint("constant_area + ", offset))
	}
	libraries := "-lm"
	if plan.Threads > 1 {
		libraries += " -pthread"
	}
	return strings.NewReplacer(
		"@name", m.Name, "@NAME", strings.ToUpper(m.Name), "@entry", w.options.Entry,
		"@id", m.ID, "@libraries", libraries,
		"@target", m.Arch+", "+m.ISA, "@processor_check", processorCheck(m), "@threads", strconv.Itoa(plan.Threads),
		"@description", w.description(), "@api", w.api(),
		"@config", w.config(), "@slots", strings.Join(slots, ", "),
		"@kernels", crt.KernelTable(w.kernels), "@plan", w.plans[0].C("plan"),
		"@alignment", strconv.Itoa(instr.Alignment),
		"@constant_bytes", strconv.Itoa(m.WeightBytes), "@runs", w.runCounter(),
	).Replace(template)
}

// description has the fields of Glow's comment, which scripts read.
func (w *glowWriter) description() string {
	var out strings.Builder
	fmt.Fprintf(&out, "// Model name: %q\n// Total data size: %d (bytes)\n// Placeholders:\n",
		w.manifest.Name, w.manifest.WeightBytes+w.mutableBytes+w.activationBytes())
	for _, p := range w.placeholders {
		fmt.Fprintf(&out, "//\n//   Name: %q\n//   Type: %s\n"+
			"//   Size: %d (elements)\n//   Size: %d (bytes)\n//   Offset: %d (bytes)\n",
			p.symbol, glowType(p.Type), p.Count(), p.Bytes(), p.offset)
	}
	if w.options.Verbose {
		out.WriteString("//\n// Constants:\n")
		program := w.Variants[0].Program
		layout := new(weights.Store).Place(program)
		for _, b := range program.Buffers(instr.Weights) {
			segment, offset, _ := layout.Locate(b)
			fmt.Fprintf(&out, "//\n//   Name: %q\n//   Packing: %q\n//   Size: %d (bytes)\n//   Offset: %d (bytes)\n",
				legalName(b.Name), cmp.Or(b.Weight.Key.Packing, "none"), b.Size.Fix(),
				w.manifest.Plans[0].Segments[segment]+offset)
		}
	}
	return out.String()
}

var glowElementNames = map[tensor.DType]string{
	tensor.Float32: "float", tensor.Int32: "index32", tensor.Int64: "index64",
}

func glowType(t tensor.Type) string {
	extents := strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(t.Shape)), "[]"), " ", " x ")
	return fmt.Sprintf("%s<%s>", cmp.Or(glowElementNames[t.DType], t.DType.String()), cmp.Or(extents, "1"))
}

func (w *glowWriter) api() string {
	if w.options.Dynamic {
		return fmt.Sprintf("extern BundleConfig %s_config;\n", w.manifest.Name)
	}
	prefix := strings.ToUpper(w.manifest.Name) + "_"
	var out strings.Builder
	define := func(name string, value any) { fmt.Fprintf(&out, "#define %s%s %v\n", prefix, name, value) }
	out.WriteString("// Offsets in the mutable area, in bytes.\n")
	for _, p := range w.placeholders {
		define(p.symbol, p.offset)
	}
	out.WriteString("\n// Glow numbers an output if one of its nodes has the same name.\n")
	for _, p := range w.placeholders {
		numbered := p.symbol + "__1"
		isTaken := func(other placeholder) bool { return other.symbol == numbered }
		if p.isOutput && !slices.ContainsFunc(w.placeholders, isTaken) {
			define(numbered, prefix+p.symbol)
		}
	}
	out.WriteString("\n// The areas, in bytes.\n")
	define("CONSTANT_MEM_SIZE", w.manifest.WeightBytes)
	define("MUTABLE_MEM_SIZE", w.mutableBytes)
	define("ACTIVATIONS_MEM_SIZE", w.activationBytes())
	define("MEM_ALIGN", instr.Alignment)
	return out.String()
}
