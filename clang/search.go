package clang

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nnc/nnc/internal/outfile"
)

// A search runs a compilation several times, and remembers the smallest object. Attempts go through the user's
// wrappers and driver and write to the user's paths, so all that is named after the object is as without nnc.
type search struct {
	*Compilation
	Options
	scratch string
	advised command // the user's, disguised; it has no driver if that cannot be done
	output  string  // the object's path; empty if no advised attempt may be made
	dir     string  // that the command's paths are relative to
	inputs  []string

	// The attempts of a long search start from bitcode instead, if that gives clang's own object.
	backEnd     *command
	fromBitcode *attempt // with no advice

	plain, best, last *attempt
	linkage           linkage // of clang's own object
	facts             facts   // likewise
	onlyHere          func(symbol string) bool
	cleanUps          []func()
}

func (s *search) prepare(ctx context.Context) error {
	scratch, remove, err := newScratch()
	if err != nil {
		s.decline(err.Error())
		return nil
	}
	s.scratch, s.cleanUps = scratch, append(s.cleanUps, remove)
	advised, disguised, err := s.amend(ctx, s.plan, s.disguise(scratch)...)
	if len(disguised.jobs) > 0 && !strings.Contains(fmt.Sprint(disguised.jobs), scratch) {
		s.advised = advised
	}
	return err
}

// faithful returns the command that plays a script, through any cache.
func (s *search) faithful(played script) command {
	c := s.command
	if played.IsAdvised {
		c = s.advised
	}
	c.mayUseCache = true
	return c
}

// begin runs the command as it is, and then sets output if its object could be replaced.
func (s *search) begin(ctx context.Context) error {
	before := s.statObjects()
	headers := s.optimiser.value("-dependency-file")
	first := s.faithful(script{})
	if headers == "" && s.scratch != "" && !s.has("--show-includes", "-v") { // whose output this would change
		headers = filepath.Join(s.scratch, "headers")
		first.env = []string{"CC_PRINT_HEADERS=1", "CC_PRINT_HEADERS_FILE=" + headers}
	}
	compiler := first.process()
	compiler.Stdin = os.Stdin // which a source may include
	s.last = s.plain
	if err := s.plain.execute(ctx, compiler, s.Options); err != nil || s.plain.status != 0 || s.scratch == "" {
		return err
	}
	for dir, now := range s.statObjects() {
		if old := before[dir]; old != nil && os.SameFile(old, now) && old.ModTime().Equal(now.ModTime()) {
			continue
		}
		listed := listedPaths(resolve(dir, headers))
		if slices.ContainsFunc(listed, s.streams.isStream) {
			return nil
		} else if s.advised.driver == nil {
			s.decline("nnc's options cannot be added to its command unrecorded")
			return nil
		}
		s.dir, s.inputs = dir, regularFiles(dir, append(listed, s.jobs[0].source()))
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
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	output := resolve(here, resolve(dir, s.object()))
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
	s.facts = factsOf(s.plain.object)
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

// startFromBitcode has later attempts skip the front end. That runs clang without the user's wrappers, and clang
// forgets some options when it reads bitcode, so the way must first prove itself on clang's own object.
func (s *search) startFromBitcode(ctx context.Context) error {
	if s.hasSideOutputs() {
		return nil
	}
	path := filepath.Join(s.scratch, "module.bc")
	bitcode, _, err := s.optimiser.parse(ctx, s.dir, nil)
	backEnd := s.optimiser.withoutOutputs(s.dir, nil)
	language := len(backEnd.args) - 3
	if err != nil || language < 0 || backEnd.args[language] != "-x" || os.WriteFile(path, bitcode, 0o600) != nil {
		return ctx.Err()
	}
	backEnd.args = append(backEnd.args[:language], "-emit-obj", "-o", path+".o", "-x", "ir", path)
	s.backEnd = &backEnd
	if s.fromBitcode, err = s.try(ctx, nil); err != nil || !bytes.Equal(s.fromBitcode.object, s.plain.object) {
		s.backEnd, s.fromBitcode = nil, nil
	}
	return ctx.Err()
}

// try compiles again, advised in talk unless that is nil.
func (s *search) try(ctx context.Context, talk *conversation) (*attempt, error) {
	a, c, output := &attempt{talk: talk}, s.advised.withoutCache(), s.output
	if s.backEnd != nil {
		c, output, a.isDisguised = *s.backEnd, filepath.Join(s.scratch, "module.bc.o"), true
	} else {
		s.last = a
	}
	if talk != nil {
		talk.wrappers = len(c.driver) - 1
	}
	err := a.execute(ctx, c.process(), s.Options)
	if errors.Is(err, errChannel) {
		s.decline(err.Error())
		return a, nil
	}
	if err == nil && a.status == 0 {
		a.object, err = os.ReadFile(output)
	}
	return a, err
}

// consider tries a conversation, whose object becomes the best if it is smaller and can stand in for clang's own.
// An attempt that fails, as under -Werror when inlining makes a frame too large, just loses.
func (s *search) consider(ctx context.Context, talk conversation) (*attempt, error) {
	a, err := s.try(ctx, &talk)
	if err != nil || a.status != 0 {
		return a, err
	}
	a.size = measure(a.object).Text
	// Of equal objects the later is kept, whose other files are in place.
	if isSame := bytes.Equal(a.object, s.best.object); isSame && !a.isDisguised {
		s.best = a
	} else if !isSame && (s.Search == 0 || a.size < s.best.size) && s.standsIn(a) {
		s.best = a
	}
	return a, nil
}

func (s *search) standsIn(a *attempt) bool {
	linkage, err := readLinkage(a.object)
	if err != nil || !linkage.standsInFor(s.linkage, s.onlyHere) {
		return false
	}
	// A wrapper or a plug-in may record the command line too.
	option := []byte(channelOption)
	return bytes.Count(a.object, option) == bytes.Count(s.plain.object, option)
}

// complete fills in whichever of the heuristic's choice and the displaced feature an older clang could
// not send, by repeating the attempt and asking for the other.
func (s *search) complete(ctx context.Context, a *attempt) error {
	talk := a.again()
	if talk.askDefault, talk.facts = !talk.askDefault, nil; talk.askDefault {
		talk.facts = s.facts
	}
	other, err := s.try(ctx, talk)
	if err != nil {
		return err
	}
	for i, q := range other.queries {
		if talk.askDefault {
			q, a.queries[i] = a.queries[i], q
		}
		a.queries[i].Shared[column(displaced)] = q.Shared[column(displaced)]
	}
	return nil
}

// keepBest leaves the files of the best attempt in place, and returns the attempt whose diagnostics describe them.
func (s *search) keepBest(ctx context.Context) (*attempt, error) {
	shown := s.best
	if shown.isDisguised && shown.warnsAs(cmp.Or(s.fromBitcode, s.plain)) {
		shown = s.plain
	}
	// A cache must see the advised command once, to serve a rebuild.
	if !shown.isDisguised && (s.best.talk == nil || !s.hasCache()) {
		if s.best == s.last && (shown == s.best || !s.hasSideOutputs()) ||
			!s.hasSideOutputs() && s.last.status == 0 && outfile.Write(s.output, s.best.object) == nil {
			return shown, nil
		}
	}
	best := scriptOf(s.best)
	a, err := best.play(ctx, s.faithful(best), s.output, s.Options)
	if err == nil && best.IsAdvised && (a.status != 0 || !s.standsIn(a)) {
		s.best = s.plain
		return script{}.play(ctx, s.faithful(script{}), s.output, s.Options)
	}
	return a, err
}
