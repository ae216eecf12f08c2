package compiler

import (
	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/features"
)

// Options say how to compile. The zero value makes the fastest code for this machine, on all its cores.
// A folder made by [Model.Save] is already compiled, and heeds only Threads and Trace.
type Options struct {
	Advisor   advisor.Advisor // takes the decisions; nil follows the heuristics
	Objective string          // one of [Objectives], such as "size"; the default is "speed"
	MaxRAM    int             // the most bytes of working memory, or 0 for no limit; see [ErrTooLarge]
	MaxFlash  int             // the same for a microcontroller's code and weights; see [ErrFlashTooSmall]
	Backend   string          // "cpu" (the default) or "interpreter"
	Threads   int             // the most that one run uses; 0 means all cores
	CC        string          // the C compiler, gcc or clang, by name or path; the default is cc
	Target    string          // an instruction set, a processor or a triple; the default is this machine
	Debug     bool            // keep full debug information, with functions named after the model's nodes
	Trace     string          // a file that [Model.Close] writes a Chrome trace to
	DumpDir   string          // a folder that gets each plan's IR after every pass, as text and for Graphviz
	CacheDir  string          // the default is nnc in the user's cache folder
	Precision Precision       // int8, or weights of 16 bits

	// Weights is the second file of a Caffe or Caffe2 model: its .caffemodel or init_net.pb. The default lies beside
	// the first.
	Weights string
	// Overrides names initializers, among [Model.Overridable], to take as inputs after the model's own.
	Overrides []string
	TFLite    TFLite
	// FixedDraws makes random operators give the same numbers in every run, on both backends.
	FixedDraws bool

	// Progress hears how many of a plan's kernels the C compiler has built, from none to all. It is not called for
	// cached plans.
	Progress func(done, total int)
}

// TFLite changes how a TensorFlow Lite model is read. Other models ignore it.
type TFLite = struct {
	// SignedPorts takes and gives int8 where the file has quantised uint8. FloatInputs and FloatOutputs take and give
	// the numbers that codes stand for. FloatSoftmax computes a quantised softmax in floats.
	SignedPorts, FloatInputs, FloatOutputs, FloatSoftmax bool
	// BiasTolerance, if set, refuses a bias whose scale differs by more than this share from that of its layer's sums.
	BiasTolerance float64
}

// Shapes settles what a model leaves open about its inputs. [Model.Save] keeps open whatever nothing here sets.
// Elsewhere such an extent is an error, unless it is a first axis, which is then 1.
type Shapes struct {
	Inputs map[string][]int // whole shapes, by input name
	Dims   map[string]int   // named dimensions, in every input that has them
	// Values are example inputs. They give their shapes, and their contents if other shapes depend on those.
	Values map[string]*Tensor
	// Ranges gives the least and the most of named dimensions, for [Model.Save].
	Ranges map[string][2]int
}

// ErrOpen is wrapped by the error for [Shapes] that leave an extent open where all must be settled.
var ErrOpen = driver.ErrOpen

// ErrTooLarge is wrapped by the error for a model that cannot keep to [Options.MaxRAM]. The message gives the least
// that it could keep to.
var ErrTooLarge = driver.ErrTooLarge

// ErrFlashTooSmall is the same for [Options.MaxFlash].
var ErrFlashTooSmall = driver.ErrFlashTooSmall

func (s Shapes) unwrap() driver.Shapes {
	values := map[string]*tensor.Tensor{}
	for name, value := range s.Values {
		if value != nil {
			values[name] = &value.t
		}
	}
	return driver.Shapes{Inputs: s.Inputs, Dims: s.Dims, Values: values, Ranges: s.Ranges}
}

// Objectives lists the values of [Options.Objective], the default first, and what each minimises, in words.
func Objectives() (names, costs []string) {
	for _, aim := range decide.Aims {
		names, costs = append(names, string(aim.Name)), append(costs, aim.Minimizes)
	}
	return names, costs
}

// Schemas lists the kinds of decision that the compiler puts to an advisor.
func Schemas() []*features.Schema { return decide.Schemas() }

// InstructionSet returns avx2, avx512, neon, portable or a core such as cortex-m4 for a value of [Options.Target].
func InstructionSet(name string) (string, error) {
	t, err := target.Parse(name)
	if err != nil {
		return "", err
	}
	return t.ISA, nil
}
