package frontend

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

func TestFormulasInTheNamesOfDimensions(t *testing.T) {
	want := map[string]int{
		"past + new": 10, "past+1": 8, "2*past - new": 11, "(past + 2)//2": 4, "past/2": 3, "Max(1, new)": 3,
	}
	plain := []string{"past", "new", "", "batch-size", "2*other", "past/0", "past/new", "past +", "a b", "f(past, new)"}
	var port Port
	for _, name := range plain {
		port.Dims = append(port.Dims, Dim{-1, name})
	}
	for name := range want {
		port.Dims = append(port.Dims, Dim{-1, name})
	}
	got := map[string]int{}
	for name, formula := range Formulas([]Port{port}) {
		got[name] = formula(map[string]sym.Int{"past": sym.Of(7), "new": sym.Of(3)}).Fix()
	}
	assert.Equal(t, want, got)
}
