package cc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/base/cache"
)

// The compiler spends about half of a kernel's time on starting, and on the inline functions of its headers. So kernels
// that differ only in their parameters are joined in one file, and pay for that once. Which ones depends on the units
// alone, and never on the cores or on what the cache holds, so that equal inputs give equal libraries.

// mostUnitsInFile leaves work for several cores, and gets nearly all of the saving.
const mostUnitsInFile = 8

// A file is what one run of the compiler builds.
type file struct {
	units  []Unit // with equal heads
	key    string
	suffix string // of its symbols
}

// symbol is a unit's name in the file's object. Equal sources built for another target, with other headers or beside
// other units, must not stand in for each other when a program links two static libraries.
func (f file) symbol(u Unit) string { return u.Name + f.suffix }

func (f file) source() string {
	text := f.units[0].Source
	for _, u := range f.units[1:] {
		_, body := u.split()
		text += "\n" + body
	}
	return text
}

// split parts a kernel into its head, with the prelude and the headers, and its function. Other units have no head.
func (u Unit) split() (head, body string) {
	start := strings.Index(u.Source, "\nNNC_KERNEL("+u.Name+")") + 1
	return u.Source[:start], u.Source[start:]
}

func (t *Toolchain) fileOf(units ...Unit) file {
	keys := make([]string, len(units))
	for i, u := range units {
		keys[i] = t.sourceKey(u.Source, t.unitFlags(u)...)
	}
	f := file{units: units, key: keys[0]}
	if len(units) > 1 {
		f.key = cache.Key(keys...)
	}
	if t.Target.Device == nil { // whose users also compile the sources themselves
		f.suffix = "_" + f.key[:8]
	}
	return f
}

// files divides units among runs of the compiler, with the longest runs first.
func (t *Toolchain) files(units []Unit) (files []file) {
	var groups [][]Unit
	growing := map[string]int{} // by head, the group that takes its next unit
	for _, u := range units {
		head, _ := u.split()
		if i, ok := growing[head]; ok && len(groups[i]) < mostUnitsInFile {
			groups[i] = append(groups[i], u)
			continue
		}
		if head != "" && !t.KeepApart && !t.Debug && t.Target.Device == nil {
			growing[head] = len(groups)
		}
		groups = append(groups, []Unit{u})
	}
	slices.SortStableFunc(groups, func(a, b []Unit) int { return cmp.Compare(len(b), len(a)) })
	for _, group := range groups {
		files = append(files, t.fileOf(group...))
	}
	return files
}
