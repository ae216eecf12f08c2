package host

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/test/randgraph"
	"github.com/nnc/nnc/internal/testenv"
)

func TestRandomGraphsCutAtEveryLayerGiveTheSameResults(t *testing.T) {
	cuts := 0
	for _, family := range randgraph.Families {
		for seed := range uint64(4) {
			c := family.Generate(seed)
			l, tensors := newLayers(c.Graph), c.Inputs
			for layer := range l.count() {
				g, reads, passes := l.between(layer, layer+1)
				require.NoError(t, g.Verify())
				outputs, err := interp.Run(t.Context(), g, pick(tensors, reads))
				require.NoError(t, err)
				tensors = pick(slices.Concat(tensors, outputs), passes)
			}
			require.NoError(t, c.Check(tensors), c.Graph.Name)
			cuts += l.count() - 1
		}
	}
	assert.Greater(t, cuts, 30)
}

func TestAPartitionedNetworkGivesTheUnpartitionedResult(t *testing.T) {
	models := []string{"zoo:decoder-0", "zoo:unet-0"}
	if !testing.Short() {
		models = append(models, "zoo:encoder-0", "zoo:lstm-0")
	}
	for _, path := range testenv.Sample(1, models) {
		t.Run(path, func(t *testing.T) {
			whole := start(t, Config{})
			placement, err := whole.Add(t.Context(), "net", Network{Path: path})
			require.NoError(t, err)
			request := Request{Network: "net"}
			for _, port := range placement.Inputs {
				x, err := compiler.NewRawTensor(port.DType, port.Shape, nil)
				require.NoError(t, err)
				for i := range x.Len() {
					x.SetFloat(i, float64(i*7%13)/4)
				}
				request.Inputs = append(request.Inputs, x)
			}
			want, err := whole.Run(t.Context(), request)
			require.NoError(t, err)

			limit := placement.Copies[0][0].Memory * 4 / 5
			cut := start(t, Config{Devices: slices.Repeat([]Device{{Memory: limit}}, 6)})
			placement, err = cut.Add(t.Context(), "net", Network{Path: path})
			require.NoError(t, err)
			require.Greater(t, len(placement.Copies[0]), 1)
			for _, part := range placement.Copies[0] {
				assert.LessOrEqual(t, part.Memory, limit)
			}
			got, err := cut.Run(t.Context(), request)
			require.NoError(t, err)
			require.Len(t, got, len(want))
			for i := range want {
				require.Equal(t, want[i].String(), got[i].String())
				for j := range want[i].Len() {
					require.InDelta(t, want[i].Float(j), got[i].Float(j), 1e-4)
				}
			}
		})
	}
}

func TestCutsTakeFewDevicesAndShareTheWorkByCores(t *testing.T) {
	l := newLayers(rotation(12, 1))
	search := func(sizes []int, rooms ...room) []int {
		cuts, _ := (&cutSearch{layers: l, fits: func(from, to int, r room) bool {
			for _, size := range sizes[from:to] {
				r.bytes -= size
			}
			return r.bytes >= 0
		}}).run(rooms)
		return cuts
	}
	one, two, even := &device{threads: 1}, &device{threads: 2}, slices.Repeat([]int{1}, 12)
	assert.Equal(t, []int{0, 12}, search(even, room{one, 12}, room{one, 12}))
	assert.Equal(t, []int{0, 6, 12}, search(even, room{one, 11}, room{one, 11}, room{one, 11}))
	assert.Equal(t, []int{0, 4, 12}, search(even, room{one, 11}, room{two, 11}))
	assert.Equal(t, []int{0, 9, 12}, search(even, room{one, 11}, room{one, 3}))
	assert.Equal(t, []int{0, 4, 8, 12}, search(even, room{one, 5}, room{one, 5}, room{one, 5}))
	assert.Equal(t, []int{0, 11, 12}, search(append(even[:11:11], 20), room{one, 20}, room{one, 11}),
		"the large layer comes last")
	assert.Nil(t, search(even, room{one, 6}, room{one, 5}))
}

func TestANetworkThatNoCutFitsIsGivenLessWorkingMemory(t *testing.T) {
	network := Network{Path: "zoo:inverted-1"}
	model, err := compiler.Load(network.Path, compiler.Options{})
	require.NoError(t, err)
	plan, err := model.Compile(t.Context(), compiler.Shapes{})
	require.NoError(t, err)
	require.NoError(t, model.Close())
	placement, err := start(t, Config{}).Add(t.Context(), "net", network)
	require.NoError(t, err)

	limit := placement.Copies[0][0].Memory - plan.ArenaBytes/2
	placement, err = start(t, Config{Devices: []Device{{Memory: limit}}}).Add(t.Context(), "net", network)
	require.NoError(t, err)
	require.Len(t, placement.Copies[0], 1)
	assert.LessOrEqual(t, placement.Copies[0][0].Memory, limit)
}
