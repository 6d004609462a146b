/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_TASKS_H
#define NPU_TASKS_H

#include <linux/npu_source.h>

#include "npu_trace.h"

static inline bool npu_tasks_are_traced(void)
{
	return trace_npu_task_done_enabled() || trace_npu_layer_done_enabled();
}

bool npu_tasks_prepare(struct npu_source_request *req, bool needed, gfp_t gfp);
bool npu_tasks_add_up(struct npu_log_request *request);
void npu_tasks_compare(struct npu_log_request *request, const struct npu_log_request *good);
void npu_tasks_trace(struct npu_source_request *req);

#endif /* NPU_TASKS_H */
