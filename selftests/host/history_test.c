// SPDX-License-Identifier: GPL-2.0-only
/* npuslower's account of who held the device, for orders of events that a guest rarely gives. */
#include "kselftest_harness.h"

#include "bpf/history.c" /* NOLINT(bugprone-suspicious-include) */

#define VICTIM 1

static enum run_order order = RUNS_EXCLUSIVE;

void *cli_nonnull(void *allocated)
{
	if (!allocated)
		abort();
	return allocated;
}

/* Request N belongs to process N / 10. */
static void report(struct history *history, enum slower_event_type type, __u64 id, __u64 time_ns,
		   __u64 begin_ns)
{
	history_add(history, &(struct run_event){ id, time_ns, begin_ns, type, .pid = id / 10 });
}

static void run(struct history *history, __u64 id, __u64 begin_ns, __u64 end_ns)
{
	report(history, EVENT_RUN_BEGIN, id, begin_ns, 0);
	report(history, EVENT_RUN_END, id, end_ns, begin_ns);
}

/* "PID:NS ... UNKNOWN IDLE" for the victim. Frees the history. */
static const char *blame_text(struct history *history, __u64 queued_ns, __u64 end_ns, __u64 busy_ns)
{
	const struct slow_event slow = { { VICTIM, end_ns },
					 .queued_ns = queued_ns,
					 .busy_ns = busy_ns };
	struct blame blame = history_blame(history, &slow, order);
	static char text[128];
	char *at = text;

	for (size_t i = 0; i < blame.count; i++)
		at += sprintf(at, "%u:%llu ", blame.holders[i].pid, blame.holders[i].ns);
	sprintf(at, "%llu %llu", blame.unknown_ns, blame.idle_ns);
	free(blame.holders);
	history_free(history);
	return text;
}

TEST(only_the_wait_counts_and_processes_add_up)
{
	struct history history = {};

	run(&history, 20, 50, 110);
	run(&history, 30, 110, 125);
	run(&history, VICTIM, 130, 140);
	run(&history, 21, 140, 160);
	run(&history, VICTIM, 160, 170);
	run(&history, 40, 170, 900);
	EXPECT_STREQ("2:30 3:15 0 5", blame_text(&history, 100, 170, 20));
}

TEST(run_whose_end_comes_late_lasts_to_the_next)
{
	struct history history = {};

	report(&history, EVENT_RUN_BEGIN, 20, 100, 0);
	run(&history, VICTIM, 150, 160);
	EXPECT_STREQ("2:50 0 0", blame_text(&history, 100, 160, 10));
}

TEST(missed_beginning_is_recovered_from_the_end)
{
	struct history history = {};

	run(&history, 30, 100, 110);
	run(&history, VICTIM, 150, 160);
	report(&history, EVENT_RUN_END, 20, 145, 115);
	EXPECT_EQ(1, history.recovered);
	EXPECT_STREQ("2:30 3:10 0 10", blame_text(&history, 100, 160, 10));
}

TEST(missed_resume_is_recovered_from_the_end)
{
	struct history history = {};

	run(&history, 20, 10, 90);
	run(&history, 30, 90, 110);
	run(&history, VICTIM, 150, 160);
	report(&history, EVENT_RUN_END, 20, 145, 118);
	EXPECT_EQ(1, history.recovered);
	EXPECT_STREQ("2:27 3:10 0 13", blame_text(&history, 100, 160, 10));
}

TEST(missed_preemption_and_resume_leave_two_runs)
{
	struct history history = {};

	report(&history, EVENT_RUN_BEGIN, 20, 10, 0);
	run(&history, 30, 105, 120);
	report(&history, EVENT_RUN_END, 20, 145, 125);
	run(&history, VICTIM, 150, 160);
	EXPECT_STREQ("2:25 3:15 0 10", blame_text(&history, 100, 160, 10));
}

TEST(request_that_never_ran_blames_the_one_still_running)
{
	struct history history = {};

	report(&history, EVENT_RUN_BEGIN, 20, 120, 0);
	EXPECT_STREQ("2:80 0 20", blame_text(&history, 100, 200, 0));
}

TEST(time_before_tracing_is_unknown)
{
	struct history history = { .since_ns = 130 };

	report(&history, EVENT_RUN_END, 20, 150, 120);
	run(&history, VICTIM, 150, 160);
	EXPECT_EQ(0, history.recovered);
	EXPECT_STREQ("2:30 20 0", blame_text(&history, 100, 160, 10));
}

TEST(runs_that_have_aged_out_are_unknown)
{
	const __u64 count = MAX_RUNS + 1000;
	struct history history = {};
	char expected[64];

	for (__u64 i = 1; i <= count; i++)
		run(&history, 20, i, i + 1);
	snprintf(expected, sizeof(expected), "2:%u 1000 0", MAX_RUNS);
	EXPECT_STREQ(expected, blame_text(&history, 1, count + 1, 0));
}

/* From 100 to 160 it shares with process 2, and from 160 to 190 with process 3 as well. */
TEST(overlapping_runs_split_each_moment)
{
	struct history history = {};

	order = RUNS_OVERLAP;
	report(&history, EVENT_RUN_BEGIN, 20, 10, 0);
	run(&history, 40, 20, 30);
	report(&history, EVENT_RUN_BEGIN, VICTIM, 100, 0);
	run(&history, 30, 160, 190);
	report(&history, EVENT_RUN_END, VICTIM, 190, 100);
	EXPECT_STREQ("2:40 3:10 0 0", blame_text(&history, 100, 190, 40));
}

TEST(long_run_is_seen_behind_a_short_one)
{
	struct history history = {};

	order = RUNS_MAY_OVERLAP;
	report(&history, EVENT_RUN_BEGIN, 20, 10, 0);
	run(&history, 30, 20, 30);
	report(&history, EVENT_RUN_END, 20, 145, 10);
	run(&history, VICTIM, 150, 160);
	EXPECT_STREQ("2:45 0 5", blame_text(&history, 100, 160, 10));
}

TEST_HARNESS_MAIN
