// SPDX-License-Identifier: MIT
/* Functions of one byte, worked out here for all 256 values so that the device can look them up. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "quant.h"

static int32_t apply(int32_t x, struct npu_factor factor)
{
	return npu_scale_signed(x, factor.multiplier, factor.shift);
}

static int32_t saturate16(int64_t x)
{
	return (int32_t)npu_saturate(x, 15);
}

/* @x times the upper half of a multiplier, in 16 bits. */
static int32_t mulhi16(int32_t x, int32_t multiplier)
{
	return saturate16((x * saturate16(((int64_t)multiplier + (1 << 15)) >> 16) + (1 << 14)) >>
			  15);
}

/* x * relu6(x + 3) / 6 in 16-bit fixed point, with the input scaled up by 2^7. */
static int32_t hard_swish(int32_t x, float in_scale, float out_scale)
{
	float fine_scale = in_scale / 128;
	struct npu_factor to_output = npu_quant_factor(fine_scale / out_scale);
	struct npu_factor to_gate = npu_quant_factor(fine_scale / (3.0f / 32768));
	int32_t fine = x * 128, gate;

	/* The gate maps -3..3 to the whole of int16. The last doubling decides saturation. */
	if (to_gate.shift > 0) {
		gate = saturate16(fine * (1LL << (to_gate.shift - 1)));
		gate = saturate16(2LL * mulhi16(gate, to_gate.multiplier));
	} else {
		gate = (int32_t)npu_rshift(mulhi16(fine, to_gate.multiplier), -to_gate.shift);
	}
	gate = (gate + (1 << 15)) >> 1;

	return (int32_t)npu_rshift(gate * mulhi16(fine, to_output.multiplier) / (1 << 15),
				   MAX(-to_output.shift, 0));
}

/* The reference fails on a negative input. */
static double inverse_root(int32_t x, float in_scale, float out_scale)
{
	const int spare_bits = 20;
	struct npu_factor factor = npu_quant_factor(1.0 / (sqrtf(in_scale) * out_scale));
	struct npu_reciprocal root = npu_inverse_root(x);

	factor.shift -= spare_bits;
	if (x <= 0)
		return INFINITY;
	return apply(npu_scale_signed(1, root.multiplier, root.shift + spare_bits), factor);
}

/* The result of @op, less the output's zero point, for an input @x above its zero point. */
static double evaluate(const struct npu_op *op, const struct npu_tensor *in,
		       const struct npu_tensor *out, int32_t x)
{
	float real = in->scale * (float)x, inverse = 1.0f / out->scale;
	float ratio = in->scale * inverse;
	const struct npu_step step = npu_op_step(op);

	switch (op->type) {
	case NPU_OP_LOGISTIC:
		return roundf(1.0f / (1.0f + expf(-real)) * inverse);
	case NPU_OP_TANH:
		return roundf(tanhf(real) * inverse);
	case NPU_OP_GELU:
	case NPU_OP_EXP:
	case NPU_OP_ELU:
		return roundf(npu_step_apply(&step, real, 0) * inverse);
	case NPU_OP_RSQRT:
		return inverse_root(x, in->scale, out->scale);
	case NPU_OP_ABS:
		return apply(abs(x), npu_quant_factor(in->scale / out->scale));
	case NPU_OP_HARD_SWISH:
		return hard_swish(x, in->scale, out->scale);
	case NPU_OP_CONCATENATION:
		return roundf(
			fmaf((float)(x + in->zero_point), ratio, (float)-in->zero_point * ratio));
	case NPU_OP_QUANTIZE:
		return apply(x, npu_quant_factor((double)in->scale / out->scale));
	default:
		if (op->type == NPU_OP_LEAKY_RELU && x < 0)
			return apply(x, npu_quant_factor(in->scale * op->alpha / out->scale));
		return apply(x, npu_quant_factor(in->scale / out->scale));
	}
}

void npu_lookup_table(const struct npu_op *op, const struct npu_tensor *in,
		      const struct npu_tensor *out, int8_t table[NPU_LOOKUP_BYTES])
{
	struct npu_bounds range = npu_quant_unary_bounds(op, out);

	for (int32_t x = INT8_MIN; x <= INT8_MAX; x++) {
		double y = evaluate(op, in, out, x - npu_quant_zero(in)) + range.zero;

		table[x - INT8_MIN] = (int8_t)fmin(fmax(y, range.min), range.max);
	}
}

void npu_softmax_arguments(float scale, float beta, int32_t table[256])
{
	const int fraction_bits = 31 - NPU_LOG_INTEGER_BITS;
	double real = ldexp((double)beta * scale, fraction_bits);
	struct npu_factor factor = npu_quant_factor(fmin(fmax(real, 0), INT32_MAX));
	/* Beyond this distance the argument could pass -31, and the exponential counts as 0. */
	double reach = ldexp(31, fraction_bits - factor.shift);

	for (int32_t distance = 0; distance < 256; distance++)
		table[distance] = distance > reach ? INT32_MIN : apply(-distance, factor);
}

void npu_softmax_table(float scale, float beta, int32_t table[256])
{
	npu_softmax_arguments(scale, beta, table);
	for (int32_t *x = table; x < table + 256; x++)
		*x = *x == INT32_MIN ? 0 : (int32_t)npu_fix_exp(*x, NPU_LOG_INTEGER_BITS, 31);
}
