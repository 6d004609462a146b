// SPDX-License-Identifier: MIT
/* npu info: the devices, whatever drives them, and their clients. */
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "device.h"
#include "fdinfo.h"
#include "table.h"
#include "text.h"

struct info_args {
	int device;
	bool clients_only;
	enum format format;
};

/**
 * struct device_report - All that is known of a device.
 * @source: From the profiler if @followed. Otherwise it has what sysfs tells, at most one counter.
 * @followed: It reports to the profiler.
 * @view: From the npu driver. Where that is not known, the clients come from fdinfo.
 */
struct device_report {
	struct drm_npu_source source;
	bool followed;
	struct driver_view view;
};

struct reports {
	struct device_report of[NPU_MAX_DEVICES];
	int count;
	struct fdinfo_scan scan;
};

#define for_each_report(report, reports)                           \
	for (const struct device_report *(report) = (reports)->of; \
	     (report) < (reports)->of + (reports)->count; (report)++)

#define STATE_COLUMNS                                                                        \
	{ "device", NULL, COLUMN_ID }, { "path", NULL, COLUMN_WORD },                        \
		{ "state", NULL, COLUMN_WORD }, { "version", NULL, COLUMN_WORD },            \
		{ "isa_version", NULL, COLUMN_ID }, { "tops", NULL, COLUMN_REAL },           \
		{ "active_requests", NULL, COLUMN_COUNT }, { "resets", NULL, COLUMN_COUNT }, \
		TABLE_TARGET_COLUMNS

#define SOURCE_COLUMNS                                                                 \
	{ "driver", NULL, COLUMN_WORD }, { "name", NULL, COLUMN_WORD },                \
		{ "followed", NULL, COLUMN_WORD }, { "time_kind", NULL, COLUMN_WORD }, \
		{ "unrecorded_jobs", NULL, COLUMN_COUNT },

/* @DRIVER and @FDINFO give a column a heading or none, by where a text table's clients are from. */
#define CLIENT_COLUMNS(DRIVER, FDINFO)                                                   \
	{ "device", NULL, COLUMN_ID }, { "client_id", "CLIENT", COLUMN_ID, COLUMN_KEY }, \
		{ "pid", "PID", COLUMN_ID }, { "comm", "COMMAND", COLUMN_NAME },         \
		{ "state", DRIVER("STATE"), COLUMN_WORD },                               \
		{ "total_requests", DRIVER("REQUESTS"), COLUMN_COUNT },                  \
		{ "active_requests", DRIVER("ACTIVE"), COLUMN_COUNT },                   \
		{ "bytes_allocated", DRIVER("ALLOCATED"), COLUMN_BYTES },                \
		{ "bytes_freed", DRIVER("FREED"), COLUMN_BYTES },                        \
	{                                                                                \
		"memory_bytes", FDINFO("MEMORY"), COLUMN_BYTES                           \
	}
#define SHOWN(heading)	  heading
#define HIDDEN(heading)	  NULL
#define NR_DRIVER_COLUMNS 5

static const struct column driver_client_columns[] = { CLIENT_COLUMNS(SHOWN, HIDDEN) };
static const struct column fdinfo_client_columns[] = { CLIENT_COLUMNS(HIDDEN, SHOWN) };

static void add_unfollowed(struct reports *reports, uint32_t index)
{
	struct drm_npu_source *source = &reports->of[reports->count].source;
	struct sysfs_device sysfs;

	if (!sysfs_device_read(&sysfs, index))
		return;
	reports->count++;
	source->index = index;
	memcpy(source->name, sysfs.name, sizeof(source->name));
	memcpy(source->driver, sysfs.driver, sizeof(source->driver));
	snprintf(source->node, sizeof(source->node), "accel/accel%u", index);
	source->counter_mask = sysfs.has_busy_ns ? NPU_COUNTER_BIT(NPU_COUNTER_BUSY_NS) : 0;
	source->totals.counters.v[NPU_COUNTER_BUSY_NS] = sysfs.busy_ns;
}

static void add_followed(struct reports *reports, const struct drm_npu_source *source)
{
	struct device_report *report = &reports->of[reports->count++];

	report->source = *source;
	report->followed = true;
	driver_view_read(&report->view, source);
	fdinfo_add_source(&reports->scan, source);
}

/* Gives the exit status. */
static int gather(struct reports *reports, int chosen)
{
	struct drm_npu_source *sources;
	int count = npu_sources(0, &sources, sizeof(*sources)), next = 0;
	char *unfollowed_note = device_explain_unfollowed(MIN(count, 0));
	bool in_sysfs[NPU_MAX_DEVICES], all_followed = true, needs_fdinfo = false;

	sysfs_find_others(in_sysfs);
	for (uint32_t index = 0; index < NPU_MAX_DEVICES; index++) {
		bool followed = next < count && sources[next].index == index;

		if (device_is_chosen(chosen, index) && followed)
			add_followed(reports, &sources[next]);
		else if (device_is_chosen(chosen, index) && in_sysfs[index])
			add_unfollowed(reports, index);
		next += followed;
	}
	for_each_report(report, reports)
	{
		all_followed &= report->followed;
		needs_fdinfo |= !report->view.known;
	}
	if (needs_fdinfo && fdinfo_update(&reports->scan))
		cli_warn("cannot list the processes in %s, so some clients are missing",
			 reports->scan.proc);
	index_sort(&reports->scan.clients, NULL);
	if (!all_followed)
		cli_warn("%s", unfollowed_note);
	free(unfollowed_note);
	free(sources);
	return reports->count ? 0 : device_fail_none(chosen, MIN(count, 0));
}

static double tops_of(const struct device_report *report)
{
	return report->view.known ? (double)report->view.info.ops_per_second / 1e12 : NAN;
}

static void add_state(struct table *table, const struct device_report *report)
{
	const struct drm_npu_source *source = &report->source;
	char *path = device_path(source), version[32];

	snprintf(version, sizeof(version), "%u.%u", source->hw_version >> 16,
		 source->hw_version & 0xffff);
	table_u64(table, source->index);
	table_string(table, path);
	table_string(table, report->view.known ? npu_state_name(report->view.info.state) : NULL);
	table_string(table, source->hw_version ? version : NULL);
	table_known(table, source->isa_version, source->isa_version);
	table_double(table, tops_of(report));
	table_known(table, report->followed, source->nr_active);
	table_known(table, device_is_ours(source), source->totals.resets);
	table_target(table, &source->target);
	free(path);
}

static void add_source(struct table *table, const struct device_report *report)
{
	const struct drm_npu_source *source = &report->source;

	table_string(table, source->driver);
	table_string(table, source->name);
	table_bool(table, report->followed);
	table_string(table, report->followed ? npu_time_kind_name(source->time_kind) : NULL);
	table_known(table, report->followed, source->nr_unrecorded);
}

static void add_driver_client(struct table *table, uint32_t device,
			      const struct drm_npu_client *client)
{
	table_u64(table, device);
	table_u64(table, client->client_id);
	table_u64(table, client->pid);
	table_string(table, client->comm);
	table_string(table, npu_client_state_name(client->state));
	table_u64(table, client->total_requests);
	table_u64(table, client->active_requests);
	table_u64(table, client->bytes_allocated);
	table_u64(table, client->bytes_freed);
	table_u64(table, client->bytes_allocated - client->bytes_freed);
}

static void add_fdinfo_client(struct table *table, const struct fdinfo_scan *scan,
			      const struct fdinfo_client *client)
{
	char *comm = fdinfo_process_line(scan, client->pid, "comm", "");

	table_u64(table, client->key.major);
	table_known(table, !(client->key.minor & FDINFO_NO_CLIENT_ID), client->key.minor);
	table_u64(table, client->pid);
	table_string(table, comm);
	for (int i = 0; i < NR_DRIVER_COLUMNS; i++)
		table_none(table);
	table_known(table, client->has_memory, client->memory);
	free(comm);
}

/* Returns how many there are. With a NULL @table it only counts them. */
static int add_clients(struct table *table, const struct reports *reports,
		       const struct device_report *report)
{
	const struct fdinfo_client *client;
	int count = report->view.nr_clients;

	for (int i = 0; table && i < count; i++)
		add_driver_client(table, report->source.index, &report->view.clients[i]);
	index_for_each(client, &reports->scan.clients) {
		if (report->view.known || client->key.major != report->source.index)
			continue;
		if (table)
			add_fdinfo_client(table, &reports->scan, client);
		count++;
	}
	return count;
}

/* Those of the device @only, or of all if that is NULL. */
static void print_clients(enum format format, struct printer *printer,
			  const struct reports *reports, const struct device_report *only)
{
	struct table *table = table_begin(format, printer, "clients",
					  only && !only->view.known ? fdinfo_client_columns :
								      driver_client_columns,
					  ARRAY_SIZE(driver_client_columns));

	for_each_report(report, reports)
	{
		if (!only || report == only)
			add_clients(table, reports, report);
	}
	table_end(table);
}

static void print_counter_names(uint64_t mask)
{
	char names[NPU_NR_COUNTERS * 24] = "";
	size_t used = 0;

	for (int i = 0; i < NPU_NR_COUNTERS && used < sizeof(names); i++) {
		if (mask & NPU_COUNTER_BIT(i))
			used += snprintf(names + used, sizeof(names) - used, "%s%s",
					 used ? ", " : "", npu_counter_name(i));
	}
	text_print_fact(stdout, "Counters", "%s",
			mask == NPU_ALL_COUNTER_MASK ? "all, down to layers and tasks" : names);
}

static void print_hardware(const struct device_report *report)
{
	const struct drm_npu_source *source = &report->source;
	char *target;

	if (source->isa_version)
		text_print_fact(stdout, "Version", "%u.%u, instruction set %u",
				source->hw_version >> 16, source->hw_version & 0xffff,
				source->isa_version);
	else if (source->hw_version)
		text_print_fact(stdout, "Version", "%u.%u", source->hw_version >> 16,
				source->hw_version & 0xffff);
	if (report->view.known)
		text_print_fact(stdout, "Peak", "%g TOPS", tops_of(report));
	if (!source->target.clock_mhz)
		return;
	target = text_describe_target(&source->target);
	text_print_fact(stdout, "Target", "%s", target);
	free(target);
}

static void print_facts(const struct device_report *report)
{
	const struct drm_npu_source *source = &report->source;
	const __u64 *v = source->totals.counters.v;
	char resets[TEXT_NUMBER_SIZE + sizeof(" resets, ")] = "";

	text_print_fact(stdout, "Driver", "%s, on %s", source->driver, source->name);
	if (!report->followed) {
		if (source->counter_mask)
			text_print_fact(stdout, "Totals", "busy for %s, according to sysfs",
					TEXT_NS(v[NPU_COUNTER_BUSY_NS]));
		return;
	}

	text_print_fact(stdout, "State", "%s%s%u active requests",
			report->view.known ? npu_state_name(report->view.info.state) : "",
			report->view.known ? ", " : "", source->nr_active);
	print_hardware(report);
	print_counter_names(source->counter_mask);
	text_print_fact(stdout, "Time", "%s: %s",
			npu_time_kind_name(source->time_kind) ?: "unknown",
			npu_time_kind_description(source->time_kind) ?: "upgrade npu");
	if (device_is_ours(source))
		snprintf(resets, sizeof(resets), "%s resets, ", TEXT_COUNT(source->totals.resets));
	text_print_fact(stdout, "Totals", "%s requests, %s errors, %sbusy for %s",
			TEXT_COUNT(v[NPU_COUNTER_REQUESTS]), TEXT_COUNT(v[NPU_COUNTER_ERRORS]),
			resets, TEXT_NS(v[NPU_COUNTER_BUSY_NS]));
	if (source->nr_unrecorded)
		text_print_fact(stdout, "Missed",
				"%s jobs are in no count, for want of memory to note them",
				TEXT_COUNT(source->nr_unrecorded));
}

static void print_text(const struct info_args *args, struct printer *printer,
		       const struct reports *reports)
{
	for_each_report(report, reports)
	{
		const struct drm_npu_source *source = &report->source;
		char *path = device_path(source);

		printf("%s", report > reports->of ? "\n" : "");
		if (device_is_accel(source))
			text_print_fact(stdout, "Device", "%s", path);
		else
			text_print_fact(stdout, "Device", "%s, as device %u", path ?: source->name,
					source->index);
		free(path);
		if (!args->clients_only)
			print_facts(report);
		if (add_clients(NULL, reports, report))
			print_clients(FORMAT_TEXT, printer, reports, report);
		else
			text_print_fact(stdout, "Clients", "none that you may see");
	}
}

/* The counters keep the places that they have had since the first release. */
static void print_csv(struct printer *printer, const struct reports *reports)
{
	static const struct column columns[] = {
		STATE_COLUMNS TABLE_COUNTER_COLUMNS SOURCE_COLUMNS
	};
	struct table *table = table_begin(FORMAT_CSV, printer, NULL, columns, ARRAY_SIZE(columns));

	for_each_report(report, reports)
	{
		add_state(table, report);
		table_counters(table, &report->source.totals.counters, report->source.counter_mask);
		add_source(table, report);
	}
	table_end(table);
}

static void print_json_devices(struct printer *printer, const struct reports *reports)
{
	static const struct column columns[] = {
		STATE_COLUMNS SOURCE_COLUMNS TABLE_COUNTER_COLUMNS
	};

	json_begin_array(printer, "devices");
	for_each_report(report, reports)
	{
		struct table *table = table_begin_summary(FORMAT_JSON, printer, columns,
							  ARRAY_SIZE(columns));

		add_state(table, report);
		add_source(table, report);
		table_end_summary(table, &report->source.totals.counters,
				  report->source.counter_mask);
		print_clients(FORMAT_JSON, printer, reports, report);
		json_end_object(printer);
	}
	json_end_array(printer);
}

static void print_reports(const struct info_args *args, const struct reports *reports)
{
	struct printer printer = { .out = stdout };

	if (args->format == FORMAT_JSON)
		json_begin_object(&printer, NULL);

	if (args->format == FORMAT_TEXT)
		print_text(args, &printer, reports);
	else if (args->clients_only)
		print_clients(args->format, &printer, reports, NULL);
	else if (args->format == FORMAT_CSV)
		print_csv(&printer, reports);
	else
		print_json_devices(&printer, reports);

	if (args->format == FORMAT_JSON)
		json_end_object(&printer);
}

enum {
	KEY_CLIENTS = CLI_KEY_FIRST
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct info_args *args = state->input;

	if (key == 'd')
		args->device = cli_parse_device(state, arg);
	else if (key == KEY_CLIENTS)
		args->clients_only = true;
	else if (key == CLI_KEY_FORMAT)
		args->format = cli_parse_format(state, arg);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp_option options[] = {
	{ "device", 'd', "N", 0, "Only device N, which for most is /dev/accel/accelN", 0 },
	{ "clients", KEY_CLIENTS, NULL, 0, "Only the clients, which CSV otherwise leaves out", 0 },
	CLI_FORMAT_OPTION,
	{},
};

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.doc = "Show each NPU's driver, counters, kind of time and totals, and the processes that have it open. "
	       "This does not wake a suspended device.\v"
	       "Examples:\n"
	       "  npu info\n"
	       "  npu info --format json | jq '.devices[].tops'\n"
	       "  npu info --clients --format csv",
};

static int cmd_info(int argc, char **argv)
{
	struct info_args args = { .device = NPU_DEVICE_ANY };
	struct reports *reports;
	int status;

	cli_parse(&argp, argc, argv, &args);
	reports = cli_calloc(1, sizeof(*reports));
	reports->scan.proc = "/proc";
	status = gather(reports, args.device);
	if (!status)
		print_reports(&args, reports);
	for (int i = 0; i < reports->count; i++)
		driver_view_free(&reports->of[i].view);
	fdinfo_free(&reports->scan);
	free(reports);
	return status;
}

COMMAND(info, COMMAND_RUN, cmd_info, "Show the devices and their clients");
