/* SPDX-License-Identifier: MIT */
/* How report, export and diff go through a capture: with filters, progress and warnings. */
#ifndef NPU_CAPTURE_SCAN_H
#define NPU_CAPTURE_SCAN_H

#include <npu/capture.h>

#include "cli.h"
#include "index.h"
#include "json.h"
#include "progress.h"

/* A counter, or this: the time from a request's submission to its end. */
#define METRIC_LATENCY NPU_NR_COUNTERS

struct selection {
	const char *model;
	uint32_t pid;
	bool one_device;
	uint32_t device;
	uint64_t start_ns; /* since the recording began */
	uint64_t end_ns;   /* 0 for its end */
	uint64_t skip;
	int metric;
};

/* The options for a &struct selection, which the parent passes as its first child input. */
extern const struct argp_child selection_options[];

struct scan {
	const char *path;
	const struct selection *selection;
	struct npu_capture *capture;
	const struct npu_capture_info *info;
	bool failed;

	/* Of the selected events so far. */
	struct npu_counters total;
	uint64_t without_tasks;
	uint64_t first_ns;
	uint64_t last_ns;

	struct index warm_up;
	struct progress progress;
	uint64_t nr_events;
	unsigned int pass;
};

/* Gives an exit status. scan_close() follows a success. */
int scan_open(struct scan *scan, const char *path, const struct selection *selection);

/* The next selected event. At the end, or after printing an error, NULL. */
const struct npu_capture_event *scan_next(struct scan *scan);

/* The same for all events, with *@selected saying which they are. */
const struct npu_capture_event *scan_next_any(struct scan *scan, bool *selected);
void scan_rewind(struct scan *scan);

/* Gives an exit status. */
int scan_close(struct scan *scan);

/* The keys that describe the capture, in the object that is open. */
void scan_put_summary(const struct scan *scan, struct printer *printer);

const char *metric_name(int metric);
const char *metric_unit(int metric);
uint64_t metric_of(const struct npu_capture_event *request, int metric);

/* Wrong usage unless the metric is one that layers have. */
void metric_need_layers(struct argp_state *state, int metric);

/* Add the first @count counters. */
static inline void counters_add(__u64 *sum, const __u64 *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		sum[i] += values[i];
}

static inline double ratio(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : __builtin_nan("");
}

static inline const struct drm_npu_run *request_run(const struct drm_npu_request_record *record,
						    uint32_t index)
{
	return npu_record_element(&record->header, &record->runs, index);
}

/* How much of the two intervals is common. */
static inline uint64_t overlap(uint64_t a_start, uint64_t a_end, uint64_t b_start, uint64_t b_end)
{
	uint64_t start = a_start > b_start ? a_start : b_start, end = a_end < b_end ? a_end : b_end;

	return end > start ? end - start : 0;
}

#endif /* NPU_CAPTURE_SCAN_H */
