// SPDX-License-Identifier: GPL-2.0-only

#include <linux/math64.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "npu_tracker.h"

/**
 * DOC: Timing the jobs of an unpatched driver
 *
 * A follower sees three things: a job is submitted, it is issued to the device,
 * and it ends. It does not see when the hardware turns to it.
 *
 * A queue runs in order, so a job starts at the later of its issue and the end of
 * the one before it. The jobs that have started and not ended share each moment
 * equally, so that they sum to the time for which the device had work. One clock
 * serves them all: it runs at 1/N of real time while N jobs share, and a job's
 * busy_ns is what that clock gained during its run.
 *
 * All of this happens inside the driver's own paths, so nothing here sleeps or
 * dips into the reserves of memory. A job that cannot be noted is counted.
 */

#define NPU_JOB_GFP (GFP_NOWAIT | __GFP_NOWARN)

struct npu_tracker *npu_tracker_alloc(void)
{
	struct npu_tracker *tracker = kvzalloc(sizeof(*tracker), GFP_KERNEL);

	if (!tracker)
		return NULL;

	spin_lock_init(&tracker->lock);
	INIT_LIST_HEAD(&tracker->waiting);
	raw_spin_lock_init(&tracker->clock.lock);
	INIT_LIST_HEAD(&tracker->clock.running);
	return tracker;
}

/* Share the device out up to the present, which is returned. */
static u64 npu_tracker_advance(struct npu_tracker *tracker)
{
	u64 now = max(ktime_get_ns(), tracker->clock.now_ns);
	u64 elapsed = now - tracker->clock.now_ns + tracker->clock.rest_ns;

	lockdep_assert_held(&tracker->clock.lock);

	if (tracker->clock.nr_running)
		tracker->clock.share_ns += div_u64_rem(elapsed, tracker->clock.nr_running,
						       &tracker->clock.rest_ns);
	tracker->clock.now_ns = now;
	return now;
}

static u64 npu_job_busy_ns(const struct npu_job *job)
{
	return job->running ? job->tracker->clock.share_ns - job->share_start_ns : 0;
}

u64 npu_tracker_sync(struct npu_source *source)
{
	struct npu_tracker *tracker = container_of(source, struct npu_tracker, source);
	struct npu_counters so_far = {};
	struct npu_job *job;
	u64 now;

	guard(raw_spinlock_irqsave)(&tracker->clock.lock);
	now = npu_tracker_advance(tracker);
	list_for_each_entry(job, &tracker->clock.running, link) {
		so_far.v[NPU_COUNTER_BUSY_NS] = npu_job_busy_ns(job);
		npu_source_progress(&job->req, &so_far);
	}
	return now;
}

/* Note a job of the calling task. Returns NULL if it can only be counted. */
struct npu_job *npu_job_submit(struct npu_tracker *tracker, struct dma_fence *fence)
{
	struct npu_job *job = kzalloc(sizeof(*job), NPU_JOB_GFP);

	if (!job || npu_source_prepare(&job->req, &tracker->source, NULL, NPU_JOB_GFP)) {
		npu_source_count_unrecorded(&tracker->source);
		kfree(job);
		return NULL;
	}

	job->tracker = tracker;
	job->fence = fence;
	INIT_LIST_HEAD(&job->link);
	npu_source_submit(&job->req, ktime_get_ns());

	guard(spinlock_irqsave)(&tracker->lock);
	hash_add(tracker->jobs, &job->node, (unsigned long)fence);
	return job;
}

struct npu_job *npu_job_find(struct npu_tracker *tracker, const struct dma_fence *fence)
{
	struct npu_job *job;

	lockdep_assert_held(&tracker->lock);

	hash_for_each_possible(tracker->jobs, job, node, (unsigned long)fence)
		if (job->fence == fence)
			return job;
	return NULL;
}

/* Give @job its share from the time that the clock has reached. */
static void npu_job_join(struct npu_job *job)
{
	struct npu_tracker *tracker = job->tracker;

	lockdep_assert_held(&tracker->clock.lock);

	job->running = true;
	job->start_ns = tracker->clock.now_ns;
	job->share_start_ns = tracker->clock.share_ns;
	list_move_tail(&job->link, &tracker->clock.running);
	if (tracker->clock.nr_running++)
		WRITE_ONCE(tracker->source.time_kind, DRM_NPU_TIME_OCCUPANCY);
}

static void npu_job_start(struct npu_job *job)
{
	u64 now;

	scoped_guard(raw_spinlock, &job->tracker->clock.lock) {
		now = npu_tracker_advance(job->tracker);
		npu_job_join(job);
	}
	npu_source_start(&job->req, now);
}

static struct npu_job *npu_job_first_of_queue(struct list_head *jobs, const void *queue)
{
	struct npu_job *job;

	if (queue)
		list_for_each_entry(job, jobs, link)
			if (job->queue == queue)
				return job;
	return NULL;
}

/* The device has @job from now on. With a @queue, it waits for those before it there. */
void npu_job_issue(struct npu_job *job, const void *queue)
{
	struct npu_tracker *tracker = job->tracker;

	lockdep_assert_held(&tracker->lock);

	if (job->issued)
		return;
	job->issued = true;
	job->queue = tracker->unordered ? NULL : queue;

	if (npu_job_first_of_queue(&tracker->clock.running, job->queue))
		list_add_tail(&job->link, &tracker->waiting);
	else
		npu_job_start(job);
}

/* The device has finished @job. If that was waiting its turn, the device takes no turns. */
void npu_job_overtakes(struct npu_job *job)
{
	struct npu_tracker *tracker = job->tracker;

	lockdep_assert_held(&tracker->lock);

	if (job->running || !job->issued)
		return;

	tracker->unordered = true;
	while (!list_empty(&tracker->waiting))
		npu_job_start(list_first_entry(&tracker->waiting, struct npu_job, link));
}

/* How a job ended, by its signalled fence. drm_sched cancels the job that timed out. */
enum drm_npu_status npu_job_status(const struct npu_job *job)
{
	switch (job->fence->error) {
	case 0:
		return DRM_NPU_STATUS_OK;
	case -ETIME:
	case -ETIMEDOUT:
		return DRM_NPU_STATUS_TIMEOUT;
	case -ECANCELED:
		if (job->running && job->timeout_ns &&
		    ktime_get_ns() - job->start_ns >= job->timeout_ns)
			return DRM_NPU_STATUS_TIMEOUT;
		return DRM_NPU_STATUS_CANCELLED;
	case -ESRCH:
		return DRM_NPU_STATUS_CANCELLED;
	case -ENODEV:
		return DRM_NPU_STATUS_REMOVED;
	default:
		return DRM_NPU_STATUS_FAULT;
	}
}

/* Retire and free @job. The next of its queue takes over at the same moment. */
void npu_job_end(struct npu_job *job, enum drm_npu_status status)
{
	struct npu_tracker *tracker = job->tracker;
	struct npu_counters cost = {};
	struct npu_job *next = NULL;
	u64 now;

	lockdep_assert_held(&tracker->lock);

	if (job->running && !tracker->closing)
		next = npu_job_first_of_queue(&tracker->waiting, job->queue);

	scoped_guard(raw_spinlock, &tracker->clock.lock) {
		now = npu_tracker_advance(tracker);
		cost.v[NPU_COUNTER_BUSY_NS] = npu_job_busy_ns(job);
		tracker->clock.nr_running -= job->running;
		list_del(&job->link);
		if (next)
			npu_job_join(next);
	}

	hash_del(&job->node);
	npu_source_retire(&job->req, status, now, &cost, NULL);
	npu_source_release(&job->req);
	kfree(job);

	if (next)
		npu_source_start(&next->req, now);
}

/* End the jobs in flight, once no probe can reach @tracker. The driver's own jobs go on. */
void npu_tracker_end_all(struct npu_tracker *tracker, const struct npu_follower *follower)
{
	enum drm_npu_status status;
	struct hlist_node *next;
	struct npu_job *job;
	unsigned int bucket;

	scoped_guard(spinlock_irqsave, &tracker->lock)
		tracker->closing = true;

	hash_for_each_safe(tracker->jobs, bucket, next, job, node) {
		status = follower->let_go ? follower->let_go(job) : DRM_NPU_STATUS_REMOVED;
		scoped_guard(spinlock_irqsave, &tracker->lock)
			npu_job_end(job, status);
		cond_resched();
	}
}
