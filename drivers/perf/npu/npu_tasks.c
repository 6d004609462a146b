// SPDX-License-Identifier: GPL-2.0-only
/* Task records: who wants them, whether they are true, and their tracepoints. */

#include <linux/slab.h>

#include "npu_log_store.h"
#include "npu_share.h"
#include "npu_tasks.h"

/**
 * struct npu_layer_sums - Room to add up a request's tasks by layer.
 * @shares: One counter of one task, split among its layers.
 * @layers: A row for each of the model's layers, and one for what belongs to none.
 * @layers.ran: A task worked for it.
 * @layers.v: Its share of the request's cost.
 */
struct npu_layer_sums {
	u64 shares[DRM_NPU_MAX_TASK_LAYERS];
	struct {
		bool ran;
		u64 v[NPU_NR_COUNTERS];
	} layers[];
};

/* Returns whether anybody wants the task records of @req. */
bool npu_tasks_prepare(struct npu_source_request *req, bool needed, gfp_t gfp)
{
	struct npu_log_request *entry = req->entry;
	const struct npu_source_model *model;

	if (!req->meta || !req->meta->model.nr_tasks)
		return false;

	model = &req->meta->model;
	entry->nr_tasks = model->nr_tasks;
	entry->limits = model->limits;
	if (trace_npu_layer_done_enabled())
		req->layer_sums = kvzalloc(struct_size(req->layer_sums, layers,
						       model->nr_layers + 1),
					   gfp | __GFP_ACCOUNT | __GFP_NOWARN);
	if (npu_tasks_are_traced())
		return true;

	if (!needed && !npu_log_wants_tasks(entry))
		return false;
	if (npu_log_fits(model->nr_tasks * sizeof(*entry->tasks)))
		return true;

	entry->record.flags |= DRM_NPU_RECORD_TOO_LARGE;
	return false;
}

static bool npu_tasks_check(const struct npu_log_request *request)
{
	const u64 *counters = request->record.result.counters.v;
	u64 mask = request->record.counter_mask & NPU_TASK_COUNTER_MASK;
	const struct npu_task_record *task = request->tasks;
	const struct npu_task_limits limits = request->limits;
	u32 i, nr_tasks = request->nr_tasks;
	u64 sums[NPU_NR_COUNTERS] = {};

	for (i = 0; i < counters[NPU_COUNTER_TASKS]; i++, task++) {
		if (task->index >= nr_tasks || task->opcode >= limits.nr_opcodes ||
		    task->engine >= NPU_NR_ENGINES || task->cycles > limits.cycles ||
		    task->macs > limits.macs || task->stall_cycles > task->busy_cycles ||
		    task->start > (u64)nr_tasks * limits.cycles)
			return false;
		npu_task_record_add(task, sums);
	}

	for (i = 0; i < NPU_NR_COUNTERS; i++)
		if (mask & NPU_COUNTER_BIT(i) && sums[i] != counters[i])
			return false;
	return true;
}

/* Whether a retired request's task records are possible, and sum to its counters. */
bool npu_tasks_add_up(struct npu_log_request *request)
{
	/* Readers that race here reach the same verdict. */
	if (READ_ONCE(request->verdict) == NPU_TASKS_UNCHECKED)
		WRITE_ONCE(request->verdict,
			   npu_tasks_check(request) ? NPU_TASKS_GOOD : NPU_TASKS_BAD);
	return READ_ONCE(request->verdict) == NPU_TASKS_GOOD;
}

/* Runs of a model seldom differ, and comparing with a @good one takes a third of a check's time. */
void npu_tasks_compare(struct npu_log_request *request, const struct npu_log_request *good)
{
	const u64 *counters = request->record.result.counters.v;
	const u64 *a = (const void *)request->tasks, *b = (const void *)good->tasks;
	const u64 *end = (const void *)(request->tasks + request->record.tasks.count);
	u64 differ = request->record.counter_mask ^ good->record.counter_mask;
	unsigned int i;

	static_assert(sizeof(*request->tasks) == 7 * sizeof(u64));

	for (i = 0; i < NPU_NR_TASK_COUNTERS; i++)
		differ |= counters[i] ^ good->record.result.counters.v[i];
	if (differ || request->record.model_id != good->record.model_id)
		return;
	for (; a < end; a += 7, b += 7)
		if (a[0] != b[0] || a[1] != b[1] || a[2] != b[2] || a[3] != b[3] || a[4] != b[4] ||
		    a[5] != b[5] || a[6] != b[6])
			return;
	WRITE_ONCE(request->verdict, NPU_TASKS_GOOD);
}

static void npu_layer_sums_add(struct npu_layer_sums *sums, const struct npu_source_model *model,
			       const struct npu_task_record *task,
			       const struct drm_npu_map_entry *entries, u32 count)
{
	u32 i, counter, rows[DRM_NPU_MAX_TASK_LAYERS];
	u64 v[NPU_NR_COUNTERS] = {};

	for (i = 0; i < count; i++) {
		rows[i] = npu_model_layer_row(model, entries[i].layer);
		sums->layers[rows[i]].ran = true;
	}

	npu_task_record_add(task, v);
	for (counter = 0; counter < NPU_NR_COUNTERS; counter++) {
		if (!v[counter])
			continue;
		npu_share_counter(entries, count, counter, v[counter], sums->shares);
		for (i = 0; i < count; i++)
			sums->layers[rows[i]].v[counter] += sums->shares[i];
	}
}

/* Trace a retiring request's tasks and then its layers, unless its records are false. */
void npu_tasks_trace(struct npu_source_request *req)
{
	static const struct drm_npu_map_entry unmapped = { .layer = -1, .weight = 1 };
	const struct npu_source_model *model = &req->meta->model;
	struct npu_layer_sums *sums = req->layer_sums;
	struct npu_log_request *entry = req->entry;
	const struct drm_npu_map_entry *entries;
	u32 i, count;

	if (!npu_tasks_add_up(entry))
		return;

	for (i = 0; i < entry->record.result.counters.v[NPU_COUNTER_TASKS]; i++) {
		const struct npu_task_record *task = &entry->tasks[i];

		count = npu_model_task_entries(model, task->index, &entries);
		if (!count)
			entries = &unmapped;
		trace_npu_task_done(req, task, npu_model_layer_row(model, entries->layer));
		if (sums)
			npu_layer_sums_add(sums, model, task, entries, count ?: 1);
	}

	for (i = 0; sums && i <= model->nr_layers; i++)
		if (sums->layers[i].ran)
			trace_npu_layer_done(req, i, sums->layers[i].v);
}
