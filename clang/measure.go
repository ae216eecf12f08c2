package clang

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/training"
)

const changesShown = 10

func sizeMetric(name string, a, b int) training.Metric {
	return training.Metric{Name: name, Unit: "bytes", A: []float64{float64(a)}, B: []float64{float64(b)}, Summed: true}
}

// Measure implements [training.Measurer].
func (e *environment) Measure(ctx context.Context, name string, a, b advisor.Advisor) (training.Measurement, error) {
	var sizes [2]objectSize
	err := inParallel(ctx, 2, func(ctx context.Context, side int) error {
		object, err := e.compile(ctx, name, "", []advisor.Advisor{a, b}[side])
		sizes[side] = measure(object)
		return err
	})
	text := sizeMetric("code_size", sizes[0].Text, sizes[1].Text)
	text.Decisive = true
	code := sizeMetric("instructions_size", sizes[0].Code, sizes[1].Code)
	return training.Measurement{Metrics: []training.Metric{text, code}}, err
}

// A linkedCorpus is all the programs, linked under one advisor.
type linkedCorpus struct {
	objectSize
	functions map[string]int
	seconds   float64
	departs   atomic.Bool // from the heuristic
}

// MeasureCorpus implements [training.CorpusMeasurer]: it links each program, and adds up their sizes.
func (e *environment) MeasureCorpus(ctx context.Context, a, b advisor.Advisor) ([]training.Metric, error) {
	var builds [2]linkedCorpus
	for side, adv := range []advisor.Advisor{a, b} {
		total, before := &builds[side], childSeconds()
		total.functions = map[string]int{}
		watched := advisor.Func(func(q *advisor.Query) (int, error) {
			choice, err := decide(adv, q)
			total.departs.CompareAndSwap(false, choice != q.Default)
			return choice, err
		})
		for _, p := range e.programs {
			linked, err := e.link(ctx, p, watched)
			if err != nil {
				return nil, fmt.Errorf("linking %s: %w", p.dir, err)
			}
			size := measure(linked)
			total.Text, total.Code, total.Unwind = total.Text+size.Text, total.Code+size.Code, total.Unwind+size.Unwind
			for name, size := range functionSizes(linked) {
				total.functions[name] += size
			}
		}
		total.seconds = childSeconds() - before
	}
	x, y := &builds[0], &builds[1]
	text := sizeMetric("linked_size", x.Text, y.Text)
	text.Decisive, text.Changes = true, changesBetween(x.functions, y.functions)
	metrics := []training.Metric{
		text,
		sizeMetric("linked_instructions_size", x.Code, y.Code),
		sizeMetric("linked_unwind_size", x.Unwind, y.Unwind),
		sizeMetric("linked_other_size", x.Text-x.Code-x.Unwind, y.Text-y.Code-y.Unwind),
	}
	// An advised build makes the heuristic's object too.
	if !x.departs.Load() && y.departs.Load() {
		metrics = append(metrics, training.Metric{
			Name:   "processor_time",
			Unit:   "s",
			A:      []float64{x.seconds},
			B:      []float64{x.seconds + y.seconds},
			Summed: true,
		})
	}
	return slices.DeleteFunc(metrics, func(m training.Metric) bool { return m.A[0] == 0 || m.B[0] == 0 }), nil
}

func childSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func changesBetween(a, b map[string]int) (changes []training.Change) {
	either := maps.Clone(a)
	maps.Copy(either, b)
	moved := func(name string) int { return max(a[name]-b[name], b[name]-a[name]) }
	names := slices.SortedFunc(
		maps.Keys(either),
		func(x, y string) int { return cmp.Or(moved(y)-moved(x), cmp.Compare(x, y)) },
	)
	for _, name := range names[:min(len(names), changesShown)] {
		if moved(name) > 0 {
			changes = append(changes, training.Change{Name: name, A: float64(a[name]), B: float64(b[name])})
		}
	}
	return changes
}

// link makes a program that uses all that the modules export. The libraries that they call are left out.
func (e *environment) link(ctx context.Context, p *program, a advisor.Advisor) ([]byte, error) {
	dir, remove, err := newScratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	var names []string
	for _, m := range e.list {
		if e.modules[m.Name].program == p {
			names = append(names, m.Name)
		}
	}
	arguments := make([]string, len(names))
	err = inParallel(ctx, len(names), func(ctx context.Context, i int) error {
		object, err := e.compile(ctx, names[i], "", a)
		if err != nil {
			return err
		}
		arguments[i] = fmt.Sprint(i, ".o")
		symbols, err := readLinkage(object)
		for _, symbol := range slices.Sorted(maps.Keys(symbols)) {
			if symbols[symbol] == defines {
				arguments[i] += " " + strconv.Quote("--undefined="+symbol)
			}
		}
		return cmp.Or(err, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".o")), object, 0o666))
	})
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "arguments"), []byte(strings.Join(arguments, "\n")), 0o666)
	}
	if err != nil {
		return nil, err
	}
	// A project's tools and tests each define main.
	linker := linkerBeside(ctx, p.tool.Path, "-z", "muldefs", "--gc-sections", "--eh-frame-hdr", "-e", "0",
		"--unresolved-symbols=ignore-all", "--noinhibit-exec", "-o", "linked", "@arguments")
	var diagnostics bytes.Buffer
	linker.Dir, linker.Stderr = dir, &diagnostics
	if err := run(ctx, linker, nil); err != nil {
		return nil, withDiagnostics(err, diagnostics.String())
	}
	return os.ReadFile(filepath.Join(dir, "linked"))
}

// linkerBeside prefers $LD, and then the lld that came with a clang. GNU's ld cannot fold identical functions.
func linkerBeside(ctx context.Context, clang string, args ...string) *exec.Cmd {
	program, _ := filepath.EvalSymlinks(clang)
	lld, _ := exec.LookPath(filepath.Join(filepath.Dir(program), "ld.lld"))
	linker := cmp.Or(os.Getenv("LD"), lld, "ld")
	version, _ := exec.CommandContext(ctx, linker, "--version").Output()
	if !bytes.HasPrefix(version, []byte("GNU ld")) {
		args = append(args, "--icf=all")
	}
	return exec.Command(linker, args...)
}
