package outfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// maxLinks is the kernel's limit.
const maxLinks = 40

// Resolve returns the absolute path without links at which a file is, or would be made.
// Unlike [filepath.EvalSymlinks], it follows a link to what is not there yet.
func Resolve(path string) (string, error) {
	if _, err := os.Stat(path); err != nil && (path == "" || !errors.Is(err, fs.ErrNotExist)) {
		return "", err
	}
	if !filepath.IsAbs(path) {
		working, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = working + "/" + path // not cleaned, since .. after a link leaves the link's target
	}
	real, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(real, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil || len(rest) == 0 && isDescriptor(next) {
			real = next
			continue
		}
		if links++; links > maxLinks {
			return "", &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		if filepath.IsAbs(target) {
			real = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return real, nil
}

// A descriptor's link, which is where /dev/stdout leads, stands for an open file and not for the name that it shows.
var descriptorLink = regexp.MustCompile(`^/proc/(\d+)(?:/task/\d+)?/fd/(\d+)$`)

func isDescriptor(real string) bool { return descriptorLink.MatchString(real) }

func ownDescriptor(real string) (number int, ours bool) {
	match := descriptorLink.FindStringSubmatch(real)
	if self, _ := os.Readlink("/proc/self"); match == nil || match[1] != self {
		return 0, false
	}
	number, err := strconv.Atoi(match[2])
	return number, err == nil
}
