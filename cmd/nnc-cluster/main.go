// Command nnc-cluster is nnc's train and collect, with their episodes run by workers on many machines.
package main

import (
	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/train"
)

var program = cli.Program{
	Name:    "nnc-cluster",
	Summary: "nnc-cluster trains nnc's policies on many machines, by way of Temporal.",
	Commands: []cli.Command{
		onCluster(train.Train(&trainer{}),
			"nnc-cluster train corpus -temporal=localhost:7233 -store=/shared/store -iterations=100 -o policy",
			"nnc-cluster train zoo -threads=1 -temporal=head:7233 -store='s3://bucket/nnc?region=us-east-1' "+
				"-budget=8h -batch=256 -o policy -resume"),
		onCluster(train.Collect(&trainer{}),
			"nnc-cluster collect corpus -temporal=localhost:7233 -store=/shared/store "+
				"-trained-model=policy -episodes=8 -o logs"),
		workerCommand,
	},
}

func onCluster(command cli.Command, examples ...string) cli.Command {
	command.Details += "\n\nEpisodes run on the workers that have this nnc-cluster, " +
		"this compiler version and, for models, this processor. " + serverHelp
	command.Examples = examples
	return command
}

func main() { program.Main() }
