package compileflags

import (
	"errors"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// size is a flag's count of bytes.
type size int

func (s *size) Type() string { return "size" }

func (s *size) String() string { return strconv.Itoa(int(*s)) }

func (s *size) Set(text string) error {
	const most = 1 << 50
	bytes, err := humanize.ParseBytes(strings.TrimSpace(text))
	// The library would drop the comma of 1,5MB, and read ten times too much.
	if err != nil || bytes == 0 || bytes > most || strings.Contains(text, ",") {
		return errors.New("want a positive size with no comma, such as 300000, 256KiB or 1.5MB")
	}
	*s = size(bytes)
	return nil
}
