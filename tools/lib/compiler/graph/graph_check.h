/* SPDX-License-Identifier: MIT */
/* Checking one operator, and resolving its parameters. */
#ifndef LIBNPU_COMPILER_GRAPH_CHECK_H
#define LIBNPU_COMPILER_GRAPH_CHECK_H

#include "graph.h"

/* The longest list of axes or dimensions that is read. */
#define NPU_MAX_LIST 64

/**
 * struct npu_check - An operator under test. The graph is not touched.
 * @graph: The graph.
 * @desc: The operator; its tensor numbers are known to be valid.
 * @x: Its first data input.
 * @op: Result: the operator, but for its names and arrays.
 * @inputs: Result: the &npu_op.nr_inputs tensors that it reads.
 * @out: Result: a copy of the first output, with the shape that the operator gives it.
 * @sizes: Result of a split: what each output takes of the axis.
 * @formula: Result: the output's formula, if it has any steps.
 */
struct npu_check {
	const struct npu_graph *graph;
	struct npu_op_desc desc;
	const struct npu_tensor *x;
	struct npu_op op;
	const int32_t *inputs;
	struct npu_tensor out;
	uint32_t sizes[NPU_MAX_OP_INPUTS];
	struct npu_formula formula;
};

int npu_check_op(struct npu_check *c, const struct npu_graph *graph,
		 const struct npu_op_desc *desc);

/* Set the shape and size of @tensor, whose type is set, within the limits. */
int npu_tensor_set_shape(struct npu_tensor *tensor, uint32_t rank, const int64_t *shape);

/* Widen a shape for arithmetic. @shape has NPU_MAX_RANK entries. */
void npu_tensor_get_shape(const struct npu_tensor *tensor, int64_t *shape);

/* Input @i, or NULL if it is left out. */
const struct npu_tensor *npu_check_input(const struct npu_check *c, uint32_t i);

/* @tensor is int8, uint8 or int16, and has one scale. */
int npu_check_quantised(const struct npu_tensor *tensor, const char *role);

/* @tensor and the output are quantised, and of one type. */
int npu_check_operand(const struct npu_check *c, const struct npu_tensor *tensor);

/* Refuse @tensor unless its type is one of @types, a set of NPU_TYPES_*. */
#define NPU_TYPES(name)	    (1U << NPU_TYPE_##name)
#define NPU_TYPES_8_BIT	    (NPU_TYPES(INT8) | NPU_TYPES(UINT8))
#define NPU_TYPES_SIGNED    (NPU_TYPES(INT8) | NPU_TYPES(INT16))
#define NPU_TYPES_QUANTISED (NPU_TYPES_8_BIT | NPU_TYPES(INT16))
int npu_check_type(const struct npu_tensor *tensor, const char *role, uint32_t types);

/* Give the output the shape of the first data input. */
int npu_check_keep_shape(struct npu_check *c);

/* Broadcast the first two inputs, but for their last @kept axes. Returns the rank of @shape. */
int npu_check_broadcast(struct npu_check *c, uint32_t kept, int64_t *shape);

int npu_check_rank(const struct npu_tensor *tensor, const char *role, uint32_t rank);

/* Read input @i, a constant of @min to @max integers. Returns how many it has. */
int npu_check_ints(const struct npu_check *c, uint32_t i, const char *role, int64_t *values,
		   uint32_t min, uint32_t max);

/* Returns @axis counted from the front. */
int npu_check_axis(int64_t axis, uint32_t rank);

static inline bool npu_tensor_is_int(const struct npu_tensor *tensor)
{
	return tensor->type == NPU_TYPE_INT32 || tensor->type == NPU_TYPE_INT64;
}

/* graph.c and edges.c */
int npu_graph_check_open(const struct npu_graph *graph);
void npu_graph_drop_edges(struct npu_graph *graph);

/* graph_product.c */
int npu_check_weights(const struct npu_tensor *weights, uint32_t rank, uint32_t channel_axis);
int npu_check_bias(const struct npu_tensor *bias, uint32_t channels, uint32_t types);
int npu_check_conv(struct npu_check *c);
int npu_check_transpose_conv(struct npu_check *c);
int npu_check_dense(struct npu_check *c);
int npu_check_matmul(struct npu_check *c);
int npu_check_pool(struct npu_check *c);

/* graph_compute.c */
int npu_check_binary(struct npu_check *c);
int npu_check_unary(struct npu_check *c);
int npu_check_rows(struct npu_check *c);
int npu_check_quantize(struct npu_check *c);
int npu_check_dequantize(struct npu_check *c);
int npu_check_reduce(struct npu_check *c);
int npu_check_arg_max(struct npu_check *c);
int npu_check_resize(struct npu_check *c);

/* graph_layout.c. The first ends the check of an operator that moves values. */
int npu_check_moved(struct npu_check *c, uint32_t rank, const int64_t *shape);
int npu_check_reshape(struct npu_check *c);
int npu_check_expand_dims(struct npu_check *c);
int npu_check_squeeze(struct npu_check *c);
int npu_check_pad(struct npu_check *c);
int npu_check_concatenation(struct npu_check *c);
int npu_check_pack(struct npu_check *c);
int npu_check_transpose(struct npu_check *c);
int npu_check_tile(struct npu_check *c);
int npu_check_broadcast_to(struct npu_check *c);
int npu_check_depth_blocks(struct npu_check *c);
int npu_check_batch_blocks(struct npu_check *c);

/* graph_slice.c */
int npu_check_strided_slice(struct npu_check *c);
int npu_check_slice(struct npu_check *c);
int npu_check_reverse(struct npu_check *c);
int npu_check_gather(struct npu_check *c);
int npu_check_split(struct npu_check *c);
/* Give @tensor, output @k of the operator, its shape. */
void npu_check_shape_output(const struct npu_check *c, uint32_t k, struct npu_tensor *tensor);

/* graph_state.c */
int npu_check_lstm(struct npu_check *c);
int npu_check_svdf(struct npu_check *c);
int npu_check_variable(struct npu_check *c);
int npu_check_nothing(struct npu_check *c);

/* formula.c: an elementwise operator on float32 that is not constant. */
int npu_check_formula(struct npu_check *c);

/* fold.c. The first ends the check of arithmetic on constants, whose shape is set. */
int npu_check_folded(struct npu_check *c);
int npu_check_shape(struct npu_check *c);
int npu_check_cast(struct npu_check *c);
int npu_check_broadcast_args(struct npu_check *c);
int npu_check_range(struct npu_check *c);
/* Fill in the zeroed &npu_tensor.folded of the outputs of @op. */
void npu_fold(const struct npu_graph *graph, const struct npu_op *op);

#endif /* LIBNPU_COMPILER_GRAPH_CHECK_H */
