package onnx

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/internal/suggest"
)

// knownAttribute is an attribute with the first and last opset that have it.
type knownAttribute struct {
	name        string
	first, last int
}

const stillCurrent = math.MaxInt

func (a knownAttribute) isIn(opset int) bool { return a.first <= opset && opset <= a.last }

// opsets describes the range, or is empty if that is all of them.
func (a knownAttribute) opsets() string {
	switch {
	case a.first > 0 && a.last != stillCurrent:
		return fmt.Sprintf("from opset %d up to opset %d", a.first, a.last)
	case a.first > 0:
		return fmt.Sprintf("from opset %d", a.first)
	case a.last != stillCurrent:
		return fmt.Sprintf("up to opset %d", a.last)
	}
	return ""
}

var knownAttributes = indexAttributes()

func indexAttributes() map[string][]knownAttribute {
	byOperator := map[string][]knownAttribute{}
	for _, row := range attributeRows {
		for entry := range strings.FieldsSeq(row.attributes) {
			entry, gone, hasGone := strings.Cut(entry, "<")
			name, came, _ := strings.Cut(entry, ">=")
			a := knownAttribute{name: name, last: stillCurrent}
			a.first, _ = strconv.Atoi(came) // zero if it has always been there
			if end, _ := strconv.Atoi(gone); hasGone {
				a.last = end - 1
			}
			for operator := range strings.FieldsSeq(row.operators) {
				byOperator[operator] = append(byOperator[operator], a)
			}
		}
	}
	return byOperator
}

// checkAttributes notes those of a step that its operator or function does not have.
func (p *parser) checkAttributes(s *step) {
	known := knownAttributes[s.opType]
	if s.callee != nil {
		known = s.callee.attributes
	}
	isGiven := make(map[string]bool, len(s.attributes))
	for _, a := range s.attributes {
		name := a.GetName()
		if isGiven[name] {
			failf("%s: attribute %q is given twice", s.describe(s.label), name)
		}
		isGiven[name] = true
		at := slices.IndexFunc(known, func(k knownAttribute) bool { return k.name == name })
		// ONNX leaves names that start with two underscores to tools, for their own notes.
		if at >= 0 && known[at].isIn(s.opset) || strings.HasPrefix(name, "__") {
			continue
		}
		what := fmt.Sprintf("attribute %q of %s (opset %d)", name, frontend.Printable(s.opType), s.opset)
		if at >= 0 {
			what += ", which exists only " + known[at].opsets()
		} else if nearest := suggest.Nearest(name, attributeNames(known, s.opset)); nearest != "" {
			what += fmt.Sprintf(" (did you mean %q?)", nearest)
		}
		p.Unsupported(what, fmt.Sprintf("node %q", s.label))
	}
}

func attributeNames(known []knownAttribute, opset int) (names []string) {
	for _, a := range known {
		if a.isIn(opset) {
			names = append(names, a.name)
		}
	}
	return names
}
