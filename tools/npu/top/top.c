// SPDX-License-Identifier: MIT
/* npu top: who is using the devices, and how hard. */
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "top.h"

#define DEFAULT_PERIOD_NS 1000000000ULL
#define MIN_PERIOD_NS	  10000000ULL
#define TEXT_LAYERS	  10

enum {
	KEY_LAYERS = CLI_KEY_FIRST,
	KEY_PROC,
	KEY_BY,
};

struct top_args {
	struct top *top;
	bool batch;
	enum format format;
	uint64_t count; /* 0 for no end */
	uint32_t layers_pid;
};

struct batch {
	const struct top_args *args;
	struct top_layers *layers;
	struct printer printer;
	struct table *csv;
	struct index warned;
};

static int wait_until(struct batch *batch, uint64_t due_ns)
{
	struct top *top = batch->args->top;
	struct pollfd logs[] = {
		{ .fd = top_log_fd(top), .events = POLLIN },
		{ .fd = top_layers_fd(batch->layers), .events = POLLIN },
	};
	int err;

	do {
		poll(logs, ARRAY_SIZE(logs), period_timeout_ms(due_ns));
		err = top_drain(top) ?: top_layers_drain(batch->layers);
	} while (!err && !cli_interrupted() && npu_now_ns() < due_ns);
	return err;
}

static void warn_once(struct batch *batch, const char *note)
{
	bool added;

	cli_nonnull(index_get(&batch->warned, (struct key){ .text = note }, sizeof(struct key),
			      &added));
	if (added)
		cli_warn("%s", note);
}

static void print_frame(struct batch *batch)
{
	const struct top *top = batch->args->top;
	char *heading = batch->layers ? top_layers_describe(batch->layers) : NULL;

	for (size_t i = 0; i < top->nr_notes; i++)
		warn_once(batch, top->notes[i]);
	if (batch->args->format == FORMAT_CSV) {
		top_print_csv(top, batch->csv);
	} else if (batch->args->format == FORMAT_JSON) {
		json_begin_object(&batch->printer, NULL);
		top_print_json(top, &batch->printer);
		if (heading) {
			json_put_string(&batch->printer, "layers_note", heading);
			top_layers_print(batch->layers, FORMAT_JSON, &batch->printer, SIZE_MAX);
		}
		json_end_object(&batch->printer);
	} else {
		top_print_text(top);
		if (heading) {
			printf("\n%s\n", heading);
			top_layers_print(batch->layers, FORMAT_TEXT, &batch->printer, TEXT_LAYERS);
		}
		putchar('\n');
	}
	fflush(stdout);
	free(heading);
}

/* An interrupt ends the frame early, so that what it has gathered is printed too. */
static char *run_batch(const struct top_args *args, struct top_layers *layers)
{
	struct batch batch = { args, layers, { .out = stdout, .one_line = true } };
	uint64_t due_ns = args->top->time_ns, done = 0;
	char *error = NULL;
	bool last = false;

	if (args->format == FORMAT_CSV)
		batch.csv = top_begin_csv(&batch.printer);
	while (!error && !last && !ferror(stdout)) {
		due_ns = period_next_due(due_ns, args->top->period_ns);
		if (!cli_interrupted() && wait_until(&batch, due_ns))
			error = cli_asprintf("%s", npu_last_error());
		last = cli_interrupted() || ++done == args->count;
		error = error ?: top_update(args->top);
		if (!error)
			print_frame(&batch);
	}
	if (batch.csv)
		table_end(batch.csv);
	index_free(&batch.warned, NULL);
	top_layers_close(layers);
	return error;
}

static void check_args(struct argp_state *state, const struct top_args *args)
{
	if (args->top->period_ns < MIN_PERIOD_NS || args->top->period_ns > NPU_MAX_PERIOD_NS)
		cli_usage_error(state, "--period must be from 10ms to 24h");
	if (args->layers_pid && args->format == FORMAT_CSV)
		cli_usage_error(state, "CSV has no room for --layers; use text or json");
	if (args->layers_pid && args->top->fdinfo_only)
		cli_usage_error(state,
				"fdinfo tells nothing of layers; leave out --proc or --layers");
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct top_args *args = state->input;

	switch (key) {
	case 'b':
		args->batch = true;
		break;
	case CLI_KEY_FORMAT:
		args->format = cli_parse_format(state, arg);
		args->batch = true;
		break;
	case 'i':
		args->top->period_ns = cli_parse_duration(state, "--period", arg);
		break;
	case 'n':
		args->count = cli_parse_u64(state, "--count", arg, 1, UINT64_MAX);
		break;
	case 'd':
		args->top->chosen = cli_parse_device(state, arg);
		break;
	case 's':
		args->top->order = cli_parse_choice(state, "--sort", arg, top_order_names);
		break;
	case KEY_BY:
		args->top->view = cli_parse_choice(state, "--by", arg, top_view_names);
		break;
	case KEY_LAYERS:
		args->layers_pid = cli_parse_u64(state, "--layers", arg, 1, INT32_MAX);
		break;
	case KEY_PROC:
		args->top->scan.proc = arg;
		args->top->fdinfo_only = true;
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
	{ "batch", 'b', NULL, 0, "Print frame after frame, as with --format or without a terminal",
	  0 },
	{ "period", 'i', "T", 0, "The time that a frame covers (default 1s)", 0 },
	{ "count", 'n', "N", 0, "Stop after N frames", 0 },
	{ "device", 'd', "N", 0, "Only device N, as \"npu info\" numbers them", 0 },
	{ "sort", 's', "KIND", 0,
	  "Order by share (the default), requests, queue, p99, memory or pid", 0 },
	{ "by", KEY_BY, "VIEW", 0, "A row for each process (the default), cgroup or user", 0 },
	{ "layers", KEY_LAYERS, "PID", 0, "Show this process's costliest layers", 0 },
	{ "proc", KEY_PROC, "DIR", 0,
	  "Open no device, and read only the fdinfo of the proc tree at DIR", 0 },
	CLI_FORMAT_OPTION,
	{},
};

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.doc = "Show how busy each device is, and which processes keep it so. Select a process and "
	       "press Enter for its costliest layers. Without CAP_PERFMON, other users' processes "
	       "share one row. Without the npu module it shows what sysfs and fdinfo have.\v"
	       "Examples:\n"
	       "  npu top\n"
	       "  npu top --by cgroup --sort p99\n"
	       "  npu top --batch --count 1 --layers 4711\n"
	       "  npu top --format json | jq -c '.processes[] | [.comm, .share]'",
};

static int cmd_top(int argc, char **argv)
{
	struct top *top = cli_calloc(1, sizeof(*top));
	struct top_args args = { .top = top };
	struct top_layers *layers = NULL;
	int status = 0;
	char *error;

	top->period_ns = DEFAULT_PERIOD_NS;
	top->chosen = NPU_DEVICE_ANY;
	top->scan.proc = "/proc";
	cli_parse(&argp, argc, argv, &args);
	cli_catch_interrupts();

	error = top_update(top);
	if (!error && args.layers_pid && top_layers_open(args.layers_pid, top->chosen, &layers))
		error = cli_asprintf("%s", npu_last_error());
	if (!error && (args.batch || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)))
		error = run_batch(&args, layers);
	else if (!error)
		status = top_screen_run(top, args.count, layers);
	if (error)
		status = cli_error("%s", error);
	free(error);
	top_free(top);
	free(top);
	return status;
}

COMMAND(top, COMMAND_MONITOR, cmd_top, "Show who is using the devices, live");
