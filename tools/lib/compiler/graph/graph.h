/* SPDX-License-Identifier: MIT */
/*
 * The graph form that the back end compiles.
 *
 * In a finished graph:
 *
 *  - Operators stand in an order in which they can run, their indices increase, and each tensor has
 *    at most one producer.
 *  - A tensor that a device operator reads or writes has no dimension of 0 and at most
 *    NPU_MAX_TENSOR_BYTES. Output shapes follow from the inputs and parameters.
 *  - Its type is int8 or uint8, with one finite, positive scale and a zero point in range. The
 *    exceptions are biases (int32), per-channel weights and the output of ARG_MAX (int32 or int64).
 *  - Inputs, weights and output have one type, except in QUANTIZE and ARG_MAX.
 *  - Any input may be a constant, and any output of the graph may be a constant, an input of the
 *    graph, or listed twice.
 *  - Operators that only move or pick values (reshapes, PAD, TRANSPOSE, STRIDED_SLICE, resizes,
 *    pools, REDUCE_MAX) work on the raw values, whatever the scales say. So does CONCATENATION in
 *    int8; in uint8 it rescales those inputs whose quantisation differs from the output's.
 */
#ifndef LIBNPU_COMPILER_GRAPH_H
#define LIBNPU_COMPILER_GRAPH_H

#include <string.h>

#include <npu/graph.h>

/**
 * struct npu_tensor - A tensor of a graph.
 * @name: Never NULL.
 * @type: Element type.
 * @rank: 0 for a scalar.
 * @shape: Dimensions, outermost first.
 * @elements: Product of the dimensions.
 * @bytes: Size of the data.
 * @scale: The first of @scales, or 0.
 * @zero_point: 0 for int8 weights.
 * @scales: See npu_tensor_scale().
 * @nr_scales: 0, 1, or for int8 weights the number of output channels.
 * @scale_axis: The axis along which several scales run.
 * @data: A constant's value, in no particular alignment; else NULL.
 * @folded: @data, if the graph computed and owns it.
 * @producer: Place in &npu_graph.ops of the operator that computes it, or -1.
 * @nr_readers: How often it stands in the @inputs of device operators.
 * @used: Some operator has it as an input, so its shape can no longer change.
 */
struct npu_tensor {
	char *name;
	enum npu_type type;
	uint32_t rank;
	uint32_t shape[NPU_MAX_RANK];
	uint32_t elements;
	uint32_t bytes;
	float scale;
	int32_t zero_point;
	float *scales;
	uint32_t nr_scales;
	uint32_t scale_axis;
	const void *data;
	void *folded;
	int32_t producer;
	uint32_t nr_readers;
	bool used;
};

enum npu_placement {
	NPU_PLACE_DEVICE,
	/* The output is a constant. The layer has no task, and is optimized out. */
	NPU_PLACE_FOLDED,
	/* QUANTIZE or DEQUANTIZE at a float edge. The layer has no task, and is optimized out. */
	NPU_PLACE_HOST,
};

/*
 * Convolutions and pools; the arrays are height, then width. Output position o
 * reads input positions o * stride - pad + k * dilation, for k below size.
 * Input and output have rank 4. Depthwise output channel c reads input channel
 * c / depth_multiplier.
 */
struct npu_window_params {
	uint32_t size[2];
	uint32_t stride[2];
	uint32_t dilation[2];
	uint32_t pad[2];
	uint32_t depth_multiplier;
};

/* FULLY_CONNECTED: the input is rows x depth, the weights units x depth. */
struct npu_dense_params {
	uint32_t rows;
	uint32_t depth;
	uint32_t units;
};

/* ADD, SUB, MUL: each input's shape at the output's rank. A dimension is the output's, or 1. */
struct npu_broadcast_params {
	uint32_t shape[2][NPU_MAX_RANK];
};

/* MEAN, REDUCE_MAX, ARG_MAX: bit i of axes is set if input axis i is reduced; ARG_MAX has one. */
struct npu_reduce_params {
	uint32_t axes;
	bool keep_dims;
};

/* PAD: value is the raw value to fill in. */
struct npu_pad_params {
	uint32_t before[NPU_MAX_RANK];
	uint32_t after[NPU_MAX_RANK];
	int32_t value;
};

/* STRIDED_SLICE: along input axis i, take start + k * step for k below count. Steps may be < 0. */
struct npu_slice_params {
	uint32_t start[NPU_MAX_RANK];
	int32_t step[NPU_MAX_RANK];
	uint32_t count[NPU_MAX_RANK];
};

/* Both resizes: input and output have rank 4, and the output's shape gives the size. */
struct npu_resize_params {
	bool align_corners;
	bool half_pixel_centers;
};

/**
 * struct npu_op - An operator, with its parameters resolved.
 * @type: The operator. RESHAPE, EXPAND_DIMS and SQUEEZE all leave the bytes as they are.
 * @placement: Where it runs.
 * @index: Its index in the source model: the layer's ID.
 * @name: The layer's name, which is the output tensor's.
 * @op_name: The operator's name in the source model.
 * @inputs: The data inputs only: two for ADD, SUB and MUL, any number for CONCATENATION and PACK,
 *	else one.
 * @nr_inputs: Entries of @inputs.
 * @weights: A constant, in the layout that NPU_OP_TYPES() gives, or NPU_NO_TENSOR.
 * @bias: An int32 constant with a value per output channel, or NPU_NO_TENSOR.
 * @output: The tensor that it computes.
 * @activation: The fused activation.
 * @window: Convolutions and pools.
 * @dense: FULLY_CONNECTED.
 * @broadcast: ADD, SUB and MUL.
 * @reduce: MEAN, REDUCE_MAX and ARG_MAX.
 * @pad: PAD.
 * @slice: STRIDED_SLICE.
 * @resize: Both resizes.
 * @perm: TRANSPOSE: output axis i is input axis perm[i].
 * @axis: CONCATENATION and PACK.
 * @alpha: LEAKY_RELU.
 * @beta: SOFTMAX.
 */
struct npu_op {
	enum npu_op_type type;
	enum npu_placement placement;
	int32_t index;
	const char *name;
	char *op_name;
	int32_t *inputs;
	uint32_t nr_inputs;
	int32_t weights;
	int32_t bias;
	int32_t output;
	enum npu_activation activation;
	union {
		struct npu_window_params window;
		struct npu_dense_params dense;
		struct npu_broadcast_params broadcast;
		struct npu_reduce_params reduce;
		struct npu_pad_params pad;
		struct npu_slice_params slice;
		struct npu_resize_params resize;
		uint32_t perm[NPU_MAX_RANK];
		uint32_t axis;
		float alpha;
		float beta;
	};
};

/**
 * struct npu_edge - An input or output of a graph.
 * @tensor: The tensor that the device reads or writes.
 * @user: The tensor that the application sees: @tensor, or the float32 one that the host converts.
 */
struct npu_edge {
	int32_t tensor;
	int32_t user;
};

/**
 * struct npu_graph - Tensors and the operators between them.
 * @tensors: Indexed by tensor number. Some may be unused.
 * @ops: The operators.
 * @inputs: The inputs.
 * @outputs: The outputs.
 * @op_outputs: The output of each of @ops: what keep_tensors puts in the place of @outputs.
 * @nr_tensors: Entries of @tensors.
 * @nr_ops: Entries of @ops and @op_outputs.
 * @nr_inputs: Entries of @inputs.
 * @nr_outputs: Entries of @outputs.
 * @finished: npu_graph_finish() has succeeded.
 */
struct npu_graph {
	struct npu_tensor *tensors;
	struct npu_op *ops;
	struct npu_edge *inputs;
	struct npu_edge *outputs;
	struct npu_edge *op_outputs;
	uint32_t nr_tensors;
	uint32_t nr_ops;
	uint32_t nr_inputs;
	uint32_t nr_outputs;
	bool finished;
};

/* The scale of an output channel of weights, whether they have one scale or many. */
static inline float npu_tensor_scale(const struct npu_tensor *tensor, uint32_t channel)
{
	return tensor->nr_scales > 1 ? tensor->scales[channel] : tensor->scale;
}

/* Element @i of an int32 or int64 constant. */
static inline int64_t npu_tensor_int(const struct npu_tensor *tensor, size_t i)
{
	const char *data = tensor->data;
	int32_t narrow;
	int64_t wide;

	if (tensor->type == NPU_TYPE_INT64) {
		memcpy(&wide, data + i * sizeof(wide), sizeof(wide));
		return wide;
	}
	memcpy(&narrow, data + i * sizeof(narrow), sizeof(narrow));
	return narrow;
}

#endif /* LIBNPU_COMPILER_GRAPH_H */
