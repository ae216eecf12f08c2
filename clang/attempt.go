package clang

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/logger"
)

// An attempt is one run of the compiler.
type attempt struct {
	talk    *conversation // nil for plain clang
	queries []*advisor.Query
	choices []int
	calls   []call // if the conversation keeps a record
	status  int
	object  []byte
	size    int

	stdout, stderr []byte
	isDisguised    bool // its diagnostics are not as the user's command gives them

}

// errChannel marks a fault of the channel, which is no reason to stop a build.
var errChannel = errors.New("the channel failed")

// converse runs the compiler under the attempt's conversation, and notes what was asked and answered.
func (a *attempt) converse(ctx context.Context, compiler *exec.Cmd) (err error) {
	noted, misadvised := *a.talk, false
	noted.advisor = advisor.Func(func(q *advisor.Query) (int, error) {
		own := &advisor.Query{
			Schema: q.Schema, Context: q.Context, Site: q.Site, FormerSite: q.FormerSite,
			Shared: slices.Clone(q.Shared), Default: q.Default,
		}
		choice, err := decide(a.talk.advisor, own)
		a.queries, a.choices = append(a.queries, own), append(a.choices, choice)
		misadvised = err != nil
		return choice, err
	})
	a.isDisguised = a.isDisguised || noted.facts != nil
	if a.status, err = exitStatus(noted.hold(ctx, compiler)); err != nil && !misadvised && ctx.Err() == nil {
		a.status, err = 1, errors.Join(errChannel, err)
	}
	if noted.record != "" {
		for i, q := range a.queries {
			a.calls = append(a.calls, callOf(q, a.choices[i]))
		}
		record, _ := os.ReadFile(noted.record)
		nameCalls(a.calls, string(record))
	}
	return err
}

func decide(a advisor.Advisor, q *advisor.Query) (int, error) {
	advice, err := a.Advise(q)
	if err != nil {
		return 0, err
	}
	advice.Report(advisor.Applied)
	return advice.Choice(), nil
}

func (a *attempt) log(dir string, kept bool) error {
	records := make([]logger.Record, len(a.queries))
	for i, q := range a.queries {
		if records[i] = advisor.Observe(q, a.choices[i]); !kept {
			records[i].Values[len(records[i].Values)-1][0] = float64(advisor.Unattempted)
		}
	}
	if err := outfile.MkdirAll(dir); err != nil {
		return err
	}
	return logger.Append(filepath.Join(dir, inlining.Kind+".log"), logger.NewHeader(inlining, false), records)
}

// again returns a conversation that repeats the attempt's choices.
func (a *attempt) again() *conversation {
	talk, asked := *a.talk, 0
	talk.advisor = advisor.Func(func(*advisor.Query) (int, error) {
		if asked++; asked > len(a.choices) {
			return 0, errors.New("clang asked other questions of the same source")
		}
		return a.choices[asked-1], nil
	})
	return &talk
}

var (
	colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")
	warning    = regexp.MustCompile(`warning: .*`)
)

// warnsAs reports whether two attempts gave the same warnings, however those were laid out.
func (a *attempt) warnsAs(other *attempt) bool {
	warnings := func(a *attempt) []string {
		return warning.FindAllString(colourCode.ReplaceAllString(string(a.stderr), ""), -1)
	}
	return slices.Equal(warnings(a), warnings(other))
}

func (a *attempt) show(o Options) error {
	for _, stream := range []struct {
		io.Writer
		text []byte
	}{{o.Stdout, a.stdout}, {o.Stderr, a.stderr}} {
		if stream.Writer != nil && len(stream.text) > 0 {
			if _, err := stream.Write(stream.text); err != nil {
				return err
			}
		}
	}
	return nil
}

// execute runs a command, advised if the attempt has a conversation, and holds back what it prints.
func (a *attempt) execute(ctx context.Context, compiler *exec.Cmd, o Options) (err error) {
	var stdout, stderr func() []byte
	compiler.Stdout, stdout = capture(o.Stdout)
	compiler.Stderr, stderr = capture(o.Stderr)
	if a.talk == nil {
		a.status, err = exitStatus(run(ctx, compiler, nil))
	} else {
		err = a.converse(ctx, compiler)
	}
	a.stdout, a.stderr = stdout(), stderr()
	return err
}
