package passes

import (
	"reflect"
	"strconv"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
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
		if n.Info().Region {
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
	constant, isConstant := op.(graph.Constant)
	if !isConstant {
		return graph.AppendKey(key, op)
	}
	t := constant.Value
	if key = append(key, 0); len(t.Data) > maxComparedBytes || t.Half != 0 {
		return strconv.AppendUint(append(key, 0), uint64(reflect.ValueOf(t).Pointer()), 16)
	}
	return append(graph.AppendInts(append(key, byte(t.DType)), t.Shape), t.Data...)
}
