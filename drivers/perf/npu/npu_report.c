// SPDX-License-Identifier: GPL-2.0-only
/* Hands each step of a request to the PMU, the tracepoints, the accounts and the log. */

#include <linux/export.h>
#include <linux/npu_source.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "npu_account.h"
#include "npu_log_store.h"
#include "npu_pmu.h"
#include "npu_tasks.h"
#include "npu_trace.h"

enum npu_report_state {
	NPU_REPORT_NEW,
	NPU_REPORT_SUBMITTED,
	NPU_REPORT_UNCOLLECTED,
	NPU_REPORT_DONE,
};

static void npu_report_describe(struct drm_npu_request_record *record,
				const struct npu_source_request *req,
				const struct npu_source_submission *submission)
{
	const struct npu_source *source = req->source;

	record->flags = DRM_NPU_RECORD_NO_TASKS;
	record->device = req->key.device;
	record->priority = req->key.priority;
	record->isa_version = source->isa_version;
	record->hw_version = source->hw_version;
	record->target = source->target;
	record->counter_mask = source->counter_mask;
	record->client_id = submission->client_id;
	record->range = submission->range;
	record->step = submission->step;
	record->result.submit_ns = submission->submit_ns;
	memcpy(record->footprint, submission->footprint, sizeof(record->footprint));

	if (!req->meta)
		return;
	record->sram_bytes = req->meta->record.sram_bytes;
	record->model_id = req->meta->record.id;
	record->model_hash = req->meta->record.hash;
	memcpy(record->model_name, req->meta->record.name, sizeof(record->model_name));
	if (!req->meta->record.nr_tasks)
		record->flags = 0;
}

/**
 * npu_source_prepare() - Note who is submitting a request, and give it an ID.
 * @req: The request, zeroed.
 * @source: Its device.
 * @submission: What else is known of it, or NULL.
 * @gfp: How to allocate.
 *
 * This is the only step that can fail. A driver that runs the request all the
 * same calls npu_source_count_unrecorded() in place of the other steps. Releasing
 * it does no harm.
 *
 * Return: 0 or -ENOMEM.
 */
int npu_source_prepare(struct npu_source_request *req, struct npu_source *source,
		       const struct npu_source_submission *submission, gfp_t gfp)
{
	static const struct npu_source_submission unknown;
	struct npu_log_request *entry;
	int ret = -ENOMEM;

	submission = submission ?: &unknown;
	req->source = source;
	req->key.device = source->index;
	req->key.priority = source->flags & NPU_SOURCE_PRIORITIES ? submission->priority :
								    DRM_NPU_PRIORITY_NORMAL;
	req->owner = npu_owner_get_current(gfp);
	if (!req->owner)
		return -ENOMEM;
	if (submission->model) {
		req->meta = npu_meta_get(to_npu_meta(submission->model));
		req->key.model = submission->model->id;
	}

	entry = kzalloc(sizeof(*entry), gfp);
	if (!entry)
		goto err_release;
	req->entry = entry;
	npu_log_entry_init(&entry->entry, DRM_NPU_RECORD_REQUEST, sizeof(*entry), req->owner);
	npu_report_describe(&entry->record, req, submission);

	ret = npu_pmu_prepare(req, gfp) ?: npu_account_open(req, gfp) ?:
	      npu_log_begin_request(entry, submission->id, gfp);
	if (ret)
		goto err_release;

	req->id = entry->record.result.id;
	req->id_was_reserved = submission->id;
	req->wants_tasks = npu_tasks_prepare(req, submission->needs_tasks, gfp);
	return 0;

err_release:
	npu_source_release(req);
	return ret;
}
EXPORT_SYMBOL_GPL(npu_source_prepare);

/**
 * npu_source_count_unrecorded() - Count a request that runs without being reported.
 * @source: Its device.
 */
void npu_source_count_unrecorded(struct npu_source *source)
{
	atomic64_inc(&source->nr_unrecorded);
}
EXPORT_SYMBOL_GPL(npu_source_count_unrecorded);

/**
 * npu_source_tenant() - Find out whom a request is for.
 * @req: A prepared request.
 *
 * Return: Its tenant, which is valid until the request is released.
 */
struct npu_source_tenant npu_source_tenant(const struct npu_source_request *req)
{
	const struct npu_owner *owner = req->owner;

	return (struct npu_source_tenant) { owner->cgroup_ids, owner->cgroup_level, owner->uid };
}
EXPORT_SYMBOL_GPL(npu_source_tenant);

/**
 * npu_source_spare_tasks() - Take the memory of an earlier request's task records.
 * @req: A prepared request that wants them.
 *
 * It need not be zeroed, since it holds nothing but records of the same model.
 *
 * Return: Memory for npu_source_give_tasks(), or NULL if there is none to spare.
 */
struct npu_task_record *npu_source_spare_tasks(struct npu_source_request *req)
{
	return xchg(&req->meta->spare_tasks, NULL);
}
EXPORT_SYMBOL_GPL(npu_source_spare_tasks);

/**
 * npu_source_give_tasks() - Hand over the memory for a request's task records.
 * @req: A prepared request that wants them.
 * @tasks: From kvzalloc(), with a record for each task of the model. Not to be
 *	charged to the submitter, whom it outlives.
 *
 * The source has the records there when it retires the request, as many as its
 * tasks counter says, and touches them no more. It need not check them.
 */
void npu_source_give_tasks(struct npu_source_request *req, struct npu_task_record *tasks)
{
	req->entry->tasks = tasks;
}
EXPORT_SYMBOL_GPL(npu_source_give_tasks);

/**
 * npu_source_drop_counters() - Say that a request will go without some counters.
 * @req: A request that has not retired.
 * @mask: Counters of its source's own mask, which are then absent from its record.
 */
void npu_source_drop_counters(struct npu_source_request *req, u64 mask)
{
	req->entry->record.counter_mask &= ~mask | NPU_SOURCE_BASIC_COUNTERS;
}
EXPORT_SYMBOL_GPL(npu_source_drop_counters);

/**
 * npu_source_submit() - Say that a request is accepted, before it can start.
 * @req: The request, which must now be retired.
 * @time_ns: When its wait in the queue began.
 */
void npu_source_submit(struct npu_source_request *req, u64 time_ns)
{
	struct drm_npu_result *result = &req->entry->record.result;

	result->submit_ns = result->submit_ns ?: time_ns;
	result->queued_ns = time_ns;
	req->state = NPU_REPORT_SUBMITTED;
	atomic_inc(&req->source->nr_active);
	trace_npu_request_submit(req, &req->entry->record);
}
EXPORT_SYMBOL_GPL(npu_source_submit);

static void npu_report_begin_run(struct npu_source_request *req, u64 time_ns)
{
	struct npu_log_request *entry = req->entry;
	u32 *count = &entry->record.runs.count;

	req->run_start_ns = time_ns;
	if (*count < ARRAY_SIZE(entry->runs))
		entry->runs[(*count)++].start_ns = time_ns;
	else
		entry->record.flags |= DRM_NPU_RECORD_RUNS_MERGED;
}

static void npu_report_end_run(struct npu_source_request *req, u64 time_ns)
{
	if (req->run_start_ns)
		req->entry->runs[req->entry->record.runs.count - 1].end_ns = time_ns;
	req->run_start_ns = 0;
}

/**
 * npu_source_start() - Say that a request has first taken the device.
 * @req: The request.
 * @time_ns: When.
 */
void npu_source_start(struct npu_source_request *req, u64 time_ns)
{
	npu_report_begin_run(req, time_ns);
	trace_npu_request_start(req, time_ns);
}
EXPORT_SYMBOL_GPL(npu_source_start);

/**
 * npu_source_preempt() - Say that a running request has been set aside.
 * @req: The request.
 * @time_ns: When.
 */
void npu_source_preempt(struct npu_source_request *req, u64 time_ns)
{
	trace_npu_request_preempt(req, time_ns);
	npu_report_end_run(req, time_ns);
}
EXPORT_SYMBOL_GPL(npu_source_preempt);

/**
 * npu_source_resume() - Say that a preempted request has taken the device again.
 * @req: The request.
 * @time_ns: When.
 */
void npu_source_resume(struct npu_source_request *req, u64 time_ns)
{
	npu_report_begin_run(req, time_ns);
	trace_npu_request_resume(req, time_ns);
}
EXPORT_SYMBOL_GPL(npu_source_resume);

/**
 * npu_source_throttle() - Say that a cap has held a request back.
 * @req: A request that has not run since.
 * @ns: For how much longer.
 */
void npu_source_throttle(struct npu_source_request *req, u64 ns)
{
	struct drm_npu_request_record *record = &req->entry->record;

	record->result.counters.v[NPU_COUNTER_THROTTLED_NS] += ns;
	if (!record->runs.count)
		record->queue_throttled_ns += ns;
}
EXPORT_SYMBOL_GPL(npu_source_throttle);

/* Give the entry its model and its task records, as far as the log has room. */
static void npu_report_fit(struct npu_log_request *entry, struct npu_meta *meta)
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

	tasks_size = npu_kvsize(entry->tasks, entry->nr_tasks * sizeof(*entry->tasks));
	if (npu_log_fits(size + tasks_size)) {
		entry->entry.size += tasks_size;
		entry->record.tasks.count = entry->record.result.counters.v[NPU_COUNTER_TASKS];
		entry->record.flags &= ~DRM_NPU_RECORD_NO_TASKS;
	} else {
		npu_log_kvfree(entry->tasks);
		entry->tasks = NULL;
		entry->record.flags |= DRM_NPU_RECORD_TOO_LARGE;
	}
}

/**
 * npu_source_retire() - Say that a request has ended, however it did.
 * @req: The request.
 * @status: How it ended.
 * @end_ns: When.
 * @cost: What it cost: busy_ns, and the counters of the source's own mask. The
 *	other basic counters and throttled_ns are filled in here.
 * @fault: What the device said was wrong, or NULL.
 *
 * Call this before the request's fence signals, so that whoever has seen its
 * result finds it counted.
 */
void npu_source_retire(struct npu_source_request *req, enum drm_npu_status status, u64 end_ns,
		       struct npu_counters *cost, const struct npu_source_fault *fault)
{
	struct npu_log_request *entry = req->entry;
	struct drm_npu_result *result = &entry->record.result;

	result->status = status;
	result->start_ns = entry->record.runs.count ? entry->runs[0].start_ns : end_ns;
	result->end_ns = end_ns;
	result->fault = fault ? fault->code : 0;
	result->fault_task = fault ? fault->task : NPU_NO_TASK;
	result->fault_slot = fault ? fault->slot : NPU_NO_SLOT;
	result->fault_address = fault ? fault->address : 0;

	cost->v[NPU_COUNTER_REQUESTS] = 1;
	cost->v[NPU_COUNTER_ERRORS] = status != DRM_NPU_STATUS_OK;
	cost->v[NPU_COUNTER_QUEUE_NS] = result->start_ns - min(result->start_ns, result->queued_ns);
	cost->v[NPU_COUNTER_THROTTLED_NS] = result->counters.v[NPU_COUNTER_THROTTLED_NS];
	result->counters = *cost;
	npu_pmu_retire(req, cost->v);
	npu_account_charge(req, result);

	if (entry->tasks && npu_tasks_are_traced())
		npu_tasks_trace(req);
	if (fault)
		trace_npu_fault(req, fault);
	trace_npu_request_done(req, &entry->record);

	npu_report_end_run(req, end_ns);
	if (req->meta)
		npu_report_fit(entry, req->meta);

	req->end_ns = end_ns;
	req->entry = NULL;
	req->state = req->source->flags & NPU_SOURCE_COLLECTS ? NPU_REPORT_UNCOLLECTED :
								NPU_REPORT_DONE;
	npu_log_append_request(entry);
	atomic_dec(&req->source->nr_active);
}
EXPORT_SYMBOL_GPL(npu_source_retire);

/**
 * npu_source_collect() - Say that the calling task takes a retired request's result.
 * @req: The request.
 *
 * Context: That task's system call. perf samples its stack.
 */
void npu_source_collect(struct npu_source_request *req)
{
	u64 now = ktime_get_ns();

	req->state = NPU_REPORT_DONE;
	npu_log_note_collected(req->id, now);
	npu_pmu_collect(req);
	trace_npu_request_collect(req, now, req->counted[NPU_COUNTER_BUSY_CYCLES]);
}
EXPORT_SYMBOL_GPL(npu_source_collect);

/**
 * npu_source_release() - Let go of a request, before its memory is freed.
 * @req: A request that has retired, or was never submitted.
 */
void npu_source_release(struct npu_source_request *req)
{
	WARN_ON_ONCE(req->state == NPU_REPORT_SUBMITTED);

	if (req->state == NPU_REPORT_UNCOLLECTED)
		npu_pmu_abandon(req);
	if (req->entry) {
		if (req->id)
			npu_log_cancel_request(req->entry, req->id_was_reserved);
		npu_log_entry_put(&req->entry->entry);
	}
	npu_pmu_release(req);
	npu_account_release(req);
	if (req->layer_sums)
		npu_log_kvfree(req->layer_sums);
	npu_meta_put(req->meta);
	npu_owner_put(req->owner);

	req->layer_sums = NULL;
	req->entry = NULL;
	req->meta = NULL;
	req->owner = NULL;
	req->state = NPU_REPORT_NEW;
}
EXPORT_SYMBOL_GPL(npu_source_release);
