package caffe

import (
	"maps"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/caffe/caffepb"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/network"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// translator turns the layers that run at test time into a Network.
type translator struct {
	*network.Network
	file   *caffemodel
	layers []*layer
	shared map[string]*caffepb.Blob // by the name that a layer's param gives it
	named  map[*caffepb.Blob]string // in Weights
}

func translate(net *field, file *caffemodel) *network.Network {
	t := &translator{
		Network: &network.Network{Name: net.text("name"), Noun: "layer", Weights: map[string]*tensor.Tensor{}},
		file:    file, shared: map[string]*caffepb.Blob{}, named: map[*caffepb.Blob]string{},
	}
	var others []*layer
	state := net.block("state")
	level, stages := state.int("level", 0), state.texts("stage")
	for _, f := range net.fields {
		switch {
		case f.isLayer():
			if l := t.newLayer(f); runsAtTestTime(f, level, stages) {
				t.layers = append(t.layers, l)
			} else {
				others = append(others, l)
			}
		case f.isBlock && f.name != "state" && f.name != "input_shape" && !strings.HasSuffix(f.name, "_param") &&
			!net.isInert(f.name):
			failf("line %d: want a layer, not %q", f.line, f.name)
		}
	}
	t.handOutBlobs()
	t.declareInputs(net, others)
	if strays := net.part(func(f *field) bool { return !f.isLayer() }).unheeded(); strays != nil {
		failf("the model uses what is not supported:\n  %s", strings.Join(strays, "\n  "))
	}
	for _, l := range t.layers {
		if !t.isSource(l) && !l.isJudge() && len(l.tops) > 0 {
			t.Layers = append(t.Layers, l.translate())
		} else {
			others = append(others, l)
		}
	}
	for _, l := range others {
		if strays := l.unheededWiring(); strays != nil { // a Layer without outputs always counts
			t.Layers = append(t.Layers, &network.Layer{Name: l.name, Type: l.kind, Unsupported: strays})
		}
	}
	t.findOutputs()
	return t.Network
}

func (f *field) isLayer() bool { return f.name == "layer" || f.name == "layers" }

// handOutBlobs serves the layers that can hold weights first, as one that cannot may share their name.
func (t *translator) handOutBlobs() {
	isServed := map[string]bool{}
	for _, l := range t.layers {
		if l.canHoldWeights() {
			l.findBlobs(t.file.take(l.name))
			isServed[l.name] = true
		}
	}
	for _, l := range t.layers {
		if !l.canHoldWeights() && !isServed[l.name] {
			l.findBlobs(t.file.take(l.name))
		} else if !l.canHoldWeights() {
			l.findBlobs(nil)
		}
	}
}

func runsAtTestTime(f *field, level int, stages []string) bool {
	isSet := func(stage string) bool { return slices.Contains(stages, stage) }
	isMet := func(rule *field) bool {
		conditions := []bool{
			rule.enum("phase", "TEST", "TRAIN", "TEST") == "TEST",
			level >= rule.int("min_level", level),
			level <= rule.int("max_level", level),
			!slices.ContainsFunc(rule.texts("stage"), func(stage string) bool { return !isSet(stage) }),
			!slices.ContainsFunc(rule.texts("not_stage"), isSet),
		}
		return !slices.Contains(conditions, false)
	}
	// Every rule is read, so that none counts as unheeded.
	include, exclude := repeated(f, "include", isMet), repeated(f, "exclude", isMet)
	return (include == nil || slices.Contains(include, true)) && !slices.Contains(exclude, true)
}

// isJudge reports whether the layer only scores or stores a prediction, which is its first bottom.
func (l *layer) isJudge() bool {
	return strings.Contains(l.kind, "Loss") || strings.Contains(l.kind, "Accuracy") ||
		l.kind == "DetectionEvaluate" || l.kind == "HDF5Output"
}

// findOutputs lists the blobs that nothing reads after their last write, or that are only judged.
func (t *translator) findOutputs() {
	unread, writes := map[string]int{}, 0
	for _, l := range t.layers {
		for i, name := range l.bottoms {
			if i > 0 || !l.isJudge() {
				delete(unread, name)
			}
		}
		if !t.isSource(l) && !l.isJudge() {
			for _, name := range l.tops {
				unread[name], writes = writes, writes+1
			}
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(unread), func(p, q string) int { return unread[p] - unread[q] }) {
		t.Outputs = append(t.Outputs, frontend.Port{Name: name, DType: tensor.Float32, AnyRank: true})
	}
}
