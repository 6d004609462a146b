/* SPDX-License-Identifier: MIT */
/* The nodes of kernel_window.c, for the operators that are made of them. */
#ifndef LIBNPU_COMPILER_WINDOW_H
#define LIBNPU_COMPILER_WINDOW_H

#include "lower.h"

/* The first four are also the axes of the images. Only CONV has more than one trip of DEPTH. */
enum {
	BATCH,
	ROW,
	COL,
	CHANNEL,
	TAP_ROW,
	TAP_COL,
	DEPTH,
	NR_LOOPS
};

enum {
	OUT,
	IN,
	WEIGHTS,
	ADDEND,
	CHANNELS = ADDEND /* of a typed task */
};

/**
 * struct npu_geometry - What a window slides over.
 * @out: Images, with their channels side by side.
 * @in: Likewise.
 * @window: A size, stride or dilation of 0 counts as 1.
 * @before: The operator that is absorbed at the input, or NULL.
 * @after: The one at the output.
 */
struct npu_geometry {
	struct npu_array out;
	struct npu_array in;
	struct npu_window_params window;
	const struct npu_op *before;
	const struct npu_op *after;
};

/**
 * struct npu_product - A typed CONV or DEPTHWISE.
 * @task: From npu_typed_task().
 * @g: Its images.
 * @weights: By batch, row of taps, column of taps, depth and output channel.
 * @channels: A &struct npu_channel for each output channel; with elements of 0 bytes, none.
 */
struct npu_product {
	struct npu_task task;
	struct npu_geometry g;
	struct npu_array weights;
	struct npu_array channels;
};

static inline uint32_t npu_tile_depth(const struct npu_tile *tile)
{
	return tile->size[TAP_ROW] * tile->size[TAP_COL] * tile->size[DEPTH];
}

/* Start a node whose tasks are like @task. A product still needs its weights. */
void npu_window_node(struct npu_node *node, const struct npu_plan *plan, const struct npu_op *op,
		     const struct npu_task *task, const struct npu_geometry *g);

struct npu_task npu_typed_task(enum npu_opcode opcode, int32_t in_zero, enum npu_rounding rounding,
			       struct npu_factor factor, struct npu_bounds out);
int npu_lower_product(struct npu_plan *plan, const struct npu_op *op, const struct npu_product *p);

/* A matrix as one row of pixels. */
struct npu_array npu_matrix_image(struct npu_array matrix);

/* @out = @in times the transpose of @weights. */
struct npu_product npu_matrix_product(struct npu_task task, struct npu_array out,
				      struct npu_array in, struct npu_array weights);

/* Pool each row of the matrix @in into the one column of @out. */
int npu_reduce_rows(struct npu_plan *plan, const struct npu_op *op, struct npu_task task,
		    struct npu_array out, struct npu_array in);

/* lower_product.c: make @count records a constant. Takes over @records, which may be NULL. */
struct npu_array npu_channel_array(struct npu_plan *plan, struct npu_channel *records,
				   uint32_t count);

#endif /* LIBNPU_COMPILER_WINDOW_H */
