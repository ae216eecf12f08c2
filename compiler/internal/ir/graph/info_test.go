package graph

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryOperatorHasARow(t *testing.T) {
	paths, err := filepath.Glob("*.go")
	require.NoError(t, err)
	var declared, listed []string
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		require.NoError(t, err)
		for _, declaration := range file.Decls {
			if method, ok := declaration.(*ast.FuncDecl); ok && method.Recv != nil && method.Name.Name == "Infer" {
				declared = append(declared, types.ExprString(method.Recv.List[0].Type))
			}
		}
	}
	for operator := range operators {
		listed = append(listed, operator.Name())
	}
	assert.ElementsMatch(t, declared, listed)
}

func TestRowsAgreeWithInterfaces(t *testing.T) {
	for operator, info := range operators {
		assert.Equal(t, operator.Implements(reflect.TypeFor[View]()), info.View, operator)
		assert.Equal(t, operator.Implements(reflect.TypeFor[Composite]()), info.Composite, operator)
		assert.Equal(t, operator.Implements(reflect.TypeFor[Region]()), info.Region, operator)
	}
}
