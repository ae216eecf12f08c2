package decide

import (
	"github.com/nnc/nnc/compiler/internal/opt/kind"
	"github.com/nnc/nnc/features"
)

// familyFeatures declares a flag PREFIX_is_FAMILY for each of the families.
func familyFeatures[T any](prefix string, of func(T) kind.Family, families ...kind.Family) features.Table[T] {
	var table features.Table[T]
	for _, family := range families {
		name, meaning := prefix+"_is_"+family.String(), "the "+prefix+" is of the family "+family.String()
		table = append(table, features.Bool(name, meaning, func(site T) bool { return of(site) == family }))
	}
	return table
}
