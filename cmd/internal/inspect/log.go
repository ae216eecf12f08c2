package inspect

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/logger"
)

// LogFiles returns path, or the logs in it if it is a folder.
func LogFiles(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return []string{path}, nil
	}
	var files []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".log" && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if files == nil {
		return nil, fmt.Errorf("%s holds no .log file", path)
	}
	return files, nil
}

// A Summary describes a log.
type Summary struct {
	File      string         `json:"file"`
	Records   int            `json:"records"`
	Contexts  int            `json:"contexts"`
	Cut       bool           `json:"cut"`
	Choices   map[string]int `json:"choices"`                   // how often each option was taken
	Agreement *int           `json:"same_as_default,omitempty"` // records that took the heuristic's option
	Reward    *Range         `json:"reward,omitempty"`
	Features  []Range        `json:"features"`
}

// A Range describes the values of one feature, leaving out padding.
type Range struct {
	Name string `json:"name"`
	Min  Number `json:"min"`
	Mean Number `json:"mean"`
	Max  Number `json:"max"`
}

// Summarize describes a log of nnc's or of LLVM's.
func Summarize(file string, log *logger.Log) Summary {
	header := log.Header
	s := Summary{File: file, Records: len(log.Records), Cut: log.Cut, Choices: map[string]int{}, Features: []Range{}}
	if len(log.Records) == 0 {
		return s
	}
	named := func(suffix string) int {
		if header.Schema != nil {
			return header.Index(header.Schema.Kind + suffix)
		}
		return slices.IndexFunc(header.Features, func(spec features.Spec) bool {
			return strings.HasSuffix(spec.Name, suffix)
		})
	}
	decision, heuristic := named("_decision"), named("_default")
	contexts, agreed := map[string]bool{}, 0
	for _, record := range log.Records {
		contexts[record.Context] = true
		if decision >= 0 {
			s.Choices[optionName(&header, record, record.Values[decision][0])]++
			if heuristic >= 0 && record.Values[decision][0] == record.Values[heuristic][0] {
				agreed++
			}
		}
	}
	if s.Contexts = len(contexts); decision >= 0 && heuristic >= 0 {
		s.Agreement = &agreed
	}
	describe := func(name string, of func(logger.Record) features.Values) Range {
		var all []float64
		for _, record := range log.Records {
			values := of(record)
			if len(record.Options) > 0 {
				values = values[:min(len(values), len(record.Options))]
			}
			all = append(all, values...)
		}
		return Range{name, Number(floats.Min(all)), Number(stat.Mean(all, nil)), Number(floats.Max(all))}
	}
	for i, spec := range header.Features {
		valuesOf := func(r logger.Record) features.Values { return r.Values[i] }
		s.Features = append(s.Features, describe(spec.Name, valuesOf))
	}
	if header.Score != nil {
		s.Reward = new(describe(header.Score.Name, func(r logger.Record) features.Values { return r.Score }))
	}
	return s
}

func optionName(header *logger.Header, record logger.Record, choice float64) string {
	names := record.Options
	if header.Schema != nil && header.Schema.Width == 0 {
		names = header.Schema.Choices
	}
	if choice >= 0 && choice < float64(len(names)) {
		return names[int(choice)]
	}
	return fmt.Sprint(choice)
}

// columns returns the log's tensors with the score among them, and a function that gives their values.
func columns(header logger.Header) ([]features.Spec, func(logger.Record) []features.Values) {
	if header.Score == nil {
		return header.Features, func(r logger.Record) []features.Values { return r.Values }
	}
	return append(slices.Clone(header.Features), *header.Score),
		func(r logger.Record) []features.Values { return append(slices.Clone(r.Values), r.Score) }
}

// WriteJSONLines writes an object for each record. A tensor of one element is a plain number.
func WriteJSONLines(out io.Writer, log *logger.Log) error {
	specs, valuesOf := columns(log.Header)
	encoder := json.NewEncoder(out)
	for _, record := range log.Records {
		object := map[string]any{"context": record.Context, "site": record.Site}
		if record.Options != nil {
			object["options"] = record.Options
		}
		// The features are kept apart, because one may be called "site" or "options".
		tensors := map[string]any{}
		for i, values := range valuesOf(record) {
			if tensors[specs[i].Name] = jsonNumbers(specs[i].Type, values); len(values) == 1 {
				tensors[specs[i].Name] = jsonNumber(specs[i].Type, values[0])
			}
		}
		object["features"] = tensors
		if err := encoder.Encode(object); err != nil {
			return err
		}
	}
	return nil
}

// WriteCSV writes a row for each record, and a column NAME[i] for each element of a longer tensor.
func WriteCSV(out io.Writer, log *logger.Log) error {
	specs, valuesOf := columns(log.Header)
	title := []string{"context", "site"}
	for _, spec := range specs {
		for i := range spec.Len() {
			if title = append(title, inert(spec.Name)); spec.Len() > 1 {
				title[len(title)-1] += fmt.Sprintf("[%d]", i)
			}
		}
	}
	writer := csv.NewWriter(out)
	if err := writer.Write(title); err != nil {
		return err
	}
	for _, record := range log.Records {
		row := []string{inert(record.Context), inert(record.Site)}
		for i, values := range valuesOf(record) {
			for _, x := range values {
				row = append(row, format(specs[i].Type, x))
			}
		}
		if err := writer.Write(row); err != nil {
			return err
		}
	}
	writer.Flush()
	return writer.Error()
}

// inert keeps a spreadsheet from taking a name for a formula.
func inert(text string) string {
	if strings.IndexAny(text, "=+-@\t\r") == 0 {
		return "'" + text
	}
	return text
}
