package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/nnc/nnc/internal/outfile"
)

// A Tree is a folder in the store: each file's blob, by its path within the folder.
type Tree map[string]Ref

// PutFiles stores the files that the store lacks. The map gives the path on this machine for each path in the tree.
// If progress is not nil, it is called after each file.
func (s *Store) PutFiles(
	ctx context.Context, kind Kind, files map[string]string, progress func(done, total int),
) (Tree, error) {
	var mutex sync.Mutex
	tree := Tree{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Transfers)
	for name, path := range files {
		group.Go(func() error {
			ref, err := s.putFile(ctx, kind, path)
			mutex.Lock()
			defer mutex.Unlock()
			if tree[name] = ref; progress != nil && err == nil {
				progress(len(tree), len(files))
			}
			return err
		})
	}
	return tree, group.Wait()
}

func (s *Store) putFile(ctx context.Context, kind Kind, path string) (_ Ref, err error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	if err != nil {
		return "", err
	}
	ref := kind.ref(hash.Sum(nil))
	asking, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	if stored, err := s.bucket.Attributes(asking, string(ref)); err == nil && stored.Size == size {
		return ref, nil
	} else if asking.Err() != nil {
		return "", s.explain(ref, asking.Err())
	}
	return ref, s.explain(ref, s.bucket.Upload(ctx, string(ref), io.NewSectionReader(file, 0, size), binary))
}

// GetFiles writes a tree to dir, which must hold no other tree. Files that an earlier call finished are kept.
func (s *Store) GetFiles(ctx context.Context, tree Tree, dir string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Transfers)
	for name, ref := range tree {
		group.Go(func() error {
			if !filepath.IsLocal(name) {
				return fmt.Errorf("the file %q lies outside its folder", name)
			}
			return s.getFile(ctx, ref, filepath.Join(dir, name))
		})
	}
	return group.Wait()
}

func (s *Store) getFile(ctx context.Context, ref Ref, path string) error {
	if _, err := os.Stat(path); err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return outfile.Stream(path, func(file io.Writer) error {
		hash := sha256.New()
		if err := s.bucket.Download(ctx, string(ref), io.MultiWriter(file, hash), nil); err != nil {
			return s.explain(ref, err)
		}
		if ref.kind().ref(hash.Sum(nil)) != ref {
			return s.damaged(ref)
		}
		return nil
	})
}
