package compiler

import (
	"context"

	"github.com/nnc/nnc/compiler/internal/driver"
	"github.com/nnc/nnc/compiler/internal/peak"
)

// MeasurePeak returns the limits that a [CallProfile] is judged against: the float32 operations, and the bytes
// read from main memory, that this machine reaches in a second with the options' threads, target and C compiler.
func MeasurePeak(ctx context.Context, options Options) (flops, bytes float64, err error) {
	c, err := driver.NewCompiler(driver.Config{Threads: options.Threads, CC: options.CC, Target: options.Target, CacheDir: options.CacheDir})
	if err != nil {
		return 0, 0, err
	}
	toolchain, err := c.Toolchain(ctx)
	if err != nil {
		return 0, 0, err
	}
	return peak.Measure(ctx, toolchain, c.Threads)
}
