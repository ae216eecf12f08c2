package onnx

// attributeRows lists the attributes of each operator; a node with any other is refused. NAME>=N came with opset N,
// and NAME<N went with it. An attribute belongs here only if its operator's definition reads it or it cannot change a
// result. checks/newest/test_attributes.py compares the rows with the schemas of ONNX and ONNX Runtime.
var attributeRows = []struct{ operators, attributes string }{
	// This one only told a runtime which buffers it might reuse.
	{`Abs Add BatchNormalization Ceil Clip Div Dropout Elu Exp Floor HardSigmoid InstanceNormalization LeakyRelu Log
		Max Mean Min Mul Neg PRelu Reciprocal Relu Selu Sigmoid Sqrt Sub Sum Tanh`, "consumed_inputs<6"},
	{"Reshape", "consumed_inputs<5 shape<5 allowzero>=14"},

	{"Add And Div Equal Greater Less Mul Or Pow Sub Xor", "axis<7 broadcast<7"},
	{"Celu Elu LeakyRelu SwiGLU Swish ThresholdedRelu", "alpha"},
	{"Affine HardSigmoid ParametricSoftplus ScaledTanh", "alpha beta"},
	{"Selu", "alpha gamma"},
	{"GeGLU Gelu", "approximate"},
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
	{"SpaceToDepth", "blocksize mode>=28"},
	{"Pack Unpack", "axis bits group_size radix"},
	{"Pack", "output_type"},
	{"DequantizePacked", "format output_dtype shape"},
	{"Pad", "mode paddings<2 pads>=2<11 value<11"},
	{"CenterCropPad", "axes"},
	{"Crop", "border scale"},
	{"ReverseSequence", "batch_axis time_axis"},

	{"ArgMax ArgMin", "axis keepdims select_last_index>=12"},
	{"LogCumSumExp", "axis"},
	{"CumProd CumSum", "exclusive reverse"},
	{"ReduceSum", "axes<13 keepdims noop_with_empty_axes>=13"},
	{"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare",
		"axes<18 keepdims noop_with_empty_axes>=18"},
	{"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "ignore_index reduction"},

	{"Gemm", "alpha beta broadcast<7 transA transB"},
	{"GroupedMatMul", "transB"},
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
	{"Range", "stash_type>=27"},
	{"GroupNormalization", "epsilon num_groups stash_type>=21"},
	{"BatchNormalization", "epsilon is_test<7 momentum spatial<9 training_mode>=14"},
	{"InstanceNormalization", "epsilon"},
	{"LpNormalization", "axis p"},
	{"LRN", "alpha beta bias size"},
	{"MeanVarianceNormalization", "across_channels<9 normalize_variance<9 axes>=9 epsilon>=29"},

	{"Resize", `mode coordinate_transformation_mode>=11 cubic_coeff_a>=11 exclude_outside>=11 extrapolation_value>=11
		nearest_mode>=11 antialias>=18 axes>=18 keep_aspect_ratio_policy>=18`},
	{"Upsample", "mode height_scale<7 width_scale<7 scales>=7<9"},
	{"AffineGrid", "align_corners"},
	{"GridSample com.microsoft.GridSample", "align_corners mode padding_mode"},
	{"MaxRoiPool", "pooled_shape spatial_scale"},
	{"RoiAlign", "coordinate_transformation_mode>=16 mode output_height output_width sampling_ratio spatial_scale"},
	{"NonMaxSuppression", "center_point_box"},

	{"BlackmanWindow HammingWindow HannWindow", "output_datatype periodic"},
	{"HammingWindow", "alpha>=29 beta>=29"},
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
	{"com.microsoft.DynamicQuantizeLSTM",
		"activation_alpha activation_beta activations clip direction hidden_size input_forget"},
	{"CausalConvWithState", "activation dilation>=29"},
	// chunk_size is a hint for speed.
	{"LinearAttention", "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads>=29"},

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
	// training_mode only keeps ONNX Runtime from packing the weights.
	{"com.microsoft.MatMulBnb4", "K N block_size quant_type training_mode transB"},
	{"com.microsoft.MatMulNBits", "K N accuracy_level bits block_size weight_prepacked"},
	{"com.microsoft.DequantizeLinear com.microsoft.QuantizeLinear com.microsoft.QLinearConcat", "axis"},
	{"com.microsoft.QLinearAveragePool", "ceil_mode channels_last count_include_pad"},
	{"com.microsoft.QLinearGlobalAveragePool", "channels_last"},
	{"com.microsoft.QLinearSoftmax", "axis opset"},

	{"ai.onnx.ml.Binarizer", "threshold"},
	{"ai.onnx.ml.CategoryMapper ai.onnx.ml.OneHotEncoder", "cats_int64s cats_strings"},
	{"ai.onnx.ml.CategoryMapper ai.onnx.ml.LabelEncoder", "default_int64 default_string"},
	{"ai.onnx.ml.FeatureVectorizer", "inputdimensions"},
	{"ai.onnx.ml.Imputer", "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64"},
	{"ai.onnx.ml.LabelEncoder", `classes_strings<2 default_float>=2 default_tensor>=4 keys_floats>=2 keys_int64s>=2
		keys_strings>=2 keys_tensor>=4 values_floats>=2 values_int64s>=2 values_strings>=2 values_tensor>=4`},
	{"ai.onnx.ml.Normalizer", "norm"},
	{"ai.onnx.ml.OneHotEncoder", "zeros"},
	{"ai.onnx.ml.Scaler", "offset scale"},
	{"ai.onnx.ml.LinearClassifier ai.onnx.ml.LinearRegressor", "coefficients intercepts post_transform"},
	{"ai.onnx.ml.LinearClassifier ai.onnx.ml.SVMClassifier", "classlabels_ints classlabels_strings"},
	// multi_class says how the model was trained, and the hit rates are hints for speed.
	{"ai.onnx.ml.LinearClassifier", "multi_class"},
	{"ai.onnx.ml.LinearRegressor", "targets"},
	{"ai.onnx.ml.SVMClassifier ai.onnx.ml.SVMRegressor",
		"coefficients kernel_params kernel_type post_transform rho support_vectors"},
	{"ai.onnx.ml.SVMClassifier", "prob_a prob_b vectors_per_class"},
	{"ai.onnx.ml.SVMRegressor", "n_supports one_class"},
	{"ai.onnx.ml.TreeEnsemble ai.onnx.ml.TreeEnsembleClassifier ai.onnx.ml.TreeEnsembleRegressor", `nodes_falsenodeids
		nodes_featureids nodes_hitrates nodes_missing_value_tracks_true nodes_modes nodes_truenodeids post_transform`},
	{"ai.onnx.ml.TreeEnsemble ai.onnx.ml.TreeEnsembleRegressor", "aggregate_function n_targets"},
	{"ai.onnx.ml.TreeEnsemble", `leaf_targetids leaf_weights membership_values nodes_falseleafs nodes_splits
		nodes_trueleafs tree_roots`},
	{"ai.onnx.ml.TreeEnsembleClassifier ai.onnx.ml.TreeEnsembleRegressor", `base_values base_values_as_tensor>=3
		nodes_hitrates_as_tensor>=3 nodes_nodeids nodes_treeids nodes_values nodes_values_as_tensor>=3`},
	{
		"ai.onnx.ml.TreeEnsembleClassifier",
		"class_ids class_nodeids class_treeids class_weights class_weights_as_tensor>=3",
	},
	{"ai.onnx.ml.TreeEnsembleClassifier ai.onnx.ml.ZipMap", "classlabels_int64s classlabels_strings"},
	{"ai.onnx.ml.TreeEnsembleRegressor",
		"target_ids target_nodeids target_treeids target_weights target_weights_as_tensor>=3"},
}
