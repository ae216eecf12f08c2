package bundle

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/units"
)

var (
	//go:embed c/model.mjs
	moduleTemplate string
	//go:embed c/model.d.mts
	typesTemplate string
)

// WasmName is that of every model for WebAssembly, so that programs need not know the model's own.
const WasmName = "model"

var wasmExports = []string{
	"model_run_growing", "model_check_weights", "model_reset_state", "model_status_text", "aligned_alloc", "free",
}

// WasmFile names the module.
func (m *Manifest) WasmFile() string { return m.Name + ".wasm" }

func (w *writer) writeWasm(ctx context.Context, dir string) error {
	const addressable = 3 << 30 // of 4 GiB, with room for the arena
	m := w.manifest
	if m.WeightBytes > addressable {
		return fmt.Errorf("the weights take %s, and WebAssembly has room for %s",
			units.Bytes(m.WeightBytes), units.Bytes(addressable))
	}
	header, source := w.sources()
	parts := append(crt.Units(w.kernels), crt.Runtime(), crt.Chooser())
	module, err := w.toolchain.Module(ctx, withHeader(source, m.Name, header), parts, wasmExports, w.Progress)
	if err != nil {
		return err
	}
	m.LibraryCRC, m.CodeBytes, m.Files = crc32.ChecksumIEEE(module.Data), len(module.Data), []string{m.WeightsFile()}
	if err := w.writeWeights(ctx, filepath.Join(dir, m.WeightsFile())); err != nil {
		return err
	}
	fill := strings.NewReplacer(
		"@inputs", portsJSON(m.Inputs), "@outputs", portsJSON(m.Outputs), "@weight_bytes", strconv.Itoa(m.WeightBytes),
		"@takes", asJSON(m.offers()), "@input_fields", typeFields("Input", m.Inputs),
		"@output_fields", typeFields("Output", m.Outputs),
	)
	return m.writeWith(dir, map[string]string{
		m.WasmFile(): string(module.Data), m.Name + ".mjs": fill.Replace(moduleTemplate),
		m.Name + ".d.mts": fill.Replace(typesTemplate),
	})
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // it is only strings and numbers
	return string(text)
}

func portsJSON(ports []frontend.Port) string {
	list := make([]map[string]any, len(ports))
	for i, port := range ports {
		dims := make([]any, len(port.Dims))
		for axis, dim := range port.Dims {
			if dims[axis] = dim.Extent; dim.Extent < 0 {
				dims[axis] = cmp.Or(dim.Name, "?")
			}
		}
		if port.AnyRank {
			dims = nil
		}
		list[i] = map[string]any{"name": port.Name, "type": port.DType.String(), "dims": dims}
		if port.Words != nil {
			list[i]["words"] = port.Words
		}
		if port.Classes != nil {
			list[i]["classes"] = port.Classes
		}
	}
	return asJSON(list)
}

func typeFields(kind string, ports []frontend.Port) (text string) {
	for _, port := range ports {
		elements := fmt.Sprint("Uint", 8*port.DType.Size())
		if !port.DType.IsHalf() && port.DType != tensor.Bool {
			name := port.DType.String()
			elements = strings.ToUpper(name[:1]) + name[1:]
		}
		if port.DType.IsInteger() && port.DType.Size() == 8 {
			elements = "Big" + elements
		}
		text += fmt.Sprintf("  %s: %s<%sArray>;\n", asJSON(port.Name), kind, elements)
	}
	return text
}

// WasmModel is a folder for WebAssembly, read into memory.
type WasmModel struct {
	*Manifest
	Code, Weights []byte
}

// OpenWasm returns nil for a folder of another target.
func OpenWasm(dir string) (*WasmModel, error) {
	m, err := readManifest(dir)
	if err != nil || m.Arch != target.WasmArch {
		return nil, err
	}
	code, codeErr := os.ReadFile(filepath.Join(dir, m.WasmFile()))
	weights, weightsErr := os.ReadFile(filepath.Join(dir, m.WeightsFile()))
	if err := cmp.Or(codeErr, weightsErr); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(code) != m.LibraryCRC {
		return nil, notTheLibrary(filepath.Join(dir, m.WasmFile()))
	}
	if len(weights) != m.WeightBytes {
		return nil, fmt.Errorf("%s is cut short, or belongs to another library", filepath.Join(dir, m.WeightsFile()))
	}
	return &WasmModel{m, code, weights}, nil
}
