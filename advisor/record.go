package advisor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/logger"
)

// fill writes input i of the schema's Inputs, padded with zeros.
func (q *Query) fill(tensor features.Values, i int) {
	s := q.Schema
	switch column := i - len(s.Shared); {
	case column < 0:
		tensor[0] = q.Shared[i]
	case column < len(s.PerOption):
		clear(tensor)
		for o, row := range q.Options {
			tensor[o] = row[column]
		}
	case column == len(s.PerOption) && s.Width > 0:
		clear(tensor)
		for o := range q.Options {
			tensor[o] = 1
		}
	default:
		tensor[0] = float64(q.Default)
	}
}

// Observe copies a valid query and the choice made into a record for [logger.NewHeader]'s layout.
// The outcome is given as Applied.
func Observe(q *Query, choice int) logger.Record {
	record := logger.Record{Context: q.Context, Site: q.Site, Options: slices.Clone(q.Names)}
	for i, spec := range q.Schema.Inputs() {
		record.Values = append(record.Values, make(features.Values, spec.Len()))
		q.fill(record.Values[i], i)
	}
	record.Values = append(record.Values, features.Values{float64(choice)}, features.Values{float64(Applied)})
	return record
}

// Recall is the inverse of [Observe].
func Recall(header logger.Header, record logger.Record) (q *Query, choice int, err error) {
	s := header.Schema
	if s == nil {
		return nil, 0, errors.New("the log was not written by nnc, " +
			"so it does not say which features belong to which decision")
	}
	q = &Query{Schema: s, Context: record.Context, Site: record.Site, Names: record.Options}
	for i := range s.Shared {
		q.Shared = append(q.Shared, record.Values[i][0])
	}
	if len(record.Options) > s.Width {
		return nil, 0, fmt.Errorf("the record of %q names %d options, but has room for %d",
			record.Site, len(record.Options), s.Width)
	}
	for o := range record.Options {
		row := make(features.Values, len(s.PerOption))
		for column := range row {
			row[column] = record.Values[len(s.Shared)+column][o]
		}
		q.Options = append(q.Options, row)
	}
	q.Default = int(record.Values[header.Index(s.DefaultName())][0])
	choice = int(record.Values[header.Index(s.DecisionName())][0])
	if choice < 0 || choice >= len(q.Choices()) {
		return nil, 0, q.errorf("the log records option %d of %d", choice, len(q.Choices()))
	}
	return q, choice, q.Validate()
}
