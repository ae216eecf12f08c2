# The backend tests of onnx 1.24 that nnc does not pass. Each must fail with a message that holds the error text.

# Cases in the default domain whose inputs and outputs are ordinary numeric tensors.

- reason: Compares one particular draw of NumPy's random generator, which the standard does not prescribe.
  error: output 0 differs
  cases:
    - node/test_bernoulli
    - node/test_bernoulli_double
    - node/test_bernoulli_double_expanded
    - node/test_bernoulli_expanded
    - node/test_bernoulli_seed
    - node/test_bernoulli_seed_expanded

- reason: Dropout in training mode is refused. These also compare one particular random draw.
  error: training mode
  cases:
    - node/test_training_dropout
    - node/test_training_dropout_default
    - node/test_training_dropout_default_mask
    - node/test_training_dropout_mask

- reason: Decodes picture files inside the model. nnc reads pictures as inputs instead.
  error: operator ImageDecoder
  cases:
    - node/test_image_decoder_decode_bmp_rgb
    - node/test_image_decoder_decode_jpeg2k_rgb
    - node/test_image_decoder_decode_jpeg_bgr
    - node/test_image_decoder_decode_jpeg_grayscale
    - node/test_image_decoder_decode_jpeg_rgb
    - node/test_image_decoder_decode_png_rgb
    - node/test_image_decoder_decode_pnm_rgb
    - node/test_image_decoder_decode_tiff_rgb
    - node/test_image_decoder_decode_webp_rgb

- reason: The stored output holds rounding noise above the absolute tolerance where the exact result is zero.
  error: output 0 differs
  cases:
    - node/test_dft_inverse
    - node/test_dft_inverse_opset19

- reason: >-
    The stored output divides by cells that lie beyond the input and its pads, which ceil_mode lets a window reach.
    The standard counts only pads, and ONNX Runtime gives nnc's result.
  error: output 0 differs
  cases:
    - node/test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True

- reason: >-
    The stored output rounds every step to float16, and is one place from nnc's. The operator itself passes.
  error: output 0 differs
  cases:
    - node/test_attention_4d_causal_fp16_expanded

- reason: >-
    Of GGUF's formats, only those with blocks of 32 elements are supported.
  error: attribute "format"
  cases:
    - node/test_dequantizepacked_empty

# All other cases.

- reason: Training operators are not supported.
  error: operator ai.onnx.preview.training.
  cases:
    - node/test_adagrad
    - node/test_adagrad_multiple
    - node/test_adam
    - node/test_adam_multiple
    - node/test_momentum
    - node/test_momentum_multiple
    - node/test_nesterov_momentum
    - simple/test_gradient_of_add
    - simple/test_gradient_of_add_and_mul

- reason: This runner reads no strings. checks/newest/test_string_cases.py runs these cases.
  error: element type string
  cases:
    - node/test_ai_onnx_ml_label_encoder_string_int
    - node/test_ai_onnx_ml_label_encoder_string_int_no_default
    - node/test_ai_onnx_ml_label_encoder_tensor_mapping
    - node/test_ai_onnx_ml_label_encoder_tensor_value_only_mapping
    - node/test_equal_string
    - node/test_equal_string_broadcast

- reason: A model's inputs and outputs cannot be sequences.
  error: a sequence
  cases:
    - node/test_identity_sequence
    - node/test_if_seq
    - node/test_loop13_seq
    - node/test_loop16_seq_none
    - node/test_optional_get_element_optional_sequence
    - node/test_optional_get_element_sequence
    - node/test_sequence_insert_at_back
    - node/test_sequence_insert_at_front
    - node/test_sequence_map_add_1_sequence_1_tensor
    - node/test_sequence_map_add_1_sequence_1_tensor_expanded
    - node/test_sequence_map_add_2_sequences
    - node/test_sequence_map_add_2_sequences_expanded
    - node/test_sequence_map_extract_shapes
    - node/test_sequence_map_extract_shapes_expanded
    - node/test_sequence_map_identity_1_sequence
    - node/test_sequence_map_identity_1_sequence_1_tensor
    - node/test_sequence_map_identity_1_sequence_1_tensor_expanded
    - node/test_sequence_map_identity_1_sequence_expanded
    - node/test_sequence_map_identity_2_sequences
    - node/test_sequence_map_identity_2_sequences_expanded
    - node/test_split_to_sequence_1
    - node/test_split_to_sequence_2
    - node/test_split_to_sequence_nokeepdims

- reason: A model's inputs and outputs cannot be optional values.
  error: an optional value
  cases:
    - node/test_identity_opt
    - node/test_if_opt
    - node/test_optional_get_element_optional_tensor
    - node/test_optional_has_element_empty_optional_input
    - node/test_optional_has_element_optional_input
    - node/test_optional_has_element_tensor_input

- reason: 8-bit floats are not supported.
  error: element type float8
  cases:
    - node/test_cast_FLOAT16_to_FLOAT8E4M3FN
    - node/test_cast_FLOAT16_to_FLOAT8E4M3FNUZ
    - node/test_cast_FLOAT16_to_FLOAT8E5M2
    - node/test_cast_FLOAT16_to_FLOAT8E5M2FNUZ
    - node/test_cast_FLOAT8E4M3FNUZ_to_FLOAT
    - node/test_cast_FLOAT8E4M3FNUZ_to_FLOAT16
    - node/test_cast_FLOAT8E4M3FN_to_FLOAT
    - node/test_cast_FLOAT8E4M3FN_to_FLOAT16
    - node/test_cast_FLOAT8E5M2FNUZ_to_FLOAT
    - node/test_cast_FLOAT8E5M2FNUZ_to_FLOAT16
    - node/test_cast_FLOAT8E5M2_to_FLOAT
    - node/test_cast_FLOAT8E5M2_to_FLOAT16
    - node/test_cast_FLOAT_to_FLOAT8E4M3FN
    - node/test_cast_FLOAT_to_FLOAT8E4M3FNUZ
    - node/test_cast_FLOAT_to_FLOAT8E5M2
    - node/test_cast_FLOAT_to_FLOAT8E5M2FNUZ
    - node/test_cast_e8m0_FLOAT16_to_FLOAT8E8M0
    - node/test_cast_e8m0_FLOAT8E8M0_to_FLOAT
    - node/test_cast_e8m0_FLOAT8E8M0_to_FLOAT16
    - node/test_cast_e8m0_FLOAT_to_FLOAT8E8M0
    - node/test_cast_no_saturate_FLOAT16_to_FLOAT8E4M3FN
    - node/test_cast_no_saturate_FLOAT16_to_FLOAT8E4M3FNUZ
    - node/test_cast_no_saturate_FLOAT16_to_FLOAT8E5M2
    - node/test_cast_no_saturate_FLOAT16_to_FLOAT8E5M2FNUZ
    - node/test_cast_no_saturate_FLOAT_to_FLOAT8E4M3FN
    - node/test_cast_no_saturate_FLOAT_to_FLOAT8E4M3FNUZ
    - node/test_cast_no_saturate_FLOAT_to_FLOAT8E5M2
    - node/test_cast_no_saturate_FLOAT_to_FLOAT8E5M2FNUZ
    - node/test_castlike_FLOAT16_to_FLOAT8E4M3FN
    - node/test_castlike_FLOAT16_to_FLOAT8E4M3FNUZ
    - node/test_castlike_FLOAT16_to_FLOAT8E4M3FNUZ_expanded
    - node/test_castlike_FLOAT16_to_FLOAT8E4M3FN_expanded
    - node/test_castlike_FLOAT16_to_FLOAT8E5M2
    - node/test_castlike_FLOAT16_to_FLOAT8E5M2FNUZ
    - node/test_castlike_FLOAT16_to_FLOAT8E5M2FNUZ_expanded
    - node/test_castlike_FLOAT16_to_FLOAT8E5M2_expanded
    - node/test_castlike_FLOAT8E4M3FNUZ_to_FLOAT
    - node/test_castlike_FLOAT8E4M3FNUZ_to_FLOAT16
    - node/test_castlike_FLOAT8E4M3FNUZ_to_FLOAT16_expanded
    - node/test_castlike_FLOAT8E4M3FNUZ_to_FLOAT_expanded
    - node/test_castlike_FLOAT8E4M3FN_to_FLOAT
    - node/test_castlike_FLOAT8E4M3FN_to_FLOAT16
    - node/test_castlike_FLOAT8E4M3FN_to_FLOAT16_expanded
    - node/test_castlike_FLOAT8E4M3FN_to_FLOAT_expanded
    - node/test_castlike_FLOAT8E5M2FNUZ_to_FLOAT
    - node/test_castlike_FLOAT8E5M2FNUZ_to_FLOAT16
    - node/test_castlike_FLOAT8E5M2FNUZ_to_FLOAT16_expanded
    - node/test_castlike_FLOAT8E5M2FNUZ_to_FLOAT_expanded
    - node/test_castlike_FLOAT8E5M2_to_FLOAT
    - node/test_castlike_FLOAT8E5M2_to_FLOAT16
    - node/test_castlike_FLOAT8E5M2_to_FLOAT16_expanded
    - node/test_castlike_FLOAT8E5M2_to_FLOAT_expanded
    - node/test_castlike_FLOAT_to_FLOAT8E4M3FN
    - node/test_castlike_FLOAT_to_FLOAT8E4M3FNUZ
    - node/test_castlike_FLOAT_to_FLOAT8E4M3FNUZ_expanded
    - node/test_castlike_FLOAT_to_FLOAT8E4M3FN_expanded
    - node/test_castlike_FLOAT_to_FLOAT8E5M2
    - node/test_castlike_FLOAT_to_FLOAT8E5M2FNUZ
    - node/test_castlike_FLOAT_to_FLOAT8E5M2FNUZ_expanded
    - node/test_castlike_FLOAT_to_FLOAT8E5M2_expanded
    - node/test_castlike_no_saturate_FLOAT16_to_FLOAT8E4M3FN
    - node/test_castlike_no_saturate_FLOAT16_to_FLOAT8E4M3FNUZ
    - node/test_castlike_no_saturate_FLOAT16_to_FLOAT8E4M3FNUZ_expanded
    - node/test_castlike_no_saturate_FLOAT16_to_FLOAT8E4M3FN_expanded
    - node/test_castlike_no_saturate_FLOAT16_to_FLOAT8E5M2
    - node/test_castlike_no_saturate_FLOAT16_to_FLOAT8E5M2FNUZ
    - node/test_castlike_no_saturate_FLOAT16_to_FLOAT8E5M2FNUZ_expanded
    - node/test_castlike_no_saturate_FLOAT16_to_FLOAT8E5M2_expanded
    - node/test_castlike_no_saturate_FLOAT_to_FLOAT8E4M3FN
    - node/test_castlike_no_saturate_FLOAT_to_FLOAT8E4M3FNUZ
    - node/test_castlike_no_saturate_FLOAT_to_FLOAT8E4M3FNUZ_expanded
    - node/test_castlike_no_saturate_FLOAT_to_FLOAT8E4M3FN_expanded
    - node/test_castlike_no_saturate_FLOAT_to_FLOAT8E5M2
    - node/test_castlike_no_saturate_FLOAT_to_FLOAT8E5M2FNUZ
    - node/test_castlike_no_saturate_FLOAT_to_FLOAT8E5M2FNUZ_expanded
    - node/test_castlike_no_saturate_FLOAT_to_FLOAT8E5M2_expanded
    - node/test_dequantizelinear_e4m3fn
    - node/test_dequantizelinear_e4m3fn_float16
    - node/test_dequantizelinear_e4m3fn_zero_point
    - node/test_dequantizelinear_e5m2
    - node/test_quantizelinear_e4m3fn
    - node/test_quantizelinear_e5m2

- reason: 4-bit floats are not supported.
  error: element type float4
  cases:
    - node/test_cast_FLOAT16_to_FLOAT4E2M1
    - node/test_cast_FLOAT4E2M1_to_FLOAT
    - node/test_cast_FLOAT4E2M1_to_FLOAT16
    - node/test_cast_FLOAT_to_FLOAT4E2M1
    - node/test_castlike_FLOAT16_to_FLOAT4E2M1
    - node/test_castlike_FLOAT16_to_FLOAT4E2M1_expanded
    - node/test_castlike_FLOAT4E2M1_to_FLOAT
    - node/test_castlike_FLOAT4E2M1_to_FLOAT16
    - node/test_castlike_FLOAT4E2M1_to_FLOAT16_expanded
    - node/test_castlike_FLOAT4E2M1_to_FLOAT_expanded
    - node/test_castlike_FLOAT_to_FLOAT4E2M1
    - node/test_castlike_FLOAT_to_FLOAT4E2M1_expanded
    - node/test_dequantizelinear_float4e2m1
    - node/test_quantizelinear_float4e2m1

- reason: 4-bit integers are not supported.
  error: "int4: "
  cases:
    - node/test_cast_FLOAT16_to_INT4
    - node/test_cast_FLOAT16_to_UINT4
    - node/test_cast_FLOAT_to_INT4
    - node/test_cast_FLOAT_to_UINT4
    - node/test_cast_INT4_to_FLOAT
    - node/test_cast_INT4_to_FLOAT16
    - node/test_cast_INT4_to_INT8
    - node/test_cast_UINT4_to_FLOAT
    - node/test_cast_UINT4_to_FLOAT16
    - node/test_cast_UINT4_to_UINT8
    - node/test_castlike_FLOAT16_to_INT4
    - node/test_castlike_FLOAT16_to_INT4_expanded
    - node/test_castlike_FLOAT16_to_UINT4
    - node/test_castlike_FLOAT16_to_UINT4_expanded
    - node/test_castlike_FLOAT_to_INT4
    - node/test_castlike_FLOAT_to_INT4_expanded
    - node/test_castlike_FLOAT_to_UINT4
    - node/test_castlike_FLOAT_to_UINT4_expanded
    - node/test_castlike_INT4_to_FLOAT
    - node/test_castlike_INT4_to_FLOAT16
    - node/test_castlike_INT4_to_FLOAT16_expanded
    - node/test_castlike_INT4_to_FLOAT_expanded
    - node/test_castlike_INT4_to_INT8
    - node/test_castlike_INT4_to_INT8_expanded
    - node/test_castlike_UINT4_to_FLOAT
    - node/test_castlike_UINT4_to_FLOAT16
    - node/test_castlike_UINT4_to_FLOAT16_expanded
    - node/test_castlike_UINT4_to_FLOAT_expanded
    - node/test_castlike_UINT4_to_UINT8
    - node/test_castlike_UINT4_to_UINT8_expanded
    - node/test_dequantizelinear_int4
    - node/test_dequantizelinear_uint4
    - node/test_quantizelinear_int4
    - node/test_quantizelinear_uint4

- reason: 2-bit integers are not supported.
  error: "int2: "
  cases:
    - node/test_cast_FLOAT16_to_INT2
    - node/test_cast_FLOAT16_to_UINT2
    - node/test_cast_FLOAT_to_INT2
    - node/test_cast_FLOAT_to_UINT2
    - node/test_cast_INT2_to_FLOAT
    - node/test_cast_INT2_to_FLOAT16
    - node/test_cast_INT2_to_INT8
    - node/test_cast_UINT2_to_FLOAT
    - node/test_cast_UINT2_to_FLOAT16
    - node/test_cast_UINT2_to_UINT8
    - node/test_castlike_FLOAT16_to_INT2
    - node/test_castlike_FLOAT16_to_INT2_expanded
    - node/test_castlike_FLOAT16_to_UINT2
    - node/test_castlike_FLOAT16_to_UINT2_expanded
    - node/test_castlike_FLOAT_to_INT2
    - node/test_castlike_FLOAT_to_INT2_expanded
    - node/test_castlike_FLOAT_to_UINT2
    - node/test_castlike_FLOAT_to_UINT2_expanded
    - node/test_castlike_INT2_to_FLOAT
    - node/test_castlike_INT2_to_FLOAT16
    - node/test_castlike_INT2_to_FLOAT16_expanded
    - node/test_castlike_INT2_to_FLOAT_expanded
    - node/test_castlike_INT2_to_INT8
    - node/test_castlike_INT2_to_INT8_expanded
    - node/test_castlike_UINT2_to_FLOAT
    - node/test_castlike_UINT2_to_FLOAT16
    - node/test_castlike_UINT2_to_FLOAT16_expanded
    - node/test_castlike_UINT2_to_FLOAT_expanded
    - node/test_castlike_UINT2_to_UINT8
    - node/test_castlike_UINT2_to_UINT8_expanded
    - node/test_dequantizelinear_int2
    - node/test_dequantizelinear_uint2
    - node/test_quantizelinear_int2
    - node/test_quantizelinear_uint2

- reason: >-
    The operators that make new strings or search them are not supported.
  error: operator String
  cases:
    - node/test_string_concat
    - node/test_string_concat_broadcasting
    - node/test_string_concat_empty_string
    - node/test_string_concat_utf8
    - node/test_string_concat_zero_dimensional
    - node/test_string_split_basic
    - node/test_string_split_consecutive_delimiters
    - node/test_string_split_empty_string_delimiter
    - node/test_string_split_empty_tensor
    - node/test_string_split_maxsplit
    - node/test_string_split_no_delimiter
    - node/test_strnormalizer_export_monday_casesensintive_lower
    - node/test_strnormalizer_export_monday_casesensintive_nochangecase
    - node/test_strnormalizer_export_monday_casesensintive_upper
    - node/test_strnormalizer_export_monday_empty_output
    - node/test_strnormalizer_export_monday_insensintive_upper_twodim
    - node/test_strnormalizer_nostopwords_nochangecase
    - simple/test_strnorm_model_monday_casesensintive_lower
    - simple/test_strnorm_model_monday_casesensintive_nochangecase
    - simple/test_strnorm_model_monday_casesensintive_upper
    - simple/test_strnorm_model_monday_empty_output
    - simple/test_strnorm_model_monday_insensintive_upper_twodim
    - simple/test_strnorm_model_nostopwords_nochangecase

- reason: >-
    Regular expressions are not supported.
  error: operator RegexFullMatch
  cases:
    - node/test_regex_full_match_basic
    - node/test_regex_full_match_email_domain
    - node/test_regex_full_match_empty

- reason: >-
    Previews are not supported.
  error: operator ai.onnx.preview.FlexAttention
  cases:
    - node/test_flexattention
    - node/test_flexattention_causal_mask
    - node/test_flexattention_diff_head_sizes
    - node/test_flexattention_double
    - node/test_flexattention_fp16
    - node/test_flexattention_gqa
    - node/test_flexattention_prob_mod
    - node/test_flexattention_relative_positional
    - node/test_flexattention_scaled
    - node/test_flexattention_score_mod
    - node/test_flexattention_soft_cap
