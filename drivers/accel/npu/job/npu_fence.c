// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Fences
 *
 * Each queue has a drm_sched of its own, which holds a request back until the
 * fences that it waits for have signalled and then tells the device's scheduler
 * that it is ready. A request with nothing to wait for is ready at once and
 * skips drm_sched, which would cost it two trips through a workqueue. It cannot
 * overtake: the queue's order is kept by the device's scheduler.
 *
 * drm_sched cannot give up on one job's dependency, so it is not shown the
 * fences themselves. It waits for a gate in front of each, which opens when the
 * fence signals or when the request is stopped.
 *
 * A request whose buffers need a sync always goes through drm_sched, and takes all
 * of its credits. So it gets its inputs only once the request before it has given
 * back its outputs, which may be the same bytes.
 */

#include <linux/dma-fence-chain.h>
#include <linux/module.h>
#include <linux/slab.h>

#include <drm/drm_file.h>
#include <drm/drm_syncobj.h>

#include "npu_array.h"
#include "npu_compat.h"
#include "npu_ioctl.h"
#include "npu_request.h"
#include "npu_submitter.h"

struct npu_fence {
	struct dma_fence base;
	spinlock_t lock;	/* for @base, which may outlive its client */
};

struct npu_gate {
	struct npu_fence fence;
	struct dma_fence *target;
	struct dma_fence_cb cb;
};

struct npu_waiter {
	struct drm_gpu_scheduler sched;
	struct drm_sched_entity entity;
	atomic_t nr_jobs;
	wait_queue_head_t idle;
};

struct npu_wait_job {
	struct drm_sched_job base;
	struct npu_waiter *waiter;
	struct npu_request *req;
	unsigned int nr_gates;
	struct npu_gate *gates[];
};

struct npu_signal {
	struct drm_syncobj *syncobj;
	struct dma_fence_chain *chain;
	u64 point;
};

static const char *npu_fence_name(struct dma_fence *fence)
{
	return KBUILD_MODNAME;
}

/* A sync file or another driver can keep a fence, and with it these functions, for ever. */
static void npu_fence_release(struct dma_fence *fence)
{
	dma_fence_free(fence);
	module_put(THIS_MODULE);
}

static const struct dma_fence_ops npu_fence_ops = {
	.get_driver_name = npu_fence_name,
	.get_timeline_name = npu_fence_name,
	.release = npu_fence_release,
};

static const struct dma_fence_ops npu_gate_ops = {
	.get_driver_name = npu_fence_name,
	.get_timeline_name = npu_fence_name,
};

static struct dma_fence *npu_fence_create(struct npu_timeline *timeline)
{
	struct npu_fence *fence = kmalloc(sizeof(*fence), GFP_KERNEL_ACCOUNT);

	if (!fence)
		return NULL;

	__module_get(THIS_MODULE);
	spin_lock_init(&fence->lock);
	dma_fence_init(&fence->base, &npu_fence_ops, &fence->lock, timeline->context,
		       ++timeline->seqno);
	return &fence->base;
}

void npu_fence_signal(struct dma_fence *fence, enum drm_npu_status status)
{
	static const int errors[DRM_NPU_NR_STATUSES] = {
		[DRM_NPU_STATUS_FAULT] = -EFAULT,
		[DRM_NPU_STATUS_CANCELLED] = -ECANCELED,
		[DRM_NPU_STATUS_DEADLINE] = -ETIME,
		[DRM_NPU_STATUS_HANG] = -ETIMEDOUT,
		[DRM_NPU_STATUS_TIMEOUT] = -ETIMEDOUT,
		[DRM_NPU_STATUS_DEVICE_ERROR] = -EIO,
		[DRM_NPU_STATUS_REMOVED] = -ENODEV,
		[DRM_NPU_STATUS_DEPENDENCY] = -ECANCELED,
	};

	if (errors[status])
		dma_fence_set_error(fence, errors[status]);
	dma_fence_signal(fence);
}

/* A point of a timeline does not take on the error of the fence inside it. */
static bool npu_fence_failed(struct dma_fence *fence)
{
	return dma_fence_get_status(dma_fence_chain_contained(fence)) < 0;
}

static void npu_gate_open(struct dma_fence *target, struct dma_fence_cb *cb)
{
	dma_fence_signal(&container_of(cb, struct npu_gate, cb)->fence.base);
}

void npu_wait_job_open_gates(struct npu_wait_job *job)
{
	unsigned int i;

	for (i = 0; i < job->nr_gates; i++)
		dma_fence_signal(&job->gates[i]->fence.base);
}

static void npu_wait_job_destroy(struct npu_wait_job *job)
{
	unsigned int i;

	for (i = 0; i < job->nr_gates; i++) {
		struct npu_gate *gate = job->gates[i];

		dma_fence_remove_callback(gate->target, &gate->cb);
		dma_fence_put(gate->target);
		dma_fence_put(&gate->fence.base);
	}
	drm_sched_job_cleanup(&job->base);
	kfree(job);
}

static struct dma_fence *npu_wait_job_run(struct drm_sched_job *base)
{
	struct npu_wait_job *job = container_of(base, struct npu_wait_job, base);
	struct dma_fence *fence = dma_fence_get(job->req->fence);
	bool failed = false;
	unsigned int i;

	for (i = 0; i < job->nr_gates; i++)
		failed |= npu_fence_failed(job->gates[i]->target);

	npu_request_unblock(job->req, failed);
	return fence;
}

static void npu_wait_job_free(struct drm_sched_job *base)
{
	struct npu_wait_job *job = container_of(base, struct npu_wait_job, base);
	struct npu_waiter *waiter = job->waiter;

	npu_wait_job_destroy(job);
	if (atomic_dec_and_test(&waiter->nr_jobs))
		wake_up(&waiter->idle);
}

/* Jobs have no timeout: the watchdog knows which request holds the device. */
static const struct drm_sched_backend_ops npu_wait_job_ops = {
	.run_job = npu_wait_job_run,
	.free_job = npu_wait_job_free,
};

static int npu_timeline_add_waiter(struct npu_timeline *timeline, struct npu_job_device *jdev)
{
	struct npu_waiter *waiter __free(kfree) = kzalloc(sizeof(*waiter), GFP_KERNEL_ACCOUNT);
	struct drm_gpu_scheduler *sched;
	int ret;

	if (!waiter)
		return -ENOMEM;
	init_waitqueue_head(&waiter->idle);

	sched = &waiter->sched;
	ret = npu_drm_sched_init(sched, &npu_wait_job_ops, jdev->wq, DRM_NPU_MAX_IN_FLIGHT,
				 jdev->drm->dev);
	if (ret)
		return ret;

	ret = drm_sched_entity_init(&waiter->entity, DRM_SCHED_PRIORITY_KERNEL, &sched, 1, NULL);
	if (ret) {
		drm_sched_fini(sched);
		return ret;
	}

	timeline->waiter = no_free_ptr(waiter);
	return 0;
}

void npu_timeline_init(struct npu_timeline *timeline)
{
	timeline->context = dma_fence_context_alloc(1);
}

/* All of the queue's requests have retired. */
void npu_timeline_fini(struct npu_timeline *timeline)
{
	struct npu_waiter *waiter = timeline->waiter;

	if (!waiter)
		return;

	wait_event(waiter->idle, !atomic_read(&waiter->nr_jobs));
	drm_sched_wqueue_stop(&waiter->sched);
	drm_sched_entity_fini(&waiter->entity);
	drm_sched_fini(&waiter->sched);
	kfree(waiter);
}

static int npu_syncs_add_job(struct npu_syncs *syncs, struct npu_request *req,
			     struct npu_timeline *timeline, u32 max_gates)
{
	struct npu_wait_job *job;
	int ret;

	if (!timeline->waiter) {
		ret = npu_timeline_add_waiter(timeline, req->submitter->jdev);
		if (ret)
			return ret;
	}

	job = kzalloc(struct_size(job, gates, max_gates), GFP_KERNEL_ACCOUNT);
	if (!job)
		return -ENOMEM;

	ret = npu_drm_sched_job_init(&job->base, &timeline->waiter->entity,
				     req->needs_sync ? DRM_NPU_MAX_IN_FLIGHT : 1,
				     req->submitter->file->client_id);
	if (ret) {
		kfree(job);
		return ret;
	}

	job->waiter = timeline->waiter;
	job->req = req;
	syncs->job = job;
	return 0;
}

static int npu_wait_job_add_gate(struct npu_wait_job *job, struct dma_fence *target)
{
	struct npu_gate *gate = kzalloc(sizeof(*gate), GFP_KERNEL_ACCOUNT);

	if (!gate)
		return -ENOMEM;

	spin_lock_init(&gate->fence.lock);
	dma_fence_init(&gate->fence.base, &npu_gate_ops, &gate->fence.lock,
		       dma_fence_context_alloc(1), 1);
	gate->target = dma_fence_get(target);
	job->gates[job->nr_gates++] = gate;

	if (dma_fence_add_callback(target, &gate->cb, npu_gate_open))
		npu_gate_open(target, &gate->cb);

	return drm_sched_job_add_dependency(&job->base, dma_fence_get(&gate->fence.base));
}

static int npu_syncs_add_wait(struct npu_syncs *syncs, struct npu_request *req,
			      struct npu_timeline *timeline, const struct drm_npu_sync *sync,
			      u32 max_gates)
{
	struct dma_fence *fence;
	int ret;

	ret = drm_syncobj_find_fence(req->submitter->file, sync->handle, sync->point, 0, &fence);
	if (ret)
		return npu_refuse(req->submitter->jdev->drm, ret, "no fence at point %llu of %u",
				  sync->point, sync->handle);

	if (!dma_fence_is_signaled(fence)) {
		if (!syncs->job)
			ret = npu_syncs_add_job(syncs, req, timeline, max_gates);
		if (!ret)
			ret = npu_wait_job_add_gate(syncs->job, fence);
	} else if (npu_fence_failed(fence)) {
		req->ticket.stop = DRM_NPU_STATUS_DEPENDENCY;
	}

	dma_fence_put(fence);
	return ret;
}

static int npu_syncs_add_signal(struct npu_syncs *syncs, struct npu_submitter *submitter,
				const struct drm_npu_sync *sync, u32 max_signals)
{
	struct npu_signal *signal;

	if (!syncs->signals)
		syncs->signals = kcalloc(max_signals, sizeof(*signal), GFP_KERNEL);
	if (!syncs->signals)
		return -ENOMEM;

	signal = &syncs->signals[syncs->nr_signals];
	signal->syncobj = drm_syncobj_find(submitter->file, sync->handle);
	if (!signal->syncobj)
		return npu_refuse(submitter->jdev->drm, -ENOENT, "no syncobj %u", sync->handle);
	syncs->nr_signals++;

	signal->point = sync->point;
	if (!signal->point)
		return 0;

	signal->chain = dma_fence_chain_alloc();
	return signal->chain ? 0 : -ENOMEM;
}

/*
 * Look up the request's syncobjs and give it a fence. Follow with
 * npu_syncs_abandon(), also after a failure, or with npu_syncs_publish() and
 * npu_syncs_push().
 */
int npu_syncs_prepare(struct npu_syncs *syncs, struct npu_request *req,
		      struct npu_timeline *timeline, const struct drm_npu_array *array)
{
	struct drm_npu_sync sync;
	int ret;
	u32 i;

	if (req->needs_sync) {
		ret = npu_syncs_add_job(syncs, req, timeline, array->count);
		if (ret)
			return ret;
	} else if (!array->count) {
		return 0;
	}

	for (i = 0; i < array->count; i++) {
		ret = npu_array_read(array, i, &sync, sizeof(sync));
		if (ret)
			return ret;

		if (sync.flags == DRM_NPU_SYNC_SIGNAL)
			ret = npu_syncs_add_signal(syncs, req->submitter, &sync, array->count);
		else if (!sync.flags)
			ret = npu_syncs_add_wait(syncs, req, timeline, &sync, array->count);
		else
			ret = npu_refuse(req->submitter->jdev->drm, -EINVAL,
					 "unknown sync flags %#x", sync.flags);
		if (ret)
			return ret;
	}

	req->fence = npu_fence_create(timeline);
	return req->fence ? 0 : -ENOMEM;
}

static void npu_syncs_put_signals(struct npu_syncs *syncs)
{
	unsigned int i;

	for (i = 0; i < syncs->nr_signals; i++) {
		drm_syncobj_put(syncs->signals[i].syncobj);
		dma_fence_chain_free(syncs->signals[i].chain);
	}
	kfree(syncs->signals);
}

void npu_syncs_abandon(struct npu_syncs *syncs)
{
	if (syncs->job)
		npu_wait_job_destroy(syncs->job);
	npu_syncs_put_signals(syncs);
}

/* Put the request's fence into its syncobjs, before it is queued. */
void npu_syncs_publish(struct npu_syncs *syncs, struct npu_request *req)
{
	unsigned int i;

	if (!req->fence)
		return;

	for (i = 0; i < syncs->nr_signals; i++) {
		struct npu_signal *signal = &syncs->signals[i];

		if (signal->chain)
			drm_syncobj_add_point(signal->syncobj, signal->chain, req->fence,
					      signal->point);
		else
			drm_syncobj_replace_fence(signal->syncobj, req->fence);
		signal->chain = NULL;
	}
	npu_syncs_put_signals(syncs);
	req->wait = syncs->job;
}

/* Start waiting, once the request is queued. */
void npu_syncs_push(struct npu_syncs *syncs)
{
	if (!syncs->job)
		return;

	atomic_inc(&syncs->job->waiter->nr_jobs);
	drm_sched_job_arm(&syncs->job->base);
	drm_sched_entity_push_job(&syncs->job->base);
}
