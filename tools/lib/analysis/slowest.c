// SPDX-License-Identifier: MIT
/* The slowest requests, with their latency split and what ran ahead of them. */
#include <inttypes.h>
#include <string.h>

#include <npu/runtime.h>

#include "capture_slowest.h"
#include "table.h"
#include "text.h"

#define BLOCKERS_IN_TEXT 3

struct slow_request {
	struct drm_npu_request_record record; /* its spans lead nowhere */
	uint64_t latency_ns;
	struct index blockers;
};

/* The requests of one process and model that held the device while a slow one was waiting. */
struct blocker {
	struct key key; /* PID, 0, model */
	char comm[sizeof(((struct drm_npu_identity *)0)->comm)];
	uint64_t requests;
	uint64_t busy_ns;
	uint64_t last_id;
};

void slowest_add(struct slowest *slowest, const struct npu_capture_event *event)
{
	uint64_t latency_ns = metric_of(event, METRIC_LATENCY);
	size_t place = slowest->count;
	struct slow_request *slow;

	if (place == slowest->limit) {
		if (!place || slowest->requests[place - 1]->latency_ns >= latency_ns)
			return;
		slow = slowest->requests[--place];
	} else {
		if (!place)
			slowest->requests = cli_calloc(slowest->limit, sizeof(void *));
		slow = cli_calloc(1, sizeof(*slow));
		slowest->count++;
	}
	for (; place && slowest->requests[place - 1]->latency_ns < latency_ns; place--)
		slowest->requests[place] = slowest->requests[place - 1];
	slow->record = *event->request;
	slow->latency_ns = latency_ns;
	slowest->requests[place] = slow;
}

static void blame(struct slow_request *slow, const struct drm_npu_request_record *other)
{
	const struct drm_npu_result *result = &slow->record.result;
	struct blocker *blocker;
	uint64_t busy_ns = 0;

	if (other->device != slow->record.device || other->result.id == result->id)
		return;
	for (uint32_t i = 0; i < other->runs.count; i++)
		busy_ns += overlap(request_run(other, i)->start_ns, request_run(other, i)->end_ns,
				   result->queued_ns, result->end_ns);
	if (!busy_ns)
		return;
	blocker = index_get(&slow->blockers, (struct key){ other->who.pid, 0, other->model_name },
			    sizeof(*blocker), NULL);
	memcpy(blocker->comm, other->who.comm, sizeof(blocker->comm));
	blocker->requests++;
	blocker->busy_ns += busy_ns;
	blocker->last_id = other->result.id;
}

void slowest_blame(struct slowest *slowest, const struct npu_capture_event *event)
{
	for (size_t i = 0; i < slowest->count; i++)
		blame(slowest->requests[i], event->request);
}

static int compare_blockers(const void *a, const void *b)
{
	const struct blocker *x = a, *y = b;

	return COMPARE(y->busy_ns, x->busy_ns);
}

static void put_slow(const struct slow_request *slow, const struct scan *scan,
		     struct printer *printer)
{
	const struct drm_npu_request_record *record = &slow->record;
	const struct blocker *blocker;

	json_begin_object(printer, NULL);
	json_put_u64(printer, "id", record->result.id);
	json_put_u64(printer, "pid", record->who.pid);
	json_put_string(printer, "comm", record->who.comm);
	json_put_string(printer, "model", record->model_name);
	json_put_u64(printer, "device", record->device);
	json_put_string(printer, "priority", npu_priority_name(record->priority));
	json_put_string(printer, "status", npu_status_name(record->result.status));
	json_put_i64(printer, "offset_ns",
		     (int64_t)(record->result.submit_ns - scan->info->start_ns));
	json_put_u64(printer, "latency_ns", slow->latency_ns);
	for (int phase = 0; phase < NPU_NR_PHASES; phase++) {
		char key[32];

		snprintf(key, sizeof(key), "%s_ns", npu_phase_name(phase));
		json_put_u64(printer, key, npu_record_phase_ns(record, phase));
	}
	json_begin_array(printer, "ahead");
	index_for_each(blocker, &slow->blockers) {
		json_begin_object(printer, NULL);
		json_put_u64(printer, "pid", blocker->key.major);
		json_put_string(printer, "comm", blocker->comm);
		json_put_string(printer, "model", blocker->key.text);
		json_put_u64(printer, "requests", blocker->requests);
		json_put_u64(printer, "last_id", blocker->last_id);
		json_put_u64(printer, "busy_ns", blocker->busy_ns);
		json_end_object(printer);
	}
	json_end_array(printer);
	json_end_object(printer);
}

static void print_phases(const struct slowest *slowest, struct printer *printer)
{
	static const struct column columns[] = {
		{ NULL, "REQUEST", COLUMN_ID, COLUMN_KEY },
		{ NULL, "PID", COLUMN_ID },
		{ NULL, "COMMAND", COLUMN_NAME, COLUMN_OPTIONAL },
		{ NULL, "MODEL", COLUMN_NAME },
		{ NULL, "LATENCY", COLUMN_NS },
		{ NULL, "SUBMIT", COLUMN_NS },
		{ NULL, "QUEUE", COLUMN_NS },
		{ NULL, "RUN", COLUMN_NS },
		{ NULL, "PREEMPTED", COLUMN_NS },
		{ NULL, "WAKE-UP", COLUMN_NS },
	};
	struct table *table = table_begin(FORMAT_TEXT, printer, NULL, columns, ARRAY_SIZE(columns));

	for (size_t i = 0; i < slowest->count; i++) {
		const struct drm_npu_request_record *record = &slowest->requests[i]->record;

		table_u64(table, record->result.id);
		table_u64(table, record->who.pid);
		table_string(table, record->who.comm);
		table_string(table, record->model_name);
		table_u64(table, slowest->requests[i]->latency_ns);
		for (int phase = 0; phase < NPU_NR_PHASES; phase++) {
			if (phase == NPU_PHASE_WAKEUP && !record->collect_ns)
				table_none(table);
			else
				table_u64(table, npu_record_phase_ns(record, phase));
		}
	}
	table_end(table);
}

static void print_blockers(const struct slowest *slowest, struct printer *printer)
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
	struct table *table = NULL;

	for (size_t i = 0; i < slowest->count; i++) {
		const struct slow_request *slow = slowest->requests[i];

		for (size_t j = 0; j < slow->blockers.count && j < BLOCKERS_IN_TEXT; j++) {
			const struct blocker *blocker = slow->blockers.items[j];

			if (!table) {
				fputc('\n', printer->out);
				table = table_begin(FORMAT_TEXT, printer, NULL, columns,
						    ARRAY_SIZE(columns));
			}
			table_u64(table, slow->record.result.id);
			table_u64(table, blocker->key.major);
			table_string(table, blocker->comm);
			table_string(table, blocker->key.text);
			table_u64(table, blocker->requests);
			table_u64(table, blocker->last_id);
			table_u64(table, blocker->busy_ns);
		}
	}
	if (table)
		table_end(table);
	else
		fputs("No recorded request ran ahead of these.\n", printer->out);
}

void slowest_print(struct slowest *slowest, const struct scan *scan, enum format format,
		   struct printer *printer)
{
	for (size_t i = 0; i < slowest->count; i++)
		index_sort(&slowest->requests[i]->blockers, compare_blockers);
	if (format == FORMAT_TEXT) {
		print_phases(slowest, printer);
		print_blockers(slowest, printer);
		return;
	}
	json_begin_array(printer, "slowest");
	for (size_t i = 0; i < slowest->count; i++)
		put_slow(slowest->requests[i], scan, printer);
	json_end_array(printer);
}

void slowest_free(struct slowest *slowest)
{
	for (size_t i = 0; i < slowest->count; i++) {
		index_free(&slowest->requests[i]->blockers, NULL);
		free(slowest->requests[i]);
	}
	free(slowest->requests);
}
