// SPDX-License-Identifier: MIT
/* npu requests: what the profile log holds. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include <npu/cgroup.h>

#include "device_choice.h"
#include "request_row.h"

enum {
	KEY_DEVICE = CLI_KEY_FIRST,
	KEY_CGROUP,
};

struct requests_args {
	uint32_t pid;
	char *cgroup;  /* by path, since it may have been removed */
	int device;    /* or NPU_DEVICE_ANY */
	uint64_t last; /* 0 for all */
	bool all_columns;
	enum format format;
};

/* The newest @limit requests, in a ring that grows up to that size. */
struct newest {
	struct drm_npu_request_record **ring;
	uint64_t limit;
	uint64_t capacity;
	uint64_t count; /* of all that were offered */
};

static void add_row(struct table *table, const struct drm_npu_request_record *record)
{
	request_row_add(table, record);
	table_counters(table, &record->result.counters, record->counter_mask);
}

static void keep_newest(struct newest *newest, const struct drm_npu_record *record)
{
	uint64_t place = newest->count % newest->limit;

	if (place == newest->capacity) {
		newest->capacity = MIN(2 * newest->capacity + 16, newest->limit);
		newest->ring = (struct drm_npu_request_record **)cli_nonnull(reallocarray(
			(void *)newest->ring, newest->capacity, sizeof(*newest->ring)));
	}
	if (newest->count++ >= newest->limit)
		free(newest->ring[place]);
	newest->ring[place] = memcpy(cli_calloc(record->size, 1), record, record->size);
}

static void print_newest(struct table *table, struct newest *newest)
{
	for (uint64_t i = newest->count - MIN(newest->count, newest->limit); i < newest->count;
	     i++) {
		add_row(table, newest->ring[i % newest->limit]);
		free(newest->ring[i % newest->limit]);
	}
	free((void *)newest->ring);
}

static int add_rows(struct table *table, struct npu_log *log, const struct requests_args *args)
{
	struct newest newest = { .limit = args->last };
	const struct drm_npu_record *record;
	bool any = false;
	int ret;

	while ((ret = npu_log_next(log, &record)) > 0) {
		const struct drm_npu_request_record *request = (const void *)record;

		if (record->type != DRM_NPU_RECORD_REQUEST ||
		    !device_matches(args->device, request->device) ||
		    (args->cgroup &&
		     !npu_cgroup_contains(args->cgroup, npu_record_text(record, &request->cgroup))))
			continue;
		any = true;
		if (args->last)
			keep_newest(&newest, record);
		else
			add_row(table, request);
	}
	print_newest(table, &newest);
	if (!ret && !any && args->cgroup && npu_cgroup_id(args->cgroup, &(uint64_t){ 0 }))
		cli_warn("%s", npu_last_error());
	return ret;
}

/* BUSY would repeat RUN, unless some device shares its time among the jobs in flight. */
static struct column *choose_columns(int device)
{
	struct column *columns = cli_calloc(nr_request_columns, sizeof(*columns));
	struct drm_npu_source *sources;
	int count = npu_sources(0, &sources, sizeof(*sources));

	memcpy(columns, request_columns, nr_request_columns * sizeof(*columns));
	for (int i = 0; i < count; i++) {
		if (sources[i].time_kind == DRM_NPU_TIME_OCCUPANCY &&
		    device_matches(device, sources[i].index))
			columns[nr_request_columns - NPU_NR_COUNTERS + NPU_COUNTER_BUSY_NS] =
				(struct column){ "busy_ns", "BUSY", COLUMN_NS };
	}
	free(sources);
	return columns;
}

static int list(const struct requests_args *args, struct npu_log *log)
{
	struct drm_npu_reader_status status = {};
	struct printer printer = { .out = stdout };
	struct column *columns = choose_columns(args->device);
	struct table *table;
	int err;

	if (args->format == FORMAT_JSON)
		json_begin_object(&printer, NULL);
	table = table_begin(args->format, &printer, "requests", columns, nr_request_columns);
	if (args->all_columns)
		table_show_all(table);
	err = add_rows(table, log, args);
	table_end_with_hint(table);
	free(columns);
	if (!err)
		err = npu_log_status(log, &status);
	if (args->format == FORMAT_JSON) {
		json_put_u64(&printer, "lost", status.lost_requests);
		json_end_object(&printer);
	}
	if (err)
		return cli_lib_error();

	if (status.lost_requests && (!args->last || status.requests < args->last))
		cli_warn("%llu requests aged out of the log while it was read",
			 status.lost_requests);
	if (!status.requests && !(status.flags & DRM_NPU_READER_SEES_ALL))
		cli_warn(
			"none of your requests is in the log; seeing other users' needs CAP_PERFMON");
	return 0;
}

static void set_cgroup(struct requests_args *args, const char *name)
{
	free(args->cgroup);
	if (npu_cgroup_path(name, &args->cgroup))
		cli_nonnull(NULL);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct requests_args *args = state->input;

	if (key == 'p')
		args->pid = cli_parse_u64(state, "--pid", arg, 1, INT32_MAX);
	else if (key == KEY_CGROUP)
		set_cgroup(args, arg);
	else if (key == KEY_DEVICE)
		args->device = cli_parse_device(state, arg);
	else if (key == 'n')
		args->last = cli_parse_u64(state, "--last", arg, 1, UINT64_MAX);
	else if (key == 'a')
		args->all_columns = true;
	else if (key == CLI_KEY_FORMAT)
		args->format = cli_parse_format(state, arg);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp_option options[] = {
	{ "pid", 'p', "PID", 0, "Only this process, which may have exited", 0 },
	{ "cgroup", KEY_CGROUP, "PATH", 0,
	  "Only this cgroup and those below it, which may have gone", 0 },
	{ "device", KEY_DEVICE, "N", 0, "Only this device, by its number in npu info", 0 },
	{ "last", 'n', "N", 0, "Only the newest N", 0 },
	CLI_ALL_OPTION,
	CLI_FORMAT_OPTION,
	{},
};

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.doc = "List the requests in the profile log, of all devices, in the order in which they ended. "
	       "Without CAP_PERFMON these are your own, from your PID namespace and below.\v"
	       "Examples:\n"
	       "  npu requests --last 10\n"
	       "  npu requests --pid 4711 --format csv > requests.csv\n"
	       "  npu requests --format json | jq '.requests | max_by(.queue_ns).id'",
};

static int cmd_requests(int argc, char **argv)
{
	NPU_OPTS(npu_log_opts, opts, .flags = DRM_NPU_LOG_FROM_OLDEST | DRM_NPU_LOG_STOPPED);
	struct requests_args args = { .device = NPU_DEVICE_ANY };
	struct npu_log *log;
	int status;

	cli_parse(&argp, argc, argv, &args);
	opts.pid = args.pid;
	opts.devices = device_filter(args.device);
	cli_note_cgroups();
	status = npu_log_open(NULL, &opts, &log) ? cli_lib_error() : list(&args, log);
	npu_log_close(log);
	free(args.cgroup);
	return status;
}

COMMAND(requests, COMMAND_PROFILE, cmd_requests, "List the recent requests of all processes");
