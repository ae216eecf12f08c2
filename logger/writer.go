package logger

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"

	"github.com/gofrs/flock"

	"github.com/nnc/nnc/features"
)

func encodeHeader(header Header) ([]byte, error) {
	if header.Format = 1; header.HasEpisodes() {
		header.Format = formatVersion
	}
	if err := header.validate(); err != nil {
		return nil, err
	}
	line, err := json.Marshal(header)
	return append(line, '\n'), err
}

func encodeRecords(header Header, records []Record) ([]byte, error) {
	var out bytes.Buffer
	lines := json.NewEncoder(&out)
	tensors := func(e event, specs []features.Spec, values []features.Values) error {
		if err := lines.Encode(e); err != nil {
			return err
		}
		for i, spec := range specs {
			if len(values[i]) != spec.Len() {
				return fmt.Errorf("a record has %d values for %v", len(values[i]), spec)
			}
			out.Write(spec.Type.Encode(out.AvailableBuffer(), values[i]))
		}
		return out.WriteByte('\n')
	}
	number, hasEpisodes := 0, header.HasEpisodes()
	for i, record := range records {
		if len(record.Values) != len(header.Features) {
			return nil, fmt.Errorf("a record has %d tensors for %d features", len(record.Values), len(header.Features))
		}
		if i == 0 || record.Context != records[i-1].Context || hasEpisodes && !inOneEpisode(record, records[i-1]) {
			number = 0
			if err := lines.Encode(event{Context: &record.Context}); err != nil {
				return nil, err
			}
		}
		observed := event{Observation: &number, Site: record.Site, Options: record.Options}
		if err := tensors(observed, header.Features, record.Values); err != nil {
			return nil, err
		}
		if header.Score != nil {
			outcome := event{Outcome: &number}
			if err := tensors(outcome, []features.Spec{*header.Score}, []features.Values{record.Score}); err != nil {
				return nil, err
			}
		}
		number++
	}
	return out.Bytes(), nil
}

func inOneEpisode(a, b Record) bool {
	at := len(a.Values) - len(Episode{}.Values())
	return slices.Equal(a.Values[at], b.Values[at])
}

// Append adds records to the log at path, which it creates if need be. Processes may append at the same
// time. If an earlier one was killed inside a record, that part of a record is dropped first.
func Append(path string, header Header, records []Record) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("training log %s: %w", path, err)
		}
	}()
	start, err := encodeHeader(header)
	if err != nil {
		return err
	}
	body, err := encodeRecords(header, records)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	lock := flock.New(path)
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	info, err := file.Stat()
	if err != nil {
		return err
	}
	end, err := soundLength(file, info.Size(), &header, start)
	if err != nil {
		return err
	}
	if end < info.Size() {
		slog.Warn(path + " was cut short; dropping its last, partial record")
		if err := file.Truncate(end); err != nil {
			return err
		}
	}
	if end == 0 {
		body = append(start, body...)
	}
	if _, err := file.Write(body); err != nil {
		return errors.Join(err, file.Truncate(end))
	}
	return nil
}

// soundLength checks that the file has the given header, and finds the end of its last whole record.
func soundLength(file io.ReaderAt, size int64, header *Header, headerLine []byte) (int64, error) {
	if size < int64(len(headerLine)) {
		content, err := io.ReadAll(io.NewSectionReader(file, 0, size))
		if err != nil || bytes.HasPrefix(headerLine, content) {
			return 0, err
		}
	}
	reader, err := NewReader(io.NewSectionReader(file, 0, size))
	if err != nil {
		return 0, err
	}
	if !reader.Header.sameLayout(header) {
		return 0, errors.New("it already holds other features or choices, or differs in having rewards; " +
			"log to a new folder")
	}
	if err := reader.skipToLastContext(file, size); err != nil {
		return 0, err
	}
	for {
		end := reader.offset
		switch _, err := reader.Next(); {
		case err == io.EOF:
			return size, nil
		case errors.Is(err, ErrCut):
			return end, nil
		case err != nil:
			return 0, err
		}
	}
}

// ReadEnd reads a log's header, and the whole records of the last context that has any.
// It returns nil if there is no log yet.
func ReadEnd(path string) (log *Log, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() {
		if err = errors.Join(err, file.Close()); err != nil {
			err = fmt.Errorf("training log %s: %w", path, err)
		}
	}()
	size, err := file.Seek(0, io.SeekEnd)
	for err == nil {
		reader, err := NewReader(io.NewSectionReader(file, 0, size))
		if err == io.EOF || errors.Is(err, ErrCut) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		first := reader.offset
		if err := reader.skipToLastContext(file, size); err != nil {
			return nil, err
		}
		size = reader.offset
		if log, err = reader.rest(); err != nil || len(log.Records) > 0 || size == first {
			return log, err
		}
	}
	return nil, err
}

// skipToLastContext keeps a build of many modules from taking quadratic time.
func (r *Reader) skipToLastContext(file io.ReaderAt, size int64) (err error) {
	r.offset, err = lastContext(file, r.offset, size)
	r.in = bufio.NewReader(io.NewSectionReader(file, r.offset, size-r.offset))
	return err
}

func lastContext(file io.ReaderAt, first, size int64) (int64, error) {
	marker := []byte("\n{\"context\":")
	chunk := make([]byte, 1<<16)
	for end := size; ; {
		start := max(first, end-int64(len(chunk)))
		if _, err := file.ReadAt(chunk[:end-start], start); err != nil {
			return 0, err
		}
		if at := bytes.LastIndex(chunk[:end-start], marker); at >= 0 {
			return start + int64(at) + 1, nil
		}
		if start == first {
			return first, nil
		}
		end = start + int64(len(marker))
	}
}
