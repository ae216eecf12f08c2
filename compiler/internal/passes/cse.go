package passes

import (
	"fmt"
	"strconv"

	"github.com/nnc/nnc/compiler/internal/graph"
)

// maxComparedBytes bounds the constants that are compared by contents. Larger ones are equal if they are one tensor,
// so that no weight is read.
const maxComparedBytes = 256

// shareCommonNodes replaces a node by an earlier one with the same operator and inputs.
func shareCommonNodes(c *Config, g *graph.Graph) error {
	numbers := make(map[*graph.Value]int, len(g.Nodes))
	earlier := make(map[string]*graph.Node, len(g.Nodes))
	var key []byte
	return g.Rewrite(c.Folder, func(_ *graph.Builder, n *graph.Node) []*graph.Value {
		if graph.Bodies(n.Op) != nil {
			return nil
		}
		key = appendOp(key[:0], n.Op)
		for _, v := range n.Inputs {
			if numbers[v] == 0 {
				numbers[v] = len(numbers) + 1
			}
			key = strconv.AppendInt(append(key, ' '), int64(numbers[v]), 10)
		}
		if same := earlier[string(key)]; same != nil {
			return same.Outputs
		}
		earlier[string(key)] = n
		return nil
	})
}

func appendOp(key []byte, op graph.Op) []byte {
	switch op := op.(type) {
	case graph.Constant:
		if len(op.Value.Data) > maxComparedBytes {
			return fmt.Appendf(key, "%p", op.Value)
		}
		return append(append(key, op.Value.String()...), op.Value.Data...)
	case graph.Map:
		if single, ok := op.Expr.Single(); ok {
			return append(key, 0, byte(single), byte(op.Expr.DType()))
		}
	}
	return fmt.Appendf(key, "%#v", op)
}
