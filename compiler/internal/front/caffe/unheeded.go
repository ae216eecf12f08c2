package caffe

import (
	"slices"
	"strings"

	"github.com/nnc/nnc/internal/suggest"
)

// inert lists, by block, the fields that bear only on training, on speed, or on what is shown and saved.
var inert = map[string][]string{
	"net": strings.Fields(`force_backward debug_info engine compile_net_state mem_param richness default_forward_type
		default_backward_type default_forward_math default_backward_math default_conv_algos_override
		default_cudnn_math_override global_grad_scale global_grad_scale_adaptive reduce_buckets eltwise_mem_sharing
		bn_stats_batch_size multinode`),
	"state": {"phase"},
	"layer": strings.Fields(`param blobs_lr weight_decay blob_share_mode loss_weight propagate_down phase engine debug
		forward_type backward_type forward_math backward_math cudnn_math_override multinode mn_activation_param
		mn_grad_compress_param`),
	"blobs": {"diff", "double_diff"},
	// Any block of options may hold these.
	"_param": strings.Fields(`engine filler weight_filler bias_filler scale_filler shift_filler share_in_parallel
		moving_average_fraction stable_prod_grad force_nd_im2col debug_info cudnn_convolution_algo_seeker
		conv_algos_override conv_algorithm stats_batch_size fix_scale random_seed save_output_param visualize
		visualize_threshold save_file`),
	// The fillers that nnc evaluates draw nothing.
	"filler": strings.Fields("value min max mean std sparse variance_norm"),
}

// isInert reports whether a field of this block cannot change a result.
func (f *field) isInert(name string) bool {
	block := f.name
	switch {
	case f.isLayer():
		block = "layer"
	case strings.HasSuffix(block, "_param"):
		block = "_param"
	case strings.HasSuffix(block, "filler"):
		block = "filler"
	}
	return slices.Contains(inert[block], name)
}

// optionStems are what comes before "_param" in the blocks of options that Caffe and the supported forks have.
var optionStems = strings.Fields(`accuracy annotated_data argmax batch_norm bias clip concat contrastive_loss
	convolution crop data detection_evaluate detection_output dropout dummy_data eltwise elu embed exp flatten
	hdf5_data hdf5_output hinge_loss image_data infogain_loss inner_product input interp log loss lrn memory_data
	multibox_loss mvn norm normalize normalize_bbox parameter permute pooling power prelu prior_box python recurrent
	reduction relu relu6 reshape roi_pooling scale shuffle_channel sigmoid slice softmax spp swish tanh threshold
	tile transform upsample video_data window_data`)

// isForAnotherType reports whether a field of a layer holds the options of a known type, which other types ignore.
// An unknown block is not among them: a fork may add one, such as quantization_param, to a type that Caffe has.
func (f *field) isForAnotherType(name string) bool {
	stem, isOptions := strings.CutSuffix(name, "_param")
	return f.isLayer() && isOptions && slices.Contains(optionStems, stem)
}

// unheeded describes the fields of a block, and of the blocks read in it, that nothing has asked for.
func (f *field) unheeded() (descriptions []string) {
	for _, inner := range f.fields {
		switch {
		case f.isInert(inner.name) && !inner.isEvaluated:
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

// part returns the block with only some of its fields.
func (f *field) part(keep func(inner *field) bool) *field {
	part := *f
	part.fields = slices.DeleteFunc(slices.Clone(f.fields), func(inner *field) bool { return !keep(inner) })
	return &part
}

// unheededWiring is unheeded for a layer that is not computed. A slip in its tops or its rules may be why it is not.
// Its options do not count, except in an Input layer.
func (l *layer) unheededWiring() []string {
	return l.part(func(inner *field) bool {
		return l.kind == "Input" || !strings.HasSuffix(inner.name, "_param") && inner.name != "blobs"
	}).unheeded()
}
