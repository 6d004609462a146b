/* SPDX-License-Identifier: MIT */
/* A request's layers on a timeline. Their tasks overlap, but the cycles that they own do not. */
#ifndef NPU_EXPORT_SPANS_H
#define NPU_EXPORT_SPANS_H

#include <npu/capture.h>

/* Start from all zeroes. */
struct layer_span {
	const struct npu_layer *layer;
	uint64_t start; /* in cycles */
	uint64_t end;
	uint32_t next_task;
};

/* Move on to the next stretch in which one layer held the device. False if there is none. */
bool layer_span_next(struct layer_span *span, const struct npu_capture_event *request);

/* The main layer of one of the request's tasks. */
const struct npu_layer *task_layer(const struct npu_capture_event *request,
				   const struct npu_task_record *task);

/* The cycles from the request's start to the end of its last task. */
uint64_t request_cycles(const struct npu_capture_event *request);

#endif /* NPU_EXPORT_SPANS_H */
