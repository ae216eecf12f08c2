package compiler

import (
	"context"

	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/compiler/internal/tools/peak"
)

// Peak is the most that a machine does in a second. A [CallProfile] is judged against it.
type Peak struct {
	Flops float64 // float32 operations
	Bytes float64 // read from main memory
}

// MeasurePeak measures this machine, with the options' threads, target and C compiler.
func MeasurePeak(ctx context.Context, options Options) (Peak, error) {
	c, err := driver.NewCompiler(driver.Config{
		Threads: options.Threads, CC: options.CC, Target: options.Target, CacheDir: options.CacheDir,
	})
	if err != nil {
		return Peak{}, err
	}
	toolchain, err := c.Toolchain(ctx)
	if err != nil {
		return Peak{}, err
	}
	flops, bytes, err := peak.Measure(ctx, toolchain, c.Threads)
	return Peak{flops, bytes}, err
}
