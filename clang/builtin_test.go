package clang

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/policies"
)

const tallySource = `#include <algorithm>
#include <map>
#include <string>
#include <vector>
std::vector<std::pair<std::string, int>> commonest(const std::vector<std::string> &words) {
  std::map<std::string, int> counts;
  for (const auto &word : words) counts[word]++;
  std::vector<std::pair<std::string, int>> sorted(counts.begin(), counts.end());
  std::sort(sorted.begin(), sorted.end(), [](const auto &a, const auto &b) { return a.second > b.second; });
  return sorted;
}
`

// A change to the features would leave the policy running, and gaining nothing.
func TestTheBuiltInPolicyStillGains(t *testing.T) {
	policy, err := policies.Policy(policies.Clang)
	require.NoError(t, err)
	forEachClang(t, func(t *testing.T, clang string) {
		inProject(t, "tally.cc", tallySource)
		line := clang + " -Oz -c tally.cc"
		plainly(t, line)
		plain := measure(read(t, "tally.o")).Text
		advise(t, line, Options{Policy: policy})
		require.Less(t, measure(read(t, "tally.o")).Text, plain*9/10)
	})
}
