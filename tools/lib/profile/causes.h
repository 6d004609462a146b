/* SPDX-License-Identifier: MIT */
#ifndef LIBNPU_CAUSES_H
#define LIBNPU_CAUSES_H

#include <npu/profile.h>

/* The M of a task on the array whose record has its shape; else 0. */
static inline uint64_t npu_task_pixels(const struct npu_task_record *task)
{
	return task->width && task->depth ? task->macs / task->width / task->depth : 0;
}

struct npu_causes npu_split_task(const struct npu_task_record *task,
				 const struct npu_target *target);

/* Set @causes, which has an entry for each row of @map, and then one for the whole request. */
void npu_split_request(const struct npu_layer_map *map,
		       const struct drm_npu_request_record *request,
		       const struct npu_task_record *tasks, size_t count, size_t stride,
		       struct npu_causes *causes);

static inline void npu_causes_add(struct npu_causes *sum, const struct npu_causes *causes)
{
	for (int cause = 0; cause < NPU_NR_CAUSES; cause++)
		sum->v[cause] += causes->v[cause];
}

#endif /* LIBNPU_CAUSES_H */
