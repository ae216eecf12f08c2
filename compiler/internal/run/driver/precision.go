package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/onnx"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/mix"
	"github.com/nnc/nnc/compiler/internal/opt/passes"
	"github.com/nnc/nnc/compiler/internal/opt/quantize"
)

// precision is what a planner keeps to quantise its model, or to profile it.
type precision struct {
	quantizer *quantize.Quantizer // nil if the model stays as it is
	recorder  *quantize.Recorder  // nil unless runs are profiled
	profiled  quantize.Identity

	judging sync.Mutex
	speedUp float64 // 0 until it has been estimated
}

// Quantization says what int8 made of a model, in the stages that have been planned.
type Quantization struct {
	Layers  []quantize.Layer `json:"layers"`
	SpeedUp float64          `json:"speed_up"` // over float, by the cost model; 0 for the interpreter
	Budget  *mix.Result      `json:"budget,omitempty"`
}

func (p *Planner) setUpPrecision(model frontend.Model) (err error) {
	if p.Record {
		p.precision.recorder, p.precision.profiled = new(quantize.Recorder), identify(model)
	}
	config := p.Precision
	if described, ok := model.(frontend.Described); ok && config.WeightType == 0 {
		// Import widens the weights of a 16-bit model, and this narrows them again.
		config.WeightType, config.OnlyExact = described.HalfType(), true
	}
	if !config.Changes() || p.precision.quantizer != nil {
		return nil
	}
	if p.precision.quantizer, err = quantize.New(config, onnx.OperatorNames()); err != nil {
		return err
	}
	if err := p.precision.quantizer.Check(func() quantize.Identity { return identify(model) }); err != nil {
		return fmt.Errorf("%s: %w", p.source.Label, err)
	}
	return nil
}

func identify(model frontend.Model) quantize.Identity {
	var inputs []string
	for _, port := range model.Inputs() {
		inputs = append(inputs, port.Name)
	}
	return quantize.Identify(inputs, model.Weights())
}

func (p *Planner) precisionKey() string {
	if p.precision.quantizer == nil {
		return fmt.Sprint(p.Record)
	}
	return fmt.Sprint(p.Record, p.precision.quantizer.Key)
}

// lowerPrecision changes a stage that has just been imported.
func (p *Planner) lowerPrecision(ctx context.Context, model frontend.Model, stage *draft) (err error) {
	q := p.precision.quantizer
	if q == nil {
		return nil
	}
	if p.Witness != nil {
		p.Witness.Imported(stage.Graph)
		defer func() {
			if err == nil {
				p.Witness.Passed(passes.Report{Pass: "quantise", Graph: stage.Graph})
			}
		}()
	}
	defer p.Trace.Begin("compile", "quantise")()
	isWhole := stage.Need == nil && stage.cuts == nil
	subject := quantize.Subject{Graph: stage.Graph, Folder: stage.folder, IsWhole: isWhole}
	if described, ok := model.(frontend.Described); ok {
		subject.Operators = described.Operators()
	}
	p.precision.judging.Lock()
	defer p.precision.judging.Unlock()
	var float *graph.Graph
	costs, canEstimate := p.Backend.(estimator)
	if p.Precision.Profile != "" && p.precision.speedUp == 0 && canEstimate {
		float = stage.Graph.Clone()
	}
	if err := q.Apply(ctx, subject); err != nil || float == nil || !q.HasInt8() {
		return err
	}
	before, errBefore := costs.expectedCycles(ctx, p.Compiler, float)
	after, errAfter := costs.expectedCycles(ctx, p.Compiler, stage.Graph.Clone())
	if err := errors.Join(errBefore, errAfter); err != nil {
		return err
	}
	if p.precision.speedUp = before / after; before < after {
		slog.Warn(fmt.Sprintf("int8 is expected to make %s slower than float on %s, by %.0f%%; "+
			"nnc bench with -load-profile times both",
			p.source.Label, p.Machine.ISA, 100*(after/before-1)))
	}
	return nil
}

// Quantization returns nil unless the model is compiled with a profile.
func (p *Planner) Quantization() *Quantization {
	if p == nil || !p.Precision.IsProfiled() {
		return nil
	}
	if p.Mix != nil {
		return &Quantization{p.precision.quantizer.Layers(), p.Mix.result.SpeedUp, &p.Mix.result}
	}
	p.precision.judging.Lock()
	defer p.precision.judging.Unlock()
	return &Quantization{p.precision.quantizer.Layers(), p.precision.speedUp, nil}
}

// addProbes makes the probes the graph's last outputs, if runs are profiled.
func (p *Planner) addProbes(d *draft) (err error) {
	if p.Record {
		d.probes, err = quantize.AddProbes(d.Graph, d.folder, d.Need == nil)
	}
	return err
}

// recordProbes reads the probes of every stage from the arena of a run that has ended.
func (p *Planner) recordProbes(last *native.Plan, arena []byte) error {
	var stages []*Plan
	for plan := last.Source.(*Plan); plan != nil; plan = plan.Before {
		stages = append(stages, plan)
	}
	for _, plan := range slices.Backward(stages) {
		var tensors []*tensor.Tensor
		for i, probe := range plan.probes {
			typ, start := probe.Fix(), plan.asides[i].Offset.Fix()
			tensors = append(tensors, &tensor.Tensor{Type: typ, Data: arena[start:][:typ.Bytes()]})
		}
		if tensors == nil {
			continue
		}
		if err := p.precision.recorder.Add(plan.probes, tensors); err != nil {
			return err
		}
	}
	return nil
}

// WriteProfile stores what the runs so far have recorded.
func (s *Session) WriteProfile(path string, bins int) error {
	if s.planner == nil || !s.planner.Record {
		return errors.New("the model was not loaded to record a profile")
	}
	profile, err := s.planner.precision.recorder.Profile(s.planner.precision.profiled, bins)
	if err != nil {
		return err
	}
	return profile.Write(path)
}
