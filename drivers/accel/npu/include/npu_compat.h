/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Differences between the supported kernels. Stable kernels backport interface
 * changes, so a version number says little. Kbuild compiles each probe below
 * and defines NPU_HAVE_X in npu_probes.h for those that the kernel accepts.
 */
#ifndef NPU_COMPAT_H
#define NPU_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/sched.h>

#include <drm/drm_gem.h>
#include <drm/gpu_scheduler.h>

#ifdef NPU_PROBE

static inline void npu_probe(void *p)
{
#if defined(NPU_PROBE_SCHED_INIT_ARGS)
	drm_sched_init(p, p);
#elif defined(NPU_PROBE_SCHED_JOB_CLIENT_ID)
	drm_sched_job_init(p, p, 1, p, 0);
#elif defined(NPU_PROBE_HRTIMER_SETUP)
	hrtimer_setup(p, p, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
#elif defined(NPU_PROBE_GEM_OBJECT_ACTIVE)
	(void)DRM_GEM_OBJECT_ACTIVE;
#endif
}

#else

#include "npu_probes.h"

/* A scheduler with one run queue and no timeout. */
static inline int npu_drm_sched_init(struct drm_gpu_scheduler *sched,
				     const struct drm_sched_backend_ops *ops,
				     struct workqueue_struct *wq, u32 credits, struct device *dev)
{
#ifdef NPU_HAVE_SCHED_INIT_ARGS
	const struct drm_sched_init_args args = {
		.ops = ops,
		.submit_wq = wq,
		.num_rqs = 1,
		.credit_limit = credits,
		.timeout = MAX_SCHEDULE_TIMEOUT,
		.name = KBUILD_MODNAME,
		.dev = dev,
	};

	return drm_sched_init(sched, &args);
#else
	return drm_sched_init(sched, ops, wq, 1, credits, 0, MAX_SCHEDULE_TIMEOUT, NULL, NULL,
			      KBUILD_MODNAME, dev);
#endif
}

static inline int npu_drm_sched_job_init(struct drm_sched_job *job,
					 struct drm_sched_entity *entity, u32 credits,
					 u64 client_id)
{
#ifdef NPU_HAVE_SCHED_JOB_CLIENT_ID
	return drm_sched_job_init(job, entity, credits, NULL, client_id);
#else
	return drm_sched_job_init(job, entity, credits, NULL);
#endif
}

#ifndef NPU_HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

/* What drm_print_memory_stats() is to print. Older kernels always print what is active. */
#ifdef NPU_HAVE_GEM_OBJECT_ACTIVE
#define NPU_MEMORY_STATUSES (DRM_GEM_OBJECT_RESIDENT | DRM_GEM_OBJECT_ACTIVE)
#else
#define NPU_MEMORY_STATUSES DRM_GEM_OBJECT_RESIDENT
#endif

/* MODULE_IMPORT_NS() takes a token in some kernels and a string in others. */
#define NPU_IMPORT_NS(name) MODULE_INFO(import_ns, name)

#endif /* NPU_PROBE */

#endif /* NPU_COMPAT_H */
