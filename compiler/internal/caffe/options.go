package caffe

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/internal/suggest"
)

// all returns the fields of that name, and notes that they have been heeded.
func (f *field) all(name string) (found []*field) {
	f.asked = append(f.asked, name)
	for _, inner := range f.fields {
		if inner.name == name {
			inner.isRead, found = true, append(found, inner)
		}
	}
	return found
}

func (f *field) has(name string) bool { return f.all(name) != nil }

// one returns the only field of that name, or nil.
func (f *field) one(name string) *field {
	found := f.all(name)
	if len(found) > 1 {
		failf("line %d: %s is given twice", found[1].line, name)
	}
	return cmp.Or(found...)
}

// blocks returns the blocks of that name.
func (f *field) blocks(name string) []*field {
	found := f.all(name)
	for _, inner := range found {
		if !inner.isBlock {
			inner.reject("a block in braces")
		}
	}
	return found
}

// block returns the only block of that name, or an empty one.
func (f *field) block(name string) *field {
	f.blocks(name)
	return cmp.Or(f.one(name), &field{name: name, line: f.line, isBlock: true})
}

func (f *field) reject(wanted string) {
	failf("line %d: %s is %.40q, but must be %s", f.line, f.name, f.value, wanted)
}

// require stops unless the block has all the named fields.
func (f *field) require(names ...string) {
	for _, name := range names {
		if !f.has(name) {
			failf("line %d: %s has no %s", f.line, f.name, name)
		}
	}
}

func (f *field) asText() string {
	if f.isBlock {
		f.reject("a value")
	}
	return f.value
}

func (f *field) asInt() int {
	number, err := strconv.ParseInt(f.value, 0, 32)
	if err != nil {
		f.reject("a whole number of 32 bits")
	}
	return int(number)
}

func (f *field) asFloat() float64 {
	number, err := strconv.ParseFloat(f.value, 32)
	if err != nil {
		if number, err = strconv.ParseFloat(strings.TrimRight(f.value, "fF"), 32); err != nil {
			f.reject("a number")
		}
	}
	return number
}

func (f *field) asFlag() bool {
	truth, err := strconv.ParseBool(f.value)
	if err != nil {
		f.reject("true or false")
	}
	return truth
}

func single[T any](f *field, name string, fallback T, parse func(*field) T) T {
	if inner := f.one(name); inner != nil {
		return parse(inner)
	}
	return fallback
}

func repeated[T any](f *field, name string, parse func(*field) T) (values []T) {
	for _, inner := range f.all(name) {
		values = append(values, parse(inner))
	}
	return values
}

func (f *field) text(name string) string           { return single(f, name, "", (*field).asText) }
func (f *field) int(name string, fallback int) int { return single(f, name, fallback, (*field).asInt) }
func (f *field) flag(name string, fallback bool) bool {
	return single(f, name, fallback, (*field).asFlag)
}
func (f *field) float(name string, fallback float32) float64 {
	return single(f, name, float64(fallback), (*field).asFloat)
}
func (f *field) texts(name string) []string   { return repeated(f, name, (*field).asText) }
func (f *field) ints(name string) []int       { return repeated(f, name, (*field).asInt) }
func (f *field) floats(name string) []float64 { return repeated(f, name, (*field).asFloat) }

// count reads a required number above zero.
func (f *field) count(name string) int {
	f.require(name)
	if f.int(name, 0) < 1 {
		f.one(name).reject("above zero")
	}
	return f.int(name, 0)
}

// enum reads one of the choices, by name or by its place among them. An empty choice holds a number that is not used.
func (f *field) enum(name, fallback string, choices ...string) string {
	return single(f, name, fallback, func(inner *field) string {
		chosen := inner.value
		if number, err := strconv.Atoi(chosen); err == nil && number >= 0 && number < len(choices) {
			chosen = choices[number]
		}
		if chosen == "" || !slices.Contains(choices, chosen) {
			inner.reject("one of " + strings.TrimLeft(strings.Join(choices, ", "), ", "))
		}
		return chosen
	})
}

// inert are the fields that bear only on training, on speed, or on what is shown and saved.
var inert = strings.Fields(`param blobs_lr weight_decay blob_share_mode loss_weight propagate_down phase engine share_in_parallel
	filler weight_filler bias_filler scale_filler shift_filler moving_average_fraction stable_prod_grad force_nd_im2col debug_info
	debug forward_type backward_type forward_math backward_math cudnn_math_override cudnn_convolution_algo_seeker conv_algos_override
	fix_scale save_output_param visualize visualize_threshold save_file`)

// optionStems are what comes before "_param" in the blocks of options that Caffe and the supported forks have.
var optionStems = strings.Fields(`accuracy argmax batch_norm bias clip concat contrastive_loss convolution crop data detection_output
	dropout dummy_data eltwise elu embed exp flatten hdf5_data hdf5_output hinge_loss image_data infogain_loss inner_product input interp
	log loss lrn memory_data mvn norm normalize normalize_bbox parameter permute pooling power prelu prior_box python recurrent reduction
	relu relu6 reshape roi_pooling scale shuffle_channel sigmoid slice softmax spp swish tanh threshold tile transform upsample window_data`)

// isForAnotherType reports whether a name that nothing has asked for is that of another type's options, which Caffe ignores.
// An unknown one that resembles the layer's own is taken for a slip.
func (f *field) isForAnotherType(name string) bool {
	stem, isOptions := strings.CutSuffix(name, "_param")
	var own []string
	for _, asked := range f.asked {
		if ownStem, ok := strings.CutSuffix(asked, "_param"); ok {
			own = append(own, ownStem)
		}
	}
	return isOptions && (slices.Contains(optionStems, stem) || suggest.Nearest(stem, own) == "")
}

// unheeded describes the fields of a block, and of the blocks read in it, that nothing has asked for.
func (f *field) unheeded() (descriptions []string) {
	for _, inner := range f.fields {
		switch {
		case slices.Contains(inert, inner.name):
		case inner.isRead:
			descriptions = append(descriptions, inner.unheeded()...)
		case !f.isForAnotherType(inner.name):
			description := "the option " + inner.name + " in " + f.name
			if nearest := suggest.Nearest(inner.name, f.asked); nearest != "" {
				description += " (did you mean " + nearest + "?)"
			}
			descriptions = append(descriptions, description)
		}
	}
	return descriptions
}
