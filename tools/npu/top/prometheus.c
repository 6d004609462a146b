// SPDX-License-Identifier: MIT
/* A file in Prometheus's text format, for node_exporter's textfile collector. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "index.h"
#include "monitor.h"
#include "prometheus.h"
#include "text.h"

#define NS_PER_SECOND 1000000000ULL
#define NAME_SIZE     96

/* Containers come and go, so series are bounded, and go some time after their cgroup. */
#define MAX_SERIES    4096
#define OTHER_CGROUPS "(other)"
#define LINGER_NS     (3600 * NS_PER_SECOND)

/* The key is the device and the cgroup as it is printed. */
struct series {
	struct key key;
	char *folder;
	uint64_t active_ns;
	bool stale;
	struct npu_counters counters;
};

struct exporter {
	struct monitor monitor;
	struct index cgroups;
};

static void count_request(void *context, const struct drm_npu_request_record *record)
{
	const char *cgroup = npu_record_text(&record->header, &record->cgroup);
	struct index *cgroups = &((struct exporter *)context)->cgroups;
	struct key key = { .major = record->device };
	char *label = text_escape(cgroup);
	struct series *series;
	bool added;

	key.text = label;
	series = cli_nonnull(index_get(cgroups, key, sizeof(*series), &added));
	if (added && cgroups->count > MAX_SERIES) {
		index_truncate(cgroups, cgroups->count - 1, NULL);
		key.text = OTHER_CGROUPS;
		series = cli_nonnull(index_get(cgroups, key, sizeof(*series), NULL));
	} else if (added) {
		series->folder = cli_asprintf("/sys/fs/cgroup%s", cgroup);
	}
	series->active_ns = record->result.end_ns;
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		series->counters.v[i] += record->result.counters.v[i];
	free(label);
}

static void release_series(void *series)
{
	free(((struct series *)series)->folder);
}

static int stale_last(const void *a, const void *b)
{
	return COMPARE(((const struct series *)a)->stale, ((const struct series *)b)->stale);
}

static void drop_stale_series(struct index *cgroups)
{
	uint64_t now_ns = npu_now_ns();
	struct series *series;
	size_t kept = 0;

	index_for_each(series, cgroups) {
		series->stale = series->folder && series->active_ns + LINGER_NS < now_ns &&
				access(series->folder, F_OK);
		kept += !series->stale;
	}
	index_sort(cgroups, stale_last);
	index_truncate(cgroups, kept, release_series);
}

static void print_family(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s.\n# TYPE %s %s\n", name, help, name, type);
}

static void print_labels(FILE *out, const char *name, int device, const char *cgroup)
{
	fprintf(out, "%s{device=\"accel%d\"", name, device);
	if (cgroup) {
		fputs(",cgroup=\"", out);
		for (; *cgroup; cgroup++)
			fprintf(out, "%s%c", strchr("\\\"", *cgroup) ? "\\" : "", *cgroup);
		fputc('"', out);
	}
	fputs("} ", out);
}

/* Prometheus wants base units, so times are in seconds. */
static bool is_time(const struct npu_metric *metric)
{
	return !strcmp(metric->unit, "ns");
}

static void name_counter(char name[NAME_SIZE], const char *owner, const struct npu_metric *metric)
{
	int stem = strlen(metric->name) - (is_time(metric) ? strlen("_ns") : 0);

	snprintf(name, NAME_SIZE, "npu_%s_%.*s%s_total", owner, stem, metric->name,
		 is_time(metric) ? "_seconds" : "");
}

static void print_count(FILE *out, const struct npu_metric *metric,
			const struct npu_counters *counters)
{
	unsigned long long value = counters->v[metric->counter];

	if (is_time(metric))
		fprintf(out, "%llu.%09llu\n", value / NS_PER_SECOND, value % NS_PER_SECOND);
	else
		fprintf(out, "%llu\n", value);
}

static void print_counter(FILE *out, const struct exporter *exporter,
			  const struct npu_metric *metric)
{
	const struct monitor_device *devices = exporter->monitor.devices;
	const struct series *series;
	char name[NAME_SIZE];

	name_counter(name, "device", metric);
	print_family(out, name, "counter", metric->description);
	for (int i = 0; i < NPU_MAX_DEVICES; i++) {
		if (!devices[i].handle)
			continue;
		print_labels(out, name, i, NULL);
		print_count(out, metric, &devices[i].totals.counters);
	}

	name_counter(name, "cgroup", metric);
	print_family(out, name, "counter", metric->description);
	index_for_each(series, &exporter->cgroups) {
		print_labels(out, name, series->key.major, series->key.text);
		print_count(out, metric, &series->counters);
	}
}

/* The value is that of the latest period, and one that is not defined is left out. */
static void print_gauge(FILE *out, const struct monitor *monitor, const struct npu_metric *metric)
{
	const char *unit = metric->kind == NPU_METRIC_SHARE ? "_ratio" :
			   !strcmp(metric->unit, "bytes/s") ? "_bytes_per_second" :
							      "";
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "npu_device_%s%s", metric->name, unit);
	print_family(out, name, "gauge", metric->description);
	for (int i = 0; i < NPU_MAX_DEVICES; i++) {
		double value = npu_metric_value(metric, &monitor->devices[i].period);

		if (!monitor->devices[i].handle || isnan(value))
			continue;
		print_labels(out, name, i, NULL);
		fprintf(out, "%.9g\n", value);
	}
}

static void print_health(FILE *out, const struct monitor *monitor)
{
	static const char *const families[][3] = {
		{ "npu_device_resets_total", "counter", "Recoveries from a hang" },
		{ "npu_device_active_requests", "gauge", "Requests that have not yet retired" },
		{ "npu_device_up", "gauge", "1 unless the device has failed for good" },
	};

	for (size_t family = 0; family < ARRAY_SIZE(families); family++) {
		print_family(out, families[family][0], families[family][1], families[family][2]);
		for (int i = 0; i < NPU_MAX_DEVICES; i++) {
			const struct monitor_device *device = &monitor->devices[i];
			const uint64_t values[] = { device->totals.resets, device->info.nr_active,
						    device->info.state != DRM_NPU_STATE_FAILED };

			if (!device->handle)
				continue;
			print_labels(out, families[family][0], i, NULL);
			fprintf(out, "%" PRIu64 "\n", values[family]);
		}
	}
	print_family(out, "npu_exporter_lost_requests_total", "counter",
		     "Requests that aged out of the log unread, and are in no cgroup's series");
	fprintf(out, "npu_exporter_lost_requests_total %" PRIu64 "\n", monitor->lost);
	print_family(
		out, "npu_exporter_sees_all_users", "gauge",
		"0 if the cgroups' series have only one user's requests, for want of CAP_PERFMON");
	fprintf(out, "npu_exporter_sees_all_users %d\n", monitor->sees_all);
}

static int write_file(struct exporter *exporter, const char *path)
{
	const struct npu_metric *metric;
	char *text = NULL;
	size_t size = 0;
	FILE *out = cli_nonnull(open_memstream(&text, &size));
	int err;

	drop_stale_series(&exporter->cgroups);
	for (size_t i = 0; (metric = npu_metric_at(NULL, i)); i++) {
		if (metric->kind == NPU_METRIC_COUNTER)
			print_counter(out, exporter, metric);
		else
			print_gauge(out, &exporter->monitor, metric);
	}
	print_health(out, &exporter->monitor);
	if (fclose(out))
		cli_nonnull(NULL);
	err = npu_file_write(path, text, size);
	free(text);
	return err;
}

static int wait_until(struct monitor *monitor, uint64_t due_ns)
{
	struct pollfd log = { .fd = monitor_fd(monitor), .events = POLLIN };
	int err = 0;

	while (!err && !cli_interrupted() && npu_now_ns() < due_ns) {
		if (poll(&log, 1, monitor_timeout_ms(due_ns)) > 0)
			err = monitor_drain(monitor);
	}
	return err;
}

static int export(struct exporter *exporter, const char *path, uint64_t period_ns, uint64_t count)
{
	struct monitor *monitor = &exporter->monitor;
	uint64_t due_ns = npu_now_ns();
	int err = monitor_update(monitor), reported = 0;

	if (err)
		return cli_lib_error();
	if (!monitor->nr_devices)
		return cli_error("%s", monitor->open_message);
	if (!monitor->sees_all)
		cli_warn(
			"the cgroups' series have only your own requests; run as root or grant CAP_PERFMON for all users'");
	err = write_file(exporter, path);

	for (uint64_t done = 0; !err && !cli_interrupted() && (!count || done < count); done++) {
		if (monitor->open_error && monitor->open_error != reported)
			cli_warn("%s", monitor->open_message);
		reported = monitor->open_error;
		due_ns = monitor_next_due(due_ns, period_ns);
		err = wait_until(monitor, due_ns);
		err = err ?: monitor_update(monitor);
		err = err ?: write_file(exporter, path);
	}
	return err ? cli_lib_error() : 0;
}

int prometheus_run(const char *path, int device, uint64_t period_ns, uint64_t count)
{
	struct exporter *exporter = cli_calloc(1, sizeof(*exporter));
	int status;

	exporter->monitor.only = device;
	exporter->monitor.count_request = count_request;
	exporter->monitor.context = exporter;
	cli_catch_interrupts();
	status = export(exporter, path, period_ns, count);
	monitor_close(&exporter->monitor);
	index_free(&exporter->cgroups, release_series);
	free(exporter);
	return status;
}
