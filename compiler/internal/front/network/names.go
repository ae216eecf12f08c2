package network

import (
	"cmp"
	"fmt"
)

type uniqueNames map[string]int

func (taken uniqueNames) claim(name string) string {
	for base := name; taken[name] > 0; {
		taken[base]++
		name = fmt.Sprintf("%s#%d", base, taken[base])
	}
	taken[name] = 1
	return name
}

// versions gives each write a name of its own. An input or weight keeps its name, and otherwise the last write does,
// as that is what users of the other format see afterwards. The others are NAME@LAYER.
type versions struct {
	current    map[string]string
	writesLeft map[string]int
	taken      uniqueNames
}

func newVersions(net *Network) *versions {
	v := &versions{map[string]string{}, map[string]int{}, uniqueNames{}}
	reserve := func(name string) { v.writesLeft[name], v.taken[name] = v.writesLeft[name]+1, 1 }
	for _, input := range net.Inputs {
		reserve(input.Name)
	}
	for name := range net.Weights {
		reserve(name)
	}
	for _, layer := range net.Layers {
		for _, name := range layer.Inputs {
			if v.taken[name] == 0 {
				reserve(name) // so that it dangles, and does not find a later write
			}
		}
		for _, name := range layer.Outputs {
			reserve(name)
		}
	}
	return v
}

func (v *versions) read(names []string) []string {
	current := make([]string, len(names))
	for i, name := range names {
		current[i] = cmp.Or(v.current[name], name)
	}
	return current
}

func (v *versions) write(names []string, label string) []string {
	written := make([]string, len(names))
	for i, name := range names {
		v.writesLeft[name]--
		if written[i] = name; v.writesLeft[name] > 0 {
			written[i] = v.taken.claim(name + "@" + label)
		}
		v.current[name] = written[i]
	}
	return written
}
