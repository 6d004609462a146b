/* SPDX-License-Identifier: MIT */
#ifndef LIBNPU_PROFILE_PRIVATE_H
#define LIBNPU_PROFILE_PRIVATE_H

#include <npu/profile.h>

/**
 * struct npu_profile - A request's record, with its tasks attributed.
 * @records: The allocation that holds @stored.
 * @stored: The request and its tasks as they came, which is how they are saved.
 * @wide: A copy of @stored with the fields that its version lacks, or NULL if it lacks none.
 * @record: @wide, or else @stored.
 * @layers: The layers of its model.
 * @costs: One for each row of @layers.
 * @causes: One for each row of @layers, and then their sum.
 * @tasks: A copy of the task records, with the shapes that only a bound model told; or NULL.
 * @raw_version: See npu_profile_raw_version().
 */
struct npu_profile {
	void *records;
	const struct drm_npu_record *stored;
	struct drm_npu_record *wide;
	const struct drm_npu_request_record *record;
	struct npu_layer_map *layers;
	struct npu_layer_cost *costs;
	struct npu_causes *causes;
	struct npu_task_record *tasks;
	uint32_t raw_version;
};

/*
 * Make the profile of the request whose record is at @offset in @records, which is from malloc()
 * and is freed with the profile, or on failure. @model may be NULL. Both records have been checked.
 */
int npu_profile_create(void *records, size_t offset, const struct drm_npu_model_record *model,
		       struct npu_profile **created);

/* npu_profile_task(), but with its width and depth wherever they are known. */
static inline const struct npu_task_record *shaped_task(const struct npu_profile *profile,
							uint32_t order)
{
	return profile->tasks ? &profile->tasks[order] : npu_profile_task(profile, order);
}

#endif /* LIBNPU_PROFILE_PRIVATE_H */
