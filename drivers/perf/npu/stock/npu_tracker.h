/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_TRACKER_H
#define NPU_TRACKER_H

#include <linux/dma-fence.h>
#include <linux/hashtable.h>
#include <linux/npu_source.h>
#include <linux/spinlock.h>

/**
 * struct npu_job - A job of an unpatched driver, as a request.
 * @req: The core's part.
 * @tracker: Its device.
 * @fence: Signals as it ends, and names it.
 * @callback: For a follower that waits on @fence.
 * @node: In its device's table.
 * @link: Once it is issued, in its device's list of waiting or of running jobs.
 * @queue: The in-order queue that it was issued to, or NULL.
 * @issued: It has been handed to the device.
 * @timeout_ns: How long its driver lets it take, or 0.
 * @running: It has its share of the device.
 * @start_ns: When it began to run.
 * @share_start_ns: The device's share clock when it began to run.
 */
struct npu_job {
	struct npu_source_request req;
	struct npu_tracker *tracker;
	struct dma_fence *fence;
	struct dma_fence_cb callback;
	struct hlist_node node;
	struct list_head link;
	const void *queue;
	bool issued;
	u64 timeout_ns;
	bool running;
	u64 start_ns;
	u64 share_start_ns;
};

/**
 * struct npu_tracker - A followed device and its jobs.
 * @source: What the core knows of it.
 * @link: In its follower's list, which probes walk without a lock.
 * @module: Its driver's module, or NULL if that is built in.
 * @fence_ops: For the follower of fences: those of its jobs, once one has been seen.
 * @lock: Serialises the steps of its jobs. Nests inside a fence's lock.
 * @closing: Its jobs are being ended by whoever stops following it.
 * @unordered: Jobs of one queue have been seen to overtake each other.
 * @jobs: All that have not ended, by fence.
 * @waiting: Jobs that were issued behind another of their queue, oldest first.
 * @clock: What perf may ask for at any time.
 * @clock.lock: Covers it, and nests inside @lock.
 * @clock.running: The jobs that share the device.
 * @clock.nr_running: Entries of @clock.running.
 * @clock.now_ns: The time up to which the device has been shared out.
 * @clock.share_ns: What a job would have got, had it run all along.
 * @clock.rest_ns: What dividing has left over.
 */
struct npu_tracker {
	struct npu_source source;
	struct list_head link;
	struct module *module;
	const void *fence_ops;

	spinlock_t lock;
	bool closing;
	bool unordered;
	DECLARE_HASHTABLE(jobs, 10);
	struct list_head waiting;

	struct {
		raw_spinlock_t lock;
		struct list_head running;
		unsigned int nr_running;
		u64 now_ns;
		u64 share_ns;
		u32 rest_ns;
	} clock;
};

/**
 * struct npu_follower - A way to see the jobs of unpatched drivers.
 * @hooks: Its probes, which are attached while it has a device.
 * @trackers: Its devices.
 * @added: Optional: @trackers has a new entry.
 * @let_go: Optional: stop waiting for a job's fence. Returns how the job is to end.
 */
struct npu_follower {
	struct npu_hook *hooks;
	struct list_head trackers;
	void (*added)(void);
	enum drm_npu_status (*let_go)(struct npu_job *job);
};

extern struct npu_follower npu_sched_follower;
extern struct npu_follower npu_fence_follower;

struct npu_tracker *npu_tracker_alloc(void);
u64 npu_tracker_sync(struct npu_source *source);
void npu_tracker_end_all(struct npu_tracker *tracker, const struct npu_follower *follower);

struct npu_job *npu_job_submit(struct npu_tracker *tracker, struct dma_fence *fence);
struct npu_job *npu_job_find(struct npu_tracker *tracker, const struct dma_fence *fence);
void npu_job_issue(struct npu_job *job, const void *queue);
void npu_job_overtakes(struct npu_job *job);
enum drm_npu_status npu_job_status(const struct npu_job *job);
void npu_job_end(struct npu_job *job, enum drm_npu_status status);

#endif /* NPU_TRACKER_H */
