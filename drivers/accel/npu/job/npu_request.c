// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Requests
 *
 * A submission has two halves. Preparing does all that can fail, and leaves no
 * trace if it does. Committing cannot fail: it publishes the request's fence and
 * hands its ticket, with a finished descriptor, to the scheduler.
 *
 * The request then belongs to the scheduler until it finishes. npu_results.c
 * takes it from there, and has this file settle and unbind it.
 */

#include <linux/capability.h>
#include <linux/dma-fence.h>
#include <linux/dma-mapping.h>

#include "npu_array.h"
#include "npu_coredump.h"
#include "npu_gem.h"
#include "npu_ioctl.h"
#include "npu_model.h"
#include "npu_request.h"
#include "npu_submitter.h"

static struct kmem_cache *npu_request_cache;

int npu_request_cache_init(void)
{
	npu_request_cache = KMEM_CACHE_USERCOPY(npu_request, SLAB_ACCOUNT, ticket.exec.result);

	return npu_request_cache ? 0 : -ENOMEM;
}

void npu_request_cache_fini(void)
{
	kmem_cache_destroy(npu_request_cache);
}

/* All that the request waited for has happened, so its inputs are final. */
void npu_request_unblock(struct npu_request *req, bool failed)
{
	if (req->needs_sync)
		npu_frame_sync_slots(req->frame, NPU_SYNC_FOR_DEVICE);
	npu_sched_unblock(req->submitter->sched, &req->ticket, failed);
}

/* Take the finished request's memory back from the device, and tell the observers. */
void npu_request_settle(struct npu_request *req)
{
	struct drm_npu_result *result = npu_request_result(req);
	struct npu_exec *exec = &req->ticket.exec;
	const struct npu_source_fault fault = {
		.code = result->fault,
		.task = result->fault_task,
		.slot = result->fault_slot,
		.address = result->fault_address,
	};

	if (req->needs_sync && exec->run.tag)
		npu_frame_sync_slots(req->frame, NPU_SYNC_FOR_CPU);
	if (req->records)
		npu_frame_unmap_records(&req->model->frames, req->frame, &exec->descriptor,
					req->records, result->counters.v[NPU_COUNTER_TASKS]);
	npu_source_retire(&exec->observed, result->status, result->end_ns, &result->counters,
			  fault.code ? &fault : NULL);
}

/* Give back what the request needed to run. Its result stays. Sleeps. */
void npu_request_unbind(struct npu_request *req)
{
	npu_ticket_fini(&req->ticket);
	if (req->frame)
		npu_frame_put(&req->model->frames, req->frame);
	if (req->model)
		npu_model_put(req->model);
	npu_mapping_put(req->context);
	dma_fence_put(req->fence);
}

static void npu_request_release(struct kref *ref)
{
	struct npu_request *req = container_of(ref, struct npu_request, ref);

	npu_source_release(npu_request_observed(req));
	kmem_cache_free(npu_request_cache, req);
}

void npu_request_put(struct npu_request *req)
{
	kref_put(&req->ref, npu_request_release);
}

void npu_request_stop_waiting(struct npu_ticket *ticket)
{
	npu_wait_job_open_gates(to_npu_request(ticket)->wait);
}

void npu_request_describe(struct npu_ticket *ticket, struct drm_npu_coredump_request *dump)
{
	struct npu_request *req = to_npu_request(ticket);
	const struct npu_source_model *model = req->model->meta;
	const struct drm_npu_result *result = npu_request_result(req);

	dump->id = result->id;
	dump->client_id = req->submitter->file->client_id;
	dump->model_id = model->id;
	dump->model_hash = model->hash;
	dump->queued_ns = result->queued_ns;
	dump->start_ns = result->start_ns;
	dump->pid = req->submitter->pid;
	dump->program_tasks = model->nr_tasks;
	strscpy(dump->comm, req->submitter->comm);
	strscpy(dump->model, model->name);
	dump->counters = result->counters;

	dump->first_task = dump->counters.v[NPU_COUNTER_TASKS];
	dump->nr_tasks = min(dump->program_tasks - dump->first_task, DRM_NPU_COREDUMP_TASKS);
	if (dump->nr_tasks)
		memcpy(dump->tasks, npu_model_tasks(req->model) + dump->first_task,
		       dump->nr_tasks * sizeof(struct npu_task));
}

static int npu_request_check(struct npu_submitter *submitter, const struct drm_npu_request *args)
{
	struct drm_device *drm = submitter->jdev->drm;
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

	if (args->id && !xa_load(&submitter->reserved, args->id))
		return npu_refuse(drm, -ENOENT, "ID %llu is not reserved", args->id);
	if (npu_results_full(&submitter->results))
		return npu_refuse(drm, -EBUSY, "past DRM_NPU_MAX_IN_FLIGHT");

	return 0;
}

/* Put @binding behind the frame's next slot. */
static int npu_request_bind_slot(struct npu_request *req, const struct drm_npu_binding *binding)
{
	struct npu_submitter *submitter = req->submitter;
	struct drm_device *drm = submitter->jdev->drm;
	struct npu_frame *frame = req->frame;
	struct npu_hw_slot *slot = &frame->slots[frame->nr_slots];
	struct npu_mapping *mapping = NULL;
	bool write;
	u64 size;

	if (binding->role >= DRM_NPU_NR_ROLES)
		return npu_refuse(drm, -EINVAL, "unknown role %u", binding->role);

	if (binding->handle) {
		mapping = npu_vm_lookup(&submitter->vm, submitter->file, binding->handle);
		if (!mapping)
			return npu_refuse(drm, -ENOENT, "no buffer %u", binding->handle);
		req->needs_sync |= mapping->bo->needs_sync;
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
	struct device *dev = req->submitter->jdev->drm->dev;
	struct drm_npu_binding binding;
	struct npu_frame *frame;
	size_t size;
	int ret;

	frame = npu_frame_get(&req->model->frames, bindings->count);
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
	struct npu_mapping **context = &req->submitter->contexts[priority], *larger;
	size_t size = NPU_HW_CONTEXT_SIZE + req->model->meta->sram_bytes;

	if (!*context || npu_bo_size((*context)->bo) < size) {
		larger = npu_mapping_create(&req->submitter->vm, size, NPU_MAP_WRITE);
		if (IS_ERR(larger))
			return PTR_ERR(larger);
		npu_mapping_put(*context);
		*context = larger;
	}

	req->context = npu_mapping_get(*context);
	return 0;
}

/*
 * Profiling never fails a request that did not ask for it: without memory, the
 * request is recorded without tasks. In flight, its charged frame bounds them.
 */
static int npu_request_observe(struct npu_request *req,
			       const struct npu_source_submission *submission)
{
	struct npu_source_request *observed = npu_request_observed(req);
	struct npu_submitter *submitter = req->submitter;
	int ret;

	ret = npu_source_prepare(observed, &submitter->jdev->source, submission, GFP_KERNEL);
	if (ret || !observed->wants_tasks)
		return ret;

	req->records = npu_source_spare_tasks(observed) ?:
		       npu_record_stock_take(&submitter->records,
					     submission->model->nr_tasks * sizeof(*req->records));
	npu_source_give_tasks(observed, req->records);
	return !req->records && submission->needs_tasks ? -ENOMEM : 0;
}

/* Do all that can fail. */
static int npu_request_prepare(struct npu_request *req, const struct drm_npu_request *args,
			       struct npu_syncs *syncs)
{
	struct npu_submitter *submitter = req->submitter;
	struct npu_source_submission submission = {
		.id = args->id,
		.client_id = submitter->file->client_id,
		.submit_ns = npu_request_result(req)->submit_ns,
		.range = args->range,
		.step = args->step,
		.priority = args->priority,
		.needs_tasks = args->flags & DRM_NPU_REQUEST_TASKS,
	};
	int ret;

	req->model = npu_model_get(submitter, args->model_id);
	if (!req->model)
		return npu_refuse(submitter->jdev->drm, -ENOENT, "no model %llu", args->model_id);

	ret = npu_request_bind(req, &args->bindings, submission.footprint);
	if (ret)
		return ret;

	ret = npu_request_get_context(req, args->priority);
	if (ret)
		return ret;

	ret = npu_syncs_prepare(syncs, req, &submitter->timelines[args->priority], &args->syncs);
	if (ret)
		return ret;

	submission.model = req->model->meta;
	return npu_request_observe(req, &submission) ?:
	       npu_queue_prepare(submitter->queues[args->priority], npu_request_observed(req));
}

static void npu_request_fill_descriptor(struct npu_request *req)
{
	struct npu_hw_request *descriptor = &req->ticket.exec.descriptor;
	struct npu_model *model = req->model;

	descriptor->page_table = cpu_to_le64(req->submitter->vm.root);
	descriptor->program = cpu_to_le64(npu_mapping_address(model->program));
	descriptor->slots = cpu_to_le64(req->frame->slots_dma);
	descriptor->context = cpu_to_le64(npu_mapping_address(req->context));
	descriptor->nr_tasks = cpu_to_le32(model->meta->nr_tasks);
	descriptor->nr_slots = cpu_to_le32(req->frame->nr_slots);
	descriptor->sram_bytes = cpu_to_le32(model->meta->sram_bytes);
	if (req->records)
		npu_frame_map_records(&model->frames, req->frame, descriptor, req->records);
}

/* Accept the request. It may have been collected and freed when this returns. */
static void npu_request_commit(struct npu_request *req, const struct drm_npu_request *args,
			       struct npu_syncs *syncs)
{
	struct drm_npu_result *result = npu_request_result(req);
	struct npu_submitter *submitter = req->submitter;
	struct npu_ticket *ticket = &req->ticket;

	if (args->id) {
		xa_erase(&submitter->reserved, args->id);
		submitter->nr_reserved--;
	}

	result->id = npu_request_observed(req)->id;
	result->fault_task = NPU_NO_TASK;
	result->fault_slot = NPU_NO_SLOT;
	result->queued_ns = ktime_get_ns();
	ticket->exec.busy = &submitter->busy;
	ticket->queue = submitter->queues[args->priority];
	ticket->estimate_ns = &req->model->estimate_ns;
	if (args->deadline_ns < KTIME_MAX)
		ticket->deadline_ns = args->deadline_ns;

	npu_request_fill_descriptor(req);
	npu_source_submit(npu_request_observed(req), result->queued_ns);
	npu_results_accept(req);
	npu_syncs_publish(syncs, req);
	npu_sched_enqueue(submitter->sched, ticket, req->wait);
	npu_syncs_push(syncs);
}

static int npu_submit_one(struct npu_submitter *submitter, const struct drm_npu_array *requests,
			  u32 i, u64 submit_ns)
{
	u64 __user *user_id = npu_array_element(requests, i);
	struct npu_syncs syncs = {};
	struct drm_npu_request args;
	struct npu_request *req;
	int ret;

	ret = npu_array_read(requests, i, &args, sizeof(args)) ?:
	      npu_request_check(submitter, &args);
	if (ret)
		return ret;

	/* Find out that the ID cannot be written back before one is spent. */
	if (put_user(args.id, user_id))
		return -EFAULT;

	req = kmem_cache_zalloc(npu_request_cache, GFP_KERNEL);
	if (!req)
		return -ENOMEM;
	kref_init(&req->ref);
	req->submitter = submitter;
	npu_request_result(req)->submit_ns = submit_ns;

	ret = npu_request_prepare(req, &args, &syncs) ?:
	      put_user(npu_request_observed(req)->id, user_id);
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
	struct npu_submitter *submitter = npu_file_submitter(file);
	struct npu_sched *sched = submitter->sched;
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

	if (mutex_lock_interruptible(&submitter->lock))
		return -ERESTARTSYS;
	while (!ret && args->submitted < args->requests.count) {
		ret = npu_submit_one(submitter, &args->requests, args->submitted, submit_ns);
		if (!ret)
			args->submitted++;
	}
	mutex_unlock(&submitter->lock);

	if (!args->submitted)
		return ret;

	/* One doorbell for the batch. What the device finishes at once needs no worker. */
	npu_results_attend(&submitter->results);
	npu_sched_kick(sched);
	npu_sched_interrupt(sched);
	npu_results_leave(&submitter->results);

	if (mutex_trylock(&submitter->lock)) {
		npu_record_stock_refill(&submitter->records);
		mutex_unlock(&submitter->lock);
	}
	return 0;
}
