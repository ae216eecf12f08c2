package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
)

// An outputSummary describes the finite elements, and counts the others.
type outputSummary struct {
	portReport
	Min       float64         `json:"min"`
	Max       float64         `json:"max"`
	Mean      float64         `json:"mean"`
	NotFinite int             `json:"not_finite"`
	Largest   []rankedElement `json:"largest"`
	Words     []string        `json:"words,omitempty"`   // the strings that the elements number
	Classes   []string        `json:"classes,omitempty"` // of the columns
}

type rankedElement struct {
	Index int     `json:"index"` // in row-major order
	Value float64 `json:"value"`
}

const largestShown, valuesShown = 5, 16

func summarizeOutput(output tensorfile.Array) outputSummary {
	s := outputSummary{portReport: portReport{output.Name, output.DType(), output.Shape()}, Largest: []rankedElement{}}
	for i := range output.Len() {
		value := output.Float(i)
		if math.IsNaN(value) || math.IsInf(value, 0) {
			s.NotFinite++
			continue
		}
		if len(s.Largest) == 0 {
			s.Min, s.Max = value, value
		}
		count := float64(i + 1 - s.NotFinite)
		s.Min, s.Max, s.Mean = min(s.Min, value), max(s.Max, value), s.Mean+(value/count-s.Mean/count)
		if len(s.Largest) < largestShown || value > s.Largest[largestShown-1].Value {
			s.Largest = append(s.Largest, rankedElement{i, value})
			slices.SortStableFunc(s.Largest, func(a, b rankedElement) int { return cmp.Compare(b.Value, a.Value) })
			s.Largest = s.Largest[:min(len(s.Largest), largestShown)]
		}
	}
	return s
}

func printOutput(call *cli.Call, output tensorfile.Array, s outputSummary) {
	format := "%.0f"
	if tensorfile.IsFloat(s.DType) {
		format = "%.6g"
	}
	call.Printf("%s %v\n", s.Name, output.Tensor)
	if s.Words != nil {
		printWords(call, output.Tensor, s.Words)
		return
	}
	if s.Classes != nil {
		call.Printf("  classes  %q\n", s.Classes)
	}
	var items []string
	if output.Len() <= valuesShown {
		for i := range output.Len() {
			items = append(items, spellElement(output.Tensor, i, format))
		}
		call.Printf("  values   %s\n", strings.Join(items, " "))
	} else {
		call.Printf("  range    "+format+" to "+format+", mean %.6g\n", s.Min, s.Max, s.Mean)
	}
	if items = nil; len(s.Largest) == largestShown {
		for _, element := range s.Largest {
			value := spellElement(output.Tensor, element.Index, format)
			items = append(items, fmt.Sprintf("[%d] %s", element.Index, value))
		}
		call.Printf("  largest  %s\n", strings.Join(items, ", "))
	}
	if s.NotFinite > 0 {
		call.Printf("  %d elements are NaN or infinite\n", s.NotFinite)
	}
}

func printWords(call *cli.Call, codes *compiler.Tensor, words []string) {
	var items []string
	for i := range min(codes.Len(), valuesShown) {
		if code := codes.Float(i); code >= 0 && code < float64(len(words)) {
			items = append(items, strconv.Quote(words[int(code)]))
		} else {
			items = append(items, spellElement(codes, i, ""))
		}
	}
	if codes.Len() > valuesShown {
		items = append(items, "...")
	}
	call.Printf("  values   %s\n", strings.Join(items, " "))
}

// spellElement keeps 64-bit integers out of a float64, which would change their last digits.
func spellElement(t *compiler.Tensor, i int, format string) string {
	if values, err := compiler.Values[int64](t); err == nil {
		return fmt.Sprint(values[i])
	}
	if values, err := compiler.Values[uint64](t); err == nil {
		return fmt.Sprint(values[i])
	}
	return fmt.Sprintf(format, t.Float(i))
}
