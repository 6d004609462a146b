/* SPDX-License-Identifier: MIT */
/*
 * Build a model from operators, for runtimes that have a graph of their own.
 *
 * Add the tensors, then the operators in an order in which they can run, then
 * call npu_graph_finish() and npu_graph_compile(). Images are NHWC. A graph is
 * for one thread at a time. Errors are a negative errno and npu_last_error().
 */
#ifndef LIBNPU_GRAPH_H
#define LIBNPU_GRAPH_H

#include <npu/model.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NPU_MAX_GRAPH_TENSORS 65536
#define NPU_MAX_GRAPH_OPS     16384
#define NPU_MAX_OP_INPUTS     1024  /* and outputs */
#define NPU_MAX_FOLDED	      4096  /* elements of a constant that is computed from others */
#define NPU_MAX_FORMULA	      32    /* operators and operands in a float function of one value */
#define NPU_MAX_GRAPH_EDGES   1024  /* of inputs, and of outputs */
#define NPU_MAX_WINDOW	      65535 /* a window's dilated size, and its stride */
#define NPU_MAX_RESIZE	      65535 /* height and width, before and after */
#define NPU_MAX_TENSOR_NAME   4095  /* a longer name is cut */

/* Stands for an optional input that is left out. */
#define NPU_NO_TENSOR (-1)

struct npu_graph;

/*
 * The operators, with their inputs. Those in capitals must be constant, and
 * those in brackets are optional. Each has one output, unless it says otherwise.
 * The list only grows.
 *
 * Arithmetic is on quantised tensors. On integer or float32 constants, it folds
 * to a constant. Float32 that follows from one DEQUANTIZE, element by element,
 * becomes a table. An operator that only moves values takes any type.
 */
#define NPU_OP_TYPES(X)                                                                   \
	X(CONV_2D)			/* x, WEIGHTS (out, h, w, in / groups), [BIAS] */ \
	X(DEPTHWISE_CONV_2D)		/* x, WEIGHTS (1, h, w, out), [BIAS] */           \
	X(FULLY_CONNECTED)		/* x, weights (out, in), [BIAS] */                \
	X(AVERAGE_POOL_2D)		/* x */                                           \
	X(MAX_POOL_2D)			/* x */                                           \
	X(ADD)				/* a, b; they broadcast */                        \
	X(SUB)				/* a, b */                                        \
	X(MUL)				/* a, b */                                        \
	X(SOFTMAX)			/* x; along the last axis */                      \
	X(RELU)				/* x */                                           \
	X(RELU6)			/* x */                                           \
	X(LEAKY_RELU)			/* x */                                           \
	X(LOGISTIC)			/* x */                                           \
	X(TANH)				/* x */                                           \
	X(HARD_SWISH)			/* x */                                           \
	X(QUANTIZE)			/* x: quantised or float32 */                     \
	X(DEQUANTIZE)			/* x */                                           \
	X(MEAN)				/* x, AXES */                                     \
	X(REDUCE_MAX)			/* x, AXES */                                     \
	X(ARG_MAX)			/* x, AXIS */                                     \
	X(RESHAPE)			/* x, [SHAPE]; else the output's shape counts */  \
	X(EXPAND_DIMS)			/* x, AXIS */                                     \
	X(SQUEEZE)			/* x */                                           \
	X(PAD)				/* x, PADDINGS (rank, 2), [VALUE] */              \
	X(CONCATENATION)		/* x, ... */                                      \
	X(TRANSPOSE)			/* x, PERMUTATION */                              \
	X(STRIDED_SLICE)		/* x, BEGIN, END, STRIDES */                      \
	X(RESIZE_NEAREST_NEIGHBOR)	/* x, SIZE (h, w) */                              \
	X(RESIZE_BILINEAR)		/* x, SIZE (h, w) */                              \
	X(SHAPE)			/* x; folds to a constant */                      \
	X(PACK)				/* x, ... */                                      \
	X(SPLIT)			/* AXIS, x; several outputs */                    \
	X(SPLIT_V)			/* x, SIZES, AXIS; several outputs */             \
	X(UNPACK)			/* x; several outputs */                          \
	X(SLICE)			/* x, BEGIN, SIZE */                              \
	X(REVERSE_V2)			/* x, AXES */                                     \
	X(TILE)				/* x, MULTIPLES */                                \
	X(BROADCAST_TO)			/* x, SHAPE */                                    \
	X(FILL)				/* SHAPE, value */                                \
	X(GATHER)			/* x, indices */                                  \
	X(MIRROR_PAD)			/* x, PADDINGS (rank, 2) */                       \
	X(DEPTH_TO_SPACE)		/* x */                                           \
	X(SPACE_TO_DEPTH)		/* x */                                           \
	X(SPACE_TO_BATCH_ND)		/* x, BLOCK, PADDINGS */                          \
	X(BATCH_TO_SPACE_ND)		/* x, BLOCK, CROPS */                             \
	X(TRANSPOSE_CONV)		/* SHAPE, WEIGHTS (out, h, w, in), x, [BIAS] */   \
	X(BATCH_MATMUL)			/* a, b; their batches broadcast */               \
	X(PRELU)			/* x, alpha; they broadcast */                    \
	X(MAXIMUM)			/* a, b */                                        \
	X(MINIMUM)			/* a, b */                                        \
	X(SQUARED_DIFFERENCE)		/* a, b */                                        \
	X(ABS)				/* x */                                           \
	X(RSQRT)			/* x */                                           \
	X(GELU)				/* x */                                           \
	X(EXP)				/* x */                                           \
	X(ELU)				/* x */                                           \
	X(RELU_N1_TO_1)			/* x */                                           \
	X(RELU_0_TO_1)			/* x */                                           \
	X(SUM)				/* x, AXES */                                     \
	X(LOG_SOFTMAX)			/* x; along the last axis */                      \
	X(L2_NORMALIZATION)		/* x; along the last axis */                      \
	X(NEG)				/* x; never quantised, like all up to RANGE */    \
	X(LOG)				/* x */                                           \
	X(SQRT)				/* x */                                           \
	X(SQUARE)			/* x */                                           \
	X(SIN)				/* x */                                           \
	X(COS)				/* x */                                           \
	X(FLOOR)			/* x */                                           \
	X(CEIL)				/* x */                                           \
	X(ROUND)			/* x */                                           \
	X(DIV)				/* a, b */                                        \
	X(POW)				/* a, b */                                        \
	X(FLOOR_DIV)			/* a, b */                                        \
	X(FLOOR_MOD)			/* a, b */                                        \
	X(REDUCE_PROD)			/* X, AXES */                                     \
	X(CAST)				/* X; or x, from int64 to int32 */                \
	X(BROADCAST_ARGS)		/* SHAPE, SHAPE */                                \
	X(RANGE)			/* START, LIMIT, DELTA */                         \
	X(UNIDIRECTIONAL_SEQUENCE_LSTM) /* TensorFlow Lite's 20 or 24 */                  \
	X(SVDF)				/* x, FEATURE, TIME, [BIAS], variable */          \
	X(READ_VARIABLE)		/* variable */                                    \
	X(ASSIGN_VARIABLE)		/* variable, x; no output */                      \
	X(VAR_HANDLE)			/* nothing; it only names a layer */              \
	X(CALL_ONCE)			/* likewise */

#define NPU_OP_ENUMERATOR(name) NPU_OP_##name,

enum npu_op_type {
	NPU_OP_INVALID,
	NPU_OP_TYPES(NPU_OP_ENUMERATOR) NPU_NR_OP_TYPES
};

enum npu_activation {
	NPU_ACTIVATION_NONE,
	NPU_ACTIVATION_RELU,
	NPU_ACTIVATION_RELU_N1_TO_1,
	NPU_ACTIVATION_RELU6,
};

enum npu_padding {
	NPU_PADDING_SAME,
	NPU_PADDING_VALID,
};

/**
 * struct npu_tensor_desc - A tensor to add.
 * @size: sizeof(struct npu_tensor_desc).
 * @name: Its name, or NULL. The layer that computes the tensor takes this name.
 * @type: Element type.
 * @rank: Entries of @shape.
 * @shape: Dimensions. An operator works out the shape of its output, and replaces this one.
 * @scales: One scale, or for weights one per output channel; NULL if not quantised.
 * @nr_scales: Entries of @scales.
 * @scale_axis: The axis along which several scales run.
 * @zero_point: The value that stands for 0.
 * @data: The value of a constant, else NULL. It is not copied, and must outlive the graph.
 * @data_bytes: Size of @data.
 * @variable: It is state, which lasts from one request to the next. It starts as @data; without
 *	that, int8 starts at its zero point, and other types at 0.
 */
struct npu_tensor_desc {
	size_t size;
	const char *name;
	enum npu_type type;
	uint32_t rank;
	const int32_t *shape;
	const float *scales;
	uint32_t nr_scales;
	uint32_t scale_axis;
	int32_t zero_point;
	const void *data;
	size_t data_bytes;
	bool variable;
	size_t : 0;
};

/**
 * struct npu_op_desc - An operator to add. Options that it does not have are ignored.
 * @size: sizeof(struct npu_op_desc).
 * @type: The operator.
 * @index: Its index in the source model, which is its layer's ID. Indices must increase.
 * @op_name: What profiles call the operator; NULL for the name of @type.
 * @inputs: Tensors, as NPU_OP_TYPES() lists them.
 * @nr_inputs: Entries of @inputs.
 * @output: The tensor that it computes, if that is exactly one.
 * @activation: Convolutions, FULLY_CONNECTED, pools, ADD, SUB, MUL and DIV.
 * @padding: Convolutions and pools.
 * @stride: Convolutions and pools: height, then width.
 * @dilation: Convolutions: height, then width; 0 means 1.
 * @window: Pools: height, then width.
 * @axis: CONCATENATION, PACK, UNPACK and GATHER; a negative one counts from the end.
 * @alpha: LEAKY_RELU: the slope below zero.
 * @beta: SOFTMAX: the factor on the input.
 * @begin_mask: STRIDED_SLICE: the axes that start at their first element, as in TensorFlow.
 * @end_mask: STRIDED_SLICE: the axes that run to their end.
 * @ellipsis_mask: STRIDED_SLICE: the entry that stands for all axes not named.
 * @new_axis_mask: STRIDED_SLICE: the entries that insert an axis of size 1.
 * @shrink_axis_mask: STRIDED_SLICE: the axes that take one element and are dropped.
 * @squeeze_axes: SQUEEZE: the axes to drop; with none, all of size 1.
 * @nr_squeeze_axes: Entries of @squeeze_axes in use.
 * @keep_dims: Reductions and FULLY_CONNECTED: keep the input's rank.
 * @align_corners: Resizing.
 * @half_pixel_centers: Resizing.
 * @end_is_offset: STRIDED_SLICE: END counts from BEGIN.
 * @outputs: SPLIT, SPLIT_V and UNPACK: the tensors that it computes.
 * @nr_outputs: Entries of @outputs.
 * @block_size: DEPTH_TO_SPACE and SPACE_TO_DEPTH.
 * @batch_dims: GATHER: the leading axes that its inputs share.
 * @svdf_rank: SVDF: the filters of each unit.
 * @cell_clip: LSTM: the bound on the cell's values, or 0.
 * @projection_clip: LSTM: the bound on a projected output, or 0.
 * @hidden_scale: LSTM: the scale of the output before any projection.
 * @hidden_zero_point: LSTM: its zero point.
 * @time_major: LSTM: the first axis is time, and the second the batch.
 * @symmetric: MIRROR_PAD: the edge itself is repeated.
 * @adjoint: BATCH_MATMUL: whether each input is transposed first.
 * @approximate: GELU: by tanh.
 * @shifts_only: ADD and SUB of int16: scales that are powers of two are met by shifting alone.
 * @narrow_sums: Products of int16 without a bias: sum in 32 bits, as with an int32 bias.
 */
struct npu_op_desc {
	size_t size;
	enum npu_op_type type;
	int32_t index;
	const char *op_name;
	const int32_t *inputs;
	uint32_t nr_inputs;
	int32_t output;
	enum npu_activation activation;
	enum npu_padding padding;
	int32_t stride[2];
	int32_t dilation[2];
	int32_t window[2];
	int32_t axis;
	float alpha;
	float beta;
	uint32_t begin_mask;
	uint32_t end_mask;
	uint32_t ellipsis_mask;
	uint32_t new_axis_mask;
	uint32_t shrink_axis_mask;
	int32_t squeeze_axes[NPU_MAX_RANK];
	uint32_t nr_squeeze_axes;
	bool keep_dims;
	bool align_corners;
	bool half_pixel_centers;
	bool end_is_offset;
	const int32_t *outputs;
	uint32_t nr_outputs;
	int32_t block_size;
	int32_t batch_dims;
	int32_t svdf_rank;
	float cell_clip;
	float projection_clip;
	float hidden_scale;
	int32_t hidden_zero_point;
	bool time_major;
	bool symmetric;
	bool adjoint[2];
	bool approximate;
	bool shifts_only;
	bool narrow_sums;
	size_t : 0;
};

/* "CONV_2D" and so on; "unknown" for a value that is not an operator. */
NPU_API const char *npu_op_type_name(enum npu_op_type type);

/* The operator that TensorFlow Lite numbers @code, or NPU_OP_INVALID. Also names any of them. */
NPU_API enum npu_op_type npu_op_type_from_tflite(int32_t code, char *name, size_t size);

NPU_API int npu_graph_create(struct npu_graph **graph);

/* Accepts NULL. Models compiled from the graph do not need it. */
NPU_API void npu_graph_destroy(struct npu_graph *graph);

/* Returns the tensor's number, counting from 0, or a negative errno. */
NPU_API int npu_graph_add_tensor(struct npu_graph *graph, const struct npu_tensor_desc *desc);

/**
 * npu_graph_check_op() - Ask whether an operator can run, without adding it.
 * @graph: The graph that has its tensors.
 * @desc: The operator.
 *
 * Return: 0 if it can; -EOPNOTSUPP for a type or option that the device lacks; -E2BIG past a limit;
 * -EINVAL if the operator makes no sense. npu_last_error() gives the reason.
 */
NPU_API int npu_graph_check_op(const struct npu_graph *graph, const struct npu_op_desc *desc);

/* Fails as npu_graph_check_op() does, and then leaves the graph as it was. */
NPU_API int npu_graph_add_op(struct npu_graph *graph, const struct npu_op_desc *desc);

/* A tensor's rank, with its shape so far in NPU_MAX_RANK entries of @shape; or -EINVAL. */
NPU_API int npu_graph_tensor_shape(const struct npu_graph *graph, int32_t tensor, int32_t *shape);

/*
 * Name the inputs and outputs, and check the whole. After this nothing can be added. The model's
 * states are the variables that operators use, in the order in which they were added.
 */
NPU_API int npu_graph_finish(struct npu_graph *graph, const int32_t *inputs, uint32_t nr_inputs,
			     const int32_t *outputs, uint32_t nr_outputs);

/* Compile a finished graph. @opts may be NULL. */
NPU_API int npu_graph_compile(const struct npu_graph *graph, const struct npu_compile_opts *opts,
			      struct npu_model **model);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_GRAPH_H */
