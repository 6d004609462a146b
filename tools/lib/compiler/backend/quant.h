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
static inline int32_t npu_quant_zero(const struct npu_tensor *tensor)
{
	return tensor->zero_point - npu_quant_offset(tensor);
}

/* The same, of an 8-bit tensor. */
static inline int8_t npu_quant_zero8(const struct npu_tensor *tensor)
{
	return (int8_t)npu_quant_zero(tensor);
}

/* The bias of a channel. @bias may be NPU_NO_TENSOR. */
static inline int64_t npu_quant_bias(const struct npu_graph *graph, int32_t bias, uint32_t channel)
{
	return bias == NPU_NO_TENSOR ? 0 : npu_tensor_int(&graph->tensors[bias], channel);
}

/* The zero point and the range of a result, as the device sees them. */
struct npu_bounds {
	int32_t zero;
	int32_t min;
	int32_t max;
};

/* All that @bytes can hold. */
static inline struct npu_bounds npu_bounds_of(uint32_t bytes)
{
	int32_t max = INT32_MAX >> (32 - 8 * bytes);

	return (struct npu_bounds){ 0, -max - 1, max };
}

/* quant.c */
struct npu_factor npu_quant_factor(double real);
struct npu_bounds npu_quant_bounds(const struct npu_tensor *out, enum npu_activation activation);
/* The bounds of a unary operator, which may be an activation itself. */
struct npu_bounds npu_quant_unary_bounds(const struct npu_op *op, const struct npu_tensor *out);
struct npu_requant npu_quant_output(const struct npu_tensor *out, enum npu_activation activation,
				    struct npu_factor factor);
struct npu_factor npu_quant_channel(const struct npu_graph *graph, const struct npu_op *op,
				    uint32_t channel);
struct npu_factor npu_quant_mean(const struct npu_tensor *in, const struct npu_tensor *out,
				 uint32_t count);
/* ADD, SUB or MUL @op on @a and @b, which are its inputs in either order. */
struct npu_arith npu_quant_arith(const struct npu_graph *graph, const struct npu_op *op,
				 const struct npu_tensor *a, const struct npu_tensor *b);

/* @function with no zero points, factors of one, and the bounds of int16. */
struct npu_calc npu_calc_plain(enum npu_function function);
void npu_calc_set_factor(struct npu_calc *calc, int view, struct npu_factor factor);
void npu_calc_set_bounds(struct npu_calc *calc, struct npu_bounds bounds);
/* A unary or binary operator, or a QUANTIZE. Its function may need a table. */
struct npu_calc npu_quant_calc(const struct npu_graph *graph, const struct npu_op *op);

/* curves.c: the tables of functions of int16. */
#define NPU_CURVE_POINTS 513
void npu_sigmoid_points(uint16_t table[256]);
void npu_curve_points(enum npu_op_type function, const struct npu_tensor *in, float out_scale,
		      int16_t table[NPU_CURVE_POINTS]);
/* exp(x) from -NPU_EXP_REACH to 0, or the @reciprocal 1 / (1 + x) from 0 to 1. */
#define NPU_EXP_REACH 10.0
void npu_softmax_points(bool reciprocal, int16_t table[NPU_CURVE_POINTS]);

/* lookup.c: the table of an activation, a QUANTIZE, or one input of a CONCATENATION. */
void npu_lookup_table(const struct npu_op *op, const struct npu_tensor *in,
		      const struct npu_tensor *out, int8_t table[NPU_LOOKUP_BYTES]);
/* For each distance below a row's maximum: its exponential, and the argument of that. */
void npu_softmax_table(float scale, float beta, int32_t table[256]);
void npu_softmax_arguments(float scale, float beta, int32_t table[256]);

#endif /* LIBNPU_COMPILER_QUANT_H */
