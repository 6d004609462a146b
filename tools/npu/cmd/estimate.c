// SPDX-License-Identifier: MIT
/* npu estimate: the profile that a device would give, on one target or on many. */
#include <string.h>

#include "explain.h"
#include "model_choice.h"
#include "progress.h"
#include "text.h"

#define MAX_TARGETS 1024

struct estimate_args {
	const char *path;
	char *targets[MAX_TARGETS]; /* the settings of each */
	size_t nr_targets;
	struct model_choice model;
	struct explain_opts explain;
};

/* What the table has of one target. */
struct design {
	struct drm_npu_request_record record;
	struct npu_causes causes;
};

/* Add a target for each way of choosing from the lists in @rest, which follows @chosen. */
static void add_targets(struct argp_state *state, const char *chosen, const char *rest)
{
	struct estimate_args *args = state->input;
	int key = (int)strcspn(rest, "=,"), length = (int)strcspn(rest, ",");
	const char *value = rest + key + (rest[key] == '=');
	struct npu_target trial;

	npu_target_default(&trial);
	for (; value <= rest + length; value += strcspn(value, ":,") + 1) {
		char *settings = cli_asprintf("%s%s%.*s%.*s", chosen, *chosen ? "," : "",
					      key + (rest[key] == '='), rest,
					      (int)strcspn(value, ":,"), value);

		if (npu_target_parse(&trial, settings))
			cli_usage_error(state, "%s", npu_last_error());
		if (!rest[length] && args->nr_targets == MAX_TARGETS)
			cli_usage_error(state, "the limit is %d targets", MAX_TARGETS);
		if (rest[length])
			add_targets(state, settings, rest + length + 1);
		else
			args->targets[args->nr_targets++] = cli_nonnull(strdup(settings));
		free(settings);
	}
}

static int estimate(struct estimate_args *args, char *settings, struct npu_profile **profile)
{
	struct npu_target target;
	struct npu_model *model;
	int err;

	*profile = NULL;
	args->model.settings = settings;
	err = model_choice_open(&args->model, args->path, NULL, &model, &target);
	args->model.settings = NULL;
	err = err ?: npu_profile_estimate(model, &target, profile);
	npu_model_close(model);
	return err;
}

static int explain_one(struct estimate_args *args)
{
	struct npu_profile *profile;
	int status;

	if (estimate(args, args->targets[0], &profile))
		return cli_lib_error();
	args->explain.estimated = true;
	args->explain.model = args->path;
	args->explain.compile = &args->model.opts;
	status = explain(profile, &args->explain);
	npu_profile_free(profile);
	return status;
}

static uint64_t counter_of(const struct design *design, enum npu_counter counter)
{
	return design->record.result.counters.v[counter];
}

static bool is_unbeaten(const struct design *design, const struct design *all, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (npu_target_beats(&all[i].record.target,
				     counter_of(&all[i], NPU_COUNTER_BUSY_CYCLES),
				     &design->record.target,
				     counter_of(design, NPU_COUNTER_BUSY_CYCLES)))
			return false;
	}
	return true;
}

static void print_designs(const struct design *designs, size_t count, enum format format)
{
	static const struct column columns[] = { { "mac_rows", "ROWS", COLUMN_ID, COLUMN_KEY },
						 { "mac_cols", "COLS", COLUMN_ID, COLUMN_KEY },
						 { "clock_mhz", "MHZ", COLUMN_ID, COLUMN_KEY },
						 { "sram_kib", "SRAM KIB", COLUMN_ID, COLUMN_KEY },
						 { "dram_bytes_per_cycle", "B/CYCLE", COLUMN_ID,
						   COLUMN_KEY },
						 { NULL, "CYCLES", COLUMN_COUNT },
						 { "modelled_ns", "TIME", COLUMN_NS },
						 { NULL, "DRAM RD", COLUMN_BYTES },
						 { NULL, "DRAM WR", COLUMN_BYTES },
						 { "peak_sram_bytes", "PEAK SRAM", COLUMN_BYTES },
						 { NULL, "BEST", COLUMN_WORD },
						 { "pareto", NULL, COLUMN_WORD },
						 TABLE_COUNTER_COLUMNS TABLE_CAUSE_COLUMNS };
	struct printer printer = { .out = stdout };
	struct table *table;

	if (format == FORMAT_JSON) {
		json_begin_object(&printer, NULL);
		json_put_string(&printer, "model", designs->record.model_name);
	}
	table = table_begin(format, &printer, "targets", columns, ARRAY_SIZE(columns));
	for (const struct design *design = designs; design < designs + count; design++) {
		bool unbeaten = is_unbeaten(design, designs, count);

		table_target(table, &design->record.target);
		table_u64(table, counter_of(design, NPU_COUNTER_BUSY_CYCLES));
		table_u64(table, npu_record_time_ns(&design->record, NPU_TIME_MODELLED));
		table_u64(table, counter_of(design, NPU_COUNTER_DRAM_READ_BYTES));
		table_u64(table, counter_of(design, NPU_COUNTER_DRAM_WRITE_BYTES));
		table_u64(table, design->record.sram_bytes);
		table_string(table, unbeaten ? "*" : "");
		table_bool(table, unbeaten);
		table_counters(table, &design->record.result.counters, design->record.counter_mask);
		table_causes(table, &design->causes);
	}
	table_end(table);
	if (format == FORMAT_JSON)
		json_end_object(&printer);
	else if (format == FORMAT_TEXT)
		puts("\n* No smaller target here is as fast.");
}

static int compare_targets(struct estimate_args *args)
{
	struct design *designs = cli_calloc(args->nr_targets, sizeof(*designs));
	struct progress progress = {};
	struct npu_profile *profile;
	size_t count;
	int status = 0;

	for (count = 0; count < args->nr_targets; count++) {
		progress_update(&progress, "target %zu of %zu", count + 1, args->nr_targets);
		if (estimate(args, args->targets[count], &profile))
			break;
		designs[count] = (struct design){ *npu_profile_record(profile),
						  *npu_profile_causes(profile) };
		npu_profile_free(profile);
	}
	progress_clear(&progress);
	if (count < args->nr_targets)
		status = cli_error("with %s: %s", args->targets[count], npu_last_error());
	else
		print_designs(designs, count, args->explain.format);
	free(designs);
	return status;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct estimate_args *args = state->input;
	const struct explain_opts *explain = &args->explain;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->explain;
		state->child_inputs[1] = &args->model;
		break;
	case 't':
		add_targets(state, "", arg);
		break;
	case ARGP_KEY_ARG:
		if (args->path)
			cli_usage_error(state, "name one model; npu diff compares two");
		args->path = arg;
		break;
	case ARGP_KEY_END:
		if (!args->path)
			cli_usage_error(state, "name the model to estimate");
		if (explain->level == LEVEL_RAW)
			cli_usage_error(state,
					"only a device writes raw profiles; try --level task");
		if (args->nr_targets > 1 &&
		    (explain->output || (explain->level_chosen && explain->level != LEVEL_REQUEST)))
			cli_usage_error(
				state,
				"several targets give one table on stdout; --level and -o need one target");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp_option options[] = {
	{ "target", 't', "K=V[,K=V]...", 0,
	  "A target: mac-rows, mac-cols, clock-mhz, sram-kib or dram-bytes-per-cycle. V may be a list, as in 128:256. May be repeated" },
	{},
};

static const struct argp_child children[] = {
	{ &explain_model_argp },
	{ &model_choice_argp, 0, "How to read the model:", 1 },
	{},
};

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.children = children,
	.args_doc = "MODEL",
	.doc = "Give the exact profile that a device would give for a .tflite or .npu model, with no device. "
	       "A target starts from the default, or from that of a .npu file. Several give one table.\v"
	       "Examples:\n"
	       "  npu estimate kws.tflite --top 10\n"
	       "  npu estimate kws.tflite --target sram-kib=32 --level task\n"
	       "  npu estimate kws.tflite --target sram-kib=128:256:512,mac-rows=16:32",
};

static int cmd_estimate(int argc, char **argv)
{
	struct estimate_args args = {};
	int status;

	cli_parse(&argp, argc, argv, &args);
	status = args.explain.output ? cli_check_distinct(args.path, args.explain.output) : 0;
	if (!status)
		status = args.nr_targets > 1 ? compare_targets(&args) : explain_one(&args);
	for (size_t i = 0; i < args.nr_targets; i++)
		free(args.targets[i]);
	model_choice_free(&args.model);
	return status;
}

COMMAND(estimate, COMMAND_RUN, cmd_estimate, "Say what a model would cost and why, with no device");
