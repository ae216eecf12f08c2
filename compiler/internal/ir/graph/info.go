package graph

import "reflect"

// Info is an operator's row: what holds of it whatever its attributes are. A property that is not set claims nothing,
// so passes leave the operator alone; only Random and Unbounded must be set wherever they are true.
type Info struct {
	// These say which interfaces the operator implements.
	View, Composite, Region bool

	Random    bool // it is not a function of its inputs, so it is never folded or computed twice
	Unbounded bool // it might not end, so it is never folded

	Product    bool // it sums products of its first input and its second, which is usually weights
	Quantizing bool // it makes or reads integer codes, with their zero points
	Rearranges bool // its result is each element of its inputs, once and unchanged
	Itemwise   bool // each index of its result's first axis needs only the same index of the inputs that have that axis

	TunedAnchor bool // it takes an epilogue where a tuned kernel computes it
	PlainAnchor bool // its plain kernel takes an epilogue, on float32

	KeepsAxes      bool // its axes are its inputs', so an order of axes that suits its result suits them too
	ReadsAnyLayout bool // its kernel takes any strides, and its result's axes nest as those of its first input do
}

var operators = map[reflect.Type]*Info{
	reflect.TypeFor[Constant](): {},
	reflect.TypeFor[Entropy]():  {Random: true},
	reflect.TypeFor[Recall]():   {Random: true},
	reflect.TypeFor[Remember](): {Random: true},
	reflect.TypeFor[Numbers]():  {},
	reflect.TypeFor[Iota]():     {},
	reflect.TypeFor[Check]():    {},
	reflect.TypeFor[Map]():      {Itemwise: true, KeepsAxes: true},
	reflect.TypeFor[Reduce]():   {PlainAnchor: true, ReadsAnyLayout: true},
	reflect.TypeFor[Scan]():     {},
	reflect.TypeFor[Sort]():     {},
	reflect.TypeFor[Forest]():   {},
	reflect.TypeFor[Concat]():   {Rearranges: true, KeepsAxes: true},
	reflect.TypeFor[Gather]():   {ReadsAnyLayout: true},
	reflect.TypeFor[Scatter]():  {},
	reflect.TypeFor[MatMul]():   {Product: true, Itemwise: true, TunedAnchor: true},
	reflect.TypeFor[Conv]():     {Product: true, Itemwise: true, TunedAnchor: true},
	reflect.TypeFor[Pool]():     {Itemwise: true, TunedAnchor: true},

	reflect.TypeFor[Reshape]():   {View: true, Rearranges: true},
	reflect.TypeFor[Transpose](): {View: true, Rearranges: true},
	reflect.TypeFor[Slice]():     {View: true, KeepsAxes: true},
	reflect.TypeFor[Broadcast](): {View: true, KeepsAxes: true},

	reflect.TypeFor[Softmax]():      {Composite: true, ReadsAnyLayout: true},
	reflect.TypeFor[Normalize]():    {Composite: true, PlainAnchor: true, ReadsAnyLayout: true},
	reflect.TypeFor[Pad]():          {Composite: true},
	reflect.TypeFor[Fused]():        {Composite: true},
	reflect.TypeFor[Attention]():    {Composite: true},
	reflect.TypeFor[Quantize]():     {Composite: true, Quantizing: true},
	reflect.TypeFor[Dequantize]():   {Composite: true, Quantizing: true},
	reflect.TypeFor[Unblock]():      {Composite: true, Quantizing: true},
	reflect.TypeFor[BlockProduct](): {Composite: true, Quantizing: true, TunedAnchor: true},
	reflect.TypeFor[Centered]():     {Composite: true, Quantizing: true, TunedAnchor: true},

	reflect.TypeFor[If]():   {Region: true},
	reflect.TypeFor[Loop](): {Region: true, Unbounded: true},
	reflect.TypeFor[Call](): {Region: true, Composite: true},
}

// InfoOf returns an operator's row. That of a Fused or a Centered says nothing of the operator inside: see CoreOf.
func InfoOf(op Op) Info {
	info := operators[reflect.TypeOf(op)]
	if info == nil {
		panic("graph: the operator " + OpName(op) + " has no row")
	}
	return *info
}

// Info returns the row of the node's operator.
func (n *Node) Info() Info { return InfoOf(n.Op) }
