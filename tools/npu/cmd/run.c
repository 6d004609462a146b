// SPDX-License-Identifier: MIT
/* npu run: run a model, once or as a load. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include <npu/profile.h>
#include <npu/runtime.h>

#include "distribution.h"
#include "model_choice.h"
#include "npy.h"
#include "table.h"
#include "tensor.h"
#include "text.h"

#define FIRST_DEVICE	  (-2)
#define MAX_OUTPUTS_SHOWN 8

static const char *const output_formats[] = { "bin", "npy", NULL };

struct run_args {
	const char *path;
	struct model_choice model;
	char **inputs;
	uint32_t nr_inputs;
	const char *output_dir;
	bool npy;
	uint64_t repeat; /* 0 if only the duration ends the run */
	uint64_t warmup;
	uint64_t duration_ns;
	uint32_t depth;
	uint64_t seed;
	uint64_t deadline_ns;
	enum npu_priority priority;
	int device;
	double min_tops;
	enum format format;
};

struct run {
	const struct run_args *args;
	struct npu_device *device;
	struct npu_model *model;
	struct npu_program *program;
	struct npu_request **requests;
	uint32_t nr_requests;
	void **inputs; /* the content of each --input */

	/* The requests that are not in flight come first in @idle. */
	struct npu_request **idle;
	uint32_t nr_idle;
	uint64_t submitted;
	struct npu_request *latest; /* the last to succeed */
	bool failed;
	bool time_is_up;

	uint64_t first_id;
	uint64_t last_id;
	uint64_t elapsed_ns;
	struct npu_counters total;
	struct distribution latencies; /* of those that succeeded */
	uint64_t least_latency_ns;
};

static int open_device(struct run *run)
{
	NPU_OPTS(npu_device_opts, opts, .min_tops = run->args->min_tops, .model = run->model);
	int index = run->args->device;

	if (index == FIRST_DEVICE && opts.min_tops > 0)
		index = NPU_DEVICE_ANY;
	if (index == FIRST_DEVICE && npu_device_list(&index, 1) < 0)
		return -ENODEV;
	npu_device_close(run->device);
	return npu_device_open(index, &opts, &run->device);
}

/* Spare SRAM changes nothing that a program does, but any other property changes its figures. */
static void warn_of_another_target(const struct run *run)
{
	const struct npu_target *compiled = npu_model_target(run->model);
	struct npu_target device = *npu_device_target(run->device);
	char wanted[NPU_TARGET_STRING_SIZE], actual[NPU_TARGET_STRING_SIZE];

	npu_target_format(&device, actual, sizeof(actual));
	device.sram_kib = compiled->sram_kib;
	if (!memcmp(&device, compiled, sizeof(device)))
		return;
	cli_warn(
		"%s was compiled for another target; its cycles and times here are accel%d's, "
		"not that target's\n"
		"  the model's target: %s\n"
		"  the device:         %s\n"
		"For that target's figures, give the device its properties (QEMU's -device npu, or "
		"tools/lab/run --device-opt). For this device's, run the .tflite file.",
		npu_model_name(run->model), npu_device_index(run->device),
		npu_target_format(compiled, wanted, sizeof(wanted)), actual);
}

static int load(struct run *run)
{
	struct npu_compile_opts opts = run->args->model.opts;
	int err = open_device(run);

	if (err)
		return cli_lib_error();
	opts.target = npu_device_target(run->device);
	if (npu_model_open(run->args->path, &opts, &run->model))
		return cli_lib_error();

	err = npu_program_load(run->device, run->model, &run->program);
	/* A compiled model may fit another device than the least busy one. */
	if (err == -ENOEXEC && run->args->device == NPU_DEVICE_ANY) {
		err = open_device(run);
		if (!err)
			err = npu_program_load(run->device, run->model, &run->program);
	}
	if (err)
		return cli_lib_error();
	warn_of_another_target(run);
	return 0;
}

/* SplitMix64. The bytes go straight to the device, so they span a float input's whole range too. */
static void fill_seeded(uint8_t *data, size_t size, uint64_t state)
{
	for (size_t done = 0; done < size; done += sizeof(state)) {
		uint64_t value = state += 0x9e3779b97f4a7c15;

		value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
		value = (value ^ value >> 27) * 0x94d049bb133111eb;
		value ^= value >> 31;
		memcpy(data + done, &value, MIN(sizeof(value), size - done));
	}
}

/* Indices must be in range, and floats that the device reads itself should be numbers. */
static void seed_input(const struct npu_tensor_info *info, void *data, uint64_t seed)
{
	if (info->scale == 0 && info->type != NPU_TYPE_FLOAT32 && npu_type_size(info->type) > 1)
		return;
	fill_seeded(data, info->device_bytes, seed);
	for (size_t i = 0; info->device_type == NPU_TYPE_FLOAT32 && i < info->bytes / sizeof(float);
	     i++)
		((float *)data)[i] = (float)((const int32_t *)data)[i] / 0x1p31F;
}

static int read_inputs(struct run *run)
{
	uint32_t given = run->args->nr_inputs;

	run->inputs = (void **)cli_calloc(given, sizeof(*run->inputs));
	return given ? tensor_read_inputs(run->model, run->args->inputs, given, run->inputs) : 0;
}

static int fill_inputs(const struct run *run, struct npu_request *request)
{
	const struct npu_tensor_info *info;
	int err = 0;

	for (uint32_t i = 0; !err && (info = npu_model_input(run->model, i)); i++) {
		if (run->args->nr_inputs)
			err = npu_request_set_input(request, i, run->inputs[i], info->bytes);
		else
			seed_input(info, npu_request_input(request, i),
				   run->args->seed ^ (uint64_t)i << 32);
	}
	return err;
}

static int make_requests(struct run *run)
{
	uint32_t count = MIN(run->args->depth, run->args->repeat ?: UINT64_MAX);

	run->requests = (struct npu_request **)cli_calloc(count, sizeof(*run->requests));
	run->idle = (struct npu_request **)cli_calloc(count, sizeof(*run->idle));
	while (run->nr_requests < count) {
		struct npu_request *request;

		if (npu_request_create(run->program, &request))
			return cli_lib_error();
		run->requests[run->nr_requests++] = request;
		run->idle[run->nr_idle++] = request;
		if (npu_request_set_priority(request, run->args->priority) ||
		    fill_inputs(run, request))
			return cli_lib_error();
	}
	return 0;
}

static int make_folder(const char *path)
{
	char *partial = cli_nonnull(strdup(path));
	struct stat st;
	int err = 0;

	for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(partial, 0777);
		*slash = '/';
	}
	free(partial);
	if (mkdir(path, 0777))
		err = errno;
	if (err && (stat(path, &st) || !S_ISDIR(st.st_mode)))
		return cli_error("cannot make the directory %s: %s", path, strerror(err));
	return 0;
}

/* Only the first failure is reported; the summary counts the others. */
static void note_failure(struct run *run)
{
	if (!run->failed)
		cli_lib_error();
	run->failed = true;
}

static bool submit_more(struct run *run)
{
	uint32_t count = MIN(run->nr_idle, (run->args->repeat ?: UINT64_MAX) - run->submitted);
	struct npu_request **batch = run->idle + run->nr_idle - count;
	int accepted;

	if (!count)
		return true;
	for (uint32_t i = 0; i < count && run->args->deadline_ns; i++)
		npu_request_set_deadline(batch[i], npu_now_ns() + run->args->deadline_ns);
	accepted = npu_request_submit_batch(batch, count);
	if (accepted < 0) {
		note_failure(run);
		return false;
	}
	if (!run->submitted)
		run->first_id = npu_request_id(batch[0]);
	run->last_id = npu_request_id(batch[accepted - 1]);
	memmove((void *)batch, (void *)(batch + accepted), (count - accepted) * sizeof(*batch));
	run->nr_idle -= accepted;
	run->submitted += accepted;
	return true;
}

static bool collect_some(struct run *run)
{
	int count = npu_device_collect(run->device, run->idle + run->nr_idle,
				       run->nr_requests - run->nr_idle, NPU_FOREVER);

	if (count < 0)
		note_failure(run);
	for (int i = 0; i < count; i++) {
		struct npu_request *request = run->idle[run->nr_idle++];
		const struct drm_npu_result *result = npu_request_result(request);

		for (int counter = 0; counter < NPU_NR_COUNTERS; counter++)
			run->total.v[counter] += result->counters.v[counter];
		if (npu_result_error(result)) {
			note_failure(run);
			continue;
		}
		run->latest = request;
		run->least_latency_ns = MIN(run->least_latency_ns, npu_result_latency_ns(result));
		if (npu_distribution_add(&run->latencies, npu_result_latency_ns(result)))
			cli_nonnull(NULL);
	}
	return count > 0;
}

static int warm_up(struct run *run)
{
	for (uint64_t i = 0; i < run->args->warmup && !cli_interrupted(); i++) {
		if (npu_request_run(run->requests[i % run->nr_requests]))
			return cli_lib_error();
	}
	return npu_stream_reset(npu_program_stream(run->program)) ? cli_lib_error() : 0;
}

static void run_requests(struct run *run)
{
	uint64_t start = npu_now_ns(), duration_ns = run->args->duration_ns;
	bool accepting = true;

	run->least_latency_ns = UINT64_MAX;
	do {
		run->time_is_up = duration_ns && run->submitted &&
				  npu_now_ns() - start >= duration_ns;
		if (accepting && !cli_interrupted() && !run->time_is_up)
			accepting = submit_more(run);
	} while (run->nr_idle < run->nr_requests && collect_some(run));
	run->elapsed_ns = npu_now_ns() - start;
}

/* For free(); NULL after the message. */
static void *get_output(const struct run *run, uint32_t index)
{
	size_t size = npu_model_output(run->model, index)->bytes;
	void *data = cli_calloc(size, 1);

	if (!npu_request_get_output(run->latest, index, data, size))
		return data;
	cli_lib_error();
	free(data);
	return NULL;
}

static int write_output(const struct run *run, uint32_t index)
{
	const struct npu_tensor_info *info = npu_model_output(run->model, index);
	char *path = cli_asprintf("%s/output%u.%s", run->args->output_dir, index,
				  output_formats[run->args->npy]);
	void *data = get_output(run, index);
	int status = data ? 0 : EXIT_FAILURE;
	size_t size = info->bytes;

	if (data && run->args->npy)
		data = npy_wrap(info, data, &size);
	if (data && npu_file_write(path, data, size))
		status = cli_lib_error();
	free(data);
	free(path);
	return status;
}

static void print_output(const struct run *run, uint32_t index)
{
	const struct npu_tensor_info *info = npu_model_output(run->model, index);
	char *label = cli_asprintf("Output %u", index), *description = tensor_describe(info);
	char *name = text_escape(info->signature_name);
	void *data = get_output(run, index);

	if (data) {
		double largest;
		size_t place = tensor_argmax(info, data, &largest);

		text_print_fact(stdout, label, "%s%s%s; the largest element is %g, at %zu", name,
				name[0] ? ": " : "", description, largest, place);
	}
	free(data);
	free(name);
	free(description);
	free(label);
}

static void print_text(const struct run *run, struct printer *printer)
{
	uint64_t count = run->total.v[NPU_COUNTER_REQUESTS];
	uint64_t modelled_ns = npu_modelled_ns(&run->total, NPU_ALL_COUNTER_MASK,
					       npu_device_target(run->device));
	struct npu_statistics latency = npu_distribution_statistics(&run->latencies);
	uint32_t nr_outputs = run->failed ? 0 : npu_model_nr_outputs(run->model);

	text_print_fact(stdout, "Model", "%s on accel%d", npu_model_name(run->model),
			npu_device_index(run->device));
	if (count == 1)
		text_print_fact(stdout, "Request", "%" PRIu64 ", in %s", run->first_id,
				TEXT_NS(run->elapsed_ns));
	else
		text_print_fact(stdout, "Requests",
				"%s in %s (%.1f a second), IDs %" PRIu64 " to %" PRIu64,
				TEXT_COUNT(count), TEXT_NS(run->elapsed_ns),
				1e9 * (double)count / (double)run->elapsed_ns, run->first_id,
				run->last_id);
	text_print_fact(stdout, "Time", "%s modelled and %s observed on the device%s",
			TEXT_NS(modelled_ns / count),
			TEXT_NS(run->total.v[NPU_COUNTER_BUSY_NS] / count),
			count > 1 ? ", on average" : "");
	if (latency.count)
		text_print_fact(stdout, "Latency", "median %s, p99 %s, minimum %s, maximum %s",
				TEXT_NS(latency.p50), TEXT_NS(latency.p99),
				TEXT_NS(run->least_latency_ns), TEXT_NS(latency.max));
	for (uint32_t i = 0; i < MIN(nr_outputs, MAX_OUTPUTS_SHOWN); i++)
		print_output(run, i);
	if (nr_outputs > MAX_OUTPUTS_SHOWN)
		text_print_fact(stdout, "", "and %u more outputs", nr_outputs - MAX_OUTPUTS_SHOWN);
	putchar('\n');
	table_print_counters(printer, &run->total, NPU_ALL_COUNTER_MASK);
}

static void print_summary(const struct run *run)
{
	static const struct column columns[] = {
		{ "model", NULL, COLUMN_NAME, 0 },	  { "model_id", NULL, COLUMN_ID, 0 },
		{ "model_hash", NULL, COLUMN_HASH, 0 },	  { "device", NULL, COLUMN_ID, 0 },
		{ "first_id", NULL, COLUMN_ID, 0 },	  { "last_id", NULL, COLUMN_ID, 0 },
		{ "elapsed_ns", NULL, COLUMN_NS, 0 },	  { "latency_p50_ns", NULL, COLUMN_NS, 0 },
		{ "latency_p99_ns", NULL, COLUMN_NS, 0 }, { "latency_min_ns", NULL, COLUMN_NS, 0 },
		{ "latency_max_ns", NULL, COLUMN_NS, 0 }, TABLE_COUNTER_COLUMNS
	};
	struct npu_statistics latency = npu_distribution_statistics(&run->latencies);
	struct printer printer = { .out = stdout };
	struct table *table;

	if (run->args->format == FORMAT_TEXT) {
		print_text(run, &printer);
		return;
	}
	table = table_begin_summary(run->args->format, &printer, columns, ARRAY_SIZE(columns));
	table_string(table, npu_model_name(run->model));
	table_u64(table, npu_program_id(run->program));
	table_u64(table, npu_model_hash(run->model));
	table_u64(table, npu_device_index(run->device));
	table_u64(table, run->first_id);
	table_u64(table, run->last_id);
	table_u64(table, run->elapsed_ns);
	table_known(table, latency.count, latency.p50);
	table_known(table, latency.count, latency.p99);
	table_known(table, latency.count, run->least_latency_ns);
	table_known(table, latency.count, latency.max);
	table_end_summary(table, &run->total, NPU_ALL_COUNTER_MASK);
	if (run->args->format != FORMAT_JSON)
		return;
	json_put_target(&printer, "target", npu_device_target(run->device));
	json_put_target(&printer, "compiled_for", npu_model_target(run->model));
	json_end_object(&printer);
}

static int finish(const struct run *run)
{
	uint64_t count = run->total.v[NPU_COUNTER_REQUESTS];
	bool cut_short = !run->time_is_up && run->submitted < (run->args->repeat ?: UINT64_MAX);
	int status = run->failed ? EXIT_FAILURE : 0;

	if (!run->failed && cut_short && run->args->repeat)
		cli_warn("interrupted after %" PRIu64 " of %" PRIu64 " requests", run->submitted,
			 run->args->repeat);
	else if (!run->failed && cut_short)
		cli_warn("interrupted after %s", TEXT_NS(run->elapsed_ns));
	if (run->args->output_dir && run->latest) {
		for (uint32_t i = 0; i < npu_model_nr_outputs(run->model) && !status; i++)
			status = write_output(run, i);
	}
	if (count)
		print_summary(run);
	return cut_short ? EXIT_FAILURE : status;
}

enum {
	KEY_DEPTH = CLI_KEY_FIRST,
	KEY_WARMUP,
	KEY_DURATION,
	KEY_SEED,
	KEY_DEADLINE,
	KEY_MIN_TOPS,
	KEY_OUTPUT_FORMAT
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	static const char *const priorities[] = { "low", "normal", "high", NULL };
	struct run_args *args = state->input;

	switch (key) {
	case 'i':
		args->inputs[args->nr_inputs++] = arg;
		break;
	case 'o':
		args->output_dir = arg;
		break;
	case KEY_OUTPUT_FORMAT:
		args->npy = cli_parse_choice(state, "--output-format", arg, output_formats);
		break;
	case 'n':
		args->repeat = cli_parse_u64(state, "--repeat", arg, 1, UINT64_MAX);
		break;
	case 'p':
		args->priority = NPU_PRIORITY_LOW +
				 cli_parse_choice(state, "--priority", arg, priorities);
		break;
	case 'd':
		args->device = cli_parse_device(state, arg);
		break;
	case KEY_DEPTH:
		args->depth = cli_parse_u64(state, "--depth", arg, 1, DRM_NPU_MAX_IN_FLIGHT);
		break;
	case KEY_WARMUP:
		args->warmup = cli_parse_u64(state, "--warmup", arg, 0, UINT64_MAX);
		break;
	case KEY_DURATION:
		args->duration_ns = cli_parse_duration(state, "--duration", arg);
		if (!args->duration_ns)
			cli_usage_error(state, "--duration must be above zero");
		break;
	case ARGP_KEY_END:
		args->repeat = args->repeat ?: !args->duration_ns;
		break;
	case KEY_SEED:
		args->seed = cli_parse_u64(state, "--seed", arg, 0, UINT64_MAX);
		break;
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->model;
		break;
	case KEY_DEADLINE:
		args->deadline_ns = cli_parse_duration(state, "--deadline", arg);
		break;
	case KEY_MIN_TOPS:
		args->min_tops = cli_parse_double(state, "--min-tops", arg, 0, 1e6);
		break;
	case CLI_KEY_FORMAT:
		args->format = cli_parse_format(state, arg);
		break;
	case ARGP_KEY_ARG:
		if (args->path)
			cli_usage_error(state, "name one model; an input follows --input");
		args->path = arg;
		break;
	case ARGP_KEY_NO_ARGS:
		cli_usage_error(state, "name the model to run");
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp_option options[] = {
	{ "input", 'i', "[NAME=]FILE", 0,
	  "That input or the next: a .npy file, or row-major bytes; \"-\" is stdin. Without any, inputs are seeded",
	  0 },
	{ "seed", KEY_SEED, "N", 0, "The seed for those inputs (0)", 0 },
	{ "output-dir", 'o', "DIR", 0, "Write output0.bin, output1.bin, ... here", 0 },
	{ "output-format", KEY_OUTPUT_FORMAT, "FORMAT", 0, "bin (the default) or npy", 0 },
	{ "repeat", 'n', "N", 0, "Run N requests (1), each with the state of the one before", 0 },
	{ "duration", KEY_DURATION, "TIME", 0,
	  "Submit requests for this long, or until --repeat is reached", 0 },
	{ "warmup", KEY_WARMUP, "N", 0, "First run N requests that count in no figure", 0 },
	{ "depth", KEY_DEPTH, "N", 0, "Keep up to N requests in flight (1)", 0 },
	{ "priority", 'p', "PRIORITY", 0,
	  "low, normal (the default) or high, which needs CAP_SYS_NICE", 0 },
	{ "deadline", KEY_DEADLINE, "TIME", 0, "Give a request up this long after its submission",
	  0 },
	{ "device", 'd', "N|any", 0, "/dev/accel/accelN, or the least busy; by default the first",
	  0 },
	{ "min-tops", KEY_MIN_TOPS, "TOPS", 0, "The least busy device that is at least this fast",
	  0 },
	CLI_FORMAT_OPTION,
	{},
};

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.children = model_choice_children,
	.args_doc = "MODEL",
	.doc = "Run a .tflite or .npu model, and print the request IDs and the sum of their counters. "
	       "Ctrl-C lets the requests in flight finish and prints the sum so far.\v"
	       "Examples:\n"
	       "  npu run kws.tflite --input yes.bin --output-dir out\n"
	       "  npu run kws.npu --repeat 1000 --depth 8 --priority low --device any\n"
	       "  npu run kws.npu --warmup 10 --duration 2s",
};

static int cmd_run(int argc, char **argv)
{
	struct run_args args = {
		.inputs = (char **)cli_calloc(argc, sizeof(char *)),
		.depth = 1,
		.device = FIRST_DEVICE,
	};
	struct run run = { .args = &args };
	int status;

	cli_parse(&argp, argc, argv, &args);
	status = load(&run);
	if (!status)
		status = read_inputs(&run);
	if (!status)
		status = make_requests(&run);
	if (!status && args.output_dir)
		status = make_folder(args.output_dir);
	if (!status) {
		cli_catch_interrupts();
		status = warm_up(&run);
	}
	if (!status) {
		run_requests(&run);
		status = finish(&run);
	}

	for (uint32_t i = 0; i < run.nr_requests; i++)
		npu_request_destroy(run.requests[i]);
	npu_program_unload(run.program);
	npu_model_close(run.model);
	npu_device_close(run.device);
	for (uint32_t i = 0; run.inputs && i < args.nr_inputs; i++)
		free(run.inputs[i]);
	npu_distribution_free(&run.latencies);
	free((void *)run.inputs);
	free((void *)run.requests);
	free((void *)run.idle);
	free((void *)args.inputs);
	model_choice_free(&args.model);
	return status;
}

COMMAND(run, COMMAND_RUN, cmd_run, "Run a model and count what it costs");
