package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nnc/nnc/cmd/internal/cli"
)

func TestBenchWarnsWhenInt8IsSlowerInMostRounds(t *testing.T) {
	for want, rounds := range map[string][]timedRound{
		"warning: int8 makes this model slower than float here, by 25%\n": {
			{float: 4, int8: 5}, {float: 4, int8: 1}, {float: 8, int8: 12},
		},
		"": {{float: 4, int8: 4}, {float: 4, int8: 40}, {float: 8, int8: 7}},
	} {
		var notes strings.Builder
		report := judgeRounds(&cli.Call{Stderr: &notes}, rounds)
		assert.Equal(t, want, strings.TrimPrefix(notes.String(), ": ")) // the program has no name
		assert.InDelta(t, 4000, report.Median, 0)
	}
}
