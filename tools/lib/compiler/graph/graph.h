/* SPDX-License-Identifier: MIT */
/*
 * The graph form that the back end compiles.
 *
 * In a finished graph:
 *
 *  - Operators stand in an order in which they can run, their indices increase, and each tensor has
 *    at most one producer.
 *  - A tensor has at most NPU_MAX_TENSOR_BYTES. Output shapes follow from the inputs and parameters.
 *    Only operators that move values have empty tensors and still run on the device.
 *  - Arithmetic is on int8, uint8 or int16, with one finite, positive scale and a zero point in
 *    range. The exceptions are biases, per-channel weights and the output of ARG_MAX.
 *  - Any input may be a constant, and any output of the graph may be a constant, an input of the
 *    graph, or listed twice.
 *  - Operators that only move or pick values (layout, resizes, pools, MAXIMUM, MINIMUM and
 *    REDUCE_MAX) work on the raw values, whatever the scales say. So does CONCATENATION in
 *    int8; in uint8 it rescales those inputs whose quantisation differs from the output's.
 */
#ifndef LIBNPU_COMPILER_GRAPH_H
#define LIBNPU_COMPILER_GRAPH_H

#include <string.h>

#include <npu/graph.h>

#include "npu_fixed.h"

/* One step of a formula: push the value (DEQUANTIZE) or a constant (FILL), or apply an operator. */
struct npu_step {
	enum npu_op_type type;
	enum npu_activation activation;
	uint32_t nr_inputs;
	float constant; /* also LEAKY_RELU's alpha, and whether GELU is approximate */
};

/* How each element of a float tensor follows from that of a quantised one, in postfix form. */
struct npu_formula {
	int32_t origin;
	uint32_t nr_steps;
	struct npu_step steps[NPU_MAX_FORMULA];
};

/**
 * struct npu_tensor - A tensor of a graph.
 * @name: Never NULL.
 * @type: Element type.
 * @rank: 0 for a scalar.
 * @shape: Dimensions, outermost first.
 * @elements: Product of the dimensions.
 * @bytes: Size of the data.
 * @scale: The first of @scales, or 0.
 * @zero_point: The same for all of @scales.
 * @scales: See npu_tensor_scale().
 * @nr_scales: 0, 1, or for int8 weights the number of output channels.
 * @scale_axis: The axis along which several scales run.
 * @data: A constant's value, in no particular alignment; else NULL.
 * @folded: @data, if the graph computed and owns it.
 * @initial: A variable's first value, or NULL.
 * @formula: Its formula, or NULL.
 * @producer: Place in &npu_graph.ops of the operator that computes it, or -1.
 * @nr_readers: How often it stands in the @inputs of device operators.
 * @variable: It is state.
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
	const void *initial;
	struct npu_formula *formula;
	int32_t producer;
	uint32_t nr_readers;
	bool variable;
	bool used;
};

enum npu_placement {
	NPU_PLACE_DEVICE,
	/* The output is a constant. The layer has no task, and is optimized out. */
	NPU_PLACE_FOLDED,
	/* QUANTIZE of a float input. The layer has no task, and is optimized out. */
	NPU_PLACE_HOST,
	/* The output has a formula. It takes a task only if the device needs it in float. */
	NPU_PLACE_FORMULA,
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

/*
 * Binary operators: each input's shape at the output's rank. A dimension is the output's, or 1.
 * BATCH_MATMUL keeps the last two of each as they are.
 */
struct npu_broadcast_params {
	uint32_t shape[2][NPU_MAX_RANK];
	bool adjoint[2];
	bool shifts_only;
};

/* Reductions: bit i of axes is set if input axis i is reduced; ARG_MAX has one. */
struct npu_reduce_params {
	uint32_t axes;
	bool keep_dims;
};

/*
 * PAD: value is the raw value to fill in. MIRROR_PAD: value is 1 if the edge is left out.
 * SPACE_TO_BATCH_ND pads too, and BATCH_TO_SPACE_ND crops; both have a block along axes 1 and 2.
 */
struct npu_pad_params {
	uint32_t before[NPU_MAX_RANK];
	uint32_t after[NPU_MAX_RANK];
	uint32_t block[2];
	int64_t value;
};

/* Slices: along input axis i, take start + k * step for k below count. Steps may be < 0. */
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

/* GATHER: the input is batches x outer x limit x inner, and the indices batches x count. */
struct npu_gather_params {
	uint32_t batches;
	uint32_t outer;
	uint32_t limit;
	uint32_t inner;
	uint32_t count;
};

/* The inputs of an LSTM. Each group has the input, forget, cell and output gate, in that order. */
enum {
	NPU_LSTM_INPUT_WEIGHTS = 1,
	NPU_LSTM_RECURRENT_WEIGHTS = 5,
	NPU_LSTM_PEEPHOLES = 9, /* the cell gate has none */
	NPU_LSTM_BIASES = 12,
	NPU_LSTM_PROJECTION = 16,
	NPU_LSTM_PROJECTION_BIAS,
	NPU_LSTM_OUTPUT_STATE,
	NPU_LSTM_CELL_STATE,
	NPU_LSTM_NORMS,
	NPU_LSTM_INPUTS = 24
};

/* The cell's scale is 2^cell_log2. */
struct npu_lstm_params {
	int32_t tensors[NPU_LSTM_NORMS];
	int32_t cell_log2;
	float cell_clip;
	float projection_clip;
	float hidden_scale;
	int32_t hidden_zero_point;
	bool time_major;
};

/* SVDF: the feature weights are the operator's weights. */
struct npu_svdf_params {
	int32_t time_weights;
	int32_t state;
	uint32_t rank;
};

/**
 * struct npu_op - An operator, with its parameters resolved.
 * @type: The operator. RESHAPE, EXPAND_DIMS and SQUEEZE all leave the bytes as they are.
 * @placement: Where it runs.
 * @index: Its index in the source model: the layer's ID.
 * @name: The layer's name, which is the output tensor's.
 * @op_name: The operator's name in the source model.
 * @inputs: The data inputs only. Weights that are not constant are the second. A QUANTIZE of a
 *	formula reads the formula's origin.
 * @nr_inputs: Entries of @inputs.
 * @weights: In the layout that NPU_OP_TYPES() gives, or NPU_NO_TENSOR.
 * @bias: An integer constant with a value per output channel, or NPU_NO_TENSOR.
 * @outputs: The tensors that it computes.
 * @nr_outputs: Entries of @outputs.
 * @output: The first of @outputs, or NPU_NO_TENSOR.
 * @wide_sums: A product of int16 sums and rounds in 64 bits.
 * @activation: The fused activation.
 * @window: Convolutions and pools.
 * @dense: FULLY_CONNECTED.
 * @broadcast: Binary operators and BATCH_MATMUL.
 * @reduce: Reductions.
 * @pad: Pads, SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND.
 * @slice: Slices, REVERSE_V2, and a GATHER with one input.
 * @gather: Any other GATHER.
 * @lstm: The LSTM.
 * @svdf: SVDF.
 * @source: QUANTIZE: its input as given.
 * @block_size: DEPTH_TO_SPACE and SPACE_TO_DEPTH.
 * @resize: Both resizes.
 * @perm: TRANSPOSE: output axis i is input axis perm[i].
 * @axis: Joins and splits.
 * @alpha: LEAKY_RELU, and as in &struct npu_step for GELU.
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
	int32_t *outputs;
	uint32_t nr_outputs;
	int32_t output;
	bool wide_sums;
	enum npu_activation activation;
	union {
		struct npu_window_params window;
		struct npu_dense_params dense;
		struct npu_broadcast_params broadcast;
		struct npu_reduce_params reduce;
		struct npu_pad_params pad;
		struct npu_slice_params slice;
		struct npu_resize_params resize;
		struct npu_gather_params gather;
		struct npu_lstm_params lstm;
		struct npu_svdf_params svdf;
		int32_t source;
		uint32_t block_size;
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
 * @name: Its name in the source model's signature, or NULL. The graph owns it.
 */
struct npu_edge {
	int32_t tensor;
	int32_t user;
	char *name;
};

/**
 * struct npu_graph - Tensors and the operators between them.
 * @tensors: Indexed by tensor number. Some may be unused.
 * @ops: The operators.
 * @inputs: The inputs.
 * @outputs: The outputs.
 * @op_outputs: The outputs of @ops, but for empty ones: what keep_tensors puts for @outputs.
 * @states: The variables in use.
 * @nr_tensors: Entries of @tensors.
 * @nr_ops: Entries of @ops.
 * @nr_inputs: Entries of @inputs.
 * @nr_outputs: Entries of @outputs.
 * @nr_op_outputs: Entries of @op_outputs.
 * @nr_states: Entries of @states.
 * @finished: npu_graph_finish() has succeeded.
 */
struct npu_graph {
	struct npu_tensor *tensors;
	struct npu_op *ops;
	struct npu_edge *inputs;
	struct npu_edge *outputs;
	struct npu_edge *op_outputs;
	struct npu_edge *states;
	uint32_t nr_tensors;
	uint32_t nr_ops;
	uint32_t nr_inputs;
	uint32_t nr_outputs;
	uint32_t nr_op_outputs;
	uint32_t nr_states;
	bool finished;
};

/* The scale of an output channel of weights, whether they have one scale or many. */
static inline float npu_tensor_scale(const struct npu_tensor *tensor, uint32_t channel)
{
	return tensor->nr_scales > 1 ? tensor->scales[channel] : tensor->scale;
}

/* Element @i of an integer constant; of a float32 one, its bits. */
static inline int64_t npu_tensor_int(const struct npu_tensor *tensor, size_t i)
{
	const uint8_t *data = tensor->data;
	size_t size = npu_type_size(tensor->type);

	return tensor->type == NPU_TYPE_UINT8 ? data[i] : npu_load(data + i * size, size);
}

static inline bool npu_tensor_is_quantised(const struct npu_tensor *tensor)
{
	return npu_type_size(tensor->type) <= 2;
}

/* The elements of @tensor along its axes from @first up to @end. */
static inline uint32_t npu_tensor_span(const struct npu_tensor *tensor, uint32_t first,
				       uint32_t end)
{
	uint32_t elements = 1;

	for (uint32_t i = first; i < end; i++)
		elements *= tensor->shape[i];
	return elements;
}

/* The families of operators that are folded or lowered alike. */
enum npu_op_kind {
	NPU_KIND_OTHER,
	NPU_KIND_VIEW, /* the bytes stay as they are */
	NPU_KIND_MOVE, /* see moves.h */
	NPU_KIND_UNARY,
	NPU_KIND_BINARY,
	NPU_KIND_REDUCTION,
};

enum npu_op_kind npu_op_kind(const struct npu_op *op);

/* Whether @scale is a power of two, as closely as TensorFlow Lite looks, and which. */
bool npu_scale_log2(float scale, int32_t *log2);

/* formula.c */
struct npu_step npu_op_step(const struct npu_op *op);
float npu_step_apply(const struct npu_step *step, float a, float b);
/* The value for a raw value @q of the formula's origin. */
float npu_formula_value(const struct npu_graph *graph, const struct npu_formula *formula,
			int32_t q);

#endif /* LIBNPU_COMPILER_GRAPH_H */
