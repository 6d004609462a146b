// SPDX-License-Identifier: MIT
/* npuflame: NPU cost by process, call stack, model and layer, as folded stacks. */
#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include <npu/base.h>

#include "session.h"
#include "symbols.h"
#include "text.h"

#include "npuflame.skel.h"

#define DEFAULT_ENTRIES 65536
#define MAX_ENTRIES	(1U << 24)

enum {
	OPTION_ENTRIES = CLI_KEY_FIRST
};

struct flame {
	struct session session;
	enum npu_counter counter;
	bool chosen; /* the counter is the user's choice, so no other will do */
	uint32_t entries;
	struct npuflame_bpf *bpf;
	struct symbols symbols;
};

struct line {
	struct cost_key key;
	struct cost cost;
	char *text;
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

_Static_assert(NR_DONE_COUNTERS == NPU_NR_COUNTERS, "struct done_event must find a new counter");

static enum npu_counter parse_counter(struct argp_state *state, const char *name)
{
#define LIST_NAME(name, NAME, unit, description) " " #name
	for (int counter = 0; counter < NR_DONE_COUNTERS; counter++)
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
		flame->counter = parse_counter(state, arg);
		flame->chosen = true;
		return 0;
	case OPTION_ENTRIES:
		flame->entries = cli_parse_u64(state, "--entries", arg, 1, MAX_ENTRIES);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int on_file(void *symbols, void *event, size_t size)
{
	symbols_add_file(symbols, event);
	return 0;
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

static struct line *read_costs(const struct bpf_map *table, size_t *count)
{
	int fd = bpf_map__fd(table);
	struct cost_key key, *previous = NULL;
	struct line *lines = NULL;
	size_t room = 0;

	for (*count = 0; !bpf_map_get_next_key(fd, previous, &key); previous = &key) {
		if (*count == room) {
			room = room * 2 + 64;
			lines = cli_nonnull(reallocarray(lines, room, sizeof(*lines)));
		}
		lines[*count].key = key;
		if (!bpf_map_lookup_elem(fd, &key, &lines[*count].cost))
			++*count;
	}
	return lines;
}

static int by_stack(const void *a, const void *b)
{
	const struct line *x = a, *y = b;

	return (x->key.stack > y->key.stack) - (x->key.stack < y->key.stack);
}

static int by_text(const void *a, const void *b)
{
	const struct line *x = a, *y = b;

	return strcmp(x->text, y->text);
}

static char *fold_line(const struct line *line, const char *stack)
{
	size_t size;
	char *text;
	FILE *out = cli_nonnull(open_memstream(&text, &size));

	print_frame(out, line->key.comm);
	fprintf(out, "%s;", stack);
	if (line->key.device < 0)
		print_frame(out, line->key.model);
	else
		fprintf(out, "[device %d]", line->key.device);
	if (line->key.layer_id != LAYER_NONE) {
		fputc(';', out);
		print_frame(out,
			    line->key.layer_id == LAYER_UNKNOWN ? "Unknown" : line->cost.label);
	}
	return cli_nonnull(fclose(out) ? NULL : text);
}

static void name_lines(struct flame *flame, struct line *lines, size_t count)
{
	char *stack = NULL;

	qsort(lines, count, sizeof(*lines), by_stack);
	for (struct line *line = lines; line < lines + count; line++) {
		if (line == lines || by_stack(line, line - 1)) {
			free(stack);
			stack = fold_stack(flame, line->key.stack);
		}
		line->text = fold_line(line, stack);
	}
	free(stack);
}

static void print_stacks(struct flame *flame, const struct bpf_map *table)
{
	size_t count;
	struct line *lines = read_costs(table, &count);

	if (!count) {
		free(lines);
		return;
	}

	/* Calls from two places in one function make one line. */
	name_lines(flame, lines, count);
	qsort(lines, count, sizeof(*lines), by_text);
	for (struct line *line = lines; line < lines + count; line++) {
		if (line + 1 < lines + count && !by_text(line, line + 1))
			line[1].cost.value += line->cost.value;
		else
			fprintf(flame->session.output.file, "%s %llu\n", line->text,
				line->cost.value);
		free(line->text);
	}
	free(lines);
}

/* Cycles and nanoseconds do not add up, so one request without cycles decides for all. */
static bool falls_back_to_time(const struct flame *flame)
{
	return !flame->chosen && flame->bpf->bss->drops.uncounted;
}

static void report_weight(const struct flame *flame)
{
	const struct flame_drops *drops = &flame->bpf->bss->drops;
	const char *name = npu_counter_name(flame->counter);
	bool by_time = falls_back_to_time(flame);
	__u64 dropped = by_time ? drops->time_ns : drops->cost;

	if (!flame->bpf->bss->nr_finished)
		cli_warn("no request was both submitted and finished while tracing");
	if (by_time)
		cli_warn("the weight is busy_ns, since the device of %llu requests has no %s",
			 drops->uncounted, name);
	else if (drops->uncounted)
		cli_warn("left out %llu requests, since their device has no %s", drops->uncounted,
			 name);
	if (dropped)
		cli_warn("dropped %llu %s for lack of room: raise --entries", dropped,
			 by_time ? "busy_ns" : name);
}

static void report_drops(const struct flame *flame, __u64 missed)
{
	const struct flame_drops *drops = &flame->bpf->bss->drops;
	int fd = bpf_map__fd(flame->bpf->maps.requests);
	unsigned int unfinished = 0;
	__u64 id;

	while (!bpf_map_get_next_key(fd, unfinished ? &id : NULL, &id))
		unfinished++;
	if (unfinished)
		cli_warn("left out %u requests that had not finished%s", unfinished,
			 missed ? ", or whose end was dropped" : "");
	if (drops->requests)
		cli_warn("dropped %llu requests: over %d were in flight; use --pid or --cgroup",
			 drops->requests, MAX_IN_FLIGHT);
	if (missed)
		cli_warn("dropped %llu events that interrupted another BPF program", missed);
	if (drops->stacks)
		cli_warn("dropped the stacks of %llu requests, or their outer frames",
			 drops->stacks);
}

/* Detaching a program waits for an RCU grace period, in which a request that is retiring ends. */
static uint64_t stop(struct flame *flame)
{
	flame->bpf->bss->stopped = true;
	bpf_link__destroy(flame->bpf->links.on_submit);
	flame->bpf->links.on_submit = NULL;
	return session_detach(&flame->session);
}

int main(int argc, char **argv)
{
	const struct argp_child children[] = { { &session_argp }, {} };
	const struct argp argp = { options, parse_option, "[SECONDS] [-- CMD...]", doc, children };
	struct flame flame = { .counter = NPU_COUNTER_BUSY_CYCLES, .entries = DEFAULT_ENTRIES };
	uint64_t missed;

	session_parse(&argp, argc, argv, &flame);
	flame.bpf = cli_nonnull(npuflame_bpf__open());
	flame.bpf->rodata->counter = flame.counter;
	flame.bpf->rodata->keep_times = !flame.chosen;
	bpf_map__set_max_entries(flame.bpf->maps.stacks, flame.entries);
	bpf_map__set_max_entries(flame.bpf->maps.costs, flame.entries);
	bpf_map__set_max_entries(flame.bpf->maps.times, flame.entries);
	/* The driver keeps task records for as long as anything listens for layers. */
	bpf_program__set_autoload(flame.bpf->progs.on_layer, flame.counter < NPU_NR_TASK_COUNTERS);

	session_start(&flame.session, flame.bpf->skeleton, &flame.bpf->rodata->filter);
	session_trace(&flame.session, on_file, &flame.symbols);
	missed = stop(&flame);
	print_stacks(&flame,
		     falls_back_to_time(&flame) ? flame.bpf->maps.times : flame.bpf->maps.costs);
	report_weight(&flame);
	report_drops(&flame, missed);

	symbols_free(&flame.symbols);
	npuflame_bpf__destroy(flame.bpf);
	return session_finish(&flame.session);
}
