// Package corpus turns CORPUS arguments and their flags into a training environment. It is the one place that knows
// the advised compilers: each is a [Compiler] in a file of its own.
package corpus

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/training"
)

// Compilers are the advised compilers. The first is the default, and takes the arguments that no other claims.
var Compilers = []*Compiler{&models, &anyProgram, &stockClang}

// A Compiler is all that the commands know about an advised compiler.
type Compiler struct {
	Name    string                    // in -compiler, and in what is sent to workers
	Schemas func() []*features.Schema // nil if only an open corpus can tell
	// StartsFromRelease makes the release policy, and not the heuristic, where training starts by default.
	StartsFromRelease bool

	noun  string         // its corpus, in help and errors
	hints map[Use]string // sentences for a command's help
	// holds tells whether a file makes its folder part of a corpus.
	holds func(path string) bool
	// register declares its own flags, which are refused with any other compiler's corpus.
	register      func(*pflag.FlagSet) reader
	releasePolicy func(training.Description) string // a name in package policies; empty if it has none

	newRecipe func() recipe // an empty one, for a worker to decode into
	// needs names what a worker must have for its episodes to be those of the described environment.
	needs func(training.Description) string
	// offers describes what this machine can run with the given values of -cc, or with what it finds if there are none.
	offers       func(ctx context.Context, named []string) ([]offer, error)
	workerSearch string // what it finds, for the help
}

// A reader holds the values of a compiler's own flags.
type reader interface {
	// claims tells whether the arguments and flags are meant for this compiler.
	claims(args []string) bool
	read(request) (recipe, error)
}

// A request is a command's arguments, and the flags that compilers share.
type request struct {
	args           []string
	use            Use
	objective      string
	objectiveGiven bool
	cc             string
}

// A recipe is what a request comes to. It is plain data, which goes to workers as JSON.
type recipe interface {
	open(context.Context) (training.Environment, error)
	// inputs lists the files that the open environment reads, so that no output replaces one.
	inputs(training.Environment) []string
	// pack returns a copy that holds nothing of this machine's, and adds the files that it names to the parcel.
	pack(training.Environment, *Parcel) (recipe, error)
	// unpack fits a packed recipe to a worker, whose copy of the files will be in dir.
	unpack(dir, cc string) error
}

// An offer is a value of -cc, and the environment that it would give.
type offer struct {
	cc          string
	description training.Description
}

// A Use is what a command does with a corpus. It chooses the part of a built-in one.
type Use int

// The uses.
const (
	Collecting Use = iota
	Training
	Judging
)

// Names lists the compilers' names.
func Names() (names []string) {
	for _, compiler := range Compilers {
		names = append(names, compiler.Name)
	}
	return names
}

// Named finds a compiler.
func Named(name string) (*Compiler, error) {
	at := slices.Index(Names(), name)
	if at < 0 {
		return nil, fmt.Errorf("the advised compilers are %q, not %q", Names(), name)
	}
	return Compilers[at], nil
}

// Holds tells whether a file makes its folder part of any compiler's corpus.
func Holds(path string) bool {
	return slices.ContainsFunc(Compilers, func(c *Compiler) bool { return c.holds(path) })
}
