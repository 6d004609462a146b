// SPDX-License-Identifier: GPL-2.0-or-later
/* Misbehaviour on demand, for testing a driver's recovery. */
#include <string.h>

#include "state.h"

uint32_t npu_core_hook(const struct npu_core *core)
{
	return core->hook;
}

void npu_core_set_hook(struct npu_core *core, uint32_t value)
{
	core->hook = value;
	core->run.hooked = false;
	core->run.hung = false;
}

static bool armed(const struct npu_core *core, enum npu_hook hook)
{
	return core->run.hooked && core->hook % (1U << NPU_HOOK_ARG_SHIFT) == hook;
}

static uint32_t argument(const struct npu_core *core)
{
	return core->hook >> NPU_HOOK_ARG_SHIFT;
}

bool npu_hook_hang(struct npu_core *core)
{
	const struct npu_machine *m = &core->machine;

	core->run.hung = armed(core, NPU_HOOK_HANG) &&
			 (!m->has_task || m->seq.next >= argument(core));
	return core->run.hung;
}

void npu_hook_before_task(struct npu_core *core)
{
	struct npu_machine *m = &core->machine;

	if (!armed(core, NPU_HOOK_DMA_FAULT) || !m->has_task || m->cost.engine != NPU_ENGINE_DMA ||
	    m->seq.next < argument(core))
		return;
	npu_machine_fail(m, NPU_FAULT_BUS, m->seq.next, m->task.dma.slot, m->task.dma.offset);
	core->hook = NPU_HOOK_NONE;
}

static void spoil_first_record(struct npu_core *core)
{
	const struct npu_program *program = &core->machine.program;
	uint64_t address = program->records;
	struct npu_task_record record;

	memset(&record, 0xff, sizeof(record));
	if (program->write_records && program->nr_tasks)
		program->write_records(&core->mmu, &address, &record, sizeof(record), true);
}

static void spoil(struct npu_core *core, struct npu_hw_completion *completion)
{
	switch (argument(core)) {
	case NPU_NONSENSE_TAG:
		completion->tag = ~completion->tag;
		break;
	case NPU_NONSENSE_STATUS:
		completion->status = htole16(UINT16_MAX);
		break;
	case NPU_NONSENSE_COUNTERS:
		memset(completion->counters, 0xff, sizeof(completion->counters));
		break;
	case NPU_NONSENSE_TIMES:
		completion->start_ns = htole64(UINT64_MAX);
		completion->end_ns = 0;
		break;
	case NPU_NONSENSE_RECORDS:
		spoil_first_record(core);
		break;
	default:
		npu_guest_error(core, "unknown test hook", core->hook);
	}
}

bool npu_hook_before_completion(struct npu_core *core, struct npu_hw_completion *completion)
{
	bool lose = armed(core, NPU_HOOK_LOSE_IRQ), nonsense = armed(core, NPU_HOOK_NONSENSE);

	if (nonsense)
		spoil(core, completion);
	if (lose || nonsense)
		core->hook = NPU_HOOK_NONE;
	return !lose;
}
