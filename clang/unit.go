package clang

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A unit is a command of a build, on its way to becoming a module of a corpus.
type unit struct {
	command
	file    string
	module  string
	tool    *tool
	job     job      // nil if the command compiles no C or C++ to an object
	resized bool     // it was not built for size
	dropped []string // the options that clang does not take
	problem error
}

// driverOutputs start the options that make the driver itself write or remove a file, or split the compilation.
var driverOutputs = []string{
	"-MJ", "--serialize-diagnostics", "-serialize-diagnostics", "-gen-cdb-fragment-path",
	"-save-temps", "--save-temps", "-fembed-bitcode", "-flto", "-fwhole-program-vtables",
}

// findJob asks the driver how it would compile the source for size.
func (u *unit) findJob(ctx context.Context) error {
	var args []string
	for i := 0; i < len(u.args); i++ {
		option := strings.TrimPrefix(strings.TrimPrefix(u.args[i], "/clang:"), "-clang:")
		at := slices.IndexFunc(driverOutputs, func(start string) bool { return strings.HasPrefix(option, start) })
		switch {
		case at < 0 && (option == "-Xclang" || option == "-mllvm") && i+1 < len(u.args):
			args = append(args, u.args[i], u.args[i+1])
			i++
		case at < 0:
			args = append(args, u.args[i])
		case at < slices.Index(driverOutputs, "-save-temps") && option == driverOutputs[at]:
			i++ // its path
		}
	}
	u.args, u.job = args, nil
	u.command = u.with("-w") // so that -Werror cannot make much of gcc's options
	p, err := u.ask(ctx)
	for err == nil && p.failure != nil && u.dropRefused(p.messages) {
		p, err = u.ask(ctx)
	}
	if err != nil {
		return err
	} else if p.failure != nil {
		return withDiagnostics(p.failure, p.messages)
	} else if p.object() == "" || len(p.optimisers()) == 0 {
		return nil
	}
	if !p.optimisers()[0].forSize() {
		u.resized = true
		if _, p, err = u.amend(ctx, p, "-Oz"); err != nil {
			return err
		}
	}
	// One command may compile several sources, and then has an entry for each.
	for _, j := range p.optimisers() {
		if u.job == nil || filepath.Clean(resolve(u.dir, j.source())) == u.file {
			u.job = j
		}
	}
	return nil
}

// An error with no place in a source is about the command line, and quotes an option, a value or both.
var (
	commandError = regexp.MustCompile(`(?m)^(?:[^\s:]+: )?error: (.*)$`)
	quotation    = regexp.MustCompile(`'([^']+)'`)
)

// dropRefused removes the options that clang's messages refuse, and reports whether there were any.
func (u *unit) dropRefused(messages string) bool {
	before := len(u.dropped)
	for _, line := range commandError.FindAllStringSubmatch(messages, -1) {
		message, _, _ := strings.Cut(line[1], "did you mean")
		for _, quoted := range quotation.FindAllStringSubmatch(message, -1) {
			at := slices.IndexFunc(u.args, func(arg string) bool {
				parts := strings.FieldsFunc(arg, func(r rune) bool { return r == '=' || r == ',' })
				return isTuning(arg) && (arg == quoted[1] || slices.Contains(parts[1:], quoted[1]))
			})
			if at >= 0 {
				end := at + 1
				if end < len(u.args) && u.isValue(u.args[end]) {
					end++
				}
				u.dropped = append(u.dropped, u.args[at])
				u.args = slices.Concat(u.args[:at], u.args[end:])
				break
			}
		}
	}
	return len(u.dropped) > before
}

// isValue reports whether a word that follows an option is neither another option nor a source.
func (u *unit) isValue(word string) bool {
	return !strings.HasPrefix(word, "-") && !isSource(word) && filepath.Clean(resolve(u.dir, word)) != u.file
}

// isTuning excludes the options without which the source would be another.
func isTuning(arg string) bool {
	return len(arg) > 1 && arg[0] == '-' && !strings.ContainsRune("DUI", rune(arg[1])) &&
		!strings.HasPrefix(arg, "--target")
}

// frontEndOutputs are the options with which -cc1 writes files or loads code that may. They take a value.
var frontEndOutputs = []string{
	"-o", "-dependency-file", "-dependency-dot", "-module-dependency-dir", "-header-include-file",
	"-diagnostic-log-file", "-serialize-diagnostic-file", "-split-dwarf-output", "-stack-usage-file",
	"-opt-record-file", "-coverage-notes-file", "-stats-file", "-fmodules-cache-path", "-fpass-plugin", "-load",
	"-add-plugin", "-mllvm", "--symbol-graph-dir",
}

// frontEndSwitches are the same, but have no value in the next word.
var frontEndSwitches = []string{
	"-emit-obj", "-S", "-ftime-trace", "-fmodule-output", "-fembed-bitcode", "-emit-symbol-graph", "-ftest-coverage",
}

// withoutOutputs returns the command that runs a -cc1 job, less all that it writes.
func (j job) withoutOutputs(dir string, env []string) command {
	c := command{driver: j[:1], dir: dir, env: env}
	for i := 1; i < len(j); i++ {
		switch name, _, joined := strings.Cut(j[i], "="); {
		case slices.Contains(frontEndOutputs, name) && !joined, strings.HasPrefix(name, "-plugin-arg-"):
			i++
		case !slices.Contains(frontEndOutputs, name) && !slices.Contains(frontEndSwitches, name):
			c.args = append(c.args, j[i])
		}
	}
	return c
}

// parse runs the front end alone, and returns the bitcode or clang's messages.
func (j job) parse(ctx context.Context, dir string, env []string) (bitcode []byte, messages string, err error) {
	scratch, remove, err := newScratch()
	if err != nil {
		return nil, "", err
	}
	defer remove()
	c := j.withoutOutputs(dir, env)
	if j.has("-fmodules-cache-path") {
		c = c.with("-fmodules-cache-path=" + scratch)
	}
	var diagnostics bytes.Buffer
	output := filepath.Join(scratch, "module.bc")
	compiler := c.with("-emit-llvm-bc", "-emit-llvm-uselists", "-disable-llvm-passes", "-o", output).process()
	compiler.Stderr = &diagnostics
	if err = run(ctx, compiler, nil); err == nil {
		bitcode, err = os.ReadFile(output)
	}
	return bitcode, diagnostics.String(), err
}

// extract returns the module's files by their extensions, having tried that they compile away from the build.
func (u *unit) extract(ctx context.Context) (map[string][]byte, error) {
	bitcode, messages, err := u.job.parse(ctx, u.dir, u.env)
	for err != nil && u.dropRefused(messages) {
		if err := u.findJob(ctx); err != nil {
			return nil, err
		} else if u.job == nil {
			return nil, errors.New("clang does not take its options")
		}
		bitcode, messages, err = u.job.parse(ctx, u.dir, u.env)
	}
	if err != nil {
		return nil, withDiagnostics(err, messages)
	}
	args := codeOptions(u.job[1:])
	object, err := compileBitcode(ctx, u.tool, args, moduleFiles{bitcode: bitcode}, nil)
	if err != nil {
		return nil, err
	}
	if _, err := elf.NewFile(bytes.NewReader(object)); err != nil {
		return nil, fmt.Errorf("its object is not ELF: %w", err)
	}
	return map[string][]byte{".bc": bitcode, ".cmd": []byte(strings.Join(args, "\x00") + "\x00")}, nil
}
