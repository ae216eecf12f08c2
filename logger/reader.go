package logger

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/nnc/nnc/features"
)

// ErrCut says that a log ends inside a record, as it does if its writer was killed.
var ErrCut = errors.New("the log is cut short")

const maxLineBytes = 1 << 22

// An event is any JSON line after the first.
type event struct {
	Context     *string         `json:"context,omitempty"`
	Observation *int            `json:"observation,omitempty"`
	Outcome     *int            `json:"outcome,omitempty"`
	Site        string          `json:"site,omitempty"`
	Options     []string        `json:"options,omitempty"`
	Features    json.RawMessage `json:"features,omitempty"` // the header again, where logs were joined
}

// A Reader reads records one by one. It never waits for more than the record that it returns, so the
// writer may be a compiler that is waiting for an answer.
type Reader struct {
	Header Header

	in      *bufio.Reader
	offset  int64 // of the next byte
	context string
	scratch []byte
}

// NewReader reads the header. It returns io.EOF if the stream is empty.
func NewReader(in io.Reader) (*Reader, error) {
	r := &Reader{in: bufio.NewReader(in)}
	if first, err := r.in.Peek(1); err != nil {
		return nil, err
	} else if first[0] != '{' {
		return nil, errors.New("not a training log: it does not start with a line of JSON")
	}
	line, err := r.line()
	if err != nil {
		return nil, fmt.Errorf("in its header: %w", err)
	}
	if bytes.HasSuffix(line, []byte("\r\n")) {
		return nil, errors.New("its line ends were changed to CRLF, which damages a log's binary data; " +
			"copy it again as binary")
	}
	if r.Header, err = decodeHeader(line); err != nil {
		return nil, err
	}
	return r, nil
}

// Next returns the next record, io.EOF after the last, or an error that wraps [ErrCut].
func (r *Reader) Next() (Record, error) {
	start := r.offset
	record, err := r.next()
	if err != nil && err != io.EOF {
		return Record{}, fmt.Errorf("in the record at byte %d: %w", start, err)
	}
	return record, err
}

func (r *Reader) next() (Record, error) {
	for {
		e, line, err := r.event()
		switch {
		case err != nil:
			return Record{}, err
		case e.Context != nil:
			r.context = *e.Context
		case e.Observation != nil:
			return r.observation(e)
		case e.Features != nil:
			if again, err := decodeHeader(line); err != nil {
				return Record{}, fmt.Errorf("a second header: %w", err)
			} else if !again.sameLayout(&r.Header) {
				return Record{}, errors.New("a second header lists other features or choices")
			}
		default:
			return Record{}, errors.New("expected a context or an observation")
		}
	}
}

func (r *Reader) observation(e event) (Record, error) {
	values, err := r.tensors(r.Header.Features)
	record := Record{Context: r.context, Site: e.Site, Options: e.Options, Values: values}
	if err != nil || r.Header.Score == nil {
		return record, err
	}
	outcome, _, err := r.event()
	if err != nil {
		return record, cutIfEnded(err)
	}
	if outcome.Outcome == nil || *outcome.Outcome != *e.Observation {
		return record, fmt.Errorf("observation %d is not followed by its outcome", *e.Observation)
	}
	if values, err = r.tensors([]features.Spec{*r.Header.Score}); err == nil {
		record.Score = values[0]
	}
	return record, err
}

func (r *Reader) event() (e event, line []byte, err error) {
	if line, err = r.line(); err != nil {
		return e, nil, err
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return e, nil, fmt.Errorf("the log is damaged: %w", err)
	}
	return e, line, nil
}

func (r *Reader) line() ([]byte, error) {
	r.scratch = r.scratch[:0]
	for len(r.scratch) < maxLineBytes {
		part, err := r.in.ReadSlice('\n')
		r.scratch = append(r.scratch, part...)
		r.offset += int64(len(part))
		if err == io.EOF && len(r.scratch) > 0 {
			return nil, ErrCut
		} else if err != bufio.ErrBufferFull {
			return r.scratch, err
		}
	}
	return nil, errors.New("a line is longer than the limit of 4 MiB")
}

// tensors reads by length, because raw data may hold newlines.
func (r *Reader) tensors(specs []features.Spec) ([]features.Values, error) {
	size, count := 1, 0
	for _, spec := range specs {
		size, count = size+spec.Len()*spec.Type.Size(), count+spec.Len()
	}
	r.scratch = append(r.scratch[:0], make([]byte, size)...)
	if _, err := io.ReadFull(r.in, r.scratch); err != nil {
		return nil, cutIfEnded(err)
	}
	if r.scratch[size-1] != '\n' {
		return nil, errors.New("the log is damaged: the tensors are not as long as the header says")
	}
	r.offset += int64(size)
	data, all := r.scratch, make(features.Values, count)
	values := make([]features.Values, len(specs))
	for i, spec := range specs {
		n := spec.Len()
		values[i] = spec.Type.Decode(all[:0:n], data[:n*spec.Type.Size()])
		data, all = data[n*spec.Type.Size():], all[n:]
	}
	return values, nil
}

func cutIfEnded(err error) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF {
		return ErrCut
	}
	return err
}

// A Log is a whole file.
type Log struct {
	Header  Header
	Records []Record
	Cut     bool // the file ends inside a further record
}

// Read reads a log file. One that is cut short is read up to the cut, with a warning.
func Read(path string) (_ *Log, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err = errors.Join(err, file.Close()); err != nil {
			err = fmt.Errorf("%s: %w", path, err)
		}
	}()
	reader, err := NewReader(file)
	if err == io.EOF {
		return nil, errors.New("not a training log: the file is empty")
	} else if err != nil {
		return nil, err
	}
	log, err := reader.rest()
	if err == nil && log.Cut {
		slog.Warn(fmt.Sprintf("%s is cut short; using the %d records before the cut", path, len(log.Records)))
	}
	return log, err
}

func (r *Reader) rest() (*Log, error) {
	log := &Log{Header: r.Header}
	for {
		record, err := r.Next()
		switch log.Cut = errors.Is(err, ErrCut); {
		case err == nil:
			log.Records = append(log.Records, record)
		case log.Cut || err == io.EOF:
			return log, nil
		default:
			return nil, err
		}
	}
}
