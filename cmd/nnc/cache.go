package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/internal/cli"
	"github.com/nnc/nnc/internal/units"
)

func init() {
	register(cli.Command{
		Name:     "cache",
		Summary:  "Show or empty the cache of compiled kernels",
		Details:  "Entries that go unused for 30 days are removed by themselves. XDG_CACHE_HOME moves the cache.",
		Examples: []string{"nnc cache", "nnc cache -clear"},
		Setup: func(flags *pflag.FlagSet) func(*cli.Call) error {
			empty := flags.Bool("clear", false, "remove every entry")
			return func(call *cli.Call) error { return showCache(call, *empty) }
		},
	})
}

func showCache(call *cli.Call, empty bool) error {
	user, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	dir := filepath.Join(user, "nnc")
	// Only the versioned folders are the cache's own, whatever else has been put beside them.
	versions, _ := fs.Glob(os.DirFS(dir), "v[0-9]")
	var files, bytes int
	for _, version := range versions {
		if empty {
			if err := os.RemoveAll(filepath.Join(dir, version)); err != nil {
				return err
			}
		}
		err := filepath.Walk(filepath.Join(dir, version), func(_ string, info fs.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				files, bytes = files+1, bytes+int(info.Size())
			}
			if errors.Is(err, fs.ErrNotExist) { // another nnc may be at work
				return nil
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return call.Result(map[string]any{"dir": dir, "files": files, "bytes": bytes}, func() {
		call.Printf("%s: %d files, %s\n", dir, files, units.Bytes(bytes))
	})
}
