// SPDX-License-Identifier: MIT
/* Functions of one byte, worked out here for all 256 values so that the device can look them up. */
#include <math.h>
#include <sys/param.h>

#include "quant.h"

/* The product of two fractions of 2^31, to nearest. */
static int32_t mulhi(int32_t a, int32_t b)
{
	return (int32_t)MIN(((int64_t)a * b + (1 << 30)) >> 31, INT32_MAX);
}

/* @x / 2^@n to nearest, ties away from zero. */
static int32_t rshift(int32_t x, int n)
{
	return n ? (int32_t)(((int64_t)x + (1LL << (n - 1)) - (x < 0)) >> n) : x;
}

static int32_t apply(int32_t x, struct npu_factor factor)
{
	x = (int32_t)((uint32_t)x << MAX(factor.shift, 0));
	return rshift(mulhi(x, factor.multiplier), MAX(-factor.shift, 0));
}

static int32_t saturate16(int64_t x)
{
	return (int32_t)MIN(MAX(x, INT16_MIN), INT16_MAX);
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
		gate = rshift(mulhi16(fine, to_gate.multiplier), -to_gate.shift);
	}
	gate = (gate + (1 << 15)) >> 1;

	return rshift(gate * mulhi16(fine, to_output.multiplier) / (1 << 15),
		      MAX(-to_output.shift, 0));
}

/* The result of @op, less the output's zero point, for an input @x above its zero point. */
static double evaluate(const struct npu_op *op, const struct npu_tensor *in,
		       const struct npu_tensor *out, int32_t x)
{
	float real = in->scale * (float)x, inverse = 1.0f / out->scale;
	float ratio = in->scale * inverse;

	switch (op->type) {
	case NPU_OP_LOGISTIC:
		return roundf(1.0f / (1.0f + expf(-real)) * inverse);
	case NPU_OP_TANH:
		return roundf(tanhf(real) * inverse);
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
	enum npu_activation activation = NPU_ACTIVATION_NONE;
	struct npu_requant range;

	if (op->type == NPU_OP_RELU)
		activation = NPU_ACTIVATION_RELU;
	else if (op->type == NPU_OP_RELU6)
		activation = NPU_ACTIVATION_RELU6;
	range = npu_quant_output(out, activation, (struct npu_factor){ 0 });

	for (int32_t x = INT8_MIN; x <= INT8_MAX; x++) {
		double y = evaluate(op, in, out, x - npu_quant_zero(in)) + range.zero;

		table[x - INT8_MIN] = (int8_t)fmin(fmax(y, range.min), range.max);
	}
}

/* The argument of the exponential has this many bits of fraction. */
#define EXP_FRACTION_BITS 26

static int32_t fraction(double real)
{
	return (int32_t)llround(ldexp(real, 31));
}

/*
 * exp(@x) as a fraction of 2^31, for x < 0. A Taylor series around -1/8 covers
 * the last quarter; each further bit of x multiplies by a constant.
 */
static int32_t exp_negative(int32_t x)
{
	const int32_t quarter = 1 << (EXP_FRACTION_BITS - 2), centre = fraction(exp(-0.125));
	int32_t near = (x & (quarter - 1)) - quarter, quarters = (near - x) / quarter;
	int32_t t = near * (1 << (31 - EXP_FRACTION_BITS)) + fraction(0.125);
	int32_t t2 = mulhi(t, t), t3 = mulhi(t2, t), t4 = mulhi(t2, t2);
	int32_t series = t + rshift(mulhi(rshift(t4, 2) + t3, fraction(1.0 / 3)) + t2, 1);
	int32_t result = centre + mulhi(centre, series);

	for (int bit = 0; quarters >> bit; bit++)
		if (quarters >> bit & 1)
			result = mulhi(result, fraction(exp(-ldexp(0.25, bit))));
	return result;
}

void npu_softmax_table(float scale, float beta, int32_t table[256])
{
	double real = ldexp((double)beta * scale, EXP_FRACTION_BITS);
	struct npu_factor factor = npu_quant_factor(fmin(fmax(real, 0), INT32_MAX));
	/* Beyond this distance the argument could pass -31, and the result counts as 0. */
	double reach = ldexp(31, EXP_FRACTION_BITS - factor.shift);

	for (int32_t distance = 0; distance < 256; distance++) {
		int32_t x = apply(-distance, factor);

		if (distance > reach)
			table[distance] = 0;
		else
			table[distance] = x ? exp_negative(x) : INT32_MAX;
	}
}
