// SPDX-License-Identifier: MIT
/* npu diff: what changed between two captures or models, per request and layer by layer. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "model_choice.h"
#include "selection.h"
#include "table.h"

enum side {
	BEFORE,
	AFTER,
	NR_SIDES
};

enum {
	KEY_THRESHOLD = CLI_KEY_FIRST,
	KEY_GATE,
	KEY_FLOOR,
	KEY_REMOVED,
};

struct options {
	const char *paths[NR_SIDES];
	struct selection selection;
	enum format format;
	struct npu_diff_opts diff;
	const char **removed; /* has room for every argument */
	size_t nr_removed;
	struct model_choice model;
};

static const char *const verdicts[] = {
	[NPU_VERDICT_PASSED] = "",
	[NPU_VERDICT_REGRESSED] = "regressed",
	[NPU_VERDICT_FAILED] = "failed",
	[NPU_VERDICT_MISSING] = "missing",
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	static const char *const gates[] = { "layer", "total", NULL };
	struct options *options = state->input;
	const char *metric = options->selection.opts.metric;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->selection;
		state->child_inputs[1] = &options->model;
		break;
	case KEY_THRESHOLD:
		options->diff.threshold = cli_parse_percent(state, "--threshold", arg, 0, 1e9);
		options->diff.gate = true;
		break;
	case 't':
		model_choice_set_target(state, &options->model, arg);
		break;
	case KEY_GATE:
		options->diff.total_only = cli_parse_choice(state, "--gate", arg, gates);
		break;
	case KEY_FLOOR:
		options->diff.floor = cli_parse_double(state, "--floor", arg, 0, 100) ?: -1;
		break;
	case KEY_REMOVED:
		options->removed[options->nr_removed++] = arg;
		break;
	case CLI_KEY_FORMAT:
		options->format = cli_parse_format(state, arg);
		break;
	case ARGP_KEY_ARG:
		if (options->paths[AFTER])
			cli_usage_error(state, "name two captures or models, not more");
		options->paths[options->paths[BEFORE] ? AFTER : BEFORE] = arg;
		break;
	case ARGP_KEY_END:
		if (!options->paths[AFTER])
			cli_usage_error(state, "name two captures or models: BEFORE and AFTER");
		if (metric && !strcmp(metric, "latency_ns"))
			cli_usage_error(state, "diff compares counters; try busy_ns or queue_ns");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static void add_rounded(struct table *table, double value)
{
	table_known(table, !isnan(value), (uint64_t)fmin(round(value), 1e19));
}

static void print_rows(const struct npu_diff *diff, enum format format, struct printer *printer)
{
	const struct column columns[] = {
		{ "model", "MODEL", COLUMN_NAME },
		{ "name", "LAYER", COLUMN_LAYER, COLUMN_KEY },
		{ "ids", "ID", COLUMN_NAME },
		{ "op", "OP", COLUMN_NAME, COLUMN_OPTIONAL },
		{ "before", NULL, COLUMN_REAL },
		{ "after", NULL, COLUMN_REAL },
		{ NULL, "BEFORE", COLUMN_COUNT },
		{ NULL, "AFTER", COLUMN_COUNT },
		{ "change", "CHANGE", COLUMN_SHARE },
		{ "note", "NOTE", COLUMN_WORD },
		{ "verdict", "VERDICT", COLUMN_WORD },
		{ "metric", npu_diff_info(diff)->mixed_metrics ? "METRIC" : NULL, COLUMN_WORD },
	};
	struct table *table = table_begin(format, printer, "rows", columns, ARRAY_SIZE(columns));
	const struct npu_diff_row *row;

	for (size_t i = 0; (row = npu_diff_row(diff, i)); i++) {
		table_string(table, row->model);
		table_layer(table, row->name, row->label);
		table_string(table, row->ids);
		table_string(table, row->op);
		table_double(table, row->before);
		table_double(table, row->after);
		add_rounded(table, row->before);
		add_rounded(table, row->after);
		table_double(table, row->change);
		table_string(table, row->note);
		table_string(table, verdicts[row->verdict]);
		table_string(table, row->metric);
	}
	table_end(table);
}

static void print(const struct options *options, struct npu_scan *const scans[NR_SIDES],
		  const struct npu_diff *diff)
{
	const struct npu_diff_info *info = npu_diff_info(diff);
	struct printer printer = { .out = stdout };

	if (options->format == FORMAT_TEXT) {
		selection_print_devices(scans[BEFORE], "Before", stdout);
		selection_print_devices(scans[AFTER], "After", stdout);
		printf("\n%s per request\n", info->mixed_metrics ? "Cost" : info->metric);
	} else if (options->format == FORMAT_JSON) {
		json_begin_object(&printer, NULL);
		json_put_string(&printer, "metric", info->metric);
		json_put_double(&printer, "threshold",
				options->diff.gate ? options->diff.threshold : NAN);
		selection_put_devices(scans[BEFORE], "sources_before", &printer);
		selection_put_devices(scans[AFTER], "sources_after", &printer);
	}
	print_rows(diff, options->format, &printer);
	if (options->format == FORMAT_JSON) {
		json_put_u64(&printer, "regressions", info->nr_refused);
		json_put_bool(&printer, "passed", !npu_diff_check(diff));
		json_end_object(&printer);
	}
}

static int compare(struct options *options, struct npu_scan *const scans[NR_SIDES])
{
	const struct npu_diff_info *info;
	struct npu_diff *diff;
	int err = npu_diff_create(scans[BEFORE], scans[AFTER], &options->diff, &diff), status;

	status = selection_end(&options->selection, err);
	for (int side = 0; side < NR_SIDES; side++)
		selection_warn(scans[side], options->paths[side]);
	if (status)
		return status;

	print(options, scans, diff);
	fflush(stdout);
	info = npu_diff_info(diff);
	if (info->nr_missing)
		cli_warn("%zu of the models in %s are missing from %s; if that is on purpose, "
			 "name them with --removed",
			 info->nr_missing, options->paths[BEFORE], options->paths[AFTER]);
	if (info->nr_failed)
		cli_warn("all requests of %zu of the models failed in %s", info->nr_failed,
			 options->paths[AFTER]);
	status = npu_diff_check(diff) ? cli_lib_error() : EXIT_SUCCESS;
	npu_diff_free(diff);
	return status;
}

/* The target of the first device that ran a request of @scan, which may be NULL. */
static const struct npu_target *target_of(struct npu_scan *scan)
{
	const struct npu_capture_event *event;
	const struct npu_scan_device *device;

	if (!scan)
		return NULL;
	while (npu_scan_next(scan, &event) > 0)
		;
	device = npu_scan_device(scan, 0);
	return device && npu_has_target(&device->target) ? &device->target : NULL;
}

static int open_model(struct options *options, const char *path, struct npu_scan *other,
		      struct npu_scan **scan)
{
	char *no_capture = cli_nonnull(strdup(npu_last_error()));
	struct npu_model *model;
	struct npu_target target;
	int err = model_choice_open(&options->model, path, target_of(other), &model, &target);

	err = err ?: npu_scan_estimate(model, &target, selection_opts(&options->selection), scan);
	if (err == -ENOEXEC && !model)
		cli_error("%s", no_capture);
	npu_model_close(model);
	free(no_capture);
	return err ? cli_lib_error() : 0;
}

/* A model takes the other side's target, so captures are opened first. */
static int open_sides(struct options *options, struct npu_scan *scans[NR_SIDES])
{
	const struct npu_scan_opts *opts = selection_opts(&options->selection);
	int err, status = 0;

	for (int side = 0; side < NR_SIDES; side++)
		npu_scan_open(options->paths[side], opts, &scans[side]);
	for (int side = 0; !status && side < NR_SIDES; side++) {
		err = scans[side] ? 0 : npu_scan_open(options->paths[side], opts, &scans[side]);
		if (err == -ENOEXEC)
			status = open_model(options, options->paths[side], scans[!side],
					    &scans[side]);
		else if (err)
			status = cli_lib_error();
	}
	return status;
}

static const struct argp_option option_table[] = {
	{ "threshold", KEY_THRESHOLD, "PERCENT", 0,
	  "Exit with 1 if a cost grew by more than this, or if a model is gone or always failed" },
	{ "gate", KEY_GATE, "WHAT", 0,
	  "Apply it to each layer and total (layer, the default), or to each model's total" },
	{ "floor", KEY_FLOOR, "PERCENT", 0,
	  "Let a layer's growth pass if it is under this part of its model (default: 0.1)" },
	{ "removed", KEY_REMOVED, "MODEL", 0, "This model is gone on purpose; may be repeated" },
	{ "target", 't', "K=V", 0,
	  "Estimate models with these properties (default: those of the other side's device)" },
	CLI_FORMAT_OPTION,
	{},
};

static const struct argp_child children[] = {
	{ &selection_argp, 0, "What to count:", 1 },
	{ &model_choice_argp, 0, "How to read a model:", 2 },
	{},
};

static const struct argp argp = {
	option_table,
	parse_option,
	"BEFORE AFTER",
	"Compare the mean cost of a successful request in two captures or models, layer by layer. A model is estimated, with no device.\v"
	"Models are matched by name, else by program. Layers that are fused in only one of the "
	"captures are compared together.\n\n"
	"Examples:\n"
	"  npu diff old.tflite new.tflite --threshold 0 --metric peak_sram_bytes\n"
	"  npu diff main.cap branch.cap --threshold 2\n"
	"  npu diff main.cap branch.cap --threshold 2 --removed old_detector\n"
	"  npu diff main.cap branch.cap --metric dram_read_bytes",
	children,
};

static int cmd_diff(int argc, char **argv)
{
	struct options options = { .diff.size = sizeof(options.diff) };
	struct npu_scan *scans[NR_SIDES] = {};
	int status;

	options.diff.removed = options.removed = cli_calloc(argc, sizeof(*options.removed));
	cli_parse(&argp, argc, argv, &options);
	status = open_sides(&options, scans);
	if (!status)
		status = compare(&options, scans);
	for (int side = 0; side < NR_SIDES; side++)
		npu_scan_close(scans[side]);
	free(options.removed);
	model_choice_free(&options.model);
	return status;
}

COMMAND(diff, COMMAND_RECORD, cmd_diff, "Compare two captures or models layer by layer");
