package quantize

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Probe is a tensor that a profile describes.
type Probe struct {
	Name string
	sym.Type
	axis       int  // of the channels that a layer sums over, or noAxis
	feedsLayer bool // so it must be finite
}

const noAxis = -1

// AddProbes appends the tensors that a profile describes to g's outputs, and returns them: the float inputs and
// outputs, and what each layer and each mean of an image reads.
func AddProbes(g *graph.Graph, folder graph.Folder, isLastStage bool) ([]Probe, error) {
	if err := openFunctions(g, folder); err != nil {
		return nil, err
	}
	var probes []Probe
	var values []*graph.Value
	places := map[*graph.Value]int{}
	probe := func(name string, v *graph.Value) *Probe {
		if _, ok := places[v]; !ok {
			places[v] = len(probes)
			probes, values = append(probes, Probe{Name: name, Type: v.Type, axis: noAxis}), append(values, v)
		}
		return &probes[places[v]]
	}
	for _, v := range g.Inputs {
		if v.DType == tensor.Float32 && v.Name != "" {
			probe(v.Name, v)
		}
	}
	for _, v := range averaged(g) {
		probe(v.Name, v)
	}
	for _, l := range findLayers(g) {
		for _, v := range slices.Backward(l.lineage) {
			p := probe(v.Name, v)
			if p.feedsLayer = true; v == l.input && p.axis == noAxis {
				p.axis = l.axis
			}
		}
	}
	for i, v := range g.Outputs {
		if isLastStage && v.DType == tensor.Float32 && g.OutputNames[i] != "" {
			probe(g.OutputNames[i], v)
		}
	}
	g.Outputs, g.OutputNames = slices.Concat(g.Outputs, values), slices.Clone(g.OutputNames)
	for _, p := range probes {
		g.OutputNames = append(g.OutputNames, p.Name)
	}
	g.Prune()
	return probes, nil
}

// Recorder gathers a profile. It is safe for concurrent use.
type Recorder struct {
	mu      sync.Mutex
	names   []string
	tensors map[string]*statistics
	samples int
}

type statistics struct {
	moments
	histogram histogram
	axis      int
	channels  []moments
}

type moments struct {
	count        int
	low, high    float32
	sum, squares float64
}

func noMoments() moments { return moments{low: math.MaxFloat32, high: -math.MaxFloat32} }

func (m *moments) merge(other moments) {
	*m = moments{
		m.count + other.count, min(m.low, other.low), max(m.high, other.high),
		m.sum + other.sum, m.squares + other.squares,
	}
}

// measure returns the moments of each channel, where runs of so many values belong to the channels in turn.
func measure(values []float32, channels, run int) []moments {
	all := slices.Repeat([]moments{noMoments()}, channels)
	for c := 0; len(values) > 0; c, values = (c+1)%channels, values[run:] {
		m := all[c]
		for _, x := range values[:run] {
			if x < m.low {
				m.low = x
			}
			if x > m.high {
				m.high = x
			}
			m.sum, m.squares = m.sum+float64(x), m.squares+float64(x)*float64(x)
		}
		m.count += run
		all[c] = m
	}
	return all
}

// Add records the probes' tensors from one run. After an error it has recorded nothing.
func (r *Recorder) Add(probes []Probe, tensors []*tensor.Tensor) error {
	values, measured := make([][]float32, len(probes)), make([][]moments, len(probes))
	for i, p := range probes {
		if values[i] = tensor.Elements[float32](tensors[i]); slices.ContainsFunc(values[i], isNotFinite) {
			if p.feedsLayer {
				return fmt.Errorf("tensor %q holds NaN or infinity, so it has no range to profile", p.Name)
			}
			values[i] = slices.DeleteFunc(slices.Clone(values[i]), isNotFinite)
		}
		if p.axis == noAxis {
			measured[i] = measure(values[i], 1, len(values[i]))
		} else {
			shape := tensors[i].Shape
			measured[i] = measure(values[i], shape[p.axis], shape[p.axis+1:].Count())
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.samples++
	for i, p := range probes {
		if len(values[i]) > 0 {
			r.statisticsOf(p, len(measured[i])).add(p.axis, measured[i], values[i])
		}
	}
	return nil
}

func (r *Recorder) statisticsOf(p Probe, channels int) *statistics {
	if r.tensors[p.Name] == nil {
		if r.tensors == nil {
			r.tensors = map[string]*statistics{}
		}
		s := &statistics{moments: noMoments(), axis: p.axis}
		if p.axis != noAxis {
			s.channels = slices.Repeat([]moments{noMoments()}, channels)
		}
		r.tensors[p.Name], r.names = s, append(r.names, p.Name)
	}
	return r.tensors[p.Name]
}

func (s *statistics) add(axis int, channels []moments, values []float32) {
	if axis != s.axis || len(channels) != len(s.channels) {
		s.channels = nil
	}
	for c, m := range channels {
		if s.merge(m); s.channels != nil {
			s.channels[c].merge(m)
		}
	}
	s.histogram.cover(float64(max(-s.low, s.high)))
	s.histogram.add(values)
}

// Profile returns what has been recorded, with so many bins in each histogram.
func (r *Recorder) Profile(model Identity, bins int) (*Profile, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.samples == 0 {
		return nil, errors.New("the model has not run on any sample, so there is no profile to write")
	}
	p := &Profile{Model: model, Tensors: []*Range{}}
	for _, name := range r.names {
		s := r.tensors[name]
		low, high := number(s.low), number(s.high)
		counts := s.histogram.between(float64(low), float64(high), bins)
		described := &Range{Name: name, Min: &low, Max: &high, Histogram: counts}
		if s.channels != nil {
			c := &Channels{Axis: s.axis, Count: s.channels[0].count}
			for _, m := range s.channels {
				mean := m.sum / float64(m.count)
				c.Min, c.Max = append(c.Min, brief(float64(m.low))), append(c.Max, brief(float64(m.high)))
				c.Mean = append(c.Mean, brief(mean))
				c.Deviation = append(c.Deviation, brief(math.Sqrt(max(m.squares/float64(m.count)-mean*mean, 0))))
			}
			described.Channels = c
		}
		p.Tensors = append(p.Tensors, described)
	}
	return p, nil
}

// brief keeps four digits, which halves the file.
func brief(x float64) float32 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', 3, 64), 64)
	return float32(min(max(rounded, -math.MaxFloat32), math.MaxFloat32))
}
