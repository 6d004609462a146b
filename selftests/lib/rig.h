/* SPDX-License-Identifier: GPL-2.0-only */
/* The device core on a bench: its RAM, a clock, and the least of a driver. */
#ifndef SELFTESTS_RIG_H
#define SELFTESTS_RIG_H

#include "core.h"
#include "npu_isa.h"

#define RIG_RING_ENTRIES 4

struct rig {
	struct npu_host host;
	struct npu_core *core;
	uint64_t now_ns;
	unsigned int interrupts;
	unsigned int guest_errors;

	/* A bus address is an offset in @ram. */
	uint8_t *ram;
	size_t ram_size;
	size_t ram_used;
	uint64_t page_table;
	uint64_t next_address;
	uint64_t rings[NPU_NR_RINGS];
	uint64_t progress;
	uint32_t collected;
};

/* A NULL @target is the default one. The device comes enabled. Aborts when out of memory. */
void rig_init(struct rig *rig, const struct npu_target *target, size_t ram_size);
void rig_fini(struct rig *rig);

/* Reset the device, set its rings up and enable it. */
void rig_enable(struct rig *rig);

uint32_t rig_read(struct rig *rig, uint32_t reg);
void rig_write(struct rig *rig, uint32_t reg, uint32_t value);

/*
 * Map @size bytes, a copy of @data or zeroes, and give their virtual address.
 * Their pages lie backwards in RAM, and an unmapped page follows.
 */
uint64_t rig_map(struct rig *rig, const void *data, size_t size);
uint64_t *rig_pte(struct rig *rig, uint64_t address);
void rig_fetch(struct rig *rig, uint64_t address, void *data, size_t size);

/* Describe a request that keeps records, and give it all that it needs. */
struct npu_hw_request rig_request(struct rig *rig, const struct npu_task *tasks, uint32_t nr_tasks,
				  uint32_t sram_bytes, const struct npu_hw_slot *slots,
				  uint32_t nr_slots);
void rig_submit(struct rig *rig, unsigned int ring, const struct npu_hw_request *request);

/* Let the device do what is due up to @until_ns, and stop the clock there or once it is idle. */
void rig_run(struct rig *rig, uint64_t until_ns);

/* Take the next completion, if the device has written it. */
bool rig_collect(struct rig *rig, struct npu_hw_completion *completion);

/* Run until the next completion; false if the device goes idle without one. */
bool rig_wait(struct rig *rig, struct npu_hw_completion *completion);

/* Put a preempted request back at the front of its ring. */
void rig_resume(struct rig *rig, unsigned int ring, const struct npu_hw_request *request);

#endif /* SELFTESTS_RIG_H */
