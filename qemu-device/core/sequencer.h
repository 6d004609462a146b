/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The request's clock: when each task starts, and whose each cycle is.
 *
 * Tasks issue in program order and an engine runs one at a time, so nothing can
 * start before the latest start. The cycles up to there are settled for good,
 * and the whole state is the three tasks in flight. Preemption saves it as it
 * is, which is why a preempted request ends with the same records.
 */
#ifndef NPU_CORE_SEQUENCER_H
#define NPU_CORE_SEQUENCER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "npu_timing.h"

struct npu_sequencer {
	/* Cycles before this one have been given to a task. */
	__u64 now;
	/* Index of the next task to issue. */
	__u64 next;
	/* By engine; one with no cycles is free. */
	struct npu_task_record running[NPU_NR_ENGINES];
	/* Sums over the finished tasks, by enum npu_counter. */
	__u64 counters[NPU_NR_COUNTERS];
};

/* The cycle at which @task, the next in the program, can start on @engine. */
uint64_t npu_sequencer_start(const struct npu_sequencer *seq, const struct npu_task *task,
			     enum npu_engine engine);

/* The cycle at which the last task in flight ends. */
uint64_t npu_sequencer_end(const struct npu_sequencer *seq);

/* Move the clock to @cycle. Returns how many tasks finished, in order, into @done. */
unsigned int npu_sequencer_advance(struct npu_sequencer *seq, uint64_t cycle,
				   struct npu_task_record done[NPU_NR_ENGINES]);

/* Start the next task now; the clock must have advanced to its start. */
void npu_sequencer_issue(struct npu_sequencer *seq, const struct npu_task *task,
			 const struct npu_task_cost *cost);

/* Whether a state read from guest memory is one that a program of @nr_tasks can be in. */
bool npu_sequencer_valid(const struct npu_sequencer *seq, uint32_t nr_tasks);

#endif /* NPU_CORE_SEQUENCER_H */
