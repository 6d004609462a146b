// SPDX-License-Identifier: MIT
/*
 * The events behind the HTML report's timeline, as short arrays. Text is a number in "texts", and
 * times are nanoseconds since the recording began.
 *
 *	["p", cycles, [start, end, label, op, id]..., [engine, start, cycles, opcode, label, id]...,
 *	      [[fused layer, its main layer]...], model, hash]
 *	["q", thread, device, id, model, status, range, program, cycles, busy, estimated,
 *	      submit, queued, end, runs...]
 *	["r", thread, depth, name, item, begin, end]
 *	["i", thread, depth, name, item, time]
 *	["s", thread, number, begin, end]
 *	["t", pid, tid, comm]
 *	["l", requests, time]
 *
 * Programs ("p") and threads ("t") are numbered from 0 as they appear.
 */
#include <xxhash.h>

#include <npu/runtime.h>

#include "export.h"
#include "export_spans.h"
#include "index.h"
#include "npu_isa.h"
#include "text.h"

/* These keep the page to some 15 MB. The tables cover the whole capture whatever its size. */
#define MAX_EVENTS	  200000
#define MAX_PROGRAM_TASKS 200000

struct timeline {
	struct npu_scan *scan;
	struct printer *printer;
	uint64_t origin_ns;
	enum detail detail;
	struct index texts;
	struct index threads;
	struct index programs;
	uint64_t nr_tasks;
	bool lacks_programs;
};

struct numbered {
	struct key key;
	size_t number;
};

static void put_number(struct timeline *timeline, uint64_t number)
{
	json_put_u64(timeline->printer, NULL, number);
}

static void put_time(struct timeline *timeline, uint64_t time_ns)
{
	json_put_i64(timeline->printer, NULL, (int64_t)(time_ns - timeline->origin_ns));
}

static void put_text(struct timeline *timeline, const char *text)
{
	struct key key = { .text = text ? text : "" };
	bool added;
	struct numbered *item =
		cli_nonnull(index_get(&timeline->texts, key, sizeof(*item), &added));

	if (added)
		item->number = timeline->texts.count - 1;
	put_number(timeline, item->number);
}

static void begin_entry(struct timeline *timeline, const char *kind)
{
	json_begin_array(timeline->printer, NULL);
	json_put_string(timeline->printer, NULL, kind);
}

static size_t define_thread(struct timeline *timeline, const struct drm_npu_identity *who)
{
	bool added;
	struct numbered *thread = cli_nonnull(index_get(
		&timeline->threads, (struct key){ who->pid, who->tid }, sizeof(*thread), &added));

	if (added) {
		thread->number = timeline->threads.count - 1;
		begin_entry(timeline, "t");
		put_number(timeline, who->pid);
		put_number(timeline, who->tid);
		put_text(timeline, who->comm);
		json_end_array(timeline->printer);
	}
	return thread->number;
}

static void put_fusions(struct printer *printer, const struct npu_capture_event *event)
{
	struct index pairs = {};
	bool added;

	json_begin_array(printer, NULL);
	for (uint32_t i = 0; i < event->nr_tasks; i++) {
		const struct npu_layer_share *shares;
		uint32_t count = npu_layer_map_shares(event->layers, event->tasks[i].index,
						      &shares);

		while (--count) {
			struct key key = { shares[count].row, shares[0].row };

			cli_nonnull(index_get(&pairs, key, sizeof(key), &added));
			if (!added)
				continue;
			json_begin_array(printer, NULL);
			json_put_i64(printer, NULL, shares[count].id);
			json_put_i64(printer, NULL, shares[0].id);
			json_end_array(printer);
		}
	}
	json_end_array(printer);
	index_free(&pairs, NULL);
}

static void put_program(struct timeline *timeline, const struct npu_capture_event *event)
{
	struct printer *printer = timeline->printer;
	struct layer_span span = {};

	begin_entry(timeline, "p");
	put_number(timeline, request_cycles(event));
	json_begin_array(printer, NULL);
	while (layer_span_next(&span, event)) {
		put_number(timeline, span.start);
		put_number(timeline, span.end);
		put_text(timeline, span.layer->label);
		put_text(timeline, span.layer->op);
		json_put_i64(printer, NULL, span.layer->id);
	}
	json_end_array(printer);
	json_begin_array(printer, NULL);
	for (uint32_t i = 0; i < event->nr_tasks && timeline->detail != DETAIL_LAYER; i++) {
		const struct npu_task_record *task = &event->tasks[i];

		put_number(timeline, task->engine);
		put_number(timeline, task->start);
		put_number(timeline, task->cycles);
		put_text(timeline, npu_opcode_name(task->opcode));
		put_text(timeline, task_layer(event, task)->label);
		json_put_i64(printer, NULL, task_layer(event, task)->id);
	}
	json_end_array(printer);
	put_fusions(printer, event);
	put_text(timeline, event->request->model_name);
	json_put_hash(printer, NULL, event->request->model_hash);
	json_end_array(printer);
}

/* The number of the request's tasks and layers, or -1. */
static int64_t define_program(struct timeline *timeline, const struct npu_capture_event *event)
{
	struct key key = { .minor = npu_layer_map_nr_rows(event->layers) };
	struct numbered *program;
	bool added;

	if (!event->nr_tasks || timeline->detail == DETAIL_REQUEST)
		return -1;
	key.major = XXH3_64bits(event->tasks, event->nr_tasks * sizeof(*event->tasks));
	key.text = event->request->model_name;
	program = cli_nonnull(index_get(&timeline->programs, key, sizeof(*program), &added));
	if (!added)
		return (int64_t)program->number;

	if (timeline->nr_tasks + event->nr_tasks > MAX_PROGRAM_TASKS) {
		index_truncate(&timeline->programs, timeline->programs.count - 1, NULL);
		timeline->lacks_programs = true;
		return -1;
	}
	timeline->nr_tasks += event->nr_tasks;
	program->number = timeline->programs.count - 1;
	put_program(timeline, event);
	return (int64_t)program->number;
}

static void put_request(struct timeline *timeline, const struct npu_capture_event *event,
			size_t thread)
{
	const struct drm_npu_request_record *request = event->request;
	const struct npu_scan_request *more = npu_scan_request(timeline->scan);
	int64_t program = define_program(timeline, event);

	begin_entry(timeline, "q");
	put_number(timeline, thread);
	put_number(timeline, request->device);
	put_number(timeline, request->result.id);
	put_text(timeline, more->model);
	put_text(timeline, npu_status_name(request->result.status));
	put_text(timeline, event->range ? event->range->path : NULL);
	json_put_i64(timeline->printer, NULL, program);
	json_put_known(timeline->printer, NULL,
		       npu_has_counter(request->counter_mask, NPU_COUNTER_BUSY_CYCLES),
		       request->result.counters.v[NPU_COUNTER_BUSY_CYCLES]);
	put_number(timeline, request->result.counters.v[NPU_COUNTER_BUSY_NS]);
	put_number(timeline, more->estimated);
	put_time(timeline, request->result.submit_ns);
	put_time(timeline, request->result.queued_ns);
	put_time(timeline, request->result.end_ns);
	for (uint32_t i = 0; i < more->nr_runs; i++) {
		put_time(timeline, more->runs[i].start_ns);
		put_time(timeline, more->runs[i].end_ns);
	}
}

static void put_event(struct timeline *timeline, const struct npu_capture_event *event)
{
	size_t thread = event->who ? define_thread(timeline, event->who) : 0;

	switch (event->kind) {
	case NPU_CAPTURE_REQUEST:
		put_request(timeline, event, thread);
		json_end_array(timeline->printer);
		return;
	case NPU_CAPTURE_RANGE:
	case NPU_CAPTURE_POINT:
		begin_entry(timeline, event->kind == NPU_CAPTURE_RANGE ? "r" : "i");
		put_number(timeline, thread);
		put_number(timeline, event->range->depth);
		put_text(timeline, event->range->name);
		break;
	case NPU_CAPTURE_STEP:
		begin_entry(timeline, "s");
		put_number(timeline, thread);
		break;
	case NPU_CAPTURE_LOST:
		begin_entry(timeline, "l");
		break;
	default:
		return;
	}
	put_number(timeline, event->item);
	put_time(timeline, event->begin_ns);
	if (event->kind == NPU_CAPTURE_RANGE || event->kind == NPU_CAPTURE_STEP)
		put_time(timeline, event->end_ns);
	json_end_array(timeline->printer);
}

int export_timeline(const struct export_job *job, struct printer *printer)
{
	struct timeline timeline = {
		.scan = job->scan,
		.printer = printer,
		.origin_ns = npu_scan_info(job->scan)->capture->start_ns,
		.detail = job->detail,
	};
	const struct npu_capture_event *event;
	const struct key *text;
	uint64_t last_ns = 0;
	size_t count = 0;
	int found;

	npu_scan_rewind(job->scan);
	json_begin_object(printer, "timeline");
	json_begin_array(printer, "events");
	while ((found = npu_scan_next(job->scan, &event)) > 0 && count++ < MAX_EVENTS) {
		put_event(&timeline, event);
		last_ns = event->kind == NPU_CAPTURE_LOST ? last_ns : event->end_ns;
	}
	json_end_array(printer);
	if (found > 0) {
		progress_clear(job->progress);
		cli_warn("the timeline has the first %s events, and the tables all; "
			 "choose another part with --start and --end",
			 TEXT_COUNT(MAX_EVENTS));
		json_put_i64(printer, "cut_ns", (int64_t)(last_ns - timeline.origin_ns));
	}
	json_put_bool(printer, "lacks_programs", timeline.lacks_programs);
	json_begin_array(printer, "texts");
	index_for_each(text, &timeline.texts)
		json_put_string(printer, NULL, text->text);
	json_end_array(printer);
	json_end_object(printer);

	index_free(&timeline.texts, NULL);
	index_free(&timeline.threads, NULL);
	index_free(&timeline.programs, NULL);
	return found < 0 ? found : 0;
}
