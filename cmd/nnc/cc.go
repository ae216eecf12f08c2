package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/clang"
	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/flags/advisorflags"
	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/policies"
)

func init() {
	register(cli.Command{
		Name:    "cc",
		Args:    "COMPILER ARGS...",
		Summary: "Run stock clang with its inlining advised, for smaller code",
		Details: "It is a launcher, like ccache. It advises commands that compile one source at -Os or -Oz " +
			"with clang 17 or later, also behind wrappers such as ccache and env, and links with LTO under lld. " +
			"It runs all others as they are.",
		Examples: []string{
			"nnc cc clang++ -Oz -c app.cc -o app.o",
			`cmake -B build -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_CXX_COMPILER=clang++ ` +
				`"-DCMAKE_CXX_COMPILER_LAUNCHER=nnc;cc"`,
			`make CC="nnc cc -advisor=development -trained-model=$PWD/policy clang" CFLAGS=-Oz`,
		},
		Wraps: true,
		Setup: setUpCC,
	})
}

func setUpCC(flags *pflag.FlagSet) func(*cli.Call) error {
	var choice advisorflags.Flags
	choice.Register(flags, "release")
	flags.StringVar(&choice.Mode, "enable-ml-inliner", "release", "LLVM's spelling of -advisor (`mode`)")
	for _, alias := range []string{"ml-inliner-trained-model", "ml-inliner-model-under-training"} {
		flags.StringVar(&choice.TrainedModel, alias, "", "LLVM's spelling of -trained-model (`policy`)")
	}
	search := flags.Uint16("search", 1,
		"try `N` objects beside the policy's, the heuristic's first, and keep the smallest; 0 keeps the policy's")
	anyLevel := flags.Bool("any-level", false, "advise -O1, -O2 and -O3 builds too; the aim is still size")
	return func(call *cli.Call) (err error) {
		if err := choice.Check(); err != nil {
			return err
		}
		if choice.Mode == "default" && choice.Replay == "" && *search < 2 {
			return replaceProcess(call.Args)
		}
		compilation, err := clang.Prepare(call.Context, call.Args, *anyLevel)
		if err != nil {
			// A build that wants only smaller code can go on without advice.
			_, missing := errors.AsType[*exec.Error](err)
			if missing || choice.Mode == "development" || call.Context.Err() != nil {
				return err
			}
			slog.Warn(err.Error())
		}
		if compilation == nil {
			return replaceProcess(call.Args)
		}
		options := clang.Options{
			TrainingLog: choice.TrainingLog, Search: int(*search), Stdout: call.Stdout, Stderr: call.Stderr,
		}
		if choice.Mode == "release" || advisorflags.Word(choice.TrainedModel) == advisorflags.Release {
			if options.Policy, err = policies.Policy(policies.Clang); err != nil {
				return err
			}
		} else if choice.TrainedModel != "" {
			var closePolicy func() error
			advised := advisorflags.Compiler{Schemas: clang.Schemas()}
			if options.Policy, closePolicy, err = choice.Runner.Load(choice.TrainedModel, advised); err != nil {
				return err
			}
			defer func() { _ = closePolicy() }() // the object is made by then
		}
		if choice.Replay != "" {
			if options.Replay, err = advisor.ReadReplay(choice.Replay); err != nil {
				return err
			}
		}
		options.Identity = adviceIdentity(choice)
		status, err := compilation.Run(call.Context, options)
		if err == nil && status != 0 {
			return cli.ExitStatus(status)
		}
		return err
	}
}

// adviceIdentity changes with the flags, with the files that they name, and with this program and its built-in policy.
func adviceIdentity(choice advisorflags.Flags) string {
	program, _ := os.Executable()
	info, err := os.Stat(program)
	if err != nil {
		return ""
	}
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, choice.Mode, choice.TrainedModel, info.Size(), info.ModTime().UnixNano())
	files := []string{choice.Replay}
	if choice.TrainedModel != "" {
		files = append(files, policyfile.Files(choice.TrainedModel)...)
	}
	for _, path := range files {
		data, _ := os.ReadFile(path)
		_, _ = fmt.Fprintf(hash, "%x\n", sha256.Sum256(data))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// replaceProcess becomes the command, so that its signals, descriptors and status are all its own.
func replaceProcess(command []string) error {
	path, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	return &os.PathError{Op: "run", Path: path, Err: syscall.Exec(path, command, os.Environ())}
}
