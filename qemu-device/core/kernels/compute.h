/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The arithmetic of the MAC array and the vector engine. */
#ifndef NPU_CORE_COMPUTE_H
#define NPU_CORE_COMPUTE_H

#include <stdbool.h>
#include <stdint.h>

#include "npu_isa.h"

/* The SRAM allocation has this many spare bytes at its end, for wide loads. */
#define NPU_SRAM_SLACK 64

/* A host that has one of these has those before it. All give the same bytes. */
enum npu_kernels {
	NPU_KERNELS_PORTABLE,
	NPU_KERNELS_AVX2,
	NPU_KERNELS_AVX512,
	NPU_NR_KERNELS
};

enum npu_kernels npu_kernels_best(void);
const char *npu_kernels_name(enum npu_kernels kernels);

/* The kernels that suit this host, and their working memory. */
struct npu_compute;

/* With @portable, uses no vector extension. Returns NULL when out of memory. */
struct npu_compute *npu_compute_create(bool portable);
void npu_compute_destroy(struct npu_compute *compute);

/* Use @kernels from now on. Returns false, changing nothing, if the host lacks them. */
bool npu_compute_use(struct npu_compute *compute, enum npu_kernels kernels);

/*
 * Run a MAC or vector task that npu_task_cost() accepted. If an operand reaches
 * outside the first @sram_bytes of @sram, nothing is written, and the result is
 * NPU_FAULT_SRAM with the offending address in @fault_address.
 */
enum npu_fault npu_compute_run(struct npu_compute *compute, const struct npu_task *task,
			       uint8_t *sram, uint32_t sram_bytes, uint64_t *fault_address);

#endif /* NPU_CORE_COMPUTE_H */
