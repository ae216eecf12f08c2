package clang

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/advisor"
)

// A call is one decision of the inliner. The channel sends no names; clang's optimisation record has them.
type call struct {
	site           string
	marks          [len(markedBy)]string
	inlined        bool
	isNamed        bool // its answer becomes part of what is said of later calls of its callee
	caller, callee string
}

var costColumn, usersColumn = column("cost_estimate"), column("callee_users")

// markedBy are the columns of the features by which a remark is matched with its query.
var markedBy = [...]int{costColumn, usersColumn, column("edge_count"), column("caller_users")}

func callOf(q *advisor.Query, choice int) call {
	c := call{site: q.Site, inlined: choice == 1, isNamed: calleeOf(q.Site) != ""}
	for i, at := range markedBy {
		c.marks[i] = strconv.Itoa(int(q.Shared[at]))
	}
	return c
}

// recordFlags make clang write a remark on each of the advisor's decisions.
func recordFlags(path string) []string {
	return []string{"-opt-record-file", path, "-opt-record-passes", "inline-ml"}
}

// nameCalls fills in callers and callees. The record also has the inlinings that were forced and never asked.
// It is YAML, but of one field a line, and only 7 of a remark's 40 and more are wanted.
func nameCalls(calls []call, record string) {
	var remark call
	for line := range strings.Lines(record) {
		key, value, _ := strings.Cut(strings.TrimLeft(line, " -"), ":")
		value = strings.Trim(value, " '\"\n")
		switch mark := slices.IndexFunc(markedBy[:], func(at int) bool { return inlining.Shared[at].Name == key }); {
		case mark >= 0:
			remark.marks[mark] = value
		case key == "Function":
			remark.caller = value
		case key == "Callee":
			remark.callee = value
		case key == "ShouldInline" && len(calls) > 0 && remark.marks == calls[0].marks:
			calls[0].caller, calls[0].callee = remark.caller, remark.callee
			calls = calls[1:]
		}
	}
}

// Among at most this many callers, what one does with a function is likely to change what the others do.
const fewCallers = 3

// A callGraph has an edge for each call that the inliner was asked about.
type callGraph struct {
	callers map[string]map[string]bool // by callee; true if the caller inlined it somewhere
	callees map[string]map[string]bool
}

func graphOf(calls []call) callGraph {
	g := callGraph{map[string]map[string]bool{}, map[string]map[string]bool{}}
	for _, c := range calls {
		if c.callee == "" {
			continue
		}
		if g.callers[c.callee] == nil {
			g.callers[c.callee] = map[string]bool{}
		}
		if g.callees[c.caller] == nil {
			g.callees[c.caller] = map[string]bool{}
		}
		g.callers[c.callee][c.caller] = g.callers[c.callee][c.caller] || c.inlined
		g.callees[c.caller][c.callee] = true
	}
	return g
}

// influences lists for each function the sites at which another decision could change its size, or whether it exists.
func influences(calls []call) map[string][]string {
	g, sites := graphOf(calls), map[string][]string{}
	type answer struct {
		callee  string
		inlined bool
	}
	followers := map[answer]map[string]bool{} // the hosts of the later calls that got the same answer
	for _, c := range slices.Backward(calls) {
		if c.callee == "" {
			continue
		}
		reached := g.reach(c)
		if same := (answer{c.callee, c.inlined}); c.isNamed {
			if followers[same] == nil {
				followers[same] = map[string]bool{}
			}
			g.addHosts(followers[same], c.caller)
			maps.Copy(reached, followers[same])
		}
		for function := range reached {
			sites[function] = append(sites[function], c.site)
		}
	}
	return sites
}

func (g callGraph) reach(c call) map[string]bool {
	reached := map[string]bool{}
	g.addHosts(reached, c.caller)
	// A host that changes may come to be inlined where it was not.
	for _, host := range slices.Collect(maps.Keys(reached)) {
		g.addCallers(reached, host)
	}
	if len(g.callers[c.callee]) <= fewCallers {
		g.addCallers(reached, c.callee)
	}
	reached[c.callee] = true
	for callee := range g.callees[c.callee] {
		if len(g.callers[callee]) <= fewCallers {
			reached[callee] = true
		}
	}
	return reached
}

// addTouched adds the functions that a call is most likely to change. They are fewer than its reach, so that a search
// can try more calls at once.
func (g callGraph) addTouched(set map[string]bool, c call) {
	g.addHosts(set, c.caller)
	set[c.callee] = true
}

// addHosts adds a function and all that hold a copy of its body.
func (g callGraph) addHosts(set map[string]bool, function string) {
	if set[function] {
		return
	}
	set[function] = true
	for caller, inlined := range g.callers[function] {
		if inlined {
			g.addHosts(set, caller)
		}
	}
}

func (g callGraph) addCallers(set map[string]bool, function string) {
	for caller := range g.callers[function] {
		g.addHosts(set, caller)
	}
}
