package bundle

import (
	"context"
	"encoding/binary"
	"fmt"
	"path/filepath"

	"github.com/nnc/nnc/compiler/internal/cpu/cc"
)

// BuildDevice is the package's BuildDevice for a bundle. The options must be legal.
func (g Glow) BuildDevice(ctx context.Context, toolchain *cc.Toolchain, c Contents) (*DeviceModel, error) {
	device, err := newDeviceWriter(toolchain, c, g.Name)
	if err != nil {
		return nil, err
	}
	c.Threads = 1
	w := newGlowWriter(toolchain, c, g)
	source := device.source(w.deviceEntry(device.manifest.Device.StateBytes))
	if err := device.measure(ctx, source); err != nil {
		return nil, err
	}
	device.manifest.WeightBytes = w.manifest.WeightBytes
	return &DeviceModel{Manifest: device.manifest, write: func(ctx context.Context, dir string) error {
		return installFiles(dir, func(staging string) error {
			return w.writeFiles(ctx, filepath.Join(staging, g.Name), source, device.units)
		})
	}}, nil
}

// deviceEntry looks at one word of the weights' ID, and not at their checksum, which would slow a device's first run.
func (w *glowWriter) deviceEntry(stateBytes int) deviceEntry {
	const telling = 16 // a word of the ID's hash lies here
	entry := deviceEntry{
		prologue:  "#include <stdint.h>\n\n" + w.config(),
		signature: "int nnc_bundle_entry(char *constant_area, char *mutable_area, char *activations)",
		areas:     []string{"constant_area", "mutable_area", "activations"},
		weights:   fmt.Sprint("constant_area + ", weightsHeaderBytes), arena: "activations",
		before: fmt.Sprintf("  if (*(const uint32_t *)(constant_area + %d) != %#x) return 3;\n",
			telling, binary.LittleEndian.Uint32([]byte(w.manifest.ID[telling:]))),
	}
	if stateBytes > 0 {
		entry.before += fmt.Sprintf("  static int64_t state[%d];\n", stateBytes/8)
	}
	for _, p := range w.placeholders {
		entry.ports = append(entry.ports, fmt.Sprint("mutable_area + ", p.offset))
	}
	return entry
}
