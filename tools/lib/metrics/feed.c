// SPDX-License-Identifier: MIT
/* From a scope to the devices and the reader that count it, if the caller may see it. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <npu/cgroup.h>

#include "collector.h"
#include "util.h"

#define MASK_BITS     64
#define LATENCY_MS    50
#define GRANT_PERFMON "needs CAP_PERFMON; run as root, or grant that capability"

static int set_filter(struct npu_feed *feed, const struct npu_collector_opts *opts)
{
	struct npu_log_opts *filter = &feed->filter;

	*filter = (struct npu_log_opts){ .size = sizeof(*filter),
					 .devices = opts->devices,
					 .latency_ms = LATENCY_MS };
	feed->uses_log = opts->scope != NPU_SCOPE_SYSTEM || opts->model ||
			 opts->type == NPU_COLLECT_REQUESTS;
	feed->own_only = opts->own_only;
	if (opts->scope == NPU_SCOPE_CGROUP)
		return npu_cgroup_id(opts->cgroup, &filter->cgroup_id);
	if (opts->scope == NPU_SCOPE_FAMILY)
		filter->flags = DRM_NPU_LOG_DESCENDANTS;
	if (opts->scope != NPU_SCOPE_SYSTEM)
		filter->pid = opts->pid ?: getpid();
	return 0;
}

static int note_devices(struct npu_feed *feed)
{
	uint64_t missing = feed->filter.devices;
	const struct drm_npu_source *source;

	while (feed->nr_devices < NPU_MAX_DEVICES &&
	       (source = npu_monitor_source(feed->monitor, feed->nr_devices))) {
		feed->device = feed->nr_devices ? NPU_SAMPLE_NO_DEVICE : (int32_t)source->index;
		feed->serials[feed->nr_devices++] = source->serial;
		feed->counter_mask |= source->counter_mask;
		if (source->index < MASK_BITS)
			missing &= ~(1ULL << source->index);
	}
	if (missing)
		return npu_fail(-ENODEV,
				"there is no NPU numbered %d; \"npu info\" lists the devices",
				__builtin_ctzll(missing));
	if (!feed->nr_devices)
		return npu_fail(
			-ENODEV,
			"no NPU: the npu module is loaded, but drives or follows no device");
	return 0;
}

int npu_feed_create(const struct npu_collector_opts *opts,
		    void (*record)(void *feed, const struct drm_npu_record *record),
		    struct npu_feed **created)
{
	struct npu_feed *feed = calloc(1, sizeof(*feed));
	NPU_OPTS(npu_monitor_opts, watched, .devices = opts->devices, .record = record,
		 .context = feed);
	int err = feed ? set_filter(feed, opts) : npu_fail_nomem();

	err = err ?: npu_monitor_open(&watched, &feed->monitor);
	err = err ?: note_devices(feed);
	if (err)
		npu_feed_destroy(feed);
	else
		*created = feed;
	return err;
}

void npu_feed_destroy(struct npu_feed *feed)
{
	if (feed)
		npu_monitor_close(feed->monitor);
	free(feed);
}

bool npu_feed_equal(const struct npu_feed *a, const struct npu_feed *b)
{
	return a->uses_log == b->uses_log && a->own_only == b->own_only &&
	       a->filter.flags == b->filter.flags && a->filter.pid == b->filter.pid &&
	       a->filter.cgroup_id == b->filter.cgroup_id &&
	       a->filter.devices == b->filter.devices && a->nr_devices == b->nr_devices &&
	       !memcmp(a->serials, b->serials, sizeof(a->serials));
}

static bool is_own_process(uint32_t pid)
{
	char path[32], line[256], *effective;
	bool own = false;
	FILE *status;

	if (pid == getpid())
		return true;
	snprintf(path, sizeof(path), "/proc/%u/status", pid);
	status = fopen(path, "re");
	if (!status)
		return false;
	while (fgets(line, sizeof(line), status)) {
		if (!strncmp(line, "Uid:\t", 5) && (effective = strchr(line + 5, '\t')))
			own = strtoul(effective, NULL, 10) == geteuid();
	}
	fclose(status);
	return own;
}

/* The driver leaves out what a reader may not see, which would pass for an idle device. */
static int check_view(struct npu_feed *feed)
{
	const struct npu_log_opts *filter = &feed->filter;
	struct drm_npu_reader_status status;
	int err = npu_log_status(npu_monitor_log(feed->monitor), &status);

	if (err || status.flags & DRM_NPU_READER_SEES_ALL)
		return err;
	if (filter->cgroup_id)
		return feed->own_only ? 0 : npu_fail(-EACCES, "counting a cgroup " GRANT_PERFMON);
	if (!filter->pid)
		return npu_fail(-EACCES, "seeing the requests of all users " GRANT_PERFMON);
	if (!is_own_process(filter->pid))
		return npu_fail(-EACCES,
				"process %u is another user's, and counting it " GRANT_PERFMON,
				filter->pid);
	return 0;
}

int npu_feed_open_log(struct npu_feed *feed)
{
	int err;

	if (!feed->uses_log)
		return 0;
	err = npu_monitor_open_log(feed->monitor, &feed->filter) ?: check_view(feed);
	if (err)
		npu_monitor_close_log(feed->monitor);
	return err;
}

static bool has_device(const struct npu_feed *feed, const struct drm_npu_source *source)
{
	for (size_t i = 0; i < feed->nr_devices; i++) {
		if (feed->serials[i] == source->serial)
			return true;
	}
	return false;
}

int npu_feed_update(struct npu_feed *feed, struct npu_sample *gain)
{
	int err = npu_monitor_update(feed->monitor);
	const struct drm_npu_source *source;
	size_t present = 0;

	*gain = (struct npu_sample){};
	if (err)
		return err;
	for (size_t i = 0; (source = npu_monitor_source(feed->monitor, i)); i++) {
		if (!has_device(feed, source))
			continue;
		present++;
		if (!feed->uses_log)
			npu_sample_add_work(gain, npu_monitor_period(feed->monitor, i));
	}
	if (present < feed->nr_devices)
		gain->flags |= NPU_SAMPLE_REMOVED;
	return 0;
}

void npu_feed_add_times(const struct npu_feed *feed, struct drm_npu_times *sum)
{
	const struct drm_npu_source *source;

	for (size_t i = 0; (source = npu_monitor_source(feed->monitor, i)); i++) {
		if (has_device(feed, source))
			npu_times_add(sum, npu_monitor_times(feed->monitor, i));
	}
}

/*
 * Only our own driver lists its clients, and they tell only their process. So this is an upper
 * bound for another driver, and for any wider or narrower scope.
 */
static uint64_t count_in_flight(const struct drm_npu_source *source,
				const struct npu_log_opts *filter)
{
	struct drm_npu_client *clients;
	struct npu_device *device;
	uint64_t in_flight = 0;
	int count;

	if (!source->nr_active || !filter->pid || npu_device_open(source->index, NULL, &device))
		return source->nr_active;
	count = npu_device_clients(device, &clients, sizeof(*clients));
	npu_device_close(device);
	for (int i = 0; i < count; i++) {
		if (clients[i].pid == filter->pid || filter->flags & DRM_NPU_LOG_DESCENDANTS)
			in_flight += clients[i].active_requests;
	}
	free(clients);
	return count < 0 ? source->nr_active : in_flight;
}

uint64_t npu_feed_in_flight(const struct npu_feed *feed)
{
	const struct drm_npu_source *source;
	uint64_t in_flight = 0;

	for (size_t i = 0; (source = npu_monitor_source(feed->monitor, i)); i++) {
		if (has_device(feed, source))
			in_flight += count_in_flight(source, &feed->filter);
	}
	return in_flight;
}
