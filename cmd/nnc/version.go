package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/internal/cli"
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
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		version = info.Main.Version
	}
	platform := runtime.GOOS + "/" + runtime.GOARCH
	return call.Result(map[string]string{"version": version, "go": runtime.Version(), "platform": platform}, func() {
		call.Printf("nnc %s (%s, %s)\n", version, runtime.Version(), platform)
	})
}
