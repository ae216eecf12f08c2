// Command nnc compiles neural networks to native code, and trains the policies
// that take its optimisation decisions.
//
// Each command is one file that calls register from its init function.
package main

import "github.com/nnc/nnc/cmd/internal/cli"

var program = cli.Program{
	Name:    "nnc",
	Summary: "nnc compiles neural networks to native code, advised by trained policies.",
	Default: "compile",
}

func register(commands ...cli.Command) {
	program.Commands = append(program.Commands, commands...)
}

func main() { program.Main() }
