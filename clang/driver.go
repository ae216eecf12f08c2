package clang

import (
	"bytes"
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A command is a run of clang's driver, perhaps by way of wrappers such as env and ccache.
type command struct {
	driver []string // the wrappers with their arguments, and last the driver
	args   []string
	dir    string
	env    []string // beside this process's

	mayUseCache bool
}

func (c command) process() *exec.Cmd {
	process := exec.Command(c.driver[0], slices.Concat(c.driver[1:], c.args)...)
	process.Dir = c.dir
	process.Env = append(process.Environ(), c.env...)
	if !c.mayUseCache { // ccache may pose as clang
		process.Env = append(process.Env, "CCACHE_DISABLE=1")
	}
	return process
}

func isCache(program string) bool {
	return slices.Contains([]string{"ccache", "sccache"}, filepath.Base(program))
}

// hasCache reports whether the command goes through ccache or sccache, under any name.
func (c command) hasCache() bool {
	return slices.ContainsFunc(c.driver, func(word string) bool {
		path, _ := exec.LookPath(word)
		path, _ = filepath.EvalSymlinks(path)
		return isCache(word) || isCache(path)
	})
}

// withoutCache is for a conversation, which a cache would hold back or skip.
func (c command) withoutCache() command {
	last := len(c.driver) - 1
	c.driver, c.mayUseCache = append(slices.DeleteFunc(slices.Clone(c.driver[:last]), isCache), c.driver[last]), false
	return c
}

// with adds options where they override the command's own.
func (c command) with(options ...string) command {
	end := slices.Index(c.args, "--")
	if end < 0 {
		end = len(c.args)
	}
	c.args = slices.Concat(c.args[:end], options, c.args[end:])
	return c
}

// forCL spells options for clang-cl.
func forCL(options []string) (spelled []string) {
	for _, option := range options {
		spelled = append(spelled, "/clang:"+option)
	}
	return spelled
}

// A job is a program that the driver runs, followed by its arguments.
type job []string

func (j job) has(options ...string) bool {
	return slices.ContainsFunc(j[1:], func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return slices.Contains(options, name)
	})
}

// value returns what an option is last set to, in the next word or after an equals sign.
func (j job) value(option string) string {
	for i := len(j) - 1; i > 0; i-- {
		if value, joined := strings.CutPrefix(j[i], option+"="); joined {
			return value
		} else if j[i-1] == option {
			return j[i]
		}
	}
	return ""
}

func (j job) isClang(tool string) bool { return len(j) > 1 && j[1] == tool }

// level is what follows -O.
func (j job) level() string {
	for _, word := range slices.Backward(j) {
		if level, ok := strings.CutPrefix(word, "-O"); ok {
			return level
		}
	}
	return "0"
}

func (j job) forSize() bool { return j.level() == "s" || j.level() == "z" }

func (j job) source() string { return j[len(j)-1] }

// A plan is what the driver says that it would do.
type plan struct {
	jobs     []job
	messages string // all else that it printed
	failure  error  // if it would do nothing
}

var (
	quotedWord = regexp.MustCompile(`(?s) "((?:[^"\\]|\\.)*)"`)
	jobLine    = regexp.MustCompile(`(?m)^(?:` + quotedWord.String() + `)+\r?$`)
	escaped    = regexp.MustCompile(`(?s)\\(.)`)
)

// ask has the driver print its jobs. It reads response files to do so, and removes the file that -MJ names.
func (c command) ask(ctx context.Context) (plan, error) {
	c = c.withoutCache() // sccache would take the question for a compilation
	c.args = slices.Concat([]string{"-###"}, c.args)
	var printed bytes.Buffer
	driver := c.process()
	driver.Stderr = &printed
	failure := run(ctx, driver, nil)
	if _, err := exitStatus(failure); err != nil {
		return plan{}, err
	}
	p := plan{messages: jobLine.ReplaceAllString(printed.String(), ""), failure: failure}
	for _, line := range jobLine.FindAllString(printed.String(), -1) {
		var j job
		for _, word := range quotedWord.FindAllStringSubmatch(line, -1) {
			j = append(j, escaped.ReplaceAllString(word[1], "$1"))
		}
		p.jobs = append(p.jobs, j)
	}
	return p, nil
}

// amend adds options to a command whose plan is given, in the spelling that its driver takes without complaint.
// The plan that it returns has no jobs if there is none.
func (c command) amend(ctx context.Context, before plan, options ...string) (command, plan, error) {
	spellings := [][]string{options, forCL(options)}
	if slices.ContainsFunc(before.jobs, func(j job) bool { return j.value("-fdiagnostics-format") == "msvc" }) {
		slices.Reverse(spellings)
	}
	for _, spelling := range spellings {
		after, err := c.with(spelling...).ask(ctx)
		if err != nil || after.failure == nil && after.warnings() <= before.warnings() {
			return c.with(spelling...), after, err
		}
	}
	return c, plan{}, nil
}

func (p plan) warnings() int { return strings.Count(p.messages, "warning: ") }

// optimisers returns the jobs that run the inliner on the way to machine code or to LTO.
func (p plan) optimisers() []job {
	return slices.DeleteFunc(slices.Clone(p.jobs), func(j job) bool {
		leadsToCode := j.has("-emit-obj", "-S", "-flto") || j.has("-emit-llvm-bc") && p.has("-emit-obj")
		return !j.isClang("-cc1") || j.has("-disable-llvm-passes") || !leadsToCode
	})
}

func (p plan) has(options ...string) bool {
	return slices.ContainsFunc(p.jobs, func(j job) bool { return j.has(options...) })
}

// object returns the path of the object that the plan ends in, or "" if it links or stops earlier.
func (p plan) object() string {
	jobs := slices.DeleteFunc(slices.Clone(p.jobs), func(j job) bool { return j.has("--extract-dwo", "--strip-dwo") })
	if p.failure != nil || len(jobs) == 0 {
		return ""
	}
	last := jobs[len(jobs)-1]
	compiles := last.isClang("-cc1") && (last.has("-emit-obj") || last.has("-emit-llvm-bc") && last.has("-flto"))
	assembles := len(jobs) > 1 && jobs[len(jobs)-2].has("-S") && slices.Contains(last, jobs[len(jobs)-2].value("-o"))
	if compiles || assembles {
		return last.value("-o")
	}
	return ""
}
