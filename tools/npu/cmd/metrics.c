// SPDX-License-Identifier: MIT
/* npu metrics: list the metrics, or stream them. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include <npu/metrics.h>

#include "clock.h"
#include "device.h"
#include "exporter.h"
#include "table.h"
#include "text.h"

#define NS_PER_SECOND 1000000000ULL
#define MAX_METRICS   64
#define COUNTER_WIDTH 14
#define WIDE_MARK     "-- WHILE BUSY --"

enum {
	KEY_CGROUP = CLI_KEY_FIRST,
	KEY_MODEL,
	KEY_PROMETHEUS,
	KEY_LISTEN,
};

struct metrics_args {
	struct npu_collector_opts opts;
	const struct npu_metric *metrics[MAX_METRICS];
	size_t nr_metrics;
	bool list;
	const char *prometheus;
	const char *listen;
	int device;
	uint64_t count; /* 0 for no end */
	enum format format;
};

struct stream {
	char label[DRM_NPU_NAME_SIZE];
	struct npu_collector *collector; /* NULL once it has ended */
	struct npu_sample total;
};

struct streams {
	const struct metrics_args *args;
	struct stream of[NPU_MAX_DEVICES];
	int count;
	int pidfd;
	bool process_exited;
	struct table *table; /* for CSV and JSON */
};

/* Derived metrics have short headings, so that all of them fit in 80 columns. */
static const struct heading {
	const char *metric;
	const char *text;
	int width;
	bool while_busy;
} headings[] = {
	{ "utilization", "UTIL", 6 },
	{ "mac_utilization", "MAC%", 6 },
	{ "tops", "TOPS", 5, true },
	{ "dram_bandwidth", "DRAM/s", 10, true },
	{ "ops_per_byte", "OPS/B", 5 },
	{ "stall_share", "STALL", 6 },
	{ "request_rate", "REQ/s", 6 },
	{ "elapsed_tops", "TOPS", 5 },
	{ "elapsed_dram_bandwidth", "DRAM/s", 10 },
	{ "latency_p50_ns", "P50", 7 },
	{ "latency_p99_ns", "P99", 7 },
	{ "queue_p50_ns", "Q.P50", 7 },
	{ "queue_p99_ns", "Q.P99", 7 },
};

static void choose_metric(struct metrics_args *args, const struct npu_metric *metric)
{
	for (size_t i = 0; i < args->nr_metrics; i++) {
		if (args->metrics[i] == metric)
			return;
	}
	if (args->nr_metrics < MAX_METRICS)
		args->metrics[args->nr_metrics++] = metric;
}

static void choose_group(struct metrics_args *args, const struct npu_metric_group *group)
{
	const struct npu_metric *metric;

	for (size_t i = 0; (metric = npu_metric_at(group, i)); i++)
		choose_metric(args, metric);
}

static void list_devices(const struct metrics_args *args, struct printer *printer)
{
	static const struct column columns[] = {
		{ "device", "DEVICE", COLUMN_ID },
		{ "path", "PATH", COLUMN_WORD },
		{ "driver", "DRIVER", COLUMN_WORD },
	};
	struct drm_npu_source *sources;
	int count = npu_sources(0, &sources, sizeof(*sources));
	struct table *table;

	if (count < 0)
		cli_warn("%s", npu_last_error());
	table = table_begin(args->format, printer, "devices", columns, ARRAY_SIZE(columns));
	for (int i = 0; i < count; i++) {
		char *path = device_path(&sources[i]);

		table_u64(table, sources[i].index);
		table_string(table, path);
		table_string(table, sources[i].driver);
		free(path);
	}
	free(sources);
	table_end(table);
}

static void list_engines(const struct metrics_args *args, struct printer *printer)
{
	static const struct column columns[] = {
		{ "name", "ENGINE", COLUMN_WORD, COLUMN_KEY },
		{ "metric", "METRIC", COLUMN_WORD },
		{ "description", "DESCRIPTION", COLUMN_WORD },
	};
	struct table *table = table_begin(args->format, printer, "engines", columns,
					  ARRAY_SIZE(columns));
	const struct npu_engine_info *engine;

	for (size_t i = 0; (engine = npu_engine_at(i)); i++) {
		table_string(table, engine->name);
		table_string(table, engine->cycles->name);
		table_string(table, engine->description);
	}
	table_end(table);
}

static void list_groups(const struct metrics_args *args, struct printer *printer)
{
	static const struct column columns[] = {
		{ "name", "GROUP", COLUMN_WORD, COLUMN_KEY },
		{ "description", "DESCRIPTION", COLUMN_WORD },
	};
	struct table *table = table_begin(args->format, printer, "groups", columns,
					  ARRAY_SIZE(columns));
	const struct npu_metric_group *group;

	for (size_t i = 0; (group = npu_metric_group_at(i)); i++) {
		table_string(table, group->name);
		table_string(table, group->description);
	}
	table_end(table);
}

static void list_metrics(const struct metrics_args *args, struct printer *printer)
{
	static const struct column columns[] = {
		{ "name", "METRIC", COLUMN_WORD, COLUMN_KEY },
		{ "group", "GROUP", COLUMN_WORD },
		{ "kind", "KIND", COLUMN_WORD },
		{ "unit", "UNIT", COLUMN_WORD },
		{ "description", "DESCRIPTION", COLUMN_WORD },
	};
	struct table *table = table_begin(args->format, printer, "metrics", columns,
					  ARRAY_SIZE(columns));

	for (size_t i = 0; i < args->nr_metrics; i++) {
		const struct npu_metric *metric = args->metrics[i];

		table_string(table, metric->name);
		table_string(table, metric->group->name);
		table_string(table, npu_metric_kind_name(metric->kind));
		table_string(table, metric->unit);
		table_string(table, metric->description);
	}
	table_end(table);
}

static int list(const struct metrics_args *args)
{
	static void (*const parts[])(const struct metrics_args *,
				     struct printer *) = { list_devices, list_engines,
							   list_groups };
	struct printer printer = { .out = stdout };

	if (args->format == FORMAT_JSON)
		json_begin_object(&printer, NULL);
	for (size_t i = 0; args->format != FORMAT_CSV && i < ARRAY_SIZE(parts); i++) {
		parts[i](args, &printer);
		if (args->format == FORMAT_TEXT)
			putchar('\n');
	}
	list_metrics(args, &printer);
	if (args->format == FORMAT_JSON)
		json_end_object(&printer);
	return 0;
}

static struct heading heading_of(const struct npu_metric *metric)
{
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++) {
		if (!strcmp(headings[i].metric, metric->name))
			return headings[i];
	}
	return (struct heading){ .text = metric->name,
				 .width = MAX(strlen(metric->name), COUNTER_WIDTH) };
}

static const char *format_value(char buf[TEXT_NUMBER_SIZE], const struct npu_metric *metric,
				const struct npu_sample *sample)
{
	double value = npu_metric_value(metric, sample);

	if (isnan(value))
		return "-";
	if (!strncmp(metric->unit, "bytes", strlen("bytes")))
		return text_format_bytes(buf, value);
	if (!strcmp(metric->unit, "ns"))
		return text_format_ns(buf, value);
	if (metric->kind == NPU_METRIC_COUNTER)
		return text_format_count(buf, sample->counters.v[metric->counter]);
	if (metric->kind == NPU_METRIC_SHARE)
		snprintf(buf, TEXT_NUMBER_SIZE, "%.1f%%", 100 * value);
	else
		snprintf(buf, TEXT_NUMBER_SIZE, "%.*f", value < 10 ? 3 : value < 1000, value);
	return buf;
}

static bool shows_milliseconds(const struct metrics_args *args)
{
	return args->opts.period_ns % NS_PER_SECOND;
}

static int time_width(const struct metrics_args *args)
{
	return (int)strlen(shows_milliseconds(args) ? "12:34:56.789" : "12:34:56");
}

/* A line above the headings, which marks the rates that are not over elapsed time. */
static void print_busy_heading(const struct metrics_args *args)
{
	int gap = time_width(args) + (int)strlen(" DEV"), marked = 0;
	bool any = false;

	for (size_t i = 0; i <= args->nr_metrics; i++) {
		struct heading heading = i < args->nr_metrics ? heading_of(args->metrics[i]) :
								(struct heading){};

		if (heading.while_busy) {
			marked += 1 + heading.width;
			continue;
		}
		if (marked) {
			printf("%*s", gap + marked,
			       marked > (int)strlen(WIDE_MARK) ? WIDE_MARK : "BUSY");
			gap = marked = 0;
			any = true;
		}
		gap += 1 + heading.width;
	}
	if (any)
		putchar('\n');
}

/* Without @sample, the headings. */
static void print_text_row(const struct metrics_args *args, const char *time,
			   const struct npu_sample *sample)
{
	char buf[TEXT_NUMBER_SIZE] = "DEV";

	if (sample)
		snprintf(buf, sizeof(buf), "%d", sample->device);
	printf("%-*s %3s", time_width(args), time, buf);
	for (size_t i = 0; i < args->nr_metrics; i++) {
		struct heading heading = heading_of(args->metrics[i]);

		printf(" %*s", heading.width,
		       sample ? format_value(buf, args->metrics[i], sample) : heading.text);
	}
	if (sample && sample->missed_periods)
		printf("  missed %" PRIu64 " periods", sample->missed_periods);
	if (sample && sample->merged_samples)
		printf("  overflow: %" PRIu64 " samples merged", sample->merged_samples);
	if (sample && sample->lost_requests)
		printf("  lost %" PRIu64 " requests", sample->lost_requests);
	putchar('\n');
	fflush(stdout);
}

static const struct column sample_columns[] = {
	{ "time", NULL, COLUMN_WORD },
	{ "device", NULL, COLUMN_ID },
	{ "start_ns", NULL, COLUMN_ID },
	{ "end_ns", NULL, COLUMN_ID },
	{ "missed_periods", NULL, COLUMN_COUNT },
	{ "merged_samples", NULL, COLUMN_COUNT },
	{ "lost_requests", NULL, COLUMN_COUNT },
};

/* Percentiles do not add up, so the total has the collector's, which reach up to the present. */
static void add_to_total(struct stream *stream, const struct npu_sample *sample)
{
	struct npu_sample *total = &stream->total, all;

	npu_sample_add(total, sample);
	if (npu_collector_summary(stream->collector, &all))
		return;
	total->latency_p50_ns = all.latency_p50_ns;
	total->latency_p99_ns = all.latency_p99_ns;
	total->queue_p50_ns = all.queue_p50_ns;
	total->queue_p99_ns = all.queue_p99_ns;
}

static void print_sample(struct streams *streams, struct stream *stream,
			 const struct npu_sample *sample)
{
	const struct metrics_args *args = streams->args;
	struct table *table = streams->table;
	char time[WALL_TIME_SIZE];

	if (!table) {
		add_to_total(stream, sample);
		print_text_row(args,
			       wall_local_time(time, sample->end_ns, shows_milliseconds(args)),
			       sample);
		return;
	}
	table_string(table, wall_utc_time(time, sample->end_ns));
	table_u64(table, sample->device);
	table_u64(table, sample->start_ns);
	table_u64(table, sample->end_ns);
	table_u64(table, sample->missed_periods);
	table_u64(table, sample->merged_samples);
	table_u64(table, sample->lost_requests);
	for (size_t i = 0; i < args->nr_metrics; i++) {
		const struct npu_metric *metric = args->metrics[i];

		if (metric->kind == NPU_METRIC_COUNTER)
			table_counter(table, &sample->counters,
				      npu_counter_mask(sample->counter_mask), metric->counter);
		else
			table_double(table, npu_metric_value(metric, sample));
	}
}

static bool should_stop(const struct streams *streams)
{
	return cli_interrupted() || streams->process_exited || ferror(stdout);
}

/* Returns 1, 0 if it is time to stop, or a negative errno. */
static int wait_for_sample(struct streams *streams, struct stream *stream,
			   struct npu_sample *sample)
{
	struct pollfd fds[] = {
		{ .fd = npu_collector_fd(stream->collector), .events = POLLIN },
		{ .fd = streams->pidfd, .events = POLLIN },
	};
	int ret = MIN(fds[0].fd, 0);

	while (!ret && !(ret = npu_collector_read(stream->collector, sample, 1)) &&
	       !should_stop(streams)) {
		if (poll(fds, ARRAY_SIZE(fds), -1) > 0 && fds[1].revents)
			streams->process_exited = true;
	}
	return ret;
}

/* Print a sample of each device. Returns how many devices are left, or a negative errno. */
static int print_period(struct streams *streams)
{
	int left = 0;

	for (struct stream *stream = streams->of; stream < streams->of + streams->count; stream++) {
		struct npu_sample sample = {};
		int ret = stream->collector ? wait_for_sample(streams, stream, &sample) : 0;

		if (ret < 0)
			return ret;
		if (ret)
			print_sample(streams, stream, &sample);
		if (sample.flags & NPU_SAMPLE_REMOVED) {
			cli_warn("%s has been removed", stream->label);
			npu_collector_destroy(stream->collector);
			stream->collector = NULL;
		}
		left += !!stream->collector;
	}
	return left;
}

/* What was counted since the last whole period. */
static int print_rest(struct streams *streams)
{
	int ret = 0;

	for (struct stream *stream = streams->of; !ret && stream < streams->of + streams->count;
	     stream++) {
		struct npu_sample sample;

		if (!stream->collector)
			continue;
		npu_collector_disable(stream->collector);
		while ((ret = npu_collector_read(stream->collector, &sample, 1)) > 0)
			print_sample(streams, stream, &sample);
	}
	return ret;
}

static int print_streams(struct streams *streams)
{
	const struct metrics_args *args = streams->args;
	uint64_t done = 0;
	int ret;

	do
		ret = print_period(streams);
	while (ret > 0 && !should_stop(streams) && ++done != args->count);
	if (ret > 0 && should_stop(streams) && print_rest(streams))
		ret = -EIO;
	if (ret < 0)
		return cli_lib_error();

	for (int i = 0; !streams->table && args->count != 1 && i < streams->count; i++)
		print_text_row(args, "total", &streams->of[i].total);
	return ret ? 0 : cli_error("no device is left to watch");
}

static int add_stream(struct streams *streams, const struct drm_npu_source *source)
{
	struct npu_collector_opts opts = streams->args->opts;
	struct stream *stream = &streams->of[streams->count];
	int err;

	opts.devices = device_mask((int)source->index);
	if (!opts.devices)
		return cli_error(
			"cannot stream %s: the limit is device 63; choose one with --device",
			device_label(source));
	snprintf(stream->label, sizeof(stream->label), "%s", device_label(source));
	err = npu_collector_create(&opts, &stream->collector);
	if (err == -EACCES && opts.cgroup) {
		opts.own_only = true;
		err = npu_collector_create(&opts, &stream->collector);
		if (!err && !streams->count)
			cli_warn(
				"only your own requests in the cgroup count; run as root or grant CAP_PERFMON for all users'");
	}
	if (err)
		return cli_lib_error();
	streams->count++;
	return 0;
}

static int open_streams(struct streams *streams)
{
	const struct metrics_args *args = streams->args;
	const struct npu_collector_opts opts = args->opts;
	struct drm_npu_source *sources;
	int count = npu_sources(0, &sources, sizeof(*sources)), status = 0;

	for (int i = 0; i < count && !status; i++) {
		if (device_is_chosen(args->device, sources[i].index))
			status = add_stream(streams, &sources[i]);
	}
	free(sources);
	if (status || !streams->count)
		return status ?: device_fail_none(args->device, MIN(count, 0));
	for (int i = 0; i < streams->count; i++) {
		if (npu_collector_enable(streams->of[i].collector))
			return cli_lib_error();
	}
	if (opts.cgroup)
		cli_note_cgroups();
	if (opts.pid) {
		streams->pidfd = pidfd_open(opts.pid, 0);
		streams->process_exited = streams->pidfd < 0 && errno == ESRCH;
	}
	return 0;
}

static int stream(const struct metrics_args *args)
{
	struct column columns[ARRAY_SIZE(sample_columns) + MAX_METRICS] = {};
	struct streams *streams = cli_calloc(1, sizeof(*streams));
	struct printer printer = { .out = stdout, .one_line = true };
	size_t nr_columns = ARRAY_SIZE(sample_columns);
	int status;

	memcpy(columns, sample_columns, sizeof(sample_columns));
	for (size_t i = 0; i < args->nr_metrics; i++)
		columns[nr_columns++] = (struct column){ args->metrics[i]->name, NULL,
							 COLUMN_COUNT };
	streams->args = args;
	streams->pidfd = -1;
	cli_catch_interrupts();

	status = open_streams(streams);
	if (!status && args->format == FORMAT_TEXT) {
		print_busy_heading(args);
		print_text_row(args, "TIME", NULL);
		status = print_streams(streams);
	} else if (!status) {
		streams->table = table_begin(args->format, &printer, NULL, columns, nr_columns);
		table_stream(streams->table);
		status = print_streams(streams);
		table_end(streams->table);
	}

	for (int i = 0; i < streams->count; i++)
		npu_collector_destroy(streams->of[i].collector);
	if (streams->pidfd >= 0)
		close(streams->pidfd);
	free(streams);
	return status;
}

static void parse_names(struct argp_state *state, char *names, bool are_groups)
{
	while (names) {
		const char *name = strsep(&names, ",");
		const struct npu_metric_group *group = are_groups ? npu_metric_group_find(name) :
								    NULL;
		const struct npu_metric *metric = are_groups ? NULL : npu_metric_find(name);

		if (group || (are_groups && !strcmp(name, "all")))
			choose_group(state->input, group);
		else if (metric)
			choose_metric(state->input, metric);
		else
			cli_usage_error(state, "%s", npu_last_error());
	}
}

static void check_args(struct argp_state *state, const struct metrics_args *args)
{
	const struct npu_collector_opts *opts = &args->opts;
	const char *why;

	if (opts->period_ns < NPU_MIN_PERIOD_NS || opts->period_ns > NPU_MAX_PERIOD_NS)
		cli_usage_error(state, "--period must be from 1ms to 24h");
	if (opts->pid && opts->cgroup)
		cli_usage_error(state, "choose one of --pid and --cgroup");
	if ((args->prometheus || args->listen) &&
	    (args->list || args->nr_metrics || opts->pid || opts->cgroup || opts->model ||
	     args->format != FORMAT_TEXT))
		cli_usage_error(
			state,
			"--prometheus and --listen give every metric of every cgroup, and go only with --period, --count and --device");
	if (args->listen && (why = listener_parse(args->listen, &(struct sockaddr_storage){})))
		cli_usage_error(state, "--listen takes [ADDRESS:]PORT, not \"%s\": %s",
				args->listen, why);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct metrics_args *args = state->input;

	switch (key) {
	case 'l':
		args->list = true;
		break;
	case 'g':
	case 'm':
		parse_names(state, arg, key == 'g');
		break;
	case 'i':
		args->opts.period_ns = cli_parse_duration(state, "--period", arg);
		break;
	case 'n':
		args->count = cli_parse_u64(state, "--count", arg, 1, UINT64_MAX);
		break;
	case 'd':
		args->device = cli_parse_device(state, arg);
		break;
	case 'p':
		args->opts.pid = cli_parse_u64(state, "--pid", arg, 1, INT32_MAX);
		args->opts.scope = NPU_SCOPE_FAMILY;
		break;
	case KEY_CGROUP:
		args->opts.cgroup = arg;
		args->opts.scope = NPU_SCOPE_CGROUP;
		break;
	case KEY_MODEL:
		args->opts.model = arg;
		break;
	case KEY_PROMETHEUS:
		args->prometheus = arg;
		break;
	case KEY_LISTEN:
		args->listen = arg;
		break;
	case CLI_KEY_FORMAT:
		args->format = cli_parse_format(state, arg);
		break;
	case ARGP_KEY_END:
		check_args(state, args);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp_option options[] = {
	{ "list", 'l', NULL, 0, "List the devices, engines, groups and metrics", 0 },
	{ "group", 'g', "G[,G...]", 0,
	  "These groups: compute, memory, scheduling, derived, latency or all", 0 },
	{ "metric", 'm', "M[,M...]", 0, "These metrics", 0 },
	{ "period", 'i', "T", 0, "The time that a sample covers (default 1s)", 0 },
	{ "count", 'n', "N", 0, "Stop after N periods", 0 },
	{ "device", 'd', "N", 0, "Only device N, as \"npu info\" numbers them", 0 },
	{ "pid", 'p', "PID", 0, "Only this process and its descendants, until it exits", 0 },
	{ "cgroup", KEY_CGROUP, "PATH", 0, "Only this cgroup and those below it", 0 },
	{ "model", KEY_MODEL, "NAME", 0, "Only requests of this model", 0 },
	{ "prometheus", KEY_PROMETHEUS, "FILE", 0,
	  "Print nothing, and keep FILE up to date for node_exporter", 0 },
	{ "listen", KEY_LISTEN, "[ADDRESS:]PORT", 0,
	  "Print nothing, and serve /metrics to Prometheus, on 127.0.0.1 unless ADDRESS is given",
	  0 },
	CLI_FORMAT_OPTION,
	{},
};

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.doc = "Print a line of metrics for each device and period, until Ctrl-C. A metric that a device "
	       "lacks is left blank. Text has the derived "
	       "metrics and the latency unless others are chosen; CSV and JSON lines have all. Looking into other users' "
	       "work with --pid, --cgroup or --model needs CAP_PERFMON.\v"
	       "Examples:\n"
	       "  npu metrics --list\n"
	       "  npu metrics --group memory --period 100ms --count 20\n"
	       "  npu metrics --cgroup system.slice/camera.service --format json\n"
	       "  npu metrics --listen 9847\n"
	       "  npu metrics --period 15s --prometheus /var/lib/node_exporter/npu.prom",
};

/* Text has the latency too, as far as the terminal has room. */
static void choose_default(struct metrics_args *args)
{
	size_t width = time_width(args) + strlen(" DEV");

	if (args->list || args->format != FORMAT_TEXT) {
		choose_group(args, NULL);
		return;
	}
	choose_group(args, npu_metric_group_find("derived"));
	for (size_t i = 0; i < args->nr_metrics; i++)
		width += 1 + heading_of(args->metrics[i]).width;
	if (width + 2 * strlen(" 1.23 ms") <= text_terminal_width())
		choose_metric(args, npu_metric_find("latency_p50_ns"));
	if (width + strlen(" 1.23 ms") <= text_terminal_width())
		choose_metric(args, npu_metric_find("latency_p99_ns"));
}

static int cmd_metrics(int argc, char **argv)
{
	struct metrics_args args = {
		.opts = { .size = sizeof(args.opts),
			  .type = NPU_COLLECT_PERIODS,
			  .scope = NPU_SCOPE_SYSTEM,
			  .period_ns = NS_PER_SECOND },
		.device = NPU_DEVICE_ANY,
	};

	cli_parse(&argp, argc, argv, &args);
	if (args.prometheus || args.listen)
		return exporter_run(&(struct exporter_opts){ args.prometheus, args.listen,
							     args.device, args.opts.period_ns,
							     args.count });
	if (!args.nr_metrics)
		choose_default(&args);
	return args.list ? list(&args) : stream(&args);
}

COMMAND(metrics, COMMAND_MONITOR, cmd_metrics,
	"List or stream metrics, or export them to Prometheus");
