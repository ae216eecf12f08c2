package caffe

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// A prototxt is read without a schema, which the protobuf library cannot do. Every fork of Caffe has a schema of its
// own, so the library would either stop at the first foreign layer, or drop the options that change a result.

// Limits on a prototxt. docs/reference/caffe.md states them.
const (
	maxDepth  = 32
	maxFields = 4_000_000
)

// field is a name with a value, or with a block of fields. A list is one field for each of its elements.
type field struct {
	name    string
	line    int
	value   string
	isBlock bool
	fields  []*field

	isRead      bool
	isEvaluated bool     // it is a filler that stands for weights, and so is not inert
	asked       []string // the names that have been looked for in it
}

type scanner struct {
	text   string
	line   int
	fields int
}

func parsePrototxt(text string) (net *field, err error) {
	net = &field{name: "net", isBlock: true, line: 1}
	s := &scanner{text: text, line: 1}
	return net, graph.Catch(func() { s.block(net, 0, 0) })
}

func failf(format string, args ...any) { graph.Failf(format, args...) }

func (s *scanner) failf(format string, args ...any) {
	failf("line %d: %s", s.line, fmt.Sprintf(format, args...))
}

// peek skips space and comments, and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.text != ""; s.text = s.text[1:] {
		if s.text[0] == '#' {
			end := strings.IndexAny(s.text, "\r\n")
			if end < 0 {
				break
			}
			s.text = s.text[end:]
		}
		switch s.text[0] {
		case '\n':
			s.line++
		case ' ', '\t', '\r', '\f', '\v':
		case 0:
			s.failf("it is not text")
		default:
			return s.text[0]
		}
	}
	s.text = ""
	return 0
}

func (s *scanner) accept(c byte) bool {
	found := s.peek() == c
	if found && c != 0 {
		s.text = s.text[1:]
	}
	return found
}

// block reads fields up to the closing byte, which is 0 for the whole file.
func (s *scanner) block(into *field, closing byte, depth int) {
	if depth > maxDepth {
		s.failf("blocks nest past the limit of %d", maxDepth)
	}
	for !s.accept(closing) {
		if s.peek() == 0 {
			failf("line %d: %q is never closed: a brace is missing, or the file is cut short", into.line, into.name)
		}
		name := s.word("a field's name")
		hasColon, isList := s.accept(':'), s.accept('[')
		for more := !isList || !s.accept(']'); more; more = isList && !s.accept(']') {
			into.fields = append(into.fields, s.element(name, hasColon, depth))
			_ = s.accept(',') || s.accept(';')
		}
	}
}

func (s *scanner) element(name string, hasColon bool, depth int) *field {
	if s.fields++; s.fields > maxFields {
		s.failf("the file is past the limit of %d fields", maxFields)
	}
	f := &field{name: name, line: s.line}
	switch {
	case s.accept('{'):
		f.isBlock = true
		s.block(f, '}', depth+1)
	case s.accept('<'):
		f.isBlock = true
		s.block(f, '>', depth+1)
	case !hasColon:
		failf("line %d: want : or { after %.40q", f.line, name)
	case s.atQuote():
		f.value = s.quoted()
	default:
		f.value = s.word("a value for " + name)
	}
	return f
}

func (s *scanner) atQuote() bool { return s.peek() == '"' || s.peek() == '\'' }

// word reads a name or a number.
func (s *scanner) word(wanted string) string {
	s.peek()
	rest := strings.TrimLeft(s.text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-")
	word := s.text[:len(s.text)-len(rest)]
	if word == "" {
		s.failf("want %s, not %+.1q", wanted, s.text)
	}
	s.text = rest
	return word
}

// quoted reads strings that follow one another, as one.
func (s *scanner) quoted() string {
	var text []byte
	for s.atQuote() {
		quote := s.text[0]
		for s.text = s.text[1:]; s.text == "" || s.text[0] != quote; {
			if s.text == "" || s.text[0] == '\n' {
				s.failf("a string is never closed")
			}
			// A backslash that escapes nothing, as in a Windows path, stands for itself.
			c, isWide, rest, err := strconv.UnquoteChar(s.text, quote)
			if s.text[0] != '\\' || isWide || err != nil {
				c, rest = rune(s.text[0]), s.text[1:]
			}
			text, s.text = append(text, byte(c)), rest
		}
		s.text = s.text[1:]
	}
	return string(text)
}
