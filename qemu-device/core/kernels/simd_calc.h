/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CALC: the functions that scale and add, on contiguous or broadcast runs, and an LSTM's gates. */
#ifndef NPU_CORE_SIMD_CALC_H
#define NPU_CORE_SIMD_CALC_H

#include "simd_arith.h"

SIMD_INLINE vec calc_operand(const struct npu_calc *c, int view, const uint8_t *from,
			     ptrdiff_t step, size_t i)
{
	vec x = step ? vec_load_sized(from + i * step, step) :
		       vec_splat((int32_t)npu_load(from, c->bytes[view]));

	return vec_sub(x, vec_splat(c->zero[view]));
}

/* @a + @b, or with @minus their difference, saturated. */
SIMD_INLINE vec calc_sum(vec a, vec b, bool minus)
{
	vec sum = minus ? vec_sub(a, b) : vec_add(a, b);
	vec wrapped = ((minus ? a ^ b : ~(a ^ b)) & (a ^ sum)) >> 31;

	return (sum & ~wrapped) | (((a >> 31) ^ INT32_MAX) & wrapped);
}

SIMD_INLINE vec calc_function(const struct npu_calc *c, const struct vec_scale *scales, vec a,
			      vec b)
{
	vec negative = a >> 31;

	switch (c->function) {
	case NPU_FUNCTION_SCALE:
		return (vec_scale(a, &scales[NPU_CALC_A]) & ~negative) |
		       (vec_scale(a, &scales[NPU_CALC_B]) & negative);
	case NPU_FUNCTION_MUL:
		return vec_scale((vec)((uvec)a * (uvec)b), &scales[NPU_CALC_OUT]);
	default:
		a = calc_sum(vec_scale((vec)((uvec)a << (c->left & 31)), &scales[NPU_CALC_A]),
			     vec_scale((vec)((uvec)b << (c->left & 31)), &scales[NPU_CALC_B]),
			     c->function != NPU_FUNCTION_ADD);
		if (c->function == NPU_FUNCTION_SQUARED_DIFF)
			a = (vec)((uvec)a * (uvec)a);
		return vec_scale(a, &scales[NPU_CALC_OUT]);
	}
}

SIMD_FN void simd_calc_run(const struct npu_calc *calc, const uint8_t *table,
			   const struct npu_run *run)
{
	const struct npu_calc c = *calc;
	const int b_view = npu_function_inputs(c.function);
	const struct npu_run r = *run;
	struct vec_scale scales[NPU_CALC_VIEWS];

	if (r.out_step != c.bytes[NPU_CALC_OUT] || (r.a_step && r.a_step != c.bytes[NPU_CALC_A]) ||
	    (r.b_step && r.b_step != c.bytes[b_view])) {
		npu_calc_portable(calc, table, run);
		return;
	}
	for (size_t v = 0; v < NPU_CALC_VIEWS; v++)
		scales[v] = vec_scale_signed_init(vec_splat(c.multiplier[v]),
						  vec_splat(c.shift[v]));

	for (size_t i = 0; i < (size_t)r.count; i += LANES) {
		vec x = calc_function(&c, scales, calc_operand(&c, NPU_CALC_A, r.a, r.a_step, i),
				      calc_operand(&c, b_view, r.b, r.b_step, i));

		x = r.out_step == 4 ? vec_add(x, vec_splat(c.zero[NPU_CALC_OUT])) :
				      vec_offset(x, c.zero[NPU_CALC_OUT], c.min, c.max);
		vec_store_sized(r.out + i * r.out_step, x, r.out_step, npu_min(r.count - i, LANES));
	}
}

/* @table is that of gate_table(). */
SIMD_FN void simd_gate_run(const struct npu_calc *calc, const uint8_t *table,
			   const struct npu_run *run)
{
	const int16_t *values = (const int16_t *)table - INT16_MIN;
	const struct npu_calc c = *calc;
	const struct npu_run r = *run;

	for (ptrdiff_t i = 0; i < r.count; i++) {
		int64_t a = npu_load(r.a + i * r.a_step, sizeof(int16_t)) - c.zero[NPU_CALC_A];
		int32_t x = values[npu_saturate(a, 15)] + c.zero[NPU_CALC_OUT];

		npu_store(r.out + i * r.out_step, sizeof(int16_t), npu_clamp(x, c.min, c.max));
	}
}

/* Filled whole at its first use, so that its speed tells nothing of another client's values. */
SIMD_INLINE const uint8_t *gate_table(const struct npu_calc *calc, struct npu_workspace *workspace)
{
	size_t gate = calc->function == NPU_FUNCTION_GATE_SIGMOID ?
			      NPU_SIMD_GATES - 1 :
			      npu_min(calc->left & 31, NPU_SIMD_GATES - 2);

	for (int32_t x = INT16_MIN; !workspace->has_gate[gate] && x <= INT16_MAX; x++)
		workspace->gates[gate][x - INT16_MIN] =
			(int16_t)(gate == NPU_SIMD_GATES - 1 ? npu_fix_sigmoid(x) :
							       npu_fix_tanh(x, (int)gate));
	workspace->has_gate[gate] = true;
	return (const uint8_t *)workspace->gates[gate];
}

SIMD_INLINE bool simd_calc(const struct npu_calc *calc, uint8_t *sram,
			   struct npu_workspace *workspace)
{
	switch (calc->function) {
	case NPU_FUNCTION_ADD:
	case NPU_FUNCTION_SUB:
		/* A sum that is shifted left saturates again, which only the portable kernel does. */
		if (calc->shift[NPU_CALC_OUT] > 0)
			return false;
		break;
	case NPU_FUNCTION_SCALE:
	case NPU_FUNCTION_MUL:
	case NPU_FUNCTION_SQUARED_DIFF:
		break;
	case NPU_FUNCTION_GATE_SIGMOID:
	case NPU_FUNCTION_GATE_TANH:
		if (calc->bytes[NPU_CALC_A] != 2 || calc->bytes[NPU_CALC_OUT] != 2)
			return false;
		npu_calc_walk(calc, sram, gate_table(calc, workspace), simd_gate_run);
		return true;
	default:
		return false;
	}
	npu_calc_walk(calc, sram, NULL, simd_calc_run);
	return true;
}

#endif /* NPU_CORE_SIMD_CALC_H */
