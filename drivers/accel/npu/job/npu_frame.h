/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_FRAME_H
#define NPU_FRAME_H

#include <linux/list.h>
#include <linux/spinlock.h>

#include "npu_gem.h"
#include "npu_regs.h"

/**
 * struct npu_frame - The DMA memory of one request, which the next one reuses.
 * @node: In its pool, while it is spare.
 * @records: Room for the task records; NULL for an empty program.
 * @slots: The slot table.
 * @slots_dma: The bus address of @slots.
 * @capacity: Entries in @slots and @buffers.
 * @nr_slots: Entries that are in use.
 * @buffers: What is behind each slot, or NULL.
 */
struct npu_frame {
	struct list_head node;
	struct npu_mapping *records;
	struct npu_hw_slot *slots;
	dma_addr_t slots_dma;
	u32 capacity;
	u32 nr_slots;
	struct npu_mapping *buffers[] __counted_by(capacity);
};

/**
 * struct npu_frame_pool - The frames of one model.
 * @dev: The device.
 * @vm: The address space that the frames' records are in.
 * @records_size: Bytes of task records that a run of the model writes.
 * @lock: Covers the fields below.
 * @spares: Frames that no request is using.
 * @nr_spares: Number of frames in @spares.
 */
struct npu_frame_pool {
	struct device *dev;
	struct npu_vm *vm;
	size_t records_size;

	spinlock_t lock;
	struct list_head spares;
	unsigned int nr_spares;
};

void npu_frame_pool_init(struct npu_frame_pool *pool, struct npu_vm *vm, u32 nr_tasks);
void npu_frame_pool_fini(struct npu_frame_pool *pool);

struct npu_frame *npu_frame_get(struct npu_frame_pool *pool, u32 nr_slots);
void npu_frame_put(struct npu_frame_pool *pool, struct npu_frame *frame);

void npu_frame_map_records(struct npu_frame_pool *pool, struct npu_frame *frame,
			   struct npu_hw_request *descriptor, void *buffer);
void npu_frame_unmap_records(struct npu_frame_pool *pool, struct npu_frame *frame,
			     const struct npu_hw_request *descriptor, void *buffer, u64 count);
void npu_frame_sync_slots(const struct npu_frame *frame, enum npu_sync_for whom);

#endif /* NPU_FRAME_H */
