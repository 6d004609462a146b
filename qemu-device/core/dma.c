// SPDX-License-Identifier: GPL-2.0-or-later
#include "dma.h"
#include "npu_fixed.h"

#define DIMS 3

struct transfer {
	struct npu_machine *machine;
	const struct npu_gather *gather;
	bool store;
	bool flip;
	/* The virtual address in use; after a fault, the one at fault. */
	uint64_t address;
};

/* Whether what begins at @first and ends at @end lies below @size; if not, where it leaves it. */
static bool fits(uint32_t first, uint64_t end, uint32_t size, uint64_t *outside)
{
	*outside = first > size ? first : size;
	return end <= size;
}

static bool fits_sram(const struct npu_task *task, uint32_t size, uint64_t *outside)
{
	const struct npu_gather *g = &task->gather;
	const struct npu_dma *dma = &task->dma;
	uint64_t end = (uint64_t)dma->sram + dma->bytes;

	for (int i = 0; i < DIMS; i++)
		end += (uint64_t)(dma->count[i] - 1) * dma->sram_stride[i];
	return fits(dma->sram, end, size, outside) &&
	       (task->opcode != NPU_OPCODE_GATHER ||
		fits(g->indices, g->indices + (uint64_t)dma->count[2] * g->index_bytes, size,
		     outside));
}

/* Join runs that follow each other on both sides. */
static void coalesce(struct npu_dma *dma)
{
	for (int i = DIMS - 1; i >= 0; i--) {
		if (dma->count[i] > 1 &&
		    (dma->dram_stride[i] != dma->bytes || dma->sram_stride[i] != dma->bytes))
			break;
		dma->bytes *= dma->count[i];
		dma->count[i] = 1;
	}
}

static void flip(uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] ^= 0x80;
}

static enum npu_fault move(struct transfer *t, uint8_t *sram, size_t size)
{
	struct npu_machine *m = t->machine;
	enum npu_fault fault;

	/* A flipping store flips its source there and back. */
	if (t->flip && t->store)
		flip(sram, size);
	fault = m->access(m->opaque, &t->address, sram, size, t->store);
	if (t->flip)
		flip(sram, size);
	return fault;
}

/* Move run @k of the row of runs that begins at @dram and @sram. */
static enum npu_fault move_run(struct transfer *t, const struct npu_dma *dma, uint64_t dram,
			       uint64_t sram, uint64_t k)
{
	const struct npu_gather *g = t->gather;
	uint8_t *memory = t->machine->sram;
	uint64_t index = g ? npu_load(memory + g->indices + k * g->index_bytes, g->index_bytes) : k;

	t->address = dram + index * dma->dram_stride[2];
	if (g && index >= g->limit)
		return NPU_FAULT_SLOT;
	return move(t, memory + sram + k * dma->sram_stride[2], dma->bytes);
}

static enum npu_fault move_runs(struct transfer *t, const struct npu_dma *dma, uint64_t base)
{
	for (uint64_t i = 0; i < dma->count[0]; i++) {
		for (uint64_t j = 0; j < dma->count[1]; j++) {
			uint64_t dram = dma->offset + i * dma->dram_stride[0] +
					j * dma->dram_stride[1];
			uint64_t sram = dma->sram + i * dma->sram_stride[0] +
					j * dma->sram_stride[1];

			for (uint32_t k = 0; k < dma->count[2]; k++) {
				enum npu_fault fault = move_run(t, dma, base + dram, sram, k);

				if (fault)
					return fault;
			}
		}
	}
	return NPU_FAULT_NONE;
}

enum npu_fault npu_dma_run(struct npu_machine *m, uint32_t *slot, uint64_t *address)
{
	struct transfer t = {
		.machine = m,
		.gather = m->task.opcode == NPU_OPCODE_GATHER ? &m->task.gather : NULL,
		.store = m->task.opcode == NPU_OPCODE_STORE,
		.flip = m->task.flags & NPU_TASK_FLIP,
	};
	struct npu_dma dma = m->task.dma;
	struct npu_hw_slot buffer = {};
	enum npu_fault fault;

	if (!fits_sram(&m->task, m->program.sram_bytes, address))
		return NPU_FAULT_SRAM;

	*slot = dma.slot;
	if (dma.slot < m->program.nr_slots)
		buffer = m->slots[dma.slot];
	if (!fits(dma.offset, npu_dma_slot_end(&m->task), le32toh(buffer.size), address))
		return NPU_FAULT_SLOT;

	*address = dma.offset;
	if (t.store &&
	    (dma.slot == NPU_SLOT_WEIGHTS || !(le32toh(buffer.flags) & NPU_HW_SLOT_WRITE)))
		return NPU_FAULT_READ_ONLY;

	if (!t.gather)
		coalesce(&dma);
	fault = move_runs(&t, &dma, le64toh(buffer.address));
	*address = t.address - le64toh(buffer.address);
	return fault;
}
