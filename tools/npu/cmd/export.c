// SPDX-License-Identifier: MIT
/* npu export: a capture in a form that other tools, or a browser, can show. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "export.h"
#include "output.h"

enum {
	KEY_TO = CLI_KEY_FIRST,
	KEY_LEVEL,
};

enum target {
	TO_TRACE,
	TO_FOLDED,
	TO_FLAMEGRAPH,
	TO_HTML,
	TO_NOTHING
};

struct options {
	const char *path;
	const char *output;
	enum target target;
	enum detail detail;
	struct selection selection;
};

static int (*const exporters[])(const struct export_job *) = {
	[TO_TRACE] = export_trace,
	[TO_FOLDED] = export_folded,
	[TO_FLAMEGRAPH] = export_flamegraph,
	[TO_HTML] = export_html,
};

static void check_options(struct argp_state *state, const struct options *options)
{
	bool stacks = options->target == TO_FOLDED || options->target == TO_FLAMEGRAPH;
	const char *metric = options->selection.opts.metric;

	if (!options->path)
		cli_usage_error(state, "name a capture file from npu record");
	if (options->target == TO_NOTHING)
		cli_usage_error(state, "choose --to trace, folded, flamegraph or html");
	if (!options->output && options->target != TO_FOLDED && isatty(STDOUT_FILENO))
		cli_usage_error(state, "name the output file with -o");
	if (!stacks && metric && strcmp(metric, "busy_cycles") != 0)
		cli_usage_error(state, "--metric is for folded and flamegraph");
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	static const char *const targets[] = { "trace", "folded", "flamegraph", "html", NULL };
	static const char *const levels[] = { "task", "layer", "request", NULL };
	struct options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->selection;
		break;
	case 'o':
		options->output = arg;
		break;
	case KEY_TO:
		options->target = cli_parse_choice(state, "--to", arg, targets);
		break;
	case KEY_LEVEL:
		options->detail = cli_parse_choice(state, "--level", arg, levels);
		break;
	case ARGP_KEY_ARG:
		if (options->path)
			cli_usage_error(state, "name one capture, and the output with -o");
		options->path = arg;
		break;
	case ARGP_KEY_END:
		check_options(state, options);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static bool is_capture(const char *path)
{
	struct npu_capture *capture;
	struct stat st;

	if (stat(path, &st) || !S_ISREG(st.st_mode) || npu_capture_open(path, &capture))
		return false;
	npu_capture_close(capture);
	return true;
}

static int write_export(struct options *options, struct npu_scan *scan)
{
	struct export_job job = {
		.scan = scan,
		.path = options->path,
		.detail = options->detail,
		.progress = &options->selection.progress,
	};
	const char *path = options->output;
	struct output output;
	int status;

	if (path && strcmp(path, "-") != 0 && is_capture(path))
		return cli_error("%s is a capture and would be lost; choose another output", path);
	/* Passing the limit on a file's size must fail a write, so that the output is discarded. */
	signal(SIGXFSZ, SIG_IGN);
	if (output_open(&output, path, 0))
		return EXIT_FAILURE;
	job.out = output.file;
	status = selection_end(&options->selection, exporters[options->target](&job));
	if (!status && !ferror(output.file))
		selection_warn(scan, options->path);
	return output_close(&output, status);
}

static const struct argp_option option_table[] = {
	{ "to", KEY_TO, "FORMAT", 0, "trace, folded, flamegraph or html" },
	{ "output", 'o', "OUT", 0, "Write here, not to stdout" },
	{ "level", KEY_LEVEL, "LEVEL", 0,
	  "Go down to each task, layer or request (default: as far as a viewer can take)" },
	{},
};

static const struct argp argp = {
	option_table,
	parse_option,
	"FILE --to FORMAT",
	"Turn a capture into a timeline, a flame graph or a report. This needs no device.\v"
	"Formats:\n"
	"  trace       Trace Event JSON for Perfetto, on CLOCK_MONOTONIC\n"
	"  folded      a line for each stack of process, ranges, model and layer\n"
	"  flamegraph  those stacks as an SVG image that zooms\n"
	"  html        one offline page: summary, timeline, layers and roofline\n\n"
	"Examples:\n"
	"  npu export app.cap --to html -o app.html\n"
	"  npu export app.cap --to trace -o app.json --start 2 --end 2.5\n"
	"  npu export app.cap --to flamegraph -o dram.svg --metric dram_read_bytes",
	selection_options,
};

static int cmd_export(int argc, char **argv)
{
	struct options options = { .target = TO_NOTHING, .detail = DETAIL_AUTO };
	struct npu_scan *scan;
	int status;

	cli_parse(&argp, argc, argv, &options);
	if (selection_open(&options.selection, options.path, &scan))
		return EXIT_FAILURE;
	status = write_export(&options, scan);
	npu_scan_close(scan);
	return status;
}

COMMAND(export, COMMAND_RECORD, cmd_export, "Turn a capture into a trace, flame graph or web page");
