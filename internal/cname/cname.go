// Package cname spells a model's names as the C identifiers that a debugger sees.
package cname

import (
	"fmt"
	"strings"
	"unicode"
)

// Node returns the name of the function that computes a node.
func Node(name string) string { return "node_" + spell(name) }

// Tensor returns the name of the variable that points to a tensor.
func Tensor(name string) string { return "t_" + spell(name) }

// spell turns each run of punctuation into one underscore, and other letters than ASCII's into their numbers.
func spell(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	var spelt strings.Builder
	for _, r := range strings.Join(words, "_") {
		if r <= unicode.MaxASCII {
			spelt.WriteRune(r)
		} else {
			fmt.Fprintf(&spelt, "u%04x", r)
		}
	}
	return spelt.String()
}
