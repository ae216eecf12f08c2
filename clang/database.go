package clang

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// An entry of compile_commands.json.
type entry struct {
	Directory string   `json:"directory"`
	File      string   `json:"file"`
	Command   string   `json:"command"`
	Arguments []string `json:"arguments"`
}

var sourceExtensions = []string{
	".c", ".i", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP", ".CC", ".ii", ".m", ".mm", ".bc", ".ll",
}

func isSource(path string) bool { return slices.Contains(sourceExtensions, filepath.Ext(path)) }

// readDatabase returns a unit for each entry, with its command as the build has it, less launchers.
func readDatabase(database string) (units []*unit, err error) {
	if info, err := os.Stat(database); err == nil && info.IsDir() {
		database = filepath.Join(database, "compile_commands.json")
	}
	var entries []entry
	if err := readJSON(database, &entries); err != nil {
		return nil, err
	}
	home, err := filepath.Abs(filepath.Dir(database))
	if err != nil {
		return nil, err
	}
	for i, e := range entries {
		if len(e.Arguments) == 0 {
			if e.Arguments, err = shellquote.Split(e.Command); err != nil {
				return nil, fmt.Errorf("%s: the command for %s: %w", database, e.File, err)
			}
		}
		words, env := withoutLaunchers(e.Arguments)
		if len(words) == 0 || e.File == "" {
			return nil, fmt.Errorf(`%s: entry %d needs a "file", and a "command" or "arguments"`, database, i+1)
		}
		dir, compiler := filepath.Clean(resolve(home, e.Directory)), words[0]
		if strings.Contains(compiler, "/") {
			compiler = resolve(dir, compiler)
		}
		units = append(units, &unit{
			file:    filepath.Clean(resolve(dir, e.File)),
			command: command{driver: []string{compiler}, args: expand(words[1:], dir, 0), dir: dir, env: env},
		})
	}
	return units, nil
}

// withoutLaunchers drops ccache, `nnc cc` and the like from a command, and returns the variables that they set.
func withoutLaunchers(words []string) (command, env []string) {
	for len(words) > 1 {
		switch name := filepath.Base(words[0]); {
		case strings.Contains(words[0], "=") && !strings.Contains(strings.Split(words[0], "=")[0], "/"):
			env, words = append(env, words[0]), words[1:]
		case slices.Contains([]string{"ccache", "sccache", "distcc", "icecc", "env"}, name):
			words = words[1:]
		case name == "nnc" && len(words) > 2:
			at := slices.IndexFunc(words[2:], func(word string) bool {
				_, err := exec.LookPath(word)
				return err == nil
			})
			if at < 0 {
				return words, env
			}
			words = words[2+at:]
		default:
			return words, env
		}
	}
	return words, env
}
