// SPDX-License-Identifier: GPL-2.0-only
/*
 * A hostile driver against the device core. The input is a list of moves made
 * on a working set-up: register writes, and changes to the rings, page tables,
 * program and saved state while requests run.
 */
#include <stdlib.h>
#include <string.h>

#include "rig.h"

#define RAM_SIZE       ((size_t)32 * NPU_PAGE_SIZE)
#define SRAM_BYTES     2048
#define BUFFER_BYTES   1024
#define NR_TASKS       6
#define TURNS_PER_MOVE 8

struct move {
	uint8_t kind;
	uint8_t page;
	uint16_t offset;
	uint32_t value;
};

enum {
	WRITE,
	READ,
	POKE,
	POKE_BYTE,
	SUBMIT,
	RESUME,
	COLLECT,
	HOOK,
	ENABLE,
	NR_KINDS
};

static struct npu_hw_request prepare(struct rig *rig)
{
	struct npu_hw_slot slots[NPU_SLOT_SCRATCH + 1];
	struct npu_task tasks[NR_TASKS];

	for (int i = 0; i <= NPU_SLOT_SCRATCH; i++)
		slots[i] = (struct npu_hw_slot){ rig_map(rig, NULL, BUFFER_BYTES), BUFFER_BYTES,
						 NPU_HW_SLOT_WRITE };
	for (int i = 0; i < NR_TASKS; i += 3) {
		npu_task_init_dma(&tasks[i], NPU_OPCODE_LOAD, NPU_SLOT_WEIGHTS, 0, 0, BUFFER_BYTES);
		npu_task_init_copy(&tasks[i + 1], BUFFER_BYTES, 0, BUFFER_BYTES);
		npu_task_init_dma(&tasks[i + 2], NPU_OPCODE_STORE, NPU_SLOT_SCRATCH, 0,
				  BUFFER_BYTES, BUFFER_BYTES);
		tasks[i + 2].after[0] = i + 2;
	}
	return rig_request(rig, tasks, NR_TASKS, SRAM_BYTES, slots, NPU_SLOT_SCRATCH + 1);
}

static void make(struct rig *rig, const struct move *move, const struct npu_hw_request *request)
{
	size_t page = move->page % (rig->ram_used / NPU_PAGE_SIZE);
	uint8_t *byte = rig->ram + page * NPU_PAGE_SIZE + move->offset % NPU_PAGE_SIZE;
	uint32_t reg = move->offset * 4U % NPU_REG_RING(NPU_NR_RINGS + 1, 0);
	unsigned int ring = move->page % NPU_NR_SUBMIT_RINGS;
	struct npu_hw_completion completion;

	switch (move->kind % NR_KINDS) {
	case WRITE:
		rig_write(rig, reg, move->value);
		break;
	case READ:
		rig_read(rig, reg);
		break;
	case POKE:
		memcpy(byte, &move->value, sizeof(move->value));
		break;
	case POKE_BYTE:
		*byte = move->value;
		break;
	case SUBMIT:
		rig_submit(rig, ring, request);
		break;
	case RESUME:
		rig_resume(rig, ring, request);
		break;
	case COLLECT:
		rig_collect(rig, &completion);
		break;
	case HOOK:
		npu_core_set_hook(rig->core, move->value);
		break;
	default:
		rig_enable(rig);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* One byte a cycle makes the cycle limit a small limit on the host's time too. */
	const struct npu_target target = { 1, 1, 1000, 16, 1, {} };
	struct npu_hw_request request;
	struct move move;
	struct rig rig;

	rig_init(&rig, &target, RAM_SIZE);
	request = prepare(&rig);
	for (; size >= sizeof(move); data += sizeof(move), size -= sizeof(move)) {
		memcpy(&move, data, sizeof(move));
		make(&rig, &move, &request);

		for (int turn = move.kind / NR_KINDS % TURNS_PER_MOVE; turn >= 0; turn--) {
			uint64_t wake_ns = 0;
			enum npu_core_state state = npu_core_poll(rig.core, rig.now_ns, &wake_ns);

			if (state == NPU_CORE_WORK)
				npu_core_work(rig.core);
			else if (state == NPU_CORE_SLEEP && wake_ns <= rig.now_ns)
				abort();
			else if (state == NPU_CORE_SLEEP)
				rig.now_ns = wake_ns;
		}
	}
	rig_fini(&rig);
	return 0;
}
