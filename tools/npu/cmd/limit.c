// SPDX-License-Identifier: MIT
/* npu limit: set and list the cgroups' weights and caps. */
#include <math.h>

#include <npu/cgroup.h>

#include "device.h"
#include "limits_view.h"
#include "table.h"

enum {
	KEY_CGROUP = CLI_KEY_FIRST,
	KEY_WEIGHT,
	KEY_MAX,
	KEY_RESET,
};

/* A weight or a cap of 0 is left as it is. */
struct limit_args {
	const char *cgroup;
	uint32_t weight;
	uint32_t cap;
	bool reset;
	enum format format;
};

/* Say which devices limits do not hold on. Gives 1 if they were to be set, and hold on none. */
static int check_devices(bool setting)
{
	struct drm_npu_source *sources;
	int count = npu_sources(0, &sources, sizeof(*sources)), followed = 0;

	if (count < 0)
		return cli_lib_error();
	for (int i = 0; i < count; i++) {
		if (sources[i].flags & DRM_NPU_SOURCE_SCHEDULED)
			continue;
		followed++;
		cli_warn(
			"cannot schedule %s: it is only followed, and its driver %s decides who runs",
			device_label(&sources[i]), sources[i].driver);
	}
	free(sources);
	if (setting && count && followed == count)
		return cli_error("no device here obeys limits, so none was set");
	return 0;
}

static void add_row(struct table *table, const struct cgroup_limit *limit, enum format format)
{
	table_string(table, limit->key.text);
	table_u64(table, limit->limit.cgroup_id);
	table_u64(table, limit->limit.weight);
	table_double(table, cap_percent(limit->limit.cap) / (format == FORMAT_TEXT ? 100 : 1));
}

static int list(const struct limit_args *args)
{
	static const struct column columns[] = {
		{ "cgroup", "CGROUP", COLUMN_NAME, COLUMN_KEY },
		{ "cgroup_id", NULL, COLUMN_ID },
		{ "weight", "WEIGHT", COLUMN_ID },
		{ "max_percent", "MAX", COLUMN_SHARE },
	};
	struct printer printer = { .out = stdout };
	const struct cgroup_limit *limit;
	struct index limits = {};
	struct table *table;
	bool is_listed = false;
	char *path = NULL;
	uint64_t id = 0;

	if (limits_read(&limits) || (args->cgroup && (npu_cgroup_id(args->cgroup, &id) ||
						      npu_cgroup_path(args->cgroup, &path)))) {
		index_free(&limits, NULL);
		return cli_lib_error();
	}
	index_for_each(limit, &limits)
		is_listed |= limit->limit.cgroup_id == id;
	if (path && !is_listed)
		limits_get(&limits, path)->limit.cgroup_id = id;
	index_sort(&limits, NULL);

	if (args->format == FORMAT_JSON)
		json_begin_object(&printer, NULL);
	table = table_begin(args->format, &printer, "limits", columns, ARRAY_SIZE(columns));
	index_for_each(limit, &limits) {
		if (!path || limit->limit.cgroup_id == id)
			add_row(table, limit, args->format);
	}
	table_end(table);
	if (args->format == FORMAT_JSON)
		json_end_object(&printer);
	else if (args->format == FORMAT_TEXT && !limits.count)
		printf("Every cgroup has the weight %d and no cap.\n", DRM_NPU_DEFAULT_WEIGHT);
	index_free(&limits, NULL);
	free(path);
	return 0;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct limit_args *args = state->input;

	switch (key) {
	case KEY_CGROUP:
		args->cgroup = arg;
		break;
	case KEY_WEIGHT:
		args->weight = cli_parse_u64(state, "--weight", arg, 1, DRM_NPU_MAX_WEIGHT);
		break;
	case KEY_MAX:
		args->cap = lround(
			cli_parse_percent(state, "--max", arg, cap_percent(DRM_NPU_MIN_CAP), 100) *
			DRM_NPU_NO_CAP / 100);
		break;
	case KEY_RESET:
		args->reset = true;
		break;
	case CLI_KEY_FORMAT:
		args->format = cli_parse_format(state, arg);
		break;
	case ARGP_KEY_END:
		if (!args->cgroup && (args->weight || args->cap || args->reset))
			cli_usage_error(state, "name the cgroup with --cgroup");
		if (args->reset) {
			args->weight = args->weight ?: DRM_NPU_DEFAULT_WEIGHT;
			args->cap = args->cap ?: DRM_NPU_NO_CAP;
		}
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp_option options[] = {
	{ "cgroup", KEY_CGROUP, "PATH", 0, "The cgroup, with all below it" },
	{ "weight", KEY_WEIGHT, "N", 0,
	  "Its share against its siblings', 1 to 10000 (default 100)" },
	{ "max", KEY_MAX, "PERCENT", 0, "The most that it may have of each device, 0.1 to 100" },
	{ "reset", KEY_RESET, NULL, 0, "Give it the default weight and no cap" },
	CLI_FORMAT_OPTION,
	{},
};

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.doc = "List the cgroups' weights and caps, or set those of one, which needs CAP_SYS_ADMIN. A "
	       "limit acts at once, on each device of the npu driver, and goes with its cgroup.\v"
	       "Examples:\n"
	       "  npu limit\n"
	       "  npu limit --cgroup system.slice/batch.service --max 25\n"
	       "  npu limit --cgroup system.slice/camera.service --weight 400\n"
	       "  npu limit --cgroup system.slice/batch.service --reset",
};

static int cmd_limit(int argc, char **argv)
{
	struct limit_args args = {};
	bool setting;

	cli_parse(&argp, argc, argv, &args);
	setting = args.weight || args.cap;
	if (check_devices(setting))
		return EXIT_FAILURE;
	if (setting && npu_limit_set(args.cgroup, args.weight, args.cap))
		return cli_lib_error();
	cli_note_cgroups();
	return list(&args);
}

COMMAND(limit, COMMAND_MONITOR, cmd_limit, "Set or list the cgroups' weights and caps");
