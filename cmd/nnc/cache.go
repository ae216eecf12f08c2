package main

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/internal/cachedir"
	"github.com/nnc/nnc/internal/units"
)

func init() {
	register(cli.Command{
		Name:    "cache",
		Summary: "Show, trim or empty the cache of compiled kernels",
		Details: "Entries that go unused for 30 days are removed by themselves, and copies of weights\n" +
			"are kept within 4 GiB. XDG_CACHE_HOME moves the cache.",
		Examples: []string{"nnc cache", "nnc cache -trim=500MiB", "nnc cache -clear"},
		Setup:    setUpCache,
	})
}

func setUpCache(flags *pflag.FlagSet) func(*cli.Call) error {
	room := uint64(math.MaxUint64)
	flags.Func("trim", "keep only the most recently used entries that fit in `SIZE`", func(value string) (err error) {
		// The library would read 1,5G as 15G.
		if room, err = humanize.ParseBytes(value); err != nil || strings.Contains(value, ",") {
			return errors.New("want a size such as 500MiB or 1.5GB")
		}
		return nil
	})
	empty := flags.Bool("clear", false, "remove every entry")
	return func(call *cli.Call) error {
		found, err := cachedir.Find("")
		if err != nil {
			return err
		}
		dir := found.Dir
		entries, err := listCache(dir)
		if err != nil {
			return err
		}
		var files, bytes int
		for _, entry := range entries {
			isBeingBuilt := strings.HasPrefix(filepath.Base(entry.path), "tmp-")
			if !*empty && (uint64(bytes+entry.bytes) <= room || isBeingBuilt) {
				files, bytes = files+entry.files, bytes+entry.bytes
			} else if err := os.RemoveAll(entry.path); err != nil {
				return err
			}
		}
		return call.Result(map[string]any{"dir": dir, "files": files, "bytes": bytes}, func() {
			call.Printf("%s: %d files, %s\n", dir, files, units.Bytes(bytes))
		})
	}
}

// A cacheEntry is a file, or a folder whose files are of use only together.
type cacheEntry struct {
	path         string
	used         time.Time
	files, bytes int
}

// listCache puts the most recently used first.
// Only the versioned folders are the cache's own, whatever lies beside them.
func listCache(dir string) (entries []cacheEntry, err error) {
	names, _ := fs.Glob(os.DirFS(dir), "v[0-9]/*")
	weights, _ := fs.Glob(os.DirFS(dir), "v[0-9]/large/*")
	names = slices.DeleteFunc(names, func(name string) bool { return filepath.Base(name) == "large" })
	for _, name := range slices.Concat(names, weights) {
		entry := cacheEntry{path: filepath.Join(dir, name)}
		err := filepath.Walk(entry.path, func(path string, info fs.FileInfo, err error) error {
			if errors.Is(err, fs.ErrNotExist) { // another nnc may be at work
				return nil
			}
			if err == nil && path == entry.path {
				entry.used = info.ModTime()
			}
			if err == nil && !info.IsDir() {
				entry.files, entry.bytes = entry.files+1, entry.bytes+int(info.Size())
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b cacheEntry) int { return b.used.Compare(a.used) })
	return entries, nil
}
