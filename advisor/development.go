package advisor

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/logger"
)

// Development logs the decisions of another advisor: [Default] to bootstrap training, or a [Trained] policy.
type Development struct {
	inner   Advisor
	dir     string
	schemas []*features.Schema

	mutex   sync.Mutex
	records map[string][]logger.Record // by kind
}

// NewDevelopment follows inner. [Development.Close] appends the decisions to logDir/KIND.log.
func NewDevelopment(inner Advisor, logDir string, schemas []*features.Schema) (*Development, error) {
	if err := outfile.MkdirAll(logDir); err != nil {
		return nil, fmt.Errorf("training log folder: %w", err)
	}
	d := &Development{inner: inner, dir: logDir, schemas: schemas, records: map[string][]logger.Record{}}
	// Writing the headers now finds a log that cannot be added to before the compiler has done any work.
	if err := d.Close(); err != nil {
		return nil, err
	}
	return d, nil
}

// Advise implements [Advisor].
func (d *Development) Advise(q *Query) (*Advice, error) {
	isAsked := func(s *features.Schema) bool { return s.Kind == q.Schema.Kind && sameFeatures(s, q.Schema) }
	if !slices.ContainsFunc(d.schemas, isAsked) {
		return nil, q.errorf("its schema is not among those being logged")
	}
	advice, err := d.inner.Advise(q)
	if err != nil {
		return nil, err
	}
	record := Observe(q, advice.Choice())
	outcome := record.Values[len(record.Values)-1]
	outcome[0] = float64(Unattempted)
	advice.OnReport(func(o Outcome) {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		outcome[0] = float64(o)
	})
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.records[q.Schema.Kind] = append(d.records[q.Schema.Kind], record)
	return advice, nil
}

// Close writes the decisions made so far, each context's together and in the order in which they were
// asked. The advisor stays usable, so a long-lived program may call it after each compilation,
// and again after a failure.
func (d *Development) Close() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	var problems []error
	for _, schema := range d.schemas {
		records, order := d.records[schema.Kind], map[string]int{}
		for _, record := range records {
			if _, seen := order[record.Context]; !seen {
				order[record.Context] = len(order)
			}
		}
		slices.SortStableFunc(records, func(a, b logger.Record) int { return order[a.Context] - order[b.Context] })
		path := filepath.Join(d.dir, schema.Kind+".log")
		if err := logger.Append(path, logger.NewHeader(schema, false), records); err != nil {
			problems = append(problems, err)
		} else {
			delete(d.records, schema.Kind)
		}
	}
	return errors.Join(problems...)
}
