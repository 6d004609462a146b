/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_META_H
#define NPU_META_H

#include <linux/kref.h>
#include <linux/types.h>

#include "npu_log.h"

/**
 * struct npu_meta - What explains a model's requests; it outlives the model.
 * @ref: Held by the model, by its requests and by their log entries.
 * @size: The memory that it takes.
 * @log_users: Log entries that hold it. Under the log's lock.
 * @record: The model's record with the tables behind it, as readers get it. Constant.
 */
struct npu_meta {
	struct kref ref;
	size_t size;
	unsigned int log_users;
	struct drm_npu_model_record record;
};

/* Copy and check the name, layers, map and strings of @args, and give the model its ID. */
struct npu_meta *npu_meta_create(const struct drm_npu_model_create *args, u64 hash);
/* Trace the model's end, and drop the reference that npu_meta_create() gave. */
void npu_meta_destroy(struct npu_meta *meta);

struct npu_meta *npu_meta_get(struct npu_meta *meta);
void npu_meta_put(struct npu_meta *meta);

const struct drm_npu_layer *npu_meta_main_layer(const struct npu_meta *meta, u32 task);
const char *npu_meta_string(const struct npu_meta *meta, u32 offset);

#endif /* NPU_META_H */
