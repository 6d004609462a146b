/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_RESULTS_H
#define NPU_RESULTS_H

#include <linux/llist.h>
#include <linux/poll.h>
#include <linux/rbtree.h>
#include <linux/workqueue.h>

struct drm_device;
struct drm_file;
struct npu_request;
struct npu_submitter;
struct npu_ticket;

/**
 * struct npu_usage - What a client has asked of the device.
 * @accepted: Requests accepted.
 * @in_flight: Accepted requests that have not yet retired.
 */
struct npu_usage {
	u64 accepted;
	u64 in_flight;
};

/**
 * struct npu_results - A client's requests from acceptance to collection.
 * @finished: Requests that the scheduler is done with, newest first.
 * @retire_lock: Held to retire a request, which keeps them in order. It is a spinlock so
 *	that no fence waits for a user's thread that was preempted with it.
 * @retiring: What has been taken from @finished, oldest first. Under @retire_lock.
 * @retire_work: Retires @finished when no thread is waiting to.
 * @spent: Retired requests that still hold their buffers.
 * @reap_work: Releases the buffers of @spent.
 * @nr_unreaped: Accepted requests that still hold their buffers.
 * @nr_waiters: Threads between npu_results_attend() and npu_results_leave().
 * @waiters: Where DRM_IOCTL_NPU_WAIT sleeps.
 * @pollers: Where poll() sleeps.
 * @lock: Covers the fields below.
 * @by_id: Requests that have not been collected.
 * @retired: The requests of @by_id that have retired, oldest first.
 * @nr_retired: Number of requests in @retired.
 * @usage: What DRM_NPU_QUERY_CLIENTS reports.
 */
struct npu_results {
	struct llist_head finished;
	spinlock_t retire_lock;
	struct llist_node *retiring;
	struct work_struct retire_work;
	struct llist_head spent;
	struct work_struct reap_work;
	atomic_t nr_unreaped;
	atomic_t nr_waiters;
	wait_queue_head_t waiters;
	wait_queue_head_t pollers;

	spinlock_t lock;
	struct rb_root by_id;
	struct list_head retired;
	unsigned int nr_retired;
	struct npu_usage usage;
};

void npu_results_init(struct npu_results *results);
void npu_results_drain(struct npu_submitter *submitter);
void npu_results_fini(struct npu_results *results);

bool npu_results_full(struct npu_results *results);
void npu_results_usage(struct npu_results *results, struct npu_usage *usage);
struct npu_request *npu_results_get_in_flight(struct npu_results *results, u64 id);

void npu_results_attend(struct npu_results *results);
void npu_results_leave(struct npu_results *results);
void npu_results_accept(struct npu_request *req);
void npu_results_finish(struct npu_ticket *ticket);

int npu_wait_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
__poll_t npu_results_poll(struct file *filp, poll_table *wait);

#endif /* NPU_RESULTS_H */
