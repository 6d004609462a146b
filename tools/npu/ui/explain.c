// SPDX-License-Identifier: MIT
/* The options and the output that all levels of a profile share. */
#include <errno.h>
#include <string.h>

#include <npu/runtime.h>

#include "explain.h"
#include "request_row.h"
#include "text.h"

static void put_fault(struct printer *printer, const struct drm_npu_result *result)
{
	json_begin_object(printer, "fault");
	json_put_string(printer, "name", npu_fault_name(result->fault));
	json_put_string(printer, "description", npu_fault_description(result->fault));
	if (result->fault_task != NPU_NO_TASK)
		json_put_u64(printer, "task", result->fault_task);
	if (result->fault_slot != NPU_NO_SLOT)
		json_put_u64(printer, "slot", result->fault_slot);
	json_put_u64(printer, "address", result->fault_address);
	json_end_object(printer);
}

/* The one row of CSV, or the first members of the JSON object, which stays open. */
static void print_row(const struct npu_profile *profile, const struct explain_opts *opts,
		      struct printer *printer)
{
	static const struct column last_columns[] = { TABLE_CAUSE_COLUMNS TABLE_COUNTER_COLUMNS };
	const struct drm_npu_request_record *record = npu_profile_record(profile);
	size_t count = (opts->estimated ? nr_estimate_columns : nr_request_columns) -
		       NPU_NR_COUNTERS;
	struct column *columns = cli_calloc(count + ARRAY_SIZE(last_columns), sizeof(*columns));
	uint32_t version = npu_profile_raw_version(profile);
	struct table *table;
	char text[16];

	memcpy(mempcpy(columns, opts->estimated ? estimate_columns : request_columns,
		       count * sizeof(*columns)),
	       last_columns, sizeof(last_columns));
	table = table_begin_summary(opts->format, printer, columns,
				    count + ARRAY_SIZE(last_columns));
	if (opts->estimated)
		estimate_row_add(table, record);
	else
		request_row_add(table, record);
	table_causes(table, npu_profile_causes(profile));
	table_end_summary(table, &record->result.counters, record->counter_mask);
	free(columns);
	if (opts->format != FORMAT_JSON)
		return;

	json_put_target(printer, "target", &record->target);
	json_put_known(printer, "isa_version", record->isa_version || request_has_model(record),
		       record->isa_version);
	if (record->result.status == DRM_NPU_STATUS_FAULT && request_has_model(record))
		put_fault(printer, &record->result);
	snprintf(text, sizeof(text), "%u.%u", version >> 16, version & 0xffff);
	if (opts->level == LEVEL_RAW)
		json_put_string(printer, "raw_version", text);
}

static void print_profile(const struct npu_profile *profile, const struct explain_opts *opts,
			  FILE *out)
{
	struct printer printer = { .out = out };

	if (opts->format == FORMAT_TEXT)
		explain_head(profile, opts, &printer);
	else if (opts->format == FORMAT_JSON || opts->level == LEVEL_REQUEST)
		print_row(profile, opts, &printer);

	if (opts->level == LEVEL_LAYER)
		explain_layers(profile, opts, &printer);
	if (opts->level == LEVEL_TASK ||
	    (opts->estimated && !opts->level_chosen && opts->format == FORMAT_JSON))
		explain_tasks(profile, opts, &printer);
	if (opts->level == LEVEL_RAW)
		explain_records(profile, opts, &printer);
	else if (opts->format != FORMAT_CSV && npu_profile_nr_tasks(profile))
		explain_advice(profile, opts, &printer);

	if (opts->format == FORMAT_JSON)
		json_end_object(&printer);
}

static int print_to_file(const struct npu_profile *profile, const struct explain_opts *opts)
{
	char *data = NULL;
	size_t size = 0;
	FILE *out = cli_nonnull(open_memstream(&data, &size));
	int err;

	print_profile(profile, opts, out);
	err = ferror(out);
	if (fclose(out) || err)
		cli_nonnull(NULL);
	err = npu_file_write(opts->output, data, size);
	free(data);
	return err ? cli_lib_error() : 0;
}

static int save_raw(const struct npu_profile *profile, const char *path)
{
	size_t size;
	void *data;

	if (!cli_is_stdout(path))
		return npu_profile_save(profile, path) ? cli_lib_error() : 0;
	if (npu_profile_encode(profile, &data, &size))
		return cli_lib_error();
	fwrite(data, 1, size, stdout);
	free(data);
	return 0;
}

static bool device_has_tasks(const struct npu_profile *profile)
{
	return npu_has_counter(npu_profile_record(profile)->counter_mask, NPU_COUNTER_TASKS);
}

static int explain_level(const struct npu_profile *profile, const struct explain_opts *opts)
{
	bool by_layer = opts->level == LEVEL_LAYER || opts->level == LEVEL_TASK;
	bool needs_tasks = by_layer || (opts->level == LEVEL_RAW && device_has_tasks(profile));

	if (needs_tasks && npu_profile_check_tasks(profile))
		return cli_error("%s\n--level request shows what was kept", npu_last_error());
	if (by_layer && npu_profile_nr_tasks(profile) &&
	    npu_layer_map_nr_rows(npu_profile_layers(profile)) == 1)
		cli_warn(
			"all of the cost is Unknown, since the model %s; give the full model to get the layers",
			npu_profile_record(profile)->flags & DRM_NPU_RECORD_NO_MODEL ?
				"was too large for the log" :
				"has no layer table");

	if (opts->output && opts->level == LEVEL_RAW && opts->format == FORMAT_TEXT)
		return cli_check_binary_output(opts->output) ?: save_raw(profile, opts->output);
	if (opts->output && !cli_is_stdout(opts->output))
		return print_to_file(profile, opts);
	print_profile(profile, opts, stdout);
	return 0;
}

int explain(const struct npu_profile *profile, const struct explain_opts *opts)
{
	struct explain_opts fitted = *opts;

	if (!opts->level_chosen && !device_has_tasks(profile))
		fitted.level = LEVEL_REQUEST;
	return explain_level(profile, &fitted);
}

/* The program runs all the same, but its cycles are not those of the device that was meant. */
static void note_other_target(const struct npu_model *model, const struct npu_target *device)
{
	char *target;

	if (!memcmp(npu_model_target(model), device, sizeof(*device)))
		return;
	target = text_describe_target(npu_model_target(model));
	cli_warn(
		"%s was compiled for another target, %s; these are the costs on the device that ran it",
		npu_model_name(model), target);
	free(target);
}

int explain_bind(struct npu_profile *profile, const char *path)
{
	NPU_OPTS(npu_compile_opts, opts, .target = &npu_profile_record(profile)->target);
	struct npu_model *model = NULL;
	int status = 0;

	if (!request_has_model(npu_profile_record(profile))) {
		cli_warn("%s is not used, since the request's driver tells of no model", path);
		return 0;
	}
	if (npu_model_open(path, &opts, &model))
		status = cli_lib_error();
	else if (npu_profile_bind(profile, model))
		status = cli_error("%s: %s", path, npu_last_error());
	else
		note_other_target(model, opts.target);
	npu_model_close(model);
	return status;
}

enum {
	KEY_SORT = CLI_KEY_FIRST,
	KEY_TOP,
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	static const char *const levels[] = { "request", "layer", "task", "raw", NULL };
	static const char *const orders[] = { "cost", "order", NULL };
	struct explain_opts *opts = state->input;

	if (key == 'l')
		opts->level_chosen = true;
	if (key == ARGP_KEY_INIT)
		opts->level = LEVEL_LAYER;
	else if (key == 'l')
		opts->level = cli_parse_choice(state, "--level", arg, levels);
	else if (key == KEY_SORT)
		opts->order = ORDER_COST + cli_parse_choice(state, "--sort", arg, orders);
	else if (key == KEY_TOP)
		opts->top = cli_parse_u64(state, "--top", arg, 0, UINT32_MAX);
	else if (key == 'a')
		opts->all_columns = true;
	else if (key == 'o')
		opts->output = arg;
	else if (key == CLI_KEY_FORMAT)
		opts->format = cli_parse_format(state, arg);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

/* clang-format off */
#define OPTIONS(output) { \
	{ "level", 'l', "LEVEL", 0, \
	  "request, layer (the default, where the device has layers), task or raw", 0 }, \
	{ "sort", KEY_SORT, "KEY", 0, \
	  "cost (the default in text), or order: layers by ID, tasks as they finished", 0 }, \
	{ "top", KEY_TOP, "N", 0, "Print only the N costliest layers or tasks", 0 }, \
	CLI_ALL_OPTION, \
	{ output, 'o', "FILE", 0, \
	  "Write here. With --level raw, write the file that npu decode reads", 0 }, \
	CLI_FORMAT_OPTION, \
	{}, \
}
/* clang-format on */

static const struct argp_option options[] = OPTIONS("output"), model_options[] = OPTIONS(NULL);
static const struct argp explain_argp = { .options = options, .parser = parse_option };

const struct argp explain_model_argp = { .options = model_options, .parser = parse_option };
const struct argp_child explain_argp_children[] = { { .argp = &explain_argp }, {} };
