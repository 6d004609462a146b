/* SPDX-License-Identifier: GPL-2.0-or-later */
/* ADD, SUB and MUL, where the output is contiguous and each input is contiguous or broadcast. */
#ifndef NPU_CORE_SIMD_ELEMENTWISE_H
#define NPU_CORE_SIMD_ELEMENTWISE_H

#include "simd_arith.h"

SIMD_INLINE vec run_operand(const uint8_t *from, ptrdiff_t step, size_t i)
{
	return step ? vec_load_bytes(from + i) : vec_splat((int8_t)*from);
}

SIMD_FN void simd_binary_run(const struct npu_task *task, const uint8_t *sram,
			     const struct npu_run *run)
{
	const enum npu_opcode opcode = task->opcode;
	const struct npu_run r = *run;
	const size_t count = r.count;
	struct vec_arith arith;

	if (r.out_step != 1 || (size_t)r.a_step > 1 || (size_t)r.b_step > 1) {
		npu_elementwise_portable(task, sram, run);
		return;
	}
	vec_arith_init(&arith, &task->elementwise.arith);
	for (size_t i = 0; i < count; i += LANES) {
		vec a = run_operand(r.a, r.a_step, i), b = run_operand(r.b, r.b_step, i);

		vec_store_bytes(r.out + i, vec_binary(opcode, a, b, &arith),
				npu_min(count - i, LANES));
	}
}

#endif /* NPU_CORE_SIMD_ELEMENTWISE_H */
