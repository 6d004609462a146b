// SPDX-License-Identifier: GPL-2.0-only
/* The cgroups' weights and caps. The core keeps them, and a source that schedules obeys them. */

#include <linux/bitfield.h>
#include <linux/capability.h>
#include <linux/cgroup.h>
#include <linux/export.h>
#include <linux/nsproxy.h>
#include <linux/rculist.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "npu_limit.h"
#include "npu_log_output.h"
#include "npu_sources.h"

#define NPU_LIMIT_WEIGHT	GENMASK(14, 0)
#define NPU_LIMIT_CAP		GENMASK(29, 15)

/* Value entries, by cgroup ID. A cgroup with the default limit has none. */
static DEFINE_XARRAY_FLAGS(npu_limits, XA_FLAGS_LOCK_IRQ);
static DEFINE_MUTEX(npu_limits_set_lock);

/**
 * npu_source_limit() - Get a cgroup's limit.
 * @cgroup_id: The cgroup.
 *
 * Return: The limit, which is the default for a cgroup that has been removed.
 */
struct drm_npu_limit npu_source_limit(u64 cgroup_id)
{
	unsigned long value = xa_to_value(xa_load(&npu_limits, cgroup_id));

	return (struct drm_npu_limit) {
		.cgroup_id = cgroup_id,
		.weight = FIELD_GET(NPU_LIMIT_WEIGHT, value) ?: DRM_NPU_DEFAULT_WEIGHT,
		.cap = FIELD_GET(NPU_LIMIT_CAP, value) ?: DRM_NPU_NO_CAP,
	};
}
EXPORT_SYMBOL_GPL(npu_source_limit);

static void npu_limit_announce(u64 cgroup_id)
{
	struct npu_source *source;

	guard(rcu)();
	list_for_each_entry_rcu(source, &npu_sources, link)
		if (source->ops->limit_changed)
			source->ops->limit_changed(source, cgroup_id);
}

void npu_limits_note_removal(u64 cgroup_id)
{
	void *old;

	scoped_guard(spinlock_irqsave, &npu_limits.xa_lock)
		old = __xa_erase(&npu_limits, cgroup_id);
	if (old)
		npu_limit_announce(cgroup_id);
}

static int npu_limit_store(struct cgroup *cgrp, const struct drm_npu_limit *args)
{
	struct drm_npu_limit limit;
	void *entry = NULL;
	int ret;

	if (!cgrp->level)
		return -EINVAL;
	if (cgrp->level > DRM_NPU_MAX_LIMIT_DEPTH)
		return -E2BIG;

	guard(mutex)(&npu_limits_set_lock);

	limit = npu_source_limit(args->cgroup_id);
	limit.weight = args->weight ?: limit.weight;
	limit.cap = args->cap ?: limit.cap;
	if (limit.weight != DRM_NPU_DEFAULT_WEIGHT || limit.cap != DRM_NPU_NO_CAP)
		entry = xa_mk_value(FIELD_PREP(NPU_LIMIT_WEIGHT, limit.weight) |
				    FIELD_PREP(NPU_LIMIT_CAP, limit.cap));
	ret = xa_err(xa_store_irq(&npu_limits, args->cgroup_id, entry, GFP_KERNEL));
	if (ret)
		return ret;

	/* Its removal may have been noted before the store. */
	if (!npu_cgroup_is_there(cgrp)) {
		npu_limits_note_removal(args->cgroup_id);
		return -ENOENT;
	}
	npu_limit_announce(args->cgroup_id);
	return 0;
}

int npu_limit_set(const struct drm_npu_limit *args)
{
	struct cgroup *cgrp;
	int ret;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (args->weight > DRM_NPU_MAX_WEIGHT || args->cap > DRM_NPU_NO_CAP ||
	    (args->cap && args->cap < DRM_NPU_MIN_CAP))
		return -EINVAL;

	cgrp = cgroup_get_from_id(args->cgroup_id);
	if (IS_ERR(cgrp))
		return PTR_ERR(cgrp);
	ret = npu_limit_store(cgrp, args);
	cgroup_put(cgrp);
	return ret;
}

/* A cgroup that is outside the caller's namespace is passed over. */
static int npu_limits_list_one(struct npu_log_output *out, u64 cgroup_id, char *path)
{
	struct drm_npu_limit_record record = {
		.header = NPU_RECORD_HEADER(LIMIT, record),
		.limit = npu_source_limit(cgroup_id),
	};
	struct cgroup *cgrp = cgroup_get_from_id(cgroup_id);

	if (IS_ERR(cgrp))
		return 0;

	*path = 0;
	cgroup_path_ns(cgrp, path, PATH_MAX, current->nsproxy->cgroup_ns);
	cgroup_put(cgrp);
	return npu_log_output_with_text(out, &record.header, &record.cgroup, path);
}

int npu_limits_list(struct npu_log_output *out, u64 *position)
{
	char *path __free(kfree) = kmalloc(PATH_MAX, GFP_KERNEL);
	unsigned long id;
	void *entry;
	int ret;

	if (!path)
		return -ENOMEM;

	xa_for_each_start(&npu_limits, id, entry, *position) {
		ret = npu_limits_list_one(out, id, path);
		if (ret)
			return ret;
		*position = id + 1;
		cond_resched();
	}
	return 0;
}

void npu_limits_exit(void)
{
	xa_destroy(&npu_limits);
}
