package training

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheKeptPolicyMustFitAsWellAsValidate(t *testing.T) {
	at := func(validation, fit float64) Iteration {
		return Iteration{Validation: validation, Best: true, Figures: map[string]float64{fitFigure: fit}}
	}
	run := checkpoint{History: []Iteration{at(0, 0), at(0.03, -0.01)}}
	assert.True(t, run.isImprovedBy(at(0.02, 0.02)), "a better fit outweighs a little luck")
	assert.False(t, run.isImprovedBy(at(0.04, -0.05)), "luck does not outweigh blunders")
	assert.False(t, run.isImprovedBy(at(-0.01, 0.5)), "it is worse than the start on modules that it never saw")

	slow := checkpoint{History: []Iteration{{Best: true}, {Validation: 0.03, Best: true}}}
	assert.False(t, slow.isImprovedBy(Iteration{Validation: 0.02}))
	assert.True(t, slow.isImprovedBy(Iteration{Validation: 0.04}))
}
