// SPDX-License-Identifier: GPL-2.0-or-later
/* CALC in portable C. */
#include "kernels.h"

#define INNER (NPU_VIEW_DIMS - 1)

/* Inlined for each @function, so that the choice is made once for a run. */
static inline __attribute__((always_inline)) void run_function(struct npu_calc c,
							       enum npu_function function,
							       const uint8_t *table,
							       struct npu_run r)
{
	c.function = function;
	for (ptrdiff_t i = 0; i < r.count; i++) {
		int64_t a = npu_load(r.a + i * r.a_step, c.bytes[NPU_CALC_A]), b = 0;

		if (npu_function_inputs(function) > 1)
			b = npu_load(r.b + i * r.b_step, c.bytes[NPU_CALC_B]);
		npu_store(r.out + i * r.out_step, c.bytes[NPU_CALC_OUT], npu_calc(&c, table, a, b));
	}
}

#define RUN_FUNCTION(NAME, inputs, table_bytes)                        \
	case NPU_FUNCTION_##NAME:                                      \
		run_function(*calc, NPU_FUNCTION_##NAME, table, *run); \
		break;

void __attribute__((flatten)) npu_calc_portable(const struct npu_calc *calc, const uint8_t *table,
						const struct npu_run *run)
{
	switch (calc->function) {
		NPU_FUNCTIONS(RUN_FUNCTION)
	default:
		break;
	}
}

void npu_calc_walk(const struct npu_calc *calc, uint8_t *sram, const uint8_t *table,
		   npu_calc_fn *fn)
{
	const struct npu_view *out = &calc->views[NPU_CALC_OUT], *a = &calc->views[NPU_CALC_A];
	const struct npu_view *b = &calc->views[npu_function_inputs(calc->function)];
	struct npu_run run = {
		.out_step = out->stride[INNER],
		.a_step = a->stride[INNER],
		.b_step = b->stride[INNER],
		.count = calc->size[INNER],
	};

	for (uint32_t i = 0; i < calc->size[0]; i++) {
		for (uint32_t j = 0; j < calc->size[1]; j++) {
			for (uint32_t k = 0; k < calc->size[2]; k++) {
				run.out = sram + npu_run_address(out, i, j, k);
				run.a = sram + npu_run_address(a, i, j, k);
				run.b = sram + npu_run_address(b, i, j, k);
				fn(calc, table, &run);
			}
		}
	}
}
