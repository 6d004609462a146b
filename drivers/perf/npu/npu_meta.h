/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_META_H
#define NPU_META_H

#include <linux/kref.h>
#include <linux/npu_source.h>

/**
 * struct npu_meta - What explains a model's requests; it outlives the source's model.
 * @ref: Held by the source, by requests and by their log entries.
 * @size: The memory that it takes.
 * @spare_tasks: The task records of a request that has left the log, for the next to reuse.
 * @log_users: Log entries that hold it.
 * @log_payer: The user of the first. These two are under the log's lock; the rest is constant.
 * @model: The source's view of @record.
 * @printable_name: Its name, for tracepoints.
 * @record: What readers get, with its tables behind it, and then the labels.
 */
struct npu_meta {
	struct kref ref;
	size_t size;
	struct npu_task_record *spare_tasks;
	unsigned int log_users;
	struct npu_user *log_payer;
	struct npu_source_model model;
	char printable_name[DRM_NPU_NAME_SIZE];
	struct drm_npu_model_record record;
};

#define to_npu_meta(m) container_of(m, struct npu_meta, model)

static inline struct npu_meta *npu_meta_get(struct npu_meta *meta)
{
	kref_get(&meta->ref);
	return meta;
}

void npu_meta_put(struct npu_meta *meta);

u32 npu_model_task_entries(const struct npu_source_model *model, u32 task,
			   const struct drm_npu_map_entry **first);
u32 npu_model_layer_row(const struct npu_source_model *model, s32 id);

#endif /* NPU_META_H */
