// SPDX-License-Identifier: MIT
/* npu report: where the time of a capture went. */
#include <inttypes.h>
#include <string.h>

#include "capture_activity.h"
#include "capture_slowest.h"
#include "capture_tally.h"
#include "text.h"

#define UNSET		(-1)
#define OVERVIEW_ROWS	10
#define TEXT_ROWS	100
#define DEFAULT_SLOWEST 5

enum {
	KEY_BY = CLI_KEY_FIRST,
	KEY_TOP,
	KEY_SORT,
	KEY_SLOWEST,
};

struct options {
	const char *path;
	struct selection selection;
	enum format format;
	int view;
	int64_t top;
	int64_t slowest;
	bool in_order;
};

struct report {
	struct scan scan;
	struct tally tallies[NR_VIEWS];
	size_t nr_tallies;
	bool has_activity;
	struct activity activity;
	struct slowest slowest;
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	static const char *const orders[] = { "cost", "order", NULL };
	struct options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->selection;
		break;
	case KEY_BY:
		options->view = cli_parse_choice(state, "--by", arg, view_names);
		break;
	case KEY_TOP:
		options->top = (int64_t)cli_parse_u64(state, "--top", arg, 0, INT32_MAX);
		break;
	case KEY_SORT:
		options->in_order = cli_parse_choice(state, "--sort", arg, orders);
		break;
	case KEY_SLOWEST:
		options->slowest = (int64_t)cli_parse_u64(state, "--slowest", arg, 0, MAX_SLOWEST);
		break;
	case CLI_KEY_FORMAT:
		options->format = cli_parse_format(state, arg);
		break;
	case ARGP_KEY_ARG:
		if (options->path)
			cli_usage_error(state, "name one capture; npu diff compares two");
		options->path = arg;
		break;
	case ARGP_KEY_END:
		if (!options->path)
			cli_usage_error(state, "name a capture file from npu record");
		if (options->view == VIEW_LAYER || options->view == VIEW_OP)
			metric_need_layers(state, options->selection.metric);
		if (options->format == FORMAT_CSV && options->slowest > 0)
			cli_usage_error(state,
					"CSV holds one table; for --slowest, use text or json");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static void add_tally(struct report *report, const struct options *options, enum view view,
		      size_t top)
{
	report->tallies[report->nr_tallies++] = (struct tally){
		.view = view,
		.metric = options->selection.metric,
		.top = options->top == UNSET ? top : options->top,
		.in_order = options->in_order,
	};
}

static void plan(struct report *report, const struct options *options)
{
	bool text = options->format == FORMAT_TEXT, overview = text && options->view == UNSET;
	bool everything = overview || options->format == FORMAT_JSON;

	if (overview) {
		add_tally(report, options, VIEW_PROCESS, OVERVIEW_ROWS);
		add_tally(report, options, VIEW_MODEL, OVERVIEW_ROWS);
		if (options->selection.metric < NPU_NR_TASK_COUNTERS)
			add_tally(report, options, VIEW_LAYER, OVERVIEW_ROWS);
		add_tally(report, options, VIEW_RANGE, OVERVIEW_ROWS);
	} else {
		add_tally(report, options, options->view == UNSET ? VIEW_MODEL : options->view,
			  text ? TEXT_ROWS : 0);
	}
	report->has_activity = everything || (text && options->view == VIEW_DEVICE);
	if (options->slowest != UNSET)
		report->slowest.limit = options->slowest;
	else if (everything)
		report->slowest.limit = DEFAULT_SLOWEST;
}

static void gather(struct report *report)
{
	const struct npu_capture_event *event;
	struct scan *scan = &report->scan;
	bool selected;

	while ((event = scan_next(scan))) {
		for (size_t i = 0; i < report->nr_tallies; i++)
			tally_add(&report->tallies[i], scan, event);
		if (event->request && report->has_activity)
			activity_add(&report->activity, event);
		if (event->request)
			slowest_add(&report->slowest, event);
	}
	for (size_t i = 0; i < report->nr_tallies; i++)
		tally_finish(&report->tallies[i]);
	if (!report->slowest.count)
		return;

	scan_rewind(scan);
	while ((event = scan_next_any(scan, &selected))) {
		if (event->request)
			slowest_blame(&report->slowest, event);
	}
}

static void print_heading(const struct scan *scan)
{
	const struct npu_capture_info *info = scan->info;
	const __u64 *total = scan->total.v;

	text_print_fact(stdout, "Recorded", "%s, for %s", info->description,
			TEXT_NS(info->end_ns - info->start_ns));
	text_print_fact(stdout, "Requests", "%s (%s failed), and %s lost",
			TEXT_COUNT(total[NPU_COUNTER_REQUESTS]),
			TEXT_COUNT(total[NPU_COUNTER_ERRORS]), TEXT_COUNT(info->lost_requests));
	text_print_fact(stdout, "Busy", "%s cycles", TEXT_COUNT(total[NPU_COUNTER_BUSY_CYCLES]));
}

static void print_tally(const struct tally *tally, const struct scan *scan, struct printer *printer)
{
	bool of_layers = tally->view == VIEW_LAYER || tally->view == VIEW_OP;
	bool of_host = tally->view == VIEW_RANGE || tally->view == VIEW_STEP;

	printf("\n%s by %s%s\n", metric_name(tally->metric), view_names[tally->view],
	       of_host ? " (COUNT is requests; WALL and W.* are time on the host)" : "");
	tally_print(tally, FORMAT_TEXT, printer, NULL);
	if (tally->dropped_rows)
		printf("%" PRIu64 " more; --top 0 shows all\n", tally->dropped_rows);
	if (of_layers && scan->without_tasks)
		printf("%" PRIu64 " requests were recorded without tasks, and count as Unknown\n",
		       scan->without_tasks);
}

static void print_text(struct report *report, struct printer *printer)
{
	print_heading(&report->scan);
	for (size_t i = 0; i < report->nr_tallies; i++) {
		if (report->tallies[i].rows.count)
			print_tally(&report->tallies[i], &report->scan, printer);
	}
	if (report->activity.devices.count) {
		fputs("\nDevices, from their first request to their last, and engines\n", stdout);
		activity_print(&report->activity, FORMAT_TEXT, printer);
	}
	if (report->slowest.count) {
		fputs("\nSlowest requests\n", stdout);
		slowest_print(&report->slowest, &report->scan, FORMAT_TEXT, printer);
	}
}

static void print_json(struct report *report, struct printer *printer)
{
	json_begin_object(printer, NULL);
	scan_put_summary(&report->scan, printer);
	json_put_string(printer, "by", view_names[report->tallies[0].view]);
	tally_print(&report->tallies[0], FORMAT_JSON, printer, "rows");
	activity_print(&report->activity, FORMAT_JSON, printer);
	slowest_print(&report->slowest, &report->scan, FORMAT_JSON, printer);
	json_end_object(printer);
}

static void print(struct report *report, enum format format)
{
	struct printer printer = { .out = stdout };

	if (format == FORMAT_TEXT)
		print_text(report, &printer);
	else if (format == FORMAT_JSON)
		print_json(report, &printer);
	else
		tally_print(&report->tallies[0], FORMAT_CSV, &printer, NULL);
}

static const struct argp_option option_table[] = {
	{ "by", KEY_BY, "VIEW", 0,
	  "One table, by process, cgroup, device, model, request, layer, op, step or range" },
	{ "top", KEY_TOP, "N", 0, "Print N rows, or all for 0 (default: 100 in text, else all)" },
	{ "sort", KEY_SORT, "HOW", 0, "By cost (the default), or in order of ID or name" },
	{ "slowest", KEY_SLOWEST, "N", 0, "Explain the N requests of the highest latency" },
	CLI_FORMAT_OPTION,
	{},
};

static const struct argp argp = {
	option_table,
	parse_option,
	"FILE",
	"Say where the time of a capture went. This needs no device.\v"
	"Without --by, text gives an overview: processes, models, layers, ranges, engines, idle gaps "
	"and the slowest requests. CSV and JSON then have a row for each model.\n\n"
	"Examples:\n"
	"  npu report app.cap\n"
	"  npu report app.cap --by layer --skip 10\n"
	"  npu report app.cap --by process --metric latency_ns\n"
	"  npu report app.cap --by op --metric dram_read_bytes --format csv",
	selection_options,
};

static int cmd_report(int argc, char **argv)
{
	struct options options = { .view = UNSET, .top = UNSET, .slowest = UNSET };
	struct report report = {};

	cli_parse(&argp, argc, argv, &options);
	if (scan_open(&report.scan, options.path, &options.selection))
		return EXIT_FAILURE;
	plan(&report, &options);
	gather(&report);
	if (!report.scan.failed)
		print(&report, options.format);

	for (size_t i = 0; i < report.nr_tallies; i++)
		tally_free(&report.tallies[i]);
	activity_free(&report.activity);
	slowest_free(&report.slowest);
	return scan_close(&report.scan);
}

COMMAND(report, COMMAND_RECORD, cmd_report, "Say where the time of a capture went");
