// Package stopwatch checks and times one compiled model against another, in a child process, so that
// a kernel that crashes or hangs costs one measurement and no more. The child is the C program in timer.h.
package stopwatch

import (
	"context"
	"time"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
)

// A Folder is a saved model.
type Folder struct {
	Dir string
	*bundle.Manifest
}

// A Request names two saved folders with the same inputs and outputs.
type Request struct {
	Folders [2]Folder
	Threads int

	// Each block loads both folders into a fresh process, since where a buffer happens to lie can be worth
	// a percent for as long as it stays there.
	Blocks int
	// A block takes at least Pairs pairs of runs, and more until it has lasted for Duration.
	Pairs    int
	Duration time.Duration
	PerCall  bool // time each call, instead of the whole run

	Limit time.Duration // for one block
}

// A Pair holds, for each folder, the times of one run: that of each call, or one for the whole.
type Pair [2][]time.Duration

// Compare returns the pairs of each block. It fails if the second folder's outputs are not the first's.
// The toolchain builds the child.
func Compare(ctx context.Context, toolchain *cc.Toolchain, request Request) ([][]Pair, error) {
	c, err := newChild(ctx, toolchain, request)
	if err != nil {
		return nil, err
	}
	defer c.close()
	inputs, err := generateInputs(request.Folders[0].Plans[0])
	if err != nil {
		return nil, err
	}
	blocks := make([][]Pair, request.Blocks)
	for i := range blocks {
		b := block{Request: request, inputs: inputs, firstSide: i % 2, checks: i == 0}
		answer, err := c.run(ctx, b.job())
		if err != nil {
			return nil, err
		}
		if blocks[i], err = b.read(answer); err != nil {
			return nil, err
		}
	}
	return blocks, nil
}
