/* SPDX-License-Identifier: MIT */
/*
 * The request's clock: when each task starts, and whose each cycle is. The
 * device runs by it, and libnpu estimates by it.
 *
 * Tasks issue in program order and an engine runs one at a time, so nothing can
 * start before the latest start. The cycles up to there are settled for good,
 * and the whole state is the three tasks in flight. Preemption saves it as it
 * is, which is why a preempted request ends with the same records.
 */
#ifndef NPU_SEQUENCER_H
#define NPU_SEQUENCER_H

#include "npu_timing.h"

/**
 * struct npu_sequencer - A request under way. Start from all zeroes.
 * @now: Cycles before this one have been given to a task.
 * @next: Index of the next task to issue.
 * @running: By engine; one with no cycles is free.
 * @counters: Sums over the finished tasks, by &enum npu_counter.
 */
struct npu_sequencer {
	__u64 now;
	__u64 next;
	struct npu_task_record running[NPU_NR_ENGINES];
	__u64 counters[NPU_NR_COUNTERS];
};

static inline __u64 npu_task_record_end(const struct npu_task_record *task)
{
	return task->start + task->cycles;
}

/* The cycle at which @task, the next in the program, can start on @engine. */
static inline __u64 npu_sequencer_start(const struct npu_sequencer *seq,
					const struct npu_task *task, __u32 engine)
{
	__u64 start = seq->now;
	__u32 i, j;

	for (i = 0; i < NPU_NR_ENGINES; i++) {
		const struct npu_task_record *other = &seq->running[i];
		int waits = i == engine;

		for (j = 0; j < NPU_TASK_DEPS; j++)
			waits |= task->after[j] == other->index + 1;
		if (waits && other->cycles && npu_task_record_end(other) > start)
			start = npu_task_record_end(other);
	}
	return start;
}

/* The cycle at which the last task in flight ends. */
static inline __u64 npu_sequencer_end(const struct npu_sequencer *seq)
{
	__u64 end = seq->now;
	int i;

	for (i = 0; i < NPU_NR_ENGINES; i++) {
		if (seq->running[i].cycles && npu_task_record_end(&seq->running[i]) > end)
			end = npu_task_record_end(&seq->running[i]);
	}
	return end;
}

/* The engine whose task ends first, the earlier in the program on a tie; -1 if all are free. */
static inline int npu_sequencer_first(const struct npu_sequencer *seq)
{
	__u64 end = 0;
	int i, first = -1;

	for (i = 0; i < NPU_NR_ENGINES; i++) {
		const struct npu_task_record *task = &seq->running[i];

		if (task->cycles &&
		    (first < 0 || npu_task_record_end(task) < end ||
		     (npu_task_record_end(task) == end &&
		      task->index < seq->running[first].index))) {
			first = i;
			end = npu_task_record_end(task);
		}
	}
	return first;
}

/* Give away the cycles up to @cycle, before which no task starts or ends. */
static inline void npu_sequencer_settle(struct npu_sequencer *seq, __u64 cycle)
{
	struct npu_task_record *running = seq->running;

	if (running[NPU_ENGINE_MAC].cycles) {
		running[NPU_ENGINE_MAC].busy_cycles += cycle - seq->now;
	} else if (running[NPU_ENGINE_VECTOR].cycles) {
		running[NPU_ENGINE_VECTOR].busy_cycles += cycle - seq->now;
	} else if (running[NPU_ENGINE_DMA].cycles) {
		running[NPU_ENGINE_DMA].busy_cycles += cycle - seq->now;
		running[NPU_ENGINE_DMA].stall_cycles += cycle - seq->now;
	}
	seq->now = cycle;
}

/* Move the clock to @cycle. Returns how many tasks finished, in order, into @done. */
static inline unsigned int npu_sequencer_advance(struct npu_sequencer *seq, __u64 cycle,
						 struct npu_task_record *done)
{
	unsigned int count = 0;
	int engine;

	while ((engine = npu_sequencer_first(seq)) >= 0) {
		struct npu_task_record *task = &seq->running[engine];

		if (npu_task_record_end(task) > cycle)
			break;
		npu_sequencer_settle(seq, npu_task_record_end(task));
		npu_task_record_add(task, seq->counters);
		done[count++] = *task;
		task->cycles = 0;
	}
	npu_sequencer_settle(seq, cycle);
	return count;
}

/* Start the next task now; the clock must have advanced to its start. */
static inline void npu_sequencer_issue(struct npu_sequencer *seq, const struct npu_task *task,
				       const struct npu_task_cost *cost)
{
	struct npu_task_record *record = &seq->running[cost->engine];

	__builtin_memset(record, 0, sizeof(*record));
	record->start = seq->now;
	record->macs = cost->macs;
	record->index = seq->next++;
	record->cycles = cost->cycles;
	record->dram_read_bytes = cost->dram_read_bytes;
	record->dram_write_bytes = cost->dram_write_bytes;
	record->sram_read_bytes = cost->sram_read_bytes;
	record->sram_write_bytes = cost->sram_write_bytes;
	record->engine = cost->engine;
	record->opcode = task->opcode;
	record->width = cost->width;
	record->depth = cost->depth;
}

#endif /* NPU_SEQUENCER_H */
