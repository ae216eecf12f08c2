package sym

// Program computes Ints from the symbols of one scope, a step at a time. Equal steps are taken once.
type Program struct {
	Steps []Step
	// Symbol, if set, returns the step that gives a symbol, in place of one of OpSymbol.
	Symbol func(number int) int

	places map[Step]int
}

// Step gives the constant A, the symbol numbered A, or an operation on the earlier steps A and B.
type Step struct {
	Op   Op
	A, B int
}

// Add returns the step that gives x, for symbols that pass the scope's guards.
func (p *Program) Add(x Int) int { return p.sum(x.current()) }

// AddGuard returns the step that gives the number which g tests.
func (p *Program) AddGuard(g Guard) int { return p.sum(g.value) }

func (p *Program) sum(x Int) int {
	if x.open == nil {
		return p.Step(OpConstant, x.constant, 0)
	}
	sum := -1
	for _, t := range x.terms() {
		product := -1
		for _, factor := range t.factors {
			product = p.join(OpMul, product, p.atom(factor))
		}
		if t.weight != 1 || product < 0 {
			product = p.join(OpMul, product, p.Step(OpConstant, t.weight, 0))
		}
		sum = p.join(OpAdd, sum, product)
	}
	return sum
}

// join applies op, unless there is no step so far.
func (p *Program) join(op Op, soFar, next int) int {
	if soFar < 0 {
		return next
	}
	return p.Step(op, soFar, next)
}

func (p *Program) atom(a *atom) int {
	if a.op == OpSymbol && p.Symbol != nil {
		return p.Symbol(a.symbol)
	} else if a.op == OpSymbol {
		return p.Step(OpSymbol, a.symbol, 0)
	}
	return p.Step(a.op, p.sum(a.args[0]), p.sum(a.args[1]))
}

// Step returns the place of a step, and appends it if it is new.
func (p *Program) Step(op Op, a, b int) int {
	step := Step{op, a, b}
	place, isKnown := p.places[step]
	if !isKnown {
		if p.places == nil {
			p.places = map[Step]int{}
		}
		place, p.places[step], p.Steps = len(p.Steps), len(p.Steps), append(p.Steps, step)
	}
	return place
}
