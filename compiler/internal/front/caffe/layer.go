package caffe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/nnc/nnc/compiler/internal/front/caffe/caffepb"
	"github.com/nnc/nnc/compiler/internal/front/network"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/internal/suggest"
)

type (
	value   = *graph.Value
	algebra = *ops.Builder

	// build gets the layer's bottoms, followed by the blobs that it asked for.
	build = network.LayerFunc
)

var oneTop, unary = network.OneOutput, network.Unary

// layer is what a definition sees: the layer's block in the prototxt, and its weights.
type layer struct {
	*field
	net           *translator
	name, kind    string
	bottoms, tops []string
	isInput       bool

	stored   []*caffepb.Blob
	shares   []string // for each blob, the name under which it is shared, if it is
	wanted   int      // blobs
	refusals []string
	out      *network.Layer // what it has been translated into
}

func (t *translator) newLayer(f *field) *layer {
	if !f.isBlock {
		f.reject("a block in braces")
	}
	if f.has("layer") {
		failf("line %d: layers of Caffe's first format (V0) are not supported: "+
			"convert the file with Caffe's upgrade_net_proto_text", f.line)
	}
	f.require("type")
	l := &layer{
		field: f, net: t, name: f.text("name"), kind: f.text("type"), bottoms: f.texts("bottom"), tops: f.texts("top"),
	}
	if number, err := strconv.Atoi(l.kind); err == nil && number >= 0 && number < len(v1Types) {
		l.kind = v1Types[number][0]
	}
	if at := slices.IndexFunc(v1Types, func(names [2]string) bool { return names[0] == l.kind }); at >= 0 {
		l.kind = v1Types[at][1]
	}
	return l
}

// canHoldWeights is true also of a type that is not known.
func (l *layer) canHoldWeights() bool {
	_, isKnown := definitions[l.kind]
	return !isKnown || slices.Contains(weightedTypes, l.kind)
}

// findBlobs takes those of the caffemodel, or else those that the prototxt writes out.
func (l *layer) findBlobs(fromFile []*caffepb.Blob) {
	inline := repeated(l.field, "blobs", inlineBlob)
	if l.stored = fromFile; l.stored == nil {
		l.stored = inline
	}
	for i, param := range l.all("param") {
		share := cmp.Or(param.value, param.text("name"))
		if l.shares = append(l.shares, share); share != "" && i < len(l.stored) && l.net.shared[share] == nil {
			l.net.shared[share] = l.stored[i]
		}
	}
}

// wantBlobs asks for that many blobs, and one more for a bias.
func (l *layer) wantBlobs(count int, hasBias bool) {
	if l.wanted = count; hasBias {
		l.wanted++
	}
}

// isTrained reports whether the layer has weights from somewhere.
func (l *layer) isTrained() bool {
	return l.stored != nil || len(l.shares) > 0 && l.net.shared[l.shares[0]] != nil
}

// isTraining reports whether the layer's own phase overrides the net's.
func (l *layer) isTraining() bool { return l.enum("phase", "TEST", "TRAIN", "TEST") == "TRAIN" }

func (l *layer) refuse(what string) { l.refusals = append(l.refusals, what) }

func (l *layer) translate() *network.Layer {
	out := &network.Layer{Name: l.name, Type: l.kind, Inputs: l.bottoms, Outputs: l.tops}
	l.out = out
	d, isKnown := definitions[l.kind]
	if !isKnown {
		out.Unsupported = []string{l.describeType()}
		return out
	}
	out.Prepare(func() build {
		d.bottoms.check("bottoms", len(l.bottoms))
		d.tops.check("tops", len(l.tops))
		built := d.prepare(l)
		out.Unsupported = append(l.refusals, l.unheeded()...)
		out.Inputs = append(out.Inputs, l.blobNames()...)
		return built
	})
	return out
}

func (l *layer) describeType() string {
	if l.kind == "Python" {
		return "the Python layer " + l.block("python_param").text("layer")
	}
	return "the type " + l.kind
}

// blobNames adds the wanted blobs to the network's weights, as LAYER[0], LAYER[1] and so on.
func (l *layer) blobNames() (names []string) {
	file := l.net.file
	switch {
	case len(l.stored) > l.wanted:
		l.failCount()
	case l.wanted == 0:
		return nil
	case !l.isTrained() && file.path == "":
		failf("it needs weights: give the .caffemodel with -weights")
	case !l.isTrained():
		hint := suggest.Hint(l.name, slices.Sorted(maps.Keys(file.layers)))
		failf("%s has no weights for a layer of that name%s", file.path, hint)
	}
	for i := range l.wanted {
		var blob *caffepb.Blob
		if i < len(l.stored) {
			blob = l.stored[i]
		} else if i < len(l.shares) {
			blob = l.net.shared[l.shares[i]]
		}
		if blob == nil {
			l.failCount()
		}
		if l.net.named[blob] == "" {
			name := fmt.Sprintf("%s[%d]", l.name, i)
			for l.net.Weights[name] != nil {
				name += "'"
			}
			l.net.Weights[name], l.net.named[blob] = decodeBlob(blob), name
		}
		names = append(names, l.net.named[blob])
	}
	return names
}

func (l *layer) failCount() {
	source := cmp.Or(l.net.file.path, "the prototxt")
	failf("it takes %d blobs of weights, but %s has %d", l.wanted, source, len(l.stored))
}

// blobAs gives a blob the shape that its layer needs. Old files and converters differ only in their axes of extent 1.
func blobAs(b algebra, blob value, extents ...any) value {
	withoutOnes := func(shape sym.Shape) sym.Shape {
		return slices.DeleteFunc(slices.Clone(shape), func(extent sym.Int) bool { return sym.Equal(extent, 1) })
	}
	shape := sym.Dims(extents...)
	if stored := withoutOnes(blob.Shape); !stored.Equal(withoutOnes(shape)) && !stored.Equal(sym.Shape{shape.Count()}) {
		failf("its weights have shape %v, but its options and its input's shape call for %v",
			blob.Shape, shape)
	}
	return b.Reshape(blob, shape)
}

// perChannel spreads a blob along axis 1 of x.
func perChannel(b algebra, blob, x value) value {
	return b.PerChannel(blobAs(b, blob, x.Shape[b.Axis(x, 1)]), x)
}

// constantFiller returns the number that a filler in the prototxt gives a layer that the caffemodel lacks, as in Caffe.
func (l *layer) constantFiller(filler *field) (element float64, isSet bool) {
	filler.isEvaluated = !l.isTrained() && filler.has("value") && cmp.Or(filler.text("type"), "constant") == "constant"
	return filler.float("value", 0), filler.isEvaluated
}
