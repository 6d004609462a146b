// SPDX-License-Identifier: MIT
/*
 * Trace Event JSON. Host threads keep their IDs. Each device is a process of its own, with a thread
 * for its requests, one for its layers and one for each engine.
 */
#include <inttypes.h>
#include <sys/param.h>

#include <npu/runtime.h>

#include "capture_spans.h"
#include "export.h"
#include "npu_isa.h"
#include "text.h"

/* Above any real PID. */
#define DEVICE_PID_BASE 10000000
#define PIDS_PER_DEVICE 10

/* By default a trace has about this many slices of tasks or layers at most: some 200 MB. */
#define MAX_SLICES  1000000
#define LABEL_WIDTH 48

enum track {
	TRACK_REQUESTS,
	TRACK_LAYERS,
	TRACK_ENGINES,
	NR_TRACKS = TRACK_ENGINES + NPU_NR_ENGINES
};

struct trace {
	FILE *out;
	enum detail detail;
	struct index named; /* the processes and threads that have their names */
	uint64_t nr_events;
};

struct place {
	uint32_t pid;
	uint32_t tid;
};

/* Stretches a request's modelled cycles over the time for which it really held the device. */
struct timing {
	const struct npu_capture_event *event;
	uint64_t cycles;
	uint64_t held_ns;
};

static void print_time(FILE *out, const char *key, uint64_t ns)
{
	fprintf(out, ",\"%s\":%" PRIu64 ".%03u", key, ns / 1000, (unsigned int)(ns % 1000));
}

/* The caller adds its own keys and the closing brace. */
static void begin_event(struct trace *trace, char phase, const char *category, const char *name,
			struct place place, uint64_t time_ns)
{
	fprintf(trace->out, "%s{\"ph\":\"%c\",\"cat\":\"%s\",\"pid\":%u,\"tid\":%u,\"name\":",
		trace->nr_events++ ? ",\n" : "", phase, category, place.pid, place.tid);
	text_print_json(trace->out, name);
	print_time(trace->out, "ts", time_ns);
}

static void begin_slice(struct trace *trace, const char *category, const char *name,
			struct place place, uint64_t start_ns, uint64_t end_ns)
{
	begin_event(trace, 'X', category, name, place, start_ns);
	print_time(trace->out, "dur", end_ns - MIN(start_ns, end_ns));
}

/* A slice that may overlap others of its name. */
static void print_async(struct trace *trace, const char *category, const char *name,
			struct place place, uint64_t start_ns, uint64_t end_ns, uint64_t number)
{
	uint64_t id = trace->nr_events;

	begin_event(trace, 'b', category, name, place, start_ns);
	fprintf(trace->out, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"},\"args\":{\"%s\":%" PRIu64 "}}",
		id, category, number);
	begin_event(trace, 'e', category, name, place, MAX(start_ns, end_ns));
	fprintf(trace->out, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"}}", id);
}

static void print_name(struct trace *trace, const char *what, struct place place, const char *name)
{
	begin_event(trace, 'M', "__metadata", what, place, 0);
	fputs(",\"args\":{\"name\":", trace->out);
	text_print_json(trace->out, name);
	fputs("}}", trace->out);
}

static bool is_new(struct trace *trace, uint64_t pid, uint64_t tid)
{
	bool added;

	index_get(&trace->named, (struct key){ pid, tid }, sizeof(struct key), &added);
	return added;
}

static struct place host_place(struct trace *trace, const struct drm_npu_identity *who)
{
	struct place place = { who->pid, who->tid };

	if (is_new(trace, who->pid, who->tid)) {
		if (is_new(trace, who->pid, UINT64_MAX))
			print_name(trace, "process_name", place, who->comm);
		print_name(trace, "thread_name", place, who->comm);
	}
	return place;
}

static struct place device_place(const struct npu_capture_event *event, int track)
{
	uint32_t pid = DEVICE_PID_BASE + event->request->device * PIDS_PER_DEVICE;

	return (struct place){ pid, pid + 1 + track };
}

static void name_device(struct trace *trace, const struct npu_capture_event *event)
{
	struct place place = device_place(event, TRACK_REQUESTS);
	char name[32];

	if (!is_new(trace, place.pid, UINT64_MAX))
		return;
	snprintf(name, sizeof(name), "NPU accel%u", event->request->device);
	print_name(trace, "process_name", place, name);
	print_name(trace, "thread_name", place, "requests");
	print_name(trace, "thread_name", device_place(event, TRACK_LAYERS), "layers");
	for (int engine = 0; engine < NPU_NR_ENGINES; engine++)
		print_name(trace, "thread_name", device_place(event, TRACK_ENGINES + engine),
			   npu_engine_name(engine));
}

static uint64_t scale(const struct timing *timing, uint64_t cycle)
{
	if (cycle >= timing->cycles)
		return timing->held_ns;
	return (uint64_t)(ratio(cycle, timing->cycles) * (double)timing->held_ns);
}

/* The part of the cycles from @start to @end that fell in run number @index. False if none did. */
static bool cut_to_run(const struct timing *timing, uint32_t index, uint64_t start, uint64_t end,
		       struct drm_npu_run *piece)
{
	const struct drm_npu_request_record *request = timing->event->request;
	const struct drm_npu_run *run = request_run(request, index);
	uint64_t before = 0;

	for (uint32_t i = 0; i < index; i++)
		before += request_run(request, i)->end_ns - request_run(request, i)->start_ns;
	start = MAX(scale(timing, start), before);
	end = MIN(scale(timing, end), before + (run->end_ns - run->start_ns));
	*piece = (struct drm_npu_run){ run->start_ns + start - before,
				       run->start_ns + end - before };
	return start < end;
}

static void print_task(struct trace *trace, const struct timing *timing,
		       const struct npu_task_record *task)
{
	const struct npu_capture_event *event = timing->event;
	const char *name = npu_opcode_name(task->opcode);
	struct drm_npu_run piece;

	for (uint32_t i = 0; i < event->request->runs.count && task->engine < NPU_NR_ENGINES; i++) {
		if (!cut_to_run(timing, i, task->start, task->start + task->cycles, &piece))
			continue;
		begin_slice(trace, "task", name ? name : "task",
			    device_place(event, TRACK_ENGINES + task->engine), piece.start_ns,
			    piece.end_ns);
		fprintf(trace->out,
			",\"args\":{\"index\":%u,\"layer\":%d,\"cycles\":%u,\"dram_bytes\":%" PRIu64
			"}}",
			task->index, task_layer(event, task)->id, task->cycles,
			(uint64_t)task->dram_read_bytes + task->dram_write_bytes);
	}
}

static void print_bandwidth(struct trace *trace, const struct npu_capture_event *event,
			    uint64_t time_ns, const double rates[2])
{
	begin_event(trace, 'C', "bandwidth", "DRAM GB/s", device_place(event, TRACK_REQUESTS),
		    time_ns);
	fprintf(trace->out, ",\"args\":{\"read\":%.3f,\"write\":%.3f}}", rates[0], rates[1]);
}

static void to_rates(const struct npu_capture_event *event, double bytes[2], uint64_t cycles)
{
	for (int i = 0; i < 2; i++)
		bytes[i] *= event->request->target.clock_mhz / 1000.0 / (double)MAX(cycles, 1);
}

/* Bytes read and written in a span. @next is the first DMA task that may reach into it. */
static void count_bytes(const struct npu_capture_event *event, const struct layer_span *span,
			uint32_t *next, double bytes[2])
{
	for (; *next < event->nr_tasks; ++*next) {
		const struct npu_task_record *task = &event->tasks[*next];
		uint64_t end = task->start + task->cycles;
		double part;

		if (task->engine != NPU_ENGINE_DMA || !task->cycles)
			continue;
		part = ratio(overlap(task->start, end, span->start, span->end), task->cycles);
		bytes[0] += part * task->dram_read_bytes;
		bytes[1] += part * task->dram_write_bytes;
		if (end > span->end)
			break;
	}
}

static void print_layer(struct trace *trace, const struct npu_capture_event *event,
			const struct layer_span *span, const struct drm_npu_run *piece)
{
	char *label = layer_label(span->layer, LABEL_WIDTH);

	begin_slice(trace, "layer", label, device_place(event, TRACK_LAYERS), piece->start_ns,
		    piece->end_ns);
	fprintf(trace->out, ",\"args\":{\"id\":%d,\"cycles\":%" PRIu64 ",\"op\":", span->layer->id,
		span->end - span->start);
	text_print_json(trace->out, span->layer->op);
	fputs("}}", trace->out);
	free(label);
}

static void print_layers(struct trace *trace, const struct timing *timing)
{
	const struct npu_capture_event *event = timing->event;
	struct layer_span span = {};
	struct drm_npu_run piece;
	uint32_t next_dma = 0;

	while (layer_span_next(&span, event)) {
		double rates[2] = {};

		count_bytes(event, &span, &next_dma, rates);
		to_rates(event, rates, span.end - span.start);
		for (uint32_t i = 0; i < event->request->runs.count; i++) {
			if (!cut_to_run(timing, i, span.start, span.end, &piece))
				continue;
			print_layer(trace, event, &span, &piece);
			print_bandwidth(trace, event, piece.start_ns, rates);
		}
	}
}

static void print_request_args(struct trace *trace, const struct npu_capture_event *event)
{
	const struct drm_npu_request_record *request = event->request;
	struct printer json = { .out = trace->out, .one_line = true, .depth = 1 };

	fputc(',', trace->out);
	json_begin_object(&json, "args");
	json_put_u64(&json, "id", request->result.id);
	json_put_u64(&json, "pid", request->who.pid);
	json_put_string(&json, "comm", request->who.comm);
	json_put_string(&json, "priority", npu_priority_name(request->priority));
	json_put_string(&json, "status", npu_status_name(request->result.status));
	if (event->range)
		json_put_string(&json, "range", event->range->path);
	if (request->step)
		json_put_u64(&json, "step", request->step);
	for (int i = 0; i < NPU_NR_COUNTERS; i++) {
		if (request->result.counters.v[i])
			json_put_u64(&json, npu_counter_name(i), request->result.counters.v[i]);
	}
	json_end_object(&json);
	fputc('}', trace->out);
}

/* The call, the wait in the queue, and an arrow from the call to the first run. */
static void print_submission(struct trace *trace, const struct npu_capture_event *event)
{
	const struct drm_npu_result *result = &event->request->result;
	const char *priority = npu_priority_name(event->request->priority);
	struct place host = host_place(trace, event->who);
	struct place device = device_place(event, TRACK_REQUESTS);
	char queue[32];

	begin_slice(trace, "submit", "submit", host, result->submit_ns, result->queued_ns);
	if (event->request->runs.count)
		fprintf(trace->out, ",\"args\":{\"id\":%llu}}", result->id);
	else
		print_request_args(trace, event);
	snprintf(queue, sizeof(queue), "queue %s", priority ? priority : "");
	print_async(trace, "queue", queue, device, result->queued_ns, result->start_ns, result->id);
	if (!event->request->runs.count)
		return;
	begin_event(trace, 's', "flow", "request", host, result->submit_ns);
	fprintf(trace->out, ",\"id\":%llu}", result->id);
}

static void print_request(struct trace *trace, const struct npu_capture_event *event)
{
	const struct drm_npu_request_record *request = event->request;
	const __u64 *counters = request->result.counters.v;
	struct place place = device_place(event, TRACK_REQUESTS);
	struct timing timing = { event, request_cycles(event) };
	bool with_layers = event->nr_tasks && trace->detail != DETAIL_REQUEST;
	double rates[2] = { (double)counters[NPU_COUNTER_DRAM_READ_BYTES],
			    (double)counters[NPU_COUNTER_DRAM_WRITE_BYTES] };

	name_device(trace, event);
	print_submission(trace, event);
	to_rates(event, rates, counters[NPU_COUNTER_BUSY_CYCLES]);
	for (uint32_t i = 0; i < request->runs.count; i++) {
		const struct drm_npu_run *run = request_run(request, i);

		timing.held_ns += run->end_ns - run->start_ns;
		begin_slice(trace, "request", request->model_name, place, run->start_ns,
			    run->end_ns);
		print_request_args(trace, event);
		if (i == 0) {
			begin_event(trace, 'f', "flow", "request", place, run->start_ns);
			fprintf(trace->out, ",\"id\":%llu,\"bp\":\"e\"}", request->result.id);
		}
		if (!with_layers)
			print_bandwidth(trace, event, run->start_ns, rates);
		/* Just before the end, where the next run may set the counter again. */
		print_bandwidth(trace, event, MAX(run->start_ns, run->end_ns - 1), (double[2]){});
	}
	if (with_layers)
		print_layers(trace, &timing);
	for (uint32_t i = 0; i < event->nr_tasks && trace->detail == DETAIL_TASK; i++)
		print_task(trace, &timing, &event->tasks[i]);
}

static void print_event(struct trace *trace, const struct npu_capture_event *event)
{
	struct place place = {};

	if (event->who)
		place = host_place(trace, event->who);

	switch (event->kind) {
	case NPU_CAPTURE_REQUEST:
		print_request(trace, event);
		break;
	case NPU_CAPTURE_RANGE:
		begin_slice(trace, "range", event->range->name, place, event->begin_ns,
			    event->end_ns);
		fprintf(trace->out, ",\"args\":{\"item\":%" PRIu64 "%s}}", event->item,
			event->unfinished ? ",\"unfinished\":true" : "");
		break;
	case NPU_CAPTURE_POINT:
		begin_event(trace, 'i', "point", event->range->name, place, event->begin_ns);
		fprintf(trace->out, ",\"s\":\"t\",\"args\":{\"item\":%" PRIu64 "}}", event->item);
		break;
	case NPU_CAPTURE_STEP:
		print_async(trace, "step", "step", place, event->begin_ns, event->end_ns,
			    event->item);
		break;
	case NPU_CAPTURE_TOTALS:
		break;
	case NPU_CAPTURE_LOST:
		begin_event(trace, 'i', "lost", "records lost", place, event->begin_ns);
		fprintf(trace->out, ",\"s\":\"g\",\"args\":{\"requests\":%" PRIu64 "}}",
			event->item);
		break;
	}
}

static enum detail choose_detail(struct scan *scan)
{
	const struct npu_capture_event *event;
	uint64_t tasks = 0, layers = 0;

	while ((event = scan_next(scan))) {
		tasks += event->nr_tasks;
		layers += event->nr_tasks ? npu_layer_map_nr_rows(event->layers) : 0;
	}
	scan_rewind(scan);
	if (tasks <= MAX_SLICES)
		return DETAIL_TASK;
	cli_warn("%s tasks are too many for a trace viewer, so the trace stops at %s; "
		 "choose a part with --start and --end, or insist with --level task",
		 TEXT_COUNT(tasks), layers <= MAX_SLICES ? "layers" : "requests");
	return layers <= MAX_SLICES ? DETAIL_LAYER : DETAIL_REQUEST;
}

void export_trace(struct scan *scan, FILE *out, enum detail detail)
{
	struct trace trace = { out, detail == DETAIL_AUTO ? choose_detail(scan) : detail };
	struct printer json = { .out = out, .depth = 1 };
	const struct npu_capture_event *event;

	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", out);
	while (!ferror(out) && (event = scan_next(scan)))
		print_event(&trace, event);
	fputs("\n],\n", out);
	json_begin_object(&json, "metadata");
	json_put_string(&json, "clock-domain", "LINUX_CLOCK_MONOTONIC");
	scan_put_summary(scan, &json);
	json_end_object(&json);
	fputs("}\n", out);
	index_free(&trace.named, NULL);
}
