/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The whole device, without QEMU: registers, rings and the running request.
 *
 * The core has no thread, lock or clock of its own. Its user holds one lock
 * around every call but npu_core_work(), and after each register write, timeout
 * and piece of work calls npu_core_poll(), which says what is due next.
 *
 * npu_core_poll() is quick. All that takes host time, one task or one state
 * save, is left to npu_core_work(). While that runs, the core must not be polled.
 * Its registers may be read and written, and it may be reset: the work then runs
 * to its end and is forgotten, and the user must refuse the rest of its DMA.
 */
#ifndef NPU_CORE_CORE_H
#define NPU_CORE_CORE_H

#include "host.h"

struct npu_core;

struct npu_core_config {
	struct npu_target target;
	/* How far ahead of the clock a task may be computed; a preemption waits that much longer. */
	uint64_t slice_ns;
	/* Use no vector extension of the host. */
	bool portable;
};

enum npu_core_state {
	NPU_CORE_IDLE,	/* nothing happens until a register is written */
	NPU_CORE_SLEEP, /* poll again at the time given */
	NPU_CORE_WORK,	/* call npu_core_work(), then poll again */
};

/* @host must outlive the core. Returns NULL when out of memory. */
struct npu_core *npu_core_create(const struct npu_core_config *config, const struct npu_host *host);
void npu_core_destroy(struct npu_core *core);
void npu_core_reset(struct npu_core *core);

uint32_t npu_core_read(struct npu_core *core, uint32_t offset, uint64_t now_ns);
void npu_core_write(struct npu_core *core, uint32_t offset, uint32_t value);

/* Whether that write is a reset, after which no DMA of earlier work may happen. */
static inline bool npu_core_write_resets(uint32_t offset, uint32_t value)
{
	return offset == NPU_REG_CONTROL && !(value & NPU_CONTROL_ENABLE);
}

/* The test hook register, NPU_PCI_HOOK. */
uint32_t npu_core_hook(const struct npu_core *core);
void npu_core_set_hook(struct npu_core *core, uint32_t value);

enum npu_core_state npu_core_poll(struct npu_core *core, uint64_t now_ns, uint64_t *wake_ns);
void npu_core_work(struct npu_core *core);

/* Whether the work that is due takes the host only microseconds, so that the lock may be kept. */
bool npu_core_work_is_brief(const struct npu_core *core);

#endif /* NPU_CORE_CORE_H */
