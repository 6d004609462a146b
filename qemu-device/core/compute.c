// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks a compute task's operands and hands it to a kernel. */
#include <stdlib.h>

#include "compute.h"
#include "kernels.h"

struct npu_compute {
	bool portable;
};

struct npu_compute *npu_compute_create(bool portable)
{
	struct npu_compute *compute = calloc(1, sizeof(*compute));

	if (compute)
		compute->portable = portable;
	return compute;
}

void npu_compute_destroy(struct npu_compute *compute)
{
	free(compute);
}

enum npu_fault npu_compute_run(struct npu_compute *compute, const struct npu_task *task,
			       uint8_t *sram, uint32_t sram_bytes, uint64_t *fault_address)
{
	(void)compute;
	if (!npu_operands_fit(task, sram_bytes, fault_address))
		return NPU_FAULT_SRAM;

	switch (task->opcode) {
	case NPU_OPCODE_CONV ... NPU_OPCODE_ARGMAX:
		npu_window_portable(task, sram);
		break;
	case NPU_OPCODE_FILL ... NPU_OPCODE_MUL:
		npu_elementwise_walk(task, sram, npu_elementwise_portable);
		break;
	case NPU_OPCODE_SOFTMAX:
		npu_softmax_portable(task, sram);
		break;
	case NPU_OPCODE_NEAREST ... NPU_OPCODE_BILINEAR_F32:
		npu_resize_portable(task, sram);
		break;
	default:
		return NPU_FAULT_OPCODE;
	}
	return NPU_FAULT_NONE;
}
