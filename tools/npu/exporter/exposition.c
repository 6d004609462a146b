// SPDX-License-Identifier: MIT
/* The devices' totals, and the cgroups' accounts and limits, in Prometheus's text format. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "cli.h"
#include "device.h"
#include "exporter.h"
#include "limits_view.h"
#include "text.h"

#define NS_PER_SECOND 1000000000ULL
#define NAME_SIZE     96
#define OTHER_CGROUPS "(other)"

/* The accounts of all users that have the same labels, which are the key. */
struct series {
	struct key key;
	uint64_t counter_mask;
	uint64_t created_ns;
	uint64_t nr_active;
	struct drm_npu_account sums;
};

struct page {
	FILE *out;
	const struct exporter *exporter;
	struct index series;
	struct index limits;
	bool sees_all;
};

#define for_each_source(source, nth, page, monitor)                                           \
	for (size_t nth = 0; ((source) = npu_monitor_source((page)->exporter->monitor, nth)); \
	     (nth)++)                                                                         \
		if (device_is_chosen((page)->exporter->device, (source)->index))

static void print_label(FILE *out, const char *before, const char *value)
{
	if (!value)
		return;
	fprintf(out, "%s=\"", before);
	for (; *value; value++)
		fprintf(out, "%s%c", strchr("\\\"", *value) ? "\\" : "", *value);
	fputc('"', out);
}

/* For free(). @device may be NULL. */
static char *cgroup_labels(const char *device, const char *cgroup)
{
	char *escaped = text_escape(cgroup), *labels;
	struct cgroup_names names = cgroup_names_of(escaped);
	size_t size;
	FILE *out = cli_nonnull(open_memstream(&labels, &size));

	print_label(out, "device", device);
	print_label(out, device ? ",cgroup" : "cgroup", escaped);
	print_label(out, ",unit", names.unit);
	print_label(out, ",container", names.container);
	print_label(out, ",pod", names.pod);
	if (fclose(out))
		cli_nonnull(NULL);
	cgroup_names_free(&names);
	free(escaped);
	return labels;
}

static void add_account(void *context, const struct drm_npu_account_record *account,
			const char *cgroup)
{
	struct page *page = context;
	struct series *series;
	char *labels;
	bool added;

	if (!device_is_chosen(page->exporter->device, account->device))
		return;
	labels = cgroup_labels(basename(account->node), *cgroup ? cgroup : OTHER_CGROUPS);
	series = cli_nonnull(
		index_get(&page->series, (struct key){ .text = labels }, sizeof(*series), &added));
	free(labels);
	if (added || account->created_ns < series->created_ns)
		series->created_ns = account->created_ns;
	series->counter_mask |= account->counter_mask;
	series->nr_active += account->nr_active;
	npu_account_add(&series->sums, &account->sums);
}

static void print_family(const struct page *page, const char *name, const char *type,
			 const char *help)
{
	fprintf(page->out, "# HELP %s %s.\n# TYPE %s %s\n", name, help, name, type);
}

/* Prometheus wants base units, so times are in seconds. */
static bool is_time(const struct npu_metric *metric)
{
	return !strcmp(metric->unit, "ns");
}

static void name_metric(char name[NAME_SIZE], const char *owner, const struct npu_metric *metric)
{
	int stem = strlen(metric->name) - (is_time(metric) ? strlen("_ns") : 0);
	const char *unit = is_time(metric)		    ? "_seconds" :
			   metric->kind == NPU_METRIC_SHARE ? "_ratio" :
			   !strcmp(metric->unit, "bytes/s") ? "_bytes_per_second" :
							      "";

	snprintf(name, NAME_SIZE, "npu_%s_%.*s%s%s", owner, stem, metric->name, unit,
		 metric->kind == NPU_METRIC_COUNTER ? "_total" : "");
}

static void print_count(const struct page *page, unsigned long long value, bool in_ns)
{
	if (in_ns)
		fprintf(page->out, " %llu.%09llu\n", value / NS_PER_SECOND, value % NS_PER_SECOND);
	else
		fprintf(page->out, " %llu\n", value);
}

static void print_counter(const struct page *page, const struct npu_metric *metric)
{
	const struct drm_npu_source *source;
	const struct series *series;
	char name[NAME_SIZE];

	name_metric(name, "device", metric);
	print_family(page, name, "counter", metric->description);
	for_each_source(source, i, page, current) {
		if (!npu_has_counter(source->counter_mask, metric->counter))
			continue;
		fprintf(page->out, "%s{device=\"%s\"}", name, device_label(source));
		print_count(page, source->totals.counters.v[metric->counter], is_time(metric));
	}

	name_metric(name, "cgroup", metric);
	print_family(page, name, "counter", metric->description);
	index_for_each(series, &page->series) {
		if (!npu_has_counter(series->counter_mask, metric->counter))
			continue;
		fprintf(page->out, "%s{%s}", name, series->key.text);
		print_count(page, series->sums.counters.v[metric->counter], is_time(metric));
	}
}

static void print_histogram(const struct page *page, const char *name, const char *labels,
			    const __u64 *buckets, uint64_t sum_ns)
{
	static char limits[DRM_NPU_NR_BUCKETS][TEXT_NUMBER_SIZE] = {
		[DRM_NPU_NR_BUCKETS - 1] = "+Inf",
	};
	uint64_t count = 0;

	for (int i = 0; i < DRM_NPU_NR_BUCKETS; i++) {
		if (!*limits[i])
			snprintf(limits[i], sizeof(*limits), "%g",
				 (double)drm_npu_bucket_limit_ns(i) / NS_PER_SECOND);
		count += buckets[i];
		fprintf(page->out, "%s_bucket{%s,le=\"%s\"} %" PRIu64 "\n", name, labels, limits[i],
			count);
	}
	fprintf(page->out, "%s_sum{%s}", name, labels);
	print_count(page, sum_ns, true);
	fprintf(page->out, "%s_count{%s} %" PRIu64 "\n", name, labels, count);
}

static void print_histograms(const struct page *page)
{
	static const char latency[] = "npu_cgroup_request_latency_seconds",
			  queue[] = "npu_cgroup_request_queue_seconds";
	const struct series *series;

	print_family(page, latency, "histogram", "Time from a request's submission to its end");
	index_for_each(series, &page->series)
		print_histogram(page, latency, series->key.text, series->sums.latencies,
				series->sums.latency_ns);
	print_family(page, queue, "histogram",
		     "Time from a request's submission to its first start");
	index_for_each(series, &page->series)
		print_histogram(page, queue, series->key.text, series->sums.queue_times,
				series->sums.counters.v[NPU_COUNTER_QUEUE_NS]);
}

/* A value that is not defined has no series. */
static void print_value(const struct page *page, const char *name,
			const struct drm_npu_source *source, double value)
{
	if (!isnan(value))
		fprintf(page->out, "%s{device=\"%s\"} %.15g\n", name, device_label(source), value);
}

/* The value is that of the latest period. */
static void print_gauge(const struct page *page, const struct npu_metric *metric)
{
	const struct drm_npu_source *source;
	char name[NAME_SIZE];

	name_metric(name, "device", metric);
	print_family(page, name, "gauge", metric->description);
	for_each_source(source, i, page, periodic) {
		double value = npu_metric_value(metric,
						npu_monitor_period(page->exporter->periodic, i));

		print_value(page, name, source, is_time(metric) ? value / NS_PER_SECOND : value);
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

/* Gives the sum over the devices. */
static double print_health(const struct page *page, const char *name, const char *type,
			   const char *help, double (*value_of)(const struct drm_npu_source *))
{
	const struct drm_npu_source *source;
	double sum = 0;

	print_family(page, name, type, help);
	for_each_source(source, i, page, current) {
		double value = value_of(source);

		print_value(page, name, source, value);
		sum += value;
	}
	return sum;
}

static void print_own(const struct page *page, const char *name, const char *type, const char *help,
		      double value)
{
	print_family(page, name, type, help);
	fprintf(page->out, "%s %.15g\n", name, value);
}

static void print_counters(const struct page *page)
{
	const struct npu_metric *metric;
	double unrecorded;

	for (size_t i = 0; (metric = npu_metric_at(NULL, i)); i++) {
		if (metric->kind == NPU_METRIC_COUNTER)
			print_counter(page, metric);
	}
	print_histograms(page);
	print_health(page, "npu_device_resets_total", "counter", "Recoveries from a hang",
		     resets_of);
	unrecorded =
		print_health(page, "npu_device_unrecorded_jobs_total", "counter",
			     "Jobs that are in no other series, for want of memory to note them",
			     unrecorded_of);
	print_own(page, "npu_exporter_lost_requests_total", "counter",
		  "Requests that are in no cgroup's series", unrecorded);
	print_own(page, "npu_exporter_failed_writes_total", "counter",
		  "Times that the file could not be renewed",
		  (double)page->exporter->failed_writes);
	print_own(page, "npu_exporter_sees_all_users", "gauge",
		  "0 if the cgroups' series have only one user's requests, for want of CAP_PERFMON",
		  page->sees_all);
}

static double weight_of(const struct drm_npu_limit *limit)
{
	return limit->weight;
}

static double max_of(const struct drm_npu_limit *limit)
{
	return cap_percent(limit->cap) / 100;
}

static void print_limits(const struct page *page, const char *name, const char *help,
			 double (*value_of)(const struct drm_npu_limit *))
{
	const struct cgroup_limit *limit;

	print_family(page, name, "gauge", help);
	index_for_each(limit, &page->limits) {
		char *labels = cgroup_labels(NULL, limit->key.text);

		if (!isnan(value_of(&limit->limit)))
			fprintf(page->out, "%s{%s} %g\n", name, labels, value_of(&limit->limit));
		free(labels);
	}
}

static void print_gauges(const struct page *page)
{
	const struct drm_npu_source *source;
	const struct npu_metric *metric;
	const struct series *series;

	for (size_t i = 0; (metric = npu_metric_at(NULL, i)); i++) {
		if (metric->kind != NPU_METRIC_COUNTER)
			print_gauge(page, metric);
	}
	print_health(page, "npu_device_active_requests", "gauge",
		     "Requests that have not yet retired", active_of);
	print_health(page, "npu_device_up", "gauge",
		     "1 unless the device is known to have failed for good", up_of);
	print_family(page, "npu_device_info", "gauge",
		     "A device's driver, and what its busy time measures");
	for_each_source(source, i, page, current) {
		fprintf(page->out,
			"npu_device_info{device=\"%s\",driver=\"%s\",time_kind=\"%s\"} 1\n",
			device_label(source), source->driver,
			npu_time_kind_name(source->time_kind) ?: "unknown");
	}
	print_family(page, "npu_cgroup_active_requests", "gauge",
		     "Requests that have not yet retired");
	index_for_each(series, &page->series)
		fprintf(page->out, "npu_cgroup_active_requests{%s} %" PRIu64 "\n", series->key.text,
			series->nr_active);
	print_limits(page, "npu_cgroup_weight", "The weight of a cgroup that has a limit",
		     weight_of);
	print_limits(page, "npu_cgroup_max_ratio", "The most that a cgroup may have of each device",
		     max_of);
}

static void print_page(struct page *page, struct exposition *exposition)
{
	struct series *series;

	index_sort(&page->series, NULL);
	index_for_each(series, &page->series) {
		if (series->created_ns > exposition->known_ns)
			series->sums = (struct drm_npu_account){};
		/* One that began while the accounts were being listed has been seen too. */
		exposition->time_ns = MAX(exposition->time_ns, series->created_ns);
	}
	page->out = cli_nonnull(open_memstream(&exposition->text, &exposition->size));
	print_counters(page);
	if (!exposition->counters_only)
		print_gauges(page);
	if (fclose(page->out))
		cli_nonnull(NULL);
}

int exposition_make(struct exposition *exposition, struct exporter *exporter)
{
	struct page page = { .exporter = exporter };
	int flags, err;

	exposition->time_ns = npu_now_ns();
	flags = npu_accounts(add_account, &page);
	page.sees_all = flags & DRM_NPU_LISTING_SEES_ALL;
	err = MIN(flags, 0) ?: limits_read(&page.limits) ?: npu_monitor_update(exporter->current);
	if (!err)
		print_page(&page, exposition);
	index_free(&page.series, NULL);
	index_free(&page.limits, NULL);
	return err;
}
