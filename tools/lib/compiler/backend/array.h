/* SPDX-License-Identifier: MIT */
/* Strided arrays in a plan's buffers, in terms of which operators are lowered. */
#ifndef LIBNPU_COMPILER_ARRAY_H
#define LIBNPU_COMPILER_ARRAY_H

#include "moves.h"
#include "plan.h"

/* Those of a move, and the bytes of an element. */
#define NPU_ARRAY_DIMS (NPU_MOVE_DIMS + 1)

/**
 * struct npu_array - A view of a buffer.
 * @buffer: Place in &npu_plan.buffers.
 * @offset: Where its first element is in the buffer.
 * @bytes: The size of an element.
 * @rank: Entries of @shape and @stride.
 * @shape: Dimensions, outermost first.
 * @stride: Bytes from one position to the next.
 */
struct npu_array {
	uint32_t buffer;
	uint32_t offset;
	uint32_t bytes;
	uint32_t rank;
	uint32_t shape[NPU_ARRAY_DIMS];
	int32_t stride[NPU_ARRAY_DIMS];
};

/* @buffer may be an error, which the plan has then noted. */
struct npu_array npu_array_dense(int buffer, uint32_t bytes, uint32_t rank, const uint32_t *shape);

/* These make a buffer where there is none. A constant is one element. */
struct npu_array npu_tensor_array(struct npu_plan *plan, int32_t tensor);
struct npu_array npu_constant(struct npu_plan *plan, const void *data, uint32_t bytes);
struct npu_array npu_temporary(struct npu_plan *plan, uint32_t bytes, uint32_t rows,
			       uint32_t columns);

/* The elements of a dense @array in another shape. */
struct npu_array npu_array_reshape(struct npu_array array, uint32_t rank, const uint32_t *shape);
#define NPU_RESHAPE(array, ...)                                             \
	npu_array_reshape(array, ARRAY_SIZE(((uint32_t[]){ __VA_ARGS__ })), \
			  (uint32_t[]){ __VA_ARGS__ })

/* A dense @array as bytes, with a longer last axis. */
struct npu_array npu_array_of_bytes(struct npu_array array);

/* @count positions of @axis, every @step-th from @start on. */
struct npu_array npu_array_every(struct npu_array array, uint32_t axis, uint32_t start,
				 uint32_t count, int32_t step);

static inline struct npu_array npu_array_part(struct npu_array array, uint32_t axis, uint32_t start,
					      uint32_t count)
{
	return npu_array_every(array, axis, start, count, 1);
}

/* Without @axis, at its position @index; and with a new @axis of one position. */
struct npu_array npu_array_at(struct npu_array array, uint32_t axis, uint32_t index);
struct npu_array npu_array_expand(struct npu_array array, uint32_t axis);
struct npu_array npu_array_swap(struct npu_array array, uint32_t a, uint32_t b);

/*
 * Add an operand whose axes follow @loops, or with NULL the first loops. An axis with no stride
 * follows none.
 */
struct npu_operand *npu_node_add_array(struct npu_node *node, struct npu_array array,
				       const uint32_t *loops);

#endif /* LIBNPU_COMPILER_ARRAY_H */
