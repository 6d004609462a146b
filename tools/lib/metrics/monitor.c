// SPDX-License-Identifier: MIT
/* Reading the devices' totals and the log in step. */
#include <sys/param.h>

#include "collector.h"
#include "log.h"
#include "util.h"

#define MAX_TRIES 4

/**
 * struct npu_monitor - A monitor.
 * @opts: As given, but for the filter.
 * @profiler: Kept open, since the process may give up the right to open it.
 * @log: The reader, or NULL.
 * @sources: The devices at the latest update.
 * @periods: One for each of @sources.
 * @count: How many devices there are.
 * @updated_ns: When the latest update was; 0 before the first.
 */
struct npu_monitor {
	struct npu_monitor_opts opts;
	struct npu_profiler profiler;
	struct npu_log *log;
	struct drm_npu_source *sources;
	struct npu_sample *periods;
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
static struct npu_sample period_of(const struct npu_monitor *monitor,
				   const struct drm_npu_source *now)
{
	/* All that a new device has done, it did in this period. */
	const struct drm_npu_source new = { .totals.time_ns = monitor->updated_ns };
	const struct drm_npu_source *before = monitor->updated_ns ? &new : now;
	struct npu_counters gained;
	struct npu_sample period;

	for (size_t i = 0; i < monitor->count; i++) {
		if (monitor->sources[i].serial == now->serial)
			before = &monitor->sources[i];
	}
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

/*
 * The totals are read after the log, so no request is ahead of them. They are read again if one
 * retired meanwhile, and under a flood it is left to the next period.
 */
static int read_in_step(struct npu_monitor *monitor, struct drm_npu_source **sources)
{
	int ret = drain(monitor), count = 0;

	for (int tries = 1; ret >= 0; tries++) {
		free(*sources);
		count = npu_sources_on(&monitor->profiler, monitor->opts.devices, sources,
				       sizeof(**sources));
		if (count < 0 || tries == MAX_TRIES || !(ret = drain(monitor)))
			return count;
	}
	return ret;
}

int npu_monitor_update(struct npu_monitor *monitor)
{
	struct drm_npu_source *sources = NULL;
	int count = read_in_step(monitor, &sources);
	struct npu_sample *periods = count < 0 ? NULL : calloc(count + 1, sizeof(*periods));

	if (!periods) {
		free(sources);
		return count < 0 ? count : npu_fail_nomem();
	}
	for (int i = 0; i < count; i++)
		periods[i] = period_of(monitor, &sources[i]);
	free(monitor->sources);
	free(monitor->periods);
	monitor->sources = sources;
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
	free(monitor->periods);
	free(monitor);
}

const struct drm_npu_source *npu_monitor_source(const struct npu_monitor *monitor, size_t nth)
{
	return nth < monitor->count ? &monitor->sources[nth] : NULL;
}

const struct npu_sample *npu_monitor_period(const struct npu_monitor *monitor, size_t nth)
{
	return nth < monitor->count ? &monitor->periods[nth] : NULL;
}
