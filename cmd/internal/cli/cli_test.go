package cli

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
)

func echo(flags *pflag.FlagSet) func(*Call) error {
	count := flags.Int("count", 1, "repeat `N` times")
	output := flags.StringP("output", "o", "", "write to `DIR`")
	mode := Choice(flags, "mode", "how", "speed", "size")
	return func(c *Call) error {
		switch c.Args[0] {
		case "fail":
			return errors.New("it failed")
		case "status":
			return ExitStatus(7)
		}
		return c.Result(map[string]int{"count": *count}, func() {
			c.Printf("%d %q %s %q", *count, *output, *mode, c.Args)
		})
	}
}

var program = Program{Name: "p", Default: "make", Commands: []Command{
	{Name: "make", Args: "FILE", Examples: []string{"p a.txt"}, Setup: echo},
	{Name: "wrap", Args: "TOOL ARGS...", Wraps: true, Setup: echo},
	{Name: "policy show", Args: "A [B]", Setup: echo},
}}

func TestCommandLines(t *testing.T) {
	for _, test := range []struct {
		line   string
		status int
		want   string
	}{
		{"make -count=2 --mode size a -o d", 0, `2 "d" size ["a"]`},
		{"--count 3 a.txt -output=x=y", 0, `3 "x=y" speed ["a.txt"]`},
		{"make -count -4 -- -a", 0, `-4 "" speed ["-a"]`},
		{"a.txt -json", 0, `{"count":1}`},
		{"wrap -count=2 cc -o x --help", 0, `2 "" speed ["cc" "-o" "x" "--help"]`},
		{"policy show a", 0, `["a"]`},
		{"help make", 0, "p a.txt"},
		{"make -h", 0, "-count=N"},
		{"policy -help", 0, "policy show"},
		{"--help", 0, "wrap"},
		{"make fail", 1, "p: it failed"},
		{"make status", 7, ""},
		{"", 2, "Usage"},
		{"mkae a", 2, `did you mean "make"?`},
		{"policy", 2, "needs one of: show"},
		{"policy shwo", 2, `did you mean "show"?`},
		{"make a -cuont=1", 2, `did you mean "-count"?`},
		{"make a -mode=sped", 2, `did you mean "speed"?`},
		{"make a -count=x", 2, "-count=x: want a whole number"},
		{"make a -o -json", 2, "-o needs a value"},
		{"make a -é", 2, "unknown flag -é"},
		{"make", 2, "make needs FILE"},
		{"policy show a b c", 2, `unexpected argument "c"`},
		{"-count=2 wrap cc", 2, "must come before its flags"},
	} {
		var stdout, stderr strings.Builder
		status := program.Run(context.Background(), strings.Fields(test.line), nil, &stdout, &stderr)
		assert.Equal(t, test.status, status, test.line)
		said, silent := &stdout, &stderr
		if status != 0 {
			said, silent = silent, said
		}
		assert.Contains(t, said.String(), test.want, test.line)
		assert.Empty(t, silent.String(), test.line)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestLostOutputFails(t *testing.T) {
	var stderr strings.Builder
	assert.Equal(t, 1, program.Run(context.Background(), []string{"a.txt"}, nil, fullDisk{}, &stderr))
	assert.Contains(t, stderr.String(), "disk full")
}
