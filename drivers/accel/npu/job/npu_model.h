/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_MODEL_H
#define NPU_MODEL_H

#include <linux/kref.h>
#include <linux/list.h>
#include <linux/spinlock.h>

#include "npu_isa.h"
#include "npu_regs.h"

struct drm_device;
struct drm_file;
struct npu_client;

/**
 * struct npu_frame - The DMA memory of one request, which the next one reuses.
 * @node: In its model's spares.
 * @records: Room for the task records; NULL for an empty program.
 * @slots: The slot table.
 * @slots_dma: Its bus address.
 * @capacity: Entries in @slots and @buffers.
 * @nr_slots: Those in use.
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
 * struct npu_model - A registered program.
 * @ref: Held by its client's table and by its requests.
 * @client: Its client.
 * @meta: Its ID, name and layers.
 * @program: The driver's copy of the tasks; NULL if there are none.
 * @nr_tasks: Their number.
 * @sram_bytes: The SRAM that they use.
 * @estimate_ns: How long a run takes, or 0 before the first. Under the scheduler's lock.
 * @spares: Frames that no request is using.
 * @spares.lock: Covers them.
 * @spares.list: The frames.
 * @spares.count: Their number.
 */
struct npu_model {
	struct kref ref;
	struct npu_client *client;
	struct npu_meta *meta;
	struct npu_mapping *program;
	u32 nr_tasks;
	u32 sram_bytes;
	u64 estimate_ns;

	struct {
		spinlock_t lock;
		struct list_head list;
		unsigned int count;
	} spares;
};

struct npu_model *npu_model_get(struct npu_client *client, u64 id);
void npu_model_put(struct npu_model *model);
void npu_models_destroy(struct npu_client *client);
const struct npu_task *npu_model_tasks(const struct npu_model *model);

struct npu_frame *npu_frame_get(struct npu_model *model, u32 nr_slots);
void npu_frame_put(struct npu_model *model, struct npu_frame *frame);

int npu_model_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_model_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* NPU_MODEL_H */
