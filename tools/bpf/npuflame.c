// SPDX-License-Identifier: MIT
/* npuflame: NPU cost by process, call stack, model and layer, as folded stacks. */
#include <bpf/bpf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <npu/cgroup.h>

#include "costs.h"
#include "pace.h"
#include "session.h"
#include "symbols.h"
#include "text.h"

#include "npuflame.skel.h"

#define DEFAULT_ENTRIES 65536
#define MAX_ENTRIES	(1U << 24)
#define LATENCY_MS	200

enum {
	OPTION_ENTRIES = CLI_KEY_FIRST
};

struct flame {
	struct session session;
	bool chosen; /* the counter is the user's choice, so no other will do */
	struct npuflame_bpf *bpf;
	struct submission *submissions;
	struct npu_log *log;
	struct pace pace;
	struct costs costs;
	struct symbols symbols;
};

struct line {
	char *text;
	uint64_t value;
};

struct lines {
	struct line *all;
	size_t count;
};

static const char doc[] =
	"Show which call stacks, models and layers the NPU works for.\n"
	"\n"
	"Traces until Ctrl-C, for SECONDS, or while CMD runs. Then prints folded stacks, "
	"\"comm;main;...;model;layer cycles\", for a flame graph. Stacks are those of the "
	"submission, and need frame pointers. Without --pid or --cgroup, only CMD and its "
	"descendants are traced. If some device counts no cycles, the weight is busy_ns.\v"
	"Examples:\n"
	"  npuflame 10 >npu.folded\n"
	"  npuflame -p 1234 -e dram_read_bytes\n"
	"  npuflame --cgroup system.slice/camera.service\n"
	"  npuflame -o npu.folded -- ./app model.tflite";

static const struct argp_option options[] = {
	{ "event", 'e', "COUNTER", 0, "Weigh by this counter (default busy_cycles)" },
	{ "entries", OPTION_ENTRIES, "N", 0,
	  "Room for N pairs of stack and layer (default 65536)" },
	{},
};

static enum npu_counter parse_counter(struct argp_state *state, const char *name)
{
#define LIST_NAME(name, NAME, unit, description) " " #name
	for (int counter = 0; counter < NPU_NR_COUNTERS; counter++)
		if (!strcmp(name, npu_counter_name(counter)))
			return counter;
	cli_usage_error(state, "there is no counter '%s'; use one of" NPU_COUNTERS(LIST_NAME),
			name);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct flame *flame = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &flame->session;
		return 0;
	case 'e':
		flame->costs.counter = parse_counter(state, arg);
		flame->chosen = true;
		return 0;
	case OPTION_ENTRIES:
		flame->costs.room = cli_parse_u64(state, "--entries", arg, 1, MAX_ENTRIES);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int on_file(void *context, void *event, size_t size)
{
	symbols_add_file(&((struct flame *)context)->symbols, event);
	return 0;
}

static void join(struct flame *flame, const struct drm_npu_request_record *record)
{
	struct submission *submission = &flame->submissions[record->result.id % NR_SUBMISSIONS];
	__u64 stack = submission->stack;

	if (__sync_bool_compare_and_swap(&submission->id, record->result.id, 0))
		costs_add_request(&flame->costs, stack, record);
}

/* Returns whether more records may be waiting. */
static bool read_log(void *context)
{
	struct flame *flame = context;

	for (int i = 0; i < PACE_RECORDS; i++) {
		const struct drm_npu_record *record;
		int ret = npu_log_next(flame->log, &record);

		if (ret < 0 && ret != -EAGAIN)
			exit(cli_lib_error());
		if (ret <= 0) {
			pace_caught_up(&flame->pace);
			return false;
		}
		if (record->type == DRM_NPU_RECORD_MODEL)
			costs_add_model(&flame->costs, (const void *)record);
		else if (record->type == DRM_NPU_RECORD_REQUEST)
			join(flame, (const void *)record);
	}
	return true;
}

static void print_frame(FILE *out, const char *name)
{
	char *frame = text_escape_frame(*name ? name : "(unnamed)");

	fputs(frame, out);
	free(frame);
}

/* ";main;...", for free(). The C library's frames above main() are left out. */
static char *fold_stack(struct flame *flame, __u64 hash)
{
	char *names[MAX_FRAMES], *text;
	struct stack stack = {};
	size_t depth = 0, size;
	FILE *out = cli_nonnull(open_memstream(&text, &size));

	bpf_map_lookup_elem(bpf_map__fd(flame->bpf->maps.stacks), &hash, &stack);
	while (depth < stack.depth && (!depth || strcmp(names[depth - 1], "main") != 0)) {
		names[depth] = symbols_name(&flame->symbols, &stack.frames[depth]);
		depth++;
	}

	if (!depth)
		fputs(";[unknown]", out);
	while (depth--) {
		fputc(';', out);
		print_frame(out, names[depth]);
		free(names[depth]);
	}
	return cli_nonnull(fclose(out) ? NULL : text);
}

/* Cycles and nanoseconds do not add up, so one request without cycles decides for all. */
static bool falls_back_to_time(const struct flame *flame)
{
	return !flame->chosen && flame->costs.uncounted;
}

/* @layer is NULL for a cost that is only known for whole requests. */
static void add_line(struct lines *lines, const struct site *site, const char *stack,
		     const char *layer, uint64_t value)
{
	struct line *line = &lines->all[lines->count];
	size_t size;
	FILE *out;

	if (!value)
		return;
	out = cli_nonnull(open_memstream(&line->text, &size));
	print_frame(out, site->key.text);
	fprintf(out, "%s;", stack);
	if (site->model)
		print_frame(out, site->model->key.text);
	else
		fprintf(out, "[device %u]", site->device);
	if (layer) {
		fputc(';', out);
		print_frame(out, layer);
	}
	cli_nonnull(fclose(out) ? NULL : line->text);
	line->value = value;
	lines->count++;
}

static void add_lines(struct flame *flame, struct lines *lines, const struct site *site,
		      const char *stack)
{
	if (falls_back_to_time(flame))
		add_line(lines, site, stack, NULL, site->busy_ns);
	else
		for (uint32_t row = 0; row < site->nr_rows; row++)
			add_line(lines, site, stack, costs_label(site, row), site->rows[row]);
}

static int by_text(const void *a, const void *b)
{
	const struct line *x = a, *y = b;

	return strcmp(x->text, y->text);
}

static void print_stacks(struct flame *flame)
{
	struct lines lines = { cli_nonnull(calloc(flame->costs.used + 1, sizeof(*lines.all))) };
	const struct site *site, *last = NULL;
	char *stack = NULL;

	index_sort(&flame->costs.sites, NULL);
	index_for_each(site, &flame->costs.sites) {
		if (!last || last->key.major != site->key.major) {
			free(stack);
			stack = fold_stack(flame, site->key.major);
		}
		add_lines(flame, &lines, site, stack);
		last = site;
	}
	free(stack);

	/* Calls from two places in one function make one line. */
	qsort(lines.all, lines.count, sizeof(*lines.all), by_text);
	for (struct line *line = lines.all, *end = line + lines.count; line < end; line++) {
		if (line + 1 < end && !by_text(line, line + 1))
			line[1].value += line->value;
		else
			fprintf(flame->session.output.file, "%s %" PRIu64 "\n", line->text,
				line->value);
		free(line->text);
	}
	free(lines.all);
}

static void report_weight(const struct flame *flame)
{
	const struct costs *costs = &flame->costs;
	const char *name = npu_counter_name(costs->counter);
	bool by_time = falls_back_to_time(flame);
	uint64_t dropped = by_time ? costs->dropped_ns : costs->dropped;

	if (!costs->requests)
		cli_warn("no request was both submitted and finished while tracing");
	if (by_time)
		cli_warn("the weight is busy_ns, since the device of %" PRIu64
			 " requests has no %s",
			 costs->uncounted, name);
	else if (costs->uncounted)
		cli_warn("left out %" PRIu64 " requests, since their device has no %s",
			 costs->uncounted, name);
	if (dropped)
		cli_warn("dropped %" PRIu64 " %s for lack of room: raise --entries", dropped,
			 by_time ? "busy_ns" : name);
}

static void report_drops(const struct flame *flame, __u64 missed)
{
	__u64 unfinished = flame->bpf->bss->overwritten_requests;
	struct drm_npu_reader_status status = {};

	for (uint32_t i = 0; i < NR_SUBMISSIONS; i++)
		unfinished += !!flame->submissions[i].id;
	npu_log_status(flame->log, &status);
	if (unfinished)
		cli_warn("left out %llu requests that had not finished%s", unfinished,
			 status.lost_requests ? ", or that the log lost; raise log_size_kib" : "");
	if (missed)
		cli_warn("dropped %llu events that interrupted another BPF program", missed);
	if (flame->bpf->bss->incomplete_stacks)
		cli_warn("dropped the stacks of %llu requests, or their outer frames",
			 flame->bpf->bss->incomplete_stacks);
}

/* The log's filter is the programs' own, so that nobody else's requests cost anything. */
static void open_log(struct flame *flame)
{
	const struct filter *filter = &flame->bpf->rodata->filter;
	const char *cgroup = flame->session.cgroup;
	NPU_OPTS(npu_log_opts, opts, .flags = DRM_NPU_LOG_MODELS | DRM_NPU_LOG_NONBLOCK,
		 .pid = filter->pid ?: filter->ancestor, .latency_ms = LATENCY_MS);

	if (filter->ancestor)
		opts.flags |= DRM_NPU_LOG_DESCENDANTS;
	if (costs_have_layers(&flame->costs))
		opts.flags |= DRM_NPU_LOG_TASKS;
	if ((cgroup && npu_cgroup_id(cgroup, &opts.cgroup_id)) ||
	    npu_log_open(NULL, &opts, &flame->log))
		exit(cli_lib_error());

	flame->submissions = mmap(NULL, NR_SUBMISSIONS * sizeof(*flame->submissions),
				  PROT_READ | PROT_WRITE, MAP_SHARED,
				  bpf_map__fd(flame->bpf->maps.submissions), 0);
	if (flame->submissions == MAP_FAILED)
		exit(cli_error("cannot map the table of requests: %m"));
}

static void trace(struct flame *flame)
{
	session_begin(&flame->session, on_file, flame);
	pace_start(&flame->pace, npu_log_fd(flame->log));
	session_follow(&flame->session, npu_log_fd(flame->log), read_log, flame);

	flame->bpf->bss->stopped = true;
	if (npu_log_stop(flame->log))
		exit(cli_lib_error());
	while (read_log(flame))
		;
	pace_stop(&flame->pace);
}

int main(int argc, char **argv)
{
	const struct argp_child children[] = { { &session_argp }, {} };
	const struct argp argp = { options, parse_option, "[SECONDS] [-- CMD...]", doc, children };
	struct flame flame = { .costs = { NPU_COUNTER_BUSY_CYCLES, DEFAULT_ENTRIES } };
	uint64_t missed;

	session_parse(&argp, argc, argv, &flame);
	flame.bpf = cli_nonnull(npuflame_bpf__open());
	bpf_map__set_max_entries(flame.bpf->maps.stacks, flame.costs.room);

	/* The log comes before the programs, so that it has every request that they see. */
	session_load(&flame.session, flame.bpf->skeleton, &flame.bpf->rodata->filter);
	open_log(&flame);
	trace(&flame);
	missed = session_detach(&flame.session);
	print_stacks(&flame);
	report_weight(&flame);
	report_drops(&flame, missed);

	npu_log_close(flame.log);
	costs_free(&flame.costs);
	symbols_free(&flame.symbols);
	npuflame_bpf__destroy(flame.bpf);
	return session_finish(&flame.session);
}
