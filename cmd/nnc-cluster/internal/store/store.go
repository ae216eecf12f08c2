// Package store carries everything bulky between a trainer and its workers, through a shared folder or S3.
//
// A blob is named by the hash of its contents, and checked against it when it is read. So no blob ever
// changes, and writing one twice is harmless.
package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

// A Store is safe for concurrent use.
type Store struct {
	ID     string // the same on every machine, wherever that has mounted the store
	name   string
	bucket *blob.Bucket
}

// A Kind is a folder of the store.
type Kind string

// Blobs are kept apart by how long they stay of use.
const (
	Corpora      Kind = "corpora"
	Policies     Kind = "policies"
	Episodes     Kind = "episodes"
	measurements Kind = "measurements"
)

// A Ref names a blob.
type Ref string

// A folder of a file system slows down with a million entries, so the first byte of the hash makes another level.
func (k Kind) ref(sum []byte) Ref { return Ref(fmt.Sprintf("%s/%x/%x", k, sum[:1], sum[1:])) }

func (k Kind) refOf(data []byte) Ref {
	sum := sha256.Sum256(data)
	return k.ref(sum[:])
}

func (r Ref) kind() Kind {
	kind, _, _ := strings.Cut(string(r), "/")
	return Kind(kind)
}

// Transfers is how many requests are worth having under way at once.
const Transfers = 16

// requestLimit is for all but the files of a tree, which may be of any size.
const requestLimit = time.Minute

var binary = &blob.WriterOptions{ContentType: "application/octet-stream"}

// Close ends the use of the store.
func (s *Store) Close() error { return s.bucket.Close() }

// Put compresses data and stores it.
func (s *Store) Put(ctx context.Context, kind Kind, data []byte) (Ref, error) {
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	if _, err := packer.Write(data); errors.Join(err, packer.Close()) != nil {
		return "", errors.New("cannot compress a blob")
	}
	ref := kind.refOf(packed.Bytes())
	return ref, s.write(ctx, ref, packed.Bytes())
}

// Get returns what Put was given.
func (s *Store) Get(ctx context.Context, ref Ref) ([]byte, error) {
	packed, err := s.read(ctx, ref)
	if err != nil {
		return nil, err
	}
	if ref.kind().refOf(packed) != ref {
		return nil, s.damaged(ref)
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, s.explain(ref, err)
	}
	return io.ReadAll(unpacker)
}

// PutJSON is Put for a value.
func (s *Store) PutJSON(ctx context.Context, kind Kind, value any) (Ref, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return s.Put(ctx, kind, data)
}

// GetJSON is Get for a value.
func (s *Store) GetJSON(ctx context.Context, ref Ref, into any) error {
	data, err := s.Get(ctx, ref)
	if err != nil {
		return err
	}
	return s.explain(ref, json.Unmarshal(data, into))
}

// Recall implements memo.Memo. A measurement goes by the hash of what was measured, so it carries a checksum.
func (s *Store) Recall(ctx context.Context, key string) ([]byte, bool) {
	data, err := s.read(ctx, measurements.refOf([]byte(key)))
	sum, value, _ := bytes.Cut(data, []byte("\n"))
	return value, err == nil && string(sum) == checksum(value)
}

// Remember implements memo.Memo.
func (s *Store) Remember(ctx context.Context, key string, value []byte) {
	err := s.write(ctx, measurements.refOf([]byte(key)), fmt.Appendf(nil, "%s\n%s", checksum(value), value))
	if err != nil && ctx.Err() == nil {
		slog.Warn("cannot share a measurement: " + err.Error())
	}
}

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (s *Store) write(ctx context.Context, ref Ref, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	return s.explain(ref, s.bucket.WriteAll(ctx, string(ref), data, binary))
}

func (s *Store) read(ctx context.Context, ref Ref) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	data, err := s.bucket.ReadAll(ctx, string(ref))
	return data, s.explain(ref, err)
}

func (s *Store) explain(ref Ref, err error) error {
	switch {
	case err == nil:
		return nil
	case gcerrors.Code(err) == gcerrors.NotFound:
		return fmt.Errorf("the store %s lacks %s: was it emptied during the run?", s.name, ref)
	}
	return fmt.Errorf("the store %s: %w", s.name, err)
}

func (s *Store) damaged(ref Ref) error {
	return fmt.Errorf("%s in the store %s is damaged: delete it, and start the trainer again", format+ref, s.name)
}
