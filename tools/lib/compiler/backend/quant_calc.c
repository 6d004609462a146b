// SPDX-License-Identifier: MIT
/* The parameters of CALC for each elementwise operator. quant.h says why float and double matter. */
#include <math.h>
#include <sys/param.h>

#include "quant.h"

/* How far a term of a sum moves left, to keep its fraction. */
#define WIDE_SUM_SHIFT	   15
#define SQUARED_DIFF_SHIFT 7

struct npu_calc npu_calc_plain(enum npu_function function)
{
	return (struct npu_calc){
		.multiplier = { NPU_MULTIPLIER_ONE, NPU_MULTIPLIER_ONE, NPU_MULTIPLIER_ONE },
		.min = INT16_MIN,
		.max = INT16_MAX,
		.function = function,
	};
}

void npu_calc_set_factor(struct npu_calc *calc, int view, struct npu_factor factor)
{
	calc->multiplier[view] = factor.multiplier;
	calc->shift[view] = (int8_t)factor.shift;
}

void npu_calc_set_bounds(struct npu_calc *calc, struct npu_bounds bounds)
{
	calc->zero[NPU_CALC_OUT] = (int16_t)bounds.zero;
	calc->min = (int16_t)MAX(bounds.min, INT16_MIN);
	calc->max = (int16_t)MIN(bounds.max, INT16_MAX);
}

static void set_real(struct npu_calc *calc, int view, double real)
{
	npu_calc_set_factor(calc, view, npu_quant_factor(real));
}

/* Of int16 whose scales are powers of two: one term is at the output's, and the other is finer. */
static bool sum_by_shifts(struct npu_calc *calc, const struct npu_tensor *const *t)
{
	int32_t log2[NPU_CALC_VIEWS];

	for (int i = 0; i < NPU_CALC_VIEWS; i++)
		if (!npu_scale_log2(t[i]->scale, &log2[i]))
			return false;
	if (MAX(log2[NPU_CALC_A], log2[NPU_CALC_B]) != log2[NPU_CALC_OUT])
		return false;
	for (int i = NPU_CALC_A; i <= NPU_CALC_B; i++)
		calc->shift[i] = (int8_t)MAX(log2[i] - log2[NPU_CALC_OUT], -NPU_MAX_SHIFT);
	return true;
}

static void set_sum(struct npu_calc *calc, const struct npu_op *op,
		    const struct npu_tensor *const *t)
{
	double common = 2.0 * fmaxf(t[NPU_CALC_A]->scale, t[NPU_CALC_B]->scale);
	bool squared = op->type == NPU_OP_SQUARED_DIFFERENCE, wide = t[0]->type == NPU_TYPE_INT16;

	if (wide && op->broadcast.shifts_only && sum_by_shifts(calc, t))
		return;
	calc->left = squared ? SQUARED_DIFF_SHIFT : wide ? WIDE_SUM_SHIFT : NPU_ADD_SHIFT;
	set_real(calc, NPU_CALC_A, t[NPU_CALC_A]->scale / common);
	set_real(calc, NPU_CALC_B, t[NPU_CALC_B]->scale / common);
	set_real(calc, NPU_CALC_OUT,
		 (squared ? common * common : common) / ldexp(t[0]->scale, calc->left << squared));
}

/* The table's steps are 1/24, and the function takes them in units of 1 / (3 * 2^12). */
static void set_sigmoid(struct npu_calc *calc, float scale)
{
	double multiplier = scale * 4096.0 * 3;
	int32_t log2;

	calc->zero[NPU_CALC_A] = 0;
	if (npu_scale_log2(scale, &log2) &&
	    (log2 == -12 || (log2 == -11 && calc->function == NPU_FUNCTION_TANH))) {
		calc->multiplier[NPU_CALC_A] = 3 << (log2 + 12);
		return;
	}
	while (ldexp(multiplier, calc->left) <= 32767 / 2.0 && calc->left <= 30)
		calc->left++;
	calc->multiplier[NPU_CALC_A] = (int32_t)fmin(ldexp(multiplier, calc->left), INT32_MAX);
}

static enum npu_function function_of(const struct npu_op *op, const struct npu_tensor *in)
{
	static const uint8_t functions[NPU_NR_OP_TYPES] = {
		[NPU_OP_ADD] = NPU_FUNCTION_ADD,
		[NPU_OP_SUB] = NPU_FUNCTION_SUB,
		[NPU_OP_SQUARED_DIFFERENCE] = NPU_FUNCTION_SQUARED_DIFF,
		[NPU_OP_MUL] = NPU_FUNCTION_MUL,
		[NPU_OP_MAXIMUM] = NPU_FUNCTION_MAX,
		[NPU_OP_MINIMUM] = NPU_FUNCTION_MIN,
		[NPU_OP_PRELU] = NPU_FUNCTION_PRELU,
		[NPU_OP_ABS] = NPU_FUNCTION_ABS,
		[NPU_OP_LOGISTIC] = NPU_FUNCTION_SIGMOID,
		[NPU_OP_TANH] = NPU_FUNCTION_TANH,
		[NPU_OP_EXP] = NPU_FUNCTION_CURVE,
		[NPU_OP_RSQRT] = NPU_FUNCTION_CURVE,
	};

	return in->type == NPU_TYPE_FLOAT32 ? NPU_FUNCTION_FROM_FLOAT : functions[op->type];
}

struct npu_calc npu_quant_calc(const struct npu_graph *graph, const struct npu_op *op)
{
	const struct npu_tensor *out = &graph->tensors[op->output],
				*a = &graph->tensors[op->inputs[0]];
	const struct npu_tensor *b = &graph->tensors[op->inputs[op->nr_inputs - 1]];
	struct npu_calc calc = npu_calc_plain(function_of(op, a));
	double ratio = op->type == NPU_OP_QUANTIZE ? (double)a->scale / out->scale :
						     a->scale / out->scale;

	npu_calc_set_bounds(&calc, npu_quant_unary_bounds(op, out));
	calc.zero[NPU_CALC_A] = (int16_t)npu_quant_zero(a);
	calc.zero[NPU_CALC_B] = (int16_t)npu_quant_zero(b);
	switch (calc.function) {
	case NPU_FUNCTION_ADD ... NPU_FUNCTION_SQUARED_DIFF:
		set_sum(&calc, op, (const struct npu_tensor *[]){ out, a, b });
		break;
	case NPU_FUNCTION_MUL:
		set_real(&calc, NPU_CALC_OUT, a->scale * b->scale / out->scale);
		break;
	case NPU_FUNCTION_MAX:
	case NPU_FUNCTION_MIN:
	case NPU_FUNCTION_CURVE:
		memset(calc.zero, 0, sizeof(calc.zero));
		break;
	case NPU_FUNCTION_SIGMOID:
	case NPU_FUNCTION_TANH:
		set_sigmoid(&calc, a->scale);
		break;
	case NPU_FUNCTION_FROM_FLOAT:
		calc.zero[NPU_CALC_A] = 0;
		memcpy(&calc.multiplier[NPU_CALC_A], &out->scale, sizeof(out->scale));
		break;
	default:
		set_real(&calc, NPU_CALC_A, ratio);
		if (op->type == NPU_OP_PRELU || op->type == NPU_OP_LEAKY_RELU)
			ratio = a->scale * (op->nr_inputs > 1 ? b->scale : op->alpha) / out->scale;
		set_real(&calc, NPU_CALC_B, ratio);
		break;
	}
	return calc;
}
