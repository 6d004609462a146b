// SPDX-License-Identifier: MIT
/* From the interpreter's builtin operators and their parameters to those of libnpu. */
#include <string.h>

#include <tensorflow/lite/core/c/builtin_op_data.h>

#include "delegate.h"

/* This version of STRIDED_SLICE has a parameter that the headers we build with do not. */
#define STRIDED_SLICE_WITH_OFFSET 8

static const enum npu_op_type op_types[] = {
	[kTfLiteBuiltinAdd] = NPU_OP_ADD,
	[kTfLiteBuiltinArgMax] = NPU_OP_ARG_MAX,
	[kTfLiteBuiltinAveragePool2d] = NPU_OP_AVERAGE_POOL_2D,
	[kTfLiteBuiltinConcatenation] = NPU_OP_CONCATENATION,
	[kTfLiteBuiltinConv2d] = NPU_OP_CONV_2D,
	[kTfLiteBuiltinDepthwiseConv2d] = NPU_OP_DEPTHWISE_CONV_2D,
	[kTfLiteBuiltinDequantize] = NPU_OP_DEQUANTIZE,
	[kTfLiteBuiltinExpandDims] = NPU_OP_EXPAND_DIMS,
	[kTfLiteBuiltinFullyConnected] = NPU_OP_FULLY_CONNECTED,
	[kTfLiteBuiltinHardSwish] = NPU_OP_HARD_SWISH,
	[kTfLiteBuiltinLeakyRelu] = NPU_OP_LEAKY_RELU,
	[kTfLiteBuiltinLogistic] = NPU_OP_LOGISTIC,
	[kTfLiteBuiltinMaxPool2d] = NPU_OP_MAX_POOL_2D,
	[kTfLiteBuiltinMean] = NPU_OP_MEAN,
	[kTfLiteBuiltinMul] = NPU_OP_MUL,
	[kTfLiteBuiltinPack] = NPU_OP_PACK,
	[kTfLiteBuiltinPad] = NPU_OP_PAD,
	[kTfLiteBuiltinPadv2] = NPU_OP_PAD,
	[kTfLiteBuiltinQuantize] = NPU_OP_QUANTIZE,
	[kTfLiteBuiltinReduceMax] = NPU_OP_REDUCE_MAX,
	[kTfLiteBuiltinRelu] = NPU_OP_RELU,
	[kTfLiteBuiltinRelu6] = NPU_OP_RELU6,
	[kTfLiteBuiltinReshape] = NPU_OP_RESHAPE,
	[kTfLiteBuiltinResizeBilinear] = NPU_OP_RESIZE_BILINEAR,
	[kTfLiteBuiltinResizeNearestNeighbor] = NPU_OP_RESIZE_NEAREST_NEIGHBOR,
	[kTfLiteBuiltinShape] = NPU_OP_SHAPE,
	[kTfLiteBuiltinSoftmax] = NPU_OP_SOFTMAX,
	[kTfLiteBuiltinSqueeze] = NPU_OP_SQUEEZE,
	[kTfLiteBuiltinStridedSlice] = NPU_OP_STRIDED_SLICE,
	[kTfLiteBuiltinSub] = NPU_OP_SUB,
	[kTfLiteBuiltinTanh] = NPU_OP_TANH,
	[kTfLiteBuiltinTranspose] = NPU_OP_TRANSPOSE,
};

enum npu_op_type node_type(const struct node *node)
{
	if ((size_t)node->code >= sizeof(op_types) / sizeof(op_types[0]))
		return NPU_OP_INVALID;
	return op_types[node->code];
}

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

static void slice_options(const TfLiteStridedSliceParams *p, struct npu_op_desc *desc)
{
	desc->begin_mask = p->begin_mask;
	desc->end_mask = p->end_mask;
	desc->ellipsis_mask = p->ellipsis_mask;
	desc->new_axis_mask = p->new_axis_mask;
	desc->shrink_axis_mask = p->shrink_axis_mask;
}

#define PARAMS(type) ((const TfLite##type##Params *)node->params)

/* Returns false for an option that the graph form cannot express. */
static bool read_options(const struct node *node, struct npu_op_desc *desc)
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
		return dense_options(node->params, desc);
	case NPU_OP_ADD:
		desc->activation = activation(PARAMS(Add)->activation);
		break;
	case NPU_OP_SUB:
		desc->activation = activation(PARAMS(Sub)->activation);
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
	case NPU_OP_REDUCE_MAX:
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
		slice_options(node->params, desc);
		return node->version < STRIDED_SLICE_WITH_OFFSET;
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

bool node_describe(const struct node *node, struct npu_op_desc *desc)
{
	desc->type = node_type(node);
	desc->index = node->index;
	desc->op_name = node->code == kTfLiteBuiltinPadv2 ? "PADV2" : NULL;
	return !node->params || read_options(node, desc);
}
