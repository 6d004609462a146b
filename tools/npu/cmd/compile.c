// SPDX-License-Identifier: MIT
/* npu compile: from a .tflite file to a .npu file. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include <npu/runtime.h>

#include "model_choice.h"
#include "table.h"
#include "tensor.h"
#include "text.h"

struct compile_args {
	const char *input;
	const char *output;
	int device; /* negative for the first one, if there is any */
	struct model_choice model;
	enum format format;
};

static const struct column columns[] = { { "model", NULL, COLUMN_NAME, 0 },
					 { "model_hash", NULL, COLUMN_HASH, 0 },
					 { "layers", NULL, COLUMN_COUNT, 0 },
					 { "tasks", NULL, COLUMN_COUNT, 0 },
					 { "inputs", NULL, COLUMN_COUNT, 0 },
					 { "outputs", NULL, COLUMN_COUNT, 0 },
					 { "weights_bytes", NULL, COLUMN_BYTES, 0 },
					 { "scratch_bytes", NULL, COLUMN_BYTES, 0 },
					 { "peak_sram_bytes", NULL, COLUMN_BYTES, 0 },
					 TABLE_TARGET_COLUMNS{ "busy_cycles", NULL, COLUMN_COUNT,
							       0 },
					 { "modelled_ns", NULL, COLUMN_NS, 0 } };

static int choose_target(const struct compile_args *args, struct npu_target *target)
{
	struct npu_device *device = NULL;
	int index = args->device;

	npu_target_default(target);
	if ((index >= 0 || npu_device_list(&index, 1) > 0) &&
	    npu_device_open(index, NULL, &device)) {
		if (args->device >= 0)
			return cli_lib_error();
		cli_warn("starting from the default target: %s", npu_last_error());
	}
	if (device)
		*target = *npu_device_target(device);
	npu_device_close(device);
	return args->model.settings && npu_target_parse(target, args->model.settings) ?
		       cli_lib_error() :
		       0;
}

static void print_tensor(const char *side, uint32_t index, const struct npu_tensor_info *info)
{
	char *label = cli_asprintf("%s %u", side, index), *description = tensor_describe(info);
	char *name = text_escape(tensor_name(info));

	text_fit_layer(name, 32);
	text_print_fact(stdout, label, "%s: %s, scale %.9g, zero point %d", name, description,
			info->scale, info->zero_point);
	free(name);
	free(description);
	free(label);
}

static void print_text(const struct npu_model *model, const struct drm_npu_request_record *estimate)
{
	char *target = text_describe_target(npu_model_target(model));

	text_print_fact(stdout, "Model", "%s, program hash %016" PRIx64, npu_model_name(model),
			npu_model_hash(model));
	text_print_fact(stdout, "Target", "%s", target);
	text_print_fact(stdout, "Program", "%s tasks, %s named layers",
			TEXT_COUNT(npu_model_nr_tasks(model)),
			TEXT_COUNT(npu_model_nr_layers(model)));
	text_print_fact(stdout, "Time", "%s cycles: %s modelled",
			TEXT_COUNT(estimate->result.counters.v[NPU_COUNTER_BUSY_CYCLES]),
			TEXT_NS(npu_record_time_ns(estimate, NPU_TIME_MODELLED)));
	text_print_fact(stdout, "Memory", "weights %s, scratch %s, peak SRAM %s",
			TEXT_BYTES(npu_model_weight_bytes(model)),
			TEXT_BYTES(npu_model_scratch_bytes(model)),
			TEXT_BYTES(npu_model_sram_bytes(model)));
	for (uint32_t i = 0; i < npu_model_nr_inputs(model); i++)
		print_tensor("Input", i, npu_model_input(model, i));
	for (uint32_t i = 0; i < npu_model_nr_outputs(model); i++)
		print_tensor("Output", i, npu_model_output(model, i));
	for (uint32_t i = 0; i < npu_model_nr_states(model); i++)
		print_tensor("State", i, npu_model_state(model, i));
	free(target);
}

static void put_tensors(struct printer *printer, const char *key, const struct npu_model *model,
			const struct npu_tensor_info *(*get)(const struct npu_model *, uint32_t))
{
	const struct npu_tensor_info *info;

	json_begin_array(printer, key);
	for (uint32_t i = 0; (info = get(model, i)); i++) {
		json_begin_object(printer, NULL);
		json_put_string(printer, "name", info->name);
		json_put_string(printer, "signature_name", info->signature_name);
		json_put_string(printer, "type", npu_type_name(info->type));
		json_begin_array(printer, "shape");
		for (uint32_t axis = 0; axis < info->rank; axis++)
			json_put_u64(printer, NULL, info->shape[axis]);
		json_end_array(printer);
		json_put_u64(printer, "bytes", info->bytes);
		json_put_double(printer, "scale", info->scale);
		json_put_i64(printer, "zero_point", info->zero_point);
		json_end_object(printer);
	}
	json_end_array(printer);
}

static void print_table(enum format format, const struct npu_model *model,
			const struct drm_npu_request_record *estimate)
{
	struct printer printer = { .out = stdout };
	struct table *table = table_begin_row(format, &printer, columns, ARRAY_SIZE(columns));

	table_string(table, npu_model_name(model));
	table_u64(table, npu_model_hash(model));
	table_u64(table, npu_model_nr_layers(model));
	table_u64(table, npu_model_nr_tasks(model));
	table_u64(table, npu_model_nr_inputs(model));
	table_u64(table, npu_model_nr_outputs(model));
	table_u64(table, npu_model_weight_bytes(model));
	table_u64(table, npu_model_scratch_bytes(model));
	table_u64(table, npu_model_sram_bytes(model));
	table_target(table, npu_model_target(model));
	table_u64(table, estimate->result.counters.v[NPU_COUNTER_BUSY_CYCLES]);
	table_u64(table, npu_record_time_ns(estimate, NPU_TIME_MODELLED));
	table_end(table);
	if (format != FORMAT_JSON)
		return;
	put_tensors(&printer, "input_tensors", model, npu_model_input);
	put_tensors(&printer, "output_tensors", model, npu_model_output);
	put_tensors(&printer, "state_tensors", model, npu_model_state);
	json_end_object(&printer);
}

static int save(const struct compile_args *args, const struct npu_model *model)
{
	/* A summary must not end up in the model. */
	bool quiet = cli_is_stdout(args->output);
	struct npu_profile *estimate;

	if ((args->model.settings || args->device >= 0) &&
	    memcmp(npu_model_target(model), args->model.opts.target, sizeof(struct npu_target)) !=
		    0)
		return cli_error(
			"%s is already compiled, for another target; compile its .tflite file",
			args->input);
	if (npu_model_save(model, quiet ? "/dev/stdout" : args->output) ||
	    npu_profile_estimate(model, NULL, &estimate))
		return cli_lib_error();
	if (!quiet && args->format == FORMAT_TEXT)
		print_text(model, npu_profile_record(estimate));
	else if (!quiet)
		print_table(args->format, model, npu_profile_record(estimate));
	npu_profile_free(estimate);
	return 0;
}

enum {
	KEY_STRIP = CLI_KEY_FIRST,
	KEY_KEEP_TENSORS
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct compile_args *args = state->input;

	switch (key) {
	case 'o':
		args->output = arg;
		break;
	case 't':
		model_choice_set_target(state, &args->model, arg);
		break;
	case 'd':
		args->device = cli_parse_device(state, arg);
		break;
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->model;
		break;
	case KEY_STRIP:
		args->model.opts.strip = true;
		break;
	case KEY_KEEP_TENSORS:
		args->model.opts.keep_tensors = true;
		break;
	case CLI_KEY_FORMAT:
		args->format = cli_parse_format(state, arg);
		break;
	case ARGP_KEY_ARG:
		if (args->input)
			return ARGP_ERR_UNKNOWN;
		args->input = arg;
		break;
	case ARGP_KEY_END:
		if (!args->input)
			cli_usage_error(state, "name the model to compile");
		if (!args->output && args->model.opts.nr_outputs == 1)
			args->output = args->model.outputs[--args->model.opts.nr_outputs];
		if (!args->output)
			cli_usage_error(state, "name the file to write with -o");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp_option options[] = {
	{ NULL, 'o', "FILE", 0,
	  "Write the compiled model here; \"-\" is stdout. Without -o, a single --output names the file",
	  0 },
	{ "target", 't', "K=V", 0,
	  "Set mac-rows, mac-cols, clock-mhz, sram-kib or dram-bytes-per-cycle; may be repeated",
	  0 },
	{ "device", 'd', "N", 0, "Start from the target of /dev/accel/accelN", 0 },
	{ "strip", KEY_STRIP, NULL, 0, "Leave out the layers' names and the task-to-layer map", 0 },
	{ "keep-tensors", KEY_KEEP_TENSORS, NULL, 0,
	  "Fuse nothing, and make every operator's output an output of the model", 0 },
	CLI_FORMAT_OPTION,
	{},
};

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.children = model_choice_children,
	.args_doc = "MODEL.tflite -o MODEL.npu",
	.doc = "Compile a quantised TensorFlow Lite model. This needs no device: the target is the "
	       "first device's if there is one, else the default, with --target applied.\v"
	       "Examples:\n"
	       "  npu compile kws.tflite -o kws.npu\n"
	       "  npu compile kws.tflite -o small.npu --target sram-kib=64,mac-rows=16\n"
	       "  npu compile kws.tflite -o shipped.npu --strip --name detector",
};

static int cmd_compile(int argc, char **argv)
{
	struct npu_target target;
	struct compile_args args = {
		.device = NPU_DEVICE_ANY,
		.model.opts.target = &target,
	};
	struct npu_model *model = NULL;
	int status;

	cli_parse(&argp, argc, argv, &args);
	status = cli_check_distinct(args.input, args.output) ?:
							       cli_check_binary_output(args.output);
	if (!status)
		status = choose_target(&args, &target);
	if (!status)
		status = npu_model_open(args.input, &args.model.opts, &model) ? cli_lib_error() :
										save(&args, model);
	npu_model_close(model);
	model_choice_free(&args.model);
	return status;
}

COMMAND(compile, COMMAND_RUN, cmd_compile, "Compile a TensorFlow Lite model for a device");
