// SPDX-License-Identifier: GPL-2.0-or-later
#include "sequencer.h"

/* A cycle belongs to the task on the first of these engines that has one. */
static const enum npu_engine precedence[NPU_NR_ENGINES] = {
	NPU_ENGINE_MAC,
	NPU_ENGINE_VECTOR,
	NPU_ENGINE_DMA,
};

static uint64_t end_of(const struct npu_task_record *task)
{
	return task->start + task->cycles;
}

static bool waits_for(const struct npu_task *task, const struct npu_task_record *other)
{
	for (int i = 0; i < NPU_TASK_DEPS; i++) {
		if (task->after[i] == other->index + 1)
			return true;
	}
	return false;
}

uint64_t npu_sequencer_start(const struct npu_sequencer *seq, const struct npu_task *task,
			     enum npu_engine engine)
{
	uint64_t start = seq->now;

	for (unsigned int i = 0; i < NPU_NR_ENGINES; i++) {
		const struct npu_task_record *other = &seq->running[i];

		if (other->cycles && end_of(other) > start &&
		    (i == engine || waits_for(task, other)))
			start = end_of(other);
	}
	return start;
}

uint64_t npu_sequencer_end(const struct npu_sequencer *seq)
{
	uint64_t end = seq->now;

	for (int i = 0; i < NPU_NR_ENGINES; i++) {
		if (seq->running[i].cycles && end_of(&seq->running[i]) > end)
			end = end_of(&seq->running[i]);
	}
	return end;
}

/* The task in flight that ends first, the earlier in the program on a tie. */
static struct npu_task_record *first_to_end(struct npu_sequencer *seq)
{
	struct npu_task_record *first = NULL;

	for (int i = 0; i < NPU_NR_ENGINES; i++) {
		struct npu_task_record *task = &seq->running[i];

		if (!task->cycles)
			continue;
		if (!first || end_of(task) < end_of(first) ||
		    (end_of(task) == end_of(first) && task->index < first->index))
			first = task;
	}
	return first;
}

/* Give away the cycles up to @cycle, before which no task starts or ends. */
static void settle(struct npu_sequencer *seq, uint64_t cycle)
{
	for (int i = 0; i < NPU_NR_ENGINES; i++) {
		struct npu_task_record *owner = &seq->running[precedence[i]];

		if (!owner->cycles)
			continue;
		owner->busy_cycles += cycle - seq->now;
		if (precedence[i] == NPU_ENGINE_DMA)
			owner->stall_cycles += cycle - seq->now;
		break;
	}
	seq->now = cycle;
}

unsigned int npu_sequencer_advance(struct npu_sequencer *seq, uint64_t cycle,
				   struct npu_task_record done[NPU_NR_ENGINES])
{
	struct npu_task_record *task;
	unsigned int count = 0;

	while ((task = first_to_end(seq)) && end_of(task) <= cycle) {
		settle(seq, end_of(task));
		npu_task_record_add(task, seq->counters);
		done[count++] = *task;
		task->cycles = 0;
	}
	settle(seq, cycle);
	return count;
}

void npu_sequencer_issue(struct npu_sequencer *seq, const struct npu_task *task,
			 const struct npu_task_cost *cost)
{
	seq->running[cost->engine] = (struct npu_task_record){
		.start = seq->now,
		.macs = cost->macs,
		.index = seq->next++,
		.cycles = cost->cycles,
		.dram_read_bytes = cost->dram_read_bytes,
		.dram_write_bytes = cost->dram_write_bytes,
		.sram_read_bytes = cost->sram_read_bytes,
		.sram_write_bytes = cost->sram_write_bytes,
		.engine = cost->engine,
		.opcode = task->opcode,
	};
}

bool npu_sequencer_valid(const struct npu_sequencer *seq, uint32_t nr_tasks)
{
	uint64_t in_flight = 0;

	if (seq->next > nr_tasks || seq->now > seq->next * NPU_MAX_TASK_CYCLES)
		return false;

	for (int i = 0; i < NPU_NR_ENGINES; i++) {
		const struct npu_task_record *task = &seq->running[i];

		if (!task->cycles)
			continue;
		if (task->cycles > NPU_MAX_TASK_CYCLES || task->start > seq->now ||
		    end_of(task) <= seq->now)
			return false;
		in_flight++;
	}
	return in_flight <= seq->next && seq->counters[NPU_COUNTER_TASKS] == seq->next - in_flight;
}
