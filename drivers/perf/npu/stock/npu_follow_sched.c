// SPDX-License-Identifier: GPL-2.0-only
/*
 * Follows the jobs of drivers that use drm_sched, by its tracepoints. A job that is
 * killed never reaches the one for its end, so that is taken from its fence.
 */

#include <linux/device.h>
#include <linux/hash.h>
#include <linux/rculist.h>
#include <linux/string.h>
#include <linux/tracepoint.h>

#include <drm/gpu_scheduler.h>

#include "npu_hook.h"
#include "npu_tracker.h"

#define NPU_STRANGER_BITS 4

/*
 * Drivers that have no followed device, so that a GPU's jobs are turned away in a few
 * instructions. The low bit of each is set, to tell no driver from an empty place.
 */
static unsigned long npu_strangers[BIT(NPU_STRANGER_BITS)];

static __always_inline unsigned long *npu_stranger_place(const struct device_driver *driver)
{
	return &npu_strangers[hash_ptr(driver, NPU_STRANGER_BITS)];
}

static __always_inline bool npu_sched_is_stranger(const struct drm_sched_job *sched_job)
{
	const struct device *dev = sched_job->s_fence->sched->dev;
	const struct device_driver *driver;

	if (!dev)
		return true;
	driver = READ_ONCE(dev->driver);
	return READ_ONCE(*npu_stranger_place(driver)) == ((unsigned long)driver | 1);
}

/* A probe that has not seen the new device may still be noting its driver. */
static void npu_sched_forget_strangers(void)
{
	unsigned int i;

	tracepoint_synchronize_unregister();
	for (i = 0; i < ARRAY_SIZE(npu_strangers); i++)
		WRITE_ONCE(npu_strangers[i], 0);
}

/*
 * rocket and etnaviv have a scheduler on each core, and a DRM device that is none
 * of them. The cores' driver has the DRM driver's name, perhaps with "-" and more.
 */
static bool npu_sched_is_core_of(const struct device_driver *driver,
				 const struct npu_source *source)
{
	size_t length = driver ? str_has_prefix(driver->name, source->driver) : 0;

	return length && (!driver->name[length] || driver->name[length] == '-');
}

static struct npu_tracker *npu_sched_tracker(const struct drm_sched_job *sched_job)
{
	const struct device *dev = sched_job->s_fence->sched->dev;
	const struct device_driver *driver = READ_ONCE(dev->driver);
	struct npu_tracker *tracker;
	bool has_sibling = false;

	list_for_each_entry_lockless(tracker, &npu_sched_follower.trackers, link)
		if (tracker->source.dev == dev)
			return tracker;

	list_for_each_entry_lockless(tracker, &npu_sched_follower.trackers, link) {
		if (driver == READ_ONCE(tracker->source.dev->driver))
			has_sibling = true;
		else if (npu_sched_is_core_of(driver, &tracker->source))
			return tracker;
	}

	if (!has_sibling)
		WRITE_ONCE(*npu_stranger_place(driver), (unsigned long)driver | 1);
	return NULL;
}

static void npu_sched_finished(struct dma_fence *fence, struct dma_fence_cb *callback)
{
	struct npu_job *job = container_of(callback, struct npu_job, callback);
	struct npu_tracker *tracker = job->tracker;

	scoped_guard(spinlock_irqsave, &tracker->lock) {
		if (tracker->closing)
			return;
		/* A job without a fence of the hardware's was never on it. */
		if (!fence->error && container_of(fence, struct drm_sched_fence, finished)->parent)
			npu_job_overtakes(job);
		npu_job_end(job, npu_job_status(job));
	}
	dma_fence_put(fence);
}

static noinline void npu_sched_note_queued(struct drm_sched_job *sched_job)
{
	struct npu_tracker *tracker = npu_sched_tracker(sched_job);
	struct dma_fence *fence = &sched_job->s_fence->finished;
	struct npu_job *job = tracker ? npu_job_submit(tracker, fence) : NULL;

	if (job && dma_fence_add_callback(dma_fence_get(fence), &job->callback, npu_sched_finished))
		npu_sched_finished(fence, &job->callback);
}

static void npu_sched_queue(void *unused, struct drm_sched_job *sched_job,
			    struct drm_sched_entity *entity)
{
	if (!npu_sched_is_stranger(sched_job))
		npu_sched_note_queued(sched_job);
}

static noinline void npu_sched_note_run(struct drm_sched_job *sched_job)
{
	struct npu_tracker *tracker = npu_sched_tracker(sched_job);
	struct drm_sched_fence *fence = sched_job->s_fence;
	long timeout = fence->sched->timeout;
	struct npu_job *job;

	if (!tracker)
		return;

	guard(spinlock_irqsave)(&tracker->lock);
	job = npu_job_find(tracker, &fence->finished);
	if (!job)
		return;

	/* Its timer starts just before this, and may fire a tick early. */
	if (timeout > 2 && timeout != MAX_SCHEDULE_TIMEOUT)
		job->timeout_ns = jiffies64_to_nsecs(timeout - 2);
	npu_job_issue(job, fence->sched);
}

static void npu_sched_run(void *unused, struct drm_sched_job *sched_job,
			  struct drm_sched_entity *entity)
{
	if (!npu_sched_is_stranger(sched_job))
		npu_sched_note_run(sched_job);
}

static enum drm_npu_status npu_sched_let_go(struct npu_job *job)
{
	enum drm_npu_status status = DRM_NPU_STATUS_REMOVED;

	if (!dma_fence_remove_callback(job->fence, &job->callback))
		status = npu_job_status(job);
	dma_fence_put(job->fence);
	return status;
}

static struct npu_hook npu_sched_hooks[] = {
	{ { "drm_sched_job_run", "drm_run_job" }, npu_sched_run },
	{ { "drm_sched_job_queue", "drm_sched_job" }, npu_sched_queue },
	{}
};

struct npu_follower npu_sched_follower = {
	.hooks = npu_sched_hooks,
	.trackers = LIST_HEAD_INIT(npu_sched_follower.trackers),
	.added = npu_sched_forget_strangers,
	.let_go = npu_sched_let_go,
};
