// SPDX-License-Identifier: MIT
/*
 * Runs are reported in the order in which they began. The end of a finished one comes only as its
 * request retires, which may be after later runs; until then it lasts to the start of the next.
 */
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

struct blame history_blame(const struct history *history, const struct slow_event *slow)
{
	__u64 limit = slow->end.time_ns, waited = limit - slow->queued_ns;
	const struct past_run *run;
	struct blame blame = {};

	waited -= MIN(waited, slow->busy_ns);
	for (__u64 age = 0; limit > slow->queued_ns && (run = run_before(history, age)); age++) {
		__u64 begin = MAX(run->begin_ns, slow->queued_ns);
		__u64 end = run->end_ns ? MIN(run->end_ns, limit) : limit;

		if (run->id != slow->end.id && end > begin && waited) {
			__u64 ns = MIN(end - begin, waited);

			add_holder(&blame, run, ns);
			waited -= ns;
		}
		limit = MIN(limit, run->begin_ns);
	}

	limit = MIN(limit, history->since_ns);
	if (limit > slow->queued_ns)
		blame.unknown_ns = MIN(limit - slow->queued_ns, waited);
	blame.idle_ns = waited - blame.unknown_ns;
	if (blame.count)
		qsort(blame.holders, blame.count, sizeof(*blame.holders), longest_first);
	return blame;
}

void history_free(struct history *history)
{
	free(history->runs);
}
