/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_FENCE_H
#define NPU_FENCE_H

#include "npu_accel.h"

struct dma_fence;
struct npu_request;
struct npu_wait_job;

/**
 * struct npu_timeline - The fences of one queue. Under its submitter's lock.
 * @context: The context of its fences.
 * @seqno: The sequence number of its latest fence.
 * @waiter: Its drm_sched, from the first time that a request had to wait.
 */
struct npu_timeline {
	u64 context;
	u64 seqno;
	struct npu_waiter *waiter;
};

/**
 * struct npu_syncs - The syncobjs of a request while it is being submitted.
 * @job: What will wait for its fences; NULL if all have signalled.
 * @signals: The syncobjs that get its fence.
 * @nr_signals: Number of entries in @signals.
 */
struct npu_syncs {
	struct npu_wait_job *job;
	struct npu_signal *signals;
	unsigned int nr_signals;
};

void npu_timeline_init(struct npu_timeline *timeline);
void npu_timeline_fini(struct npu_timeline *timeline);

int npu_syncs_prepare(struct npu_syncs *syncs, struct npu_request *req,
		      struct npu_timeline *timeline, const struct drm_npu_array *array);
void npu_syncs_abandon(struct npu_syncs *syncs);
void npu_syncs_publish(struct npu_syncs *syncs, struct npu_request *req);
void npu_syncs_push(struct npu_syncs *syncs);

void npu_wait_job_open_gates(struct npu_wait_job *job);
void npu_fence_signal(struct dma_fence *fence, enum drm_npu_status status);

#endif /* NPU_FENCE_H */
