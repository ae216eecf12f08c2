package clang

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/nnc/nnc/features"
)

// A site is a call, with what nnc knows of it beside what LLVM sends.
type site struct {
	remark
	called, calling function
	isKnown         struct{ callee, caller bool }
	history         history
	uses            int
}

// A history counts the answers so far about one callee.
type history struct{ inlined, kept int }

var (
	moduleHash = regexp.MustCompile(`\.llvm\.\d+`) // which ThinLTO adds to the name of a static function
	structor   = regexp.MustCompile(`[CD][0-2](I.*)?E`)
	template   = regexp.MustCompile(`^_Z.*I[^E]*E`)
)

// callBytes is about what a call takes, with the moves of its arguments.
const callBytes = 10

// siteFeatures are all 0 at a call that the heuristic would inline. LLVM itself cannot give a policy these.
var siteFeatures = features.Table[*site]{
	features.Bool("nnc_is_named", "1 if the heuristic would keep the call, and so named it",
		func(s *site) bool { return s.callee != "" }),
	features.Int("nnc_heuristic_cost", "the cost for which it would", func(s *site) int { return s.cost }),
	features.Bool("nnc_callee_is_local", "1 if the callee is static",
		func(s *site) bool { return s.isKnown.callee && s.called.Role == unmentioned }),
	features.Bool("nnc_callee_is_shared", "1 if it is an inline function or a template, which goes with its last use",
		func(s *site) bool { return s.called.Role == shares }),
	features.Bool("nnc_callee_is_exported", "1 if it stays whatever is inlined",
		func(s *site) bool { return s.called.Role == defines }),
	features.Int("nnc_callee_bytes", "its code in clang's own object", func(s *site) int { return s.called.Code }),
	features.Int("nnc_callee_unwind_bytes", "its unwind entry there", func(s *site) int { return s.called.Unwind }),
	features.Int(
		"nnc_callee_table_bytes",
		"the table of its landing pads",
		func(s *site) int { return s.called.Table },
	),
	features.Int(
		"nnc_callee_calls",
		"its calls there, or its uses if the object does not show them",
		func(s *site) int { return s.uses },
	),
	features.Int("nnc_callee_addresses", "the times that its address is taken there",
		func(s *site) int { return s.called.Addresses }),
	features.Int("nnc_callee_twins", "the functions there with the same code, which a linker may fold into one",
		func(s *site) int { return s.called.Twins }),
	features.Int(
		"nnc_callee_inlined",
		"its calls that have been inlined",
		func(s *site) int { return s.history.inlined },
	),
	features.Int("nnc_callee_kept", "its calls that have been kept", func(s *site) int { return s.history.kept }),
	features.Int("nnc_callee_calls_left", "its calls in the object, less those that have been inlined",
		func(s *site) int { return s.uses - s.history.inlined }),
	features.Int("nnc_estimated_saving", "the bytes that inlining all of its calls would save, by those sizes",
		(*site).saving),
	features.Bool("nnc_callee_is_library", "1 if it belongs to the standard library",
		func(s *site) bool { return standardLibrary.MatchString(s.callee) }),
	features.Bool("nnc_callee_is_template", "1 if its name seems to have a template's arguments",
		func(s *site) bool { return template.MatchString(s.callee) }),
	features.Bool("nnc_callee_is_structor", "1 if its name seems to be a constructor's or a destructor's",
		func(s *site) bool { return strings.HasPrefix(s.callee, "_Z") && structor.MatchString(s.callee) }),
	features.Int("nnc_callee_name_length", "the length of its name; fewer modules share a function with a long one",
		func(s *site) int { return len(s.callee) }),
	features.Bool("nnc_caller_is_shared", "1 if the caller is an inline function or a template",
		func(s *site) bool { return s.calling.Role == shares }),
	features.Bool("nnc_caller_is_gone", "1 if clang's own object lacks it, having inlined it everywhere",
		func(s *site) bool { return s.caller != "" && !s.isKnown.caller }),
	features.Bool("nnc_caller_is_library", "1 if it belongs to the standard library",
		func(s *site) bool { return standardLibrary.MatchString(s.caller) }),
	features.Int("nnc_caller_bytes", "its code in clang's own object", func(s *site) int { return s.calling.Code }),
	features.Int("nnc_caller_unwind_bytes", "its unwind entry there", func(s *site) int { return s.calling.Unwind }),
	features.Int(
		"nnc_caller_table_bytes",
		"the table of its landing pads",
		func(s *site) int { return s.calling.Table },
	),
	features.Int(
		"nnc_caller_twins",
		"the functions there with the same code",
		func(s *site) int { return s.calling.Twins },
	),
	features.Int("nnc_caller_calls", "its calls there", func(s *site) int { return s.calling.Calls }),
}

func (s *site) saving() int {
	if !s.isKnown.callee {
		return 0
	}
	growth := s.uses * (s.called.Code + s.called.Table - callBytes)
	if s.called.Role == defines || s.called.Addresses > 0 {
		return -growth
	}
	return s.called.bytes()/max(s.called.Twins, 1) - growth
}

// A tracker follows the calls of one compilation.
type tracker struct {
	facts     facts
	histories map[string]history
	asked     map[string]int // by the first part of a site's name
	anchor    string         // for the names of calls that have none
	unnamed   int            // since the anchor
}

func newTracker(module string, known facts) *tracker {
	return &tracker{known, map[string]history{}, map[string]int{}, "of " + filepath.Base(module), 0}
}

// describe takes LLVM's count of the callee's users.
func (t *tracker) describe(r remark, users int) *site {
	s := &site{remark: r, history: t.histories[r.callee]}
	s.called, s.isKnown.callee = t.facts[r.callee]
	s.calling, s.isKnown.caller = t.facts[r.caller]
	switch s.uses = s.called.Calls; {
	case s.isKnown.callee && s.called.Role == unmentioned:
		s.uses = users
	case s.isKnown.callee && s.uses == 0: // it is called through a local alias, as under ThinLTO
		s.uses = max(users-1, 1)
	}
	return s
}

// name returns a name that other decisions seldom change.
func (t *tracker) name(r remark) string {
	if r.callee == "" {
		t.unnamed++
		return fmt.Sprintf("call %d %s", t.unnamed, t.anchor)
	}
	name := moduleHash.ReplaceAllString(r.callee+" in "+r.caller, "")
	if t.asked[name]++; t.asked[name] > 1 {
		name = fmt.Sprintf("%s #%d", name, t.asked[name])
	}
	t.anchor, t.unnamed = "after "+name, 0
	return name
}

func (t *tracker) note(r remark, isInlined bool) {
	h := t.histories[r.callee]
	if isInlined {
		h.inlined++
	} else {
		h.kept++
	}
	if r.callee != "" {
		t.histories[r.callee] = h
	}
}

// calleeOf returns the callee that a site is named for, or "".
func calleeOf(site string) string {
	callee, rest, _ := strings.Cut(site, " ")
	if !strings.HasPrefix(rest, "in ") {
		return ""
	}
	return callee
}
