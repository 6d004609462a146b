// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks a compute task's operands and hands it to the best kernel that takes it. */
#include <stdlib.h>
#include <string.h>

#include "compute.h"
#include "simd.h"

struct npu_compute {
	enum npu_kernels kernels;
	struct npu_workspace *workspace;
};

enum npu_kernels npu_kernels_best(void)
{
#ifdef __x86_64__
	if (npu_avx512_usable())
		return NPU_KERNELS_AVX512;
	if (npu_avx2_usable())
		return NPU_KERNELS_AVX2;
#endif
	return NPU_KERNELS_PORTABLE;
}

const char *npu_kernels_name(enum npu_kernels kernels)
{
	static const char *const names[] = {
		[NPU_KERNELS_PORTABLE] = "portable",
		[NPU_KERNELS_AVX2] = "avx2",
		[NPU_KERNELS_AVX512] = "avx512",
	};

	return names[kernels];
}

struct npu_compute *npu_compute_create(bool portable)
{
	struct npu_compute *compute = malloc(sizeof(*compute));

	if (!compute)
		return NULL;
	compute->kernels = portable ? NPU_KERNELS_PORTABLE : npu_kernels_best();
	compute->workspace = aligned_alloc(NPU_SIMD_MAX_BYTES, sizeof(*compute->workspace));
	if (!compute->workspace) {
		free(compute);
		return NULL;
	}
	memset(compute->workspace, 0, offsetof(struct npu_workspace, gates));
	return compute;
}

void npu_compute_destroy(struct npu_compute *compute)
{
	if (compute)
		free(compute->workspace);
	free(compute);
}

bool npu_compute_use(struct npu_compute *compute, enum npu_kernels kernels)
{
	if (kernels > npu_kernels_best())
		return false;
	compute->kernels = kernels;
	return true;
}

static bool run_simd(struct npu_compute *compute, const struct npu_task *task, uint8_t *sram)
{
#ifdef __x86_64__
	if (compute->kernels >= NPU_KERNELS_AVX512 &&
	    npu_avx512_run(task, sram, compute->workspace))
		return true;
	if (compute->kernels >= NPU_KERNELS_AVX2)
		return npu_avx2_run(task, sram, compute->workspace);
#endif
	return false;
}

enum npu_fault npu_compute_run(struct npu_compute *compute, const struct npu_task *task,
			       uint8_t *sram, uint32_t sram_bytes, uint64_t *fault_address)
{
	if (!npu_operands_fit(task, sram_bytes, fault_address))
		return NPU_FAULT_SRAM;
	if (run_simd(compute, task, sram))
		return NPU_FAULT_NONE;

	switch (task->opcode) {
	case NPU_OPCODE_CONV ... NPU_OPCODE_ARGMAX:
		if (task->flags & NPU_TASK_TYPED)
			npu_typed_portable(task, sram);
		else
			npu_window_portable(task, sram);
		break;
	case NPU_OPCODE_CALC:
		npu_calc_walk(&task->calc, sram,
			      npu_function_table_bytes(task->calc.function) ?
				      sram + task->calc.table :
				      NULL,
			      npu_calc_portable);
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
