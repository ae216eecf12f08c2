package pipe

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/suggest"
	"github.com/nnc/nnc/training"
)

const (
	protocolVersion = 1
	mostOptions     = 4096 // each site is padded to its kind's width, in logs and in policies
)

// A greeting is the program's first line.
type greeting struct {
	Version   int               `json:"nnc_env"`
	Compiler  string            `json:"compiler"`
	Objective string            `json:"objective"`
	Modules   []string          `json:"modules"`
	Families  map[string]string `json:"families"` // by module
	Decisions []struct {
		Kind           string   `json:"kind"`
		Width          int      `json:"width"`
		Choices        []string `json:"choices"`
		Features       []string `json:"features"`
		OptionFeatures []string `json:"option_features"`
	} `json:"decisions"`
}

func readGreeting(line []byte) (d training.Description, _ error) {
	var g greeting
	switch err := decode(line, &g); {
	case g.Version > protocolVersion:
		return d, fmt.Errorf("it speaks version %d, and this nnc knows up to %d: use a newer nnc",
			g.Version, protocolVersion)
	case err != nil:
		return d, err
	case g.Version < 1:
		return d, errors.New(`a greeting with "nnc_env":1 must come first`)
	case g.Compiler == "" || g.Objective == "" || len(g.Modules) == 0 || len(g.Decisions) == 0:
		return d, errors.New(`a greeting needs a "compiler", an "objective", "modules" and "decisions"`)
	}
	d.Compiler, d.Objective = g.Compiler, g.Objective
	listed := map[string]bool{}
	for _, name := range g.Modules {
		if listed[name] || name == "" {
			return d, fmt.Errorf("each module needs a name of its own, which %q is not", name)
		}
		listed[name], d.Modules = true, append(d.Modules, training.Module{Name: name, Family: g.Families[name]})
	}
	for name := range g.Families {
		if !listed[name] {
			return d, fmt.Errorf(`"families" names %q, which is no module`, name)
		}
	}
	for _, decision := range g.Decisions {
		if slices.Contains(kindsOf(d.Schemas), decision.Kind) {
			return d, fmt.Errorf("the kind %q is declared twice", decision.Kind)
		}
		if decision.Width > mostOptions {
			return d, fmt.Errorf("the width of %q is past the limit of %d", decision.Kind, mostOptions)
		}
		schema := &features.Schema{
			Kind: decision.Kind, Version: 1, Width: decision.Width, Choices: decision.Choices,
			Shared: floatFeatures(decision.Features), PerOption: floatFeatures(decision.OptionFeatures),
		}
		if err := schema.Validate(); err != nil {
			return d, err
		}
		d.Schemas = append(d.Schemas, schema)
	}
	return d, nil
}

func floatFeatures(names []string) (list []features.Feature) {
	for _, name := range names {
		list = append(list, features.Feature{Name: name, Type: features.Float32})
	}
	return list
}

func kindsOf(schemas []*features.Schema) (kinds []string) {
	for _, schema := range schemas {
		kinds = append(kinds, schema.Kind)
	}
	return kinds
}

// A message is any later line: a question, or the end of an episode.
type message struct {
	Ask      *string    `json:"ask"`
	Site     string     `json:"site"`
	Features []number   `json:"features"`
	Options  [][]number `json:"options"`
	Names    []string   `json:"names"`
	Default  *int       `json:"default"`

	Cost  *float64 `json:"cost"`
	Error *string  `json:"error"`
}

// A number is a feature's value. It is rounded at once, so that a policy decides the same on live values as on logged
// ones, and it refuses null, which encoding/json would take for 0.
type number float32

func (n *number) UnmarshalJSON(text []byte) error {
	switch string(text) {
	case "true":
		*n = 1
	case "false":
		*n = 0
	default:
		x, err := strconv.ParseFloat(string(text), 64)
		if err != nil || math.Abs(x) > math.MaxFloat32 {
			return fmt.Errorf("the feature %.40s is not a number that fits a float32", text)
		}
		*n = number(x)
	}
	return nil
}

func valuesOf(numbers []number) features.Values {
	values := make(features.Values, len(numbers))
	for i, n := range numbers {
		values[i] = float64(n)
	}
	return values
}

func decode(line []byte, into any) error {
	err := json.Unmarshal(line, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("%q cannot be that %s", wrong.Field, wrong.Value)
	} else if _, isSyntax := errors.AsType[*json.SyntaxError](err); ok || isSyntax {
		return errors.New("it is not one JSON object; all else belongs on standard error")
	}
	return err
}

func readMessage(line []byte) (m message, _ error) {
	if err := decode(line, &m); err != nil {
		return m, err
	}
	keys := slices.DeleteFunc([]bool{m.Ask != nil, m.Cost != nil, m.Error != nil}, func(has bool) bool { return !has })
	switch {
	case len(keys) != 1:
		return m, errors.New(`a line needs exactly one of "ask", "cost" and "error"`)
	case m.Cost != nil && *m.Cost <= 0:
		return m, errors.New("a cost must be positive")
	}
	return m, nil
}

// query checks a question against its kind's schema.
func (m *message) query(schemas []*features.Schema, module string) (*advisor.Query, error) {
	kinds := kindsOf(schemas)
	at := slices.Index(kinds, *m.Ask)
	switch {
	case at < 0:
		return nil, fmt.Errorf("the greeting has no decision %q%s", *m.Ask, suggest.Hint(*m.Ask, kinds))
	case m.Default == nil:
		return nil, errors.New(`a question needs a "default"`)
	}
	q := &advisor.Query{
		Schema: schemas[at], Context: module, Site: m.Site, Shared: valuesOf(m.Features), Names: m.Names,
		Default: *m.Default,
	}
	for i, option := range m.Options {
		if q.Options = append(q.Options, valuesOf(option)); m.Names == nil {
			q.Names = append(q.Names, strconv.Itoa(i))
		}
	}
	if len(slices.Compact(slices.Sorted(slices.Values(m.Names)))) < len(m.Names) || slices.Contains(m.Names, "") {
		return nil, errors.New("each option needs a name of its own")
	}
	return q, q.Validate()
}
