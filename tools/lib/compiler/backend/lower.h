/* SPDX-License-Identifier: MIT */
/*
 * Lowering. kernel_*.c make single nodes of arrays, and lower_*.c make operators of those.
 * Functions that return int return the plan's first failure.
 */
#ifndef LIBNPU_COMPILER_LOWER_H
#define LIBNPU_COMPILER_LOWER_H

#include "array.h"
#include "quant.h"

/**
 * struct npu_fusion - What becomes of one operator.
 * @before: Of a convolution: the PAD or SPACE_TO_BATCH_ND that it absorbs.
 * @after: Of a convolution: the ADD or BATCH_TO_SPACE_ND that it absorbs, and runs in the place of.
 * @conv: Of those two: the convolution that absorbs it.
 * @absorbers: Of a PAD: the readers that could absorb it.
 * @exported: Its result is an output of the model.
 */
struct npu_fusion {
	const struct npu_op *before;
	const struct npu_op *after;
	const struct npu_op *conv;
	uint32_t absorbers;
	bool exported;
};

static inline const struct npu_edge *npu_plan_outputs(const struct npu_plan *plan)
{
	return plan->model->keep_tensors ? plan->graph->op_outputs : plan->graph->outputs;
}

/* fuse.c: fill in @fusions, which has a zeroed entry for each operator. */
void npu_fuse(const struct npu_plan *plan, struct npu_fusion *fusions);

/*
 * kernel_elementwise.c. Inputs have the output's rank, and broadcast where their size is 1. @op may
 * be NULL. A copy to narrower elements keeps their low bytes.
 */
int npu_lower_copy(struct npu_plan *plan, const struct npu_op *op, struct npu_array to,
		   struct npu_array from);
int npu_lower_fill(struct npu_plan *plan, const struct npu_op *op, struct npu_array to,
		   int64_t value);
int npu_lower_lookup(struct npu_plan *plan, const struct npu_op *op, struct npu_array to,
		     struct npu_array from, const int8_t values[NPU_LOOKUP_BYTES]);
int npu_lower_arith(struct npu_plan *plan, const struct npu_op *op, enum npu_opcode opcode,
		    struct npu_arith arith, const struct npu_array arrays[NPU_CALC_VIEWS]);
/* @arrays are the output, the function's inputs, and then any table. */
int npu_lower_calc(struct npu_plan *plan, const struct npu_op *op, struct npu_calc calc,
		   const struct npu_array *arrays);
#define NPU_CALC(plan, op, calc, ...) \
	npu_lower_calc(plan, op, calc, (struct npu_array[]){ __VA_ARGS__ })

/* kernel_gather.c: all three are dense. */
int npu_lower_gather(struct npu_plan *plan, const struct npu_op *op,
		     const struct npu_gather_params *shape, struct npu_array to,
		     struct npu_array from, struct npu_array indices);

/* The nodes of an operator whose tensors are bound to buffers. */
int npu_lower_softmax(struct npu_plan *plan, const struct npu_op *op);
int npu_lower_resize(struct npu_plan *plan, const struct npu_op *op);

/* lower_elementwise.c */
int npu_lower_moves(struct npu_plan *plan, const struct npu_op *op);
int npu_lower_unary(struct npu_plan *plan, const struct npu_op *op);
int npu_lower_binary(struct npu_plan *plan, const struct npu_op *op);
int npu_lower_quantize(struct npu_plan *plan, const struct npu_op *op);
/* Write the values of @source, which has a formula, to @to: itself, or a quantised tensor. */
int npu_lower_formula(struct npu_plan *plan, int32_t source, int32_t to);
/* Whether an ADD or SUB is of bytes, with a result that the opcodes for those cannot overflow. */
bool npu_is_narrow_sum(const struct npu_plan *plan, const struct npu_op *op);

/* lower_product.c */
int npu_lower_conv(struct npu_plan *plan, const struct npu_op *op, const struct npu_op *before,
		   const struct npu_op *after);
int npu_lower_transpose_conv(struct npu_plan *plan, const struct npu_op *op);
int npu_lower_matmul(struct npu_plan *plan, const struct npu_op *op);
/* Whether @op is a product of bytes whose weights are packed. Only those can absorb an ADD. */
bool npu_is_packed(const struct npu_plan *plan, const struct npu_op *op);
/* The first axis of the input of @conv along which @split has made blocks. */
uint32_t npu_dilated_axis(const struct npu_plan *plan, const struct npu_op *split,
			  const struct npu_op *conv);

/* lower_reduce.c */
int npu_lower_pool(struct npu_plan *plan, const struct npu_op *op);
int npu_lower_reduce(struct npu_plan *plan, const struct npu_op *op);
int npu_lower_rows(struct npu_plan *plan, const struct npu_op *op);

/* lower_recurrent.c */
int npu_lower_lstm(struct npu_plan *plan, const struct npu_op *op);
int npu_lower_svdf(struct npu_plan *plan, const struct npu_op *op);

#endif /* LIBNPU_COMPILER_LOWER_H */
