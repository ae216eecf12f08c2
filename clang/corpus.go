package clang

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nnc/nnc/internal/jsonfile"
	"github.com/nnc/nnc/internal/outfile"
)

const (
	descriptionFile = "corpus_description.json"
	corpusVersion   = 1
	indexExtension  = ".thinlto.bc"
)

// A description is ml-compiler-opt's corpus_description.json, with three fields of our own. Each module
// has NAME.bc, its bitcode before optimisation, and NAME.cmd, its -cc1 arguments separated by NULs.
// In a ThinLTO corpus the bitcode has its imports already, and NAME.thinlto.bc is its part of the index.
type description struct {
	Modules    []string `json:"modules"`
	HasThinLTO bool     `json:"has_thinlto"`
	Command    []string `json:"global_command_override,omitempty"`

	Format       int    `json:"nnc_format,omitempty"`
	Clang        string `json:"nnc_clang,omitempty"`
	ClangVersion string `json:"nnc_clang_version,omitempty"`
}

// IsCorpus reports whether path is the folder of a clang corpus.
func IsCorpus(path string) bool {
	_, err := os.Stat(filepath.Join(path, descriptionFile))
	return err == nil
}

// A corpus is the modules of one program.
type corpus struct {
	description
	dir  string
	tool *tool
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := jsonfile.Decode(data, into); err != nil {
		return fmt.Errorf("%s is damaged or is another kind of file: %w", path, err)
	}
	return nil
}

// openCorpus uses the given clang, or else the one that made the corpus.
func openCorpus(ctx context.Context, dir, compiler string) (*corpus, error) {
	c, path := &corpus{dir: dir}, filepath.Join(dir, descriptionFile)
	switch err := readJSON(path, &c.description); {
	case c.Format > corpusVersion: // its other fields may not have decoded
		return nil, fmt.Errorf("%s has format version %d, and this nnc reads up to %d: use a newer nnc",
			path, c.Format, corpusVersion)
	case err != nil:
		return nil, err
	case len(c.Modules) == 0:
		return nil, fmt.Errorf("%s lists no modules", path)
	}
	if compiler == "" && c.bringsOwnCompiler() {
		return nil, fmt.Errorf("%s names %s as its clang, and nnc runs no program of a corpus's; name one with -cc",
			path, c.Clang)
	}
	for _, module := range c.Modules {
		if !filepath.IsLocal(module) {
			return nil, fmt.Errorf("%s lists %s, which is outside the corpus", path, module)
		}
		for _, extension := range c.extensions() {
			if _, err := os.Stat(c.file(module, extension)); err != nil {
				return nil, fmt.Errorf("%s lists a module that is missing: %w", path, err)
			}
		}
	}
	var err error
	if c.tool, err = findClang(ctx, cmp.Or(compiler, c.Clang, "clang")); err != nil {
		return nil, fmt.Errorf("corpus %s needs a clang, which -cc can name: %w", dir, err)
	}
	if c.ClangVersion != "" && c.ClangVersion != c.tool.Version {
		slog.Warn(fmt.Sprintf("corpus %s was made by %s, but is being compiled by %s",
			dir, c.ClangVersion, c.tool.Version))
	}
	return c, nil
}

func (c *corpus) bringsOwnCompiler() bool {
	if !filepath.IsAbs(c.Clang) {
		return strings.Contains(c.Clang, "/")
	}
	dir, _ := outfile.Resolve(c.dir)
	program, _ := outfile.Resolve(c.Clang)
	return strings.HasPrefix(program, dir+"/")
}

func (c *corpus) file(module, extension string) string { return filepath.Join(c.dir, module+extension) }

// extensions lists those of the files that every module has.
func (c *corpus) extensions() []string {
	if c.HasThinLTO {
		return []string{".bc", indexExtension}
	}
	return []string{".bc"}
}

// Files lists what a copy of the environment's nth corpus needs, by the paths within its folder.
func (e *environment) Files(n int) (dir string, names []string) {
	c := e.programs[n].corpus
	for _, module := range c.Modules {
		for _, extension := range c.extensions() {
			names = append(names, module+extension)
		}
		if _, err := os.Stat(c.file(module, ".cmd")); err == nil {
			names = append(names, module+".cmd")
		}
	}
	return c.dir, append(names, descriptionFile)
}

// arguments returns the options with which a module is compiled.
func (c *corpus) arguments(module string) ([]string, error) {
	if len(c.Command) > 0 && c.Command[0] != "-cc1" {
		return append(confine(c.Command), "-c"), nil
	}
	stored := c.Command
	if len(stored) == 0 {
		data, err := os.ReadFile(c.file(module, ".cmd"))
		if err != nil {
			return nil, err
		}
		stored = strings.Split(string(data), "\x00")
	}
	return codeOptions(stored), nil
}

// moduleFiles holds a module's bitcode, and its index under ThinLTO.
type moduleFiles struct{ bitcode, index []byte }

func (c *corpus) inputs(module string) (args []string, files moduleFiles, err error) {
	if args, err = c.arguments(module); err == nil {
		files.bitcode, err = os.ReadFile(c.file(module, ".bc"))
	}
	if err == nil && c.HasThinLTO {
		files.index, err = os.ReadFile(c.file(module, indexExtension))
	}
	return args, files, err
}

// compile returns a module's object, advised in talk unless that is nil.
func (c *corpus) compile(ctx context.Context, module string, talk *conversation) ([]byte, error) {
	args, files, err := c.inputs(module)
	if err != nil {
		return nil, err
	}
	object, err := compileBitcode(ctx, c.tool, args, files, talk)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.file(module, ".bc"), err)
	}
	return object, nil
}

// compileBitcode runs clang in an empty folder and tells it of no path in the corpus, so that confined options can
// reach nothing else.
func compileBitcode(
	ctx context.Context,
	t *tool,
	args []string,
	files moduleFiles,
	talk *conversation,
) ([]byte, error) {
	dir, remove, err := newScratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	if files.index != nil {
		if err := os.WriteFile(filepath.Join(dir, "index"), files.index, 0o600); err != nil {
			return nil, err
		}
		args = append(slices.Clip(args), "-fthinlto-index=index", "-mllvm", "-thinlto-assume-merged")
	}
	args = slices.Concat(args, []string{"-w", "-x", "ir", "-", "-o", "-"})
	var object, diagnostics bytes.Buffer
	compiler := command{driver: []string{t.Path}, args: args, dir: dir, env: []string{"TMPDIR=" + dir}}.process()
	compiler.Stdin, compiler.Stdout, compiler.Stderr = bytes.NewReader(files.bitcode), &object, &diagnostics
	if talk == nil {
		err = run(ctx, compiler, nil)
	} else {
		err = talk.hold(ctx, compiler)
	}
	return object.Bytes(), withDiagnostics(err, diagnostics.String())
}

// withDiagnostics adds a tool's first error message to its exit status.
func withDiagnostics(err error, diagnostics string) error {
	if _, exited := errors.AsType[*exec.ExitError](err); !exited || diagnostics == "" {
		return err
	}
	lines := strings.Split(diagnostics, "\n")
	first := max(slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "error") }), 0)
	return fmt.Errorf("%w: %s", err, lines[first])
}
