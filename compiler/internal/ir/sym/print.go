package sym

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// String gives x as in 2*batch*(length+1)/2, where division rounds down.
func (x Int) String() string { return x.current().text() }

// GoString is equal only for equal Ints of one scope, whatever its symbols are named.
func (x Int) GoString() string {
	if value, ok := x.Const(); ok {
		return strconv.Itoa(value)
	}
	return fmt.Sprintf("%q", x.AppendKey(nil))
}

func (x Int) text() string {
	if x.open == nil {
		return strconv.Itoa(x.constant)
	}
	var text strings.Builder
	for _, t := range x.terms() {
		parts := []string{strings.TrimPrefix(strconv.Itoa(t.weight), "-")}
		if parts[0] == "1" && len(t.factors) > 0 {
			parts = nil
		}
		for _, factor := range t.factors {
			text := factor.text()
			if factor.op == OpSymbol && len(parts)+len(t.factors) > 1 { // its name may be a sum
				text = bracketed(text)
			}
			parts = append(parts, text)
		}
		text.WriteString(map[bool]string{true: "-", false: "+"}[t.weight < 0] + strings.Join(parts, "*"))
	}
	return strings.TrimPrefix(text.String(), "+")
}

func (a *atom) text() string {
	if a.op == OpSymbol {
		return a.name
	}
	x, y := a.args[0].text(), a.args[1].text()
	if a.op != OpDiv {
		return fmt.Sprintf("%s(%s,%s)", map[Op]string{OpMin: "min", OpMax: "max"}[a.op], x, y)
	}
	return "(" + bracketed(x) + "/" + bracketed(y) + ")"
}

func bracketed(text string) string {
	if strings.ContainsAny(text, "+-*") {
		return "(" + text + ")"
	}
	return text
}

// Conditions gives the guards for people, without those that are obvious or that a later one outdoes.
func (s *Scope) Conditions() (texts []string) {
	guards := s.Guards()
	for i, g := range guards {
		outdoes := func(later Guard) bool {
			room := Sub(g.value, later.value)
			return later.Test == IsNotNegative && room.IsConst() && room.constant >= 0
		}
		isMoot := g.Test != IsZero && g.value.IsConst() ||
			g.Test == IsNotNegative && slices.ContainsFunc(guards[i+1:], outdoes)
		if text := g.String(); !g.IsObvious && !isMoot && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

// String gives the condition with no negative term on either side, as in length >= 2.
func (g Guard) String() string {
	var left, right []term
	for _, t := range g.value.terms() {
		if t.weight > 0 {
			left = append(left, t)
		} else {
			right = append(right, term{-t.weight, t.factors})
		}
	}
	x, y := sumOf(left), sumOf(right)
	relation := map[Test]string{IsZero: " = ", IsNotZero: " != ", IsNotNegative: " >= "}[g.Test]
	if x.open == nil {
		x, y, relation = y, x, strings.Replace(relation, ">", "<", 1)
	}
	return x.text() + relation + y.text()
}

// AppendKey appends bytes that are equal only for equal Ints of one scope.
func (x Int) AppendKey(key []byte) []byte {
	x = x.current()
	key = binary.AppendVarint(key, int64(x.constant))
	if x.open != nil {
		for _, t := range x.open.terms {
			key = binary.AppendUvarint(binary.AppendVarint(key, int64(t.weight)), uint64(len(t.factors)))
			for _, factor := range t.factors {
				key = binary.AppendUvarint(key, uint64(factor.id))
			}
		}
	}
	return append(key, 0) // no weight is 0
}

func (x Int) key() string { return string(x.AppendKey(nil)) }
