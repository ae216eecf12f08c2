package advisor

import (
	"hash/fnv"
	"math/rand/v2"
)

// Func is an advisor written as a function that returns the index of its choice.
type Func func(*Query) (int, error)

// Advise implements [Advisor].
func (f Func) Advise(q *Query) (*Advice, error) {
	if err := q.Validate(); err != nil {
		return nil, err
	}
	choice, err := f(q)
	if err != nil {
		return nil, err
	}
	return q.Answer(choice)
}

// Default returns the advisor that follows the compiler's heuristic.
func Default() Advisor {
	return Func(func(q *Query) (int, error) { return q.Default, nil })
}

// Random returns an advisor that picks uniformly. A choice depends on the seed, the kind and the site
// alone, so it does not change with the order of the queries.
func Random(seed uint64) Advisor {
	return Func(func(q *Query) (int, error) {
		site := fnv.New64a()
		_, _ = site.Write([]byte(q.Schema.Kind + "\x00" + q.Site))
		return rand.New(rand.NewPCG(seed, site.Sum64())).IntN(len(q.Choices())), nil
	})
}
