// SPDX-License-Identifier: MIT
/* Chooses the events of a capture, and keeps their totals. */
#include <stdio.h>
#include <string.h>

#include <npu/cgroup.h>

#include "capture_chunks.h"
#include "scan.h"

#define EVENTS_PER_UPDATE 1024
#define NS_PER_SECOND	  1e9
#define VERSION_1_0	  (1U << 16)

struct warm_up {
	struct key key;
	uint64_t seen;
};

const char *npu_metric_name(int metric)
{
	static const char *const others[] = { "latency_ns", "modelled_ns", "peak_sram_bytes" };

	return metric >= METRIC_LATENCY ? others[metric - METRIC_LATENCY] :
					  npu_counter_name(metric);
}

const char *npu_metric_unit(int metric)
{
	if (metric < METRIC_LATENCY)
		return npu_counter_unit(metric);
	return metric == METRIC_PEAK_SRAM ? "bytes" : "ns";
}

static void use_metric(struct npu_scan *scan, int metric)
{
	scan->metric = metric;
	scan->info.metric = npu_metric_name(metric);
	scan->info.unit = npu_metric_unit(metric);
}

static int find_metric(const char *name)
{
	for (int metric = 0; metric < NR_METRICS; metric++) {
		if (npu_metric_name(metric) && !strcmp(npu_metric_name(metric), name))
			return metric;
	}
	return npu_fail(
		-EINVAL,
		"there is no metric \"%s\"; name a counter, latency_ns, modelled_ns or peak_sram_bytes",
		name);
}

/* @source is NULL if the capture does not describe the device. */
static int find_device(struct npu_scan *scan, uint32_t index, const struct drm_npu_source *source)
{
	struct key key = { index, 0, source ? source->driver : NULL };
	struct scan_device *device;
	bool added;

	device = scan->device = index_get(&scan->devices, key, sizeof(*device), &added);
	if (!device)
		return npu_fail_nomem();
	if (!added)
		return 0;
	device->api.index = index;
	device->api.name = device->name;
	device->api.driver = device->key.text;
	if (source) {
		device->api.time_kind = source->time_kind;
		snprintf(device->name, sizeof(device->name), "%s", basename(source->node));
	} else if (scan->info.capture->version == VERSION_1_0) {
		/* No other driver could be recorded then. */
		device->api.driver = "npu";
		device->api.time_kind = DRM_NPU_TIME_DEVICE;
	}
	if (!device->name[0])
		snprintf(device->name, sizeof(device->name), "%s%u",
			 index < DRM_NPU_FIRST_OTHER_INDEX ? "accel" : "device", index);
	snprintf(device->jobs_name, sizeof(device->jobs_name), "[%s]",
		 source ? source->driver : "no model");
	return 0;
}

static int describe_request(struct npu_scan *scan)
{
	const struct drm_npu_request_record *record = scan->event->request;
	bool has_model = record->model_hash || record->model_name[0];
	int err = find_device(scan, record->device, scan->event->source) ?:
			  npu_runs_find(&scan->runs, record, &scan->device->history);

	if (err)
		return err;
	scan->request = (struct npu_scan_request){
		.device = &scan->device->api,
		.model = has_model ? record->model_name : scan->device->jobs_name,
		.has_model = has_model,
		.estimated = scan->runs.estimated,
		.nr_runs = scan->runs.list.count,
		.runs = scan->runs.list.items,
	};
	return 0;
}

static bool is_in_range(const struct npu_capture_range *range, const char *wanted)
{
	while (range && strcmp(range->name, wanted) != 0 && strcmp(range->path, wanted) != 0)
		range = range->parent;
	return range;
}

static bool passes_filters(const struct npu_scan *scan)
{
	const struct npu_capture_event *event = scan->event;
	uint64_t since_start = minus(event->begin_ns, scan->info.capture->start_ns);
	const struct npu_scan_opts *opts = &scan->opts;

	if (event->kind > NPU_CAPTURE_LOST)
		return false;
	if (since_start < opts->start_ns || (opts->end_ns && since_start >= opts->end_ns))
		return false;
	if (event->who && opts->pid && event->who->pid != opts->pid)
		return false;
	if (event->who && opts->cgroup &&
	    !index_find(&scan->cgroup_ids, (struct key){ event->who->cgroup_id }))
		return false;
	if (event->who && opts->range && !is_in_range(event->range, opts->range))
		return false;
	if (event->request && opts->one_device && event->request->device != opts->device)
		return false;
	return !event->request || !opts->model || !strcmp(scan->request.model, opts->model);
}

static int choose(struct npu_scan *scan)
{
	const struct npu_capture_event *event = scan->event;
	struct warm_up *warm_up;
	struct key key;

	scan->chosen = passes_filters(scan);
	if (!scan->chosen || !scan->opts.skip)
		return 0;
	/* The bit above the PID keeps ranges apart from models. */
	if (event->request)
		key = model_key(scan, event->who->pid);
	else if (event->kind == NPU_CAPTURE_RANGE)
		key = (struct key){ 0, 1ULL << 32 | event->who->pid, event->range->path };
	else
		return 0;
	warm_up = index_get(&scan->warm_up, key, sizeof(*warm_up), NULL);
	if (!warm_up)
		return npu_fail_nomem();
	scan->chosen = warm_up->seen++ >= scan->opts.skip;
	return 0;
}

static void count_request(struct npu_scan *scan, const struct drm_npu_request_record *record)
{
	struct npu_scan_device *device = &scan->device->api;
	uint64_t mask = npu_record_counter_mask(record);
	struct npu_scan_info *info = &scan->info;

	if (scan->default_metric && !has_metric(mask, NPU_COUNTER_BUSY_CYCLES))
		use_metric(scan, NPU_COUNTER_BUSY_NS);
	info->counter_mask |= mask;
	counters_add(&info->total, &record->result.counters);
	npu_causes_add(&info->causes, request_causes(scan));
	info->without_metric += !has_metric(mask, scan->metric);
	info->without_layers += !has_layers(record);
	info->without_tasks += !scan->event->nr_tasks &&
			       record->result.counters.v[NPU_COUNTER_TASKS];

	scan->device->nr_chosen++;
	device->target = record->target;
	device->counter_mask |= mask;
	counters_add(&device->counters, &record->result.counters);
}

static void count_event(struct npu_scan *scan)
{
	const struct npu_capture_event *event = scan->event;
	struct npu_scan_info *info = &scan->info;
	/* A range may have been open since long before the data that the file holds. */
	uint64_t begin_ns = event->request ? event->begin_ns : event->end_ns;

	if (!info->last_ns || begin_ns < info->first_ns)
		info->first_ns = begin_ns;
	info->last_ns = MAX(info->last_ns, event->end_ns);
	if (event->request)
		count_request(scan, event->request);
}

static uint64_t elapsed_ns(const struct npu_scan *scan)
{
	const struct npu_capture_info *capture = scan->info.capture;
	uint64_t start_ns = scan->opts.start_ns, end_ns = minus(capture->end_ns, capture->start_ns);

	if (capture->aged_out_requests)
		start_ns = MAX(start_ns, minus(scan->info.first_ns, capture->start_ns));
	return minus(scan->opts.end_ns ? MIN(scan->opts.end_ns, end_ns) : end_ns, start_ns);
}

/* The time that the chosen requests ran, on the devices that have @counter. */
static uint64_t busy_ns_with(const struct npu_scan *scan, enum npu_counter counter)
{
	const struct npu_scan_device *device;
	uint64_t busy_ns = 0;

	for (size_t i = 0; (device = npu_scan_device(scan, i)); i++) {
		uint64_t ns = npu_modelled_ns(&device->counters, device->counter_mask,
					      &device->target);

		if (npu_has_counter(device->counter_mask, counter))
			busy_ns += ns == NPU_TIME_ABSENT ? device->counters.v[NPU_COUNTER_BUSY_NS] :
							   ns;
	}
	return busy_ns;
}

static int used_first(const void *a, const void *b)
{
	const struct scan_device *x = a, *y = b;

	return COMPARE(!x->nr_chosen, !y->nr_chosen);
}

static void finish_counting(struct npu_scan *scan)
{
	struct npu_scan_info *info = &scan->info;
	const __u64 *total = info->total.v;
	uint64_t dram = total[NPU_COUNTER_DRAM_READ_BYTES] + total[NPU_COUNTER_DRAM_WRITE_BYTES];

	scan->counted = true;
	scan->whole = *npu_capture_info(scan->capture);
	info->capture = &scan->whole;
	index_sort(&scan->devices, used_first);

	info->elapsed_ns = elapsed_ns(scan);
	info->ops_while_busy = 2 * NS_PER_SECOND *
			       ratio(total[NPU_COUNTER_MACS], busy_ns_with(scan, NPU_COUNTER_MACS));
	info->dram_while_busy = NS_PER_SECOND *
				ratio(dram, busy_ns_with(scan, NPU_COUNTER_DRAM_READ_BYTES));
	if (npu_has_counter(info->counter_mask, NPU_COUNTER_DRAM_READ_BYTES))
		info->dram_over_elapsed = NS_PER_SECOND * ratio(dram, info->elapsed_ns);
}

int npu_scan_step(struct npu_scan *scan)
{
	const struct npu_capture_info *reader = npu_capture_info(scan->capture);
	int found = npu_capture_next(scan->capture, &scan->event), err = 0;

	if (!found && !scan->counted)
		finish_counting(scan);
	if (found <= 0)
		return found;
	if (++scan->nr_events % EVENTS_PER_UPDATE == 0 && scan->opts.progress)
		scan->opts.progress(scan->opts.context, scan->pass,
				    ratio(reader->bytes_read, reader->bytes));

	scan->device = NULL;
	if (scan->event->request)
		err = describe_request(scan);
	else if (scan->event->kind == NPU_CAPTURE_TOTALS && scan->event->source)
		err = find_device(scan, scan->event->source->index, scan->event->source);
	err = err ?: choose(scan);
	if (err)
		return err;
	if (scan->chosen && !scan->counted)
		count_event(scan);
	return 1;
}

int npu_scan_next(struct npu_scan *scan, const struct npu_capture_event **event)
{
	int found;

	while ((found = npu_scan_step(scan)) > 0 && !scan->chosen)
		;
	*event = found > 0 ? scan->event : NULL;
	return found;
}

static void release_device(void *item)
{
	free(((struct scan_device *)item)->history.items);
}

static void start_counting(struct npu_scan *scan, int metric)
{
	index_free(&scan->devices, release_device);
	scan->info = (struct npu_scan_info){
		.capture = npu_capture_info(scan->capture),
		.ops_while_busy = NAN,
		.dram_while_busy = NAN,
		.dram_over_elapsed = NAN,
	};
	use_metric(scan, metric);
}

void npu_scan_rewind(struct npu_scan *scan)
{
	struct scan_device *device;

	npu_capture_rewind(scan->capture);
	index_free(&scan->warm_up, NULL);
	index_for_each(device, &scan->devices)
		device->history.count = 0;
	scan->pass += scan->counted && scan->nr_events;
	scan->nr_events = 0;
	if (!scan->counted)
		start_counting(scan, scan->metric);
}

int npu_scan_read(struct npu_scan *scan, int (*add)(void *context), void (*reset)(void *context),
		  void *context)
{
	int metric = scan->metric, found, err = 0;

	npu_scan_rewind(scan);
	while (!err && (found = npu_scan_step(scan)) > 0) {
		if (reset && scan->metric != metric) {
			metric = scan->metric;
			reset(context);
			npu_scan_rewind(scan);
		} else {
			err = add(context);
		}
	}
	return err ?: found;
}

const struct npu_scan_info *npu_scan_info(const struct npu_scan *scan)
{
	return &scan->info;
}

const struct npu_scan_device *npu_scan_device(const struct npu_scan *scan, size_t place)
{
	const struct scan_device *device = index_at(&scan->devices, place);

	return scan->counted && device && device->nr_chosen ? &device->api : NULL;
}

const struct npu_scan_request *npu_scan_request(const struct npu_scan *scan)
{
	return &scan->request;
}

static int find_cgroups(struct npu_scan *scan, const char *name)
{
	const struct npu_capture_event *event;
	char *path;
	int ret = npu_cgroup_path(name, &path);

	scan->opts.cgroup = path;
	while (ret >= 0 && (ret = npu_capture_next(scan->capture, &event)) > 0) {
		const struct drm_npu_request_record *record = event->request;

		if (record &&
		    npu_cgroup_contains(path, npu_record_text(&record->header, &record->cgroup)) &&
		    !index_get(&scan->cgroup_ids, (struct key){ record->who.cgroup_id },
			       sizeof(struct key), NULL))
			ret = npu_fail_nomem();
	}
	npu_capture_rewind(scan->capture);
	return ret;
}

/* This takes @capture over. */
static int create(struct npu_capture *capture, const char *path,
		  const struct npu_scan_opts *their_opts, struct npu_scan **result)
{
	struct npu_scan *scan = calloc(1, sizeof(*scan));
	struct npu_scan_opts opts = {};
	int err = npu_opts_copy(&opts, sizeof(opts), their_opts), metric = 0;

	if (!scan) {
		npu_capture_close(capture);
		return npu_fail_nomem();
	}
	scan->capture = capture;
	scan->path = strdup(path);
	scan->opts = opts;
	scan->opts.metric = scan->opts.cgroup = NULL;
	scan->opts.model = opts.model ? strdup(opts.model) : NULL;
	scan->opts.range = opts.range ? strdup(opts.range) : NULL;
	scan->default_metric = !opts.metric;
	scan->pass = 1;
	if (!scan->path || (opts.model && !scan->opts.model) || (opts.range && !scan->opts.range))
		err = npu_fail_nomem();
	if (!err) {
		metric = opts.metric ? find_metric(opts.metric) : NPU_COUNTER_BUSY_CYCLES;
		err = MIN(metric, 0);
	}
	if (!err && opts.cgroup)
		err = find_cgroups(scan, opts.cgroup);
	if (err) {
		npu_scan_close(scan);
		return err;
	}
	start_counting(scan, metric);
	*result = scan;
	return 0;
}

int npu_scan_open(const char *path, const struct npu_scan_opts *opts, struct npu_scan **result)
{
	struct npu_capture *capture;

	*result = NULL;
	return npu_capture_open(path, &capture) ?: create(capture, path, opts, result);
}

int npu_scan_estimate(const struct npu_model *model, const struct npu_target *target,
		      const struct npu_scan_opts *opts, struct npu_scan **result)
{
	struct npu_capture *capture;

	*result = NULL;
	return npu_capture_estimate(model, target, &capture) ?:
		       create(capture, npu_model_name(model), opts, result);
}

void npu_scan_close(struct npu_scan *scan)
{
	if (!scan)
		return;
	npu_capture_close(scan->capture);
	npu_runs_free(&scan->runs);
	index_free(&scan->devices, release_device);
	index_free(&scan->warm_up, NULL);
	index_free(&scan->cgroup_ids, NULL);
	free((void *)scan->opts.cgroup);
	free((void *)scan->opts.model);
	free((void *)scan->opts.range);
	free(scan->path);
	free(scan);
}
