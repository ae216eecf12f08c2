package onnx

import (
	"fmt"
	"slices"
)

// order keeps the steps that the outputs need, puts each after those that it reads, and finds the captured names.
// A file that is already in order, as the standard asks, keeps its order.
func (g *body) order(steps []*step) {
	producers := make(map[string]*step, len(steps))
	define := func(name string, producer *step) {
		if _, defined := producers[name]; defined || g.weights[name] != nil {
			failf("%q is defined twice", name)
		}
		if name != "" {
			producers[name] = producer
		}
	}
	for _, name := range g.inputs {
		define(name, nil)
	}
	for _, s := range steps {
		for _, name := range s.outputs {
			define(name, s)
		}
	}
	g.steps = sortSteps(steps, producers)

	g.lastRead = make(map[string]int, len(producers))
	for _, name := range g.outputs {
		g.lastRead[name] = len(g.steps)
	}
	isDead := func(s *step) bool {
		return !slices.ContainsFunc(s.outputs, func(name string) bool { _, read := g.lastRead[name]; return read })
	}
	for _, s := range slices.Backward(g.steps) {
		if !isDead(s) {
			for _, name := range s.reads {
				g.lastRead[name] = 0
			}
		}
	}
	g.steps = slices.DeleteFunc(g.steps, isDead)
	for i, s := range g.steps {
		for _, name := range s.reads {
			g.lastRead[name] = i
		}
	}
	for _, name := range g.outputs {
		g.lastRead[name] = len(g.steps)
	}
	for _, s := range g.steps {
		s.isRead = make([]bool, len(s.outputs))
		for i, name := range s.outputs {
			_, s.isRead[i] = g.lastRead[name]
		}
	}
	for name := range g.lastRead {
		if _, defined := producers[name]; !defined && g.weights[name] == nil {
			g.captures = append(g.captures, name)
		}
	}
	slices.Sort(g.captures)
	g.findObserved()
}

func sortSteps(steps []*step, producers map[string]*step) []*step {
	const (
		waiting = iota + 1
		placed
	)
	type visit struct {
		step   *step
		unread []string
	}
	sorted := make([]*step, 0, len(steps))
	state := make(map[*step]int, len(steps))
	var stack []visit
	push := func(s *step) {
		switch {
		case s == nil || state[s] == placed:
		case state[s] == waiting:
			failf("node %q is part of a cycle: it depends on its own output", s.label)
		default:
			state[s] = waiting
			stack = append(stack, visit{s, s.reads})
		}
	}
	for _, s := range steps {
		for push(s); len(stack) > 0; {
			top := &stack[len(stack)-1]
			if len(top.unread) == 0 {
				state[top.step] = placed
				sorted, stack = append(sorted, top.step), stack[:len(stack)-1]
				continue
			}
			name := top.unread[0]
			top.unread = top.unread[1:]
			push(producers[name])
		}
	}
	return sorted
}

// dangling describes the first captured name of a body that has nothing around it.
func (g *body) dangling() string {
	name := g.captures[0]
	if last := g.lastRead[name]; last < len(g.steps) {
		return fmt.Sprintf("node %q reads %q, which nothing defines", g.steps[last].label, name)
	}
	return fmt.Sprintf("nothing computes the output %q", name)
}
