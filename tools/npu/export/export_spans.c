// SPDX-License-Identifier: MIT
/* Divides a request's cycles among its layers, for timelines. */
#include "export_spans.h"

const struct npu_layer *task_layer(const struct npu_capture_event *request,
				   const struct npu_task_record *task)
{
	const struct npu_layer_share *shares;

	npu_layer_map_shares(request->layers, task->index, &shares);
	return npu_layer_map_row(request->layers, shares[0].row);
}

uint64_t request_cycles(const struct npu_capture_event *request)
{
	uint64_t cycles = 0;

	for (uint32_t i = 0; i < request->nr_tasks; i++) {
		uint64_t end = request->tasks[i].start + request->tasks[i].cycles;

		cycles = end > cycles ? end : cycles;
	}
	return cycles;
}

/* Tasks stand in the order of their ends. One that owns no cycle was hidden behind another. */
bool layer_span_next(struct layer_span *span, const struct npu_capture_event *request)
{
	span->start = span->end;
	span->layer = NULL;
	for (; span->next_task < request->nr_tasks; span->next_task++) {
		const struct npu_task_record *task = &request->tasks[span->next_task];
		const struct npu_layer *layer = task_layer(request, task);

		if (!task->busy_cycles || task->start + task->cycles <= span->end)
			continue;
		if (span->layer && span->layer != layer)
			break;
		span->layer = layer;
		span->end = task->start + task->cycles;
	}
	return span->layer;
}
