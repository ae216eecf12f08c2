package decide

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/opt/kind"
	"github.com/nnc/nnc/features"
)

// Edge describes a producer that could be computed inside its consumer's kernel.
type Edge struct {
	Producer, Consumer kind.Family

	Bytes        int  // of the value between them
	Repeats      int  // how often the fused kernel would compute each of its elements
	OtherUses    int  // other readers, for which the producer still runs
	ProducerCost int  // vector instructions for each vector of its result
	ConsumerCost int  // the same for the consumer, with all that it has absorbed
	Operands     int  // that the fused kernel would read
	AddedBytes   int  // that the producer reads and the consumer does not
	Devectorizes bool // one of the two runs on vectors now, and would not when fused
	Channels     int  // the extent along which vectors run

	Share          float64 // roughly, of the model's time, that storing the value and loading it again takes
	AlikeProducers int     // nodes of the producer's family
	ModelLayers    int
	LargestBytes   int // of all the values that the model computes

	// Two layers can stay kernels of their own, and take turns band by band.
	IsBanded    bool
	RowBytes    int
	SharedRows  int // that one band has in common with the next
	WeightBytes int // of both layers, which each band reads again
}

var edgeFeatures = slices.Concat(
	familyFeatures("producer", func(e *Edge) kind.Family { return e.Producer },
		kind.Elementwise, kind.Reduction, kind.Normalization,
		kind.MatrixProduct, kind.Convolution, kind.Depthwise, kind.Pooling),
	familyFeatures("consumer", func(e *Edge) kind.Family { return e.Consumer },
		kind.Elementwise, kind.MatrixProduct, kind.Convolution, kind.Depthwise, kind.Pooling, kind.Attention),
	features.Table[*Edge]{
		features.Int("value_bytes", "size of the value between producer and consumer",
			func(e *Edge) int { return e.Bytes }),
		features.Int("repeats", "times that each element of the producer would be computed",
			func(e *Edge) int { return e.Repeats }),
		features.Int("other_uses", "other readers, for which the producer still runs",
			func(e *Edge) int { return e.OtherUses }),
		features.Int("producer_cost", "vector instructions for each vector that the producer gives",
			func(e *Edge) int { return e.ProducerCost }),
		features.Int("consumer_cost", "vector instructions for each vector that the consumer gives",
			func(e *Edge) int { return e.ConsumerCost }),
		features.Int("operands", "tensors that the fused kernel would read", func(e *Edge) int { return e.Operands }),
		features.Int("added_bytes", "bytes that the producer reads and the consumer does not",
			func(e *Edge) int { return e.AddedBytes }),
		features.Bool("devectorizes", "fusing turns vector code into scalar code",
			func(e *Edge) bool { return e.Devectorizes }),
		features.Int("channels", "extent along which vectors run", func(e *Edge) int { return e.Channels }),
		features.Float("round_trip_share", "rough share of the model's time that storing and loading the value takes",
			func(e *Edge) float64 { return e.Share }),
		features.Int("alike_producers", "nodes of the producer's family in the model",
			func(e *Edge) int { return e.AlikeProducers }),
		features.Int("model_layers", layersMeaning, func(e *Edge) int { return e.ModelLayers }),
		features.Bool("is_banded", "the two layers would take turns, band by band",
			func(e *Edge) bool { return e.IsBanded }),
		features.Int("row_bytes", "size of a row of the image between banded layers",
			func(e *Edge) int { return e.RowBytes }),
		features.Int("shared_rows", "rows that one band has in common with the next",
			func(e *Edge) int { return e.SharedRows }),
		features.Int("weight_bytes", "weights of two banded layers, which each band reads again",
			func(e *Edge) int { return e.WeightBytes }),
	})

// These follow the machine's features, because checkpoints hold values by their places.
var laterEdgeFeatures = features.Table[*Edge]{
	features.Float("score_row_ratio", "length of a row of attention's scores over that of a key and a value, or 0",
		(*Edge).scoreRowRatio),
	features.Float("value_share", "size of the value over that of the largest that the model computes",
		func(e *Edge) float64 { return float64(e.Bytes) / float64(max(e.LargestBytes, 1)) }),
	features.Float("image_rows", "rows of the image between banded layers, or 0",
		func(e *Edge) float64 { return float64(oneIf(e.IsBanded)*e.Bytes) / float64(max(e.RowBytes, 1)) }),
}

func (e *Edge) scoreRowRatio() float64 {
	if e.Consumer != kind.Attention {
		return 0
	}
	return float64(e.ConsumerCost) / float64(max(e.ProducerCost+e.Channels, 1))
}

var fusionSchema = &features.Schema{
	Kind: "fusion", Version: 1, Choices: []string{"separate", "fuse"},
	Shared: append(withMachine(edgeFeatures.Features()), laterEdgeFeatures.Features()...),
}

// Fuse decides about an edge. Index 1 fuses it.
func (d *Decider) Fuse(name string, edge *Edge) (Decision, error) {
	q := begin(d, fusionSchema, name, edgeFeatures, edge)
	if !d.ShareKernels {
		q.Shared = append(q.Shared, laterEdgeFeatures.Measure(nil, edge)...)
	}
	return d.ask(oneIf(d.shouldFuse(edge)))
}

func (d *Decider) shouldFuse(e *Edge) bool {
	switch {
	case e.IsBanded:
		return d.shouldBand(e)
	case e.Producer != kind.Elementwise || e.Consumer != kind.Elementwise:
		return true
	case e.Devectorizes:
		return false
	case e.Repeats > 1:
		return false
	case e.OtherUses > 0:
		// If every reader recomputes it, the value is never stored. That pays only if it is made from
		// something smaller.
		return e.ProducerCost*e.OtherUses <= kind.RoundTripCost && e.AddedBytes < e.Bytes
	}
	return true
}

func (d *Decider) shouldBand(e *Edge) bool {
	cache := d.Target.L2 * d.Threads
	return e.Bytes > cache && e.WeightBytes < d.Target.L2/4 && (e.SharedRows+2)*e.RowBytes < cache &&
		min(e.ProducerCost, e.ConsumerCost) < kind.MemoryBoundCost &&
		max(e.ProducerCost, e.ConsumerCost) < 4*kind.MemoryBoundCost
}
