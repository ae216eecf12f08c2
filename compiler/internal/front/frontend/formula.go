package frontend

import (
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// The names of dimensions are hints. Exporters reuse them and get them wrong, and ONNX Runtime ignores them: a mask of
// "past_sequence_length + 1" is also run with many new tokens. So use names to choose examples and to pass on what
// users have set, but give each open extent of a Request a symbol of its own, or share one only among extents that are
// equal in the example. Import needs no names, since its guards equate the symbols that the operators relate.

// Formula gives a dimension from those that it is made of.
type Formula func(named map[string]sym.Int) sym.Int

// Formulas returns, by name, the dimensions whose names are arithmetic on the plain names of other dimensions of these
// ports, such as "past + new", "2*frames" or "(width + 1)//2". Any other name, such as "batch-size", is plain.
func Formulas(ports []Port) map[string]Formula {
	reader := formulaReader{}
	for _, port := range ports {
		for _, dim := range port.Dims {
			reader[dim.Name] = token.IsIdentifier(dim.Name)
		}
	}
	formulas := map[string]Formula{}
	for name, isPlain := range reader {
		if !isPlain && len(name) <= maxFormula {
			expr, err := parser.ParseExpr(strings.ReplaceAll(name, "//", "/"))
			if formula := reader.read(expr); err == nil && formula != nil {
				formulas[name] = formula
			}
		}
	}
	return formulas
}

// maxFormula, in bytes, keeps a product of sums from expanding to a huge polynomial.
const maxFormula = 100

// formulaReader says which names are plain. Its methods return nil for what is no formula.
type formulaReader map[string]bool

type operation = func(a, b sym.Int) sym.Int

var (
	operators = map[token.Token]operation{
		token.ADD: sym.Add[sym.Int, sym.Int],
		token.SUB: sym.Sub[sym.Int, sym.Int],
		token.MUL: sym.Mul[sym.Int, sym.Int],
	}
	functions = map[string]operation{"min": sym.Min[sym.Int, sym.Int], "max": sym.Max[sym.Int, sym.Int]}
)

func (r formulaReader) read(expr ast.Expr) Formula {
	switch expr := expr.(type) {
	case *ast.ParenExpr:
		return r.read(expr.X)
	case *ast.Ident:
		if r[expr.Name] {
			return func(named map[string]sym.Int) sym.Int { return named[expr.Name] }
		}
	case *ast.BasicLit:
		if number, ok := literal(expr); ok {
			return func(map[string]sym.Int) sym.Int { return sym.Of(number) }
		}
	case *ast.BinaryExpr:
		if divisor, _ := literal(expr.Y); expr.Op == token.QUO && divisor > 0 {
			return r.join(sym.Div[sym.Int, sym.Int], expr.X, expr.Y)
		}
		return r.join(operators[expr.Op], expr.X, expr.Y)
	case *ast.CallExpr:
		if function, isNamed := expr.Fun.(*ast.Ident); isNamed && len(expr.Args) == 2 {
			return r.join(functions[strings.ToLower(function.Name)], expr.Args[0], expr.Args[1])
		}
	}
	return nil
}

func (r formulaReader) join(op operation, left, right ast.Expr) Formula {
	a, b := r.read(left), r.read(right)
	if op == nil || a == nil || b == nil {
		return nil
	}
	return func(named map[string]sym.Int) sym.Int { return op(a(named), b(named)) }
}

func literal(expr ast.Expr) (number int, ok bool) {
	text, isLiteral := expr.(*ast.BasicLit)
	if !isLiteral {
		return 0, false
	}
	number, err := strconv.Atoi(text.Value)
	return number, err == nil && number <= math.MaxInt32
}
