package glow

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxTextBytes = 1 << 30

// readFile refuses a file of more than limit bytes without reading it all. The file may be a pipe.
func readFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	tooLarge := fmt.Errorf("%s has more than %d bytes", path, limit)
	if info, err := file.Stat(); err == nil && info.Size() > int64(limit) {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, tooLarge
	}
	return data, err
}

func readText(path string) (string, error) {
	data, err := readFile(path, maxTextBytes)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%s is not text in UTF-8, or in UTF-16 with a byte-order mark", path)
	}
	return string(data), nil
}

// splitLines returns the lines that are not blank, without the spaces around them.
func splitLines(text string) (lines []string) {
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func readLines(path string) ([]string, error) {
	text, err := readText(path)
	lines := splitLines(text)
	if err == nil && len(lines) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	return lines, err
}

// ReadImageList returns the paths in a file that has one on each line.
func ReadImageList(list string) ([]string, error) {
	return readPaths(list, func(line string) string { return strings.Trim(line, `"`) })
}

// readPaths checks that the files exist, so that a slip in the last line does not end a long run.
func readPaths(list string, pathOf func(line string) string) ([]string, error) {
	lines, err := readLines(list)
	var paths []string
	for _, line := range lines {
		if strings.TrimFunc(line, isSeparator) == "" { // a spreadsheet's empty row
			continue
		}
		path := pathOf(line)
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			return nil, fmt.Errorf("%s lists %.200q, which is not a file", list, path)
		}
		paths = append(paths, path)
	}
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("%s lists no files", list)
	}
	return paths, err
}

// ListFolder returns a folder's files in order of name, except those that desktops leave there.
func ListFolder(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		path := strings.TrimSuffix(dir, "/") + string(filepath.Separator) + entry.Name()
		isLitter := strings.HasPrefix(entry.Name(), ".") ||
			slices.Contains([]string{"Thumbs.db", "desktop.ini"}, entry.Name())
		if info, err := os.Stat(path); !isLitter && (err != nil || info.Mode().IsRegular()) {
			paths = append(paths, path)
		}
	}
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("the folder %s has no files", dir)
	}
	return paths, err
}
