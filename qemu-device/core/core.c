// SPDX-License-Identifier: GPL-2.0-or-later
/* The core's lifetime and its register file. */
#include <stdlib.h>

#include "state.h"

struct npu_core *npu_core_create(const struct npu_core_config *config, const struct npu_host *host)
{
	struct npu_core *core = calloc(1, sizeof(*core));

	if (!core)
		return NULL;
	if (!npu_machine_init(&core->machine, &config->target, config->portable, npu_mmu_access,
			      &core->mmu)) {
		free(core);
		return NULL;
	}
	core->host = host;
	core->slice_ns = config->slice_ns;
	return core;
}

void npu_core_destroy(struct npu_core *core)
{
	npu_machine_fini(&core->machine);
	free(core);
}

void npu_core_reset(struct npu_core *core)
{
	/* A hook that has yet to act outlives the reset with which a driver suspends. */
	if (core->run.hung)
		core->hook = NPU_HOOK_NONE;
	core->regs = (struct npu_registers){};
	core->run = (struct npu_run){};
}

/* Split @offset into a ring and its register; false if it is no ring's. */
static bool ring_register(uint32_t offset, unsigned int *ring, uint32_t *reg)
{
	*ring = (offset - NPU_REG_RING(0, 0)) / NPU_RING_STRIDE;
	*reg = offset % NPU_RING_STRIDE;
	return *ring < NPU_NR_RINGS;
}

uint32_t npu_core_read(struct npu_core *core, uint32_t offset, uint64_t now_ns)
{
	const struct npu_target *target = &core->machine.target;
	struct npu_registers *regs = &core->regs;
	unsigned int ring;
	uint32_t reg;

	if (ring_register(offset, &ring, &reg))
		return npu_ring_read(core, ring, reg);

	switch (offset) {
	case NPU_REG_VERSION:
		return NPU_HW_VERSION_MAJOR << 16 | NPU_HW_VERSION_MINOR;
	case NPU_REG_ISA_VERSION:
		return NPU_ISA_VERSION;
	case NPU_REG_MAC_ROWS:
		return target->mac_rows;
	case NPU_REG_MAC_COLS:
		return target->mac_cols;
	case NPU_REG_CLOCK_MHZ:
		return target->clock_mhz;
	case NPU_REG_SRAM_KIB:
		return target->sram_kib;
	case NPU_REG_DRAM_BYTES_PER_CYCLE:
		return target->dram_bytes_per_cycle;
	case NPU_REG_CONTROL:
		return regs->enabled ? NPU_CONTROL_ENABLE : 0;
	case NPU_REG_STATUS:
		return (regs->fatal ? NPU_STATUS_FATAL : 0) |
		       (core->run.phase != NPU_PHASE_NONE ? NPU_STATUS_RUNNING : 0);
	case NPU_REG_TIME_LO:
		regs->time_hi = now_ns >> 32;
		return now_ns;
	case NPU_REG_TIME_HI:
		return regs->time_hi;
	case NPU_REG_PROGRESS_LO:
		return regs->progress;
	case NPU_REG_PROGRESS_HI:
		return regs->progress >> 32;
	case NPU_REG_PREEMPT:
	case NPU_REG_ABORT:
		return 0;
	default:
		npu_guest_error(core, "read of unknown register", offset);
		return 0;
	}
}

static void request_stop(struct npu_run *run, uint32_t tag, enum npu_hw_status how)
{
	if (run->phase != NPU_PHASE_NONE && le32toh(run->request.tag) == tag &&
	    run->stop != NPU_HW_ABORTED)
		run->stop = how;
}

void npu_core_write(struct npu_core *core, uint32_t offset, uint32_t value)
{
	unsigned int ring;
	uint32_t reg;

	if (ring_register(offset, &ring, &reg)) {
		npu_ring_write(core, ring, reg, value);
		return;
	}

	switch (offset) {
	case NPU_REG_CONTROL:
		if (npu_core_write_resets(offset, value))
			npu_core_reset(core);
		else if (!core->regs.enabled)
			npu_rings_enable(core);
		break;
	case NPU_REG_PROGRESS_LO:
	case NPU_REG_PROGRESS_HI:
		if (core->regs.enabled)
			npu_guest_error(core, "write while enabled to register", offset);
		else
			npu_set_half(&core->regs.progress, offset == NPU_REG_PROGRESS_HI, value);
		break;
	case NPU_REG_PREEMPT:
		request_stop(&core->run, value, NPU_HW_PREEMPTED);
		break;
	case NPU_REG_ABORT:
		request_stop(&core->run, value, NPU_HW_ABORTED);
		break;
	default:
		npu_guest_error(core, "write to read-only or unknown register", offset);
	}
}
