// SPDX-License-Identifier: GPL-2.0-only
/* Requests: making, submitting and cancelling them. */

#include <linux/capability.h>
#include <linux/dma-fence.h>
#include <linux/dma-mapping.h>

#include "npu_array.h"
#include "npu_client.h"
#include "npu_device.h"
#include "npu_drv.h"
#include "npu_gem.h"
#include "npu_model.h"
#include "npu_request.h"

static struct kmem_cache *npu_request_cache;

int npu_request_cache_init(void)
{
	npu_request_cache = KMEM_CACHE_USERCOPY(npu_request, SLAB_ACCOUNT, result);

	return npu_request_cache ? 0 : -ENOMEM;
}

void npu_request_cache_fini(void)
{
	kmem_cache_destroy(npu_request_cache);
}

/* Give back what the request needed to run. Its result stays. Sleeps. */
void npu_request_unbind(struct npu_request *req)
{
	if (req->deadline_ns)
		hrtimer_cancel(&req->deadline);
	if (req->frame)
		npu_frame_put(req->model, req->frame);
	if (req->model)
		npu_model_put(req->model);
	npu_mapping_put(req->context);
	dma_fence_put(req->fence);
}

static void npu_request_release(struct kref *ref)
{
	struct npu_request *req = container_of(ref, struct npu_request, ref);

	npu_observe_release(&req->observed);
	kmem_cache_free(npu_request_cache, req);
}

void npu_request_put(struct npu_request *req)
{
	kref_put(&req->ref, npu_request_release);
}

static int npu_request_check(struct npu_client *client, const struct drm_npu_request *args)
{
	struct drm_device *drm = &client->ndev->drm;
	int ret;

	if (args->flags & ~DRM_NPU_REQUEST_TASKS)
		return npu_refuse(drm, -EINVAL, "unknown request flags %#x", args->flags);
	if (args->priority >= DRM_NPU_NR_PRIORITIES)
		return npu_refuse(drm, -EINVAL, "unknown priority %u", args->priority);
	if (args->priority == DRM_NPU_PRIORITY_HIGH && !capable(CAP_SYS_NICE))
		return npu_refuse(drm, -EACCES, "high priority needs CAP_SYS_NICE");

	ret = npu_array_check(&args->bindings, NPU_MAX_SLOTS) ?:
	      npu_array_check(&args->syncs, DRM_NPU_MAX_SYNCS);
	if (ret)
		return npu_refuse(drm, ret, "bad count or stride of bindings or syncs");

	if (args->id && !xa_load(&client->reserved, args->id))
		return npu_refuse(drm, -ENOENT, "ID %llu is not reserved", args->id);
	if (npu_results_full(&client->results))
		return npu_refuse(drm, -EBUSY, "past DRM_NPU_MAX_IN_FLIGHT");

	return 0;
}

/* Put @binding behind the frame's next slot. */
static int npu_request_bind_slot(struct npu_request *req, const struct drm_npu_binding *binding)
{
	struct npu_client *client = req->client;
	struct drm_device *drm = &client->ndev->drm;
	struct npu_frame *frame = req->frame;
	struct npu_hw_slot *slot = &frame->slots[frame->nr_slots];
	struct npu_mapping *mapping = NULL;
	bool write;
	u64 size;

	if (binding->role >= DRM_NPU_NR_ROLES)
		return npu_refuse(drm, -EINVAL, "unknown role %u", binding->role);

	if (binding->handle) {
		mapping = npu_vm_lookup(&client->vm, client->file, binding->handle);
		if (!mapping)
			return npu_refuse(drm, -ENOENT, "no buffer %u", binding->handle);
	}
	frame->buffers[frame->nr_slots++] = mapping;

	size = mapping ? npu_bo_size(mapping->bo) : 0;
	if (binding->offset > size || binding->size > size - binding->offset)
		return npu_refuse(drm, -EINVAL, "binding outside buffer %u", binding->handle);

	write = binding->role == DRM_NPU_ROLE_SCRATCH || binding->role == DRM_NPU_ROLE_OUTPUT;
	slot->address = cpu_to_le64(npu_mapping_address(mapping) + binding->offset);
	slot->size = cpu_to_le32(binding->size);
	slot->flags = cpu_to_le32(write ? NPU_HW_SLOT_WRITE : 0);
	return 0;
}

static int npu_request_bind(struct npu_request *req, const struct drm_npu_array *bindings,
			    u64 *footprint)
{
	struct device *dev = req->client->ndev->drm.dev;
	struct drm_npu_binding binding;
	struct npu_frame *frame;
	size_t size;
	int ret;

	frame = npu_frame_get(req->model, bindings->count);
	if (IS_ERR(frame))
		return PTR_ERR(frame);
	req->frame = frame;
	if (!bindings->count)
		return 0;

	size = bindings->count * sizeof(*frame->slots);
	dma_sync_single_for_cpu(dev, frame->slots_dma, size, DMA_TO_DEVICE);
	while (frame->nr_slots < bindings->count) {
		ret = npu_array_read(bindings, frame->nr_slots, &binding, sizeof(binding)) ?:
		      npu_request_bind_slot(req, &binding);
		if (ret)
			return ret;
		footprint[binding.role] += binding.size;
	}
	dma_sync_single_for_device(dev, frame->slots_dma, size, DMA_TO_DEVICE);
	return 0;
}

/* Share the queue's context area, which grows to suit its largest model. */
static int npu_request_get_context(struct npu_request *req, u32 priority)
{
	struct npu_mapping **context = &req->client->contexts[priority], *larger;
	size_t size = NPU_HW_CONTEXT_SIZE + req->model->sram_bytes;

	if (!*context || npu_bo_size((*context)->bo) < size) {
		larger = npu_mapping_create(&req->client->vm, size, NPU_MAP_WRITE);
		if (IS_ERR(larger))
			return PTR_ERR(larger);
		npu_mapping_put(*context);
		*context = larger;
	}

	req->context = npu_mapping_get(*context);
	return 0;
}

/* Do all that can fail. */
static int npu_request_prepare(struct npu_request *req, const struct drm_npu_request *args,
			       struct npu_syncs *syncs)
{
	struct npu_client *client = req->client;
	u64 footprint[DRM_NPU_NR_ROLES] = {};
	int ret;

	req->model = npu_model_get(client, args->model_id);
	if (!req->model)
		return npu_refuse(&client->ndev->drm, -ENOENT, "no model %llu", args->model_id);

	ret = npu_request_bind(req, &args->bindings, footprint);
	if (ret)
		return ret;

	ret = npu_request_get_context(req, args->priority);
	if (ret)
		return ret;

	ret = npu_syncs_prepare(syncs, req, &client->timelines[args->priority], &args->syncs);
	if (ret)
		return ret;

	return npu_observe_prepare(&req->observed, &client->ndev->observed, &client->observed,
				   req->model->meta, args, footprint);
}

/* Accept the request. It may have been collected and freed when this returns. */
static void npu_request_commit(struct npu_request *req, const struct drm_npu_request *args,
			       struct npu_syncs *syncs)
{
	struct npu_client *client = req->client;

	if (args->id) {
		xa_erase(&client->reserved, args->id);
		client->nr_reserved--;
	}

	req->result.id = req->observed.id;
	req->result.fault_task = NPU_NO_TASK;
	req->result.fault_slot = NPU_NO_SLOT;
	req->result.queued_ns = ktime_get_ns();
	req->sched.queue = &client->queues[args->priority];
	if (args->deadline_ns < KTIME_MAX)
		req->deadline_ns = args->deadline_ns;

	npu_records_map(req);
	npu_observe_submit(&req->observed);
	npu_results_accept(req);
	npu_syncs_publish(syncs, req);
	npu_sched_enqueue(&client->ndev->sched, req);
	npu_syncs_push(syncs);
}

static int npu_submit_one(struct npu_client *client, const struct drm_npu_array *requests, u32 i,
			  u64 submit_ns)
{
	u64 __user *user_id = npu_array_element(requests, i);
	struct npu_syncs syncs = {};
	struct drm_npu_request args;
	struct npu_request *req;
	int ret;

	ret = npu_array_read(requests, i, &args, sizeof(args)) ?: npu_request_check(client, &args);
	if (ret)
		return ret;

	/* Find out that the ID cannot be written back before one is spent. */
	if (put_user(args.id, user_id))
		return -EFAULT;

	req = kmem_cache_zalloc(npu_request_cache, GFP_KERNEL);
	if (!req)
		return -ENOMEM;
	kref_init(&req->ref);
	req->client = client;
	req->result.submit_ns = submit_ns;

	ret = npu_request_prepare(req, &args, &syncs) ?: put_user(req->observed.id, user_id);
	if (ret) {
		npu_syncs_abandon(&syncs);
		npu_request_unbind(req);
		npu_request_put(req);
		return ret;
	}

	npu_request_commit(req, &args, &syncs);
	return 0;
}

int npu_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_client *client = file->driver_priv;
	struct npu_sched *sched = &client->ndev->sched;
	struct drm_npu_submit *args = data;
	u64 submit_ns = ktime_get_ns();
	int ret;

	args->submitted = 0;
	if (args->flags || !args->requests.count)
		return npu_refuse(drm, -EINVAL, "submit with flags or without requests");
	ret = npu_array_check(&args->requests, DRM_NPU_MAX_BATCH);
	if (!ret && args->requests.stride < offsetofend(struct drm_npu_request, model_id))
		ret = -EINVAL;
	if (ret)
		return npu_refuse(drm, ret, "bad count or stride of requests");

	CLASS(npu_present, present)(drm);
	if (present < 0)
		return present;
	if (npu_sched_state(sched) == DRM_NPU_STATE_FAILED)
		return -EIO;

	if (mutex_lock_interruptible(&client->lock))
		return -ERESTARTSYS;
	while (!ret && args->submitted < args->requests.count) {
		ret = npu_submit_one(client, &args->requests, args->submitted, submit_ns);
		if (!ret)
			args->submitted++;
	}
	mutex_unlock(&client->lock);

	if (!args->submitted)
		return ret;

	/* One doorbell for the batch. What the device finishes at once needs no worker. */
	npu_results_attend(&client->results);
	npu_sched_kick(sched);
	npu_sched_interrupt(sched);
	npu_results_leave(&client->results);

	if (mutex_trylock(&client->lock)) {
		npu_observe_client_restock(&client->observed);
		mutex_unlock(&client->lock);
	}
	return 0;
}

int npu_cancel_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_client *client = file->driver_priv;
	struct npu_sched *sched = &client->ndev->sched;
	struct drm_npu_cancel *args = data;
	struct npu_request *req;

	if (args->flags)
		return npu_refuse(drm, -EINVAL, "unknown cancel flags %#x", args->flags);

	if (!args->id) {
		args->count = npu_sched_stop_client(sched, client, DRM_NPU_STATUS_CANCELLED);
		return 0;
	}

	req = npu_results_get_in_flight(&client->results, args->id);
	if (!req)
		return npu_refuse(drm, -ENOENT, "request %llu is not in flight", args->id);

	args->count = npu_sched_stop_request(sched, req, DRM_NPU_STATUS_CANCELLED);
	npu_request_put(req);
	return 0;
}

int npu_reserve_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_client *client = file->driver_priv;
	struct drm_npu_reserve *args = data;
	u64 id;
	int ret;

	if (args->flags || args->pad)
		return npu_refuse(drm, -EINVAL, "reserve with flags or padding");

	guard(mutex)(&client->lock);

	if (client->shut_down)
		return -ENODEV;
	if (client->nr_reserved == DRM_NPU_MAX_RESERVED)
		return npu_refuse(drm, -ENOSPC, "past DRM_NPU_MAX_RESERVED");

	ret = npu_log_reserve_id(&id);
	if (ret)
		return ret;

	ret = xa_insert(&client->reserved, id, xa_mk_value(0), GFP_KERNEL);
	if (ret) {
		npu_log_unreserve_id(id);
		return ret;
	}

	client->nr_reserved++;
	args->id = id;
	return 0;
}
