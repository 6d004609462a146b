// SPDX-License-Identifier: MIT
/* A frame of npu top as lines of text, CSV and JSON. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "text.h"
#include "top.h"

/* What the columns of numbers and the gaps take. The command, model and cgroup share the rest. */
#define FIXED_WIDTH	58
#define GROUP_WIDTH	63 /* the same for a tenant, whose name has the rest */
#define MIN_NAME_WIDTH	7
#define MAX_COMM_WIDTH	15
#define MAX_MODEL_WIDTH 24

/* What 80 columns leave for the name of a device. */
#define DEVICE_WIDTH 17

static const char *format_number(char buf[TEXT_NUMBER_SIZE], double value, int decimals,
				 const char *unit)
{
	if (isnan(value))
		return "-";
	snprintf(buf, TEXT_NUMBER_SIZE, "%.*f%s", decimals, value, unit);
	return buf;
}

#define NUMBER(value, decimals, unit) \
	format_number((char[TEXT_NUMBER_SIZE]){}, value, decimals, unit)
#define PERCENT(share) NUMBER(100 * (share), 1, "%")

static const char *format_bytes(char buf[TEXT_NUMBER_SIZE], double bytes)
{
	return isnan(bytes) ? "-" : text_format_bytes(buf, bytes);
}

#define BYTES(bytes) format_bytes((char[TEXT_NUMBER_SIZE]){}, bytes)

/* The state says more of our own devices, and the driver of others. */
static char *name_device(const struct top_device *device)
{
	bool is_accel = !device->source || device_is_accel(device->source);
	char *detail = text_escape(device->view.known ? npu_state_name(device->view.info.state) :
							device->key.text);
	char *name = cli_asprintf("%s%-2" PRIu64 " %s", is_accel ? "accel" : "dev",
				  device->key.major, detail);

	free(detail);
	text_fit(name, DEVICE_WIDTH);
	return name;
}

char *top_device_line(const struct top_device *device)
{
	static const char format[] = "%-*s %6s %6s %10s %5s %11s %9s %4s %4s";
	const struct drm_npu_source *source;
	char *name, *line;

	if (!device)
		return cli_asprintf(format, DEVICE_WIDTH, "DEVICE", "UTIL", "REQ/s", "DRAM/s",
				    "TOPS", "BUSY-DRAM/s", "BUSY-TOPS", "ERRS", "RSTS");
	source = device->source;
	name = name_device(device);
	line = cli_asprintf(
		format, DEVICE_WIDTH, name, PERCENT(device->utilization),
		NUMBER(top_device_metric(device, "request_rate"), 0, ""),
		BYTES(top_device_metric(device, "elapsed_dram_bandwidth")),
		NUMBER(top_device_metric(device, "elapsed_tops"), 2, ""),
		BYTES(top_device_metric(device, "dram_bandwidth")),
		NUMBER(top_device_metric(device, "tops"), 2, ""),
		NUMBER(source ? (double)source->totals.counters.v[NPU_COUNTER_ERRORS] : NAN, 0, ""),
		NUMBER(source && device_is_ours(source) ? (double)source->totals.resets : NAN, 0,
		       ""));
	free(name);
	return line;
}

/* A copy of @name, for free(), that takes @width columns, or up to that many if it is the last. */
static char *fit(const char *name, size_t width, bool last)
{
	char *escaped = text_escape(name && *name ? name : "-"), *padded;

	text_fit(escaped, width);
	padded = cli_asprintf("%s%*s", escaped,
			      last ? 0 : (int)(width - MIN(width, text_width(escaped))), "");
	free(escaped);
	return padded;
}

/* A path that is too long keeps its last name, and then loses systemd's suffix. */
static char *fit_cgroup(const char *path, size_t width)
{
	const char *slash = path ? strrchr(path, '/') : NULL;
	char *name, *dot, *fitted;

	if (!slash || strlen(path) <= width)
		return fit(path, width, true);
	name = cli_nonnull(strdup(slash + 1));
	dot = strrchr(name, '.');
	if (dot && strlen(name) > width &&
	    (!strcmp(dot, ".service") || !strcmp(dot, ".scope") || !strcmp(dot, ".slice")))
		*dot = '\0';
	fitted = fit(name, width, true);
	free(name);
	return fitted;
}

static const char *format_ns(char buf[TEXT_NUMBER_SIZE], double ns)
{
	return isnan(ns) ? "-" : text_format_ns(buf, ns);
}

#define NS(ns) format_ns((char[TEXT_NUMBER_SIZE]){}, ns)

static char *format_numbers(const struct top_row *row)
{
	double rate = row ? top_request_rate(row) : 0;

	if (!row)
		return cli_asprintf("DEV  SHARE REQ/s   QUEUE     P99    MEMORY");
	return cli_asprintf("%3" PRIu64 " %6s %5s %7s %7s %9s", row->key.major, PERCENT(row->share),
			    NUMBER(rate, rate < 99.95, ""), NS(top_mean_queue_ns(row)),
			    NS(top_p99_ns(row)), row->has_memory ? TEXT_BYTES(row->memory) : "-");
}

static double max_percent(const struct top_row *row)
{
	return row->limit.cap ? cap_percent(row->limit.cap) : NAN;
}

static char *name_tenant(const struct top_row *row, size_t width)
{
	if (row->kind == TOP_CGROUP)
		return fit_cgroup(row->cgroup, width);
	return fit(row->has_uid ? text_user_name(row->uid) : row->comm, width, true);
}

static char *tenant_line(const struct top_row *row, enum top_view view, size_t width)
{
	static const char format[] = "%5s %s %6s %6s %s";
	char *numbers = format_numbers(row), *name, *line;

	if (!row) {
		line = cli_asprintf(format, "PROCS", numbers, "WEIGHT", "MAX",
				    view == TOP_OF_CGROUPS ? "CGROUP" : "USER");
		free(numbers);
		return line;
	}
	name = name_tenant(row, MAX(width, GROUP_WIDTH + MIN_NAME_WIDTH) - GROUP_WIDTH);
	line = cli_asprintf(format, NUMBER(row->nr_processes ?: NAN, 0, ""), numbers,
			    NUMBER(row->limit.weight ?: NAN, 0, ""),
			    NUMBER(max_percent(row), 1, "%"), name);
	free(numbers);
	free(name);
	return line;
}

static char *process_line(const struct top_row *row, size_t width)
{
	size_t room = MAX(width, FIXED_WIDTH + 3 * MIN_NAME_WIDTH) - FIXED_WIDTH;
	size_t comm_width = MIN(room / 3, MAX_COMM_WIDTH),
	       model_width = MIN((room - comm_width) / 2, MAX_MODEL_WIDTH);
	char *comm = fit(row ? row->comm : "COMMAND", comm_width, false);
	char *model = fit(row ? row->model : "MODEL", model_width, false);
	char *cgroup = fit_cgroup(row ? row->cgroup : "CGROUP", room - comm_width - model_width);
	char *numbers = format_numbers(row);
	const char *pid = row ? NUMBER(row->key.minor ? (double)row->key.minor : NAN, 0, "") :
				"PID";
	char *line = cli_asprintf("%7s %s %s %-4.4s %s %s", pid, comm, numbers,
				  row ? row->priority ?: "-" : "PRIO", model, cgroup);

	free(comm);
	free(model);
	free(cgroup);
	free(numbers);
	return line;
}

char *top_row_line(const struct top_row *row, enum top_view view, size_t width)
{
	return view == TOP_OF_PROCESSES ? process_line(row, width) : tenant_line(row, view, width);
}

static void put_line(char *line)
{
	puts(line);
	free(line);
}

void top_print_text(const struct top *top)
{
	size_t width = text_terminal_width(), count;
	const struct top_row *rows = top_shown(top, &count);
	const struct top_device *device;
	char time[WALL_TIME_SIZE];

	printf("npu top - %s\n", wall_local_time(time, top->time_ns, false));
	put_line(top_device_line(NULL));
	index_for_each(device, &top->devices)
		put_line(top_device_line(device));
	put_line(top_row_line(NULL, top->view, width));
	for (size_t i = 0; i < count; i++)
		put_line(top_row_line(&rows[i], top->view, width));
}

#define ROW_COLUMNS                                                                             \
	{ "kind", NULL, COLUMN_WORD }, { "device", NULL, COLUMN_ID },                           \
		{ "driver", NULL, COLUMN_WORD }, { "pid", NULL, COLUMN_ID },                    \
		{ "comm", NULL, COLUMN_NAME }, { "state", NULL, COLUMN_WORD },                  \
		{ "share", NULL, COLUMN_SHARE }, { "held_ns", NULL, COLUMN_NS },                \
		{ "request_rate", NULL, COLUMN_REAL }, { "mean_queue_ns", NULL, COLUMN_REAL },  \
		{ "memory_bytes", NULL, COLUMN_BYTES }, { "priority", NULL, COLUMN_WORD },      \
		{ "cgroup", NULL, COLUMN_NAME }, { "model", NULL, COLUMN_NAME },                \
		TABLE_COUNTER_COLUMNS{ "uid", NULL, COLUMN_ID }, { "user", NULL, COLUMN_NAME }, \
		{ "latency_p99_ns", NULL, COLUMN_REAL }, { "weight", NULL, COLUMN_ID },         \
	{                                                                                       \
		"max_percent", NULL, COLUMN_REAL                                                \
	}

static void add_row(struct table *table, const struct top_row *row, const char *kind)
{
	static const char *const kinds[] = { [TOP_PROCESS] = "process",
					     [TOP_CGROUP] = "cgroup",
					     [TOP_USER] = "user",
					     [TOP_UNFINISHED] = "in_flight",
					     [TOP_OTHERS] = "others" };
	uint64_t mask = row->device->source ? row->device->source->counter_mask : 0;

	table_string(table, kind ?: kinds[row->kind]);
	table_u64(table, row->key.major);
	table_string(table, row->device->key.text);
	table_known(table, row->key.minor, row->key.minor);
	table_string(table, row->kind == TOP_PROCESS && *row->comm ? row->comm : NULL);
	table_string(table, row->state);
	table_double(table, row->share);
	table_known(table, !isnan(row->share), row->held_ns);
	table_double(table, top_request_rate(row));
	table_double(table, top_mean_queue_ns(row));
	table_known(table, row->has_memory, row->memory);
	table_string(table, row->priority);
	table_string(table, row->cgroup);
	table_string(table, *row->model ? row->model : NULL);
	if (row->kind > TOP_USER)
		mask &= row->kind == TOP_OTHERS ? NPU_COUNTER_BIT(NPU_COUNTER_REQUESTS) : 0;
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		table_known(table, mask & NPU_COUNTER_BIT(i), row->counters.v[i]);
	table_known(table, row->has_uid, row->uid);
	table_string(table, row->has_uid ? text_user_name(row->uid) : NULL);
	table_double(table,
		     kind ? top_device_metric(row->device, "latency_p99_ns") : top_p99_ns(row));
	table_known(table, row->limit.weight, row->limit.weight);
	table_double(table, max_percent(row));
}

static const char *state_of(const struct top_device *device)
{
	return device->view.known ? npu_state_name(device->view.info.state) : NULL;
}

static void print_json_device(const struct top_device *device, struct printer *printer)
{
	const struct drm_npu_source *source = device->source;
	const struct npu_metric *metric;

	json_begin_object(printer, NULL);
	json_put_u64(printer, "device", device->key.major);
	json_put_string(printer, "driver", device->key.text);
	json_put_u64(printer, "period_ns", device->period_ns);
	if (source) {
		json_put_string(printer, "state", state_of(device));
		json_put_known(printer, "resets", device_is_ours(source), source->totals.resets);
		json_put_string(printer, "time_kind", npu_time_kind_name(source->time_kind));
		json_put_u64(printer, "unrecorded_jobs", device->period->lost_requests);
		for (size_t i = 0; (metric = npu_metric_at(NULL, i)); i++) {
			if (metric->kind != NPU_METRIC_COUNTER)
				json_put_double(printer, metric->name,
						npu_metric_value(metric, device->period));
		}
		json_put_counters(printer, "total", &device->period->counters,
				  source->counter_mask);
	} else {
		json_put_double(printer, "utilization", device->utilization);
	}
	json_end_object(printer);
}

static void print_json_rows(struct printer *printer, const char *key, const struct top_row *rows,
			    size_t count)
{
	static const struct column columns[] = { ROW_COLUMNS };
	struct table *table = table_begin(FORMAT_JSON, printer, key, columns, ARRAY_SIZE(columns));

	for (size_t i = 0; i < count; i++)
		add_row(table, &rows[i], NULL);
	table_end(table);
}

void top_print_json(const struct top *top, struct printer *printer)
{
	const struct top_device *device;
	char time[WALL_TIME_SIZE];

	json_put_string(printer, "time", wall_utc_time(time, top->time_ns));
	json_begin_array(printer, "devices");
	index_for_each(device, &top->devices)
		print_json_device(device, printer);
	json_end_array(printer);

	print_json_rows(printer, "processes", top->rows, top->nr_rows);
	if (top->view != TOP_OF_PROCESSES)
		print_json_rows(printer, top->view == TOP_OF_CGROUPS ? "cgroups" : "users",
				top->groups, top->nr_groups);

	json_put_u64(printer, "lost", top->lost);
	json_begin_array(printer, "notes");
	for (size_t i = 0; i < top->nr_notes; i++)
		json_put_string(printer, NULL, top->notes[i]);
	json_end_array(printer);
}

struct table *top_begin_csv(struct printer *printer)
{
	static const struct column columns[] = { { "time", NULL, COLUMN_WORD }, ROW_COLUMNS };
	struct table *table = table_begin(FORMAT_CSV, printer, NULL, columns, ARRAY_SIZE(columns));

	table_stream(table);
	return table;
}

static struct top_row row_of_device(const struct top_device *device)
{
	struct top_row row = { .key.major = device->key.major,
			       .device = device,
			       .share = device->utilization };

	if (device->source) {
		row.state = state_of(device);
		row.counters = device->period->counters;
		row.held_ns = row.counters.v[NPU_COUNTER_BUSY_NS];
	} else if (!isnan(row.share)) {
		row.held_ns = row.share * device->period_ns;
	}
	return row;
}

void top_print_csv(const struct top *top, struct table *table)
{
	const struct top_device *device;
	char time[WALL_TIME_SIZE];
	size_t count;
	const struct top_row *rows = top_shown(top, &count);

	wall_utc_time(time, top->time_ns);
	index_for_each(device, &top->devices) {
		struct top_row row = row_of_device(device);

		table_string(table, time);
		add_row(table, &row, "device");
	}
	for (size_t i = 0; i < count; i++) {
		table_string(table, time);
		add_row(table, &rows[i], NULL);
	}
}
