package stopwatch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Past this many, the pairs of a block say nothing new.
const mostPairs = 100

// block is the work of one child. timer.h reads its job and writes its answer.
type block struct {
	Request
	inputs    []*tensor.Tensor
	firstSide int  // is loaded first and runs first
	checks    bool // the answer begins with both sides' outputs
}

func (b block) job() (job []byte) {
	words := func(values ...int) {
		for _, value := range values {
			job = binary.NativeEndian.AppendUint64(job, uint64(value))
		}
	}
	counted := func(data []byte) {
		words(len(data))
		job = append(job, data...)
	}
	flag := map[bool]int{true: 1}
	plans := [2]bundle.Plan{b.Folders[0].Plans[0], b.Folders[1].Plans[0]}
	words(int(b.Limit), b.Threads, b.firstSide, flag[b.checks])
	words(b.Pairs, max(b.Pairs, mostPairs), int(b.Duration), flag[b.PerCall])
	words(max(plans[0].ArenaBytes, plans[1].ArenaBytes), len(b.inputs), len(plans[0].Outputs))
	for _, input := range b.inputs {
		counted(input.Data)
	}
	for _, typ := range bundle.Types(plans[0].Outputs) {
		words(typ.Bytes())
	}
	for _, side := range []int{b.firstSide, 1 - b.firstSide} {
		folder, plan := b.Folders[side], plans[side]
		counted([]byte(inherited(side)))
		counted([]byte(folder.Name + "_nnc_exports"))
		counted([]byte(filepath.Join(folder.Dir, folder.WeightsFile())))
		words(folder.WeightBytes, len(plan.Calls), plan.Threads, len(plan.Segments))
		words(plan.Segments...)
	}
	return job
}

func (b block) read(answer []byte) ([]Pair, error) {
	rest := bytes.NewReader(answer)
	if b.checks {
		got, err := b.readOutputs(rest)
		if err != nil {
			return nil, err
		}
		want, err := b.readOutputs(rest)
		if err != nil {
			return nil, err
		}
		if err := check(b.Folders[0].Manifest, got, want); err != nil {
			return nil, err
		}
	}
	return b.readPairs(rest)
}

func (b block) readOutputs(answer io.Reader) (outputs []*tensor.Tensor, _ error) {
	for _, typ := range bundle.Types(b.Folders[0].Plans[0].Outputs) {
		output, err := tensor.Allocate(typ)
		if err == nil {
			_, err = io.ReadFull(answer, output.Data)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the stopwatch's answer: %w", err)
		}
		outputs = append(outputs, output)
	}
	return outputs, nil
}

func (b block) readPairs(answer *bytes.Reader) (pairs []Pair, _ error) {
	var runs [2][][]time.Duration
	var lost [2][]time.Duration
	for answer.Len() > 0 || len(pairs) < b.Pairs {
		var pair Pair
		for side, folder := range b.Folders {
			times := 1
			if b.PerCall {
				times = len(folder.Plans[0].Calls)
			}
			record := make([]time.Duration, 1+times)
			if err := binary.Read(answer, binary.NativeEndian, record); err != nil {
				return nil, fmt.Errorf("reading the stopwatch's answer: %w", err)
			}
			pair[side] = record[1:]
			runs[side], lost[side] = append(runs[side], pair[side]), append(lost[side], record[0])
		}
		pairs = append(pairs, pair)
	}
	if b.Threads == 1 {
		discount(runs[0], lost[0])
		discount(runs[1], lost[1])
	}
	return pairs, nil
}
