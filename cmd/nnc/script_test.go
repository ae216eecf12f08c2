package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"

	"github.com/nnc/nnc/internal/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"nnc": main})
}

// scriptCommands extends testscript's language. Other test files may add to it
// from an init function.
var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	// status N PROGRAM ARGS... runs a program that must exit with status N.
	"status": func(ts *testscript.TestScript, _ bool, args []string) {
		got := 0
		var exit *exec.ExitError
		if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
			got = exit.ExitCode()
		} else {
			ts.Check(err)
		}
		if strconv.Itoa(got) != args[0] {
			ts.Fatalf("exit status %d, want %s", got, args[0])
		}
	},
	// isjson FILE|stdout requires exactly one JSON object.
	"isjson": func(ts *testscript.TestScript, _ bool, args []string) {
		var object map[string]any
		ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &object))
	},
}

// TestScripts runs testdata/script/*.txtar. They see the checkout as $ROOT and
// share the user's kernel cache. Those that use $DATA, the third-party test data, or
// that have a line "# needs: TOOL" are held to testenv's rules.
func TestScripts(t *testing.T) {
	scripts, err := filepath.Glob("testdata/script/*.txtar")
	assert.NoError(t, err)
	cache := testenv.CacheHome(t)
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(script)
			assert.NoError(t, err)
			variables := []string{"ROOT=" + testenv.Root(t), "XDG_CACHE_HOME=" + cache}
			if bytes.Contains(text, []byte("$DATA")) {
				variables = append(variables, "DATA="+testenv.Data(t))
			}
			for line := range strings.Lines(string(text)) {
				if tools, ok := strings.CutPrefix(line, "# needs:"); ok {
					testenv.Tool(t, strings.Fields(tools)...)
				}
			}
			testscript.Run(t, testscript.Params{
				Files: []string{script},
				Cmds:  scriptCommands,
				Setup: func(env *testscript.Env) error {
					env.Vars = append(env.Vars, variables...)
					return nil
				},
			})
		})
	}
}

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	for _, command := range program.Commands {
		var help strings.Builder
		args := append(strings.Fields(command.Name), "-help")
		assert.Zero(t, program.Run(t.Context(), args, nil, &help, &help), command.Name)
		assert.NotEmpty(t, command.Summary, command.Name)
		assert.Regexp(t, `Examples:\n  .*nnc `, help.String(), command.Name)
	}
}

// Flags are read from the left, so a wrong one fails before -help is reached.
func TestExamplesUseRealFlags(t *testing.T) {
	for _, command := range program.Commands {
		for _, example := range command.Examples {
			words, err := shellquote.Split(example)
			if assert.NoError(t, err) && words[0] == "nnc" && !command.Wraps && !slices.Contains(words, "--") {
				var help strings.Builder
				assert.Zero(t, program.Run(t.Context(), append(words[1:], "-help"), nil, &help, &help), example)
			}
		}
	}
}
