package features

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEncodingKeepsTheExtremesOfEachType(t *testing.T) {
	for typ, values := range map[Type]Values{
		Int8: {-128, 127}, Uint8: {0, 255}, Int16: {-32768, 32767}, Uint16: {0, 65535},
		Int32: {math.MinInt32, math.MaxInt32}, Uint32: {0, math.MaxUint32},
		Int64: {math.MinInt64, math.MaxInt64}, Uint64: {0, math.MaxUint64},
		Float32: {-0.5, math.Inf(1)}, Float64: {0.1, -math.MaxFloat64},
	} {
		require.Equal(t, values, typ.Decode(nil, typ.Encode(nil, values)), typ)
	}
	require.Equal(t, []byte{0xfe, 0xff, 1, 0}, Int16.Encode(nil, Values{-2, 1}))
}

func TestValidateListsEveryProblem(t *testing.T) {
	err := (&Schema{Kind: "../x",
		Shared:    []Feature{{Name: "a b", Type: Int64}, {Name: "n", Type: Int64}, {Name: "untyped"}},
		PerOption: []Feature{{Name: "n", Type: Int64}}}).Validate()
	for _, problem := range []string{
		"kind is not", "Choices or a Width", "need a Width", `"a b" is not`, `"n" is taken`, `"untyped" has no type`,
	} {
		require.ErrorContains(t, err, problem)
	}
	reserved := []Feature{{Name: "reward", Type: Float32}}
	err = (&Schema{Kind: "x", Choices: []string{"a", "", "a"}, Shared: reserved}).Validate()
	for _, problem := range []string{"choice 1 needs a name", "choice 2 needs a name", `"reward" is taken`} {
		require.ErrorContains(t, err, problem)
	}
}
