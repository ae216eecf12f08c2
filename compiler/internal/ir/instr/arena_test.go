package instr

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func buffer(size int) Ref { return Ref{Buffer: &Buffer{Name: "t", Size: sym.Of(size)}} }

func call(args ...Ref) *Call {
	return &Call{Kernel: &Kernel{Name: "k"}, Args: args, Tasks: sym.Of(1), Threads: sym.Of(1)}
}

func chain(sizes ...int) *Program {
	p := new(Program)
	var previous []Ref
	for _, size := range sizes {
		next := buffer(size)
		p.Body = append(p.Body, call(append([]Ref{next}, previous...)...))
		previous = []Ref{next}
	}
	return p
}

func TestAChainAlternatesBetweenTwoPlaces(t *testing.T) {
	p := chain(1000, 1000, 1000, 1000, 1000)
	p.PlanArena()
	require.NoError(t, p.Verify())
	assert.Equal(t, 2*1024, p.ArenaSize.Fix())
}

func TestTheMemoryFreedLastIsReusedFirst(t *testing.T) {
	early, wall, late, next := buffer(64), buffer(64), buffer(64), buffer(64)
	p := &Program{Body: []Instr{
		call(early), call(wall, early), call(late, wall, early), call(wall, late), call(next, wall),
	}}
	p.PlanArena()
	assert.Equal(t, late.Buffer.Offset, next.Buffer.Offset)
	assert.NotEqual(t, early.Buffer.Offset, next.Buffer.Offset)
}

func TestAReplacementLiesOverWhatItReplaces(t *testing.T) {
	for _, size := range []int{640, 6400, 12800} {
		old, replacement := buffer(6400), buffer(size)
		replacement.Buffer.Replaces = old.Buffer
		p := &Program{Body: []Instr{call(old), call(replacement, old), call(buffer(0), replacement)}}
		p.PlanArena()
		assert.Equal(t, max(size, 6400), p.ArenaSize.Fix())
		assert.Equal(t, HeadStart(6400, size), old.Buffer.Offset.Fix()-replacement.Buffer.Offset.Fix())
	}
}

func TestChainsWithSkipsArePackedNearTheirBound(t *testing.T) {
	for seed := range uint64(30) {
		random, p, made := rand.New(rand.NewPCG(seed, 0)), new(Program), []Ref{buffer(64)}
		for range 60 {
			last, next := len(made)-1, buffer(64*(1+random.IntN(400)))
			p.Body = append(p.Body, call(next, made[last], made[max(last-random.IntN(5), 0)]))
			made = append(made, next)
		}
		p.PlanArena()
		assert.LessOrEqual(t, float64(p.WorkingBytes()), 1.02*float64(p.LeastWorkingBytes()), seed)
	}
}

// randomBlock makes calls that read what is visible. Buffers made inside a region stay inside it, except those of a
// loop, which may be read after it.
func randomBlock(random *rand.Rand, visible []Ref, depth int) ([]Instr, []Ref) {
	var body []Instr
	pick := func() Ref { return visible[random.IntN(len(visible))] }
	for range 1 + random.IntN(6) {
		switch kind := random.IntN(8); {
		case kind == 0 && depth < 3:
			loop := &Loop{Counter: buffer(8), Limit: pick(), Condition: pick()}
			loop.Body, visible = randomBlock(random, append(visible, loop.Counter), depth+1)
			body = append(body, loop)
		case kind == 1 && depth < 3:
			branch := &If{Condition: pick()}
			branch.Then, _ = randomBlock(random, visible[:len(visible):len(visible)], depth+1)
			branch.Else, _ = randomBlock(random, visible[:len(visible):len(visible)], depth+1)
			body = append(body, branch)
		default:
			result := buffer(1 + random.IntN(500))
			body = append(body, call(result, pick(), pick()))
			visible = append(visible, result)
		}
	}
	return body, visible
}

// simulate runs each loop twice, and fails if a read finds bytes that another buffer wrote.
func simulate(t *testing.T, body []Instr, owners []*Buffer, takeThen bool) {
	memory := func(r Ref) []*Buffer { return owners[r.Buffer.Offset.Example():][:r.Buffer.Size.Example()] }
	write := func(r Ref) {
		for i := range memory(r) {
			memory(r)[i] = r.Buffer
		}
	}
	read := func(refs ...Ref) {
		for _, r := range refs {
			for _, owner := range memory(r) {
				if owner != r.Buffer {
					t.Fatal("a buffer was overwritten before it was read")
				}
			}
		}
	}
	for _, in := range body {
		switch in := in.(type) {
		case *Call:
			write(in.Args[0])
			read(in.Args...)
		case *If:
			read(in.Condition)
			simulate(t, map[bool][]Instr{true: in.Then, false: in.Else}[takeThen], owners, takeThen)
		case *Loop:
			write(in.Counter)
			for range 2 {
				read(refs(in)...)
				simulate(t, in.Body, owners, takeThen)
			}
			read(refs(in)...)
		}
	}
}

func TestRandomProgramsKeepTheirValues(t *testing.T) {
	for seed := range uint64(300) {
		random, first := rand.New(rand.NewPCG(seed, 0)), buffer(8)
		body, _ := randomBlock(random, []Ref{first}, 0)
		p := &Program{Body: append([]Instr{call(first)}, body...)}
		scope := sym.NewScope()
		factors := sym.Dims(1, scope.Symbol("a", sym.AnyExtent, 2, 2), scope.Symbol("b", sym.AnyExtent, 3, 3))
		for _, b := range p.Buffers(Arena) {
			b.Size = sym.Mul(b.Size, factors[random.IntN(1+int(seed%3))])
		}
		p.PlanArena()
		require.NoError(t, scope.Move([]int{random.IntN(6), random.IntN(6)}))
		require.NoError(t, p.Verify(), "seed %d", seed)
		simulate(t, p.Body, make([]*Buffer, p.ArenaSize.Example()), seed%2 == 0)
	}
}

func TestVerifyFindsEachFault(t *testing.T) {
	port := Port{"y", sym.Type{DType: tensor.Float32, Shape: sym.Dims(4)}}
	for want, spoil := range map[string]func(*Program, *Call){
		"share memory":              func(_ *Program, c *Call) { c.Args[0].Buffer.Offset = c.Args[1].Buffer.Offset },
		"not an aligned place":      func(_ *Program, c *Call) { c.Args[0].Buffer.Offset = sym.Of(68) },
		"outside its 64 bytes":      func(_ *Program, c *Call) { c.Args[1].Offset = sym.Of(65) },
		"read before it is written": func(p *Program, _ *Call) { p.Body = p.Body[1:] },
		"never written":             func(p *Program, _ *Call) { p.Outputs = []Port{port} },
		"has no contents":           func(_ *Program, c *Call) { c.Args[1].Buffer = &Buffer{Space: Weights} },
		"do not fit port 0":         func(_ *Program, c *Call) { c.Args[1].Buffer = &Buffer{Space: Input} },
		"writes the read-only": func(p *Program, c *Call) {
			p.Inputs, c.Args[0].Buffer = []Port{port}, &Buffer{Space: Input, Size: sym.Of(16)}
		},
	} {
		p := chain(64, 64)
		p.PlanArena()
		spoil(p, p.Calls()[1])
		assert.ErrorContains(t, p.Verify(), want)
	}
}

func TestPrint(t *testing.T) {
	x, counter := buffer(1), buffer(8)
	inner := call(x, counter)
	inner.Sources, inner.Summary, inner.Params = []string{"a\nb"}, "map", sym.Ints(3)
	loop := &Loop{counter, x, x, []Instr{&If{Condition: x, Then: []Instr{inner}}}}
	p := &Program{Name: "p", Body: []Instr{call(x), loop}}
	p.PlanArena()
	assert.Equal(t, `program "p"() -> (), arena 128 {
  %0@0 = k() tasks 1 threads 1  // []
  loop %1@64 under %0@0 while %0@0 {
    if %0@0 {
      %0@0 = k(%1@64) tasks 1 threads 1 params [3]  // ["a\nb"] map
    } else {
    }
  }
}
`, p.String())
}

// BenchmarkPlanArena has half of its buffers alive at once, which is the worst case.
func BenchmarkPlanArena(b *testing.B) {
	for name, count := range map[string]int{"1000": 1000, "10000": 10000} {
		b.Run(name, func(b *testing.B) {
			p := new(Program)
			refs := make([]Ref, count)
			for i := range refs {
				refs[i] = buffer(64 * (1 + i%7))
				p.Body = append(p.Body, call(refs[i], refs[i/2]))
			}
			for b.Loop() {
				p.PlanArena()
			}
		})
	}
}
