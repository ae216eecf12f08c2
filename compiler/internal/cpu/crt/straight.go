package crt

import (
	"fmt"
	"math"
	"strings"

	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// Straight is a program of fixed shapes as C statements, for a device that has no room for the runtime and its tables.
// They may use args and status, and expect NNC_AFTER_CALL to be defined.
type Straight struct {
	Tables, Body string
	MostArgs     int
	Calls        []Call
}

// Straighten prints a program whose arena is planned. It reaches its memory through char pointers: arena, weights,
// input0, output0 and so on, and state if the program has any.
func Straighten(p *instr.Program, weightOffset func(*instr.Buffer) int) Straight {
	s := straightener{program: p, weightOffset: weightOffset, tables: map[string]string{}}
	s.MostArgs = 1
	s.block(p.Body, "  ")
	s.Tables, s.Body = s.declarations.String(), s.body.String()
	return s.Straight
}

type straightener struct {
	Straight
	program            *instr.Program
	weightOffset       func(*instr.Buffer) int
	declarations, body strings.Builder
	tables             map[string]string // the names of the lists of parameters
}

func (s *straightener) line(indent, format string, args ...any) {
	fmt.Fprintf(&s.body, indent+format+"\n", args...)
}

func (s *straightener) block(body []instr.Instr, indent string) {
	inner := indent + "  "
	for _, in := range body {
		switch in := in.(type) {
		case *instr.Call:
			s.call(in, indent, "")
		case *instr.If:
			s.line(indent, "if (*(%s)) {", s.address(in.Condition))
			s.block(in.Then, inner)
			s.line(indent, "} else {")
			s.block(in.Else, inner)
			s.line(indent, "}")
		case *instr.Loop:
			counter, limit := "*(nnc_count *)("+s.address(in.Counter)+")", "*(nnc_count *)("+s.address(in.Limit)+")"
			s.line(indent, "for (%s = 0; %[1]s < %s && *(%s); ++%[1]s) {", counter, limit, s.address(in.Condition))
			s.block(in.Body, inner)
			s.line(indent, "}")
		case *instr.Bands:
			// A counter that the C compiler could follow would get a register or a slot of stack for each address.
			s.line(indent, "for (volatile uint32_t trip = 0; trip < %d; trip++) {", in.Trips)
			for _, call := range in.Body {
				s.turns(call.(*instr.Call), inner)
			}
			s.line(indent, "}")
		}
	}
}

func (s *straightener) turns(c *instr.Call, indent string) {
	t := c.Turns
	switch {
	case t.Count == 1:
		s.line(indent, "if (trip == %d) {", t.First)
		s.call(c, indent+"  ", "")
	case t.Period == 1:
		s.line(indent, "if ((turn = trip - %d) < %d) {", t.First, t.Count)
		s.call(c, indent+"  ", "turn")
	default:
		s.line(indent, "if ((turn = trip - %d) < %d && turn %% %d == 0) {", t.First, t.Count*t.Period, t.Period)
		s.line(indent, "  turn /= %d;", t.Period)
		s.call(c, indent+"  ", "turn")
	}
	s.line(indent, "}")
}

func (s *straightener) call(c *instr.Call, indent, turn string) {
	// Quoted text holds no line break and does not end in a backslash, so it cannot leave a comment.
	s.line(indent, "// %q, for %q", c.Summary, c.Sources)
	var args []string
	for i, ref := range c.Args {
		address := s.address(ref)
		if turn != "" && i < len(c.Turns.Strides) && c.Turns.Strides[i] != 0 {
			address += fmt.Sprintf(" + (int32_t)%s * %d", turn, c.Turns.Strides[i])
		}
		if isHeld := i > 2 && ref.Buffer == c.Args[2].Buffer && ref.Buffer.IsPacked(); !isHeld {
			args = append(args, fmt.Sprintf("args[%d] = %s", i, address))
			s.MostArgs = max(s.MostArgs, i+1)
		}
	}
	if c.Kernel.CountsRuns() || c.Kernel.KeepsState() {
		args = append(args, fmt.Sprintf("args[%d] = args[%d] = state", len(c.Args), len(c.Args)+1))
		s.MostArgs = max(s.MostArgs, len(c.Args)+2)
	}
	scratch := "0"
	if c.OwnScratch != nil {
		scratch = s.address(instr.Ref{Buffer: c.OwnScratch})
	} else if !c.Scratch.Is(0) {
		scratch = fmt.Sprint("arena + ", s.program.ArenaSize.Fix())
	}
	statement := fmt.Sprintf("%s(%s, args, 0, %d, %s)", c.Kernel.Name, s.table(c.Params), c.Tasks.Fix(), scratch)
	mayFail := !c.Tasks.Is(0) && !cgen.CannotFail(c.Kernel)
	if mayFail {
		statement = "status = " + statement
	}
	if !c.Tasks.Is(0) {
		s.line(indent, "%s;", strings.Join(args, ", "))
		s.line(indent, "%s;", statement)
	}
	s.line(indent, "NNC_AFTER_CALL(%d);", len(s.Calls))
	if mayFail {
		s.line(indent, "if (status) return status;")
	}
	s.Calls = append(s.Calls, Call{c.Kernel.Name, c.Sources, c.Summary, c.Flops, c.Bytes})
}

func (s *straightener) table(params []sym.Int) string {
	if len(params) == 0 {
		return "0"
	}
	words := make([]int64, len(params))
	for i, param := range params {
		// Only a bound that stands for "none" can be larger, on a device.
		words[i] = int64(min(max(param.Fix(), math.MinInt32), math.MaxInt32))
	}
	list := strings.TrimSuffix(wordList(words), ",")
	if s.tables[list] == "" {
		s.tables[list] = fmt.Sprint("params_", len(s.tables))
		fmt.Fprintf(&s.declarations, "static const int32_t %s[] = {%s};\n", s.tables[list], list)
	}
	return s.tables[list]
}

func (s *straightener) address(ref instr.Ref) string {
	base, offset := "arena", ref.Offset.Fix()
	switch b := ref.Buffer; b.Space {
	case instr.Input:
		base = fmt.Sprint("input", b.Port)
	case instr.Output:
		base = fmt.Sprint("output", b.Port)
	case instr.Weights:
		base, offset = "weights", offset+s.weightOffset(b)
	default:
		offset += b.Offset.Fix()
	}
	if offset == 0 {
		return base
	}
	return fmt.Sprint(base, " + ", offset)
}
