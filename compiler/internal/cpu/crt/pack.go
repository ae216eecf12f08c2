package crt

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/instr"
)

// The priority runs the constructor before those of the program, which may use the model.
const packedTemplate = `static int64_t %[1]s[%[2]d];
static const uint8_t %[1]s_packed[] = {
%[3]s};
__attribute__((constructor(101))) static void unpack_%[1]s(void) { unpack(%[1]s, %[1]s_packed, sizeof %[1]s_packed); }
`

// PackedC is like [ArrayC] in a fifth of the room: the array is filled when the library loads. It needs nnc_entry.h.
func PackedC(name string, words []int64) string {
	const bytesPerLine = 24
	var lines strings.Builder
	for line := range slices.Chunk(pack(words), bytesPerLine) {
		lines.WriteString("   ")
		for _, b := range line {
			fmt.Fprintf(&lines, " %d,", b)
		}
		lines.WriteByte('\n')
	}
	return fmt.Sprintf(packedTemplate, name, len(words), &lines)
}

// PackedBytes estimates the room that a call takes in a packed table.
func PackedBytes(c *instr.Call) int {
	const usualAddressBytes = 4
	params := make([]int64, len(c.Params))
	for i, param := range c.Params {
		params[i] = int64(param.Usual())
	}
	bytes := callWords + usualAddressBytes*len(c.Addresses()) + len(pack(params))
	if c.Turns.Count > 0 {
		bytes += turnsWords + 2*len(c.Addresses())
	}
	return bytes
}

func pack(words []int64) (packed []byte) {
	for _, word := range words {
		packed = binary.AppendVarint(packed, word)
	}
	return packed
}
