/* SPDX-License-Identifier: MIT */
/*
 * Live metrics: what there is to measure, and collectors that measure it.
 *
 * A sample holds every counter that its devices have, so all groups are collected at once, and a
 * derived metric is computed from a sample on demand. npu_sources() in <npu/log.h> lists the
 * devices, whatever drives them. Nothing here wakes a device.
 *
 * Any thread may use a collector. One thread of the library serves all that are enabled. A child
 * of fork() may destroy the collectors that it inherits; any other call on them gives -ECHILD.
 * One whose reader the application has closed gives -EBADF until it is reset.
 */
#ifndef LIBNPU_METRICS_H
#define LIBNPU_METRICS_H

#include <npu/log.h>
#include <npu/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NPU_MIN_PERIOD_NS    1000000ULL
#define NPU_MAX_PERIOD_NS    86400000000000ULL
#define NPU_MAX_SAMPLES	     (1U << 20)
#define NPU_SAMPLE_NO_DEVICE (-1)

struct npu_collector;

/* The catalogue. Its structures belong to the library, and may grow at their ends. */

enum npu_metric_kind {
	NPU_METRIC_COUNTER,    /* a whole number, which adds up over samples */
	NPU_METRIC_SHARE,      /* from 0 to 1 */
	NPU_METRIC_RATE,       /* an amount a second */
	NPU_METRIC_RATIO,      /* one amount for each of another */
	NPU_METRIC_PERCENTILE, /* a time that so many of the requests did not pass */
};

struct npu_metric_group {
	const char *name;
	const char *description;
};

/**
 * struct npu_metric - A counter, or something derived from counters.
 * @name: As in JSON and CSV, and for a counter in perf.
 * @unit: Such as "cycles" or "bytes/s".
 * @description: A line for people.
 * @group: Its group.
 * @kind: How to read it.
 * @counter: The &enum npu_counter of an NPU_METRIC_COUNTER, else -1.
 */
struct npu_metric {
	const char *name;
	const char *unit;
	const char *description;
	const struct npu_metric_group *group;
	enum npu_metric_kind kind;
	int counter;
};

/**
 * struct npu_engine_info - One of the engines that run a request's tasks side by side.
 * @name: As npu_engine_name() gives it.
 * @description: A line for people.
 * @cycles: The metric that counts the cycles in which it ran.
 */
struct npu_engine_info {
	const char *name;
	const char *description;
	const struct npu_metric *cycles;
};

/* Count @index up from 0 to list them. NULL past the end. */
NPU_API const struct npu_engine_info *npu_engine_at(size_t index);
NPU_API const struct npu_metric_group *npu_metric_group_at(size_t index);

/* The metrics of @group, or all if it is NULL. */
NPU_API const struct npu_metric *npu_metric_at(const struct npu_metric_group *group, size_t index);

/* NULL for an unknown name, and npu_last_error() then lists the known ones. */
NPU_API const struct npu_metric_group *npu_metric_group_find(const char *name);
NPU_API const struct npu_metric *npu_metric_find(const char *name);

/* "counter", "share", "rate", "ratio" or "percentile"; NULL for another number. */
NPU_API const char *npu_metric_kind_name(enum npu_metric_kind kind);

/* Samples */

#define NPU_SAMPLE_MISSED     (1U << 0) /* see &npu_sample.missed_periods */
#define NPU_SAMPLE_OVERFLOW   (1U << 1) /* see &npu_sample.merged_samples */
#define NPU_SAMPLE_LOST	      (1U << 2) /* see &npu_sample.lost_requests */
#define NPU_SAMPLE_UNFINISHED (1U << 3) /* see &npu_sample.unfinished_requests */
#define NPU_SAMPLE_REMOVED    (1U << 4) /* a device has gone, with its latest counts */

/**
 * struct npu_sample - The cost of a period, a span or a request, or the sum of several.
 * @start_ns: Its beginning, on the clock of npu_now_ns(). A request begins as it is submitted.
 * @end_ns: Its end.
 * @flags: NPU_SAMPLE_*.
 * @device: The index of its device, or NPU_SAMPLE_NO_DEVICE if it covers several.
 * @missed_periods: Periods that ended without a sample. This one covers them too.
 * @merged_samples: Older samples that were added to this one because the buffer was full.
 * @lost_requests: Requests that are not counted: they aged out of the profile log unread, or the
 *	module had no memory to follow them.
 * @unfinished_requests: At most this many were in flight as the collector was disabled, and are
 *	not counted in full.
 * @request_id: The request, if the sample is of just one; else 0.
 * @pid: Its process; else 0.
 * @model: Its model's name; else "".
 * @available_ns: The time covered, multiplied by the number of devices.
 * @modelled_ns: busy_cycles as time, each at its own device's clock.
 * @peak_macs: What the arrays could have done in mac_cycles.
 * @counters: Every counter. Those that @counter_mask lacks are 0 here, and mean nothing.
 * @counter_mask: The counters that any of its devices has; see npu_counter_mask().
 * @unclocked_ns: Stands in for @modelled_ns where a device counts its work and gives no clock: the
 *	busy_ns of that work.
 * @latency_p50_ns: The median of its requests' times from submission to end. This and the next three
 *	are within 3%, and are 0 without requests and in a sum of several samples that have some.
 * @latency_p99_ns: The 99th percentile of those.
 * @queue_p50_ns: The median of their queue_ns.
 * @queue_p99_ns: The 99th percentile of those.
 * @reserved: Zero.
 */
struct npu_sample {
	uint64_t start_ns;
	uint64_t end_ns;
	uint32_t flags;
	int32_t device;
	uint64_t missed_periods;
	uint64_t merged_samples;
	uint64_t lost_requests;
	uint64_t unfinished_requests;
	uint64_t request_id;
	uint64_t pid;
	char model[DRM_NPU_NAME_SIZE];
	uint64_t available_ns;
	double modelled_ns;
	double peak_macs;
	struct npu_counters counters;
	uint64_t counter_mask;
	uint64_t unclocked_ns;
	uint64_t latency_p50_ns;
	uint64_t latency_p99_ns;
	uint64_t queue_p50_ns;
	uint64_t queue_p99_ns;
	uint64_t reserved[2];
};

/*
 * NaN if the device lacks a counter for it, or there is nothing to divide by. For a counter's exact
 * value, see &npu_sample.counters.
 */
NPU_API double npu_metric_value(const struct npu_metric *metric, const struct npu_sample *sample);

/* Add to @sum, which starts as all zeroes. Its derived metrics are then those of the whole. */
NPU_API void npu_sample_add(struct npu_sample *sum, const struct npu_sample *sample);

/* Add work that was done on @target, such as a layer's, leaving the sample's times alone. */
NPU_API void npu_sample_add_counters(struct npu_sample *sample, const struct npu_counters *counters,
				     const struct npu_target *target);

/* The middle of the bin of a &struct drm_npu_times that has that percentile; 0 if all are empty. */
NPU_API uint64_t npu_bins_percentile(const __u64 bins[DRM_NPU_NR_BINS], unsigned int percent);

/* A request's latest submission, with no collector. -ENODATA until it has been collected. */
NPU_API int npu_request_sample(const struct npu_request *request, struct npu_sample *sample);

/* Collectors */

enum npu_collector_type {
	NPU_COLLECT_SPANS,    /* a query: one sample from each enable to its disable */
	NPU_COLLECT_REQUESTS, /* a query: one sample for every request */
	NPU_COLLECT_PERIODS,  /* a stream: one sample a period, and a last one at the disable */
};

/*
 * Spans and periods of the whole system follow the devices' live totals. All else comes from the
 * profile log, where a request counts in full at the moment that it retires.
 */
enum npu_scope {
	NPU_SCOPE_PROCESS, /* all its threads; another user's needs CAP_PERFMON */
	NPU_SCOPE_FAMILY,  /* a process and its descendants; another user's need CAP_PERFMON */
	NPU_SCOPE_CGROUP,  /* with those below it; needs CAP_PERFMON, or own_only */
	NPU_SCOPE_SYSTEM,  /* needs CAP_PERFMON only for requests, or with a model */
};

/**
 * struct npu_collector_opts - What to collect. By default: spans of this process, on all devices.
 * @size: sizeof(struct npu_collector_opts).
 * @type: What a sample stands for.
 * @scope: Whose work counts.
 * @pid: The process of NPU_SCOPE_PROCESS or NPU_SCOPE_FAMILY; 0 for this one.
 * @nr_samples: How many unread samples to keep; 1024 by default. Past that the oldest two are
 *	added together, so that detail is lost and no count is.
 * @cgroup: The cgroup of NPU_SCOPE_CGROUP: its directory, or its path below /sys/fs/cgroup.
 * @model: Only requests of models with this name; NULL for all.
 * @devices: Only these devices, bit N for index N; 0 for all that there are now.
 * @period_ns: The period of NPU_COLLECT_PERIODS; a second by default.
 * @own_only: Without CAP_PERFMON, count the caller's own requests in a cgroup, rather than fail.
 */
struct npu_collector_opts {
	size_t size;
	enum npu_collector_type type;
	enum npu_scope scope;
	uint32_t pid;
	uint32_t nr_samples;
	const char *cgroup;
	const char *model;
	uint64_t devices;
	uint64_t period_ns;
	bool own_only;
	size_t : 0;
};

/* A new collector is disabled. -EACCES: the caller may not see all of the scope. */
NPU_API int npu_collector_create(const struct npu_collector_opts *opts,
				 struct npu_collector **collector);
NPU_API void npu_collector_destroy(struct npu_collector *collector);

/* -EALREADY: it is in that state. Samples and the summary last from one enable to the next. */
NPU_API int npu_collector_enable(struct npu_collector *collector);
NPU_API int npu_collector_disable(struct npu_collector *collector);

/*
 * Take up to @max samples, oldest first, without waiting. Returns how many. -ENODATA: it has not
 * been enabled since it was created or reset. -EBUSY: it is in the middle of a span.
 */
NPU_API int npu_collector_read(struct npu_collector *collector, struct npu_sample *samples,
			       size_t max);

/* All that it has counted up to now, whether read or not. -ENODATA as above. */
NPU_API int npu_collector_summary(struct npu_collector *collector, struct npu_sample *summary);

/* Forget the samples and the summary. -EBUSY: it is enabled. */
NPU_API int npu_collector_reset(struct npu_collector *collector);

/* Returns a file that is readable for poll() while a sample waits. Do not read or close it. */
NPU_API int npu_collector_fd(struct npu_collector *collector);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_METRICS_H */
