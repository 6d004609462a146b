// SPDX-License-Identifier: MIT
/* npu info: the devices and their clients. */
#include <npu/runtime.h>

#include "table.h"
#include "text.h"

struct info_args {
	int device;
	bool clients_only;
	enum format format;
};

struct device_report {
	struct drm_npu_info info;
	struct drm_npu_totals totals;
	struct drm_npu_client *clients;
	int nr_clients;
};

static const struct column device_columns[] = { { "device", NULL, COLUMN_ID, 0 },
						{ "path", NULL, COLUMN_WORD, 0 },
						{ "state", NULL, COLUMN_WORD, 0 },
						{ "version", NULL, COLUMN_WORD, 0 },
						{ "isa_version", NULL, COLUMN_ID, 0 },
						{ "tops", NULL, COLUMN_REAL, 0 },
						{ "active_requests", NULL, COLUMN_COUNT, 0 },
						{ "resets", NULL, COLUMN_COUNT, 0 },
						TABLE_TARGET_COLUMNS TABLE_COUNTER_COLUMNS };

static const struct column client_columns[] = {
	{ "device", NULL, COLUMN_ID, 0 },
	{ "client_id", "CLIENT", COLUMN_ID, COLUMN_KEY },
	{ "pid", "PID", COLUMN_ID, 0 },
	{ "comm", "COMMAND", COLUMN_NAME, 0 },
	{ "state", "STATE", COLUMN_WORD, 0 },
	{ "total_requests", "REQUESTS", COLUMN_COUNT, 0 },
	{ "active_requests", "ACTIVE", COLUMN_COUNT, 0 },
	{ "bytes_allocated", "ALLOCATED", COLUMN_BYTES, 0 },
	{ "bytes_freed", "FREED", COLUMN_BYTES, 0 },
};

/* The client that this command opens is left out. */
static int read_device(int index, struct device_report *report)
{
	struct npu_device *device;
	int ret = npu_device_open(index, NULL, &device);

	if (!ret)
		ret = npu_device_info(device, &report->info, sizeof(report->info));
	if (!ret)
		ret = npu_device_totals(device, &report->totals, sizeof(report->totals));
	if (!ret)
		ret = npu_device_clients(device, &report->clients, sizeof(*report->clients));
	npu_device_close(device);

	for (int i = 0; i < ret; i++) {
		if (report->clients[i].client_id != report->info.client_id)
			report->clients[report->nr_clients++] = report->clients[i];
	}
	return ret < 0 ? cli_lib_error() : 0;
}

static double tops_of(const struct drm_npu_info *info)
{
	return (double)info->ops_per_second / 1e12;
}

static void add_device(struct table *table, const struct device_report *report)
{
	const struct drm_npu_info *info = &report->info;
	char text[32];

	table_u64(table, info->index);
	snprintf(text, sizeof(text), "/dev/accel/accel%u", info->index);
	table_string(table, text);
	table_string(table, npu_state_name(info->state));
	snprintf(text, sizeof(text), "%u.%u", info->hw_version >> 16, info->hw_version & 0xffff);
	table_string(table, text);
	table_u64(table, info->isa_version);
	table_double(table, tops_of(info));
	table_u64(table, info->nr_active);
	table_u64(table, report->totals.resets);
	table_target(table, &info->target);
}

static void print_clients(enum format format, struct printer *printer,
			  const struct device_report *reports, int count)
{
	struct table *table = table_begin(format, printer, "clients", client_columns,
					  ARRAY_SIZE(client_columns));

	for (const struct device_report *report = reports; report < reports + count; report++) {
		for (int i = 0; i < report->nr_clients; i++) {
			const struct drm_npu_client *client = &report->clients[i];

			table_u64(table, report->info.index);
			table_u64(table, client->client_id);
			table_u64(table, client->pid);
			table_string(table, client->comm);
			table_string(table, npu_client_state_name(client->state));
			table_u64(table, client->total_requests);
			table_u64(table, client->active_requests);
			table_u64(table, client->bytes_allocated);
			table_u64(table, client->bytes_freed);
		}
	}
	table_end(table);
}

static void print_facts(const struct device_report *report)
{
	const struct drm_npu_info *info = &report->info;
	const __u64 *v = report->totals.counters.v;
	char *target = text_describe_target(&info->target);

	text_print_fact(stdout, "State", "%s, %u active requests", npu_state_name(info->state),
			info->nr_active);
	text_print_fact(stdout, "Version", "%u.%u, instruction set %u", info->hw_version >> 16,
			info->hw_version & 0xffff, info->isa_version);
	text_print_fact(stdout, "Peak", "%g TOPS", tops_of(info));
	text_print_fact(stdout, "Target", "%s", target);
	text_print_fact(stdout, "Totals", "%s requests, %s errors, %s resets, busy for %s",
			TEXT_COUNT(v[NPU_COUNTER_REQUESTS]), TEXT_COUNT(v[NPU_COUNTER_ERRORS]),
			TEXT_COUNT(report->totals.resets), TEXT_NS(v[NPU_COUNTER_BUSY_NS]));
	free(target);
}

static void print_text(const struct info_args *args, struct printer *printer,
		       const struct device_report *reports, int count)
{
	for (int i = 0; i < count; i++) {
		printf("%s", i ? "\n" : "");
		text_print_fact(stdout, "Device", "/dev/accel/accel%u", reports[i].info.index);
		if (!args->clients_only)
			print_facts(&reports[i]);
		if (reports[i].nr_clients)
			print_clients(FORMAT_TEXT, printer, &reports[i], 1);
		else
			text_print_fact(stdout, "Clients", "none that you may see");
	}
}

static void print_csv(struct printer *printer, const struct device_report *reports, int count)
{
	struct table *table = table_begin(FORMAT_CSV, printer, NULL, device_columns,
					  ARRAY_SIZE(device_columns));

	for (int i = 0; i < count; i++) {
		add_device(table, &reports[i]);
		table_counters(table, &reports[i].totals.counters, NPU_ALL_COUNTER_MASK);
	}
	table_end(table);
}

static void print_json_devices(struct printer *printer, const struct device_report *reports,
			       int count)
{
	json_begin_array(printer, "devices");
	for (int i = 0; i < count; i++) {
		struct table *table = table_begin_summary(FORMAT_JSON, printer, device_columns,
							  ARRAY_SIZE(device_columns));

		add_device(table, &reports[i]);
		table_end_summary(table, &reports[i].totals.counters, NPU_ALL_COUNTER_MASK);
		print_clients(FORMAT_JSON, printer, &reports[i], 1);
		json_end_object(printer);
	}
	json_end_array(printer);
}

static void print_reports(const struct info_args *args, const struct device_report *reports,
			  int count)
{
	struct printer printer = { .out = stdout };

	if (args->format == FORMAT_JSON)
		json_begin_object(&printer, NULL);

	if (args->format == FORMAT_TEXT)
		print_text(args, &printer, reports, count);
	else if (args->clients_only)
		print_clients(args->format, &printer, reports, count);
	else if (args->format == FORMAT_CSV)
		print_csv(&printer, reports, count);
	else
		print_json_devices(&printer, reports, count);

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
	{ "device", 'd', "N", 0, "Only /dev/accel/accelN", 0 },
	{ "clients", KEY_CLIENTS, NULL, 0, "Only the clients, which CSV otherwise leaves out", 0 },
	CLI_FORMAT_OPTION,
	{},
};

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.doc = "Show each NPU's state, version, speed and totals, and the processes that have it open. "
	       "This does not wake a suspended device.\v"
	       "Examples:\n"
	       "  npu info\n"
	       "  npu info --format json | jq '.devices[].tops'\n"
	       "  npu info --clients --format csv",
};

static int cmd_info(int argc, char **argv)
{
	struct info_args args = { .device = NPU_DEVICE_ANY };
	int indices[NPU_MAX_DEVICES], count = 1, nr_read = 0;
	struct device_report *reports;

	cli_parse(&argp, argc, argv, &args);
	indices[0] = args.device;
	if (args.device == NPU_DEVICE_ANY)
		count = npu_device_list(indices, NPU_MAX_DEVICES);
	if (count < 0)
		return cli_lib_error();

	reports = cli_calloc(count, sizeof(*reports));
	for (int i = 0; i < count; i++)
		nr_read += !read_device(indices[i], &reports[nr_read]);
	if (nr_read)
		print_reports(&args, reports, nr_read);
	for (int i = 0; i < nr_read; i++)
		free(reports[i].clients);
	free(reports);
	return nr_read == count ? EXIT_SUCCESS : EXIT_FAILURE;
}

COMMAND(info, COMMAND_RUN, cmd_info, "Show the devices and their clients");
