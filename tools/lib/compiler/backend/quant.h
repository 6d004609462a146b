/* SPDX-License-Identifier: MIT */
/*
 * From scales to the device's integers.
 *
 * Results must equal TensorFlow Lite's reference kernels, so it matters whether
 * each product and quotient here is taken in float or in double.
 */
#ifndef LIBNPU_COMPILER_QUANT_H
#define LIBNPU_COMPILER_QUANT_H

#include "graph.h"
#include "npu_isa.h"

/* A real factor, as multiplier * 2^(shift - 31). */
struct npu_factor {
	int32_t multiplier;
	int32_t shift;
};

/* What the device subtracts from the values of @tensor to make them int8. */
static inline int32_t npu_quant_offset(const struct npu_tensor *tensor)
{
	return tensor->type == NPU_TYPE_UINT8 ? 128 : 0;
}

/* The zero point as the device sees it. */
static inline int8_t npu_quant_zero(const struct npu_tensor *tensor)
{
	return (int8_t)(tensor->zero_point - npu_quant_offset(tensor));
}

/* quant.c */
struct npu_factor npu_quant_factor(double real);
int8_t npu_quant_saturate(double value);
struct npu_requant npu_quant_output(const struct npu_tensor *out, enum npu_activation activation,
				    struct npu_factor factor);
struct npu_factor npu_quant_channel(const struct npu_graph *graph, const struct npu_op *op,
				    uint32_t channel);
struct npu_factor npu_quant_mean(const struct npu_tensor *in, const struct npu_tensor *out,
				 uint32_t count);
/* ADD, SUB or MUL @op on @a and @b, which are its inputs in either order. */
struct npu_arith npu_quant_arith(const struct npu_graph *graph, const struct npu_op *op,
				 const struct npu_tensor *a, const struct npu_tensor *b);

/* lookup.c: the table of an activation, a QUANTIZE, or one input of a CONCATENATION. */
void npu_lookup_table(const struct npu_op *op, const struct npu_tensor *in,
		      const struct npu_tensor *out, int8_t table[NPU_LOOKUP_BYTES]);
void npu_softmax_table(float scale, float beta, int32_t table[256]);

#endif /* LIBNPU_COMPILER_QUANT_H */
