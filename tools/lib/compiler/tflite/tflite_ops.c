// SPDX-License-Identifier: MIT
/* TensorFlow Lite's builtin operators and their options, as its schema numbers them. */
#include <stdio.h>
#include <string.h>

#include "reader.h"
#include "util.h"

/* In the order of their codes, from 0; a space ends each name. */
static const char op_names[] =
	"ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE "
	"EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D "
	"LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU "
	"RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH "
	"CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD "
	"UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN "
	"SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN "
	"EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM "
	"ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN "
	"TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE "
	"POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND "
	"LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD "
	"RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V "
	"UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG "
	"QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 "
	"NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL "
	"PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL "
	"COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL "
	"CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS "
	"RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE "
	"RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 "
	"UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC "
	"STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE "
	"STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION "
	"STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND "
	"STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM "
	"STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT "
	"STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE "
	"STABLEHLO_CONVERT STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD "
	"STABLEHLO_IOTA STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT "
	"STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR "
	"REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE ";

enum npu_op_type npu_op_type_from_tflite(int32_t code, char *name, size_t size)
{
	const char *word = op_names;
	size_t length;

	for (int32_t i = 0; i < code && *word; i++)
		word += strcspn(word, " ") + 1;
	if (code < 0 || !*word) {
		snprintf(name, size, "builtin operator %d", code);
		return NPU_OP_INVALID;
	}
	length = strcspn(word, " ");
	snprintf(name, size, "%.*s", (int)length, word);
	if (!strncmp(word, "PADV2 ", length + 1))
		return NPU_OP_PAD;

	/* The graph form calls its operators what TensorFlow Lite does. */
	for (enum npu_op_type type = NPU_OP_INVALID + 1; type < NPU_NR_OP_TYPES; type++)
		if (!strncmp(word, npu_op_type_name(type), length) &&
		    !npu_op_type_name(type)[length])
			return type;
	return NPU_OP_INVALID;
}

/* The schema has the width first. */
static void read_pair(struct fb_table options, unsigned int field, int32_t *pair)
{
	pair[0] = fb_i32(options, field + 1);
	pair[1] = fb_i32(options, field);
}

/* Paddings and activations have the same numbers in the schema and in the graph form. */
static void read_window(struct fb_table options, unsigned int activation, struct npu_op_desc *desc)
{
	desc->padding = fb_u8(options, 0);
	read_pair(options, 1, desc->stride);
	desc->activation = fb_u8(options, activation);
}

static int read_squeeze(struct fb_table options, struct npu_op_desc *desc)
{
	struct fb_vector axes = fb_ints(options, 0);

	if (axes.count > NPU_MAX_RANK)
		return npu_fail(-EINVAL, "it drops %u axes", axes.count);
	for (uint32_t i = 0; i < axes.count; i++)
		desc->squeeze_axes[i] = (int32_t)fb_int_at(axes, i);
	desc->nr_squeeze_axes = axes.count;
	return 0;
}

static void read_slice(struct fb_table options, struct npu_op_desc *desc)
{
	desc->begin_mask = fb_i32(options, 0);
	desc->end_mask = fb_i32(options, 1);
	desc->ellipsis_mask = fb_i32(options, 2);
	desc->new_axis_mask = fb_i32(options, 3);
	desc->shrink_axis_mask = fb_i32(options, 4);
	desc->end_is_offset = fb_u8(options, 5);
}

static void read_resize(struct fb_table options, unsigned int field, struct npu_op_desc *desc)
{
	desc->align_corners = fb_u8(options, field);
	desc->half_pixel_centers = fb_u8(options, field + 1);
}

/* The numbers are those of the fields in each operator's table of options. */
int npu_tflite_op_options(struct fb_table options, struct npu_op_desc *desc)
{
	switch (desc->type) {
	case NPU_OP_CONV_2D:
		read_window(options, 3, desc);
		read_pair(options, 4, desc->dilation);
		desc->narrow_sums = fb_u8(options, 6) == TYPE_INT32;
		break;
	case NPU_OP_TRANSPOSE_CONV:
		read_window(options, 3, desc);
		desc->narrow_sums = fb_u8(options, 4) == TYPE_INT32;
		break;
	case NPU_OP_DEPTHWISE_CONV_2D:
		/* Field 3, the depth multiplier, is wrong in some files. The shapes give it. */
		read_window(options, 4, desc);
		read_pair(options, 5, desc->dilation);
		break;
	case NPU_OP_AVERAGE_POOL_2D:
	case NPU_OP_MAX_POOL_2D:
		read_window(options, 5, desc);
		read_pair(options, 3, desc->window);
		break;
	case NPU_OP_FULLY_CONNECTED:
		if (fb_u8(options, 1))
			return npu_fail(-EOPNOTSUPP, "its weights are shuffled");
		desc->activation = fb_u8(options, 0);
		desc->keep_dims = fb_u8(options, 2);
		desc->narrow_sums = fb_u8(options, 4) == TYPE_INT32;
		break;
	case NPU_OP_BATCH_MATMUL:
		desc->adjoint[0] = fb_u8(options, 0);
		desc->adjoint[1] = fb_u8(options, 1);
		break;
	case NPU_OP_ADD:
	case NPU_OP_SUB:
		desc->activation = fb_u8(options, 0);
		desc->shifts_only = fb_has(options, 1) ? fb_u8(options, 1) : options.present;
		break;
	case NPU_OP_MUL:
	case NPU_OP_DIV:
	case NPU_OP_L2_NORMALIZATION:
		desc->activation = fb_u8(options, 0);
		break;
	case NPU_OP_GELU:
		desc->approximate = fb_u8(options, 0);
		break;
	case NPU_OP_MIRROR_PAD:
		desc->symmetric = fb_u8(options, 0);
		break;
	case NPU_OP_DEPTH_TO_SPACE:
	case NPU_OP_SPACE_TO_DEPTH:
		desc->block_size = fb_i32(options, 0);
		break;
	case NPU_OP_GATHER:
		desc->axis = fb_i32(options, 0);
		desc->batch_dims = fb_i32(options, 1);
		break;
	case NPU_OP_SVDF:
		desc->svdf_rank = fb_i32(options, 0);
		break;
	case NPU_OP_UNIDIRECTIONAL_SEQUENCE_LSTM:
		if (fb_u8(options, 5))
			return npu_fail(-EOPNOTSUPP, "its recurrent weights are diagonal");
		desc->cell_clip = fb_float(options, 1);
		desc->projection_clip = fb_float(options, 2);
		desc->time_major = fb_u8(options, 3);
		break;
	case NPU_OP_SOFTMAX:
		desc->beta = fb_float(options, 0);
		break;
	case NPU_OP_LEAKY_RELU:
		desc->alpha = fb_float(options, 0);
		break;
	case NPU_OP_MEAN:
	case NPU_OP_SUM:
	case NPU_OP_REDUCE_MAX:
	case NPU_OP_REDUCE_PROD:
		desc->keep_dims = fb_u8(options, 0);
		break;
	case NPU_OP_SQUEEZE:
		return read_squeeze(options, desc);
	case NPU_OP_CONCATENATION:
		desc->axis = fb_i32(options, 0);
		desc->activation = fb_u8(options, 1);
		break;
	case NPU_OP_PACK:
	case NPU_OP_UNPACK:
		desc->axis = fb_i32(options, 1);
		break;
	case NPU_OP_STRIDED_SLICE:
		read_slice(options, desc);
		break;
	case NPU_OP_RESIZE_NEAREST_NEIGHBOR:
		read_resize(options, 0, desc);
		break;
	case NPU_OP_RESIZE_BILINEAR:
		read_resize(options, 2, desc);
		break;
	default:
		break;
	}
	return 0;
}
