package clang

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nnc/nnc/internal/outfile"
)

// A memory says how a command's object was made, so that a rebuild takes one compilation. It only saves time: the
// object that it leads to is kept only if it is the very one that was kept before.
type memory struct {
	script
	Output  string
	Inputs  []string // the source and its headers, as far as they are known
	Digests struct{ Inputs, Object string }
}

const memoryLife = 30 * 24 * time.Hour

// memoryPath returns "" if the command is not to be remembered.
func (s *search) memoryPath() string {
	dir, err := cacheDir()
	here, _ := os.Getwd()
	if err != nil || s.Identity == "" || s.TrainingLog != "" || len(s.jobs) != 1 || s.advised.driver == nil {
		return ""
	}
	key := fmt.Sprintf("%q %d %q %q %q %q", s.Identity, s.Search, identity(s.tool.Path), here, s.driver, s.optimiser)
	return filepath.Join(dir, digest([]byte(key))+".rebuild")
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func digestOfFiles(paths []string) string {
	hash := sha256.New()
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			_, _ = fmt.Fprintln(hash, path, digest(data))
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// rebuild returns the attempt that has made the object again, or nil.
func (s *search) rebuild(ctx context.Context) (*attempt, error) {
	var m memory
	path := s.memoryPath()
	if readJSON(path, &m) != nil || digestOfFiles(m.Inputs) != m.Digests.Inputs {
		return nil, nil
	}
	cancel, err := removeOnDeath("-f", "--", m.Output)
	if err != nil {
		return nil, err
	}
	defer cancel()
	a, err := m.play(ctx, s.faithful(m.script), m.Output, s.Options)
	if err != nil || a.status != 0 || digest(a.object) != m.Digests.Object {
		_ = os.Remove(m.Output)
		return nil, ctx.Err()
	}
	_ = os.Chtimes(path, time.Time{}, time.Now())
	return a, nil
}

func (s *search) remember() {
	path := s.memoryPath()
	if path == "" {
		return
	}
	m := memory{script: scriptOf(s.best), Output: s.output, Inputs: s.inputs}
	m.Digests.Inputs, m.Digests.Object = digestOfFiles(m.Inputs), digest(s.best.object)
	if data, err := json.Marshal(m); err == nil {
		_ = outfile.Write(path, data)
	}
	if strings.HasPrefix(m.Digests.Object, "00") { // now and then
		forgetOld(filepath.Dir(path))
	}
}

func forgetOld(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > memoryLife {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func regularFiles(dir string, paths []string) (files []string) {
	for _, path := range paths {
		if info, err := os.Stat(resolve(dir, path)); err == nil && info.Mode().IsRegular() {
			files = append(files, resolve(dir, path))
		}
	}
	return files
}
