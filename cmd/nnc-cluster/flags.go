package main

import (
	"net"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/nnc-cluster/internal/cluster"
)

const serverHelp = "'temporal server start-dev' starts a local server. " +
	"TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and TEMPORAL_TLS_* are read as Temporal's own tools read them."

// clusterFlags say where the cluster is.
type clusterFlags struct{ address, store string }

func (f *clusterFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.address, "temporal", "",
		"the Temporal server's `HOST:PORT` (default $TEMPORAL_ADDRESS, or localhost:7233)")
	flags.StringVar(&f.store, "store", "",
		"the `URL` of what all machines share: a folder, file:///FOLDER or s3://BUCKET/FOLDER")
}

func (f *clusterFlags) connect(call *cli.Call) (*cluster.Connection, error) {
	call.Stderr = withoutSecrets(call.Stderr)
	if f.store == "" {
		return nil, cli.Usagef("-store=URL is needed: a folder or an S3 bucket that the trainer and all workers share")
	}
	_, _, malformed := net.SplitHostPort(f.address)
	if f.address != "" && (malformed != nil || strings.ContainsAny(f.address, "/@")) {
		return nil, cli.Usagef("-temporal must be HOST:PORT, such as localhost:7233")
	}
	return cluster.Connect(call.Context, f.address, f.store)
}
