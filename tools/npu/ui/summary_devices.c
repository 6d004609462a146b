// SPDX-License-Identifier: MIT
/* The tables of devices, engines and the slowest requests. */
#include <math.h>

#include <npu/runtime.h>

#include "summary.h"

#define BLOCKERS_IN_TEXT 3

static void add_times(struct table *table, const struct npu_activity *activity, enum format format)
{
	const struct npu_scan_device *device = activity->device;
	/* Without the totals these are only bounds, which JSON can mark and a cell of text cannot. */
	bool shows_bounds = activity->has_totals || format != FORMAT_TEXT;

	table_string(table, device->name);
	table_u64(table, activity->span_ns);
	table_u64(table, device->counters.v[NPU_COUNTER_BUSY_NS]);
	table_double(table, activity->share);
	table_known(table, activity->has_totals || activity->others_ns, activity->others_ns);
	table_known(table, shows_bounds, activity->idle_ns);
	table_double(table, shows_bounds ? activity->utilization : NAN);
	table_bool(table, activity->has_totals);
	table_time(table,
		   npu_modelled_ns(&device->counters, device->counter_mask, &device->target));
	table_time(table,
		   npu_emulation_ns(&device->counters, device->counter_mask, &device->target));
	table_u64(table, activity->gaps.count);
	table_u64(table, activity->gaps.p50);
	table_u64(table, activity->gaps.p99);
	table_u64(table, activity->gaps.max);
}

static void print_times(const struct npu_summary *summary, enum format format,
			struct printer *printer)
{
	static const struct column columns[] = {
		{ "name", "DEVICE", COLUMN_WORD, COLUMN_KEY },
		{ "span_ns", "SPAN", COLUMN_NS },
		{ "busy_ns", "THESE", COLUMN_NS },
		{ "share", "SHARE", COLUMN_SHARE },
		{ "others_ns", "OTHERS", COLUMN_NS },
		{ "idle_ns", "IDLE", COLUMN_NS },
		{ "utilization", "UTIL", COLUMN_SHARE },
		{ "has_totals", NULL, COLUMN_WORD },
		{ "modelled_ns", "MODELLED", COLUMN_NS, COLUMN_OPTIONAL },
		{ "emulation_ns", "EMULATION", COLUMN_NS, COLUMN_OPTIONAL },
		{ "gaps", "GAPS", COLUMN_COUNT },
		{ "gap_p50_ns", "GAP P50", COLUMN_NS, COLUMN_OPTIONAL },
		{ "gap_p99_ns", "GAP P99", COLUMN_NS, COLUMN_OPTIONAL },
		{ "gap_max_ns", "GAP MAX", COLUMN_NS },
	};
	struct table *table = table_begin(format, printer, "devices", columns, ARRAY_SIZE(columns));
	const struct npu_activity *activity;
	bool has_totals = true;

	for (size_t i = 0; (activity = npu_summary_activity(summary, i)); i++) {
		add_times(table, activity, format);
		has_totals &= activity->has_totals;
	}
	table_end(table);
	if (format == FORMAT_TEXT && !has_totals)
		fputs("Without a device's totals, the capture cannot tell idleness from unrecorded work.\n",
		      printer->out);
}

static void add_engine(struct table *table, const struct npu_activity *activity, int number)
{
	const struct npu_engine_activity *engine = &activity->engines[number];

	table_string(table, activity->device->name);
	table_string(table, npu_engine_name(number));
	table_u64(table, engine->cycles);
	table_time(table, engine->modelled_ns);
	table_double(table, engine->share);
	for (int other = 0; other < NPU_NR_ENGINES; other++)
		table_known(table, other != number && activity->has_overlaps,
			    engine->with_cycles[other]);
}

static void print_engines(const struct npu_summary *summary, enum format format,
			  struct printer *printer)
{
	static const struct column columns[] = {
		{ "device", "DEVICE", COLUMN_WORD, COLUMN_KEY },
		{ "name", "ENGINE", COLUMN_WORD, COLUMN_KEY },
		{ "cycles", "CYCLES", COLUMN_COUNT },
		{ "modelled_ns", "MODELLED", COLUMN_NS },
		{ "share", "OF BUSY", COLUMN_SHARE },
		{ "with_dma_cycles", "WITH DMA", COLUMN_COUNT },
		{ "with_mac_cycles", "WITH MAC", COLUMN_COUNT },
		{ "with_vector_cycles", "WITH VECTOR", COLUMN_COUNT },
	};
	struct table *table = table_begin(format, printer, "engines", columns, ARRAY_SIZE(columns));
	const struct npu_activity *activity;

	for (size_t i = 0; (activity = npu_summary_activity(summary, i)); i++) {
		for (int engine = 0; activity->has_engines && engine < NPU_NR_ENGINES; engine++)
			add_engine(table, activity, engine);
	}
	table_end(table);
}

void summary_print_activity(const struct npu_summary *summary, enum format format,
			    struct printer *printer)
{
	const struct npu_activity *activity;
	bool has_engines = false;

	for (size_t i = 0; (activity = npu_summary_activity(summary, i)); i++)
		has_engines |= activity->has_engines;
	print_times(summary, format, printer);
	if (format == FORMAT_TEXT && has_engines)
		fputc('\n', printer->out);
	if (format != FORMAT_TEXT || has_engines)
		print_engines(summary, format, printer);
}

static void put_time(struct printer *printer, const char *name,
		     const struct drm_npu_request_record *record, enum npu_time time)
{
	uint64_t ns = npu_record_time_ns(record, time);
	char key[32];

	snprintf(key, sizeof(key), "%s_ns", name);
	json_put_known(printer, key, ns != NPU_TIME_ABSENT, ns);
}

static void put_slow(const struct npu_slow_request *slow, uint64_t origin_ns,
		     struct printer *printer)
{
	const struct drm_npu_request_record *record = slow->record;
	const struct npu_blocker *blocker;

	json_begin_object(printer, NULL);
	json_put_u64(printer, "id", record->result.id);
	json_put_u64(printer, "pid", record->who.pid);
	json_put_string(printer, "comm", record->who.comm);
	json_put_string(printer, "model", slow->model);
	json_put_u64(printer, "device", record->device);
	json_put_string(printer, "priority", npu_priority_name(record->priority));
	json_put_string(printer, "status", npu_status_name(record->result.status));
	json_put_i64(printer, "offset_ns", (int64_t)(record->result.submit_ns - origin_ns));
	json_put_u64(printer, "latency_ns", slow->latency_ns);
	for (int phase = 0; phase < NPU_NR_PHASES; phase++)
		put_time(printer, npu_phase_name(phase), record, phase);
	put_time(printer, "shared", record, NPU_TIME_SHARED);
	json_put_known(printer, "unrecorded_ns", slow->has_totals, slow->unrecorded_ns);
	json_begin_array(printer, "ahead");
	for (size_t i = 0; (blocker = npu_slow_request_blocker(slow, i)); i++) {
		json_begin_object(printer, NULL);
		json_put_u64(printer, "pid", blocker->pid);
		json_put_string(printer, "comm", blocker->comm);
		json_put_string(printer, "model", blocker->model);
		json_put_u64(printer, "requests", blocker->requests);
		json_put_u64(printer, "last_id", blocker->last_id);
		json_put_u64(printer, "busy_ns", blocker->busy_ns);
		json_end_object(printer);
	}
	json_end_array(printer);
	json_end_object(printer);
}

void summary_put_slowest(const struct npu_summary *summary, uint64_t origin_ns,
			 struct printer *printer)
{
	const struct npu_slow_request *slow;

	json_begin_array(printer, "slowest");
	for (size_t i = 0; (slow = npu_summary_slowest(summary, i)); i++)
		put_slow(slow, origin_ns, printer);
	json_end_array(printer);
}

static void print_phases(const struct npu_summary *summary, struct printer *printer)
{
	static const struct column columns[] = {
		{ NULL, "REQUEST", COLUMN_ID, COLUMN_KEY },
		{ NULL, "PID", COLUMN_ID },
		{ NULL, "COMMAND", COLUMN_NAME, COLUMN_OPTIONAL },
		{ NULL, "MODEL", COLUMN_NAME },
		{ NULL, "LATENCY", COLUMN_NS },
		/* In the order of enum npu_phase. */
		{ NULL, "SUBMIT", COLUMN_NS },
		{ NULL, "QUEUE", COLUMN_NS },
		{ NULL, "RUN", COLUMN_NS },
		{ NULL, "PREEMPTED", COLUMN_NS },
		{ NULL, "WAKE-UP", COLUMN_NS },
		{ NULL, "THROTTLED", COLUMN_NS },
	};
	struct table *table = table_begin(FORMAT_TEXT, printer, NULL, columns, ARRAY_SIZE(columns));
	const struct npu_slow_request *slow;

	for (size_t i = 0; (slow = npu_summary_slowest(summary, i)); i++) {
		table_u64(table, slow->record->result.id);
		table_u64(table, slow->record->who.pid);
		table_string(table, slow->record->who.comm);
		table_string(table, slow->model);
		table_u64(table, slow->latency_ns);
		for (int phase = 0; phase < NPU_NR_PHASES; phase++)
			table_time(table, npu_record_time_ns(slow->record, phase));
	}
	table_end(table);
}

static void add_blockers(struct table *table, const struct npu_slow_request *slow)
{
	const struct npu_blocker *blocker;

	for (size_t i = 0; i < BLOCKERS_IN_TEXT && (blocker = npu_slow_request_blocker(slow, i));
	     i++) {
		table_u64(table, slow->record->result.id);
		table_u64(table, blocker->pid);
		table_string(table, blocker->comm);
		table_string(table, blocker->model);
		table_u64(table, blocker->requests);
		table_u64(table, blocker->last_id);
		table_u64(table, blocker->busy_ns);
	}
	if (!slow->unrecorded_ns)
		return;
	table_u64(table, slow->record->result.id);
	table_none(table);
	table_string(table, "(others)");
	table_string(table, "(unrecorded)");
	table_none(table);
	table_none(table);
	table_u64(table, slow->unrecorded_ns);
}

void summary_print_slowest(const struct npu_summary *summary, struct printer *printer)
{
	static const struct column columns[] = {
		{ NULL, "AHEAD OF", COLUMN_ID, COLUMN_KEY },
		{ NULL, "PID", COLUMN_ID },
		{ NULL, "COMMAND", COLUMN_NAME },
		{ NULL, "MODEL", COLUMN_NAME },
		{ NULL, "REQUESTS", COLUMN_COUNT },
		{ NULL, "LAST", COLUMN_ID },
		{ NULL, "HELD THE DEVICE", COLUMN_NS },
	};
	bool any_recorded = false, any_unrecorded = false, has_totals = true;
	const struct npu_slow_request *slow;
	struct table *table;

	print_phases(summary, printer);
	for (size_t i = 0; (slow = npu_summary_slowest(summary, i)); i++) {
		any_recorded |= npu_slow_request_blocker(slow, 0) != NULL;
		any_unrecorded |= slow->unrecorded_ns > 0;
		has_totals &= slow->has_totals;
	}
	if (!any_recorded && !any_unrecorded) {
		fputs(has_totals ? "Nothing ran ahead of these.\n" :
				   "No recorded request ran ahead of these; others may have.\n",
		      printer->out);
		return;
	}
	fputc('\n', printer->out);
	table = table_begin(FORMAT_TEXT, printer, NULL, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; (slow = npu_summary_slowest(summary, i)); i++)
		add_blockers(table, slow);
	table_end(table);
	if (any_unrecorded)
		fputs("Unrecorded work is known from the device's totals, and its time is an upper limit.\n",
		      printer->out);
}
