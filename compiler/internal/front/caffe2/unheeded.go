package caffe2

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/front/caffe2/caffe2pb"
	"github.com/nnc/nnc/internal/suggest"
)

// hints are the arguments that Caffe2's model helpers and optimisers put on operators of many types. They choose an
// engine, tell Glow what sizes to expect, or mean nothing to an operator whose definition does not ask for them.
var hints = strings.Fields(`order is_test engine use_cudnn cudnn_exhaustive_search exhaustive_search ws_nbytes_limit
	cudnn_state deterministic enable_tensor_core float16_compute shared_buffer init_params net_pos
	allow_broadcast_fastpath average_lookup_length length1 maxOutputSize`)

// harmless lists, by type, the further arguments that cannot change a result: they bear on training or speed, permit
// what nnc always does, or serve only a variant that is refused.
// A type stands also for its Int8, Relu and 1D to 3D forms.
var harmless = []struct{ types, arguments string }{
	{"Conv ConvTranspose", `no_bias algo convolution_transform_strategy force_algo force_algo_fwd force_algo_dgrad
		force_algo_wgrad conv_algorithm training_mode`},
	{"AveragePool MaxPool", "group training_mode"},
	{"ChannelShuffle PadImage", "kernel kernels"}, // these two share a base class with convolution
	{"FC", "training_mode"},
	{"BatchMatMul", "broadcast use_scratch"},
	{"Max Mean Min Sum Pow", "broadcast"},
	{"Pow", "axis"},
	{"SpatialBN", "num_batches"},
	{"AffineChannel", "is_learnable"},
	{"ScaleGradient", "scale"},
	{"Cast", "from_type"},
	{"Tile", "dynamic"},
	{"Gather BatchGather", "wrap_indices"},
	{"BatchBoxCox", "min_block_size"},
	{"SparseLengthsWeightedSum", "grad_on_weights"},
	{"SparseToDenseMask", "max_skipped_indices"},
	{"BBoxTransform GenerateProposals GenerateProposalsCPP",
		"angle_bound_on angle_bound_lo angle_bound_hi clip_angle_thresh"},
	{"BoxWithNMSLimit", "soft_nms_method soft_nms_sigma soft_nms_min_score_thres"},
	{stylizerPreprocess, "noise_size noise_std"},
}

// accept notes arguments that the operator has, though another one may leave them without effect.
func (o *operator) accept(names ...string) {
	for _, name := range names {
		if !slices.Contains(o.asked, name) {
			o.asked = append(o.asked, name)
		}
	}
}

func (o *operator) isHarmless(name string) bool {
	if slices.Contains(hints, name) || o.isInt8() && (name == "Y_scale" || name == "Y_zero_point") {
		return true
	}
	kind := strings.TrimPrefix(o.GetType(), "Int8")
	for _, suffix := range []string{"Relu", "1D", "2D", "3D"} {
		kind = strings.TrimSuffix(kind, suffix)
	}
	for _, row := range harmless {
		if slices.Contains(strings.Fields(row.types), kind) && slices.Contains(strings.Fields(row.arguments), name) {
			return true
		}
	}
	return false
}

// unheeded describes the arguments that the operator's definition has not asked for, and that might change its result.
func (o *operator) unheeded() (descriptions []string) {
	first := map[string]*caffe2pb.Argument{}
	for _, a := range o.Arg {
		name := a.GetName()
		description := "the argument " + name + " of " + o.GetType()
		switch earlier := first[name]; {
		case earlier != nil && !proto.Equal(earlier, a):
			descriptions = append(descriptions, description+", given twice")
		case earlier == nil && !slices.Contains(o.asked, name) && !o.isHarmless(name):
			if nearest := suggest.Nearest(name, o.asked); nearest != "" {
				description += " (did you mean " + nearest + "?)"
			}
			descriptions = append(descriptions, description)
		}
		first[name] = a
	}
	return descriptions
}
