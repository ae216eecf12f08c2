package cluster

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/cmd/nnc-cluster/internal/store"
	"github.com/nnc/nnc/internal/cachedir"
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
	Policy   store.Tree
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

// putPolicy stores a SavedModel's folder.
func putPolicy(ctx context.Context, s *store.Store, dir string) (store.Tree, error) {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = filepath.Join(dir, name)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the policy %s: %w", dir, err)
	}
	return s.PutFiles(ctx, store.Policies, files, nil)
}
