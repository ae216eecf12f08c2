package cluster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/cmd/nnc-cluster/internal/store"
	"github.com/nnc/nnc/internal/cachedir"
	"github.com/nnc/nnc/internal/policyfile"
)

// A shipment is a corpus in the store.
type shipment struct {
	Parcel corpus.Parcel
	Files  store.Tree
}

// A ticket is a job in the store.
type ticket struct {
	Shipment store.Ref
	Module   int // among the corpus's; a worker has other paths, and so other names
	Policy   storedPolicy
	Data     []byte
}

func ship(ctx context.Context, s *store.Store, c *corpus.Corpus, progress func(done, total int)) (store.Ref, error) {
	parcel, err := c.Pack()
	if err != nil {
		return "", err
	}
	files, err := s.PutFiles(ctx, store.Corpora, parcel.Files, progress)
	if err != nil {
		return "", err
	}
	return s.PutJSON(ctx, store.Corpora, shipment{*parcel, files})
}

// unpack opens a shipment on a worker. Its files stay in the user's cache for the next time.
func unpack(ctx context.Context, s *store.Store, ref store.Ref, compiler string) (*corpus.Corpus, error) {
	var contents shipment
	if err := s.GetJSON(ctx, ref, &contents); err != nil {
		return nil, err
	}
	cache, err := cachedir.Find("")
	if err != nil {
		return nil, err
	}
	// Within the cache's versioned folder, it is counted by nnc cache and removed after a month without use.
	dir := filepath.Join(cache.Dir, cachedir.Entries, "corpus-"+filepath.Base(string(ref)))
	return contents.Parcel.Open(ctx, dir, compiler, func() error {
		if err := s.GetFiles(ctx, contents.Files, dir); err != nil {
			return err
		}
		_ = os.Chtimes(dir, time.Now(), time.Now()) // a corpus with no files makes no folder
		return nil
	})
}

// A storedPolicy is a policy's files. The heuristic has none.
type storedPolicy struct {
	Files store.Tree
	Path  string // of the policy among them: a SavedModel's folder, or an ONNX file
}

func putPolicy(ctx context.Context, s *store.Store, path string) (p storedPolicy, _ error) {
	dir := path
	if info, err := os.Stat(path); err != nil {
		return p, fmt.Errorf("the policy: %w", err)
	} else if !info.IsDir() {
		dir, p.Path = filepath.Dir(path), filepath.Base(path)
	}
	files := map[string]string{}
	for _, file := range policyfile.Files(path) {
		name, err := filepath.Rel(dir, file)
		if info, problem := os.Stat(file); err != nil || problem != nil {
			return p, fmt.Errorf("the policy %s: %w", path, cmp.Or(err, problem))
		} else if !info.IsDir() {
			files[name] = file
		}
	}
	tree, err := s.PutFiles(ctx, store.Policies, files, nil)
	return storedPolicy{tree, p.Path}, err
}
