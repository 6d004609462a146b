/* SPDX-License-Identifier: MIT */
/* From tasks in an order that gives the right result to an order that keeps the engines busy. */
#ifndef LIBNPU_COMPILER_SCHEDULE_H
#define LIBNPU_COMPILER_SCHEDULE_H

#include "plan.h"

/* Tasks of one queue keep their order. The first three share the DMA engine. */
enum npu_queue {
	NPU_QUEUE_CONSTANTS,
	NPU_QUEUE_LOADS,
	NPU_QUEUE_STORES,
	NPU_QUEUE_MAC,
	NPU_QUEUE_VECTOR,
	NPU_NR_QUEUES
};

/* How far a queue may run ahead of another, in the other's tasks. */
#define NPU_SCHEDULE_WINDOW 64

/* A main layer, and the two that it may have absorbed. */
#define NPU_MAX_JOB_LAYERS 3

/* Bytes from @start up to @end. SRAM is at 0, and each slot at npu_slot_base(). */
struct npu_range {
	uint64_t start;
	uint64_t end;
};

static inline uint64_t npu_slot_base(uint32_t slot)
{
	return (slot + 1ULL) << 32;
}

/* What a task touches: an operand or the accumulators in each range, which may be empty. */
struct npu_footprint {
	struct npu_range reads[NPU_MAX_OPERANDS - 1];
	struct npu_range writes[2];
};

/**
 * struct npu_job - A task that waits for its place in the program.
 * @task: The task, without its after[].
 * @ops: The operators that it works for, the main one first.
 * @weights: Their shares of its cost.
 * @nr_ops: Entries of @ops and @weights.
 * @cycles: Its duration.
 * @needs: For each queue, 1 + the latest job there that must end first, or 0.
 * @next: 1 + the next job of its queue, or 0.
 * @place: 1 + its index in the program, or 0 until it has one.
 * @end: The cycle at which it ends, once it has a place.
 */
struct npu_job {
	struct npu_task task;
	int32_t ops[NPU_MAX_JOB_LAYERS];
	uint32_t weights[NPU_MAX_JOB_LAYERS];
	uint32_t nr_ops;
	uint32_t cycles;
	uint32_t needs[NPU_NR_QUEUES];
	uint32_t next;
	uint32_t place;
	uint64_t end;
};

/**
 * struct npu_job_queue - The jobs of one queue.
 * @count: How many jobs the queue has had.
 * @head: 1 + the first that has no place yet, or 0.
 * @needs: The &npu_job.needs of the latest.
 * @recent: The latest ones, each at its number in the queue modulo the window.
 * @recent.job: 1 + its place in &npu_schedule.jobs.
 * @recent.footprint: What it touches.
 */
struct npu_job_queue {
	uint32_t count;
	uint32_t head;
	uint32_t needs[NPU_NR_QUEUES];
	struct {
		uint32_t job;
		struct npu_footprint footprint;
	} recent[NPU_SCHEDULE_WINDOW];
};

/**
 * struct npu_schedule - A program in the making. Zero it to start.
 * @jobs: In the order in which they were added.
 * @nr_jobs: Entries of @jobs in use.
 * @room: Entries of @jobs allocated.
 * @queues: By &enum npu_queue.
 * @sram_bytes: The end of the highest SRAM that a job touches.
 * @cycles: The program's duration; set by npu_schedule_order().
 */
struct npu_schedule {
	struct npu_job *jobs;
	uint32_t nr_jobs;
	uint32_t room;
	struct npu_job_queue queues[NPU_NR_QUEUES];
	uint32_t sram_bytes;
	uint64_t cycles;
};

/* Empty @schedule, but keep its memory. */
void npu_schedule_reset(struct npu_schedule *schedule);
void npu_schedule_fini(struct npu_schedule *schedule);

/* Add @job, of which the task, its cycles and its operators are set. */
int npu_schedule_add(struct npu_schedule *schedule, const struct npu_job *job, enum npu_queue queue,
		     const struct npu_footprint *footprint);

/* Give each job its place and its after[]. */
void npu_schedule_order(struct npu_schedule *schedule);

/* Write the ordered program and its task-to-layer map to the plan's model. */
int npu_schedule_export(const struct npu_schedule *schedule, const struct npu_plan *plan);

/* emit.c: add the jobs of a tiled plan, which has SRAM up to @budget. */
int npu_emit(const struct npu_plan *plan, uint32_t budget, struct npu_schedule *schedule);

#endif /* LIBNPU_COMPILER_SCHEDULE_H */
