// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <string.h>

#include "machine.h"
#include "sim.h"

struct npu_sim {
	struct npu_machine machine;
};

/* A virtual address is a host pointer; the machine keeps tasks within their slots. */
static enum npu_fault host_access(void *opaque, uint64_t *address, void *data, size_t size,
				  bool write)
{
	void *host = (void *)(uintptr_t)*address;

	memcpy(write ? host : data, write ? data : host, size);
	return NPU_FAULT_NONE;
}

struct npu_sim *npu_sim_create(const struct npu_target *target, bool portable)
{
	struct npu_sim *sim = malloc(sizeof(*sim));

	if (sim && !npu_machine_init(&sim->machine, target, portable, host_access, NULL)) {
		free(sim);
		return NULL;
	}
	return sim;
}

void npu_sim_destroy(struct npu_sim *sim)
{
	if (sim)
		npu_machine_fini(&sim->machine);
	free(sim);
}

enum npu_fault npu_sim_run(struct npu_sim *sim, const struct npu_sim_program *program,
			   struct npu_sim_result *result)
{
	struct npu_machine *m = &sim->machine;
	const struct npu_program loaded = {
		.tasks = (uintptr_t)program->tasks,
		.records = (uintptr_t)program->records,
		.write_records = program->records ? m->access : NULL,
		.nr_tasks = program->nr_tasks,
		.sram_bytes = program->sram_bytes,
		.nr_slots = program->nr_slots,
	};

	if (npu_machine_load(m, &loaded)) {
		for (uint32_t i = 0; i < program->nr_slots; i++) {
			m->slots[i] = (struct npu_hw_slot){
				.address = htole64((uintptr_t)program->slots[i].data),
				.size = htole32(program->slots[i].size),
				.flags = htole32(program->slots[i].writable ? NPU_HW_SLOT_WRITE :
									      0),
			};
		}
		npu_machine_begin(m);
		while (m->has_task)
			npu_machine_step(m);
		npu_machine_drain(m);
	}

	result->fault_task = m->fault.task;
	result->fault_slot = m->fault.slot;
	result->fault_address = m->fault.address;
	memcpy(result->counters, m->seq.counters, sizeof(result->counters));
	return m->fault.code;
}

bool npu_sim_use(struct npu_sim *sim, enum npu_kernels kernels)
{
	return npu_compute_use(sim->machine.compute, kernels);
}
