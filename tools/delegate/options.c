// SPDX-License-Identifier: MIT
/* From the interpreter's builtin operators and their parameters to those of libnpu. */
#include <string.h>

#include <tensorflow/lite/core/c/builtin_op_data.h>

#include "delegate.h"

/*
 * Later interpreters have appended options to structures of the headers that we build with, and fill
 * them in at any version of the operator. In an earlier one, those bytes are spare room of malloc()
 * and may hold anything. So a zero there can be trusted, and anything else only with the version.
 */
#define APPENDED(type, params)	      (*(const type *)((params) + 1))
#define STRIDED_SLICE_WITH_OFFSET     8
#define DENSE_WITH_BIAS_TYPE	      11
#define TRANSPOSE_CONV_WITH_BIAS_TYPE 5

/* The last of an integer LSTM's intermediate tensors is its hidden state. */
#define LSTM_INTERMEDIATES 5

/* The kinds of ReLU have the same numbers on both sides, and libnpu refuses the rest. */
static enum npu_activation activation(TfLiteFusedActivation fused)
{
	return (enum npu_activation)fused;
}

static void set_window(struct npu_op_desc *desc, TfLitePadding padding, int stride_height,
		       int stride_width, TfLiteFusedActivation fused)
{
	desc->padding = padding == kTfLitePaddingValid ? NPU_PADDING_VALID : NPU_PADDING_SAME;
	desc->stride[0] = stride_height;
	desc->stride[1] = stride_width;
	desc->activation = activation(fused);
}

static void conv_options(const TfLiteConvParams *p, struct npu_op_desc *desc)
{
	set_window(desc, p->padding, p->stride_height, p->stride_width, p->activation);
	desc->dilation[0] = p->dilation_height_factor;
	desc->dilation[1] = p->dilation_width_factor;
}

static void depthwise_options(const TfLiteDepthwiseConvParams *p, struct npu_op_desc *desc)
{
	set_window(desc, p->padding, p->stride_height, p->stride_width, p->activation);
	desc->dilation[0] = p->dilation_height_factor;
	desc->dilation[1] = p->dilation_width_factor;
}

static void pool_options(const TfLitePoolParams *p, struct npu_op_desc *desc)
{
	set_window(desc, p->padding, p->stride_height, p->stride_width, p->activation);
	desc->window[0] = p->filter_height;
	desc->window[1] = p->filter_width;
}

static bool dense_options(const TfLiteFullyConnectedParams *p, struct npu_op_desc *desc)
{
	desc->activation = activation(p->activation);
	desc->keep_dims = p->keep_num_dims;
	return p->weights_format == kTfLiteFullyConnectedWeightsFormatDefault;
}

static bool squeeze_options(const TfLiteSqueezeParams *p, struct npu_op_desc *desc)
{
	desc->nr_squeeze_axes = p->num_squeeze_dims;
	memcpy(desc->squeeze_axes, p->squeeze_dims, sizeof(desc->squeeze_axes));
	return p->num_squeeze_dims <= NPU_MAX_RANK;
}

static bool slice_options(const TfLiteStridedSliceParams *p, int version, struct npu_op_desc *desc)
{
	desc->begin_mask = p->begin_mask;
	desc->end_mask = p->end_mask;
	desc->ellipsis_mask = p->ellipsis_mask;
	desc->new_axis_mask = p->new_axis_mask;
	desc->shrink_axis_mask = p->shrink_axis_mask;
	desc->end_is_offset = APPENDED(uint8_t, p);
	return !desc->end_is_offset || version >= STRIDED_SLICE_WITH_OFFSET;
}

static bool lstm_options(const TfLiteContext *context, const struct node *node,
			 struct npu_op_desc *desc)
{
	const TfLiteUnidirectionalSequenceLSTMParams *p = node->params;
	const TfLiteIntArray *tensors = node->intermediates;

	desc->cell_clip = p->cell_clip;
	desc->projection_clip = p->proj_clip;
	desc->time_major = p->time_major;
	if (tensors && tensors->size == LSTM_INTERMEDIATES) {
		const TfLiteTensor *hidden = &context->tensors[tensors->data[tensors->size - 1]];

		desc->hidden_scale = hidden->params.scale;
		desc->hidden_zero_point = hidden->params.zero_point;
	}
	return !p->diagonal_recurrent_tensors;
}

/* Only an appended option says how wide the sums of int16 are, where input @bias is missing. */
static bool sum_options(const TfLiteContext *context, const struct node *node, int bias,
			TfLiteType option, int version, struct npu_op_desc *desc)
{
	if (!node->outputs->size || context->tensors[node->outputs->data[0]].type != kTfLiteInt16 ||
	    (bias < node->inputs->size && node->inputs->data[bias] != kTfLiteOptionalTensor))
		return true;
	desc->narrow_sums = option == kTfLiteInt32;
	return !desc->narrow_sums || node->version >= version;
}

#define PARAMS(type) ((const TfLite##type##Params *)node->params)

/* Returns false for an option that the graph form cannot express. */
static bool read_options(const TfLiteContext *context, const struct node *node,
			 struct npu_op_desc *desc)
{
	switch (desc->type) {
	case NPU_OP_CONV_2D:
		conv_options(node->params, desc);
		break;
	case NPU_OP_DEPTHWISE_CONV_2D:
		depthwise_options(node->params, desc);
		break;
	case NPU_OP_AVERAGE_POOL_2D:
	case NPU_OP_MAX_POOL_2D:
		pool_options(node->params, desc);
		break;
	case NPU_OP_FULLY_CONNECTED:
		return dense_options(node->params, desc) &&
		       sum_options(context, node, 2, APPENDED(TfLiteType, PARAMS(FullyConnected)),
				   DENSE_WITH_BIAS_TYPE, desc);
	case NPU_OP_TRANSPOSE_CONV:
		set_window(desc, PARAMS(TransposeConv)->padding,
			   PARAMS(TransposeConv)->stride_height,
			   PARAMS(TransposeConv)->stride_width, PARAMS(TransposeConv)->activation);
		return sum_options(context, node, 3, APPENDED(TfLiteType, PARAMS(TransposeConv)),
				   TRANSPOSE_CONV_WITH_BIAS_TYPE, desc);
	case NPU_OP_BATCH_MATMUL:
		desc->adjoint[0] = PARAMS(BatchMatMul)->adj_x;
		desc->adjoint[1] = PARAMS(BatchMatMul)->adj_y;
		break;
	case NPU_OP_UNIDIRECTIONAL_SEQUENCE_LSTM:
		return lstm_options(context, node, desc);
	case NPU_OP_SVDF:
		desc->svdf_rank = PARAMS(SVDF)->rank;
		break;
	case NPU_OP_DIV:
		desc->activation = activation(PARAMS(Div)->activation);
		break;
	case NPU_OP_L2_NORMALIZATION:
		desc->activation = activation(PARAMS(L2Norm)->activation);
		break;
	case NPU_OP_GELU:
		desc->approximate = PARAMS(Gelu)->approximate;
		break;
	case NPU_OP_MIRROR_PAD:
		desc->symmetric = PARAMS(MirrorPadding)->mode == kTfLiteMirrorPaddingSymmetric;
		break;
	case NPU_OP_DEPTH_TO_SPACE:
		desc->block_size = PARAMS(DepthToSpace)->block_size;
		break;
	case NPU_OP_SPACE_TO_DEPTH:
		desc->block_size = PARAMS(SpaceToDepth)->block_size;
		break;
	case NPU_OP_GATHER:
		desc->axis = PARAMS(Gather)->axis;
		desc->batch_dims = PARAMS(Gather)->batch_dims;
		break;
	case NPU_OP_UNPACK:
		desc->axis = PARAMS(Unpack)->axis;
		break;
	case NPU_OP_ADD:
		desc->activation = activation(PARAMS(Add)->activation);
		desc->shifts_only = PARAMS(Add)->pot_scale_int16;
		break;
	case NPU_OP_SUB:
		desc->activation = activation(PARAMS(Sub)->activation);
		desc->shifts_only = PARAMS(Sub)->pot_scale_int16;
		break;
	case NPU_OP_MUL:
		desc->activation = activation(PARAMS(Mul)->activation);
		break;
	case NPU_OP_SOFTMAX:
		desc->beta = PARAMS(Softmax)->beta;
		break;
	case NPU_OP_LEAKY_RELU:
		desc->alpha = PARAMS(LeakyRelu)->alpha;
		break;
	case NPU_OP_MEAN:
	case NPU_OP_SUM:
	case NPU_OP_REDUCE_MAX:
	case NPU_OP_REDUCE_PROD:
		desc->keep_dims = PARAMS(Reducer)->keep_dims;
		break;
	case NPU_OP_SQUEEZE:
		return squeeze_options(node->params, desc);
	case NPU_OP_CONCATENATION:
		desc->axis = PARAMS(Concatenation)->axis;
		desc->activation = activation(PARAMS(Concatenation)->activation);
		break;
	case NPU_OP_PACK:
		desc->axis = PARAMS(Pack)->axis;
		break;
	case NPU_OP_STRIDED_SLICE:
		return slice_options(node->params, node->version, desc);
	case NPU_OP_RESIZE_NEAREST_NEIGHBOR:
		desc->align_corners = PARAMS(ResizeNearestNeighbor)->align_corners;
		desc->half_pixel_centers = PARAMS(ResizeNearestNeighbor)->half_pixel_centers;
		break;
	case NPU_OP_RESIZE_BILINEAR:
		desc->align_corners = PARAMS(ResizeBilinear)->align_corners;
		desc->half_pixel_centers = PARAMS(ResizeBilinear)->half_pixel_centers;
		break;
	default:
		break;
	}
	return true;
}

bool node_describe(const TfLiteContext *context, const struct node *node, struct npu_op_desc *desc)
{
	desc->type = node->type;
	desc->index = node->index;
	desc->op_name = node->name;
	return !node->params || read_options(context, node, desc);
}
