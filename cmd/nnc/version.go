package main

import (
	"runtime"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
)

func init() {
	register(cli.Command{
		Name:     "version",
		Summary:  "Print the version of nnc",
		Examples: []string{"nnc version -json"},
		Setup:    func(*pflag.FlagSet) func(*cli.Call) error { return printVersion },
	})
}

func printVersion(call *cli.Call) error {
	version := cli.Version()
	platform := runtime.GOOS + "/" + runtime.GOARCH
	return call.Result(map[string]string{"version": version, "go": runtime.Version(), "platform": platform}, func() {
		call.Printf("nnc %s (%s, %s)\n", version, runtime.Version(), platform)
	})
}
