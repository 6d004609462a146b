// SPDX-License-Identifier: MIT
/* The cgroups' limits, by path. */
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "cli.h"
#include "limits_view.h"

static const struct drm_npu_limit default_limit = { .weight = DRM_NPU_DEFAULT_WEIGHT,
						    .cap = DRM_NPU_NO_CAP };

struct cgroup_limit *limits_get(struct index *limits, const char *path)
{
	bool added;
	struct cgroup_limit *found = cli_nonnull(
		index_get(limits, (struct key){ .text = path }, sizeof(*found), &added));

	if (added)
		found->limit = default_limit;
	return found;
}

static void add_limit(void *limits, const struct drm_npu_limit *limit, const char *cgroup)
{
	limits_get(limits, cgroup)->limit = *limit;
}

int limits_read(struct index *limits)
{
	int ret;

	index_free(limits, NULL);
	ret = npu_limits(add_limit, limits);
	return MIN(ret, 0);
}

struct drm_npu_limit limits_in_force(const struct index *limits, const char *path)
{
	const struct cgroup_limit *found = index_find(limits, (struct key){ .text = path });
	struct drm_npu_limit limit = found ? found->limit : default_limit;
	char *above = cli_nonnull(strdup(path)), *slash;

	while ((slash = strrchr(above, '/'))) {
		*slash = '\0';
		found = index_find(limits, (struct key){ .text = *above ? above : "/" });
		if (found)
			limit.cap = MIN(limit.cap, found->limit.cap);
	}
	free(above);
	return limit;
}

double cap_percent(uint32_t cap)
{
	return cap < DRM_NPU_NO_CAP ? 100.0 * cap / DRM_NPU_NO_CAP : NAN;
}
