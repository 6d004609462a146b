// SPDX-License-Identifier: GPL-2.0-only
/* Submitters: their beginning and end, and the ioctls that cancel requests and reserve IDs. */

#include <drm/drm_managed.h>

#include "npu_ioctl.h"
#include "npu_model.h"
#include "npu_request.h"
#include "npu_submitter.h"

static const struct npu_sched_ops npu_sched_ops = {
	.finish = npu_results_finish,
	.stop_waiting = npu_request_stop_waiting,
	.describe = npu_request_describe,
};

static void npu_destroy_workqueue(struct drm_device *drm, void *wq)
{
	destroy_workqueue(wq);
}

/* The caller fills in @jdev->identity and @jdev->source. The rest is undone with @drm. */
int npu_job_device_init(struct npu_job_device *jdev, struct drm_device *drm,
			struct npu_rings *rings)
{
	jdev->drm = drm;
	jdev->sched = npu_sched_create(drm, rings, &npu_sched_ops);
	if (!jdev->sched)
		return -ENOMEM;

	jdev->wq = alloc_workqueue("npu%u", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0,
				   drm->accel->index);
	if (!jdev->wq)
		return -ENOMEM;

	return drmm_add_action_or_reset(drm, npu_destroy_workqueue, jdev->wq) ?:
	       npu_memory_init(&jdev->memory, drm);
}

int npu_submitter_init(struct npu_submitter *submitter, struct npu_job_device *jdev,
		       struct drm_file *file)
{
	unsigned int priority;
	int ret;

	ret = npu_queues_create(jdev->sched, submitter->queues);
	if (ret)
		return ret;

	ret = npu_vm_init(&submitter->vm, &jdev->memory);
	if (ret) {
		npu_queues_destroy(submitter->queues);
		return ret;
	}

	submitter->jdev = jdev;
	submitter->sched = jdev->sched;
	submitter->file = file;
	submitter->pid = task_tgid_nr(current);
	get_task_comm(submitter->comm, current->group_leader);
	npu_results_init(&submitter->results);
	mutex_init(&submitter->lock);
	xa_init_flags(&submitter->models, XA_FLAGS_ACCOUNT);
	xa_init_flags(&submitter->reserved, XA_FLAGS_ACCOUNT);
	for (priority = 0; priority < DRM_NPU_NR_PRIORITIES; priority++)
		npu_timeline_init(&submitter->timelines[priority]);
	file->driver_priv = &submitter->vm;
	return 0;
}

/*
 * Stop its requests with @status and free its DMA memory. The wait is
 * for the tasks in flight, or for the watchdog if the device has hung.
 */
void npu_submitter_shut_down(struct npu_submitter *submitter, enum drm_npu_status status)
{
	unsigned int priority;
	unsigned long id;
	void *entry;

	guard(mutex)(&submitter->lock);

	if (submitter->shut_down)
		return;
	submitter->shut_down = true;

	npu_sched_stop_queues(submitter->sched, submitter->queues, status);
	npu_results_drain(submitter);

	for (priority = 0; priority < DRM_NPU_NR_PRIORITIES; priority++) {
		npu_timeline_fini(&submitter->timelines[priority]);
		npu_mapping_put(submitter->contexts[priority]);
	}
	xa_for_each(&submitter->reserved, id, entry)
		npu_source_unreserve_id(id);
	xa_destroy(&submitter->reserved);
	npu_models_destroy(submitter);
	npu_vm_shut_down(&submitter->vm);
}

/* Free what is left after npu_submitter_shut_down(), once the file is closed. */
void npu_submitter_fini(struct npu_submitter *submitter)
{
	npu_results_fini(&submitter->results);
	kfree(submitter->records.spare);
	npu_vm_fini(&submitter->vm);
	npu_queues_destroy(submitter->queues);
	mutex_destroy(&submitter->lock);
}

int npu_cancel_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_submitter *submitter = npu_file_submitter(file);
	struct npu_sched *sched = submitter->sched;
	struct drm_npu_cancel *args = data;
	struct npu_request *req;

	if (args->flags)
		return npu_refuse(drm, -EINVAL, "unknown cancel flags %#x", args->flags);

	if (!args->id) {
		args->count = npu_sched_stop_queues(sched, submitter->queues,
						    DRM_NPU_STATUS_CANCELLED);
		return 0;
	}

	req = npu_results_get_in_flight(&submitter->results, args->id);
	if (!req)
		return npu_refuse(drm, -ENOENT, "request %llu is not in flight", args->id);

	args->count = npu_sched_stop_ticket(sched, &req->ticket, DRM_NPU_STATUS_CANCELLED);
	npu_request_put(req);
	return 0;
}

int npu_reserve_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_submitter *submitter = npu_file_submitter(file);
	struct drm_npu_reserve *args = data;
	u64 id;
	int ret;

	if (args->flags || args->pad)
		return npu_refuse(drm, -EINVAL, "reserve with flags or padding");

	guard(mutex)(&submitter->lock);

	if (submitter->shut_down)
		return -ENODEV;
	if (submitter->nr_reserved == DRM_NPU_MAX_RESERVED)
		return npu_refuse(drm, -ENOSPC, "past DRM_NPU_MAX_RESERVED");

	ret = npu_source_reserve_id(&id);
	if (ret)
		return ret;

	ret = xa_insert(&submitter->reserved, id, xa_mk_value(0), GFP_KERNEL);
	if (ret) {
		npu_source_unreserve_id(id);
		return ret;
	}

	submitter->nr_reserved++;
	args->id = id;
	return 0;
}
