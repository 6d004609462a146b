/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The device's engines on plain host memory, with no rings or page tables. */
#ifndef SELFTESTS_SIM_H
#define SELFTESTS_SIM_H

#include <stdbool.h>
#include <stdint.h>

#include "compute.h"

struct npu_sim;

struct npu_sim_slot {
	void *data;
	uint32_t size;
	bool writable;
};

struct npu_sim_program {
	const struct npu_task *tasks;
	uint32_t nr_tasks;
	uint32_t sram_bytes;
	const struct npu_sim_slot *slots;
	uint32_t nr_slots;
	/* Room for @nr_tasks records, or NULL. */
	struct npu_task_record *records;
};

struct npu_sim_result {
	uint32_t fault_task;
	uint32_t fault_slot;
	uint64_t fault_address;
	uint64_t counters[NPU_NR_COUNTERS];
};

/* With @portable, the arithmetic uses no vector extension. NULL when out of memory. */
struct npu_sim *npu_sim_create(const struct npu_target *target, bool portable);
void npu_sim_destroy(struct npu_sim *sim);

/* See npu_compute_use(). */
bool npu_sim_use(struct npu_sim *sim, enum npu_kernels kernels);

enum npu_fault npu_sim_run(struct npu_sim *sim, const struct npu_sim_program *program,
			   struct npu_sim_result *result);

#endif /* SELFTESTS_SIM_H */
