// SPDX-License-Identifier: MIT
/* npu export: a capture in a form that other tools, or a browser, can show. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "export.h"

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

/* A regular file is written under another name and renamed, so a failure leaves it as it was. */
struct output {
	FILE *file;
	char *path;
	char *temporary;
};

static void (*const exporters[])(struct scan *, FILE *, enum detail) = {
	[TO_TRACE] = export_trace,
	[TO_FOLDED] = export_folded,
	[TO_FLAMEGRAPH] = export_flamegraph,
	[TO_HTML] = export_html,
};

static const char *volatile unfinished_file;

static void check_options(struct argp_state *state, const struct options *options)
{
	bool stacks = options->target == TO_FOLDED || options->target == TO_FLAMEGRAPH;

	if (!options->path)
		cli_usage_error(state, "name a capture file from npu record");
	if (options->target == TO_NOTHING)
		cli_usage_error(state, "choose --to trace, folded, flamegraph or html");
	if (!options->output && options->target != TO_FOLDED && isatty(STDOUT_FILENO))
		cli_usage_error(state, "name the output file with -o");
	if (!stacks && options->selection.metric != NPU_COUNTER_BUSY_CYCLES)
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

static void remove_unfinished(int number)
{
	if (unfinished_file)
		unlink(unfinished_file);
	signal(number, SIG_DFL);
	raise(number);
}

/* @old describes the file that is there, if any; its permissions carry over. */
static FILE *open_temporary(struct output *output, const struct stat *old)
{
	const char *slash = strrchr(output->path, '/');
	mode_t mask = umask(0);
	int fd;

	umask(mask);
	output->temporary = cli_asprintf("%.*s.npu-XXXXXX",
					 slash ? (int)(slash + 1 - output->path) : 0, output->path);
	fd = mkstemp(output->temporary);
	if (fd < 0)
		return NULL;
	unfinished_file = output->temporary;
	signal(SIGINT, remove_unfinished);
	signal(SIGTERM, remove_unfinished);
	signal(SIGXFSZ, SIG_IGN);
	fchmod(fd, old ? old->st_mode & 0777 : 0666 & ~mask);
	return cli_nonnull(fdopen(fd, "w"));
}

static bool is_capture(const char *path)
{
	struct npu_capture *capture;

	if (npu_capture_open(path, &capture))
		return false;
	npu_capture_close(capture);
	return true;
}

static int open_output(struct output *output, const char *path)
{
	struct stat st;
	bool exists;

	if (!path || !strcmp(path, "-")) {
		output->file = stdout;
		return EXIT_SUCCESS;
	}
	exists = !stat(path, &st);
	if (exists && S_ISREG(st.st_mode) && is_capture(path))
		return cli_error("%s is a capture and would be lost; choose another output", path);
	output->path = realpath(path, NULL) ?: cli_asprintf("%s", path);
	if (exists && !S_ISREG(st.st_mode))
		output->file = fopen(path, "we");
	else
		output->file = open_temporary(output, exists ? &st : NULL);
	return output->file ? EXIT_SUCCESS : cli_error("cannot write %s: %m", path);
}

static int close_output(struct output *output, int status)
{
	if (output->file && output->file != stdout) {
		bool failed = ferror(output->file);

		failed |= fclose(output->file) != 0;
		if (!status && !failed && output->temporary)
			failed = rename(output->temporary, output->path) != 0;
		if (!status && failed)
			status = cli_error("cannot write %s: %m", output->path);
		if (status && output->temporary)
			unlink(output->temporary);
	}
	unfinished_file = NULL;
	free(output->temporary);
	free(output->path);
	return status;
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
	struct output output = {};
	struct scan scan;
	int status;

	cli_parse(&argp, argc, argv, &options);
	if (scan_open(&scan, options.path, &options.selection))
		return EXIT_FAILURE;
	status = open_output(&output, options.output);
	if (!status)
		exporters[options.target](&scan, output.file, options.detail);
	status |= scan_close(&scan);
	return close_output(&output, status);
}

COMMAND(export, COMMAND_RECORD, cmd_export, "Turn a capture into a trace, flame graph or web page");
