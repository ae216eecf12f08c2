package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/cname"
	"github.com/nnc/nnc/internal/suggest"
)

func init() {
	register(cli.Command{
		Name:    "debug",
		Args:    "MODEL [GDB_ARGS...]",
		Summary: "Run a model under GDB, stopped at a node",
		Details: `The model is compiled with -g, and runs on one thread unless -threads says otherwise.
Inputs that are not given are generated. Without -break it stops at the first instruction.
Arguments after -- go to GDB.`,
		Examples: []string{
			"nnc debug resnet18.onnx -break /layer1/layer1.0/relu/Relu",
			"nnc debug m.onnx -break conv1 -- -batch -ex backtrace",
		},
		Setup: setUpDebug,
	})
}

// underDebugger is set in the environment of the copy of this command that GDB runs.
const underDebugger = "NNC_UNDER_GDB"

func setUpDebug(flags *pflag.FlagSet) func(*cli.Call) error {
	nodes := flags.StringArray("break", nil, "stop in the kernel that computes `NODE`")
	modelFlags := registerModelFlags(flags)
	inputFlags := modelFlags.inputs
	return func(call *cli.Call) error {
		if *modelFlags.backend != "cpu" {
			return cli.Usagef("only compiled code can be debugged, not -backend=%s", *modelFlags.backend)
		}
		gdb, err := exec.LookPath("gdb")
		if err != nil {
			return fmt.Errorf("install GDB: %w", err)
		}
		if modelFlags.Options.Debug = true; !flags.Changed("threads") {
			modelFlags.Options.Threads = 1
		}
		isInside := os.Getenv(underDebugger) != ""
		var computed []string
		// Compiling before GDB starts shows progress and mistakes as usual, and leaves the kernels in the cache.
		err = modelFlags.withModel(call, call.Args[0], func(model *compiler.Model) error {
			shapes, err := inputFlags.settle(call, model, modelFlags)
			if err != nil {
				return err
			}
			plan, inputs, err := prepare(call, model, shapes, 0)
			if err != nil {
				return err
			}
			if isInside {
				_, err = model.Run(call.Context, inputs...)
				return err
			}
			computed = plan.Nodes
			return checkBreakpoints(*nodes, computed)
		})
		if err != nil || isInside {
			return err
		}
		return becomeGDB(gdb, *nodes, cname.Distinct(slices.Concat(computed, *nodes)), call.Args[1:])
	}
}

func checkBreakpoints(nodes, computed []string) error {
	for _, node := range nodes {
		if computed != nil && !slices.Contains(computed, node) {
			return fmt.Errorf("no kernel computes a node named %q%s "+
				"(a constant, or a node that only views a tensor, has none)", node, suggest.Hint(node, computed))
		}
	}
	return nil
}

// becomeGDB replaces this process, so that the terminal's signals are GDB's alone.
func becomeGDB(gdb string, nodes []string, functions map[string]string, extra []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// Go's scheduler sends SIGURG all the time, and its threads come and go.
	commands := []string{
		"handle SIGURG nostop noprint pass", "set print thread-events off", "set breakpoint pending on",
	}
	for _, node := range nodes {
		commands = append(commands, "break "+functions[node])
	}
	if len(nodes) == 0 {
		commands = append(commands, "break nnc_step")
	}
	args := []string{gdb, "-q", "-iex", "set auto-load python-scripts off"}
	for _, command := range append(commands, "run") {
		args = append(args, "-ex", command)
	}
	line := slices.Concat(args, extra, []string{"--args", self}, os.Args[1:])
	return syscall.Exec(gdb, line, append(os.Environ(), underDebugger+"=1"))
}
