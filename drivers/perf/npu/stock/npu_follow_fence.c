// SPDX-License-Identifier: GPL-2.0-only
/*
 * Follows a driver that makes one fence for each job, in the submitter's ioctl. It
 * holds no reference and no callback, since the driver may drop a fence unsignalled.
 * The probes see every fence of the machine, so they turn strangers away early.
 */

#include <linux/module.h>
#include <linux/rculist.h>
#include <linux/string.h>

#include "npu_hook.h"
#include "npu_tracker.h"

static const struct dma_fence_ops *npu_fence_ops(const struct dma_fence *fence)
{
	return (const struct dma_fence_ops __force *)READ_ONCE(fence->ops);
}

static noinline void npu_fence_note_made(struct npu_tracker *tracker, struct dma_fence *fence)
{
	struct npu_job *job;

	if (!READ_ONCE(tracker->fence_ops)) {
		if (strcmp(npu_fence_ops(fence)->get_driver_name(fence), tracker->source.driver))
			return;
		WRITE_ONCE(tracker->fence_ops, npu_fence_ops(fence));
	}

	job = npu_job_submit(tracker, fence);
	if (job) {
		guard(spinlock_irqsave)(&tracker->lock);
		npu_job_issue(job, NULL);
	}
}

static bool npu_fence_may_be_of(const struct npu_tracker *tracker, const struct dma_fence_ops *ops)
{
	const void *known = READ_ONCE(tracker->fence_ops);

	if (known)
		return known == ops;
	return !tracker->module ||
	       within_module_mem_type((unsigned long)ops, tracker->module, MOD_RODATA);
}

static void npu_fence_init(void *unused, struct dma_fence *fence)
{
	struct npu_tracker *tracker;

	list_for_each_entry_lockless(tracker, &npu_fence_follower.trackers, link)
		if (npu_fence_may_be_of(tracker, npu_fence_ops(fence)))
			return npu_fence_note_made(tracker, fence);
}

static noinline void npu_fence_note_ended(struct npu_tracker *tracker, struct dma_fence *fence)
{
	bool signalled = test_bit(DMA_FENCE_FLAG_SIGNALED_BIT, &fence->flags);
	struct npu_job *job;

	guard(spinlock_irqsave)(&tracker->lock);
	job = npu_job_find(tracker, fence);
	if (job)
		npu_job_end(job, signalled ? npu_job_status(job) : DRM_NPU_STATUS_CANCELLED);
}

static void npu_fence_signalled(void *unused, struct dma_fence *fence)
{
	struct npu_tracker *tracker;

	list_for_each_entry_lockless(tracker, &npu_fence_follower.trackers, link)
		if (READ_ONCE(tracker->fence_ops) == npu_fence_ops(fence))
			return npu_fence_note_ended(tracker, fence);
}

static void npu_fence_destroy(void *unused, struct dma_fence *fence)
{
	if (!test_bit(DMA_FENCE_FLAG_SIGNALED_BIT, &fence->flags))
		npu_fence_signalled(unused, fence);
}

static struct npu_hook npu_fence_hooks[] = {
	{ { "dma_fence_init" }, npu_fence_init },
	{ { "dma_fence_signaled" }, npu_fence_signalled },
	{ { "dma_fence_destroy" }, npu_fence_destroy },
	{}
};

struct npu_follower npu_fence_follower = {
	.hooks = npu_fence_hooks,
	.trackers = LIST_HEAD_INIT(npu_fence_follower.trackers),
};
