// SPDX-License-Identifier: MIT
/* Multipliers, shifts and output ranges. */
#include <math.h>
#include <sys/param.h>

#include "quant.h"

struct npu_factor npu_quant_factor(double real)
{
	const int64_t one = 1LL << 31;
	int64_t multiplier;
	int shift;

	/* Finite scales can still overflow a product that is taken in float. */
	if (!isfinite(real))
		return (struct npu_factor){ INT32_MAX, NPU_MAX_SHIFT };

	multiplier = llround(frexp(real, &shift) * (double)one);
	if (multiplier == one) {
		multiplier /= 2;
		shift++;
	}
	if (shift < -NPU_MAX_SHIFT)
		return (struct npu_factor){ 0, 0 };
	return (struct npu_factor){ (int32_t)multiplier, MIN(shift, NPU_MAX_SHIFT) };
}

static int32_t quantize(const struct npu_tensor *tensor, float real)
{
	struct npu_bounds all = npu_bounds_of(npu_type_size(tensor->type));

	return (int32_t)fmin(fmax((double)roundf(real / tensor->scale) + npu_quant_zero(tensor),
				  all.min),
			     all.max);
}

struct npu_bounds npu_quant_bounds(const struct npu_tensor *out, enum npu_activation activation)
{
	static const float ranges[][2] = {
		[NPU_ACTIVATION_NONE] = { -INFINITY, INFINITY },
		[NPU_ACTIVATION_RELU] = { 0, INFINITY },
		[NPU_ACTIVATION_RELU_N1_TO_1] = { -1, 1 },
		[NPU_ACTIVATION_RELU6] = { 0, 6 },
	};

	return (struct npu_bounds){ npu_quant_zero(out), quantize(out, ranges[activation][0]),
				    quantize(out, ranges[activation][1]) };
}

struct npu_bounds npu_quant_unary_bounds(const struct npu_op *op, const struct npu_tensor *out)
{
	switch (op->type) {
	case NPU_OP_RELU:
		return npu_quant_bounds(out, NPU_ACTIVATION_RELU);
	case NPU_OP_RELU6:
		return npu_quant_bounds(out, NPU_ACTIVATION_RELU6);
	case NPU_OP_RELU_N1_TO_1:
		return npu_quant_bounds(out, NPU_ACTIVATION_RELU_N1_TO_1);
	case NPU_OP_RELU_0_TO_1:
		return (struct npu_bounds){ npu_quant_zero(out), quantize(out, 0),
					    quantize(out, 1) };
	default:
		return npu_quant_bounds(out, op->activation);
	}
}

struct npu_requant npu_quant_output(const struct npu_tensor *out, enum npu_activation activation,
				    struct npu_factor factor)
{
	struct npu_bounds bounds = npu_quant_bounds(out, activation);

	return (struct npu_requant){ factor.multiplier, (int8_t)factor.shift, (int8_t)bounds.zero,
				     (int8_t)bounds.min, (int8_t)bounds.max };
}

/* The factor from the accumulator of an output channel to the output. */
struct npu_factor npu_quant_channel(const struct npu_graph *graph, const struct npu_op *op,
				    uint32_t channel)
{
	const struct npu_tensor *in = &graph->tensors[op->inputs[0]];
	bool matmul = op->type == NPU_OP_BATCH_MATMUL;
	const struct npu_tensor *weights = &graph->tensors[matmul ? op->inputs[1] : op->weights];
	bool per_tensor = in->type == NPU_TYPE_UINT8 || matmul ||
			  (op->type == NPU_OP_FULLY_CONNECTED && weights->nr_scales == 1);
	double product = per_tensor ? (double)(in->scale * weights->scale) :
				      (double)in->scale * npu_tensor_scale(weights, channel);

	return npu_quant_factor(product / graph->tensors[op->output].scale);
}

/* The factor from a sum of @count inputs to their mean. The division truncates. */
struct npu_factor npu_quant_mean(const struct npu_tensor *in, const struct npu_tensor *out,
				 uint32_t count)
{
	struct npu_factor factor = npu_quant_factor((double)in->scale / out->scale);
	int headroom = MIN(31 - __builtin_clz(count), NPU_MAX_SHIFT + factor.shift);

	factor.multiplier = (int32_t)(((int64_t)factor.multiplier << headroom) / count);
	factor.shift -= headroom;
	return factor;
}

struct npu_arith npu_quant_arith(const struct npu_graph *graph, const struct npu_op *op,
				 const struct npu_tensor *a, const struct npu_tensor *b)
{
	const struct npu_tensor *out = &graph->tensors[op->output];
	double common = 2.0 * fmaxf(a->scale, b->scale);
	struct npu_factor a_factor = npu_quant_factor(a->scale / common);
	struct npu_factor b_factor = npu_quant_factor(b->scale / common);
	double real = op->type == NPU_OP_MUL ? (double)(a->scale * b->scale / out->scale) :
					       common / ldexp(out->scale, NPU_ADD_SHIFT);

	return (struct npu_arith){
		.a_multiplier = a_factor.multiplier,
		.b_multiplier = b_factor.multiplier,
		.a_shift = (int8_t)a_factor.shift,
		.b_shift = (int8_t)b_factor.shift,
		.a_zero = npu_quant_zero8(a),
		.b_zero = npu_quant_zero8(b),
		.out = npu_quant_output(out, op->activation, npu_quant_factor(real)),
	};
}
