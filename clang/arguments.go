package clang

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// An invocation is what matters here of a driver's command line.
type invocation struct {
	sources     []string
	output      string
	level       string // what follows the last -O
	makesObject bool   // from C or a relative, and by one run of the optimiser
	lto         bool
	sideOutputs bool // it writes further files that depend on the inlining
}

// takesValue lists the options whose separate value could be taken for a source or for another option.
var takesValue = []string{"-o", "-x", "-MF", "-MT", "-MQ", "-MJ", "-include", "-imacros", "-include-pch", "-I", "-D", "-U",
	"-isystem", "-iquote", "-idirafter", "-isysroot", "-Xclang", "-mllvm", "-Xassembler", "-Xpreprocessor", "-Xlinker", "-main-file-name"}

var sourceExtensions = []string{".c", ".i", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP", ".CC", ".ii", ".m", ".mm", ".bc", ".ll"}

func hasAnyPrefix(arg string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(arg, prefix) })
}

// expand replaces each @FILE, which is relative to dir, by the arguments in it. One that cannot be read
// stays, for the compiler to complain of.
func expand(args []string, dir string, depth int) (expanded []string) {
	const maxDepth = 4
	for _, arg := range args {
		if name, ok := strings.CutPrefix(arg, "@"); ok && depth < maxDepth {
			if text, err := os.ReadFile(resolve(dir, name)); err == nil {
				if words, err := shellquote.Split(strings.ReplaceAll(string(text), "\r\n", "\n")); err == nil {
					expanded = append(expanded, expand(words, dir, depth+1)...)
					continue
				}
			}
		}
		expanded = append(expanded, arg)
	}
	return expanded
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func parseInvocation(args []string) invocation {
	inv := invocation{level: "0"}
	compiles, stopsEarly, language := false, false, "none"
	for i := 0; i < len(args); i++ {
		arg, value := args[i], ""
		if slices.Contains(takesValue, arg) && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch {
		case arg == "-c":
			compiles = true
		case slices.Contains([]string{"-", "-E", "-S", "-M", "-MM", "-###", "-fsyntax-only", "-emit-llvm", "--precompile", "--analyze"}, arg),
			hasAnyPrefix(value, "-emit-pch", "-enable-ml-inliner"), strings.HasPrefix(arg, "@"):
			stopsEarly = true
		case strings.HasPrefix(arg, "-o") && !strings.HasPrefix(arg, "-obj"):
			inv.output = arg[2:] + value
		case strings.HasPrefix(arg, "-x"):
			language = arg[2:] + value
		case strings.HasPrefix(arg, "-O") && !strings.HasPrefix(arg, "-ObjC"):
			inv.level = arg[2:]
		case arg == "-flto", strings.HasPrefix(arg, "-flto="), arg == "-fno-lto":
			inv.lto = arg != "-fno-lto"
		case hasAnyPrefix(arg, "-gsplit-dwarf", "-fstack-usage", "-fsave-optimization-record", "-foptimization-record", "-save-temps", "--save-temps"):
			inv.sideOutputs = true
		case strings.HasPrefix(arg, "-"):
		case slices.Contains([]string{"c", "c++", "objective-c", "objective-c++", "ir"}, language),
			language == "none" && slices.Contains(sourceExtensions, filepath.Ext(arg)):
			inv.sources = append(inv.sources, arg)
		}
	}
	inv.makesObject = compiles && !stopsEarly && len(inv.sources) > 0
	if inv.output == "" && len(inv.sources) == 1 {
		inv.output = strings.TrimSuffix(filepath.Base(inv.sources[0]), filepath.Ext(inv.sources[0])) + ".o"
	}
	return inv
}

func (inv invocation) forSize() bool { return inv.level == "s" || inv.level == "z" }
