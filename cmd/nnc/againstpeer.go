package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/nnc/nnc/cmd/internal/feed"
	"github.com/nnc/nnc/cmd/internal/peer"
	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
)

// peerSpeeds holds the median times of runs that took turns.
type peerSpeeds struct {
	Ours    float64 `json:"nnc_ms"`
	Theirs  float64 `json:"onnxruntime_ms"`
	SpeedUp float64 `json:"speed_up"`
}

// compareWithPeer judges by ONNX Runtime without its optimisations, some of which change results, and times it with
// them.
func (c *checker) compareWithPeer(result *checkResult, model *compiler.Model, inputs []*compiler.Tensor) (err error) {
	threads := cmp.Or(c.options.Threads, runtime.GOMAXPROCS(0))
	session, err := peer.Open(c.call.Context, c.python, result.Name, model, threads)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	want, err := session.Run(inputs, false)
	if err != nil {
		return err
	}
	result.Against = "ONNX Runtime " + session.Version
	if _, err := c.judge(result, "", model, inputs, want); err != nil {
		return err
	}
	if result.Problem != "" {
		if err := c.findDeparture(result, session, model, inputs); err != nil {
			c.call.Notef("warning: cannot look for the node that departs: %v", err)
		}
		if err := c.measureSensitivity(result, session, inputs, want); err != nil {
			return err
		}
	}
	result.Speeds, err = c.timeInTurns(session, model, inputs)
	return err
}

func (c *checker) findDeparture(
	result *checkResult, session *peer.Session, model *compiler.Model, inputs []*compiler.Tensor,
) error {
	theirs, err := session.Results(inputs)
	if err != nil {
		return err
	}
	return model.Tensors(c.call.Context, func(name string, got *compiler.Tensor) error {
		node, isKnown := theirs[name]
		if !isKnown || result.Node != "" {
			return nil
		}
		want, err := node.Read()
		if want == nil || err != nil {
			return err
		}
		if want.DType() == compiler.Float16 && got.DType() == compiler.Float32 {
			want, _ = tensorfile.Convert(want, compiler.Float32)
		}
		if _, difference := feed.Compare(got, want, c.tolerance); difference != nil {
			result.Node = node.Node
			result.Diagnosis = append(
				result.Diagnosis,
				fmt.Sprintf(
					"the first to depart is node %q (%s), in %q: %v",
					node.Node,
					node.Operator,
					name,
					difference,
				),
			)
		}
		return nil
	}, inputs...)
}

// measureSensitivity says if ONNX Runtime disagrees with itself, when only its rounding changes.
func (c *checker) measureSensitivity(
	result *checkResult,
	session *peer.Session,
	inputs, want []*compiler.Tensor,
) error {
	optimized, err := session.Run(inputs, true)
	if err != nil {
		return err
	}
	moved, err := session.Run(nudged(inputs, c.seed), false)
	if err != nil {
		return err
	}
	own := max(largestDifference(optimized, want), largestDifference(moved, want))
	if own > c.tolerance {
		result.Sensitivity = own
		result.Diagnosis = append(result.Diagnosis, fmt.Sprintf("this model magnifies rounding: ONNX Runtime's own "+
			"outputs move by %.1e if it optimises, or if the inputs' last bits change", own))
	}
	return nil
}

// nudged returns the inputs with each float32 but zero moved to one of its neighbours.
func nudged(inputs []*compiler.Tensor, seed uint64) []*compiler.Tensor {
	random, moved := rand.New(rand.NewPCG(seed, 1)), slices.Clone(inputs)
	for i, input := range inputs {
		if input.DType() != compiler.Float32 {
			continue
		}
		moved[i], _ = compiler.NewRawTensor(input.DType(), input.Shape(), nil)
		for j := range input.Len() {
			x := float32(input.Float(j))
			moved[i].SetFloat(j, float64(math.Nextafter32(x, x*(0.5+random.Float32()))))
		}
	}
	return moved
}

func (c *checker) timeInTurns(
	session *peer.Session,
	model *compiler.Model,
	inputs []*compiler.Tensor,
) (*peerSpeeds, error) {
	const rounds, turn = 3, 150 * time.Millisecond
	var ours, theirs, ratios []float64
	for round := range rounds {
		seconds, err := session.Time(inputs, turn)
		if err != nil {
			return nil, err
		}
		times, err := timeRuns(c.call, model, inputs, turn, 0)
		if err != nil {
			return nil, err
		}
		ours, theirs = append(ours, 1e3*middle(times).Seconds()), append(theirs, 1e3*seconds)
		ratios = append(ratios, theirs[round]/ours[round])
	}
	return &peerSpeeds{middle(ours), middle(theirs), middle(ratios)}, nil
}
