// SPDX-License-Identifier: MIT
/* Watching devices, for npu top and the Prometheus file. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "monitor.h"

#define NS_PER_MS      1000000
#define NS_PER_SECOND  1000000000ULL
#define LOG_LATENCY_MS 1000
#define MAX_TRIES      4

static void note_open_error(struct monitor *monitor, int err)
{
	monitor->open_error = err;
	snprintf(monitor->open_message, sizeof(monitor->open_message), "%s", npu_last_error());
}

static void close_device(struct monitor *monitor, struct monitor_device *device)
{
	monitor->nr_devices -= !!device->handle;
	npu_device_close(device->handle);
	*device = (struct monitor_device){};
}

static void open_device(struct monitor *monitor, int index)
{
	struct monitor_device *device = &monitor->devices[index];
	int err = npu_device_open(index, NULL, &device->handle);

	if (err) {
		note_open_error(monitor, err);
		return;
	}
	monitor->nr_devices++;
	/* All that a new device has done, it did in this period. */
	if (monitor->updated_ns && !device->listed)
		device->totals.time_ns = monitor->updated_ns;
}

static void find_devices(struct monitor *monitor)
{
	int indices[NPU_MAX_DEVICES] = { monitor->only }, count = 1;
	bool listed[NPU_MAX_DEVICES] = {};

	monitor->open_error = 0;
	if (monitor->only == NPU_DEVICE_ANY)
		count = npu_device_list(indices, NPU_MAX_DEVICES);
	if (count < 0)
		note_open_error(monitor, count);
	for (int i = 0; i < count; i++) {
		listed[indices[i]] = true;
		if (!monitor->devices[indices[i]].handle)
			open_device(monitor, indices[i]);
	}
	for (int i = 0; i < NPU_MAX_DEVICES; i++)
		monitor->devices[i].listed = listed[i];
}

static int open_log(struct monitor *monitor)
{
	NPU_OPTS(npu_log_opts, opts, .flags = DRM_NPU_LOG_NONBLOCK, .latency_ms = LOG_LATENCY_MS);
	struct drm_npu_reader_status status = {};
	int err;

	if (monitor->log || !monitor->nr_devices)
		return 0;
	if (monitor->recall_request && !monitor->updated_ns)
		opts.flags |= DRM_NPU_LOG_FROM_OLDEST;
	err = npu_log_open(NULL, &opts, &monitor->log) ?: npu_log_status(monitor->log, &status);
	monitor->sees_all = status.flags & DRM_NPU_READER_SEES_ALL;
	return err;
}

/* Returns how many records there were. */
static int drain(struct monitor *monitor)
{
	const struct drm_npu_record *record;
	int ret = 0, count = 0;

	while (monitor->log && (ret = npu_log_next(monitor->log, &record)) > 0) {
		const struct drm_npu_request_record *request = (const void *)record;

		count++;
		if (record->type == DRM_NPU_RECORD_LOST && monitor->updated_ns)
			monitor->lost += ((const struct drm_npu_lost_record *)record)->requests;
		if (record->type != DRM_NPU_RECORD_REQUEST ||
		    (monitor->only != NPU_DEVICE_ANY && request->device != monitor->only))
			continue;
		if (monitor->updated_ns)
			monitor->count_request(monitor->context, request);
		else if (monitor->recall_request)
			monitor->recall_request(monitor->context, request);
	}
	return !ret || ret == -EAGAIN || ret == -EINTR ? count : ret;
}

int monitor_drain(struct monitor *monitor)
{
	int ret = drain(monitor);

	return MIN(ret, 0);
}

int monitor_fd(const struct monitor *monitor)
{
	return monitor->log ? npu_log_fd(monitor->log) : -1;
}

/* Extend the device's period to the present. */
static int read_totals(struct monitor_device *device)
{
	struct drm_npu_totals *before = &device->totals, now;
	struct npu_counters gained;
	int err = npu_device_totals(device->handle, &now, sizeof(now)) ?:
			  npu_device_info(device->handle, &device->info, sizeof(device->info));

	if (err)
		return err;
	if (!before->time_ns)
		*before = now;
	for (int i = 0; i < NPU_MAX_COUNTERS; i++)
		gained.v[i] = now.counters.v[i] - before->counters.v[i];
	npu_sample_add_counters(&device->period, &gained, &device->info.target);
	device->period.start_ns = device->period.start_ns ?: before->time_ns;
	device->period.end_ns = now.time_ns;
	device->period.available_ns = now.time_ns - device->period.start_ns;
	*before = now;
	return 0;
}

static void read_all_totals(struct monitor *monitor)
{
	for (int i = 0; i < NPU_MAX_DEVICES; i++) {
		struct monitor_device *device = &monitor->devices[i];
		int err = device->handle ? read_totals(device) : 0;

		if (err) {
			note_open_error(monitor, err);
			close_device(monitor, device);
		}
	}
}

/*
 * The totals are read after the log, so no request is ahead of them. They are read again if one
 * retired meanwhile, and under a flood it is left to the next period.
 */
int monitor_update(struct monitor *monitor)
{
	int ret, tries = 0;

	find_devices(monitor);
	for (int i = 0; i < NPU_MAX_DEVICES; i++)
		monitor->devices[i].period = (struct npu_sample){ .device = i };
	ret = open_log(monitor) ?: monitor_drain(monitor);
	if (ret)
		return ret;
	do
		read_all_totals(monitor);
	while (++tries < MAX_TRIES && (ret = drain(monitor)) > 0);
	for (int i = 0; !monitor->updated_ns && i < NPU_MAX_DEVICES; i++)
		monitor->devices[i].period = (struct npu_sample){ .device = i };
	monitor->updated_ns = npu_now_ns();
	return MIN(ret, 0);
}

void monitor_close(struct monitor *monitor)
{
	for (int i = 0; i < NPU_MAX_DEVICES; i++)
		close_device(monitor, &monitor->devices[i]);
	npu_log_close(monitor->log);
}

int monitor_timeout_ms(uint64_t due_ns)
{
	uint64_t now_ns = npu_now_ns();

	return due_ns > now_ns ? MIN(howmany(due_ns - now_ns, NS_PER_MS), INT_MAX) : 0;
}

uint64_t monitor_next_due(uint64_t due_ns, uint64_t period_ns)
{
	return due_ns + ((npu_now_ns() - due_ns) / period_ns + 1) * period_ns;
}

static time_t wall_time(uint64_t ns, unsigned int *milliseconds)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	ns += now.tv_sec * NS_PER_SECOND + now.tv_nsec - npu_now_ns();
	*milliseconds = ns % NS_PER_SECOND / NS_PER_MS;
	return ns / NS_PER_SECOND;
}

const char *monitor_clock_time(char buf[MONITOR_TIME_SIZE], uint64_t ns, bool milliseconds)
{
	unsigned int ms;
	time_t seconds = wall_time(ns, &ms);
	size_t length = strftime(buf, MONITOR_TIME_SIZE, "%T",
				 localtime_r(&seconds, &(struct tm){}));

	if (milliseconds)
		snprintf(buf + length, MONITOR_TIME_SIZE - length, ".%03u", ms);
	return buf;
}

const char *monitor_utc_time(char buf[MONITOR_TIME_SIZE], uint64_t ns)
{
	unsigned int ms;
	time_t seconds = wall_time(ns, &ms);
	size_t length = strftime(buf, MONITOR_TIME_SIZE, "%FT%T",
				 gmtime_r(&seconds, &(struct tm){}));

	snprintf(buf + length, MONITOR_TIME_SIZE - length, ".%03uZ", ms);
	return buf;
}
