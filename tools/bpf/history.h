/* SPDX-License-Identifier: MIT */
/* Who held a device lately, for npuslower. */
#ifndef NPU_BPF_HISTORY_H
#define NPU_BPF_HISTORY_H

#include <linux/types.h>
#include <stddef.h>

#include "npuslower.h"

/**
 * struct history - The latest runs on one device.
 * @runs: A ring, in order of their beginning.
 * @count: How many runs there have been.
 * @since_ns: What ran before this time is not known.
 * @recovered: Runs whose beginning was not reported, but came with their end.
 */
struct history {
	struct past_run *runs;
	__u64 count;
	__u64 since_ns;
	__u64 recovered;
};

struct holder {
	__u32 pid;
	char comm[COMM_SIZE];
	__u64 ns;
};

/**
 * struct blame - What a device did while a request was queued, preempted or sharing it.
 * @holders: The processes whose requests ran, longest first. For free().
 * @count: Number of @holders.
 * @unknown_ns: The time from before the history begins.
 * @idle_ns: The time in which nothing ran.
 */
struct blame {
	struct holder *holders;
	size_t count;
	__u64 unknown_ns;
	__u64 idle_ns;
};

/* What a slow request tells about the runs on its device. */
enum run_order {
	RUNS_EXCLUSIVE,
	RUNS_MAY_OVERLAP, /* it ran alone, but others need not have */
	RUNS_OVERLAP,	  /* it shared the device, so a run that has not ended is still going */
};

void history_add(struct history *history, const struct run_event *event);
struct blame history_blame(const struct history *history, const struct slow_event *slow,
			   enum run_order order);
void history_free(struct history *history);

#endif /* NPU_BPF_HISTORY_H */
