// Package cli is the frame of nnc's programs: it picks the command, parses its
// flags, prints help, and turns the outcome into an exit code.
package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/internal/suggest"
)

// A Command is one thing that a program does.
type Command struct {
	// Name is one word, or two for a member of a group, as in "policy show".
	Name string
	// Args names the arguments and so fixes their number: "MODEL", "[FILE]",
	// "A B CORPUS...".
	Args string
	// InPlaceOfLast names a flag with which the last argument may be left out, or be repeated.
	InPlaceOfLast string
	Summary       string   // one line
	Details       string   // further paragraphs of help, optional
	Examples      []string // whole command lines; at least one
	Hidden        bool     // left out of the list of commands
	// Wraps ends flag parsing at the first argument, for a command whose
	// arguments are another program's command line.
	Wraps bool
	// Refused gives the reason for each flag that users of a like program may
	// bring, and that the command does not declare.
	Refused map[string]string
	// Setup declares the flags and returns the body. Every command has -json
	// and -help already. A `quoted` word in a flag's usage names its value.
	Setup func(*pflag.FlagSet) func(*Call) error
}

// A Program is a set of commands.
type Program struct {
	Name    string
	Summary string
	// Default names the command that runs when the line starts with a flag or
	// a file instead of a command.
	Default  string
	Commands []Command

	sole bool // the program is its only command, and has that name
}

// Alone returns the program that is nothing but the command.
func Alone(command Command) *Program {
	return &Program{Name: command.Name, Commands: []Command{command}, sole: true}
}

// Version is that of the module which the program was built from.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// invocation is what is typed to run a command.
func (p *Program) invocation(command *Command) string {
	if p.sole {
		return p.Name
	}
	return p.Name + " " + command.Name
}

// Main runs the program on the process's arguments and exits. The first
// Ctrl-C cancels the call's context; a second one ends the process at once.
func (p *Program) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(p.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// Run carries out one command line. It returns 0 on success, 1 on failure and
// 2 on wrong usage.
func (p *Program) Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	call := &Call{Context: ctx, Stdin: stdin, Stdout: stdout, Stderr: stderr, program: p.Name, helpTopic: p.Name}
	slog.SetDefault(slog.New(noteHandler{call: call}))
	err := p.dispatch(call, args)
	if err == nil {
		err = call.writeErr
	}
	var usage usageError
	var status ExitStatus
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case errors.As(err, &usage):
		call.Notef("%v\nRun '%s -help' for usage.", err, call.helpTopic)
		return 2
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		call.Notef("interrupted")
	default:
		call.Notef("%v", err)
	}
	return 1
}

func (p *Program) dispatch(call *Call, args []string) error {
	switch {
	case p.sole && len(args) > 0 && (args[0] == "-version" || args[0] == "--version"):
		call.Printf("%s, of nnc %s\n", p.Name, Version())
		return nil
	case p.sole:
		return p.execute(call, &p.Commands[0], args)
	case len(args) == 0:
		_, _ = io.WriteString(call.Stderr, p.overview(""))
		return ExitStatus(2)
	case args[0] == "help" && len(args) > 1:
		args = append(slices.Clone(args[1:]), "-help")
	case args[0] == "help" || isHelp(args[0]):
		call.Printf("%s", p.overview(""))
		return nil
	case args[0] == "-version" || args[0] == "--version":
		args = append([]string{"version"}, args[1:]...)
	}
	if members := p.members(args[0]); len(members) > 0 {
		call.helpTopic += " " + args[0]
		switch {
		case len(args) == 1:
			return Usagef("%s needs one of: %s", args[0], strings.Join(members, ", "))
		case isHelp(args[1]):
			call.Printf("%s", p.overview(args[0]+" "))
			return nil
		case !slices.Contains(members, args[1]):
			return Usagef("unknown command %q%s", args[0]+" "+args[1], suggest.Hint(args[1], members))
		}
		return p.execute(call, p.find(args[0]+" "+args[1]), args[2:])
	}
	if command := p.find(args[0]); command != nil {
		return p.execute(call, command, args[1:])
	}
	if p.Default != "" && (strings.HasPrefix(args[0], "-") || looksLikeFile(args[0])) {
		return p.execute(call, p.find(p.Default), args)
	}
	return Usagef("unknown command %q%s", args[0], suggest.Hint(args[0], p.firstWords()))
}

func (p *Program) execute(call *Call, command *Command, args []string) error {
	call.helpTopic = p.invocation(command)
	call.Flags = pflag.NewFlagSet(command.Name, pflag.ContinueOnError)
	body := command.Setup(call.Flags)
	call.Flags.BoolVar(&call.JSON, "json", false, "print the result as one JSON object")
	err := call.parse(args, command)
	if errors.Is(err, pflag.ErrHelp) {
		call.Printf("%s", p.help(command, call.Flags))
		return nil
	}
	if err != nil {
		return err
	}
	if command.Name == p.Default && len(call.Args) > 1 && slices.Contains(p.firstWords(), call.Args[0]) {
		return Usagef("the command %q must come before its flags", call.Args[0])
	}
	if err := checkArgs(command, call.Args, call.Flags.Changed(command.InPlaceOfLast)); err != nil {
		return err
	}
	if err := call.recordFiles(); err != nil {
		return err
	}
	return body(call)
}

func (p *Program) find(name string) *Command {
	if i := slices.IndexFunc(p.Commands, func(c Command) bool { return c.Name == name }); i >= 0 {
		return &p.Commands[i]
	}
	return nil
}

func (p *Program) members(group string) (names []string) {
	for _, command := range p.Commands {
		if name, ok := strings.CutPrefix(command.Name, group+" "); ok {
			names = append(names, name)
		}
	}
	return names
}

func (p *Program) firstWords() (words []string) {
	for _, command := range p.Commands {
		words = append(words, strings.Fields(command.Name)[0])
	}
	return words
}

func looksLikeFile(arg string) bool {
	_, err := os.Stat(arg)
	return err == nil || strings.ContainsAny(arg, `./\:`)
}
