/* SPDX-License-Identifier: MIT */
/* Checking one operator, and resolving its parameters. */
#ifndef LIBNPU_COMPILER_GRAPH_CHECK_H
#define LIBNPU_COMPILER_GRAPH_CHECK_H

#include "graph.h"

/* Shape arithmetic folds on integer tensors of up to this many elements. */
#define NPU_MAX_FOLDED 64

/**
 * struct npu_check - An operator under test. The graph is not touched.
 * @graph: The graph.
 * @desc: The operator; its tensor numbers are known to be valid.
 * @x: Its first input.
 * @op: Result: the operator, but for its names and input array. It takes the first
 *	&npu_op.nr_inputs inputs of @desc.
 * @out: Result: a copy of the output tensor, with the shape that the operator gives it.
 * @values: Result: the output's value, if the operator folds.
 */
struct npu_check {
	const struct npu_graph *graph;
	struct npu_op_desc desc;
	const struct npu_tensor *x;
	struct npu_op op;
	struct npu_tensor out;
	int64_t values[NPU_MAX_FOLDED];
};

int npu_check_op(struct npu_check *c, const struct npu_graph *graph,
		 const struct npu_op_desc *desc);

/* Set the shape and size of @tensor, whose type is set, within the limits. */
int npu_tensor_set_shape(struct npu_tensor *tensor, uint32_t rank, const int64_t *shape);

/* Widen a shape for arithmetic. @shape has NPU_MAX_RANK entries. */
void npu_tensor_get_shape(const struct npu_tensor *tensor, int64_t *shape);

/* Input @i, or NULL if it is left out. */
const struct npu_tensor *npu_check_input(const struct npu_check *c, uint32_t i);

/* @tensor is int8 or uint8, has one scale, and is not empty. */
int npu_check_quantised(const struct npu_tensor *tensor, const char *role);

/* @tensor and the output are quantised, and of one type. */
int npu_check_operand(const struct npu_check *c, const struct npu_tensor *tensor);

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

/* graph_compute.c */
int npu_check_conv(struct npu_check *c);
int npu_check_dense(struct npu_check *c);
int npu_check_pool(struct npu_check *c);
int npu_check_binary(struct npu_check *c);
int npu_check_unary(struct npu_check *c);
int npu_check_softmax(struct npu_check *c);
int npu_check_quantize(struct npu_check *c);
int npu_check_dequantize(struct npu_check *c);
int npu_check_reduce(struct npu_check *c);
int npu_check_arg_max(struct npu_check *c);
int npu_check_resize(struct npu_check *c);

/* graph_layout.c */
int npu_check_reshape(struct npu_check *c);
int npu_check_expand_dims(struct npu_check *c);
int npu_check_squeeze(struct npu_check *c);
int npu_check_pad(struct npu_check *c);
int npu_check_concatenation(struct npu_check *c);
int npu_check_transpose(struct npu_check *c);
int npu_check_slice(struct npu_check *c);
int npu_check_shape(struct npu_check *c);
int npu_check_pack(struct npu_check *c);

#endif /* LIBNPU_COMPILER_GRAPH_CHECK_H */
