package caffe2

import "github.com/nnc/nnc/compiler/internal/ir/graph"

// matrix flattens x at an axis, which may be its rank, and may transpose that.
func matrix(b algebra, x value, axis int, transposes bool) value {
	if x = b.FlattenAt(x, axis); transposes {
		return b.Transpose(x, 1, 0)
	}
	return x
}

func fullyConnected(o *operator) build {
	axis, weightAxis, transposes := o.int("axis", 1), o.int("axis_w", 1), o.GetType() != "FCTransposed"
	return single(func(b algebra, in []value) value {
		return b.FullyConnected(in[0], b.Axis(in[0], axis), matrix(b, in[1], weightAxis, transposes), in[2])
	})
}

func matMul(o *operator) build {
	xAxis, yAxis := o.int("axis_a", 1), o.int("axis_b", 1)
	xTransposes, yTransposes := o.flag("trans_a", false), o.flag("trans_b", false)
	return single(func(b algebra, in []value) value {
		return b.MatMul(matrix(b, in[0], xAxis, xTransposes), matrix(b, in[1], yAxis, yTransposes))
	})
}

func batchMatMul(o *operator) build {
	transposes := []bool{o.flag("trans_a", false), o.flag("trans_b", false)}
	return single(func(b algebra, in []value) value {
		for i, x := range in {
			if transposes[i] && x.Rank() > 1 {
				in[i] = b.MoveAxis(x, x.Rank()-1, x.Rank()-2)
			}
		}
		return b.WithRank(b.Dot(in[0], in[1]), 1)
	})
}

// dotProduct gives one number for each row.
func dotProduct(*operator) build {
	return single(func(b algebra, in []value) value {
		products := matrix(b, b.Mul(in[0], in[1]), 1, false)
		return b.Reshape(b.Reduce(graph.Sum, products, 1), products.Shape[:1])
	})
}
