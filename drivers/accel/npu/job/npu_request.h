/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_REQUEST_H
#define NPU_REQUEST_H

#include <linux/hrtimer.h>
#include <linux/kref.h>
#include <linux/llist.h>
#include <linux/rbtree.h>

#include "npu_observe.h"
#include "npu_frame.h"
#include "npu_rings.h"

enum npu_request_state {
	NPU_REQUEST_NEW,	/* it is not yet in its queue */
	NPU_REQUEST_BLOCKED,	/* it waits for fences */
	NPU_REQUEST_READY,
	NPU_REQUEST_ISSUED,	/* it is in a ring, or running */
	NPU_REQUEST_ENDED,	/* its result is known, but those before it may not be */
	NPU_REQUEST_FINISHED,	/* it has left the scheduler */
};

/**
 * struct npu_request - One run of a model.
 * @ref: One until it is reaped and one until it is collected.
 * @client: Its client.
 * @model: Its model, until it is reaped.
 * @frame: Its slots and records, until then.
 * @context: Where it is saved when preempted, until then.
 * @fence: Signals when it retires; NULL if it neither waits for nor signals a fence.
 * @job: What waits for its fences. Valid only while it is blocked.
 * @deadline_ns: When to give it up, or 0.
 * @deadline: The timer for that.
 * @records: Where its task records go, until it retires.
 * @run: Its latest stay in a ring.
 * @sched: The scheduler's part, under its lock.
 * @sched.queue: Its queue.
 * @sched.queue_node: In one of the queue's lists.
 * @sched.level_node: In its level's list, while it is issued.
 * @sched.state: How far it has come.
 * @sched.stop: The status that it is being stopped with; OK if it is not.
 * @sched.vstart: Its queue's virtual time when it was issued.
 * @sched.planned_ns: How long it was then expected to run.
 * @sched.announced: The start of @run has been traced.
 * @finished_node: In its client's finished or spent list.
 * @id_node: In its client's tree.
 * @retired_node: In its client's retired list; empty before that.
 * @result: Grows as it runs. While it is in a ring, under the lock of the rings.
 * @observed: What perf, the tracepoints and the log keep of it.
 */
struct npu_request {
	struct kref ref;
	struct npu_client *client;
	struct npu_model *model;
	struct npu_frame *frame;
	struct npu_mapping *context;
	struct dma_fence *fence;
	struct npu_job *job;
	u64 deadline_ns;
	struct hrtimer deadline;
	struct npu_records records;
	struct npu_run run;

	struct {
		struct npu_queue *queue;
		struct list_head queue_node;
		struct list_head level_node;
		enum npu_request_state state;
		enum drm_npu_status stop;
		s64 vstart;
		s64 planned_ns;
		bool announced;
	} sched;

	struct llist_node finished_node;
	struct rb_node id_node;
	struct list_head retired_node;
	struct drm_npu_result result;
	struct npu_observed_request observed;
};

int npu_request_cache_init(void);
void npu_request_cache_fini(void);

void npu_request_unbind(struct npu_request *req);
void npu_request_put(struct npu_request *req);

int npu_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_cancel_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_reserve_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* NPU_REQUEST_H */
