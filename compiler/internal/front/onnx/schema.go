package onnx

// attributeRows lists the attributes of each operator; a node with any other is refused. NAME>=N came with opset N,
// and NAME<N went with it. An attribute belongs here only if its operator's definition reads it or it cannot change a
// result. checks/test_attributes.py compares the rows with the schemas of ONNX and ONNX Runtime.
var attributeRows = []struct{ operators, attributes string }{
	// This one only told a runtime which buffers it might reuse.
	{`Abs Add BatchNormalization Ceil Clip Div Dropout Elu Exp Floor HardSigmoid InstanceNormalization LeakyRelu Log
		Max Mean Min Mul Neg PRelu Reciprocal Relu Selu Sigmoid Sqrt Sub Sum Tanh`, "consumed_inputs<6"},
	{"Reshape", "consumed_inputs<5 shape<5 allowzero>=14"},

	{"Add And Div Equal Greater Less Mul Or Pow Sub Xor", "axis<7 broadcast<7"},
	{"Celu Elu LeakyRelu Swish ThresholdedRelu", "alpha"},
	{"Affine HardSigmoid ParametricSoftplus ScaledTanh", "alpha beta"},
	{"Selu", "alpha gamma"},
	{"Gelu", "approximate"},
	{"Shrink", "bias lambd"},
	{"Clip", "min<11 max<11"},
	{"Scale", "scale"},
	{"ImageScaler", "bias scale"},
	{"BitShift", "direction"},
	{"Mod", "fmod"},
	{"IsInf", "detect_negative detect_positive"},
	{"Dropout", "is_test<7 ratio<12 seed>=12"},

	// saturate and round_mode bear only on 8-bit floats, which are refused.
	{"Cast BitCast", "to"},
	{"Cast CastLike", "saturate>=19 round_mode>=24"},
	{"QuantizeLinear", "axis>=13 block_size>=21 output_dtype>=21 precision>=23 saturate>=19"},
	{"DequantizeLinear", "axis>=13 block_size>=21 output_dtype>=23"},

	{"Constant", `value sparse_value>=11 value_float>=12 value_floats>=12 value_int>=12 value_ints>=12 value_string>=12
		value_strings>=12`},
	{"ConstantOfShape", "value"},
	{"EyeLike", "dtype k"},
	{"Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike", "dtype seed"},
	{"RandomNormal RandomNormalLike", "mean scale"},
	{"RandomUniform RandomUniformLike", "high low"},
	{"RandomNormal RandomUniform", "shape"},
	{"Multinomial", "sample_size"},

	{`Compress Concat ConcatFromSequence Flatten Gather GatherElements Hardmax LogSoftmax OneHot Scatter ScatterElements
		Softmax Split SplitToSequence TensorScatter TopK Unique`, "axis"},
	{"ConcatFromSequence", "new_axis"},
	{"GatherND", "batch_dims>=12"},
	{"ScatterElements ScatterND", "reduction>=16"},
	{"Split", "split<13 num_outputs>=18"},
	{"SplitToSequence", "keepdims"},
	{"TensorScatter", "mode"},
	{"TopK", "k<10 largest>=11 sorted>=11"},
	{"Unique", "sorted"},
	{"Shape", "start>=15 end>=15"},
	{"Slice", "axes<10 starts<10 ends<10"},
	{"Squeeze Unsqueeze", "axes<13"},
	{"Transpose", "perm"},
	{"Trilu com.microsoft.Trilu", "upper"},
	{"DepthToSpace", "blocksize mode>=11"},
	{"SpaceToDepth", "blocksize"},
	{"Pad", "mode paddings<2 pads>=2<11 value<11"},
	{"CenterCropPad", "axes"},
	{"Crop", "border scale"},
	{"ReverseSequence", "batch_axis time_axis"},

	{"ArgMax ArgMin", "axis keepdims select_last_index>=12"},
	{"CumProd CumSum", "exclusive reverse"},
	{"ReduceSum", "axes<13 keepdims noop_with_empty_axes>=13"},
	{"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare",
		"axes<18 keepdims noop_with_empty_axes>=18"},
	{"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "ignore_index reduction"},

	{"Gemm", "alpha beta broadcast<7 transA transB"},
	{"Einsum", "equation"},
	{"Conv ConvInteger ConvTranspose QLinearConv com.microsoft.FusedConv",
		"auto_pad dilations group kernel_shape pads strides"},
	{"ConvTranspose", "output_padding output_shape"},
	{"DeformConv", "dilations group kernel_shape offset_group pads strides"},
	{"Col2Im", "dilations pads strides"},
	{"AveragePool LpPool MaxPool com.microsoft.QLinearAveragePool", "auto_pad kernel_shape pads strides"},
	{"AveragePool", "ceil_mode>=10 count_include_pad>=7 dilations>=19"},
	{"LpPool", "ceil_mode>=18 dilations>=18 p"},
	{"MaxPool", "ceil_mode>=10 dilations>=10 storage_order>=8"},
	{"GlobalLpPool", "p"},
	{"MaxUnpool", "kernel_shape pads strides"},

	// stash_type is the precision of the statistics, for which nnc takes at least float32.
	{"LayerNormalization RMSNormalization SimplifiedLayerNormalization", "axis epsilon stash_type"},
	{"GroupNormalization", "epsilon num_groups stash_type>=21"},
	{"BatchNormalization", "epsilon is_test<7 momentum spatial<9 training_mode>=14"},
	{"InstanceNormalization", "epsilon"},
	{"LpNormalization", "axis p"},
	{"LRN", "alpha beta bias size"},
	{"MeanVarianceNormalization", "across_channels<9 normalize_variance<9 axes>=9"},

	{"Resize", `mode coordinate_transformation_mode>=11 cubic_coeff_a>=11 exclude_outside>=11 extrapolation_value>=11
		nearest_mode>=11 antialias>=18 axes>=18 keep_aspect_ratio_policy>=18`},
	{"Upsample", "mode height_scale<7 width_scale<7 scales>=7<9"},
	{"AffineGrid", "align_corners"},
	{"GridSample com.microsoft.GridSample", "align_corners mode padding_mode"},
	{"MaxRoiPool", "pooled_shape spatial_scale"},
	{"RoiAlign", "coordinate_transformation_mode>=16 mode output_height output_width sampling_ratio spatial_scale"},
	{"NonMaxSuppression", "center_point_box"},

	{"BlackmanWindow HammingWindow HannWindow", "output_datatype periodic"},
	{"MelWeightMatrix", "output_datatype"},
	{"DFT", "axis<20 inverse onesided"},
	{"STFT", "onesided"},
	{"TfIdfVectorizer", `max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s
		pool_strings weights`},

	// output_sequence only says whether the first output may be left out.
	{"GRU LSTM RNN", `activation_alpha activation_beta activations clip direction hidden_size layout>=14
		output_sequence<7`},
	{"GRU", "linear_before_reset>=3"},
	{"LSTM", "input_forget"},

	{"If", "else_branch then_branch"},
	{"Loop Scan SequenceMap", "body"},
	{"Scan", `num_scan_inputs directions<9 scan_input_axes>=9 scan_input_directions>=9 scan_output_axes>=9
		scan_output_directions>=9`},
	// What is empty needs no type.
	{"SequenceEmpty", "dtype"},
	{"Optional", "type"},

	{"Attention", `is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision
		left_window_size>=25 right_window_size>=25`},
	{"RotaryEmbedding com.microsoft.RotaryEmbedding", "interleaved num_heads rotary_embedding_dim"},
	// ONNX Runtime does nothing with this scale.
	{"com.microsoft.RotaryEmbedding", "is_packed_batching scale"},
	{"com.microsoft.Attention com.microsoft.MultiHeadAttention com.microsoft.QAttention",
		"mask_filter_value num_heads scale unidirectional"},
	{"com.microsoft.Attention com.microsoft.QAttention", "do_rotary past_present_share_buffer"},
	// rotary_embedding_dim and the epsilons serve only variants that are refused.
	{"com.microsoft.Attention", "qkv_hidden_sizes rotary_embedding_dim"},
	{"com.microsoft.GroupQueryAttention", `causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads
		local_window_size num_heads q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved scale
		sliding_window_cache smooth_softmax softcap v_quant_type`},

	{"com.microsoft.QuickGelu com.microsoft.QLinearLeakyRelu", "alpha"},
	{"com.microsoft.FusedConv", "activation activation_params"},
	{"com.microsoft.FusedGemm com.microsoft.FusedMatMul com.microsoft.QGemm", "alpha transA transB"},
	{"com.microsoft.FusedGemm", "activation activation_alpha activation_beta activation_gamma beta"},
	{"com.microsoft.FusedMatMul", "transBatchA transBatchB"},
	{"com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization", "epsilon"},
	// mask_index_type is for shape inference, and accuracy_level permits less precision than nnc uses.
	{"com.microsoft.EmbedLayerNormalization", "epsilon mask_index_type"},
	{"com.microsoft.GatherBlockQuantized", "bits block_size gather_axis quantize_axis"},
	{"com.microsoft.MatMulNBits", "K N accuracy_level bits block_size weight_prepacked"},
	{"com.microsoft.DequantizeLinear com.microsoft.QuantizeLinear com.microsoft.QLinearConcat", "axis"},
	{"com.microsoft.QLinearAveragePool", "ceil_mode channels_last count_include_pad"},
	{"com.microsoft.QLinearGlobalAveragePool", "channels_last"},
	{"com.microsoft.QLinearSoftmax", "axis opset"},
}
