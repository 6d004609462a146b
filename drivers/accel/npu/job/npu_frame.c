// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Frames
 *
 * A frame is the DMA memory that one request needs: its slot table, and room for
 * its task records. Making one maps pages, so each model keeps a pool of them.
 *
 * Task records are kept for every request by default, and few are ever read. So
 * the device writes them straight into the log's buffer, and the CPU does not
 * look at them until a reader does. They go through the frame and are copied if
 * that buffer is not contiguous, or if there is an IOMMU, whose flush would cost
 * more than the copy.
 */

#include <linux/dma-mapping.h>
#include <linux/mm.h>
#include <linux/sizes.h>

#include <drm/drm_device.h>

#include "npu_accel.h"
#include "npu_frame.h"
#include "npu_vm.h"

#define NPU_FRAME_MIN_SLOTS	8

/* A model keeps one spare frame, and more up to these limits. */
#define NPU_MAX_SPARES		DRM_NPU_MAX_BATCH
#define NPU_MAX_SPARE_BYTES	SZ_8M

static size_t npu_frame_slots_size(const struct npu_frame *frame)
{
	return frame->capacity * sizeof(*frame->slots);
}

static void npu_frame_free(struct npu_frame_pool *pool, struct npu_frame *frame)
{
	dma_unmap_single(pool->dev, frame->slots_dma, npu_frame_slots_size(frame), DMA_TO_DEVICE);
	npu_mapping_put(frame->records);
	kfree(frame->slots);
	kfree(frame);
}

static struct npu_frame *npu_frame_create(struct npu_frame_pool *pool, u32 capacity)
{
	struct device *dev = pool->dev;
	struct npu_mapping *records;
	struct npu_frame *frame;

	frame = kzalloc(struct_size(frame, buffers, capacity), GFP_KERNEL_ACCOUNT);
	if (!frame)
		return ERR_PTR(-ENOMEM);
	frame->capacity = capacity;

	frame->slots = kzalloc(npu_frame_slots_size(frame), GFP_KERNEL_ACCOUNT);
	if (!frame->slots)
		goto err_free;

	frame->slots_dma = dma_map_single(dev, frame->slots, npu_frame_slots_size(frame),
					  DMA_TO_DEVICE);
	if (dma_mapping_error(dev, frame->slots_dma))
		goto err_free;

	if (!pool->records_size)
		return frame;

	records = npu_mapping_create(pool->vm, pool->records_size, NPU_MAP_WRITE | NPU_MAP_KERNEL);
	if (IS_ERR(records)) {
		npu_frame_free(pool, frame);
		return ERR_CAST(records);
	}

	frame->records = records;
	return frame;

err_free:
	kfree(frame->slots);
	kfree(frame);
	return ERR_PTR(-ENOMEM);
}

/* A frame with room for @nr_slots, none of them in use. */
struct npu_frame *npu_frame_get(struct npu_frame_pool *pool, u32 nr_slots)
{
	struct npu_frame *frame;

	scoped_guard(spinlock, &pool->lock) {
		frame = list_first_entry_or_null(&pool->spares, struct npu_frame, node);
		if (frame) {
			list_del(&frame->node);
			pool->nr_spares--;
		}
	}

	if (frame && frame->capacity >= nr_slots)
		return frame;
	if (frame)
		npu_frame_free(pool, frame);

	return npu_frame_create(pool, max(nr_slots, NPU_FRAME_MIN_SLOTS));
}

void npu_frame_put(struct npu_frame_pool *pool, struct npu_frame *frame)
{
	while (frame->nr_slots)
		npu_mapping_put(frame->buffers[--frame->nr_slots]);

	scoped_guard(spinlock, &pool->lock) {
		if (pool->nr_spares < NPU_MAX_SPARES &&
		    pool->nr_spares * PAGE_ALIGN(pool->records_size) < NPU_MAX_SPARE_BYTES) {
			list_add(&frame->node, &pool->spares);
			pool->nr_spares++;
			return;
		}
	}
	npu_frame_free(pool, frame);
}

/* Have the device write the task records that are to end up in @buffer. */
void npu_frame_map_records(struct npu_frame_pool *pool, struct npu_frame *frame,
			   struct npu_hw_request *descriptor, void *buffer)
{
	dma_addr_t dma;

	if (!is_vmalloc_addr(buffer) && !device_iommu_mapped(pool->dev)) {
		dma = dma_map_single_attrs(pool->dev, buffer, pool->records_size, DMA_FROM_DEVICE,
					   DMA_ATTR_NO_WARN);
		if (!dma_mapping_error(pool->dev, dma)) {
			descriptor->records = cpu_to_le64(dma);
			descriptor->flags = cpu_to_le32(NPU_HW_REQUEST_RECORDS |
							NPU_HW_REQUEST_DIRECT);
			return;
		}
	}
	descriptor->records = cpu_to_le64(npu_mapping_address(frame->records));
	descriptor->flags = cpu_to_le32(NPU_HW_REQUEST_RECORDS);
}

/* Leave the first @count records in @buffer, out of the device's reach. */
void npu_frame_unmap_records(struct npu_frame_pool *pool, struct npu_frame *frame,
			     const struct npu_hw_request *descriptor, void *buffer, u64 count)
{
	size_t size = count * sizeof(struct npu_task_record);

	if (descriptor->flags & cpu_to_le32(NPU_HW_REQUEST_DIRECT)) {
		dma_unmap_single(pool->dev, le64_to_cpu(descriptor->records), pool->records_size,
				 DMA_FROM_DEVICE);
	} else {
		npu_bo_sync(frame->records->bo, 0, size, NPU_SYNC_FOR_CPU);
		memcpy(buffer, frame->records->bo->vaddr, size);
	}
}

/* Give the device all that is bound, or take back what it may have written. */
void npu_frame_sync_slots(const struct npu_frame *frame, enum npu_sync_for whom)
{
	u32 i;

	for (i = 0; i < frame->nr_slots; i++) {
		const struct npu_hw_slot *slot = &frame->slots[i];
		const struct npu_mapping *mapping = frame->buffers[i];

		if (mapping && (whom == NPU_SYNC_FOR_DEVICE || slot->flags))
			npu_bo_sync(mapping->bo,
				    le64_to_cpu(slot->address) - npu_mapping_address(mapping),
				    le32_to_cpu(slot->size), whom);
	}
}

void npu_frame_pool_init(struct npu_frame_pool *pool, struct npu_vm *vm, u32 nr_tasks)
{
	pool->dev = vm->memory->drm->dev;
	pool->vm = vm;
	pool->records_size = nr_tasks * sizeof(struct npu_task_record);
	spin_lock_init(&pool->lock);
	INIT_LIST_HEAD(&pool->spares);
}

/* Every frame has been put back. */
void npu_frame_pool_fini(struct npu_frame_pool *pool)
{
	struct npu_frame *frame, *next;

	list_for_each_entry_safe(frame, next, &pool->spares, node)
		npu_frame_free(pool, frame);
}
