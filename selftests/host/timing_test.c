// SPDX-License-Identifier: GPL-2.0-only
/* The cycles that the device counts, against a published figure and the formulas of the manual. */
#include <npu/model.h>

#include "kselftest_harness.h"
#include "sim.h"

#define SRAM_BYTES (512 << 10)
#define DRAM_BYTES 4096

FIXTURE(timing)
{
	struct npu_target target;
	struct npu_sim_result result;
};

FIXTURE_SETUP(timing)
{
	npu_target_default(&self->target);
}

FIXTURE_TEARDOWN(timing)
{
}

#define COUNTED(NAME) (self->result.counters[NPU_COUNTER_##NAME])

static enum npu_fault run(FIXTURE_DATA(timing) * self, const struct npu_task *tasks, uint32_t count)
{
	static uint8_t dram[DRAM_BYTES];
	const struct npu_sim_slot slot = { dram, sizeof(dram), false };
	const struct npu_sim_program program = { tasks, count, SRAM_BYTES, &slot, 1, NULL };
	struct npu_sim *sim = npu_sim_create(&self->target, false);
	enum npu_fault fault;

	if (!sim)
		abort();
	fault = npu_sim_run(sim, &program, &self->result);
	npu_sim_destroy(sim);
	return fault;
}

/* An @m x @k by @k x @n product. */
static struct npu_task product(int m, int n, int k)
{
	struct npu_task task = { .opcode = NPU_OPCODE_CONV };
	struct npu_window *w = &task.window;

	w->in_h = w->out_h = w->kernel_h = w->kernel_w = 1;
	w->stride_h = w->stride_w = w->dilation_h = w->dilation_w = 1;
	w->in_w = w->out_w = m;
	w->in.pixel_stride = w->in_c = k;
	w->out.pixel_stride = w->out_c = n;
	w->weights = SRAM_BYTES / 4;
	w->channels = SRAM_BYTES / 2;
	w->out.addr = SRAM_BYTES / 4 * 3;
	return task;
}

/*
 * SCALE-Sim gives 10,175 compute cycles for this product on an output-stationary
 * 32 x 32 array. That is the number of the last cycle, counting from zero.
 */
TEST_F(timing, a_product_takes_as_long_as_in_scale_sim)
{
	struct npu_task task = product(256, 128, 256);

	ASSERT_EQ(NPU_FAULT_NONE, run(self, &task, 1));
	EXPECT_EQ(10176, COUNTED(MAC_CYCLES));
	EXPECT_EQ(10176, COUNTED(BUSY_CYCLES));
	EXPECT_EQ(256 * 128 * 256, COUNTED(MACS));
}

TEST_F(timing, pixels_fold_over_rows_and_channels_over_columns)
{
	struct npu_task task = product(9, 40, 100);

	self->target.mac_rows = 8;
	self->target.mac_cols = 16;
	ASSERT_EQ(NPU_FAULT_NONE, run(self, &task, 1));
	EXPECT_EQ(2 * 3 * (8 + 16 + 100 - 2), COUNTED(MAC_CYCLES));
	EXPECT_EQ(9 * 40 * 100, COUNTED(MACS));
	EXPECT_EQ(9 * 100 * 3 + 100 * 40 * 2 + 9 * 40, COUNTED(SRAM_READ_BYTES));
	EXPECT_EQ(9 * 40, COUNTED(SRAM_WRITE_BYTES));
}

TEST_F(timing, depthwise_runs_channels_in_parallel_and_counts_padding)
{
	struct npu_task task = product(33, 64, 64);

	task.opcode = NPU_OPCODE_DEPTHWISE;
	task.window.kernel_h = task.window.kernel_w = 3;
	ASSERT_EQ(NPU_FAULT_NONE, run(self, &task, 1));
	EXPECT_EQ(2 * 2 * (32 + 32 + 9 - 2), COUNTED(MAC_CYCLES));
	EXPECT_EQ(33 * 64 * 9, COUNTED(MACS));
}

TEST_F(timing, the_vector_engine_does_an_element_a_column_a_cycle)
{
	struct npu_task task;

	npu_task_init_fill(&task, 0, 1, 321);
	ASSERT_EQ(NPU_FAULT_NONE, run(self, &task, 1));
	EXPECT_EQ(8 + 11, COUNTED(VECTOR_CYCLES));
}

TEST_F(timing, dma_is_bound_by_bandwidth_or_by_its_runs)
{
	struct npu_task task;

	npu_task_init_dma(&task, NPU_OPCODE_LOAD, 0, 0, 0, 161);
	ASSERT_EQ(NPU_FAULT_NONE, run(self, &task, 1));
	EXPECT_EQ(16 + 11, COUNTED(DMA_CYCLES));

	task.dma.bytes = 3;
	task.dma.count[2] = 50;
	task.dma.dram_stride[2] = 8;
	task.dma.sram_stride[2] = 3;
	ASSERT_EQ(NPU_FAULT_NONE, run(self, &task, 1));
	EXPECT_EQ(16 + 50, COUNTED(DMA_CYCLES));
	EXPECT_EQ(150, COUNTED(DRAM_READ_BYTES));
}

/* The example in docs/reference/timing.md. */
TEST_F(timing, only_a_load_that_nothing_hides_is_a_stall)
{
	struct npu_task tasks[4] = { [1] = product(32, 32, 128), [3] = product(32, 32, 128) };

	npu_task_init_dma(&tasks[0], NPU_OPCODE_LOAD, 0, 0, 0, 4096);
	npu_task_init_dma(&tasks[2], NPU_OPCODE_LOAD, 0, 0, 4096, 4096);
	tasks[1].after[0] = 1;
	tasks[3].after[0] = 3;
	tasks[3].window.in.addr = 4096;
	ASSERT_EQ(NPU_FAULT_NONE, run(self, tasks, 4));
	EXPECT_EQ(2 * 272, COUNTED(DMA_CYCLES));
	EXPECT_EQ(2 * 190, COUNTED(MAC_CYCLES));
	EXPECT_EQ(272 + 82, COUNTED(STALL_CYCLES));
	EXPECT_EQ(734, COUNTED(BUSY_CYCLES));
}

TEST_F(timing, wide_elements_take_a_pass_for_each_byte)
{
	struct npu_task task = product(64, 32, 100);

	task.flags = NPU_TASK_TYPED;
	task.window.typed = (struct npu_typed){ .in_bytes = 2, .weight_bytes = 1, .out_bytes = 2 };
	ASSERT_EQ(NPU_FAULT_NONE, run(self, &task, 1));
	EXPECT_EQ(2 * (62 + 200), COUNTED(BUSY_CYCLES));
	EXPECT_EQ(64 * 32 * 100, COUNTED(MACS));
	EXPECT_EQ(64 * 200 + 2 * 3200 + 32 * 16, COUNTED(SRAM_READ_BYTES));
	EXPECT_EQ(64 * 32 * 2, COUNTED(SRAM_WRITE_BYTES));

	task = (struct npu_task){ .opcode = NPU_OPCODE_CALC };
	task.calc = (struct npu_calc){ { 1, 1, 1, 320 },
				       .bytes = { 2, 4, 1 },
				       .function = NPU_FUNCTION_MAX };
	ASSERT_EQ(NPU_FAULT_NONE, run(self, &task, 1));
	EXPECT_EQ(8 + 40, COUNTED(BUSY_CYCLES));
	EXPECT_EQ(320 * 5, COUNTED(SRAM_READ_BYTES));
}

TEST_HARNESS_MAIN
