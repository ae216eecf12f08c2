package clang

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/logger"
)

// An attempt is one run of the command.
type attempt struct {
	talk    *conversation // nil for plain clang
	queries []*advisor.Query
	choices []int
	status  int
	object  []byte
	size    int

	stdout, stderr []byte
	linksOtherwise bool // than clang's own object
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
	if a.talk == nil {
		return nil
	}
	talk, asked := *a.talk, 0
	talk.advisor = advisor.Func(func(*advisor.Query) (int, error) {
		if asked++; asked > len(a.choices) {
			return 0, errors.New("clang asked other questions of the same source")
		}
		return a.choices[asked-1], nil
	})
	return &talk
}

// A search runs a compilation several times, and remembers the smallest object. Every attempt goes through the user's
// wrappers and driver and writes to the user's paths, so all that is named after the object is as without nnc.
type search struct {
	*Compilation
	Options
	advised command // the user's, disguised
	output  string  // the object's path; empty if no advised attempt may be made

	plain, best, last *attempt
	linkage           linkage // of clang's own object
	onlyHere          func(symbol string) bool
	cleanUps          []func()
}

// begin runs the command as it is, and then sets output if its object could be replaced.
func (s *search) begin(ctx context.Context) error {
	scratch, remove, err := newScratch()
	if err != nil {
		s.decline(err.Error())
		return s.execute(ctx, s.plain, s.command)
	}
	s.cleanUps = append(s.cleanUps, remove)
	var disguised plan
	if s.advised, disguised, err = s.amend(ctx, s.plan, s.disguise(scratch)...); err != nil {
		return err
	}
	before := s.statObjects()
	headers := s.optimiser.value("-dependency-file")
	first := s.command
	if headers == "" && !s.has("--show-includes", "-v") { // whose output this would change
		headers = filepath.Join(scratch, "headers")
		first.env = []string{"CC_PRINT_HEADERS=1", "CC_PRINT_HEADERS_FILE=" + headers}
	}
	if err := s.execute(ctx, s.plain, first); err != nil || s.plain.status != 0 {
		return err
	}
	for dir, now := range s.statObjects() {
		if old := before[dir]; old != nil && os.SameFile(old, now) && old.ModTime().Equal(now.ModTime()) {
			continue
		}
		if s.streams.inList(resolve(dir, headers)) {
			return nil
		} else if len(disguised.jobs) == 0 || strings.Contains(fmt.Sprint(disguised.jobs), scratch) {
			s.decline("nnc's options cannot be added to its command unrecorded")
			return nil
		}
		return s.adopt(dir)
	}
	s.decline("its object is not where the driver said it would be")
	return nil
}

// statObjects finds the files that could be the object, by the folder that its path would be relative to.
func (s *search) statObjects() map[string]fs.FileInfo {
	found := map[string]fs.FileInfo{}
	for _, dir := range s.streams.dirs {
		info, err := os.Stat(resolve(dir, s.object()))
		isSame := func(other fs.FileInfo) bool { return os.SameFile(info, other) }
		if err == nil && info.Mode().IsRegular() && !slices.ContainsFunc(slices.Collect(maps.Values(found)), isSame) {
			found[dir] = info
		}
	}
	return found
}

// adopt makes clang's own object the one to beat.
func (s *search) adopt(dir string) (err error) {
	output := resolve(dir, s.object())
	if s.plain.object, err = os.ReadFile(output); err == nil {
		s.linkage, err = readLinkage(s.plain.object)
	}
	if err != nil {
		s.decline(err.Error())
		return nil
	}
	// A later build must not take an object that was never checked for a finished one.
	cancel, err := removeOnDeath("-f", "--", output)
	if err != nil {
		return err
	}
	var source []byte
	for _, dir := range s.streams.dirs {
		text, _ := os.ReadFile(resolve(dir, s.jobs[0].source()))
		source = append(source, text...)
	}
	s.output, s.onlyHere, s.cleanUps = output, definedIn(source), append(s.cleanUps, cancel)
	s.best, s.plain.size = s.plain, measure(s.plain.object).Text
	return nil
}

func (s *search) finish(err error) {
	if err != nil && s.output != "" {
		_ = os.Remove(s.output) // it may not be the object that a whole run would leave
	}
	for _, cleanUp := range s.cleanUps {
		cleanUp()
	}
}

func (s *search) execute(ctx context.Context, a *attempt, c command) (err error) {
	compiler := c.process()
	var stdout, stderr func() []byte
	compiler.Stdout, stdout = capture(s.Stdout)
	compiler.Stderr, stderr = capture(s.Stderr)
	if s.last == nil {
		compiler.Stdin = os.Stdin // which a source may include
	}
	if s.last = a; a.talk == nil {
		a.status, err = exitStatus(run(ctx, compiler, nil))
	} else {
		recorded, misadvised := *a.talk, false
		recorded.advisor = advisor.Func(func(q *advisor.Query) (int, error) {
			own := &advisor.Query{
				Schema: q.Schema, Context: q.Context, Site: q.Site, Shared: slices.Clone(q.Shared), Default: q.Default,
			}
			choice, err := decide(a.talk.advisor, own)
			a.queries, a.choices = append(a.queries, own), append(a.choices, choice)
			misadvised = err != nil
			return choice, err
		})
		if a.status, err = exitStatus(recorded.hold(ctx, compiler)); err != nil && !misadvised && ctx.Err() == nil {
			s.decline(err.Error()) // a fault of the channel is no reason to stop the build
			a.status, err = 1, nil
		}
	}
	a.stdout, a.stderr = stdout(), stderr()
	return err
}

// try runs the command again, advised in talk unless that is nil.
func (s *search) try(ctx context.Context, talk *conversation) (*attempt, error) {
	a := &attempt{talk: talk}
	return a, s.execute(ctx, a, s.advised)
}

// consider tries a conversation, whose object becomes the best if it is smaller and can stand in for clang's own.
// An attempt that fails, as under -Werror when inlining makes a frame too large, just loses.
func (s *search) consider(ctx context.Context, talk *conversation) (*attempt, error) {
	a, err := s.try(ctx, talk)
	if err != nil || a.status != 0 {
		return a, err
	}
	if a.object, err = os.ReadFile(s.output); err != nil {
		return a, err
	}
	if bytes.Equal(a.object, s.best.object) {
		s.best, a.size = a, s.best.size
		return a, nil
	}
	if a.size = measure(a.object).Text; a.size >= s.best.size && s.Search > 0 {
		return a, nil
	}
	linkage, err := readLinkage(a.object)
	if a.linksOtherwise = err != nil || !linkage.standsInFor(s.linkage, s.onlyHere); a.linksOtherwise {
		return a, nil
	}
	// A wrapper or a plug-in may record the command line too.
	if bytes.Count(a.object, []byte(channelOption)) == bytes.Count(s.plain.object, []byte(channelOption)) {
		s.best = a
	}
	return a, nil
}

func (s *search) show(a *attempt) error {
	for _, stream := range []struct {
		io.Writer
		text []byte
	}{{s.Stdout, a.stdout}, {s.Stderr, a.stderr}} {
		if stream.Writer != nil && len(stream.text) > 0 {
			if _, err := stream.Write(stream.text); err != nil {
				return err
			}
		}
	}
	return nil
}

func decide(a advisor.Advisor, q *advisor.Query) (int, error) {
	advice, err := a.Advise(q)
	if err != nil {
		return 0, err
	}
	advice.Report(advisor.Applied)
	return advice.Choice(), nil
}

// complete fills in whichever of the heuristic's choice and the displaced feature an older clang could
// not send, by repeating the attempt and asking for the other.
func (s *search) complete(ctx context.Context, a *attempt) error {
	talk := a.again()
	talk.askDefault = !talk.askDefault
	other, err := s.try(ctx, talk)
	if err != nil {
		return err
	}
	for i, q := range other.queries {
		if talk.askDefault {
			a.queries[i].Default = q.Default
		} else {
			a.queries[i].Shared[column(displaced)] = q.Shared[column(displaced)]
		}
	}
	return nil
}

// keepBest leaves the files of the best attempt in place, and makes it the last.
func (s *search) keepBest(ctx context.Context) error {
	if s.best == s.last || !s.hasSideOutputs() && s.last.status == 0 && outfile.Write(s.output, s.best.object) == nil {
		s.last = s.best
		return nil
	}
	a, err := s.try(ctx, s.best.again())
	if err == nil && a.status != 0 && a.talk != nil {
		s.best = s.plain
		_, err = s.try(ctx, nil)
	}
	return err
}
