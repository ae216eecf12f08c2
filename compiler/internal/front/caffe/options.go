package caffe

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// all returns the fields of that name, and notes that they have been heeded.
func (f *field) all(name string) (found []*field) {
	f.asked = append(f.asked, name)
	for _, inner := range f.fields {
		if inner.name == name {
			inner.isRead, found = true, append(found, inner)
		}
	}
	return found
}

func (f *field) has(name string) bool { return f.all(name) != nil }

// one returns the only field of that name, or nil.
func (f *field) one(name string) *field {
	found := f.all(name)
	if len(found) > 1 {
		failf("line %d: %s is given twice", found[1].line, name)
	}
	return cmp.Or(found...)
}

// blocks returns the blocks of that name.
func (f *field) blocks(name string) []*field {
	found := f.all(name)
	for _, inner := range found {
		if !inner.isBlock {
			inner.reject("a block in braces")
		}
	}
	return found
}

// block returns the only block of that name, or an empty one.
func (f *field) block(name string) *field {
	f.blocks(name)
	return cmp.Or(f.one(name), &field{name: name, line: f.line, isBlock: true})
}

func (f *field) reject(wanted string) {
	failf("line %d: %s is %.40q, but must be %s", f.line, f.name, f.value, wanted)
}

// require stops unless the block has all the named fields.
func (f *field) require(names ...string) {
	for _, name := range names {
		if !f.has(name) {
			failf("line %d: %s has no %s", f.line, f.name, name)
		}
	}
}

func (f *field) asText() string {
	if f.isBlock {
		f.reject("a value")
	}
	return f.value
}

func (f *field) asInt() int {
	number, err := strconv.ParseInt(f.value, 0, 32)
	if err != nil {
		f.reject("a whole number of 32 bits")
	}
	return int(number)
}

func (f *field) asFloat() float64 {
	number, err := strconv.ParseFloat(f.value, 32)
	if err != nil {
		if number, err = strconv.ParseFloat(strings.TrimRight(f.value, "fF"), 32); err != nil {
			f.reject("a number")
		}
	}
	return number
}

func (f *field) asFlag() bool {
	truth, err := strconv.ParseBool(f.value)
	if err != nil {
		f.reject("true or false")
	}
	return truth
}

func single[T any](f *field, name string, fallback T, parse func(*field) T) T {
	if inner := f.one(name); inner != nil {
		return parse(inner)
	}
	return fallback
}

func repeated[T any](f *field, name string, parse func(*field) T) (values []T) {
	for _, inner := range f.all(name) {
		values = append(values, parse(inner))
	}
	return values
}

func (f *field) text(name string) string           { return single(f, name, "", (*field).asText) }
func (f *field) int(name string, fallback int) int { return single(f, name, fallback, (*field).asInt) }
func (f *field) flag(name string, fallback bool) bool {
	return single(f, name, fallback, (*field).asFlag)
}
func (f *field) float(name string, fallback float32) float64 {
	return single(f, name, float64(fallback), (*field).asFloat)
}
func (f *field) texts(name string) []string   { return repeated(f, name, (*field).asText) }
func (f *field) ints(name string) []int       { return repeated(f, name, (*field).asInt) }
func (f *field) floats(name string) []float64 { return repeated(f, name, (*field).asFloat) }

// count reads a required number above zero.
func (f *field) count(name string) int {
	f.require(name)
	if f.int(name, 0) < 1 {
		f.one(name).reject("above zero")
	}
	return f.int(name, 0)
}

// enum reads one of the choices, by name or by its place among them. An empty choice holds a number that is not used.
func (f *field) enum(name, fallback string, choices ...string) string {
	return single(f, name, fallback, func(inner *field) string {
		chosen := inner.value
		if number, err := strconv.Atoi(chosen); err == nil && number >= 0 && number < len(choices) {
			chosen = choices[number]
		}
		if chosen == "" || !slices.Contains(choices, chosen) {
			inner.reject("one of " + strings.TrimLeft(strings.Join(choices, ", "), ", "))
		}
		return chosen
	})
}
