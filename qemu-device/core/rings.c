// SPDX-License-Identifier: GPL-2.0-or-later
/* The rings and the progress block: all that the device shares with the driver. */
#include <stdatomic.h>

#include "state.h"

_Static_assert(sizeof(struct npu_hw_request) == 64, "the submission entry has changed");
_Static_assert(sizeof(struct npu_hw_completion) == 192, "the completion entry has changed");

static void fatal(struct npu_core *core, const char *what, uint32_t value)
{
	if (core->regs.fatal)
		return;
	core->regs.fatal = true;
	npu_guest_error(core, what, value);
	core->host->interrupt(core->host->opaque);
}

/* Writes become visible to the guest in the order of the calls. */
static bool write_ordered(struct npu_core *core, uint64_t address, void *data, size_t size)
{
	atomic_thread_fence(memory_order_release);
	return core->host->dma(core->host->opaque, address, data, size, true);
}

void npu_rings_enable(struct npu_core *core)
{
	core->regs.enabled = true;
	for (unsigned int n = 0; n < NPU_NR_RINGS; n++) {
		uint32_t size = core->regs.rings[n].size;

		if (!size || size > NPU_RING_MAX_ENTRIES || (size & (size - 1)))
			fatal(core, "bad size of ring", n);
	}
}

uint32_t npu_ring_read(struct npu_core *core, unsigned int n, uint32_t reg)
{
	const struct npu_ring *ring = &core->regs.rings[n];

	switch (reg) {
	case NPU_RING_BASE_LO:
		return ring->base;
	case NPU_RING_BASE_HI:
		return ring->base >> 32;
	case NPU_RING_SIZE:
		return ring->size;
	case NPU_RING_HEAD:
		return ring->head;
	case NPU_RING_TAIL:
		return ring->tail;
	case NPU_RING_COMMAND:
		return ring->halted ? NPU_RING_HALTED : 0;
	default:
		npu_guest_error(core, "read of unknown register", NPU_REG_RING(n, reg));
		return 0;
	}
}

static bool write_setup(struct npu_ring *ring, uint32_t reg, uint32_t value)
{
	if (reg == NPU_RING_BASE_LO || reg == NPU_RING_BASE_HI)
		npu_set_half(&ring->base, reg == NPU_RING_BASE_HI, value);
	else if (reg == NPU_RING_SIZE)
		ring->size = value;
	else
		return false;
	return true;
}

static bool write_doorbell(struct npu_ring *ring, bool submission, uint32_t reg, uint32_t value)
{
	if (reg == NPU_RING_HEAD && !submission) {
		ring->head = value;
	} else if (reg == NPU_RING_TAIL && submission) {
		ring->tail = value;
	} else if (reg == NPU_RING_COMMAND && submission) {
		if (value & NPU_RING_FLUSH)
			ring->tail = ring->head;
		if (value & NPU_RING_RESTART)
			ring->halted = false;
	} else {
		return false;
	}
	return true;
}

void npu_ring_write(struct npu_core *core, unsigned int n, uint32_t reg, uint32_t value)
{
	struct npu_ring *ring = &core->regs.rings[n];
	bool written = core->regs.enabled ?
			       write_doorbell(ring, n != NPU_RING_COMPLETION, reg, value) :
			       write_setup(ring, reg, value);

	if (!written)
		npu_guest_error(core, "write refused by ring register", NPU_REG_RING(n, reg));
	else if (ring->tail - ring->head > ring->size)
		fatal(core, "doorbell past the end of ring", n);
}

int npu_rings_next(const struct npu_core *core)
{
	for (int n = NPU_RING_HIGH; n >= NPU_RING_LOW && !core->regs.rings[n].halted; n--) {
		if (core->regs.rings[n].head != core->regs.rings[n].tail)
			return n;
	}
	return -1;
}

bool npu_rings_take(struct npu_core *core, unsigned int n, struct npu_hw_request *request)
{
	const struct npu_ring *completions = &core->regs.rings[NPU_RING_COMPLETION];
	struct npu_ring *ring = &core->regs.rings[n];
	uint64_t address = ring->base + ring->head % ring->size * sizeof(*request);

	if (completions->tail - completions->head >= completions->size)
		return false;
	if (!core->host->dma(core->host->opaque, address, request, sizeof(*request), false)) {
		fatal(core, "cannot read ring", n);
		return false;
	}
	ring->head++;
	if (core->host->started)
		core->host->started(core->host->opaque, n, request);
	return true;
}

void npu_rings_complete(struct npu_core *core, struct npu_hw_completion *completion, bool interrupt)
{
	const size_t body = offsetof(struct npu_hw_completion, sequence);
	struct npu_ring *ring = &core->regs.rings[NPU_RING_COMPLETION];
	uint64_t address = ring->base + ring->tail % ring->size * sizeof(*completion);

	ring->tail++;
	completion->sequence = htole32(ring->tail);
	if (!write_ordered(core, address, completion, body) ||
	    !write_ordered(core, address + body, &completion->sequence, sizeof(__le32))) {
		fatal(core, "cannot write ring", NPU_RING_COMPLETION);
		return;
	}
	if (core->host->completed)
		core->host->completed(core->host->opaque, completion);
	if (interrupt)
		core->host->interrupt(core->host->opaque);
}

void npu_rings_progress(struct npu_core *core, const struct npu_hw_progress *progress)
{
	struct npu_registers *regs = &core->regs;
	struct npu_hw_progress block = *progress;
	__le32 settled;

	if (!regs->progress)
		return;

	block.sequence = htole32(regs->progress_sequence + 1);
	regs->progress_sequence += 2;
	settled = htole32(regs->progress_sequence);
	if (!write_ordered(core, regs->progress, &block.sequence, sizeof(block.sequence)) ||
	    !write_ordered(core, regs->progress, &block, sizeof(block)) ||
	    !write_ordered(core, regs->progress, &settled, sizeof(settled)))
		fatal(core, "cannot write the progress of tag", le32toh(progress->tag));
}
