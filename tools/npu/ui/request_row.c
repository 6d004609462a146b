// SPDX-License-Identifier: MIT
/* The columns of a request. */
#include <npu/runtime.h>

#include "request_row.h"

/* The first four are in the order of enum drm_npu_role. */
#define FOOTPRINT_COLUMNS                                                                      \
	{ "weights_bytes", NULL, COLUMN_BYTES }, { "scratch_bytes", NULL, COLUMN_BYTES },      \
		{ "input_bytes", NULL, COLUMN_BYTES }, { "output_bytes", NULL, COLUMN_BYTES }, \
		{ "peak_sram_bytes", NULL, COLUMN_BYTES, 0 }

const struct column request_columns[] = { { "id", "ID", COLUMN_ID, COLUMN_KEY },
					  { "device", "DEV", COLUMN_ID, 0 },
					  { "pid", "PID", COLUMN_ID, 0 },
					  { "tid", NULL, COLUMN_ID, 0 },
					  { "uid", NULL, COLUMN_ID, 0 },
					  { "comm", "COMMAND", COLUMN_NAME, 0 },
					  { "cgroup", "CGROUP", COLUMN_NAME, COLUMN_OPTIONAL },
					  { "cgroup_id", NULL, COLUMN_ID, 0 },
					  { "model", "MODEL", COLUMN_NAME, 0 },
					  { "model_id", NULL, COLUMN_ID, 0 },
					  { "model_hash", NULL, COLUMN_HASH, 0 },
					  { "priority", "PRIO", COLUMN_WORD, 0 },
					  { "status", "STATUS", COLUMN_WORD, 0 },
					  { "has_tasks", NULL, COLUMN_WORD, 0 },
					  { "submit_time_ns", NULL, COLUMN_ID, 0 },
					  /* In the order of enum npu_phase. */
					  { "latency_submit_ns", NULL, COLUMN_NS, 0 },
					  { "latency_queue_ns", "QUEUED", COLUMN_NS, 0 },
					  { "latency_run_ns", "RUN", COLUMN_NS, 0 },
					  { "latency_preempted_ns", NULL, COLUMN_NS, 0 },
					  { "latency_wakeup_ns", NULL, COLUMN_NS, 0 },
					  { "latency_throttled_ns", "THROTTLED", COLUMN_NS,
					    COLUMN_OPTIONAL },
					  { "modelled_ns", NULL, COLUMN_NS, 0 },
					  { "emulation_ns", NULL, COLUMN_NS, 0 },
					  FOOTPRINT_COLUMNS,
					  TABLE_COUNTER_COLUMNS };

const size_t nr_request_columns = ARRAY_SIZE(request_columns);

const struct column estimate_columns[] = { { "model", NULL, COLUMN_NAME },
					   { "model_hash", NULL, COLUMN_HASH },
					   { "modelled_ns", NULL, COLUMN_NS },
					   FOOTPRINT_COLUMNS,
					   TABLE_COUNTER_COLUMNS };

const size_t nr_estimate_columns = ARRAY_SIZE(estimate_columns);

static void add_footprint(struct table *table, const struct drm_npu_request_record *record)
{
	for (int role = 0; role < DRM_NPU_NR_ROLES; role++)
		table_known(table, request_has_model(record), record->footprint[role]);
	table_known(table, request_has_model(record), record->sram_bytes);
}

void estimate_row_add(struct table *table, const struct drm_npu_request_record *record)
{
	table_string(table, record->model_name);
	table_u64(table, record->model_hash);
	table_time(table, npu_record_time_ns(record, NPU_TIME_MODELLED));
	add_footprint(table, record);
}

void request_row_add(struct table *table, const struct drm_npu_request_record *record)
{
	bool has_model = request_has_model(record);

	table_u64(table, record->result.id);
	table_u64(table, record->device);
	table_u64(table, record->who.pid);
	table_u64(table, record->who.tid);
	table_u64(table, record->who.uid);
	table_string(table, record->who.comm);
	table_string(table, npu_record_text(&record->header, &record->cgroup));
	table_u64(table, record->who.cgroup_id);
	table_string(table, has_model ? record->model_name : NULL);
	table_known(table, has_model, record->model_id);
	table_known(table, has_model, record->model_hash);
	table_string(table, npu_priority_name(record->priority));
	table_string(table, npu_status_name(record->result.status));
	table_bool(table, npu_has_counter(record->counter_mask, NPU_COUNTER_TASKS) &&
				  !(record->flags & DRM_NPU_RECORD_NO_TASKS));
	table_u64(table, record->result.submit_ns);
	for (int phase = 0; phase < NPU_NR_PHASES; phase++)
		table_time(table, npu_record_time_ns(record, phase));
	table_time(table, npu_record_time_ns(record, NPU_TIME_MODELLED));
	table_time(table, npu_record_time_ns(record, NPU_TIME_EMULATION));
	add_footprint(table, record);
}
