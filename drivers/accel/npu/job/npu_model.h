/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_MODEL_H
#define NPU_MODEL_H

#include <linux/kref.h>
#include <linux/npu_source.h>

#include "npu_frame.h"
#include "npu_isa.h"

struct drm_device;
struct drm_file;
struct npu_submitter;

/**
 * struct npu_model - A registered program.
 * @ref: Held by its submitter's table and by its requests.
 * @submitter: Who registered it.
 * @meta: Its ID, size, name and layers, which the profiler keeps.
 * @program: The driver's copy of the tasks; NULL if there are none.
 * @estimate_ns: How long a run takes, or 0 before the first. Under the scheduler's lock.
 * @frames: DMA memory for its requests.
 */
struct npu_model {
	struct kref ref;
	struct npu_submitter *submitter;
	struct npu_source_model *meta;
	struct npu_mapping *program;
	u64 estimate_ns;
	struct npu_frame_pool frames;
};

struct npu_model *npu_model_get(struct npu_submitter *submitter, u64 id);
void npu_model_put(struct npu_model *model);
void npu_models_destroy(struct npu_submitter *submitter);
const struct npu_task *npu_model_tasks(const struct npu_model *model);

int npu_model_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_model_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* NPU_MODEL_H */
