// SPDX-License-Identifier: GPL-2.0-only
/*
 * Follows the jobs of drivers that use drm_sched, by its tracepoints. A job that is
 * killed never reaches the one for its end, so that is taken from its fence.
 */

#include <linux/device.h>
#include <linux/rculist.h>
#include <linux/string.h>

#include <drm/gpu_scheduler.h>

#include "npu_hook.h"
#include "npu_tracker.h"

/*
 * rocket and etnaviv have a scheduler on each core, and a DRM device that is none
 * of them. The cores' driver has the DRM driver's name, perhaps with "-" and more.
 */
static noinline bool npu_sched_is_core_of(const struct device_driver *driver,
					  struct npu_tracker *tracker)
{
	size_t length = driver ? str_has_prefix(driver->name, tracker->source.driver) : 0;

	if (length && (!driver->name[length] || driver->name[length] == '-') &&
	    driver != READ_ONCE(tracker->source.dev->driver))
		return true;

	WRITE_ONCE(tracker->stranger, driver);
	return false;
}

static noinline struct npu_tracker *npu_sched_tracker_of_core(const struct device_driver *driver)
{
	struct npu_tracker *tracker;

	list_for_each_entry_lockless(tracker, &npu_sched_follower.trackers, link)
		if (npu_sched_is_core_of(driver, tracker))
			return tracker;
	return NULL;
}

static __always_inline struct npu_tracker *npu_sched_tracker(const struct drm_sched_job *sched_job)
{
	const struct device *dev = sched_job->s_fence->sched->dev;
	const struct device_driver *driver = dev ? READ_ONCE(dev->driver) : NULL;
	struct npu_tracker *tracker;
	bool known = true;

	list_for_each_entry_lockless(tracker, &npu_sched_follower.trackers, link) {
		if (tracker->source.dev == dev)
			return tracker;
		known &= READ_ONCE(tracker->stranger) == driver;
	}
	return known ? NULL : npu_sched_tracker_of_core(driver);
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

static noinline void npu_sched_note_queued(struct npu_tracker *tracker, struct dma_fence *fence)
{
	struct npu_job *job = npu_job_submit(tracker, fence);

	if (job && dma_fence_add_callback(dma_fence_get(fence), &job->callback, npu_sched_finished))
		npu_sched_finished(fence, &job->callback);
}

static void npu_sched_queue(void *unused, struct drm_sched_job *sched_job,
			    struct drm_sched_entity *entity)
{
	struct npu_tracker *tracker = npu_sched_tracker(sched_job);

	if (tracker)
		npu_sched_note_queued(tracker, &sched_job->s_fence->finished);
}

static noinline void npu_sched_note_run(struct npu_tracker *tracker, struct drm_sched_fence *fence)
{
	long timeout = fence->sched->timeout;
	struct npu_job *job;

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
	struct npu_tracker *tracker = npu_sched_tracker(sched_job);

	if (tracker)
		npu_sched_note_run(tracker, sched_job->s_fence);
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
	.let_go = npu_sched_let_go,
};
