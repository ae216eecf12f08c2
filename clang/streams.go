package clang

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path // not cleaned, since .. may follow a link
}

// A streamFinder recognises the files that a second compilation would not find as the first did: pipes, devices,
// and whatever this process was given open, which /dev/stdin and /dev/fd/N name.
type streamFinder struct {
	dirs []string // that a path may be relative to
	open []fs.FileInfo
	null fs.FileInfo
}

func newStreamFinder(dirs ...string) streamFinder {
	f := streamFinder{dirs: dirs}
	f.null, _ = os.Stat(os.DevNull)
	descriptors, _ := filepath.Glob("/dev/fd/*")
	for _, descriptor := range descriptors {
		if info, err := os.Stat(descriptor); err == nil {
			f.open = append(f.open, info)
		}
	}
	return f
}

func (f streamFinder) isStream(path string) bool {
	return slices.ContainsFunc(f.dirs, func(dir string) bool {
		info, err := os.Stat(resolve(dir, path))
		if err != nil || info.IsDir() || os.SameFile(info, f.null) {
			return false
		}
		isSame := func(open fs.FileInfo) bool { return os.SameFile(open, info) }
		return !info.Mode().IsRegular() || slices.ContainsFunc(f.open, isSame)
	})
}

// inWords reports whether a word, or the value in it, names a stream. It need not know which options take paths.
func (f streamFinder) inWords(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		for i, r := range word {
			if strings.ContainsRune("=,@", r) && f.isStream(word[i+1:]) {
				return true
			}
		}
		return f.isStream(word)
	})
}

const deepestResponseFile = 32 // which also ends a cycle

// inArguments is inWords for a driver's arguments, and follows response and configuration files. One that cannot be
// read counts as a stream, since a wrapper may lead the driver to it.
func (f streamFinder) inArguments(args []string, depth int) bool {
	if depth > deepestResponseFile || f.inWords(args) {
		return true
	}
	for i, arg := range args {
		name, isResponse := strings.CutPrefix(arg, "@")
		if config, joined := strings.CutPrefix(arg, "--config="); joined {
			name = config
		} else if !isResponse && (i == 0 || args[i-1] != "--config") {
			continue
		}
		found := false
		for _, dir := range f.dirs {
			path, inner := resolve(dir, name), f
			words, err := readArguments(path)
			if err != nil {
				continue
			}
			if found = true; !isResponse || len(f.dirs) > 1 { // under a configuration file, names are relative to it
				inner.dirs = []string{f.dirs[0], filepath.Dir(path)}
			}
			if inner.inArguments(words, depth+1) {
				return true
			}
		}
		if isResponse && !found {
			return true
		}
	}
	return false
}

// listedPaths returns all that could be a path in a dependency file, or in a list with a header on each line.
func listedPaths(list string) (paths []string) {
	text, _ := os.ReadFile(list)
	for line := range strings.Lines(string(text)) {
		paths = append(append(paths, strings.TrimSpace(line)), splitArguments(line)...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func readArguments(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(textunicode.BOMOverride(encoding.Nop.NewDecoder()), text)
	}
	return splitArguments(string(text)), err
}

// splitArguments follows gcc and clang. Unlike a shell, they let a backslash escape anything anywhere.
func splitArguments(text string) (words []string) {
	var word []byte
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			word = append(word, text[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 || c > unicode.MaxASCII || !unicode.IsSpace(rune(c)):
			word = append(word, c)
		case len(word) > 0:
			words, word = append(words, string(word)), nil
		}
	}
	if len(word) > 0 {
		words = append(words, string(word))
	}
	return words
}

// expand replaces each @FILE, which is relative to dir, by the arguments in it. One that cannot be read
// stays, for the compiler to complain of.
func expand(args []string, dir string, depth int) (expanded []string) {
	for _, arg := range args {
		if name, ok := strings.CutPrefix(arg, "@"); ok && depth < deepestResponseFile {
			if words, err := readArguments(resolve(dir, name)); err == nil {
				expanded = append(expanded, expand(words, dir, depth+1)...)
				continue
			}
		}
		expanded = append(expanded, arg)
	}
	return expanded
}
