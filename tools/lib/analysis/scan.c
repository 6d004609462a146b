// SPDX-License-Identifier: MIT
/* Reading a capture for a subcommand. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include <npu/runtime.h>

#include "capture_scan.h"

#define EVENTS_PER_UPDATE 1024

enum {
	KEY_MODEL = CLI_KEY_FIRST + 0x100,
	KEY_DEVICE,
	KEY_START,
	KEY_END,
	KEY_SKIP,
	KEY_METRIC,
};

struct warm_up {
	struct key key;
	uint64_t seen;
};

#define METRIC_NAME(name, ...) #name,

static const char *const metric_names[] = { NPU_COUNTERS(METRIC_NAME) "latency_ns", NULL };

const char *metric_name(int metric)
{
	return metric_names[metric];
}

const char *metric_unit(int metric)
{
	return metric == METRIC_LATENCY ? "ns" : npu_counter_unit(metric);
}

uint64_t metric_of(const struct npu_capture_event *request, int metric)
{
	if (metric == METRIC_LATENCY)
		return request->end_ns - request->begin_ns;
	return request->request->result.counters.v[metric];
}

void metric_need_layers(struct argp_state *state, int metric)
{
	if (metric >= NPU_NR_TASK_COUNTERS)
		cli_usage_error(
			state,
			"layers have no %s; choose a compute or memory counter, such as busy_cycles",
			metric_name(metric));
}

static error_t parse_selection(int key, char *arg, struct argp_state *state)
{
	struct selection *selection = state->input;
	int device;

	switch (key) {
	case 'p':
		selection->pid = cli_parse_u64(state, "--pid", arg, 1, INT32_MAX);
		break;
	case KEY_MODEL:
		selection->model = arg;
		break;
	case KEY_DEVICE:
		device = cli_parse_device(state, arg);
		selection->one_device = device != NPU_DEVICE_ANY;
		selection->device = device;
		break;
	case KEY_START:
		selection->start_ns = cli_parse_duration(state, "--start", arg);
		break;
	case KEY_END:
		selection->end_ns = cli_parse_duration(state, "--end", arg);
		if (!selection->end_ns)
			cli_usage_error(state, "--end must be above zero");
		break;
	case KEY_SKIP:
		selection->skip = cli_parse_u64(state, "--skip", arg, 0, UINT64_MAX);
		break;
	case KEY_METRIC:
		selection->metric = cli_parse_choice(state, "--metric", arg, metric_names);
		break;
	case ARGP_KEY_END:
		if (selection->end_ns && selection->end_ns <= selection->start_ns)
			cli_usage_error(state, "--end must be after --start");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp_option options[] = {
	{ "metric", KEY_METRIC, "NAME", 0,
	  "Measure a counter (busy_cycles by default) or latency_ns" },
	{ "skip", KEY_SKIP, "N", 0,
	  "Drop warm-up: each process's first N requests of each model, and its first N of each range" },
	{ "pid", 'p', "PID", 0, "Only this process" },
	{ "model", KEY_MODEL, "NAME", 0, "Only requests of this model" },
	{ "device", KEY_DEVICE, "N", 0, "Only requests on this device" },
	{ "start", KEY_START, "S", 0, "Only what began S seconds or more into the recording" },
	{ "end", KEY_END, "S", 0, "Only what began less than S seconds into the recording" },
	{},
};

static const struct argp selection_argp = { options, parse_selection };

const struct argp_child selection_options[] = {
	{ &selection_argp, 0, "What to count:", 1 },
	{},
};

int scan_open(struct scan *scan, const char *path, const struct selection *selection)
{
	*scan = (struct scan){ .path = path, .selection = selection, .pass = 1 };
	if (npu_capture_open(path, &scan->capture))
		return cli_lib_error();
	scan->info = npu_capture_info(scan->capture);
	return EXIT_SUCCESS;
}

static bool is_warm_up(struct scan *scan, const struct npu_capture_event *event)
{
	struct key key = { .major = event->who->pid };
	struct warm_up *warm_up;

	if (event->request)
		key.minor = event->request->model_hash;
	else if (event->kind == NPU_CAPTURE_RANGE)
		key.text = event->range->path;
	else
		return false;
	warm_up = index_get(&scan->warm_up, key, sizeof(*warm_up), NULL);
	return warm_up->seen++ < scan->selection->skip;
}

static bool is_selected(struct scan *scan, const struct npu_capture_event *event)
{
	const struct drm_npu_request_record *request = event->request;
	const struct selection *selection = scan->selection;
	uint64_t since_start = event->begin_ns - MIN(event->begin_ns, scan->info->start_ns);

	if (since_start < selection->start_ns ||
	    (selection->end_ns && since_start >= selection->end_ns))
		return false;
	if (!event->who)
		return true;
	if (selection->pid && event->who->pid != selection->pid)
		return false;
	if (request && selection->one_device && request->device != selection->device)
		return false;
	if (request && selection->model && strcmp(request->model_name, selection->model) != 0)
		return false;
	return !selection->skip || !is_warm_up(scan, event);
}

static void count_event(struct scan *scan, const struct npu_capture_event *event)
{
	/* A range may have been open since long before the data that the file holds. */
	uint64_t begin_ns = event->request ? event->begin_ns : event->end_ns;

	if (!scan->last_ns || begin_ns < scan->first_ns)
		scan->first_ns = begin_ns;
	scan->last_ns = MAX(scan->last_ns, event->end_ns);
	if (!event->request)
		return;
	counters_add(scan->total.v, event->request->result.counters.v, NPU_NR_COUNTERS);
	if (!event->nr_tasks && event->request->result.counters.v[NPU_COUNTER_TASKS])
		scan->without_tasks++;
}

static void warn_of_gaps(const struct scan *scan)
{
	const struct npu_capture_info *info = scan->info;

	if (!info->complete)
		cli_warn("%s is incomplete: its recorder did not finish, or the file is cut short; "
			 "using the %" PRIu64 " requests that are intact",
			 scan->path, info->requests);
	if (info->damaged)
		cli_warn("%s is damaged: %" PRIu64 " requests cannot be read", scan->path,
			 info->damaged_requests);
	if (info->lost_requests || info->lost_annotations)
		cli_warn("the recorder of %s lost %" PRIu64 " requests and %" PRIu64 " annotations",
			 scan->path, info->lost_requests, info->lost_annotations);
	if (info->aged_out_requests)
		cli_warn("the oldest %" PRIu64 " requests of %s made room under --max-size",
			 info->aged_out_requests, scan->path);
	if (info->requests && !scan->total.v[NPU_COUNTER_REQUESTS])
		cli_warn("the options leave none of the %" PRIu64 " requests of %s", info->requests,
			 scan->path);
}

const struct npu_capture_event *scan_next_any(struct scan *scan, bool *selected)
{
	const struct npu_capture_event *event;
	int found = scan->failed ? 0 : npu_capture_next(scan->capture, &event);

	if (found <= 0) {
		progress_clear(&scan->progress);
		if (found < 0)
			scan->failed = cli_lib_error();
		if (!scan->failed && scan->pass == 1)
			warn_of_gaps(scan);
		return NULL;
	}
	if (++scan->nr_events % EVENTS_PER_UPDATE == 0)
		progress_update(&scan->progress, "reading the capture, pass %u: %.0f%%", scan->pass,
				100 * ratio(scan->info->bytes_read, scan->info->bytes));
	*selected = is_selected(scan, event);
	if (*selected && scan->pass == 1)
		count_event(scan, event);
	return event;
}

const struct npu_capture_event *scan_next(struct scan *scan)
{
	const struct npu_capture_event *event;
	bool selected;

	while ((event = scan_next_any(scan, &selected)) && !selected)
		;
	return event;
}

void scan_rewind(struct scan *scan)
{
	npu_capture_rewind(scan->capture);
	index_free(&scan->warm_up, NULL);
	scan->pass++;
}

int scan_close(struct scan *scan)
{
	npu_capture_close(scan->capture);
	index_free(&scan->warm_up, NULL);
	return scan->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

void scan_put_summary(const struct scan *scan, struct printer *printer)
{
	const struct npu_capture_info *info = scan->info;

	json_put_string(printer, "description", info->description);
	json_put_u64(printer, "unix_time", info->realtime_ns / 1000000000);
	json_put_u64(printer, "start_ns", info->start_ns);
	json_put_u64(printer, "duration_ns", info->end_ns - info->start_ns);
	json_put_bool(printer, "complete", info->complete && !info->damaged);
	json_put_u64(printer, "lost", info->lost_requests);
	json_put_u64(printer, "lost_annotations", info->lost_annotations);
	json_put_u64(printer, "aged_out", info->aged_out_requests);
	json_put_u64(printer, "damaged", info->damaged_requests);
	json_put_u64(printer, "without_tasks", scan->without_tasks);
	json_put_string(printer, "metric", metric_name(scan->selection->metric));
	json_put_counters(printer, "total", &scan->total, NPU_ALL_COUNTER_MASK);
}
