// SPDX-License-Identifier: MIT
/* Functions of int16, as points between which the device interpolates. */
#include <math.h>

#include "quant.h"

#define STEPS (NPU_CURVE_POINTS - 1)

/*
 * The reference's points lie up to 2 above the logistic function's, rounded down, by no rule. This
 * has a digit for each.
 */
static const char sigmoid_excess[] =
	"0110101011111111111111111111221112121111111211111111111111111111"
	"1011101011111111111110111100011001111101000110111011101100010011"
	"0101001100011010111110111100110010000001010001000110101001110000"
	"0111001101101010101001011011001100110001100001110000011111000001";

void npu_sigmoid_points(uint16_t table[256])
{
	for (int i = 0; i < 256; i++)
		table[i] = (uint16_t)(65536 / (1 + exp(-i / 24.0))) + sigmoid_excess[i] - '0';
}

/* A point, moved by half of what interpolation towards the next gets wrong in the @middle. */
static int16_t balance(double point, double sum, double middle)
{
	point -= round((round(sum / 2) - round(middle)) / 2);
	return (int16_t)fmin(fmax(point, INT16_MIN), INT16_MAX);
}

static float evaluate(enum npu_op_type function, float x, float top)
{
	const struct npu_step step = { function };

	return function == NPU_OP_RSQRT && x <= 0 ? top : npu_step_apply(&step, x, 0);
}

void npu_curve_points(enum npu_op_type function, const struct npu_tensor *in, float out_scale,
		      int16_t table[NPU_CURVE_POINTS])
{
	float low = in->scale * (float)(INT16_MIN - in->zero_point);
	float high = in->scale * (float)(INT16_MAX - in->zero_point), step = (high - low) / STEPS;
	float top = out_scale * INT16_MAX, inverse = 65536 / (top - out_scale * INT16_MIN);

	for (int i = 0; i < STEPS; i++) {
		float x = fmaf((float)i, step, low), next = fmaf((float)(i + 1), step, low);
		float point = roundf(evaluate(function, x, top) * inverse);

		table[i] = balance(point, fmaf(evaluate(function, next, top), inverse, point),
				   evaluate(function, x + step / 2, top) * inverse);
	}
	table[STEPS] = balance(roundf(evaluate(function, high, top) * inverse), 0, 0);
}

/* In units of 2^-15, @at steps into its range. */
static double softmax_curve(bool reciprocal, double at)
{
	return 32768 * (reciprocal ? 1 / (1 + at / STEPS) : exp((at / STEPS - 1) * NPU_EXP_REACH));
}

void npu_softmax_points(bool reciprocal, int16_t table[NPU_CURVE_POINTS])
{
	for (int i = 0; i < STEPS; i++) {
		double point = round(softmax_curve(reciprocal, i));

		table[i] = balance(point, point + softmax_curve(reciprocal, i + 1),
				   softmax_curve(reciprocal, i + 0.5));
	}
	table[STEPS] = balance(round(softmax_curve(reciprocal, STEPS)), 0, 0);
}
