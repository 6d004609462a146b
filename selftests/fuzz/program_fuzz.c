// SPDX-License-Identifier: GPL-2.0-only
/*
 * Programs through the simulator, and each of their tasks through every set of
 * kernels. An input is an array of tasks; a byte after the last whole task takes
 * some of the SRAM away.
 */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include <npu/model.h>

#include "kernels.h"
#include "compute.h"
#include "npu_timing.h"
#include "random_task.h"
#include "sim.h"

#define MAX_TASKS  8
#define NR_SLOTS   3
#define SLOT_BYTES 4096
#define AREA_BYTES (16 << 10)

/* Longer tasks find nothing more, and slow the search. */
#define MAX_WORK (1 << 16)

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* For the comparison, outputs and carried accumulators each move to an area of their own. */
enum {
	INPUTS = 0,
	OUTPUTS = AREA_BYTES,
	CARRIES = 2 * AREA_BYTES,
	SRAM_BYTES = 3 * AREA_BYTES
};

static uint8_t noise[SRAM_BYTES];
static struct npu_target target;
static struct npu_sim *sims[2];
static struct npu_compute *compute;

static void set_up(void)
{
	unsigned short seed[3] = { 0 };

	/* Every other kibibyte has small numbers, which make shifts that do not saturate. */
	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = i & 1024 ? -(nrand48(seed) % 12) : nrand48(seed);
	npu_target_default(&target);
	target.sram_kib = AREA_BYTES / 1024;
	sims[0] = npu_sim_create(&target, true);
	sims[1] = npu_sim_create(&target, false);
	compute = npu_compute_create(false);
	assert(sims[0] && sims[1] && compute);
}

static void separate_image(struct npu_image *image, uint32_t width, uint32_t pixel_bytes)
{
	image->addr += OUTPUTS;
	if (image->pixel_stride < pixel_bytes)
		image->pixel_stride = pixel_bytes;
	if (image->row_stride < width * image->pixel_stride)
		image->row_stride = width * image->pixel_stride;
}

/* False if the view could overlap itself. */
static bool separate_view(struct npu_view *view, const __u32 *size)
{
	int64_t span = 1;

	view->addr += OUTPUTS;
	for (int i = NPU_VIEW_DIMS - 1; i >= 0; i--) {
		if (size[i] > 1 && llabs(view->stride[i]) < span)
			return false;
		span += (size[i] - 1) * llabs(view->stride[i]);
	}
	return true;
}

/* Change @task so that its output overlaps nothing, which is when the output is specified. */
static bool separate(struct npu_task *task)
{
	struct npu_window *w = &task->window;
	uint64_t outside;

	if (!npu_operands_fit(task, AREA_BYTES, &outside))
		return false;
	switch (task->opcode) {
	case NPU_OPCODE_CONV ... NPU_OPCODE_POOL_SUM:
		separate_image(&w->out, w->out_w, w->out_c * npu_window_sizes(task).out);
		/* Wider strides may have pushed the output past its area. */
		if (!npu_operands_fit(task, CARRIES, &outside))
			return false;
		w->acc += CARRIES;
		return true;
	case NPU_OPCODE_FILL ... NPU_OPCODE_MUL:
		return separate_view(&task->elementwise.out, task->elementwise.size);
	default:
		return false; /* These have only the portable kernel. */
	}
}

static void compare_kernels(struct npu_task task)
{
	static uint8_t expected[SRAM_BYTES], sram[SRAM_BYTES + NPU_SRAM_SLACK];
	uint64_t address;

	if (!separate(&task))
		return;
	for (int kernels = NPU_KERNELS_PORTABLE; npu_compute_use(compute, kernels); kernels++) {
		enum npu_fault fault;

		memcpy(sram, noise, SRAM_BYTES);
		memset(sram + SRAM_BYTES, kernels, NPU_SRAM_SLACK);
		fault = npu_compute_run(compute, &task, sram, SRAM_BYTES, &address);
		assert(!fault);
		if (kernels == NPU_KERNELS_PORTABLE)
			memcpy(expected, sram, SRAM_BYTES);
		assert(!memcmp(expected, sram, SRAM_BYTES));
	}
}

static enum npu_fault simulate(struct npu_sim *sim, struct npu_sim_program program,
			       struct npu_sim_result *result)
{
	__u64 sums[NPU_NR_COUNTERS] = { 0 };
	struct npu_task_record records[MAX_TASKS];
	struct npu_sim_slot slots[NR_SLOTS];
	enum npu_fault fault;

	for (int i = 0; i < NR_SLOTS; i++) {
		slots[i] = (struct npu_sim_slot){ malloc(SLOT_BYTES), SLOT_BYTES, i == 1 };
		memcpy(slots[i].data, noise, SLOT_BYTES);
	}
	program.slots = slots;
	program.nr_slots = NR_SLOTS;
	program.records = records;
	fault = npu_sim_run(sim, &program, result);

	for (int i = 0; i < NR_SLOTS; i++) {
		assert(slots[i].writable || !memcmp(slots[i].data, noise, SLOT_BYTES));
		free(slots[i].data);
	}
	assert(fault || result->counters[NPU_COUNTER_TASKS] == program.nr_tasks);
	for (uint64_t i = 0; i < result->counters[NPU_COUNTER_TASKS]; i++)
		npu_task_record_add(&records[i], sums);
	assert(!memcmp(sums, result->counters, sizeof(sums)));
	return fault;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct npu_task tasks[MAX_TASKS];
	const struct npu_sim_program program = {
		.tasks = tasks,
		.nr_tasks = npu_min(size / sizeof(tasks[0]), MAX_TASKS),
		.sram_bytes = AREA_BYTES - (size % sizeof(tasks[0]) ? 64 * data[size - 1] : 0),
	};
	struct npu_sim_result results[2];
	enum npu_fault faults[2];

	if (!compute)
		set_up();
	if (!program.nr_tasks)
		return -1;
	memcpy(tasks, data, program.nr_tasks * sizeof(tasks[0]));

	for (uint32_t i = 0; i < program.nr_tasks; i++) {
		struct npu_task_cost cost;

		if (npu_task_cost(&tasks[i], &target, &cost))
			continue;
		if (cost.work > MAX_WORK)
			return -1;
		compare_kernels(tasks[i]);
	}
	for (int i = 0; i < 2; i++)
		faults[i] = simulate(sims[i], program, &results[i]);
	assert(faults[0] == faults[1] && !memcmp(&results[0], &results[1], sizeof(results[0])));
	return 0;
}

/* Few random bytes are a valid task, so now and then one is written whole. No seeds are needed. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	unsigned short state[3] = { seed, seed >> 16, 1 };
	size_t at = nrand48(state) % (size / NPU_TASK_BYTES + 1) % MAX_TASKS * NPU_TASK_BYTES;
	int opcode = NPU_OPCODE_LOAD + (int)(nrand48(state) % (NPU_NR_OPCODES - 1));
	struct random_task made;

	if (max_size > MAX_TASKS * NPU_TASK_BYTES + 1)
		max_size = MAX_TASKS * NPU_TASK_BYTES + 1;
	if (nrand48(state) % 8 || at + NPU_TASK_BYTES > max_size)
		return LLVMFuzzerMutate(data, npu_min(size, max_size), max_size);

	if (opcode <= NPU_OPCODE_STORE)
		npu_task_init_dma(&made.task, opcode, NPU_SLOT_SCRATCH, 0, 0, SLOT_BYTES);
	else if (opcode == NPU_OPCODE_GATHER)
		made.task = (struct npu_task){
			.opcode = opcode,
			.gather = { { NPU_SLOT_SCRATCH,
				      0,
				      64,
				      16,
				      { 1, 1, 8 },
				      { 0, 0, 16 },
				      { 0, 0, 16 } },
				    0,
				    4,
				    SLOT_BYTES / 16 },
		};
	else
		random_task_make(&made, opcode, state);
	memcpy(data + at, &made.task, NPU_TASK_BYTES);
	return size > at + NPU_TASK_BYTES ? size : at + NPU_TASK_BYTES;
}
