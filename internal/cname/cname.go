// Package cname spells a model's names as the C identifiers that a debugger sees.
package cname

import (
	"fmt"
	"hash/crc32"
	"strings"
	"unicode"
)

// Node returns the name of the function that computes a node.
func Node(name string) string { return "node_" + spell(name) }

// Distinct returns, for each of a program's nodes, a function that no other node has. It is Node's, with a hash
// after it where names differ only in punctuation.
func Distinct(names []string) map[string]string {
	functions, users := map[string]string{}, map[string]int{}
	for _, name := range names {
		if functions[name] == "" {
			functions[name] = Node(name)
			users[functions[name]]++
		}
	}
	for name, function := range functions {
		if users[function] > 1 {
			functions[name] = fmt.Sprintf("%s_%08x", function, crc32.ChecksumIEEE([]byte(name)))
		}
	}
	return functions
}

// Tensor returns the name of the variable that points to a tensor.
func Tensor(name string) string { return "t_" + spell(name) }

// spell turns each run of punctuation into one underscore, and other letters than ASCII's into their numbers.
func spell(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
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
