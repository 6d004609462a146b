// SPDX-License-Identifier: MIT
/* The devices of a frame: the profiler's sources, and the rest that sysfs and fdinfo know. */
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include <npu/cgroup.h>

#include "top.h"

static struct top_device *add_device(struct top *top, uint64_t index, const char *driver)
{
	struct key key = { .major = index, .text = driver };
	struct top_device *device =
		cli_nonnull(index_get(&top->devices, key, sizeof(*device), NULL));

	device->present = true;
	return device;
}

struct top_device *top_find_device(const struct top *top, uint64_t index)
{
	struct top_device *device;

	index_for_each(device, &top->devices) {
		if (device->present && device->key.major == index)
			return device;
	}
	return NULL;
}

/* A device that is new since top_ask_driver() is asked now. */
static void add_sources(struct top *top)
{
	const struct drm_npu_source *source;

	for (size_t i = 0; top->monitor && (source = npu_monitor_source(top->monitor, i)); i++) {
		struct top_device *device;

		if (!device_is_chosen(top->chosen, source->index))
			continue;
		device = add_device(top, source->index, source->driver);
		device->source = source;
		device->period = npu_monitor_period(top->monitor, i);
		if (!device->view.known)
			driver_view_read(&device->view, source);
	}
}

/* A driver's name in fdinfo may differ from that in sysfs, which the profiler uses too. */
static void add_unfollowed(struct top *top, uint64_t index, const char *fdinfo_driver)
{
	struct sysfs_device now;
	struct top_device *device;
	bool in_sysfs;

	if (!device_is_chosen(top->chosen, index) || top_find_device(top, index))
		return;
	in_sysfs = sysfs_device_read(&now, index);
	if (!in_sysfs && !fdinfo_driver)
		return;
	device = add_device(top, index, in_sysfs ? now.driver : fdinfo_driver);
	device->has_sysfs_busy = now.has_busy_ns && device->sysfs.has_busy_ns;
	device->sysfs_busy_ns = now.busy_ns - MIN(now.busy_ns, device->sysfs.busy_ns);
	device->sysfs = now;
}

void top_ask_driver(struct top *top)
{
	struct top_device *device;

	index_for_each(device, &top->devices) {
		driver_view_free(&device->view);
		if (device->source)
			driver_view_read(&device->view, device->source);
	}
}

static int absent_last(const void *a, const void *b)
{
	return COMPARE(((const struct top_device *)b)->present,
		       ((const struct top_device *)a)->present);
}

void top_release_device(void *device)
{
	driver_view_free(&((struct top_device *)device)->view);
}

void top_list_devices(struct top *top)
{
	bool in_sysfs[NPU_MAX_DEVICES] = {};
	const struct fdinfo_client *client;
	struct top_device *device;
	size_t kept = 0;

	index_for_each(device, &top->devices) {
		device->present = false;
		device->source = NULL;
		device->period = NULL;
	}
	add_sources(top);
	if (!top->fdinfo_only)
		sysfs_find_others(in_sysfs);
	for (int i = 0; i < NPU_MAX_DEVICES; i++) {
		if (in_sysfs[i])
			add_unfollowed(top, i, NULL);
	}
	index_for_each(client, &top->scan.clients)
		add_unfollowed(top, client->key.major, client->key.text);

	index_for_each(device, &top->devices)
		kept += device->present;
	index_sort(&top->devices, absent_last);
	index_truncate(&top->devices, kept, top_release_device);
}

double top_device_metric(const struct top_device *device, const char *name)
{
	return device->period ? npu_metric_value(npu_metric_find(name), device->period) : NAN;
}

double top_peak_bandwidth(const struct top_device *device)
{
	const struct npu_target *target = device->source ? &device->source->target : NULL;

	return target ? 1e6 * target->clock_mhz * target->dram_bytes_per_cycle : 0;
}

void top_extend_history(struct top_device *device)
{
	size_t place = device->nr_frames++ % TOP_HISTORY;
	double peak = top_peak_bandwidth(device);

	device->utilizations[place] = device->utilization;
	device->bandwidths[place] =
		peak ? top_device_metric(device, "elapsed_dram_bandwidth") / peak : NAN;
}

void top_write_notes(struct top *top)
{
	bool followed = false, unfollowed = false, needs_fdinfo = top->fdinfo_only;
	const char *cgroup_note = top->fdinfo_only ? NULL : npu_cgroup_note();
	const struct top_device *device;
	char **note = top->notes;
	uint64_t unrecorded = 0;

	index_for_each(device, &top->devices) {
		followed |= !!device->source;
		unfollowed |= !device->source;
		needs_fdinfo |= !device->view.known;
		unrecorded += device->period ? device->period->lost_requests : 0;
	}
	if (unfollowed && !top->fdinfo_only)
		*note++ = cli_asprintf("%s", top->unfollowed_note);
	if (!top->devices.count && !top->fdinfo_only)
		*note++ = cli_asprintf("no device is left to watch");
	if (followed && !top->sees_all)
		*note++ = cli_asprintf(
			"other users' work is under (others); run as root or grant CAP_PERFMON to see it");
	if (top->scan.nr_hidden && needs_fdinfo &&
	    (unfollowed || top->fdinfo_only || top->sees_all))
		*note++ = cli_asprintf(
			"other drivers' figures miss %u processes; run as root to read their fdinfo",
			top->scan.nr_hidden);
	if (top->lost)
		*note++ = cli_asprintf(
			"%" PRIu64
			" requests aged out unread and are under (others); raise log_size_kib",
			top->lost);
	if (unrecorded)
		*note++ = cli_asprintf(
			"%" PRIu64 " jobs are in no figure: the module had no memory to note them",
			unrecorded);
	if (cgroup_note)
		*note++ = cli_asprintf("%s", cgroup_note);
	top->nr_notes = note - top->notes;
}
