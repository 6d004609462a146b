// SPDX-License-Identifier: MIT
/*
 * Trace Event JSON. Host threads keep their IDs. Each device is a process of its own, with a thread
 * for its requests, one for its layers and one for each engine. Slices of a thread may not overlap,
 * so jobs that are in flight together get further threads, or lanes.
 */
#include <inttypes.h>
#include <sys/param.h>

#include <npu/runtime.h>

#include "export.h"
#include "export_spans.h"
#include "index.h"
#include "npu_isa.h"
#include "text.h"

/* Above any real PID. */
#define DEVICE_PID_BASE 10000000
#define PIDS_PER_DEVICE 10
#define LANE_TID_BASE	20000000
#define MAX_LANES	1024

/* By default a trace has about this many slices of tasks or layers at most: some 200 MB. */
#define MAX_SLICES 1000000

enum track {
	TRACK_REQUESTS,
	TRACK_LAYERS,
	TRACK_ENGINES,
	NR_TRACKS = TRACK_ENGINES + NPU_NR_ENGINES
};

struct trace {
	struct npu_scan *scan;
	FILE *out;
	enum detail detail;
	struct index named; /* the processes and threads that have their names */
	struct index lanes;
	uint64_t nr_events;
};

struct lane {
	struct key key; /* the device and the lane's number */
	uint64_t end_ns;
};

struct place {
	uint32_t pid;
	uint32_t tid;
};

/* Stretches a request's modelled cycles over the time for which it really held the device. */
struct timing {
	const struct npu_capture_event *event;
	const struct npu_scan_request *request;
	uint64_t cycles;
	uint64_t held_ns;
};

/* The part of some cycles that fell in one run. Start from all zeroes. */
struct piece {
	uint64_t start_ns;
	uint64_t end_ns;
	uint32_t next_run;
	uint64_t held_ns; /* before that run */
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

	cli_nonnull(index_get(&trace->named, (struct key){ pid, tid }, sizeof(struct key), &added));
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
	const struct npu_scan_device *device = npu_scan_request(trace->scan)->device;
	bool has_tasks = npu_has_counter(event->request->counter_mask, NPU_COUNTER_TASKS);
	const char *time_kind = npu_time_kind_name(device->time_kind);
	struct place place = device_place(event, TRACK_REQUESTS);
	char *name;

	if (!is_new(trace, place.pid, UINT64_MAX))
		return;
	if (has_tasks || !device->driver || !time_kind)
		name = cli_asprintf("NPU %s", device->name);
	else
		name = cli_asprintf("NPU %s (%s, %s time)", device->name, device->driver,
				    time_kind);
	print_name(trace, "process_name", place, name);
	free(name);
	print_name(trace, "thread_name", place, "requests");
	if (!has_tasks)
		return;
	print_name(trace, "thread_name", device_place(event, TRACK_LAYERS), "layers");
	for (int engine = 0; engine < NPU_NR_ENGINES; engine++)
		print_name(trace, "thread_name", device_place(event, TRACK_ENGINES + engine),
			   npu_engine_name(engine));
}

/* Jobs come in the order of their ends, so a lane is free from the end of its last one. */
static struct place request_place(struct trace *trace, const struct npu_capture_event *event)
{
	const struct drm_npu_request_record *request = event->request;
	struct place place = device_place(event, TRACK_REQUESTS);
	struct key key = { request->device };
	struct lane *lane;
	bool added;

	/* A device that preempts runs one request at a time. */
	if (npu_has_counter(request->counter_mask, NPU_COUNTER_PREEMPTIONS) || !request->runs.count)
		return place;
	for (;; key.minor++) {
		lane = cli_nonnull(index_get(&trace->lanes, key, sizeof(*lane), &added));
		if (lane->end_ns <= request->result.start_ns || key.minor + 1 == MAX_LANES)
			break;
	}
	lane->end_ns = request->result.end_ns;
	if (!key.minor)
		return place;
	place.tid = LANE_TID_BASE + request->device * MAX_LANES + key.minor;
	if (added)
		print_name(trace, "thread_name", place, "requests");
	return place;
}

static uint64_t scale(const struct timing *timing, uint64_t cycle)
{
	if (cycle >= timing->cycles)
		return timing->held_ns;
	return (uint64_t)((double)cycle / (double)timing->cycles * (double)timing->held_ns);
}

/* Move on to the next run that has some of the cycles from @start to @end. False if none has. */
static bool next_piece(const struct timing *timing, uint64_t start, uint64_t end,
		       struct piece *piece)
{
	uint64_t start_ns = scale(timing, start), end_ns = scale(timing, end);

	while (piece->next_run < timing->request->nr_runs && piece->held_ns < end_ns) {
		const struct drm_npu_run *run = &timing->request->runs[piece->next_run++];
		uint64_t before_ns = piece->held_ns;

		piece->held_ns += run->end_ns - run->start_ns;
		piece->start_ns = run->start_ns + MAX(start_ns, before_ns) - before_ns;
		piece->end_ns = run->start_ns + MIN(end_ns, piece->held_ns) - before_ns;
		if (piece->start_ns < piece->end_ns)
			return true;
	}
	return false;
}

static void print_task(struct trace *trace, const struct timing *timing,
		       const struct npu_task_record *task)
{
	const struct npu_capture_event *event = timing->event;
	const char *name = npu_opcode_name(task->opcode);
	struct piece piece = {};

	while (task->engine < NPU_NR_ENGINES &&
	       next_piece(timing, task->start, task->start + task->cycles, &piece)) {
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
	begin_event(trace, 'C', "bandwidth", "DRAM GB/s while busy",
		    device_place(event, TRACK_REQUESTS), time_ns);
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
		uint64_t from = MAX(task->start, span->start), to = MIN(end, span->end);
		double part;

		if (task->engine != NPU_ENGINE_DMA || !task->cycles)
			continue;
		part = to > from ? (double)(to - from) / task->cycles : 0;
		bytes[0] += part * task->dram_read_bytes;
		bytes[1] += part * task->dram_write_bytes;
		if (end > span->end)
			break;
	}
}

static void print_layer(struct trace *trace, const struct npu_capture_event *event,
			const struct layer_span *span, const struct piece *piece)
{
	begin_slice(trace, "layer", span->layer->label, device_place(event, TRACK_LAYERS),
		    piece->start_ns, piece->end_ns);
	fprintf(trace->out, ",\"args\":{\"id\":%d,\"cycles\":%" PRIu64 ",\"op\":", span->layer->id,
		span->end - span->start);
	text_print_json(trace->out, span->layer->op);
	fputs("}}", trace->out);
}

static void print_layers(struct trace *trace, const struct timing *timing)
{
	const struct npu_capture_event *event = timing->event;
	struct layer_span span = {};
	uint32_t next_dma = 0;

	while (layer_span_next(&span, event)) {
		struct piece piece = {};
		double rates[2] = {};

		count_bytes(event, &span, &next_dma, rates);
		to_rates(event, rates, span.end - span.start);
		while (next_piece(timing, span.start, span.end, &piece)) {
			print_layer(trace, event, &span, &piece);
			print_bandwidth(trace, event, piece.start_ns, rates);
		}
	}
}

static void print_request_args(struct trace *trace, const struct npu_capture_event *event)
{
	const struct drm_npu_request_record *request = event->request;
	struct printer printer = { .out = trace->out, .one_line = true, .depth = 1 };

	fputc(',', trace->out);
	json_begin_object(&printer, "args");
	json_put_u64(&printer, "id", request->result.id);
	json_put_u64(&printer, "pid", request->who.pid);
	json_put_string(&printer, "comm", request->who.comm);
	json_put_string(&printer, "priority", npu_priority_name(request->priority));
	json_put_string(&printer, "status", npu_status_name(request->result.status));
	if (event->range)
		json_put_string(&printer, "range", event->range->path);
	if (request->step)
		json_put_u64(&printer, "step", request->step);
	if (npu_scan_request(trace->scan)->estimated)
		json_put_bool(&printer, "runs_estimated", true);
	for (int i = 0; i < NPU_NR_COUNTERS; i++) {
		if (request->result.counters.v[i])
			json_put_u64(&printer, npu_counter_name(i), request->result.counters.v[i]);
	}
	json_end_object(&printer);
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
	/*
	 * The slices of a batch all begin with the call, and each ends as its request is queued. An
	 * arrow leaves the innermost slice at its time, which is this one only just before its end.
	 */
	begin_event(trace, 's', "flow", "request", host,
		    result->queued_ns > result->submit_ns ? result->queued_ns - 1 :
							    result->submit_ns);
	fprintf(trace->out, ",\"id\":%llu}", result->id);
}

/* Gives false for a device that does not count its traffic. */
static bool find_request_rates(const struct drm_npu_request_record *request, double rates[2])
{
	uint64_t ns = npu_record_time_ns(request, NPU_TIME_MODELLED);
	const __u64 *counters = request->result.counters.v;

	if (ns == NPU_TIME_ABSENT)
		ns = counters[NPU_COUNTER_BUSY_NS];
	rates[0] = (double)counters[NPU_COUNTER_DRAM_READ_BYTES] / (double)MAX(ns, 1);
	rates[1] = (double)counters[NPU_COUNTER_DRAM_WRITE_BYTES] / (double)MAX(ns, 1);
	return npu_has_counter(request->counter_mask, NPU_COUNTER_DRAM_READ_BYTES);
}

static void print_request(struct trace *trace, const struct npu_capture_event *event)
{
	const struct npu_scan_request *request = npu_scan_request(trace->scan);
	bool with_layers = event->nr_tasks && trace->detail != DETAIL_REQUEST;
	struct timing timing = { event, request, request_cycles(event) };
	double rates[2];
	bool has_rates = find_request_rates(event->request, rates);
	struct place place;

	name_device(trace, event);
	print_submission(trace, event);
	place = request_place(trace, event);
	for (uint32_t i = 0; i < request->nr_runs; i++) {
		const struct drm_npu_run *run = &request->runs[i];

		timing.held_ns += run->end_ns - run->start_ns;
		begin_slice(trace, "request", request->model, place, run->start_ns, run->end_ns);
		print_request_args(trace, event);
		if (i == 0) {
			begin_event(trace, 'f', "flow", "request", place, run->start_ns);
			fprintf(trace->out, ",\"id\":%llu,\"bp\":\"e\"}",
				event->request->result.id);
		}
		if (!has_rates)
			continue;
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
	bool has_thread = event->kind != NPU_CAPTURE_LOST && event->kind != NPU_CAPTURE_TOTALS;
	struct place place = has_thread ? host_place(trace, event->who) : (struct place){};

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
	case NPU_CAPTURE_LOST:
		begin_event(trace, 'i', "lost", "records lost", place, event->begin_ns);
		fprintf(trace->out, ",\"s\":\"g\",\"args\":{\"requests\":%" PRIu64 "}}",
			event->item);
		break;
	default:
		break;
	}
}

static int choose_detail(const struct export_job *job, enum detail *detail)
{
	const struct npu_capture_event *event;
	uint64_t tasks = 0, layers = 0;
	int found;

	while ((found = npu_scan_next(job->scan, &event)) > 0) {
		tasks += event->nr_tasks;
		layers += event->nr_tasks ? npu_layer_map_nr_rows(event->layers) : 0;
	}
	npu_scan_rewind(job->scan);
	*detail = DETAIL_TASK;
	if (found < 0 || tasks <= MAX_SLICES)
		return found;
	*detail = layers <= MAX_SLICES ? DETAIL_LAYER : DETAIL_REQUEST;
	progress_clear(job->progress);
	cli_warn("%s tasks are too many for a trace viewer, so the trace stops at %s; "
		 "choose a part with --start and --end, or insist with --level task",
		 TEXT_COUNT(tasks), *detail == DETAIL_LAYER ? "layers" : "requests");
	return 0;
}

int export_trace(const struct export_job *job)
{
	struct trace trace = { .scan = job->scan, .out = job->out, .detail = job->detail };
	int found = trace.detail == DETAIL_AUTO ? choose_detail(job, &trace.detail) : 0;
	struct printer printer = { .out = trace.out, .depth = 1 };
	const struct npu_capture_event *event;

	if (found < 0)
		return found;
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", trace.out);
	while (!ferror(trace.out) && (found = npu_scan_next(trace.scan, &event)) > 0)
		print_event(&trace, event);
	fputs("\n],\n", trace.out);
	json_begin_object(&printer, "metadata");
	json_put_string(&printer, "clock-domain", "LINUX_CLOCK_MONOTONIC");
	selection_put_summary(trace.scan, npu_scan_info(trace.scan)->metric, &printer);
	json_end_object(&printer);
	fputs("}\n", trace.out);
	index_free(&trace.named, NULL);
	index_free(&trace.lanes, NULL);
	return MIN(found, 0);
}
