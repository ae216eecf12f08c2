package bundle

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

var (
	//go:embed c/device.h
	deviceHeaderTemplate string
	//go:embed c/device.c
	deviceSourceTemplate string
)

// DeviceAlignment is what the kernels need of the arena, the state and the weights.
const DeviceAlignment = 16

// A deviceEntry is the function that a device's user calls.
type deviceEntry struct {
	prologue, signature string
	areas               []string // that it checks
	before              string   // statements
	weights, arena      string
	ports               []string
}

// eachPort visits the inputs and then the outputs, with their names in C.
func (w *deviceWriter) eachPort(visit func(name string, port frontend.Port, typ tensor.Type, isInput bool)) {
	m := w.manifest
	for i, port := range m.Inputs {
		visit(fmt.Sprint("input", i), port, tensor.Type(m.Plans[0].Inputs[i]), true)
	}
	for i, port := range m.Outputs {
		visit(fmt.Sprint("output", i), port, tensor.Type(m.Plans[0].Outputs[i]), false)
	}
}

func (w *deviceWriter) parameters() string {
	list := []string{"void *arena"}
	if w.manifest.Device.StateBytes > 0 {
		list = append(list, "void *state")
	}
	w.eachPort(func(name string, _ frontend.Port, typ tensor.Type, isInput bool) {
		parameter := cgen.ElementType(typ.DType) + " *" + name
		if isInput {
			parameter = "const " + parameter
		}
		list = append(list, parameter)
	})
	return strings.Join(list, ", ")
}

func (w *deviceWriter) header() string {
	m, stateNote := w.manifest, ""
	var ports strings.Builder
	w.eachPort(func(name string, port frontend.Port, typ tensor.Type, _ bool) {
		macro := strings.ToUpper(m.Name + "_" + name)
		fmt.Fprintf(&ports, "// %s is %q, %v.\n#define %s_COUNT %d\n", name, port.Name, typ, macro, typ.Count())
		if port.Scale != 0 {
			fmt.Fprintf(
				&ports,
				"#define %s_SCALE %ef\n#define %[1]s_ZERO_POINT (%[3]d)\n",
				macro,
				port.Scale,
				port.Zero,
			)
		}
	})
	if m.Device.StateBytes > 0 {
		stateNote = "// The state lasts from one run to the next. Fill it with zeros to start.\n"
	}
	return strings.NewReplacer(
		"@name", m.Name, "@NAME", strings.ToUpper(m.Name), "@target", m.Device.Target, "@ports", ports.String(),
		"@arena_bytes", strconv.Itoa(max(m.Plans[0].ArenaBytes, DeviceAlignment)),
		"@state_bytes", strconv.Itoa(m.Device.StateBytes), "@alignment", strconv.Itoa(DeviceAlignment),
		"@stack_bytes", strconv.Itoa(m.Device.StackBytes), "@state_note", stateNote, "@parameters", w.parameters(),
	).Replace(deviceHeaderTemplate)
}

func (w *deviceWriter) plainEntry() deviceEntry {
	name := w.manifest.Name
	entry := deviceEntry{
		prologue:  fmt.Sprintf("#include \"%s.h\"\n\nextern const char %[1]s_weights[];", name),
		signature: fmt.Sprintf("int %s_run(%s)", name, w.parameters()),
		areas:     []string{"arena"}, weights: name + "_weights", arena: "arena",
	}
	if w.manifest.Device.StateBytes > 0 {
		entry.areas = append(entry.areas, "state")
	}
	w.eachPort(func(name string, _ frontend.Port, _ tensor.Type, _ bool) { entry.ports = append(entry.ports, name) })
	return entry
}

func (w *deviceWriter) source(entry deviceEntry) string {
	pointers, arguments, after := []string{
		"weights",
		"arena",
	}, append(
		[]string{entry.weights, entry.arena},
		entry.ports...), ""
	w.eachPort(func(name string, _ frontend.Port, _ tensor.Type, _ bool) { pointers = append(pointers, name) })
	if w.manifest.Device.StateBytes > 0 {
		pointers, arguments, after = append(pointers, "state"), append(arguments, "state"), "  ++*(nnc_count *)state;\n"
	}
	var kernels strings.Builder
	for _, u := range w.units {
		fmt.Fprintf(&kernels, "nnc_kernel %s;\n", u.Name)
	}
	each := func(format string, items []string, separator string) string {
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i] = fmt.Sprintf(format, item)
		}
		return strings.Join(texts, separator)
	}
	return strings.NewReplacer(
		"@prologue", entry.prologue, "@kernels", kernels.String(), "@tables", w.calls.Tables,
		"@pointers", each("char *%s", pointers, ", "), "@unused", each("(void)%s", pointers, ", "),
		"@most_args", strconv.Itoa(w.calls.MostArgs), "@body", w.calls.Body, "@signature", entry.signature,
		"@is_misplaced", each("!%s || (uintptr_t)%[1]s %% "+strconv.Itoa(DeviceAlignment), entry.areas, " || "),
		"@before", entry.before, "@arguments", each("(char *)(%s)", arguments, ", "), "@after", after,
	).Replace(deviceSourceTemplate)
}

// weightsSource spells the weights as a string, which compiles many times as fast as a list of numbers.
func weightsSource(name string, weights []byte) string {
	const bytesInALine = 28
	text := fmt.Appendf(nil, "// The weights of a model compiled by nnc. They stay in flash.\n"+
		"const char %s_weights[%d] __attribute__((aligned(%d))) = \"\"", name, len(weights)+1, DeviceAlignment)
	for line := range slices.Chunk(weights, bytesInALine) {
		text = append(text, "\n\""...)
		for _, b := range line {
			text = append(text, '\\', '0'+b>>6, '0'+b>>3&7, '0'+b&7)
		}
		text = append(text, '"')
	}
	return string(append(text, ";\n"...))
}
