package quantize

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// operand is a tensor that integer layers read along one axis.
type operand struct {
	value     *graph.Value
	axis      int
	isDynamic bool
}

func (l *layer) operand() operand { return operand{l.input, l.axis, l.form == Dynamic} }

// plan holds the numbers for one graph.
type plan struct {
	layers    map[*graph.Node]*layer
	encodings map[operand]*encoding
	weights   map[*graph.Node]*rounded
	vectors   *memo[*tensor.Tensor] // with a number for each channel
}

func (q *Quantizer) toInt8(ctx context.Context, g *graph.Graph, keeper keeper) error {
	layers := findLayers(g)
	identifyLayers(layers)
	var chosen []*layer
	var unwilling []string
	for _, l := range layers {
		switch {
		case keeper.keeps(l.node):
			l.whyFloat = "that was asked for"
			continue
		case l.whyFloat == "" && !q.isFinite(l.weights().Constant()):
			l.whyFloat = "its weights hold NaN or infinity"
		case l.whyFloat == "" && q.config.Ranges != nil && !l.isTable() && q.rangeOf(l) == nil:
			l.whyFloat = "no sample reached it"
		}
		if l.whyFloat == "" {
			if l.form = Static; q.config.Forms != nil {
				l.form = q.config.Forms[l.id]
			}
			if l.form >= Static {
				chosen = append(chosen, l)
			}
		} else {
			unwilling = append(unwilling, fmt.Sprintf("node %q stays in float, since %s", l.node.Label(), l.whyFloat))
		}
	}
	if q.config.RequireInt8 && unwilling != nil {
		return fmt.Errorf("%d of %d layers cannot be quantised: %s", len(unwilling), len(layers), unwilling[0])
	}
	p, err := q.plan(ctx, chosen)
	if err != nil {
		return err
	}
	for _, x := range averaged(g) {
		if r := q.ranges[x.Name]; r != nil && r.Min != nil && p.followsConv(x, mostStepsAfterConv) {
			const room = 2 // averaging shrinks the error of rounding, but not that of clipping
			p.encodings[operand{value: x, axis: 1}] = &encoding{
				grid: q.config.Schema.fit(room*float64(*r.Min), room*float64(*r.Max)),
			}
		}
	}
	q.list(layers, p, keeper)
	halved := map[*graph.Node]bool{}
	for _, l := range layers {
		if l.form == HalfWeights {
			halved[l.node] = true
		}
	}
	if err := cmp.Or(p.rewrite(g, keeper), q.toBlocks(g, layers)); err != nil || len(halved) == 0 {
		return err
	}
	return q.toHalf(g, tensor.Float16, false, func(n *graph.Node) bool { return !halved[n] })
}

func (q *Quantizer) isFinite(w *tensor.Tensor) bool {
	return q.finite.get(w, "", func() bool { return !slices.ContainsFunc(tensor.Elements[float32](w), isNotFinite) })
}

func (q *Quantizer) plan(ctx context.Context, layers []*layer) (*plan, error) {
	p := &plan{map[*graph.Node]*layer{}, map[operand]*encoding{}, map[*graph.Node]*rounded{}, &q.vectors}
	readers := map[operand][]*layer{}
	var missing []string
	for _, l := range layers {
		p.layers[l.node] = l
		key := l.operand()
		if l.isTable() {
			key.value = l.node.Output()
		} else if q.rangeOf(l) == nil && readers[key] == nil {
			missing = append(missing, l.lineage[0].Name)
		}
		readers[key] = append(readers[key], l)
	}
	if missing != nil {
		return nil, fmt.Errorf(
			"the profile %s has no range for the tensors %s: it is of another model, or no sample reached them",
			q.config.Profile, someOf(missing))
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for key, layers := range readers {
		group.Go(func() error {
			input, use := q.encodingFor(layers)
			for _, l := range layers {
				if err := ctx.Err(); err != nil {
					return err
				}
				w := filtersOf(l)
				oneStep := q.config.PerTensorConv
				if _, isConv := l.node.Op.(graph.Conv); !isConv {
					oneStep = q.config.PerTensorMatMul && !l.isTable()
				}
				round := func() *rounded { return w.round(input, q.config.Schema, oneStep) }
				r := q.weights.get(w.Tensor, fmt.Sprint(use, w.axis, w.groups), round)
				mu.Lock()
				p.encodings[key], p.weights[l.node] = input, r
				mu.Unlock()
			}
			return nil
		})
	}
	return p, group.Wait()
}

// rangeOf also takes Glow's spelling, which ends in the number of the node's result.
func (q *Quantizer) rangeOf(l *layer) *Range {
	for _, v := range l.lineage {
		if r := cmp.Or(q.ranges[v.Name], q.ranges[v.Name+":0"]); r != nil {
			return r
		}
	}
	return nil
}

// encodingFor returns the encoding of the input that some layers share, and a name for it.
func (q *Quantizer) encodingFor(layers []*layer) (*encoding, string) {
	first := layers[0]
	if first.isTable() {
		return nil, "table"
	}
	r := q.rangeOf(first)
	channels := r.Channels
	if channels != nil && (channels.Axis != first.axis ||
		!sym.Equal(len(channels.Min), first.input.Shape[first.axis]) ||
		r != q.rangeOf(&layer{lineage: []*graph.Value{first.input}})) {
		channels = nil
	}
	use := fmt.Sprintf("%q %v", r.Name, channels != nil)
	var readers []filters
	for _, l := range layers {
		readers, use = append(readers, filtersOf(l)), use+" "+l.node.Label()
	}
	encode := func() *encoding { return q.config.encode(r, channels, readers) }
	return q.encodings.get(readers[0].Tensor, use, encode), use
}
