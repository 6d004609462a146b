/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_REQUEST_H
#define NPU_REQUEST_H

#include <linux/kref.h>
#include <linux/llist.h>
#include <linux/rbtree.h>

#include "npu_sched.h"

struct drm_file;

/**
 * struct npu_request - One run of a model.
 * @ticket: What the scheduler and the hardware know of it, with its result.
 * @ref: One until it is reaped and one until it is collected.
 * @submitter: The open file that submitted it.
 * @model: Its model, until it is reaped.
 * @frame: Its slots and records, until it is reaped.
 * @records: Where its task records go, or NULL. The profiler owns that memory.
 * @context: Where it is saved when preempted, until it is reaped.
 * @fence: Signals when it retires; NULL if it neither waits for nor signals a fence.
 * @wait: What waits for its fences. Valid only while it is blocked.
 * @needs_sync: Some buffer of its own must be handed to the device and back.
 * @finished_node: In its submitter's finished or spent list.
 * @id_node: In its submitter's tree.
 * @retired_node: In its submitter's retired list; empty before it retires.
 */
struct npu_request {
	struct npu_ticket ticket;
	struct kref ref;
	struct npu_submitter *submitter;
	struct npu_model *model;
	struct npu_frame *frame;
	struct npu_task_record *records;
	struct npu_mapping *context;
	struct dma_fence *fence;
	struct npu_wait_job *wait;
	bool needs_sync;

	struct llist_node finished_node;
	struct rb_node id_node;
	struct list_head retired_node;
};

static inline struct npu_request *to_npu_request(struct npu_ticket *ticket)
{
	return container_of(ticket, struct npu_request, ticket);
}

static inline struct drm_npu_result *npu_request_result(struct npu_request *req)
{
	return &req->ticket.exec.result;
}

static inline struct npu_source_request *npu_request_observed(struct npu_request *req)
{
	return &req->ticket.exec.observed;
}

int npu_request_cache_init(void);
void npu_request_cache_fini(void);

void npu_request_unblock(struct npu_request *req, bool failed);
void npu_request_settle(struct npu_request *req);
void npu_request_unbind(struct npu_request *req);
void npu_request_put(struct npu_request *req);

void npu_request_stop_waiting(struct npu_ticket *ticket);
void npu_request_describe(struct npu_ticket *ticket, struct drm_npu_coredump_request *dump);

int npu_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* NPU_REQUEST_H */
