package builtin

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

func (n *net) reshape(x signal, shape ...int) signal {
	n.layer("reshape")
	return x.with(n.b.Reshape(x.Value, sym.Dims(shape)))
}

func (n *net) transpose(x signal, perm ...int) signal {
	n.layer("transpose")
	return x.with(n.b.Transpose(x.Value, perm...))
}

func (n *net) flatten(x signal) signal { return n.reshape(x, x.shape()[0], x.shape()[1:].Count()) }

// tokens turns [N, C, spatial...] into [N, positions, C].
func (n *net) tokens(x signal) signal {
	return n.transpose(n.reshape(x, x.shape()[0], x.channels(), x.shape()[2:].Count()), 0, 2, 1)
}

func (n *net) concat(axis int, parts ...signal) signal {
	n.layer("concat")
	var values []*graph.Value
	var count, sum, squares float64
	for _, x := range parts {
		values = append(values, x.Value)
		share := float64(x.shape()[axis])
		count, sum, squares = count+share, sum+share*x.mean, squares+share*(x.variance+x.mean*x.mean)
	}
	mean := sum / count
	return signal{n.b.Concat(axis, values...), mean, squares/count - mean*mean}
}

func (n *net) split(x signal, axis, count int) (parts []signal) {
	n.layer("split")
	extent := x.shape()[axis] / count
	for i := range count {
		parts = append(parts, x.with(n.b.Narrow(x.Value, axis, sym.Of(i*extent), sym.Of(extent))))
	}
	return parts
}

func (n *net) shuffleChannels(x signal, groups int) signal {
	s := x.shape()
	return n.reshape(n.transpose(n.reshape(x, s[0], groups, s[1]/groups, s[2], s[3]), 0, 2, 1, 3, 4), s...)
}

// upsample doubles height and width by repeating pixels.
func (n *net) upsample(x signal) signal {
	n.layer("upsample")
	s := x.shape()
	y := n.b.Reshape(x.Value, sym.Dims(s[:3], 1, s[3], 1))
	y = n.b.Broadcast(y, sym.Dims(s[:3], 2, s[3], 2))
	return x.with(n.b.Reshape(y, sym.Dims(s[:2], 2*s[2], 2*s[3])))
}

func (n *net) depthToSpace(x signal, factor int) signal {
	s := x.shape()
	out := s[1] / (factor * factor)
	y := n.transpose(n.reshape(x, s[0], out, factor, factor, s[2], s[3]), 0, 1, 4, 2, 5, 3)
	return n.reshape(y, s[0], out, s[2]*factor, s[3]*factor)
}
