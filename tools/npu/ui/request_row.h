/* SPDX-License-Identifier: MIT */
/* A request as a table's row, the same in a list and at the head of a profile. */
#ifndef NPU_REQUEST_ROW_H
#define NPU_REQUEST_ROW_H

#include <npu/log.h>

#include "table.h"

/* They end in the counters, which request_row_add() leaves to its caller. */
extern const struct column request_columns[];
extern const size_t nr_request_columns;

/* Whether its driver told of its model and buffers, as that of a followed device does not. */
static inline bool request_has_model(const struct drm_npu_request_record *record)
{
	return record->model_id || record->model_hash;
}

void request_row_add(struct table *table, const struct drm_npu_request_record *record);

/* The same for an estimate, which has only what follows from the model and the target. */
extern const struct column estimate_columns[];
extern const size_t nr_estimate_columns;

void estimate_row_add(struct table *table, const struct drm_npu_request_record *record);

#endif /* NPU_REQUEST_ROW_H */
