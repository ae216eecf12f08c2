// Package train holds the commands that work on a corpus: collect, train, ab and tune.
// nnc-cluster shares the first two.
package train

import (
	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/training"
)

// A Cluster runs a command's episodes on other machines.
type Cluster interface {
	// Register declares the flags that say where.
	Register(*pflag.FlagSet)
	// Join returns what runs the corpus's episodes, at most limit at a time unless that is 0.
	Join(call *cli.Call, c *corpus.Corpus, limit int) (training.Dispatcher, error)
	// Close is called after Join, even if that failed.
	Close() error
}

func registerWorkers(flags *pflag.FlagSet, workers *int, cluster Cluster) {
	if cluster == nil {
		flags.IntVar(workers, "workers", 0, "episodes at a time (default one for each core)")
		return
	}
	flags.IntVar(workers, "workers", 0, "episodes at a time (default as many as the workers take)")
	cluster.Register(flags)
}
