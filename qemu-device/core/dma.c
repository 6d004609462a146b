// SPDX-License-Identifier: GPL-2.0-or-later
#include "dma.h"

#define DIMS 3

struct transfer {
	struct npu_machine *machine;
	bool store;
	bool flip;
	/* The virtual address in use; after a fault, the one at fault. */
	uint64_t address;
};

/* Whether the runs that begin at @first lie below @size; if not, where they leave it. */
static bool fits(const struct npu_dma *dma, uint32_t first, const __u32 stride[DIMS], uint32_t size,
		 uint64_t *outside)
{
	uint64_t end = (uint64_t)first + dma->bytes;

	for (int i = 0; i < DIMS; i++)
		end += (uint64_t)(dma->count[i] - 1) * stride[i];
	*outside = first > size ? first : size;
	return end <= size;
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

static enum npu_fault move_runs(struct transfer *t, const struct npu_dma *dma, uint64_t base)
{
	for (uint64_t i = 0; i < dma->count[0]; i++) {
		for (uint64_t j = 0; j < dma->count[1]; j++) {
			uint64_t dram = dma->offset + i * dma->dram_stride[0] +
					j * dma->dram_stride[1];
			uint64_t sram = dma->sram + i * dma->sram_stride[0] +
					j * dma->sram_stride[1];

			for (uint32_t k = 0; k < dma->count[2]; k++) {
				enum npu_fault fault;

				t->address = base + dram;
				fault = move(t, t->machine->sram + sram, dma->bytes);
				if (fault)
					return fault;
				dram += dma->dram_stride[2];
				sram += dma->sram_stride[2];
			}
		}
	}
	return NPU_FAULT_NONE;
}

enum npu_fault npu_dma_run(struct npu_machine *m, uint32_t *slot, uint64_t *address)
{
	struct transfer t = {
		.machine = m,
		.store = m->task.opcode == NPU_OPCODE_STORE,
		.flip = m->task.flags & NPU_TASK_FLIP,
	};
	struct npu_dma dma = m->task.dma;
	struct npu_hw_slot buffer = {};
	enum npu_fault fault;

	if (!fits(&dma, dma.sram, dma.sram_stride, m->program.sram_bytes, address))
		return NPU_FAULT_SRAM;

	*slot = dma.slot;
	if (dma.slot < m->program.nr_slots)
		buffer = m->slots[dma.slot];
	if (!fits(&dma, dma.offset, dma.dram_stride, le32toh(buffer.size), address))
		return NPU_FAULT_SLOT;

	*address = dma.offset;
	if (t.store &&
	    (dma.slot == NPU_SLOT_WEIGHTS || !(le32toh(buffer.flags) & NPU_HW_SLOT_WRITE)))
		return NPU_FAULT_READ_ONLY;

	coalesce(&dma);
	fault = move_runs(&t, &dma, le64toh(buffer.address));
	*address = t.address - le64toh(buffer.address);
	return fault;
}
