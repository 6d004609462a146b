// SPDX-License-Identifier: MIT
/* A file in Prometheus's text format, for node_exporter's textfile collector. */
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <string.h>

#include <npu/cgroup.h>
#include <npu/monitor.h>

#include "cli.h"
#include "clock.h"
#include "device.h"
#include "index.h"
#include "prometheus.h"
#include "text.h"

#define NS_PER_SECOND  1000000000ULL
#define NAME_SIZE      96
#define LOG_LATENCY_MS 1000

/* Containers come and go, so series are bounded, and go some time after their cgroup. */
#define MAX_SERIES    4096
#define OTHER_CGROUPS "(other)"
#define LINGER_NS     (3600 * NS_PER_SECOND)

/* The key is the device and the cgroup as it is printed. */
struct series {
	struct key key;
	char *path; /* NULL for OTHER_CGROUPS */
	uint64_t counter_mask;
	uint64_t active_ns;
	bool stale;
	struct npu_counters counters;
};

/**
 * struct exporter - The state behind the file.
 * @chosen: The device to export, or NPU_DEVICE_ANY for all.
 * @monitor: The devices and the log.
 * @sees_all: Whether the log shows all users' requests.
 * @lost: Requests that aged out of it unread.
 * @labels: Of each device that there has been, since its cgroups' series outlast it.
 * @cgroups: Of &struct series.
 */
struct exporter {
	int chosen;
	struct npu_monitor *monitor;
	bool sees_all;
	uint64_t lost;
	char labels[NPU_MAX_DEVICES][DRM_NPU_NAME_SIZE];
	struct index cgroups;
};

#define for_each_source(source, nth, exporter)                                                   \
	for (size_t nth = 0; ((source) = npu_monitor_source((exporter)->monitor, nth)); (nth)++) \
		if (device_is_chosen((exporter)->chosen, (source)->index))

static void count_request(struct index *cgroups, const struct drm_npu_request_record *record)
{
	const char *cgroup = npu_record_text(&record->header, &record->cgroup);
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
		series->path = cli_nonnull(strdup(cgroup));
	}
	series->counter_mask |= npu_counter_mask(record->counter_mask);
	series->active_ns = record->result.end_ns;
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		series->counters.v[i] += record->result.counters.v[i];
	free(label);
}

static void take_record(void *context, const struct drm_npu_record *record)
{
	const struct drm_npu_request_record *request = (const void *)record;
	struct exporter *exporter = context;

	if (record->type == DRM_NPU_RECORD_LOST)
		exporter->lost += ((const struct drm_npu_lost_record *)record)->requests;
	if (record->type == DRM_NPU_RECORD_REQUEST &&
	    device_is_chosen(exporter->chosen, request->device))
		count_request(&exporter->cgroups, request);
}

static void release_series(void *series)
{
	free(((struct series *)series)->path);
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
		series->stale = series->path && series->active_ns + LINGER_NS < now_ns &&
				npu_cgroup_id(series->path, &(uint64_t){ 0 });
		kept += !series->stale;
	}
	index_sort(cgroups, stale_last);
	index_truncate(cgroups, kept, release_series);
}

static void print_family(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s.\n# TYPE %s %s\n", name, help, name, type);
}

static void print_labels(FILE *out, const struct exporter *exporter, const char *name,
			 uint32_t device, const char *cgroup)
{
	const char *label = exporter->labels[device % NPU_MAX_DEVICES];

	/* A device may have come and gone within one period. */
	if (*label)
		fprintf(out, "%s{device=\"%s\"", name, label);
	else
		fprintf(out, "%s{device=\"%s%u\"", name,
			device < DRM_NPU_FIRST_OTHER_INDEX ? "accel" : "dev", device);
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
	const struct drm_npu_source *source;
	const struct series *series;
	char name[NAME_SIZE];

	name_counter(name, "device", metric);
	print_family(out, name, "counter", metric->description);
	for_each_source(source, i, exporter)
	{
		if (!(source->counter_mask & NPU_COUNTER_BIT(metric->counter)))
			continue;
		print_labels(out, exporter, name, source->index, NULL);
		print_count(out, metric, &source->totals.counters);
	}

	name_counter(name, "cgroup", metric);
	print_family(out, name, "counter", metric->description);
	index_for_each(series, &exporter->cgroups) {
		if (!(series->counter_mask & NPU_COUNTER_BIT(metric->counter)))
			continue;
		print_labels(out, exporter, name, series->key.major, series->key.text);
		print_count(out, metric, &series->counters);
	}
}

/* A value that is not defined has no series. */
static void print_value(FILE *out, const struct exporter *exporter, const char *name,
			const struct drm_npu_source *source, double value)
{
	if (isnan(value))
		return;
	print_labels(out, exporter, name, source->index, NULL);
	fprintf(out, "%.15g\n", value);
}

/* The value is that of the latest period. */
static void print_gauge(FILE *out, const struct exporter *exporter, const struct npu_metric *metric)
{
	const char *unit = metric->kind == NPU_METRIC_SHARE ? "_ratio" :
			   !strcmp(metric->unit, "bytes/s") ? "_bytes_per_second" :
							      "";
	const struct drm_npu_source *source;
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "npu_device_%s%s", metric->name, unit);
	print_family(out, name, "gauge", metric->description);
	for_each_source(source, i, exporter)
	{
		print_value(out, exporter, name, source,
			    npu_metric_value(metric, npu_monitor_period(exporter->monitor, i)));
	}
}

static double resets_of(const struct drm_npu_source *source)
{
	return device_is_ours(source) ? (double)source->totals.resets : NAN;
}

static double active_of(const struct drm_npu_source *source)
{
	return source->nr_active;
}

static double unrecorded_of(const struct drm_npu_source *source)
{
	return (double)source->nr_unrecorded;
}

static double up_of(const struct drm_npu_source *source)
{
	struct driver_view view;
	bool failed;

	driver_view_read(&view, source);
	failed = view.known && view.info.state == DRM_NPU_STATE_FAILED;
	driver_view_free(&view);
	return !failed;
}

static void print_health(FILE *out, const struct exporter *exporter)
{
	static const struct {
		const char *name, *type, *help;
		double (*value)(const struct drm_npu_source *source);
	} families[] = {
		{ "npu_device_resets_total", "counter", "Recoveries from a hang", resets_of },
		{ "npu_device_active_requests", "gauge", "Requests that have not yet retired",
		  active_of },
		{ "npu_device_unrecorded_jobs_total", "counter",
		  "Jobs that are in no other series, for want of memory to note them",
		  unrecorded_of },
		{ "npu_device_up", "gauge", "1 unless the device is known to have failed for good",
		  up_of },
	};
	const struct drm_npu_source *source;

	for (size_t family = 0; family < ARRAY_SIZE(families); family++) {
		const char *name = families[family].name;

		print_family(out, name, families[family].type, families[family].help);
		for_each_source(source, i, exporter)
		{
			print_value(out, exporter, name, source, families[family].value(source));
		}
	}
	print_family(out, "npu_device_info", "gauge",
		     "A device's driver, and what its busy time measures");
	for_each_source(source, i, exporter)
	{
		fprintf(out, "npu_device_info{device=\"%s\",driver=\"%s\",time_kind=\"%s\"} 1\n",
			device_label(source), source->driver,
			npu_time_kind_name(source->time_kind) ?: "unknown");
	}
	print_family(out, "npu_exporter_lost_requests_total", "counter",
		     "Requests that aged out of the log unread, and are in no cgroup's series");
	fprintf(out, "npu_exporter_lost_requests_total %" PRIu64 "\n", exporter->lost);
	print_family(
		out, "npu_exporter_sees_all_users", "gauge",
		"0 if the cgroups' series have only one user's requests, for want of CAP_PERFMON");
	fprintf(out, "npu_exporter_sees_all_users %d\n", exporter->sees_all);
}

static int write_file(struct exporter *exporter, const char *path)
{
	const struct drm_npu_source *source;
	const struct npu_metric *metric;
	char *text = NULL;
	size_t size = 0;
	FILE *out = cli_nonnull(open_memstream(&text, &size));
	int err;

	for_each_source(source, i, exporter)
	{
		snprintf(exporter->labels[source->index % NPU_MAX_DEVICES], DRM_NPU_NAME_SIZE, "%s",
			 device_label(source));
	}
	drop_stale_series(&exporter->cgroups);
	for (size_t i = 0; (metric = npu_metric_at(NULL, i)); i++) {
		if (metric->kind == NPU_METRIC_COUNTER)
			print_counter(out, exporter, metric);
		else
			print_gauge(out, exporter, metric);
	}
	print_health(out, exporter);
	if (fclose(out))
		cli_nonnull(NULL);
	err = npu_file_write(path, text, size);
	free(text);
	return err;
}

static int wait_until(struct npu_monitor *monitor, uint64_t due_ns)
{
	struct pollfd log = { .fd = npu_log_fd(npu_monitor_log(monitor)), .events = POLLIN };
	int err = 0;

	while (!err && !cli_interrupted() && npu_now_ns() < due_ns) {
		if (poll(&log, 1, period_timeout_ms(due_ns)) > 0)
			err = npu_monitor_drain(monitor);
	}
	return err;
}

static bool has_device(const struct exporter *exporter)
{
	const struct drm_npu_source *source;

	for_each_source(source, i, exporter)
	{
		return true;
	}
	return false;
}

static int start(struct exporter *exporter)
{
	NPU_OPTS(npu_log_opts, log, .latency_ms = LOG_LATENCY_MS);
	NPU_OPTS(npu_monitor_opts, opts, .devices = device_mask(exporter->chosen), .log = &log,
		 .record = take_record, .context = exporter);
	struct drm_npu_reader_status status;
	const char *cgroup_note = npu_cgroup_note();

	if (npu_monitor_open(&opts, &exporter->monitor) ||
	    npu_log_status(npu_monitor_log(exporter->monitor), &status))
		return cli_lib_error();
	if (!has_device(exporter))
		return device_fail_none(exporter->chosen, 0);
	exporter->sees_all = status.flags & DRM_NPU_READER_SEES_ALL;
	if (!exporter->sees_all)
		cli_warn(
			"the cgroups' series have only your own requests; run as root or grant CAP_PERFMON for all users'");
	if (cgroup_note)
		cli_warn("%s", cgroup_note);
	return 0;
}

static int export(struct exporter *exporter, const char *path, uint64_t period_ns, uint64_t count)
{
	uint64_t due_ns = npu_now_ns();
	int err = write_file(exporter, path);

	for (uint64_t done = 0; !err && !cli_interrupted() && (!count || done < count); done++) {
		due_ns = period_next_due(due_ns, period_ns);
		err = wait_until(exporter->monitor, due_ns);
		err = err ?: npu_monitor_update(exporter->monitor);
		err = err ?: write_file(exporter, path);
	}
	return err ? cli_lib_error() : 0;
}

int prometheus_run(const char *path, int device, uint64_t period_ns, uint64_t count)
{
	struct exporter *exporter = cli_calloc(1, sizeof(*exporter));
	int status;

	exporter->chosen = device;
	cli_catch_interrupts();
	status = start(exporter) ?: export(exporter, path, period_ns, count);
	npu_monitor_close(exporter->monitor);
	index_free(&exporter->cgroups, release_series);
	free(exporter);
	return status;
}
