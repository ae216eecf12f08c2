package decide

import (
	"slices"

	"github.com/nnc/nnc/features"
)

// Edge describes a producer that could be computed inside its consumer's kernel.
type Edge struct {
	Producer, Consumer Family

	Bytes        int  // of the value between them
	Repeats      int  // how often the fused kernel would compute each of its elements
	OtherUses    int  // other readers, for which the producer still runs
	ProducerCost int  // vector instructions for each vector of its result
	ConsumerCost int  // the same for the consumer, with all that it has absorbed
	Operands     int  // that the fused kernel would read
	AddedBytes   int  // that the producer reads and the consumer does not
	Devectorizes bool // one of the two runs on vectors now, and would not when fused
	Channels     int  // the extent along which vectors run
}

var edgeFeatures = slices.Concat(
	familyFeatures("producer", func(e *Edge) Family { return e.Producer },
		Elementwise, Reduction, Normalization, MatrixProduct, Convolution, Depthwise, Pooling),
	familyFeatures("consumer", func(e *Edge) Family { return e.Consumer }, Elementwise, MatrixProduct, Depthwise, Pooling, Attention),
	features.Table[*Edge]{
		features.Int("value_bytes", "size of the value between producer and consumer", func(e *Edge) int { return e.Bytes }),
		features.Int("repeats", "times that each element of the producer would be computed", func(e *Edge) int { return e.Repeats }),
		features.Int("other_uses", "other readers, for which the producer still runs", func(e *Edge) int { return e.OtherUses }),
		features.Int("producer_cost", "vector instructions for each vector that the producer gives", func(e *Edge) int { return e.ProducerCost }),
		features.Int("consumer_cost", "vector instructions for each vector that the consumer gives", func(e *Edge) int { return e.ConsumerCost }),
		features.Int("operands", "tensors that the fused kernel would read", func(e *Edge) int { return e.Operands }),
		features.Int("added_bytes", "bytes that the producer reads and the consumer does not", func(e *Edge) int { return e.AddedBytes }),
		features.Bool("devectorizes", "fusing turns vector code into scalar code", func(e *Edge) bool { return e.Devectorizes }),
		features.Int("channels", "extent along which vectors run", func(e *Edge) int { return e.Channels }),
	})

var fusionSchema = &features.Schema{Kind: "fusion", Version: 1, Choices: []string{"separate", "fuse"}, Shared: withMachine(edgeFeatures.Features())}

// Fuse decides about an edge. Index 1 fuses it.
func (d *Decider) Fuse(name string, edge *Edge) (Decision, error) {
	begin(d, fusionSchema, name, edgeFeatures, edge)
	return d.ask(oneIf(d.shouldFuse(edge)))
}

// What storing a vector and loading it again costs, in instructions.
const roundTripCost = 4

func (d *Decider) shouldFuse(e *Edge) bool {
	switch {
	case e.Producer != Elementwise || e.Consumer != Elementwise:
		return true
	case e.Devectorizes:
		return false
	case e.Repeats > 1:
		return false
	case e.OtherUses > 0:
		// If every reader recomputes it, the value is never stored. That pays only if it is made from something smaller.
		return e.ProducerCost*e.OtherUses <= roundTripCost && e.AddedBytes < e.Bytes
	}
	return true
}
