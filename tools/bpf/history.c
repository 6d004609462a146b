// SPDX-License-Identifier: MIT
/*
 * Runs are reported in the order in which they began. The end of a finished one comes only as its
 * request retires, which may be after later runs; until then it lasts to the start of the next.
 *
 * Where runs overlap, each moment is split equally among them, as the kernel does for busy_ns.
 */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cli.h"
#include "history.h"

#define MAX_RUNS (1U << 18)

/* How many runs may begin before the end of one is reported. */
#define MAX_LAG 4096

struct past_run {
	__u64 id;
	__u64 begin_ns;
	__u64 end_ns; /* 0 until it is known */
	__u32 pid;
	char comm[COMM_SIZE];
};

/* The part of a run that falls in a request's wait and run, and its share of that time. */
struct span {
	const struct past_run *run;
	__u64 begin_ns;
	__u64 end_ns;
	double share_ns;
};

struct edge {
	struct span *span;
	__u64 time_ns;
	int step; /* 1 at the beginning, -1 at the end */
};

static struct past_run *run_before(const struct history *history, __u64 age)
{
	if (age >= MIN(history->count, MAX_RUNS))
		return NULL;
	return &history->runs[(history->count - 1 - age) % MAX_RUNS];
}

static struct past_run *add_run(struct history *history, const struct run_event *event,
				__u64 begin_ns)
{
	struct past_run *run, *earlier;

	if (!history->runs)
		history->runs = cli_nonnull(calloc(MAX_RUNS, sizeof(*run)));

	run = &history->runs[history->count++ % MAX_RUNS];
	for (__u64 age = 1; (earlier = run_before(history, age)); age++, run = earlier) {
		if (earlier->begin_ns <= begin_ns)
			break;
		*run = *earlier;
	}

	*run = (struct past_run){ .id = event->id, .begin_ns = begin_ns, .pid = event->pid };
	memcpy(run->comm, event->comm, sizeof(run->comm));
	if (history->count > MAX_RUNS)
		history->since_ns = history->runs[history->count % MAX_RUNS].begin_ns;
	return run;
}

static struct past_run *find_run(const struct history *history, const struct run_event *event)
{
	struct past_run *run;

	for (__u64 age = 0; age < MAX_LAG && (run = run_before(history, age)); age++)
		if (run->id == event->id && run->begin_ns == event->begin_ns)
			return run;
	return NULL;
}

void history_add(struct history *history, const struct run_event *event)
{
	struct past_run *run;

	if (event->type == EVENT_RUN_BEGIN) {
		add_run(history, event, event->time_ns);
		return;
	}

	run = find_run(history, event);
	if (!run) {
		/* It was under way as tracing began, or its beginning was dropped. */
		run = add_run(history, event, event->begin_ns);
		history->recovered += event->begin_ns > history->since_ns;
	}
	run->end_ns = event->time_ns;
}

static void add_holder(struct blame *blame, const struct past_run *run, __u64 ns)
{
	struct holder *holder;

	for (holder = blame->holders; holder < blame->holders + blame->count; holder++) {
		if (holder->pid == run->pid && !strcmp(holder->comm, run->comm)) {
			holder->ns += ns;
			return;
		}
	}

	blame->holders =
		cli_nonnull(reallocarray(blame->holders, blame->count + 1, sizeof(*holder)));
	holder = &blame->holders[blame->count++];
	*holder = (struct holder){ .pid = run->pid, .ns = ns };
	memcpy(holder->comm, run->comm, sizeof(holder->comm));
}

static int longest_first(const void *a, const void *b)
{
	const struct holder *x = a, *y = b;

	return (x->ns < y->ns) - (x->ns > y->ns);
}

/* The runs between @slow's queueing and its end, for free(). @earliest_ns is when the first began. */
static struct span *find_spans(const struct history *history, const struct slow_event *slow,
			       enum run_order order, size_t *count, __u64 *earliest_ns)
{
	/* Behind the run that was the latest as the wait began, others may still have been going. */
	__u64 further = order == RUNS_EXCLUSIVE ? 0 : MAX_LAG, next_ns = slow->end.time_ns;
	const struct past_run *run;
	struct span *spans = NULL;
	size_t room = 0;

	*count = 0;
	for (__u64 age = 0; (run = run_before(history, age)); age++) {
		bool going = order == RUNS_OVERLAP && age < MAX_LAG;
		__u64 begin = MAX(run->begin_ns, slow->queued_ns);
		__u64 end = MIN(run->end_ns ?: going ? UINT64_MAX : next_ns, slow->end.time_ns);

		if (next_ns <= slow->queued_ns && !further--)
			break;
		next_ns = MIN(next_ns, run->begin_ns);
		if (end <= begin)
			continue;
		if (*count == room) {
			room = room * 2 + 16;
			spans = cli_nonnull(reallocarray(spans, room, sizeof(*spans)));
		}
		spans[(*count)++] = (struct span){ run, begin, end };
	}
	*earliest_ns = next_ns;
	return spans;
}

static int earliest_first(const void *a, const void *b)
{
	const struct edge *x = a, *y = b;

	return (x->time_ns > y->time_ns) - (x->time_ns < y->time_ns);
}

/* A span's share is how much @each_ns, the share of a span that was always there, grows during it. */
static void share_time(struct span *spans, size_t count)
{
	struct edge *edges = cli_nonnull(calloc(2 * count + 1, sizeof(*edges)));
	double each_ns = 0;
	int active = 0;

	for (size_t i = 0; i < count; i++) {
		edges[2 * i] = (struct edge){ &spans[i], spans[i].begin_ns, 1 };
		edges[2 * i + 1] = (struct edge){ &spans[i], spans[i].end_ns, -1 };
	}
	qsort(edges, 2 * count, sizeof(*edges), earliest_first);
	for (struct edge *edge = edges; edge < edges + 2 * count; edge++) {
		if (active)
			each_ns += (double)(edge->time_ns - edge[-1].time_ns) / active;
		edge->span->share_ns -= edge->step * each_ns;
		active += edge->step;
	}
	free(edges);
}

struct blame history_blame(const struct history *history, const struct slow_event *slow,
			   enum run_order order)
{
	__u64 waited = slow->end.time_ns - slow->queued_ns, known_ns;
	struct blame blame = {};
	size_t count;
	struct span *spans = find_spans(history, slow, order, &count, &known_ns);

	share_time(spans, count);
	waited -= MIN(waited, slow->busy_ns);
	for (size_t i = 0; i < count; i++) {
		__u64 ns = MIN((__u64)llround(spans[i].share_ns), waited);

		if (spans[i].run->id != slow->end.id && ns) {
			add_holder(&blame, spans[i].run, ns);
			waited -= ns;
		}
	}
	free(spans);

	known_ns = MIN(known_ns, history->since_ns);
	if (known_ns > slow->queued_ns)
		blame.unknown_ns = MIN(known_ns - slow->queued_ns, waited);
	blame.idle_ns = waited - blame.unknown_ns;
	if (blame.count)
		qsort(blame.holders, blame.count, sizeof(*blame.holders), longest_first);
	return blame;
}

void history_free(struct history *history)
{
	free(history->runs);
}
