/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The SRAM and the three engines, running one program a task at a time.
 *
 * The machine knows virtual addresses only. The device puts page tables behind
 * them, and the simulator the host's own memory.
 */
#ifndef NPU_CORE_MACHINE_H
#define NPU_CORE_MACHINE_H

#include "byte_order.h"
#include "compute.h"
#include "npu_regs.h"
#include "npu_sequencer.h"

/* On a fault, @address is left at the byte that could not be reached. */
typedef enum npu_fault npu_access_fn(void *opaque, uint64_t *address, void *data, size_t size,
				     bool write);

struct npu_program {
	uint64_t tasks;
	uint64_t records;
	npu_access_fn *write_records; /* NULL if none are wanted */
	uint32_t nr_tasks;
	uint32_t sram_bytes;
	uint32_t nr_slots;
};

struct npu_fault_report {
	enum npu_fault code;
	uint32_t task;
	uint32_t slot;
	uint64_t address;
};

struct npu_machine {
	struct npu_target target;
	struct npu_compute *compute;
	uint8_t *sram;
	npu_access_fn *access;
	void *opaque;

	struct npu_program program;
	struct npu_sequencer seq;
	/* The first fault, which ends the program. */
	struct npu_fault_report fault;

	/* The next task, fetched and checked, and the cycle at which it starts. */
	bool has_task;
	struct npu_task task;
	struct npu_task_cost cost;
	uint64_t start;

	/* The caller fills these in once npu_machine_load() has accepted their number. */
	struct npu_hw_slot slots[NPU_MAX_SLOTS];
};

/* Returns false when out of memory. */
bool npu_machine_init(struct npu_machine *m, const struct npu_target *target, bool portable,
		      npu_access_fn *access, void *opaque);
void npu_machine_fini(struct npu_machine *m);

/* Take a new program. Returns false, with a fault, if it does not fit the machine. */
bool npu_machine_load(struct npu_machine *m, const struct npu_program *program);

/* Begin the loaded program, or go on from what npu_machine_save() left at @context. */
void npu_machine_begin(struct npu_machine *m);
void npu_machine_restore(struct npu_machine *m, uint64_t context);

/* Run the next task and fetch the one after. Call only while @m->has_task. */
void npu_machine_step(struct npu_machine *m);

/* Set the program aside at the cycle at which its next task would have started. */
void npu_machine_save(struct npu_machine *m, uint64_t context);

/* Let the tasks in flight finish; no more start. */
void npu_machine_drain(struct npu_machine *m);

/* End the program with a fault, unless it has one. */
void npu_machine_fail(struct npu_machine *m, enum npu_fault code, uint32_t task, uint32_t slot,
		      uint64_t address);

#endif /* NPU_CORE_MACHINE_H */
