package tflite

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// builtinNames has the builtin operators in the order of their codes, up to those of StableHLO.
var builtinNames = strings.Fields(`
	ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
	FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION
	LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH
	CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER
	BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
	BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM
	ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE
	TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK
	LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD
	RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N
	GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE
	NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL PLACEHOLDER
	CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT
	HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS
	RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1
	UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST
	BITWISE_XOR RIGHT_SHIFT`)

func operatorName(code table) string {
	const shortCodeField, customField, codeField, compositeCode = 0, 1, 3, 206
	switch number := max(code.enum(shortCodeField), code.int(codeField)); {
	case number == compositeCode:
		return "STABLEHLO_COMPOSITE"
	case number >= len(builtinNames):
		return fmt.Sprint("builtin operator ", number)
	case builtinNames[number] == "CUSTOM":
		return "custom operator " + code.string(customField)
	default:
		return builtinNames[number]
	}
}

// form says how an operator takes quantised tensors.
type form int

const (
	asStored  form = iota // it deals with their codes itself
	moved                 // it only moves or picks elements, so they are given in the codes of its result
	reals                 // they are turned into floats, and its results into codes
	oneReal               // likewise, but it is a function of each element, and so becomes a table
	complexes             // it takes no codes, but complex numbers
)

type operator struct {
	takes form
	build func(o *op) []value
}

var operators = map[string]operator{}

func defineMulti(name string, takes form, build func(o *op) []value) {
	operators[name] = operator{takes, build}
}

func define(name string, takes form, build func(o *op) value) {
	defineMulti(name, takes, func(o *op) []value { return []value{build(o)} })
}

// OperatorNames lists the operators that can be imported, in alphabetical order.
func OperatorNames() []string { return slices.Sorted(maps.Keys(operators)) }
