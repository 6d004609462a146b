// SPDX-License-Identifier: MIT
/* npu report: where the time of a capture went. */
#include <inttypes.h>
#include <math.h>

#include "causes_view.h"
#include "selection.h"
#include "summary.h"
#include "text.h"

#define UNSET		(-1)
#define OVERVIEW_ROWS	10
#define TEXT_ROWS	100
#define DEFAULT_SLOWEST 5

#define NO_LAYERS "%" PRIu64 " requests are in no layer, since their device's driver reports none"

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

static bool is_of_layers(int view)
{
	return view == NPU_VIEW_LAYER || view == NPU_VIEW_OP;
}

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
		options->slowest = (int64_t)cli_parse_u64(state, "--slowest", arg, 0,
							  NPU_MAX_SLOWEST);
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
		if (is_of_layers(options->view) && options->selection.request_metric)
			cli_usage_error(
				state,
				"layers have no %s; choose a compute or memory counter, such as busy_cycles",
				options->selection.opts.metric);
		if (options->format == FORMAT_CSV && options->slowest > 0)
			cli_usage_error(state,
					"CSV holds one table; for --slowest, use text or json");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

/* The one table of CSV and JSON. */
static enum npu_table_view main_view(const struct options *options)
{
	return options->view == UNSET ? NPU_VIEW_MODEL : options->view;
}

/* The table that text follows with its causes, if any. */
static int view_with_causes(const struct options *options)
{
	enum npu_table_view view = main_view(options);

	return is_of_layers(view) || view == NPU_VIEW_MODEL || view == NPU_VIEW_REQUEST ?
		       (int)view :
		       UNSET;
}

static struct npu_summary_opts plan(const struct options *options)
{
	bool text = options->format == FORMAT_TEXT, overview = text && options->view == UNSET;
	bool everything = overview || options->format == FORMAT_JSON;
	NPU_OPTS(npu_summary_opts, opts, .views = NPU_VIEW_BIT(main_view(options)),
		 .in_order = options->in_order);

	if (overview)
		opts.views |= NPU_VIEW_BIT(NPU_VIEW_PROCESS) | NPU_VIEW_BIT(NPU_VIEW_RANGE);
	if (overview && !options->selection.request_metric)
		opts.views |= NPU_VIEW_BIT(NPU_VIEW_LAYER);
	opts.activity = everything || (text && options->view == NPU_VIEW_DEVICE);
	if (options->top != UNSET)
		opts.top = options->top;
	else if (text)
		opts.top = overview ? OVERVIEW_ROWS : TEXT_ROWS;
	if (options->slowest != UNSET)
		opts.slowest = options->slowest;
	else if (everything)
		opts.slowest = DEFAULT_SLOWEST;
	return opts;
}

static const char *format_rate(char buf[TEXT_NUMBER_SIZE], double bytes)
{
	return text_format_bytes(buf, (uint64_t)fmin(round(bytes), 1e19));
}

static void print_heading(const struct npu_scan *scan)
{
	const struct npu_scan_info *info = npu_scan_info(scan);
	const struct npu_capture_info *capture = info->capture;
	char busy[TEXT_NUMBER_SIZE], elapsed[TEXT_NUMBER_SIZE];
	const __u64 *total = info->total.v;

	text_print_fact(stdout, "Recorded", "%s, for %s", capture->description,
			TEXT_NS(capture->end_ns - capture->start_ns));
	selection_print_devices(scan, "Device", stdout);
	text_print_fact(stdout, "Requests", "%s (%s failed), and %s lost",
			TEXT_COUNT(total[NPU_COUNTER_REQUESTS]),
			TEXT_COUNT(total[NPU_COUNTER_ERRORS]), TEXT_COUNT(capture->lost_requests));
	if (npu_has_counter(info->counter_mask, NPU_COUNTER_BUSY_CYCLES))
		text_print_fact(stdout, "Busy", "%s cycles, %s observed",
				TEXT_COUNT(total[NPU_COUNTER_BUSY_CYCLES]),
				TEXT_NS(total[NPU_COUNTER_BUSY_NS]));
	else
		text_print_fact(stdout, "Busy", "%s", TEXT_NS(total[NPU_COUNTER_BUSY_NS]));
	if (isfinite(info->dram_while_busy) && isfinite(info->dram_over_elapsed))
		text_print_fact(stdout, "DRAM", "%s/s while busy, %s/s over the elapsed %s",
				format_rate(busy, info->dram_while_busy),
				format_rate(elapsed, info->dram_over_elapsed),
				TEXT_NS(info->elapsed_ns));
}

static void print_causes(const struct npu_summary *summary, enum npu_table_view view,
			 const struct npu_scan_info *info, struct printer *printer)
{
	struct table *table = causes_begin(printer, view == NPU_VIEW_LAYER ? "LAYER" : "NAME",
					   &info->causes);
	const struct npu_row *row;

	for (size_t i = 0; (row = npu_summary_row(summary, view, i)); i++)
		causes_add(table, row->label, &row->causes);
	table_end(table);
}

static void print_view(const struct npu_summary *summary, enum npu_table_view view,
		       const struct npu_scan_info *info, struct printer *printer)
{
	const struct npu_table *table = npu_summary_table(summary, view);
	bool of_host = view == NPU_VIEW_RANGE || view == NPU_VIEW_STEP;

	if (table->nr_rows) {
		printf("\n%s by %s%s\n", table->metric, view_names[view],
		       of_host ? " (COUNT is requests; WALL and W.* are time on the host)" : "");
		summary_print_rows(summary, view, FORMAT_TEXT, printer);
	}
	if (table->nr_dropped)
		printf("%" PRIu64 " more; --top 0 shows all\n", table->nr_dropped);
	if (is_of_layers(view) && info->without_tasks)
		printf("%" PRIu64 " requests were recorded without tasks, and count as Unknown\n",
		       info->without_tasks);
	if (is_of_layers(view) && info->without_layers)
		printf("%s" NO_LAYERS "\n", table->nr_rows ? "" : "\n", info->without_layers);
}

static void print_text(const struct npu_scan *scan, const struct npu_summary *summary,
		       int causes_view, struct printer *printer)
{
	const struct npu_scan_info *info = npu_scan_info(scan);

	print_heading(scan);
	for (int view = 0; view < NPU_NR_VIEWS; view++) {
		if (npu_summary_table(summary, view))
			print_view(summary, view, info, printer);
		if (view == causes_view && info->total.v[NPU_COUNTER_TASKS])
			print_causes(summary, view, info, printer);
	}
	if (npu_summary_activity(summary, 0)) {
		fputs("\nDevices, from the first of these requests to the last\n", stdout);
		summary_print_activity(summary, FORMAT_TEXT, printer);
	}
	if (npu_summary_slowest(summary, 0)) {
		fputs("\nSlowest requests\n", stdout);
		summary_print_slowest(summary, printer);
	}
}

static void print_json(const struct npu_scan *scan, const struct npu_summary *summary,
		       enum npu_table_view view, struct printer *printer)
{
	json_begin_object(printer, NULL);
	selection_put_summary(scan, npu_summary_table(summary, view)->metric, printer);
	json_put_string(printer, "by", view_names[view]);
	summary_print_rows(summary, view, FORMAT_JSON, printer);
	summary_print_activity(summary, FORMAT_JSON, printer);
	summary_put_slowest(summary, npu_scan_info(scan)->capture->start_ns, printer);
	json_end_object(printer);
}

static void print(const struct options *options, const struct npu_scan *scan,
		  const struct npu_summary *summary)
{
	const struct npu_scan_info *info = npu_scan_info(scan);
	struct printer printer = { .out = stdout };

	selection_warn(scan, options->path);
	if ((options->view == NPU_VIEW_CGROUP || options->selection.opts.cgroup) &&
	    info->capture->no_cgroups)
		cli_warn("the host of %s had no cgroup v2, so everything is charged to /",
			 options->path);
	if (options->format != FORMAT_TEXT && is_of_layers(options->view) && info->without_layers)
		cli_warn(NO_LAYERS, info->without_layers);

	if (options->format == FORMAT_TEXT)
		print_text(scan, summary, view_with_causes(options), &printer);
	else if (options->format == FORMAT_JSON)
		print_json(scan, summary, main_view(options), &printer);
	else
		summary_print_rows(summary, main_view(options), FORMAT_CSV, &printer);
}

static const struct argp_option option_table[] = {
	{ "by", KEY_BY, "VIEW", 0,
	  "One table, by process, cgroup, user, device, model, request, layer, op, step or range" },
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
	struct npu_summary_opts opts;
	struct npu_summary *summary;
	struct npu_scan *scan;
	int status;

	cli_parse(&argp, argc, argv, &options);
	if (selection_open(&options.selection, options.path, &scan))
		return EXIT_FAILURE;
	opts = plan(&options);
	status = selection_end(&options.selection, npu_summary_create(scan, &opts, &summary));
	if (!status)
		print(&options, scan, summary);
	npu_summary_free(summary);
	npu_scan_close(scan);
	return status;
}

COMMAND(report, COMMAND_RECORD, cmd_report, "Say where the time of a capture went");
