package clang

import (
	"context"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A Compilation is a clang command that can be advised. It turns one source into one object, or it links with LTO.
type Compilation struct {
	command
	plan
	optimiser job // under LTO, the linker
	isLink    bool
	tool      *tool
	streams   streamFinder
}

// Prepare asks clang's driver what a command line does; wrappers such as env and ccache may come first. It returns nil
// for one that should be run as it is: other compilers, preprocessing, plain linking, compiling for LTO, anything that
// reads or writes a pipe or a device, -O0, and unless anyLevel is set, all but -Os and -Oz.
func Prepare(ctx context.Context, command []string, anyLevel bool) (*Compilation, error) {
	if newStreamFinder(".").inArguments(command[1:], 0) {
		return nil, nil // even the question would use it up
	}
	c := &Compilation{}
	var err error
	if c.command, err = findDriver(ctx, command); err != nil || c.driver == nil {
		return nil, err
	}
	if c.plan, err = c.ask(ctx); err != nil {
		return nil, err
	}
	optimisers := c.optimisers()
	if c.failure != nil && len(c.driver) == 1 && c.messages == "" {
		_, err := findTool(ctx, c.driver[0]) // which says why, if it is no working clang
		return nil, err
	} else if c.linker() != nil {
		if ok, err := c.prepareLink(ctx, anyLevel); !ok {
			return nil, err
		}
		return c, nil
	} else if c.object() == "" || len(optimisers) == 0 {
		return nil, nil
	}
	c.optimiser = optimisers[0]
	c.streams = newStreamFinder(c.workingDirs()...)
	if c.optimiser.level() == "0" || !c.optimiser.forSize() && !anyLevel || !c.isRepeatable() {
		return nil, nil
	}
	switch {
	case c.has("-flto"): // the link is advised instead
	case len(optimisers) > 1:
		slog.Info("a command that compiles several sources is not advised; compile them one by one")
	case c.has("-fembed-bitcode") && !slices.Contains(c.optimiser, "-fembed-bitcode=off"):
		c.decline("nnc's options would be embedded with its bitcode")
	case c.has("-gcodeview") && c.has("-debug-info-kind") && !c.has("-gno-codeview-command-line"):
		c.decline("CodeView would record nnc's options; -gno-codeview-command-line stops that")
	default:
		if c.tool, err = probeDriver(ctx, c.withoutCache().driver, c.optimiser[0]); err != nil {
			return nil, err
		}
		return c, nil
	}
	return nil, nil
}

func (c *Compilation) decline(reason string) {
	slog.Info(c.optimiser.source() + " is not advised: " + reason)
}

// findDriver splits a command after the shortest start that answers to --version as clang does. It has no driver if
// there is none. Only a word that could name a compiler ends a start, so most commands are never tried.
func findDriver(ctx context.Context, words []string) (command, error) {
	path, err := exec.LookPath(words[0])
	if err != nil {
		return command{}, err
	}
	for i, word := range words {
		var version string
		if i == 0 {
			version, err = remember("version 1"+identity(path), func() (string, error) {
				return versionOf(ctx, words[:1])
			})
		} else if couldBeCompiler(word) {
			version, err = versionOf(ctx, words[:i+1])
		}
		if err != nil || version != "" {
			return command{driver: words[:i+1], args: words[i+1:]}, err
		}
	}
	return command{}, nil
}

// couldBeCompiler goes by the name too, because a wrapper may change the folder or PATH.
func couldBeCompiler(word string) bool {
	_, err := exec.LookPath(word)
	return err == nil ||
		strings.Contains(filepath.Base(word), "clang") && !strings.HasPrefix(word, "-") && !isSource(word)
}

// workingDirs lists the folders that the jobs' paths may be relative to. Only its debug information tells of a
// wrapper that changes folder.
func (c *Compilation) workingDirs() []string {
	dirs := []string{"."}
	for _, option := range []string{"-working-directory", "-fdebug-compilation-dir", "-fcoverage-compilation-dir"} {
		if dir := c.optimiser.value(option); dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// isRepeatable reports whether running the command again does no more than replace what it wrote.
func (c *Compilation) isRepeatable() bool {
	appends := c.has("-header-include-file", "-diagnostic-log-file", "-stats-file-append")
	appends = appends || slices.ContainsFunc(c.args, func(arg string) bool {
		return strings.HasPrefix(arg, "-fproc-stat-report=")
	})
	if appends || c.has("-enable-ml-inliner", "--enable-ml-inliner") || c.object() == "-" {
		return false
	}
	if info, err := os.Stat(c.object()); err == nil && !info.Mode().IsRegular() {
		return false
	}
	if info, err := os.Lstat(c.object()); err == nil && c.has("-fno-temp-file") && isLink(info) {
		return false // clang writes through the link, and would remove it if an advised attempt failed
	}
	return !slices.ContainsFunc(c.jobs, func(j job) bool { return j.source() == "-" || c.streams.inWords(j[1:]) })
}

func isLink(info fs.FileInfo) bool {
	return info.Mode()&fs.ModeSymlink != 0 || info.Sys().(*syscall.Stat_t).Nlink > 1
}

// hasSideOutputs reports whether anything but the object may depend on the inlining.
func (c *Compilation) hasSideOutputs() bool {
	isRemark := func(word string) bool { return strings.HasPrefix(word, "-Rpass") }
	return len(c.jobs) > 1 || slices.ContainsFunc(c.optimiser, isRemark) || c.has(
		"-split-dwarf-output", "-stack-usage-file", "-opt-record-file", "-coverage-notes-file",
		"-serialize-diagnostic-file", "-ftime-trace", "-stats-file", "-fverify-debuginfo-preserve-export",
		"-mllvm", "-load", "-fpass-plugin")
}

// disguise returns the options that keep nnc's own out of what the driver records of its command line.
func (c *Compilation) disguise(scratch string) []string {
	options := []string{"-fno-crash-diagnostics"}
	// A cache refuses -MJ, so it is added there only to override the command's own.
	hasMJ := slices.ContainsFunc(expand(c.args, ".", 0), func(arg string) bool { return strings.HasPrefix(arg, "-MJ") })
	if hasMJ || !c.hasCache() {
		options = append(options, "-MJ"+filepath.Join(scratch, "command.json"))
	}
	for _, record := range [][2]string{
		{"-dwarf-debug-flags", "-gno-record-command-line"}, {"-record-command-line", "-fno-record-command-line"},
	} {
		if line := c.optimiser.value(record[0]); line != "" {
			options = append(options, record[1], "-Xclang", record[0], "-Xclang", strings.Replace(line, " -###", "", 1))
		}
	}
	return options
}
