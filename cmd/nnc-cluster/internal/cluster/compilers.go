package cluster

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/nnc/nnc/clang"
	"github.com/nnc/nnc/compiler/env"
	"github.com/nnc/nnc/training"
)

// queuesFor gives the compiler for each queue that a worker can serve. A compiler that is named serves
// models, and clang corpora if it can. One that was only found on PATH serves clang corpora, if it can.
func (c *Connection) queuesFor(ctx context.Context, named []string) (map[string]string, error) {
	queues := map[string]string{}
	add := func(description training.Description, compiler string) {
		queue := c.queueOf(description)
		queues[queue] = cmp.Or(queues[queue], compiler)
	}
	forModels, forCorpora := named, named
	if len(named) == 0 {
		forModels, forCorpora = []string{""}, clangsOnPath()
	}
	for _, compiler := range forCorpora {
		if version, err := clang.Version(ctx, compiler); err == nil {
			add(training.Description{Compiler: version}, compiler)
		}
	}
	for _, compiler := range forModels {
		environment, err := env.New(ctx, nil, env.Options{CC: compiler})
		if err == nil {
			add(environment.Describe(), compiler)
		} else if len(named) > 0 || len(queues) == 0 {
			return nil, err
		}
	}
	return queues, ctx.Err()
}

var clangName = regexp.MustCompile(`^clang(-\d+)?$`)

func clangsOnPath() (names []string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if clangName.MatchString(entry.Name()) && !slices.Contains(names, entry.Name()) {
				names = append(names, entry.Name())
			}
		}
	}
	return names
}
