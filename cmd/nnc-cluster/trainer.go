package main

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/corpus"
	"github.com/nnc/nnc/cmd/nnc-cluster/internal/cluster"
	"github.com/nnc/nnc/training"
)

// trainer implements train.Cluster.
type trainer struct {
	flags        clusterFlags
	episodeLimit time.Duration
	connection   *cluster.Connection
	dispatcher   *cluster.Dispatcher
}

func (t *trainer) Register(flags *pflag.FlagSet) {
	t.flags.register(flags)
	flags.DurationVar(&t.episodeLimit, "episode-timeout", 30*time.Minute,
		"give up an attempt at an episode after this time")
}

func (t *trainer) Join(call *cli.Call, c *corpus.Corpus, limit int) (_ training.Dispatcher, err error) {
	if t.episodeLimit <= 0 {
		return nil, cli.Usagef("-episode-timeout must be positive")
	}
	if t.connection, err = t.flags.connect(call); err != nil {
		return nil, err
	}
	options := cluster.DispatchOptions{
		MostAtOnce: limit, EpisodeLimit: t.episodeLimit, Uploaded: call.Countdown("files stored"),
	}
	t.dispatcher, err = t.connection.NewDispatcher(call.Context, c, options)
	return t.dispatcher, err
}

func (t *trainer) Close() error {
	if t.dispatcher != nil {
		t.dispatcher.Stop()
	}
	if t.connection != nil {
		return t.connection.Close()
	}
	return nil
}
