/* SPDX-License-Identifier: MIT */
/* The cgroups' limits, by path. */
#ifndef NPU_LIMITS_VIEW_H
#define NPU_LIMITS_VIEW_H

#include <npu/tenant.h>

#include "index.h"

/* The key is the path. */
struct cgroup_limit {
	struct key key;
	struct drm_npu_limit limit;
};

/* Replace @limits with those that are not the default. Errors are libnpu's. */
int limits_read(struct index *limits);

/* The limit of @path, which is added as the default if need be. */
struct cgroup_limit *limits_get(struct index *limits, const char *path);

/* The weight of @path, and the least of its own cap and those above it. */
struct drm_npu_limit limits_in_force(const struct index *limits, const char *path);

/* NaN for no cap. */
double cap_percent(uint32_t cap);

#endif /* NPU_LIMITS_VIEW_H */
