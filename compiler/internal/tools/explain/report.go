package explain

import (
	"github.com/nnc/nnc/compiler/internal/base/trace"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/features"
)

const formatVersion = 1

// Report is a model's way through the compiler. A model that is compiled in parts, because shapes depend on computed
// values, has them one after another in each list. Its exported fields are what -json prints.
type Report struct {
	Format   int    `json:"nnc_explain"`
	Model    string `json:"model"`
	Target   string `json:"target"`
	Threads  int    `json:"threads"`
	Compiler string `json:"cc"`
	Advisor  string `json:"advisor"`
	Inputs   []port `json:"inputs"`
	Outputs  []port `json:"outputs"`
	Parts    int    `json:"parts"`

	ArenaBytes  int `json:"arena_bytes"`
	WeightBytes int `json:"weight_bytes"`
	Runs        int `json:"runs"` // that the calls' times are the median of; none for another processor

	Peak      peak               `json:"peak"`
	Stages    []*stage           `json:"stages"`
	Schemas   []*features.Schema `json:"schemas"`
	Decisions []*decision        `json:"decisions"`
	Calls     []*call            `json:"calls"`

	Quantization *driver.Quantization `json:"quantization,omitempty"`

	details details
}

type port struct {
	Name  string `json:"name"`
	DType string `json:"dtype"`
	Shape []int  `json:"shape"`
}

type stage struct {
	Name string `json:"name"`
	trace.Code
	Time   float64 `json:"ms"`
	Change string  `json:"change"` // empty if it changed nothing
}

// A decision's values are in the order of its schema's features.
type decision struct {
	Kind           string            `json:"kind"`
	Site           string            `json:"site"`
	Stage          string            `json:"stage"`
	Nodes          []string          `json:"nodes"`
	Default        string            `json:"default"`
	Choice         string            `json:"choice"`
	Options        []string          `json:"options"`
	Features       features.Values   `json:"features"`
	OptionFeatures []features.Values `json:"option_features,omitempty"`
}

type call struct {
	Kernel  string   `json:"kernel"`
	Nodes   []string `json:"nodes"`
	Summary string   `json:"summary"`
	Flops   int      `json:"flops"`
	Bytes   int      `json:"bytes"`
	Time    float64  `json:"ms"`
}

// details are only in the page, so their form is free to change.
type details struct {
	Before   drawing           `json:"before"`
	After    drawing           `json:"after"`
	Lines    []line            `json:"lines"`
	Listings []*listing        `json:"listings"`
	Kernels  map[string]string `json:"kernels"`
	Headers  map[string]string `json:"headers"`
	Buffers  []buffer          `json:"buffers"`
	Alive    []int             `json:"alive"` // bytes at each step
}

// Most lines of IR outlive a pass, so each is stored once.
type line struct {
	Text  string   `json:"text"`
	Nodes []string `json:"nodes,omitempty"`
}

type listing struct {
	Stage string `json:"stage"`
	Lines []int  `json:"lines"`
}

type buffer struct {
	Name   string   `json:"name"`
	Nodes  []string `json:"nodes"` // that write it
	Offset int      `json:"offset"`
	Size   int      `json:"size"`
	First  int      `json:"first"`
	Last   int      `json:"last"`
}
