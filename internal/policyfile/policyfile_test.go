package policyfile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/internal/testenv"
	"github.com/nnc/nnc/modelrunner"
)

func numbered(prefix string, n int) (list []features.Feature) {
	for i := range n {
		list = append(list, features.Feature{Name: fmt.Sprint(prefix, i), Type: []features.Type{i64, f32}[i%2]})
	}
	return list
}

var (
	tile = &features.Schema{
		Kind: "tile", Version: 1, Width: 32, Shared: numbered("site", 30), PerOption: numbered("option", 16),
	}
	merge = &features.Schema{Kind: "merge", Version: 1, Choices: []string{"no", "yes"}, Shared: numbered("site", 30)}
	info  = modelrunner.Info{
		Objective: "speed", InstructionSet: "avx2",
		Training: map[string]string{"seed": "1"}, Schemas: []*features.Schema{tile, merge},
	}
)

func draw(random *rand.Rand, n int) (values features.Values) {
	for range n {
		values = append(values, float64(random.IntN(1000)))
	}
	return values
}

func newNetwork(
	random *rand.Rand, schema *features.Schema, shared, perOption int, marksDefault bool, hidden ...int,
) *network.Network {
	fit := func(list []features.Feature) (inputs []network.Input) {
		for _, f := range list {
			var sample []float32
			for _, v := range draw(random, 200) {
				sample = append(sample, float32(v))
			}
			input, _ := network.FitInput(f.Name, sample)
			inputs = append(inputs, input)
		}
		return inputs
	}
	n := &network.Network{Kind: schema.Kind,
		Shared: fit(schema.Shared[:shared]), PerOption: fit(schema.PerOption[:perOption]),
		MarksDefault: marksDefault, Choices: len(schema.Choices), Hidden: hidden}
	n.Initialize(random)
	for i, p := range n.Parameters {
		n.Parameters[i] = float64(float32(p + random.NormFloat64()/20))
	}
	return n
}

func newQuery(random *rand.Rand, schema *features.Schema, options int) *advisor.Query {
	q := &advisor.Query{Schema: schema, Shared: draw(random, len(schema.Shared))}
	for i := range min(options, schema.Width) {
		q.Options, q.Names = append(q.Options, draw(random, len(schema.PerOption))), append(q.Names, fmt.Sprint(i))
	}
	q.Default = random.IntN(len(q.Choices()))
	return q
}

func load(t testing.TB, dir string) *advisor.Trained {
	policy, err := modelrunner.Load(dir)
	require.NoError(t, err)
	trained, err := advisor.NewTrained(policy, info.Schemas)
	require.NoError(t, err)
	return trained
}

func requireSameLogits(
	t *testing.T, random *rand.Rand, n *network.Network, schema *features.Schema, trained *advisor.Trained,
) {
	encoder, err := n.Encoder(schema)
	require.NoError(t, err)
	for _, options := range []int{32, 1, 7, 2, 31} {
		q := newQuery(random, schema, options)
		logits, err := trained.Logits(q)
		require.NoError(t, err)
		require.InDeltaSlice(t, n.NewPass().Logits(encoder.Encode(q.Shared, q.Options, q.Default)), logits, 1e-5)
		advice, err := trained.Advise(q)
		require.NoError(t, err)
		require.Equal(t, slices.Index(logits, slices.Max(logits)), advice.Choice())
	}
}

func TestTheSavedModelComputesTheNetwork(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, n := range []*network.Network{
		newNetwork(random, tile, 30, 16, true, 24, 9),
		newNetwork(random, tile, 0, 1, false, 5),
		newNetwork(random, tile, 1, 0, true),
		newNetwork(random, tile, 3, 0, false, 4),
		newNetwork(random, merge, 30, 0, false, 24, 9),
		newNetwork(random, merge, 0, 0, false, 4),
	} {
		dir := t.TempDir()
		require.NoError(t, Write(dir, info, []*network.Network{n}))
		requireSameLogits(t, random, n, map[string]*features.Schema{"tile": tile, "merge": merge}[n.Kind], load(t, dir))

		networks, recorded, err := Read(dir)
		require.NoError(t, err)
		require.Equal(t, []*network.Network{n}, networks)
		require.Equal(t, info, recorded)
	}
}

func sampleNetworks() []*network.Network {
	random := rand.New(rand.NewPCG(2, 2))
	return []*network.Network{newNetwork(random, tile, 2, 2, true, 3), newNetwork(random, merge, 2, 0, false, 3)}
}

func TestFormatVersion1StillLoads(t *testing.T) {
	networks, _, err := Read("testdata/v1")
	require.NoError(t, err)
	require.Len(t, networks, 2)
	for i, schema := range info.Schemas {
		requireSameLogits(t, rand.New(rand.NewPCG(3, 3)), networks[i], schema, load(t, "testdata/v1"))
	}
}

func TestEqualNetworksGiveEqualBytesAndDamageIsNoticed(t *testing.T) {
	var files [2][]byte
	dir := t.TempDir()
	path := filepath.Join(dir, "saved_model.pb")
	for i := range files {
		require.NoError(t, Write(dir, info, sampleNetworks()))
		files[i], _ = os.ReadFile(path)
	}
	require.Equal(t, files[0], files[1])

	weight := bytes.Index(files[0], f32.Encode(nil, sampleNetworks()[0].Parameters[:2]))
	files[0][weight] ^= 1
	require.NoError(t, os.WriteFile(path, files[0], 0o666))
	_, err := modelrunner.Load(dir)
	require.ErrorContains(t, err, "checksum does not match")

	newer := bytes.Replace(files[1], []byte(`"format":1`), []byte(`"format":2`), 1)
	require.NoError(t, os.WriteFile(path, newer, 0o666))
	_, err = modelrunner.Load(dir)
	require.ErrorContains(t, err, "use a newer nnc")
}

func TestAnotherToolsModelIsNotReplaced(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(testenv.Data(t, "savedmodels", "module_mlp"))))
	require.ErrorContains(t, Write(dir, info, sampleNetworks()), "nnc did not write")
}

func TestOfUnreadableModelsOnlyDamagedOnesAreReplaced(t *testing.T) {
	sample, err := os.ReadFile("testdata/v1/saved_model.pb")
	require.NoError(t, err)
	replace := func(contents []byte) error {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "saved_model.pb"), contents, 0o666))
		return Write(dir, info, sampleNetworks())
	}
	untagged := bytes.Replace(sample, []byte("serve"), []byte("train"), 1)
	require.ErrorContains(t, replace(untagged), `no graph tagged "serve"`)
	newer := bytes.Replace(sample, []byte(`"format":1`), []byte(`"format":2`), 1)
	require.ErrorContains(t, replace(newer), "use a newer nnc")
	require.NoError(t, replace(sample[:len(sample)/2]))
	require.NoError(t, replace(nil))
}

func BenchmarkEvaluator(b *testing.B) {
	random, dir := rand.New(rand.NewPCG(1, 1)), b.TempDir()
	networks := []*network.Network{
		newNetwork(random, tile, 30, 16, true, 64, 32),
		newNetwork(random, merge, 30, 0, false, 64, 32),
	}
	require.NoError(b, Write(dir, info, networks))
	trained := load(b, dir)
	for _, q := range []*advisor.Query{
		newQuery(random, merge, 2), newQuery(random, tile, 2), newQuery(random, tile, 8), newQuery(random, tile, 32),
	} {
		b.Run(fmt.Sprint(q.Schema.Kind, len(q.Choices())), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				advice, _ := trained.Advise(q)
				advice.Report(advisor.Applied)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(q.Choices())), "ns/option")
		})
	}
}
