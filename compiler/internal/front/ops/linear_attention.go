package ops

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// LinearMemory holds the operands of LinearAttention. Sequences are [batch, steps, heads*width].
type LinearMemory struct {
	Queries, Keys, Values            value
	QueryHeads, KeyHeads, ValueHeads int

	State value // [batch, value heads, key width, value width]; nil for zeros
	Decay value // logarithms, for each head or each element of a key; nil if nothing fades
	Rate  value // of the delta rule, for each head or for all; nil to add each value whole

	Scale       float64 // 0 for the inverse root of the key's width
	GivesStates bool
}

// LinearAttention keeps a matrix for each head, to which each step adds the product of its key and its value.
// It returns what the queries read from those, the last state, and the state after each step if that is wanted.
func (b *Builder) LinearAttention(m LinearMemory) (y, last, states value) {
	batch, steps, heads := m.Queries.Shape[0], m.Queries.Shape[1], m.ValueHeads
	byStep := func(x value, count int) value { // [steps, batch, heads, 1, width]
		if x.Rank() != 3 || count < 1 || !Divides(count, x.Shape[2]) {
			failf("%v cannot be split into %d heads", x.Type, count)
		}
		x = b.Shaped(b.Transpose(x, 1, 0, 2), steps, batch, count, 1, sym.Div(x.Shape[2], count))
		if count >= heads {
			return x
		}
		if heads%count != 0 {
			failf("%d heads cannot share %d", heads, count)
		}
		return b.Reshape(b.Broadcast(x, x.Shape.With(3, sym.Of(heads/count))), x.Shape.With(2, sym.Of(heads)))
	}
	column := func(x value) value { return b.Transpose(x, 0, 1, 2, 4, 3) }
	q, k, v := byStep(m.Queries, m.QueryHeads), byStep(m.Keys, m.KeyHeads), byStep(m.Values, heads)
	readers, keyWidth, valueWidth := max(m.QueryHeads, heads), k.Shape[4], v.Shape[4]
	if readers%heads != 0 {
		failf("%d heads cannot share %d", readers, heads)
	}
	if m.Scale == 0 {
		m.Scale = 1 / math.Sqrt(float64(keyWidth.Fix()))
	}
	q = b.Shaped(b.Scale(q, m.Scale), steps, batch, heads, readers/heads, keyWidth)
	shape := sym.Dims(batch, heads, keyWidth, valueWidth)
	if m.State == nil {
		m.State = b.Full(q.DType, shape, 0)
	} else if !m.State.Shape.Equal(shape) {
		failf("the state is %v, not %v", m.State.Shape, shape)
	}
	var kept, rate value
	if m.Decay != nil {
		kept = column(b.Apply(graph.Exp, byStep(m.Decay, heads)))
	}
	if m.Rate != nil {
		rate = byStep(m.Rate, m.Rate.Shape[m.Rate.Rank()-1].Fix())
	}
	final, stacked := b.Repeat(steps, []value{m.State}, func(r *Region, at value, state []value) (next, rows []value) {
		s, key, news := state[0], r.Row(k, at, false), r.Row(v, at, false)
		if kept != nil {
			s = r.Mul(s, r.Row(kept, at, false))
		}
		if rate != nil {
			news = r.Mul(r.Row(rate, at, false), r.Sub(news, r.MatMul(key, s)))
		}
		s = r.Add(s, r.Mul(r.Transpose(key, 0, 1, 3, 2), news))
		if rows = []value{r.MatMul(r.Row(q, at, false), s)}; m.GivesStates {
			rows = append(rows, s)
		}
		return []value{s}, rows
	})
	if m.GivesStates {
		states = b.MoveAxis(stacked[1], 0, 1)
	}
	return b.Shaped(b.MoveAxis(stacked[0], 0, 1), batch, steps, sym.Mul(readers, valueWidth)), final[0], states
}
