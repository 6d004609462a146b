/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The inside of struct npu_core, shared by core.c, rings.c, run.c and hooks.c. */
#ifndef NPU_CORE_STATE_H
#define NPU_CORE_STATE_H

#include "core.h"
#include "machine.h"
#include "mmu.h"

struct npu_ring {
	uint64_t base;
	uint32_t size;
	uint32_t head;
	uint32_t tail;
	bool halted;
};

/* What a reset clears. */
struct npu_registers {
	bool enabled;
	bool fatal;
	uint32_t time_hi;
	uint64_t progress;
	uint32_t progress_sequence;
	struct npu_ring rings[NPU_NR_RINGS];
};

enum npu_phase {
	NPU_PHASE_NONE,	 /* no request */
	NPU_PHASE_ENTER, /* its SRAM is to be zeroed or restored */
	NPU_PHASE_TASKS,
	NPU_PHASE_SAVE,
	NPU_PHASE_END, /* computed, and waiting for its modelled time */
};

/* A request's stay on the device, from its start or resume to its completion. */
struct npu_run {
	/* Only npu_core_poll() changes the phase, so the registers may look at it. */
	enum npu_phase phase;
	struct npu_hw_request request;
	unsigned int ring;
	/* NPU_HW_PREEMPTED or NPU_HW_ABORTED, once asked for. */
	enum npu_hw_status stop;
	enum npu_hw_status status;
	/* The test hook was set when it started. */
	bool hooked;
	bool hung;
	/* The last poll asked for work, so the next one takes in its result. */
	bool working;
	uint64_t start_ns;
	uint64_t progress_ns;
	/* Where the request's clock stood at @start_ns. */
	uint64_t first_cycle;
	uint64_t preempt_cycles;
};

/* What npu_core_work() is to do: a copy, since a reset may clear the run meanwhile. */
struct npu_work {
	enum npu_phase phase;
	bool resume;
	uint64_t context;
};

struct npu_core {
	const struct npu_host *host;
	uint64_t slice_ns;
	uint32_t hook;
	struct npu_registers regs;
	struct npu_run run;
	/* npu_core_work() owns these while it runs. */
	struct npu_work work;
	struct npu_mmu mmu;
	struct npu_machine machine;
};

/* rings.c */
void npu_rings_enable(struct npu_core *core);
uint32_t npu_ring_read(struct npu_core *core, unsigned int n, uint32_t reg);
void npu_ring_write(struct npu_core *core, unsigned int n, uint32_t reg, uint32_t value);
/* The submission ring to take from next, or -1. */
int npu_rings_next(const struct npu_core *core);
bool npu_rings_take(struct npu_core *core, unsigned int n, struct npu_hw_request *request);
void npu_rings_complete(struct npu_core *core, struct npu_hw_completion *completion,
			bool interrupt);
void npu_rings_progress(struct npu_core *core, const struct npu_hw_progress *progress);

/* hooks.c */
/* Returns whether the request hangs at this task boundary. */
bool npu_hook_hang(struct npu_core *core);
void npu_hook_before_task(struct npu_core *core);
/* Returns whether the completion gets its interrupt. */
bool npu_hook_before_completion(struct npu_core *core, struct npu_hw_completion *completion);

static inline void npu_set_half(uint64_t *reg, bool high, uint32_t value)
{
	*reg = high ? (uint32_t)*reg | (uint64_t)value << 32 : *reg >> 32 << 32 | value;
}

static inline void npu_guest_error(const struct npu_core *core, const char *what, uint32_t value)
{
	core->host->guest_error(core->host->opaque, what, value);
}

#endif /* NPU_CORE_STATE_H */
