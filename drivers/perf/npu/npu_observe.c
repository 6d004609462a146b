// SPDX-License-Identifier: GPL-2.0-only
/* Hands each step of a request to the PMU, the tracepoints and the log. */

#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "npu_annotate.h"
#include "npu_log_record.h"
#include "npu_log_store.h"
#include "npu_observe.h"
#include "npu_trace.h"

static_assert(NPU_MAX_COUNTERS == NPU_PMU_MAX_COUNTERS);
static_assert(DRM_NPU_NR_PRIORITIES == NPU_PMU_PRIORITIES);

#define NPU_PMU_COUNTER(name, NAME, unit, description) { #name, unit },

static const struct npu_pmu_counter npu_pmu_counters[] = { NPU_COUNTERS(NPU_PMU_COUNTER) };

#define NPU_MAX_SPARE_SIZE SZ_128K

static struct npu_pmu *npu_pmu;

int npu_observe_init(void)
{
	npu_pmu = npu_pmu_create("npu", npu_pmu_counters, ARRAY_SIZE(npu_pmu_counters));
	return PTR_ERR_OR_ZERO(npu_pmu);
}

void npu_observe_exit(void)
{
	npu_pmu_destroy(npu_pmu);
	npu_annotate_exit();
	npu_log_exit();
}

void npu_observe_device_add(struct npu_observed_device *device)
{
	npu_pmu_device_add(npu_pmu, &device->pmu);
}

void npu_observe_device_remove(struct npu_observed_device *device)
{
	npu_pmu_device_remove(npu_pmu, &device->pmu);
}

void npu_observe_device_totals(struct npu_observed_device *device, struct npu_counters *totals)
{
	memset(totals, 0, sizeof(*totals));
	npu_pmu_device_read(npu_pmu, &device->pmu, totals->v);
}

void npu_observe_client_init(struct npu_observed_client *client, u64 id)
{
	client->id = id;
	npu_owner_cache_init(&client->owners);
}

void npu_observe_client_fini(struct npu_observed_client *client)
{
	npu_owner_cache_fini(&client->owners);
	kfree(client->spare);
}

void npu_observe_client_restock(struct npu_observed_client *client)
{
	if (!client->spare && client->spare_size && client->spare_size <= NPU_MAX_SPARE_SIZE)
		client->spare = kzalloc(client->spare_size,
					GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN);
}

/* Zeroed, so that a device which writes nothing shows no reader the kernel's memory. */
static void *npu_observe_take_buffer(struct npu_observed_client *client, size_t size)
{
	void *buffer = client->spare;

	client->spare = NULL;
	if (buffer && size == client->spare_size)
		return buffer;

	kfree(buffer);
	client->spare_size = size;
	return kvzalloc(size, GFP_KERNEL | __GFP_NOWARN);
}

static size_t npu_observe_tasks_size(const struct npu_meta *meta)
{
	return meta->record.nr_tasks * sizeof(struct npu_task_record);
}

static void npu_observe_describe(struct drm_npu_request_record *record,
				 const struct npu_observed_device *device,
				 const struct npu_meta *meta, const struct drm_npu_request *args)
{
	record->device = device->pmu.index;
	record->priority = args->priority;
	record->sram_bytes = meta->record.sram_bytes;
	record->isa_version = device->isa_version;
	record->hw_version = device->hw_version;
	record->target = device->target;
	record->model_id = meta->record.id;
	record->model_hash = meta->record.hash;
	memcpy(record->model_name, meta->record.name, sizeof(record->model_name));
	record->range = args->range;
	record->step = args->step;
}

/*
 * Profiling never fails a request that did not ask for it: without memory, the
 * request is recorded without tasks. The records are not charged to the submitter,
 * whom they outlive. In flight, the request's charged frame bounds them.
 */
static int npu_observe_alloc_tasks(struct npu_observed_request *req,
				   struct npu_observed_client *client, bool requested)
{
	size_t size = npu_observe_tasks_size(req->meta);
	struct npu_log_request *entry = req->entry;
	bool traced = trace_npu_task_done_enabled();

	if (!size)
		return 0;

	entry->record.flags = DRM_NPU_RECORD_NO_TASKS;
	if (!requested && !traced && !npu_log_wants_tasks(entry))
		return 0;
	if (!traced && !npu_log_fits(size)) {
		entry->record.flags |= DRM_NPU_RECORD_TOO_LARGE;
		return 0;
	}

	entry->tasks = npu_observe_take_buffer(client, size);
	req->tasks = entry->tasks;
	return !req->tasks && requested ? -ENOMEM : 0;
}

int npu_observe_prepare(struct npu_observed_request *req, struct npu_observed_device *device,
			struct npu_observed_client *client, struct npu_meta *meta,
			const struct drm_npu_request *args, const u64 *footprint)
{
	struct npu_log_request *entry;
	int ret = -ENOMEM;

	req->owner = npu_owner_get_current(&client->owners);
	if (!req->owner)
		return -ENOMEM;
	req->meta = npu_meta_get(meta);

	entry = kzalloc(sizeof(*entry), GFP_KERNEL);
	if (!entry)
		goto err_release;
	req->entry = entry;
	npu_log_entry_init(&entry->entry, DRM_NPU_RECORD_REQUEST, sizeof(*entry), req->owner);
	npu_observe_describe(&entry->record, device, meta, args);
	entry->nr_tasks = meta->record.nr_tasks;
	entry->record.client_id = client->id;
	memcpy(entry->record.footprint, footprint, sizeof(entry->record.footprint));

	req->work.device = &device->pmu;
	req->work.model = meta->record.id;
	req->work.priority = args->priority;
	ret = npu_observe_alloc_tasks(req, client, args->flags & DRM_NPU_REQUEST_TASKS) ?:
	      npu_pmu_work_init(npu_pmu, &req->work) ?:
	      npu_log_begin_request(entry, args->id);
	if (ret)
		goto err_release;

	req->id = entry->record.result.id;
	req->reserved = args->id;
	return 0;

err_release:
	npu_observe_release(req);
	return ret;
}

void npu_observe_submit(struct npu_observed_request *req)
{
	req->state = NPU_OBSERVED_SUBMITTED;
	trace_npu_request_submit(req, &req->entry->record);
}

/* A run that has not ended has an end of 0. */
static void npu_observe_begin_run(struct npu_observed_request *req, u64 time_ns)
{
	struct npu_log_request *entry = req->entry;
	u32 *count = &entry->record.runs.count;

	req->run_start_ns = time_ns;
	if (*count < ARRAY_SIZE(entry->runs))
		entry->runs[(*count)++].start_ns = time_ns;
	else
		entry->record.flags |= DRM_NPU_RECORD_RUNS_MERGED;
	entry->runs[*count - 1].end_ns = 0;
}

static void npu_observe_end_run(struct npu_log_request *entry, u64 time_ns)
{
	u32 count = entry->record.runs.count;

	if (count && !entry->runs[count - 1].end_ns)
		entry->runs[count - 1].end_ns = time_ns;
}

void npu_observe_start(struct npu_observed_request *req, u64 time_ns)
{
	npu_observe_begin_run(req, time_ns);
	trace_npu_request_start(req, time_ns);
}

void npu_observe_preempt(struct npu_observed_request *req, u64 time_ns)
{
	npu_observe_end_run(req->entry, time_ns);
	trace_npu_request_preempt(req, time_ns);
	req->run_start_ns = 0;
}

void npu_observe_resume(struct npu_observed_request *req, u64 time_ns)
{
	npu_observe_begin_run(req, time_ns);
	trace_npu_request_resume(req, time_ns);
}

void npu_observe_progress(struct npu_observed_request *req, const struct npu_counters *so_far)
{
	npu_pmu_work_advance(npu_pmu, &req->work, so_far->v);
}

static void npu_observe_trace_tasks(const struct npu_observed_request *req, u32 count)
{
	u32 i;

	for (i = 0; i < count; i++)
		trace_npu_task_done(req, &req->tasks[i],
				    npu_meta_main_layer(req->meta, req->tasks[i].index));
}

/* Give the entry its model and its @count task records, as far as the log has room. */
static void npu_observe_fit(struct npu_log_request *entry, struct npu_meta *meta, u32 count)
{
	size_t size = entry->entry.size, tasks_size;

	if (npu_log_fits(size + meta->size)) {
		entry->meta = npu_meta_get(meta);
		size += meta->size;
	} else {
		entry->record.flags |= DRM_NPU_RECORD_NO_MODEL;
	}

	if (!entry->tasks)
		return;

	tasks_size = npu_kvsize(entry->tasks, npu_observe_tasks_size(meta));
	if (npu_log_fits(size + tasks_size)) {
		entry->entry.size += tasks_size;
		entry->record.tasks.count = count;
		entry->record.flags &= ~DRM_NPU_RECORD_NO_TASKS;
	} else {
		npu_log_kvfree(entry->tasks);
		entry->tasks = NULL;
		entry->record.flags |= DRM_NPU_RECORD_TOO_LARGE;
	}
}

void npu_observe_retire(struct npu_observed_request *req, const struct drm_npu_result *result)
{
	u64 count = result->counters.v[NPU_COUNTER_TASKS];
	struct npu_log_request *entry = req->entry;

	entry->record.result = *result;
	entry->record.result.id = req->id;
	npu_pmu_work_retire(npu_pmu, &req->work, result->counters.v);

	if (entry->tasks && trace_npu_task_done_enabled() && npu_log_tasks_add_up(entry))
		npu_observe_trace_tasks(req, count);
	if (result->fault != NPU_FAULT_NONE)
		trace_npu_fault(req, result);
	trace_npu_request_done(req, result);

	npu_observe_end_run(entry, result->end_ns);
	npu_observe_fit(entry, req->meta, count);

	req->tasks = NULL;
	req->entry = NULL;
	req->state = NPU_OBSERVED_RETIRED;
	npu_log_append_request(entry);
}

void npu_observe_collect(struct npu_observed_request *req, const struct drm_npu_result *result)
{
	u64 now = ktime_get_ns();

	req->state = NPU_OBSERVED_COLLECTED;
	npu_log_note_collected(req->id, now);
	npu_pmu_work_collect(npu_pmu, &req->work, result->counters.v);
	trace_npu_request_collect(req, result, now, result->counters.v[NPU_COUNTER_BUSY_CYCLES]);
}

void npu_observe_release(struct npu_observed_request *req)
{
	WARN_ON_ONCE(req->state == NPU_OBSERVED_SUBMITTED);

	if (req->state == NPU_OBSERVED_RETIRED)
		npu_pmu_work_abandon(npu_pmu, &req->work);
	if (req->entry) {
		if (req->id)
			npu_log_cancel_request(req->entry, req->reserved);
		npu_log_entry_put(&req->entry->entry);
	}
	npu_pmu_work_fini(&req->work);
	npu_meta_put(req->meta);
	npu_owner_put(req->owner);

	req->tasks = NULL;
	req->entry = NULL;
	req->meta = NULL;
	req->owner = NULL;
	req->state = NPU_OBSERVED_NEW;
}
