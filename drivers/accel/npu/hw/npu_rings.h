/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_RINGS_H
#define NPU_RINGS_H

#include <linux/list.h>
#include <linux/spinlock.h>

#include "npu_coredump.h"
#include "npu_exec.h"

struct device;

#define NPU_SUBMIT_ENTRIES	64

/**
 * struct npu_submit_ring - The driver's side of a submission ring.
 * @head: The oldest entry that has not completed.
 * @tail: The next entry to fill.
 * @execs: What is in each entry.
 */
struct npu_submit_ring {
	u32 head;
	u32 tail;
	struct npu_exec *execs[NPU_SUBMIT_ENTRIES];
};

/**
 * struct npu_rings - The hardware's rings and registers.
 * @regs: The registers.
 * @memory: The rings and the progress block.
 * @memory_dma: The bus address of @memory.
 * @lock: Covers the fields below. perf takes it under the CPU scheduler's locks,
 *	so nothing is woken, traced or allocated under it.
 * @enabled: @memory is the device's to write.
 * @broken: Why the device needs a reset, if it does.
 * @submit: The submission rings.
 * @serial: Makes tags differ.
 * @completion_head: The next completion to read.
 * @completion_told: The last @completion_head that the device was given.
 * @completed: Runs that the scheduler has yet to take.
 * @advances: Goes up whenever a task or a run ends.
 * @offset_ns: CLOCK_MONOTONIC minus the device's clock.
 * @accounted_ns: All busy time before this has been given to a request.
 */
struct npu_rings {
	void __iomem *regs;
	struct npu_ring_memory *memory;
	dma_addr_t memory_dma;

	raw_spinlock_t lock;
	bool enabled;
	enum drm_npu_reset_cause broken;
	struct npu_submit_ring submit[NPU_NR_SUBMIT_RINGS];
	u32 serial;
	u32 completion_head;
	u32 completion_told;
	struct list_head completed;
	u64 advances;
	u64 offset_ns;
	u64 accounted_ns;
};

int npu_rings_init(struct npu_rings *rings, struct device *dev, void __iomem *regs);
int npu_rings_enable(struct npu_rings *rings);
void npu_rings_disable(struct npu_rings *rings);
u32 npu_rings_status(struct npu_rings *rings);
void npu_rings_dump(struct npu_rings *rings, struct drm_npu_coredump *dump);

/* Any context. */
bool npu_rings_pending(struct npu_rings *rings);
u64 npu_rings_sync(struct npu_rings *rings);
struct npu_busy npu_rings_read_busy(struct npu_rings *rings, const struct npu_busy *busy);

/* Under the scheduler's lock. */
void npu_rings_push(struct npu_rings *rings, unsigned int ring, struct npu_exec *exec, u64 now);
void npu_rings_doorbell(struct npu_rings *rings, unsigned int ring);
unsigned int npu_rings_flush(struct npu_rings *rings, unsigned int ring);
void npu_rings_restart(struct npu_rings *rings, unsigned int ring);
void npu_rings_preempt(struct npu_rings *rings, struct npu_exec *exec);
void npu_rings_abort(struct npu_rings *rings, struct npu_exec *exec);
struct npu_exec *npu_rings_poll(struct npu_rings *rings, struct list_head *completed,
				bool progress);

#endif /* NPU_RINGS_H */
