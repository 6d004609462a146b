/* SPDX-License-Identifier: MIT */
/* What an operator that only moves values does, as strided copies. Folding and lowering share it. */
#ifndef LIBNPU_COMPILER_MOVES_H
#define LIBNPU_COMPILER_MOVES_H

#include "graph.h"

/* TILE walks each axis twice. */
#define NPU_MOVE_DIMS (2 * NPU_MAX_RANK)

/* A strided array in a tensor, counted in elements. */
struct npu_walk {
	int32_t tensor;
	uint32_t offset;
	int32_t stride[NPU_MOVE_DIMS];
};

/* A copy of an array that is not empty. With no tensor in @from, it fills in &npu_pad_params.value. */
struct npu_move {
	uint32_t rank;
	uint32_t shape[NPU_MOVE_DIMS];
	struct npu_walk to;
	struct npu_walk from;
};

typedef int npu_move_fn(void *context, const struct npu_move *move);

/*
 * Call @fn on the moves of @op in order, until it fails. An operator that this does not know copies
 * its last input whole.
 */
int npu_op_moves(const struct npu_graph *graph, const struct npu_op *op, npu_move_fn *fn,
		 void *context);

#endif /* LIBNPU_COMPILER_MOVES_H */
