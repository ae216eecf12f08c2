package passes

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/interp"
	"github.com/nnc/nnc/compiler/internal/randgraph"
)

var seeds = flag.Uint64("seeds", 25, "random graphs of each family")

func TestPassesKeepTheResultsOfRandomGraphs(t *testing.T) {
	for _, family := range randgraph.Families {
		t.Run(family.Name, func(t *testing.T) {
			for seed := range *seeds {
				c := family.Generate(seed)
				before := c.Graph.String()
				require.NoError(t, Optimize(t.Context(), c.Graph, testConfig()), before)
				got, err := interp.Run(t.Context(), c.Graph, c.Inputs)
				require.NoError(t, err, before)
				require.NoError(t, c.Check(got), "%s\nbecame\n%s", before, c.Graph)
			}
		})
	}
}
