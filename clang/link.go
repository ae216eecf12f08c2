package clang

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// secondRound is for a full-LTO link, whose own inliner cannot be advised: LTO as it is, and then one that can.
const secondRound = "--lto-newpm-passes=lto<O%s>,default<Oz>"

// linker returns the job that links with LTO, or nil.
func (p plan) linker() job {
	if p.failure != nil || len(p.jobs) == 0 {
		return nil
	}
	last := p.jobs[len(p.jobs)-1]
	if last.isClang("-cc1") || !last.has("-plugin-opt", "-plugin") {
		return nil
	}
	return last
}

// prepareLink reports whether a link with LTO can be advised, and says why if it cannot.
func (c *Compilation) prepareLink(ctx context.Context, anyLevel bool) (ok bool, err error) {
	link := c.linker()
	words, level := job(expand(link, ".", 0)), job(expand(c.args, ".", 0))
	info, statErr := os.Stat(link.value("-o"))
	switch {
	case !words.has("-plugin-opt") || !level.forSize() && level.level() != "0" && !anyLevel:
	case !strings.HasPrefix(filepath.Base(link[0]), "ld.lld"):
		slog.Info("a link with LTO is advised only under lld; add -fuse-ld=lld")
	case !level.forSize() && !anyLevel:
		slog.Info("a link with LTO is advised only if its own command has -Os or -Oz")
	case link.value("-o") == "-" || statErr == nil && !info.Mode().IsRegular():
	case slices.ContainsFunc(words, ownsPipeline.MatchString):
		slog.Info("a link that sets its own LTO passes or outputs is not advised")
	default:
		c.optimiser, c.isLink = link, true
		driver, _ := exec.LookPath(c.driver[len(c.driver)-1])
		c.tool, err = probeDriver(ctx, c.withoutCache().driver, cmp.Or(driver, link[0]))
		return err == nil, err
	}
	return false, err
}

var ownsPipeline = regexp.MustCompile(`^--?(lto-newpm-passes|lto-obj-path|lto-emit|thinlto-(index|single|dist)|` +
	`plugin-opt=(obj-path|emit-|thinlto-index)|enable-ml-inliner)`)

// runLink links as the command says, and then with advice. It keeps the smaller program.
func (c *Compilation) runLink(ctx context.Context, o Options) (status int, err error) {
	scratch, remove, err := newScratch()
	if err != nil {
		return 0, err
	}
	defer remove()
	// A cache would hide its modules from nnc, and then hold advised code under the keys of clang's own.
	uncached := c.with("-Xlinker", "--thinlto-cache-dir=")
	output, objects := c.optimiser.value("-o"), filepath.Join(scratch, "lto.o")
	plain := &attempt{}
	if err := plain.execute(ctx, uncached.with("-Xlinker", "--lto-obj-path="+objects).process(), o); err != nil {
		return 0, err
	}
	known, isThin := factsOfLink(objects)
	if plain.object, err = os.ReadFile(output); plain.status != 0 || err != nil || len(known) == 0 {
		return plain.status, plain.show(o)
	}
	talk, err := c.conversation(output, o)
	if err != nil {
		return 0, err
	}
	if talk.isLink = true; talk.facts != nil {
		talk.facts = known
	}
	// ThinLTO's threads would share one channel.
	advisedLink := uncached.with("-Xlinker", "--thinlto-jobs=1")
	if !isThin {
		advisedLink = uncached.with("-Xlinker", fmt.Sprintf(secondRound, ltoLevel(c.optimiser)))
	}
	cancel, err := removeOnDeath("-f", "--", output)
	if err != nil {
		return 0, err
	}
	defer cancel()
	advised := &attempt{talk: &talk}
	if err = advised.execute(ctx, advisedLink.process(), o); err != nil && !errors.Is(err, errChannel) {
		return 0, errors.Join(err, os.RemoveAll(output))
	}
	advised.object, _ = os.ReadFile(output)
	kept := advised
	if advised.status != 0 || !linksAs(advised.object, plain.object) ||
		o.Search > 0 && measure(advised.object).Text >= measure(plain.object).Text {
		// The map and whatever else the linker writes must describe the program that is kept.
		kept = &attempt{}
		err = kept.execute(ctx, c.process(), o)
	}
	if err = cmp.Or(err, kept.show(o)); err == nil && o.TrainingLog != "" {
		err = advised.log(o.TrainingLog, kept == advised || bytes.Equal(advised.object, plain.object))
	}
	return kept.status, err
}

// factsOfLink reads the objects that lld wrote. Those of ThinLTO have numbers after their path.
func factsOfLink(path string) (_ facts, isThin bool) {
	var objects [][]byte
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		object, _ := os.ReadFile(filepath.Join(filepath.Dir(path), entry.Name()))
		objects, isThin = append(objects, object), isThin || entry.Name() != filepath.Base(path)
	}
	return factsOf(objects...), isThin
}

func ltoLevel(link job) string {
	for _, word := range slices.Backward(link) {
		if match := ltoLevelOption.FindStringSubmatch(word); match != nil {
			return match[1]
		}
	}
	return "2"
}

var ltoLevelOption = regexp.MustCompile(`^--?(?:plugin-opt=|lto-)O([0-3])$`)

// linksAs reports whether a program or library can stand in for another.
func linksAs(advised, own []byte) bool {
	x, errX := elf.NewFile(bytes.NewReader(advised))
	y, errY := elf.NewFile(bytes.NewReader(own))
	if errX != nil || errY != nil {
		return false
	}
	table := (*elf.File).DynamicSymbols
	if y.Type == elf.ET_REL {
		table = (*elf.File).Symbols
	}
	symbols, _ := table(x)
	others, _ := table(y)
	now, before := linkageOf(symbols), linkageOf(others)
	// A name with a version comes from a library that the linker has seen.
	for _, symbol := range symbols {
		if now[symbol.Name] == needs && symbol.Library != "" {
			delete(now, symbol.Name)
		}
	}
	return now.standsInFor(before, func(string) bool { return false })
}
