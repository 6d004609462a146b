// SPDX-License-Identifier: MIT
/* Reading the devices' totals and the log in step. */
#include <sys/param.h>

#include "collector.h"
#include "log.h"
#include "util.h"

#define MAX_TRIES 4

struct period {
	struct npu_sample sample;
	struct drm_npu_times times;
};

/**
 * struct npu_monitor - A monitor.
 * @opts: As given, but for the filter.
 * @profiler: Kept open, since the process may give up the right to open it.
 * @log: The reader, or NULL.
 * @sources: The devices at the latest update.
 * @times: Their requests' times since they were registered.
 * @periods: One for each of @sources.
 * @count: How many devices there are.
 * @updated_ns: When the latest update was; 0 before the first.
 */
struct npu_monitor {
	struct npu_monitor_opts opts;
	struct npu_profiler profiler;
	struct npu_log *log;
	struct drm_npu_source *sources;
	struct drm_npu_times *times;
	struct period *periods;
	size_t count;
	uint64_t updated_ns;
};

int npu_monitor_open_log(struct npu_monitor *monitor, const struct npu_log_opts *user_filter)
{
	struct npu_log_opts filter;
	int err = npu_opts_copy(&filter, sizeof(filter), user_filter);

	filter.flags |= DRM_NPU_LOG_NONBLOCK;
	filter.devices = monitor->opts.devices;
	return err ?: npu_log_open_on(&monitor->profiler, &filter, &monitor->log);
}

void npu_monitor_close_log(struct npu_monitor *monitor)
{
	npu_log_close(monitor->log);
	monitor->log = NULL;
}

struct npu_log *npu_monitor_log(const struct npu_monitor *monitor)
{
	return monitor->log;
}

/* Returns whether there were any records. */
static int drain(struct npu_monitor *monitor)
{
	const struct drm_npu_record *record;
	bool any = false;
	int ret = 0;

	while (monitor->log && (ret = npu_log_next(monitor->log, &record)) > 0) {
		monitor->opts.record(monitor->opts.context, record);
		any = true;
	}
	return !ret || ret == -EAGAIN || ret == -EINTR ? any : ret;
}

int npu_monitor_drain(struct npu_monitor *monitor)
{
	int ret = drain(monitor);

	return MIN(ret, 0);
}

/* Times come from the driver with the counters, so that busy_ns never outruns them. */
static struct npu_sample sample_since(const struct npu_monitor *monitor, size_t nth,
				      const struct drm_npu_source *now)
{
	/* All that a new device has done, it did in this period. */
	const struct drm_npu_source new = { .totals.time_ns = monitor->updated_ns };
	const struct drm_npu_source *before = monitor->updated_ns ? &new : now;
	struct npu_counters gained;
	struct npu_sample period;

	if (nth < monitor->count)
		before = &monitor->sources[nth];
	period = (struct npu_sample){
		.start_ns = before->totals.time_ns,
		.end_ns = now->totals.time_ns,
		.available_ns = now->totals.time_ns - before->totals.time_ns,
		.device = (int32_t)now->index,
		.counter_mask = now->counter_mask,
		.lost_requests = now->nr_unrecorded - before->nr_unrecorded,
	};
	if (period.lost_requests)
		period.flags = NPU_SAMPLE_LOST;
	for (int i = 0; i < NPU_MAX_COUNTERS; i++)
		gained.v[i] = now->totals.counters.v[i] - before->totals.counters.v[i];
	npu_sample_add_counters(&period, &gained, &now->target);
	return period;
}

/* @period is all zeroes. */
static void end_period(const struct npu_monitor *monitor, const struct drm_npu_source *now,
		       const struct drm_npu_times *times, struct period *period)
{
	size_t nth = 0;

	while (nth < monitor->count && monitor->sources[nth].serial != now->serial)
		nth++;
	period->sample = sample_since(monitor, nth, now);
	if (monitor->updated_ns)
		period->times = *times;
	for (int i = 0; nth < monitor->count && i < DRM_NPU_NR_BINS; i++) {
		period->times.latencies[i] -= monitor->times[nth].latencies[i];
		period->times.queue_times[i] -= monitor->times[nth].queue_times[i];
	}
	npu_sample_set_times(&period->sample, &period->times);
}

/*
 * The totals are read after the log, so no request is ahead of them. They are read again if one
 * retired meanwhile, and under a flood it is left to the next period.
 */
static int read_in_step(struct npu_monitor *monitor, struct drm_npu_source **sources,
			struct drm_npu_times **times)
{
	int ret = drain(monitor), count = 0;

	for (int tries = 1; ret >= 0; tries++) {
		free(*sources);
		free(*times);
		*times = NULL;
		count = npu_sources_on(&monitor->profiler, monitor->opts.devices, sources,
				       sizeof(**sources), times);
		if (count < 0 || tries == MAX_TRIES || !(ret = drain(monitor)))
			return count;
	}
	return ret;
}

int npu_monitor_update(struct npu_monitor *monitor)
{
	struct drm_npu_source *sources = NULL;
	struct drm_npu_times *times = NULL;
	int count = read_in_step(monitor, &sources, &times);
	struct period *periods = count < 0 ? NULL : calloc(count + 1, sizeof(*periods));

	if (!periods) {
		free(sources);
		free(times);
		return count < 0 ? count : npu_fail_nomem();
	}
	for (int i = 0; i < count; i++)
		end_period(monitor, &sources[i], &times[i], &periods[i]);
	free(monitor->times);
	free(monitor->sources);
	free(monitor->periods);
	monitor->sources = sources;
	monitor->times = times;
	monitor->periods = periods;
	monitor->count = count;
	monitor->updated_ns = npu_now_ns();
	return 0;
}

int npu_monitor_open(const struct npu_monitor_opts *user_opts, struct npu_monitor **opened)
{
	struct npu_monitor *monitor = calloc(1, sizeof(*monitor));
	int err;

	*opened = NULL;
	if (!monitor)
		return npu_fail_nomem();
	err = npu_opts_copy(&monitor->opts, sizeof(monitor->opts), user_opts);
	if (!err && monitor->opts.log && !monitor->opts.record)
		err = npu_fail(-EINVAL, "a monitor with a log needs a callback for its records");
	if (!err && monitor->opts.log)
		err = npu_monitor_open_log(monitor, monitor->opts.log);
	monitor->opts.log = NULL;
	err = err ?: npu_monitor_update(monitor);
	if (err)
		npu_monitor_close(monitor);
	else
		*opened = monitor;
	return err;
}

void npu_monitor_close(struct npu_monitor *monitor)
{
	if (!monitor)
		return;
	npu_log_close(monitor->log);
	npu_profiler_close(&monitor->profiler);
	free(monitor->sources);
	free(monitor->times);
	free(monitor->periods);
	free(monitor);
}

const struct drm_npu_source *npu_monitor_source(const struct npu_monitor *monitor, size_t nth)
{
	return nth < monitor->count ? &monitor->sources[nth] : NULL;
}

const struct npu_sample *npu_monitor_period(const struct npu_monitor *monitor, size_t nth)
{
	return nth < monitor->count ? &monitor->periods[nth].sample : NULL;
}

const struct drm_npu_times *npu_monitor_times(const struct npu_monitor *monitor, size_t nth)
{
	return &monitor->periods[nth].times;
}
