package train

import (
	"os"
	"path/filepath"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/training"
)

// logFiles returns nil unless every argument is a training log or a folder of logs that is no corpus.
func logFiles(args []string) (logs []string) {
	for _, arg := range args {
		before := len(logs)
		entries, err := os.ReadDir(arg)
		if err != nil && filepath.Ext(arg) == ".log" {
			logs = append(logs, arg)
		}
		for _, entry := range entries {
			switch path := filepath.Join(arg, entry.Name()); {
			case filepath.Ext(path) == ".log":
				logs = append(logs, path)
			case corpus.Holds(path):
				return nil
			}
		}
		if len(logs) == before {
			return nil
		}
	}
	return logs
}

func cloneLogs(call *cli.Call, logs []string, dir string, options training.TrainOptions) error {
	if options.Algorithm != "" && options.Algorithm != training.Cloning {
		return cli.Usagef("-algorithm=%s needs a corpus to compile; logs can only be cloned", options.Algorithm)
	}
	if options.Settings != "" {
		return cli.Usagef("-settings needs a corpus to compile; logs can only be cloned")
	}
	if err := call.Reads("a log", func() []string { return logs }); err != nil {
		return err
	}
	cloning := training.CloneOptions{Kinds: options.Kinds, Ignore: options.Ignore, Seed: options.Seed}
	agreement, err := training.Clone(call.Context, logs, dir, cloning)
	if err != nil {
		return err
	}
	return call.Result(map[string]any{"algorithm": training.Cloning, "agreement": agreement}, func() {
		call.Printf("%s: cloned from %d logs\n%s", dir, len(logs), describeAgreement(agreement))
	})
}
