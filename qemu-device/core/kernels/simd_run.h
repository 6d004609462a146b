/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Brings in all the vector kernels for one instruction set, and chooses among them. */
#ifndef NPU_CORE_SIMD_RUN_H
#define NPU_CORE_SIMD_RUN_H

#include "simd_calc.h"
#include "simd_conv.h"
#include "simd_dense.h"
#include "simd_depthwise.h"
#include "simd_elementwise.h"
#include "simd_pool.h"
#include "simd_typed.h"

_Static_assert(sizeof(vec) <= NPU_SRAM_SLACK, "loads stay inside the allocation");

SIMD_INLINE bool simd_run(const struct npu_task *task, uint8_t *sram,
			  struct npu_workspace *workspace)
{
	if ((task->flags & NPU_TASK_TYPED) && task->opcode == NPU_OPCODE_CONV)
		return simd_typed_conv(task, sram, workspace);
	if (task->flags & NPU_TASK_TYPED)
		return task->opcode == NPU_OPCODE_DEPTHWISE && simd_typed_depthwise(task, sram);
	switch (task->opcode) {
	case NPU_OPCODE_CONV:
		return simd_dense(task, sram, workspace) || simd_conv(task, sram, workspace);
	case NPU_OPCODE_DEPTHWISE:
		return simd_depthwise(task, sram, workspace);
	case NPU_OPCODE_POOL_MAX ... NPU_OPCODE_POOL_SUM:
		simd_pool(task, sram);
		return true;
	case NPU_OPCODE_ADD ... NPU_OPCODE_MUL:
		npu_elementwise_walk(task, sram, simd_binary_run);
		return true;
	case NPU_OPCODE_CALC:
		return simd_calc(&task->calc, sram, workspace);
	default:
		return false;
	}
}

#endif /* NPU_CORE_SIMD_RUN_H */
