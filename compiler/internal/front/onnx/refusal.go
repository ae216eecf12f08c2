package onnx

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// refusal is one thing that nnc lacks, with every place that needs it.
type refusal struct {
	what   string
	places []string
}

const placesShown = 3

func (p *parser) unsupported(what, where string) {
	r := p.refused[what]
	if r == nil {
		r = &refusal{what: what}
		p.refused[what], p.refusals = r, append(p.refusals, r)
	}
	r.places = append(r.places, where)
}

func (p *parser) unsupportedOperator(s *step) {
	what := fmt.Sprintf("operator %s (opset %d)", printable(s.opType), s.opset)
	if rows := operators[s.opType]; len(rows) > 0 {
		what += fmt.Sprintf(", which exists only from opset %d", rows[0].since)
	}
	p.unsupported(what, fmt.Sprintf("node %q", s.label))
}

// dtype returns the type that ONNX numbers so, or notes that it is unsupported and returns zero.
func (p *parser) dtype(code int32, where string) tensor.DType {
	if dtypeOf(code) == 0 {
		p.unsupported(missingType(code), where)
	}
	return dtypeOf(code)
}

// refuse stops with one message that lists all that is unsupported, if anything is.
func (p *parser) refuse() {
	if len(p.refusals) == 0 {
		return
	}
	var list strings.Builder
	for _, r := range p.refusals {
		fmt.Fprintf(&list, "\n  %s: %s", r.what, strings.Join(r.places[:min(len(r.places), placesShown)], ", "))
		if more := len(r.places) - placesShown; more > 0 {
			fmt.Fprintf(&list, " and %d more", more)
		}
	}
	failf("the model uses what is not supported:%s", list.String())
}

// printable escapes the control characters in a name that a message shows without quotes.
func printable(name string) string {
	quoted := strconv.Quote(name)
	return quoted[1 : len(quoted)-1]
}
