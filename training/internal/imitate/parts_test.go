package imitate

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/training/internal/learn"
)

func TestDeparturesShareOnlyThePartsThatChanged(t *testing.T) {
	path := &learn.Rollout{Parts: []learn.Part{
		{Name: "a", Cost: 10}, {Name: "b", Cost: 10}, {Name: "c", Cost: 10}, {Name: "same", Cost: 10},
	}}
	trial := &learn.Rollout{
		Steps:      []learn.Step{{Choice: 1}, {Choice: 2}, {Choice: 3}, {Choice: 4}},
		Departures: map[int]learn.Departure{0: {Kin: 0}, 1: {Kin: 1}, 2: {Kin: 2}, 3: {Kin: 3}},
		Parts: []learn.Part{
			{Name: "a", Cost: 12, Steps: []int{0}},
			{Name: "b", Cost: 0, Steps: []int{0}},
			{Name: "c", Cost: 9, Steps: []int{1}},
			{Name: "new", Cost: 7, Steps: []int{2, 1}},
			{Name: "same", Cost: 10, Steps: []int{0, 1, 3}},
		},
	}
	require.Equal(t, []Finding{
		{Step: learn.Step{Choice: 1}, Gain: 8, Weight: 1},
		{Step: learn.Step{Choice: 2}, Gain: -3, Weight: 0.5},
		{Step: learn.Step{Choice: 3}, Gain: -3, Weight: 0.5},
	}, compare(path, trial))
}
