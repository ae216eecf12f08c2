package inspect

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/logger"
)

const maxSites = 1000

// An Influence says how much a feature matters.
type Influence struct {
	Feature string  `json:"feature"`
	Changed float64 `json:"changed"` // the share of decisions that change when it takes another site's value
}

// Influences measures each feature of the sites, which are of one kind, and lists the strongest first.
func Influences(a advisor.Advisor, sites []*advisor.Query) ([]Influence, error) {
	decide := func(q *advisor.Query) (int, error) {
		advice, err := a.Advise(q)
		if err != nil {
			return 0, err
		}
		advice.Report(advisor.Unattempted)
		return advice.Choice(), nil
	}
	random, schema := rand.New(rand.NewPCG(1, 1)), sites[0].Schema
	// Each change takes one feature of a copy of a site from a donor.
	type change func(q, donor *advisor.Query)
	names := []string{schema.DefaultName()}
	changes := []change{func(q, donor *advisor.Query) { q.Default = donor.Default % len(q.Choices()) }}
	for i, f := range schema.Shared {
		names = append(names, f.Name)
		changes = append(changes, func(q, donor *advisor.Query) { q.Shared[i] = donor.Shared[i] })
	}
	for i, f := range schema.PerOption {
		names, changes = append(names, f.Name), append(changes, func(q, donor *advisor.Query) {
			for _, row := range q.Options {
				row[i] = donor.Options[random.IntN(len(donor.Options))][i]
			}
		})
	}
	changed := make([]int, len(names))
	for _, site := range sites {
		before, err := decide(site)
		if err != nil {
			return nil, err
		}
		for i, change := range changes {
			q := &advisor.Query{
				Schema: schema, Site: site.Site, Shared: slices.Clone(site.Shared),
				Names: site.Names, Default: site.Default,
			}
			for _, row := range site.Options {
				q.Options = append(q.Options, slices.Clone(row))
			}
			change(q, sites[random.IntN(len(sites))])
			if after, err := decide(q); err != nil {
				return nil, err
			} else if after != before {
				changed[i]++
			}
		}
	}
	influences := make([]Influence, len(names))
	for i, name := range names {
		influences[i] = Influence{name, float64(changed[i]) / float64(len(sites))}
	}
	slices.SortStableFunc(influences, func(a, b Influence) int { return cmp.Compare(b.Changed, a.Changed) })
	return influences, nil
}

// LoggedSites returns an even sample of a log's queries.
func LoggedSites(log *logger.Log) ([]*advisor.Query, error) {
	var sites []*advisor.Query
	n := min(len(log.Records), maxSites)
	for i := range n {
		q, _, err := advisor.Recall(log.Header, log.Records[i*len(log.Records)/n])
		if err != nil {
			return nil, err
		}
		sites = append(sites, q)
	}
	return sites, nil
}

// InventedSites draws each feature on its own from the quantiles that a network was fitted to. They
// stand in for a log, but lack the ties between features that real sites have.
func InventedSites(n *network.Network, schema *features.Schema) []*advisor.Query {
	random := rand.New(rand.NewPCG(2, 2))
	draw := func(list []features.Feature, inputs []network.Input) features.Values {
		values := make(features.Values, len(list))
		for i, f := range list {
			at := slices.IndexFunc(inputs, func(input network.Input) bool { return input.Name == f.Name })
			if at < 0 {
				continue
			}
			values[i] = math.Inf(-1)
			if rank := random.IntN(len(inputs[at].Boundaries) + 1); rank > 0 {
				values[i] = float64(inputs[at].Boundaries[rank-1])
			} else if !f.Type.IsFloat() {
				values[i] = math.MinInt64
			}
		}
		return values
	}
	sites := make([]*advisor.Query, maxSites)
	for i := range sites {
		q := &advisor.Query{Schema: schema, Shared: draw(schema.Shared, n.Shared)}
		const typicalOptions = 6
		for option := range min(schema.Width, typicalOptions) {
			q.Options = append(q.Options, draw(schema.PerOption, n.PerOption))
			q.Names = append(q.Names, strconv.Itoa(option))
		}
		q.Default, sites[i] = random.IntN(len(q.Choices())), q
	}
	return sites
}
