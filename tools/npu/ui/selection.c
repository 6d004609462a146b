// SPDX-License-Identifier: MIT
/* The options that choose what counts in a capture, and what is said about the choice. */
#include <inttypes.h>

#include <npu/runtime.h>

#include "selection.h"
#include "text.h"

enum {
	KEY_MODEL = CLI_KEY_FIRST + 0x100,
	KEY_CGROUP,
	KEY_RANGE,
	KEY_DEVICE,
	KEY_START,
	KEY_END,
	KEY_SKIP,
	KEY_METRIC,
};

#define METRIC_NAME(name, ...)	      #name,
#define METRIC_PLACE(name, NAME, ...) METRIC_##NAME,

enum {
	NPU_TASK_COUNTERS(METRIC_PLACE) NR_LAYER_METRICS
};

/* Those that layers have come first. */
static const char *const metric_names[] = { NPU_COUNTERS(METRIC_NAME) "latency_ns", "modelled_ns",
					    "peak_sram_bytes", NULL };

static error_t parse_selection(int key, char *arg, struct argp_state *state)
{
	struct selection *selection = state->input;
	struct npu_scan_opts *opts = &selection->opts;
	int device, metric;

	switch (key) {
	case 'p':
		opts->pid = cli_parse_u64(state, "--pid", arg, 1, INT32_MAX);
		break;
	case KEY_MODEL:
		opts->model = arg;
		break;
	case KEY_CGROUP:
		opts->cgroup = arg;
		break;
	case KEY_RANGE:
		opts->range = arg;
		break;
	case KEY_DEVICE:
		device = cli_parse_device(state, arg);
		opts->one_device = device != NPU_DEVICE_ANY;
		opts->device = device;
		break;
	case KEY_START:
		opts->start_ns = cli_parse_duration(state, "--start", arg);
		break;
	case KEY_END:
		opts->end_ns = cli_parse_duration(state, "--end", arg);
		if (!opts->end_ns)
			cli_usage_error(state, "--end must be above zero");
		break;
	case KEY_SKIP:
		opts->skip = cli_parse_u64(state, "--skip", arg, 0, UINT64_MAX);
		break;
	case KEY_METRIC:
		metric = cli_parse_choice(state, "--metric", arg, metric_names);
		opts->metric = metric_names[metric];
		selection->request_metric = metric >= NR_LAYER_METRICS;
		break;
	case ARGP_KEY_END:
		if (opts->end_ns && opts->end_ns <= opts->start_ns)
			cli_usage_error(state, "--end must be after --start");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp_option options[] = {
	{ "metric", KEY_METRIC, "NAME", 0,
	  "Measure a counter, latency_ns, modelled_ns or peak_sram_bytes (default: busy_cycles, or busy_ns for a device without)" },
	{ "skip", KEY_SKIP, "N", 0,
	  "Drop warm-up: each process's first N requests of each model, and its first N of each range" },
	{ "pid", 'p', "PID", 0, "Only this process" },
	{ "cgroup", KEY_CGROUP, "PATH", 0, "Only this cgroup and those below it" },
	{ "range", KEY_RANGE, "NAME", 0, "Only what happened within a range of this name or path" },
	{ "model", KEY_MODEL, "NAME", 0, "Only requests of this model" },
	{ "device", KEY_DEVICE, "N", 0, "Only requests on this device" },
	{ "start", KEY_START, "S", 0, "Only what began S seconds or more into the recording" },
	{ "end", KEY_END, "S", 0, "Only what began less than S seconds into the recording" },
	{},
};

const struct argp selection_argp = { options, parse_selection };

const struct argp_child selection_options[] = {
	{ &selection_argp, 0, "What to count:", 1 },
	{},
};

static void show_progress(void *context, unsigned int pass, double done)
{
	progress_update(context, "reading the capture, pass %u: %.0f%%", pass, 100 * done);
}

const struct npu_scan_opts *selection_opts(struct selection *selection)
{
	selection->opts.size = sizeof(selection->opts);
	selection->opts.progress = show_progress;
	selection->opts.context = &selection->progress;
	return &selection->opts;
}

int selection_open(struct selection *selection, const char *path, struct npu_scan **scan)
{
	return npu_scan_open(path, selection_opts(selection), scan) ? cli_lib_error() :
								      EXIT_SUCCESS;
}

int selection_end(struct selection *selection, int err)
{
	progress_clear(&selection->progress);
	return err ? cli_lib_error() : EXIT_SUCCESS;
}

void selection_warn(const struct npu_scan *scan, const char *path)
{
	const struct npu_scan_info *chosen = npu_scan_info(scan);
	const struct npu_capture_info *info = chosen->capture;

	if (!info->complete)
		cli_warn("%s is incomplete: its recorder did not finish, or the file is cut short; "
			 "using the %" PRIu64 " requests that are intact",
			 path, info->requests);
	if (info->damaged)
		cli_warn("%s is damaged: %" PRIu64 " requests cannot be read", path,
			 info->damaged_requests);
	if (info->lost_requests || info->lost_annotations)
		cli_warn("the recorder of %s lost %" PRIu64 " requests and %" PRIu64 " annotations",
			 path, info->lost_requests, info->lost_annotations);
	if (info->aged_out_requests)
		cli_warn("the oldest %" PRIu64 " requests of %s made room under --max-size",
			 info->aged_out_requests, path);
	if (info->requests && !chosen->total.v[NPU_COUNTER_REQUESTS])
		cli_warn("the options leave none of the %" PRIu64 " requests of %s", info->requests,
			 path);
	if (chosen->without_metric)
		cli_warn("%" PRIu64 " requests of %s have no %s, which their device does not count",
			 chosen->without_metric, path, chosen->metric);
}

static const char *time_kind_of(const struct npu_scan_device *device)
{
	return device->driver ? npu_time_kind_name(device->time_kind) : NULL;
}

void selection_print_devices(const struct npu_scan *scan, const char *label, FILE *out)
{
	const struct npu_scan_device *device;

	for (size_t i = 0; (device = npu_scan_device(scan, i)); i++) {
		char *target = text_describe_target(&device->target);
		const char *detail = npu_has_target(&device->target) ?
					     target :
					     npu_time_kind_description(device->time_kind);

		if (time_kind_of(device))
			text_print_fact(out, label, "%s, driver %s, %s time: %s", device->name,
					device->driver, time_kind_of(device), detail);
		else if (npu_has_target(&device->target))
			text_print_fact(out, label, "%s: %s", device->name, target);
		else
			text_print_fact(out, label, "%s, of an unknown driver", device->name);
		free(target);
	}
}

void selection_put_devices(const struct npu_scan *scan, const char *key, struct printer *printer)
{
	const struct npu_scan_device *device;

	json_begin_array(printer, key);
	for (size_t i = 0; (device = npu_scan_device(scan, i)); i++) {
		json_begin_object(printer, NULL);
		json_put_u64(printer, "index", device->index);
		json_put_string(printer, "name", device->name);
		json_put_string(printer, "driver", device->driver);
		json_put_string(printer, "time_kind", time_kind_of(device));
		json_put_target(printer, "target", &device->target);
		json_put_counters(printer, "total", &device->counters, device->counter_mask);
		json_end_object(printer);
	}
	json_end_array(printer);
}

void selection_put_summary(const struct npu_scan *scan, const char *metric, struct printer *printer)
{
	const struct npu_scan_info *chosen = npu_scan_info(scan);
	const struct npu_capture_info *info = chosen->capture;

	json_put_string(printer, "description", info->description);
	json_put_u64(printer, "unix_time", info->realtime_ns / 1000000000);
	json_put_u64(printer, "start_ns", info->start_ns);
	json_put_u64(printer, "duration_ns", info->end_ns - info->start_ns);
	json_put_bool(printer, "complete", info->complete && !info->damaged);
	json_put_u64(printer, "lost", info->lost_requests);
	json_put_u64(printer, "lost_annotations", info->lost_annotations);
	json_put_u64(printer, "aged_out", info->aged_out_requests);
	json_put_u64(printer, "damaged", info->damaged_requests);
	json_put_u64(printer, "without_tasks", chosen->without_tasks);
	json_put_u64(printer, "without_layers", chosen->without_layers);
	json_put_string(printer, "metric", metric);
	json_put_counters(printer, "total", &chosen->total, chosen->counter_mask);
	json_put_causes(printer, "causes",
			npu_has_counter(chosen->counter_mask, NPU_COUNTER_TASKS) ? &chosen->causes :
										   NULL);
	json_put_u64(printer, "elapsed_ns", chosen->elapsed_ns);
	json_put_double(printer, "ops_per_s_while_busy", chosen->ops_while_busy);
	json_put_double(printer, "dram_bytes_per_s_while_busy", chosen->dram_while_busy);
	json_put_double(printer, "dram_bytes_per_s_elapsed", chosen->dram_over_elapsed);
	selection_put_devices(scan, "sources", printer);
}
