/* SPDX-License-Identifier: MIT */
/* The inside of a scan, which every analysis reads its events from. */
#ifndef NPU_ANALYSIS_SCAN_H
#define NPU_ANALYSIS_SCAN_H

#include <npu/analysis.h>

#include "causes.h"
#include "index.h"
#include "runs.h"
#include "util.h"

/* A metric is an &enum npu_counter, or one of these. */
enum {
	METRIC_LATENCY = NPU_MAX_COUNTERS,
	METRIC_MODELLED,
	METRIC_PEAK_SRAM,
	NR_METRICS
};

/* The private structure around one that the library has handed out. */
#define OUTER(pointer, type) ((const type *)((const char *)(pointer) - offsetof(type, api)))

struct scan_device {
	struct key key; /* its index and its driver, since another device may take over an index */
	struct npu_scan_device api;
	char name[DRM_NPU_NAME_SIZE];
	char jobs_name[DRM_NPU_NAME_SIZE + 2]; /* stands for the model of a job that has none */
	uint64_t nr_chosen;
	struct intervals history; /* for npu_runs_find() */
};

/**
 * struct npu_scan - A capture, read with a filter, once or several times.
 * @path: The file's name, for messages.
 * @opts: The caller's options. Their names are copies, but the metric's is not kept.
 * @metric: The metric in use. The default can change to busy_ns during the first reading.
 * @default_metric: The caller asked for no metric.
 * @capture: The reader.
 * @pass: The number of this reading, from 1.
 * @nr_events: Events read in this pass.
 * @counted: A pass has reached the end, so @info and @devices are final.
 * @info: What was chosen.
 * @whole: The reader's info at the end, which a rewind would lose.
 * @devices: Of &struct scan_device.
 * @warm_up: How often each process's models and ranges have been seen, for the skip option.
 * @cgroup_ids: The IDs that the cgroup option stands for.
 * @event: The latest event.
 * @chosen: The options let @event count.
 * @device: The device that @event is about, if any.
 * @request: More about @event, if it is a request.
 * @runs: That request's runs.
 */
struct npu_scan {
	char *path;
	struct npu_scan_opts opts;
	int metric;
	bool default_metric;

	struct npu_capture *capture;
	unsigned int pass;
	uint64_t nr_events;

	bool counted;
	struct npu_scan_info info;
	struct npu_capture_info whole;
	struct index devices;
	struct index warm_up;
	struct index cgroup_ids;

	const struct npu_capture_event *event;
	bool chosen;
	struct scan_device *device;
	struct npu_scan_request request;
	struct runs runs;
};

/* Move to the next event, chosen or not. Returns 1, or 0 at the end. */
int npu_scan_step(struct npu_scan *scan);

/*
 * Read @scan from its start, and call @add at each event, chosen or not. Should the default metric
 * change on the way, this calls @reset, unless that is NULL, and begins again.
 */
int npu_scan_read(struct npu_scan *scan, int (*add)(void *context), void (*reset)(void *context),
		  void *context);

const char *npu_metric_name(int metric);
const char *npu_metric_unit(int metric);

/* The identity of the latest request's model: its program, and its name. The minor key is free. */
static inline struct key model_key(const struct npu_scan *scan, uint64_t minor)
{
	return (struct key){ scan->event->request->model_hash, minor, scan->request.model };
}

static inline bool has_metric(uint64_t counter_mask, int metric)
{
	return metric == METRIC_LATENCY ||
	       npu_has_counter(counter_mask, metric > METRIC_LATENCY ? NPU_COUNTER_TASKS : metric);
}

static inline uint64_t metric_of(const struct npu_capture_event *request, int metric)
{
	if (!has_metric(request->request->counter_mask, metric))
		return 0;
	if (metric == METRIC_LATENCY)
		return npu_record_time_ns(request->request, NPU_TIME_LATENCY);
	if (metric == METRIC_MODELLED)
		return npu_record_time_ns(request->request, NPU_TIME_MODELLED);
	if (metric == METRIC_PEAK_SRAM)
		return request->request->sram_bytes;
	return request->request->result.counters.v[metric];
}

static inline bool is_layer_metric(int metric)
{
	return NPU_TASK_COUNTER_MASK & NPU_COUNTER_BIT(metric);
}

/* Whether a request's driver reports tasks, and so layers. They need not have been recorded. */
static inline bool has_layers(const struct drm_npu_request_record *request)
{
	return npu_has_counter(request->counter_mask, NPU_COUNTER_TASKS);
}

static inline void counters_add(struct npu_counters *sum, const struct npu_counters *values)
{
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		sum->v[i] += values->v[i];
}

/* The causes of the latest request, if its driver reports tasks. */
static inline const struct npu_causes *request_causes(const struct npu_scan *scan)
{
	static const struct npu_causes none;

	if (!has_layers(scan->event->request))
		return &none;
	return npu_capture_layer_causes(scan->capture) + npu_layer_map_nr_rows(scan->event->layers);
}

#endif /* NPU_ANALYSIS_SCAN_H */
