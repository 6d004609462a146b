// SPDX-License-Identifier: GPL-2.0-only
/* Each MAC and vector opcode on a case small enough to work out from npu_isa.h. */
#include <string.h>

#include "compute.h"
#include "kselftest_harness.h"

/* Where the operands lie. */
enum {
	IN = 0,
	SECOND = 64,
	OUT = 128,
	ACC = 192,
	CHANNELS = 256,
	TABLE = 512,
	SRAM_BYTES = 2048
};

#define HALF (1 << 30)

/* A multiplier of one half, after a shift left by one. */
#define UNSCALED { HALF, 1, 0, INT8_MIN, INT8_MAX }

#define PUT(addr, type, ...) \
	memcpy(self->sram + (addr), (type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

#define EXPECT_AT(addr, type, ...)                                                     \
	do {                                                                           \
		const type expected[] = { __VA_ARGS__ };                               \
		EXPECT_EQ(0, memcmp(self->sram + (addr), expected, sizeof(expected))); \
	} while (0)

#define RUN(task)                 \
	ASSERT_EQ(NPU_FAULT_NONE, \
		  npu_compute_run(self->compute, &(task), self->sram, SRAM_BYTES, &self->address))

FIXTURE(compute)
{
	struct npu_compute *compute;
	uint64_t address;
	uint8_t sram[SRAM_BYTES + NPU_SRAM_SLACK];
};

FIXTURE_VARIANT(compute)
{
	enum npu_kernels kernels;
};

FIXTURE_VARIANT_ADD(compute, portable){ NPU_KERNELS_PORTABLE };
FIXTURE_VARIANT_ADD(compute, avx2){ NPU_KERNELS_AVX2 };
FIXTURE_VARIANT_ADD(compute, avx512){ NPU_KERNELS_AVX512 };

FIXTURE_SETUP(compute)
{
	if (variant->kernels > npu_kernels_best())
		SKIP(return, "this processor lacks %s", npu_kernels_name(variant->kernels));
	self->compute = npu_compute_create(true);
	ASSERT_NE(NULL, self->compute);
	ASSERT_TRUE(npu_compute_use(self->compute, variant->kernels));
}

FIXTURE_TEARDOWN(compute)
{
	npu_compute_destroy(self->compute);
}

/* A window of one row, over a dense image of one row. */
static struct npu_task row_window(int opcode, int in_w, int in_c, int taps, int out_w, int out_c)
{
	return (struct npu_task){
		.opcode = opcode,
		.window = {
			.in = { IN, 0, in_c }, .out = { OUT, 0, out_c }, .acc = ACC,
			.in_h = 1, .in_w = in_w, .in_c = in_c,
			.out_h = 1, .out_w = out_w, .out_c = out_c,
			.kernel_h = 1, .kernel_w = taps,
			.stride_h = 1, .stride_w = 1, .dilation_h = 1, .dilation_w = 1,
			.quant = UNSCALED,
			.weights = opcode <= NPU_OPCODE_DEPTHWISE ? SECOND : 0,
			.channels = CHANNELS,
		},
	};
}

static struct npu_task row_elementwise(int opcode, int count)
{
	struct npu_task task;

	npu_task_init_copy(&task, OUT, IN, count);
	task.opcode = opcode;
	task.elementwise.b = (struct npu_view){ SECOND, { 0, 0, 0, 1 } };
	return task;
}

TEST_F(compute, conv_pads_and_takes_off_zero_points)
{
	struct npu_task task = row_window(NPU_OPCODE_CONV, 2, 2, 2, 2, 1);

	task.window.pad_left = 1;
	task.window.in_zero = 1;
	task.window.weight_zero = -1;
	task.window.quant.zero = -100;
	PUT(IN, int8_t, 2, 3, 4, 5);
	PUT(SECOND, int8_t, 0, 1, 2, 3);
	PUT(CHANNELS, int32_t, 7, HALF, 1);
	RUN(task);
	EXPECT_AT(OUT, int8_t, 1 * 3 + 2 * 4 + 7 - 100, 1 * 1 + 2 * 2 + 3 * 3 + 4 * 4 + 7 - 100, 0);
}

/* Halving rounds ties up; the shift after it rounds them away from zero. */
TEST_F(compute, conv_rounds_twice)
{
	struct npu_task task = row_window(NPU_OPCODE_CONV, 6, 1, 1, 6, 2);

	PUT(IN, int8_t, 1, -1, 2, -2, 5, -5);
	PUT(SECOND, int8_t, 1, 1);
	PUT(CHANNELS, int32_t, 0, 0, HALF, HALF);
	PUT(CHANNELS + 16, int8_t, 0, -1);
	RUN(task);
	EXPECT_AT(OUT, int8_t, 1, 1, 0, 0, 1, 1, -1, -1, 3, 2, -2, -1);
}

TEST_F(compute, conv_carries_and_wraps_its_accumulators)
{
	struct npu_task task = row_window(NPU_OPCODE_CONV, 1, 4, 1, 1, 2);

	task.flags = NPU_TASK_CARRY;
	task.window.in_zero = 127;
	PUT(IN, int8_t, -128, -128, -128, -128);
	PUT(SECOND, int8_t, -128, 127, -128, 127, -128, 127, -128, 127);
	PUT(ACC, int32_t, INT32_MAX, 5, 99);
	RUN(task);
	EXPECT_AT(ACC, int32_t, INT32_MIN + 4 * 255 * 128 - 1, 5 - 4 * 255 * 127, 99);
}

TEST_F(compute, depthwise_multiplies_channels_and_adds_after_clamping)
{
	struct npu_task task = row_window(NPU_OPCODE_DEPTHWISE, 3, 2, 2, 1, 4);

	task.flags = NPU_TASK_ADD;
	task.window.dilation_w = 2;
	task.window.quant.max = 40;
	task.window.addend.addr = TABLE;
	task.window.add = (struct npu_arith){ HALF, HALF, 0, 0, 0, 0, { HALF, -18, 0, -128, 127 } };
	PUT(IN, int8_t, 1, 2, 100, 100, 3, 4);
	PUT(SECOND, int8_t, 1, 2, 3, 4, 5, 6, 7, 8);
	PUT(CHANNELS, int32_t, 0, 0, 0, 9, HALF, HALF, HALF, HALF, 0x01010101);
	PUT(TABLE, int8_t, 1, -1, 10, -10);
	RUN(task);
	EXPECT_AT(OUT, int8_t, 16 + 1, 20 - 1, 34 + 10, 40 - 10);
}

TEST_F(compute, pools_leave_padding_out)
{
	struct npu_task task = row_window(NPU_OPCODE_POOL_MAX, 3, 1, 2, 4, 1);

	task.window.pad_left = 1;
	PUT(IN, int8_t, -7, -2, 5);
	RUN(task);
	EXPECT_AT(OUT, int8_t, -7, -2, 5, 5);

	task.opcode = NPU_OPCODE_POOL_AVG;
	RUN(task);
	EXPECT_AT(OUT, int8_t, -7, -5, 2, 5);

	task.window.count = 4;
	RUN(task);
	EXPECT_AT(OUT, int8_t, -2, -2, 1, 1);

	task.opcode = NPU_OPCODE_POOL_SUM;
	task.window.in_zero = -1;
	RUN(task);
	EXPECT_AT(OUT, int8_t, -6, -7, 5, 6);
}

TEST_F(compute, argmax_finds_the_first_maximum_across_tasks)
{
	struct npu_task task = row_window(NPU_OPCODE_ARGMAX, 2, 2, 2, 1, 2);

	task.flags = NPU_TASK_ACC_OUT;
	PUT(IN, int8_t, -3, -128, 9, -128);
	RUN(task);

	task.flags = NPU_TASK_ACC_IN | NPU_TASK_WIDE;
	task.window.count = 2;
	PUT(IN, int8_t, 9, -128, 8, -127);
	PUT(OUT, int64_t, -1, -1);
	RUN(task);
	EXPECT_AT(OUT, int64_t, 1, 3);
}

TEST_F(compute, fill_copy_and_lookup_follow_strides)
{
	struct npu_task task = row_elementwise(NPU_OPCODE_FILL, 2);

	task.elementwise.value = 9;
	task.elementwise.out.stride[3] = 2;
	RUN(task);
	EXPECT_AT(OUT, int8_t, 9, 0, 9, 0, 0);

	task = row_elementwise(NPU_OPCODE_COPY, 2);
	task.elementwise.size[2] = 3;
	task.elementwise.out.stride[2] = 2;
	task.elementwise.a = (struct npu_view){ IN + 2, { 0, 0, -1, 3 } };
	PUT(IN, int8_t, -128, 127, 0, 4, 5, 6);
	RUN(task);
	EXPECT_AT(OUT, int8_t, 0, 6, 127, 5, -128, 4);

	task = row_elementwise(NPU_OPCODE_LOOKUP, 3);
	task.elementwise.table = TABLE;
	self->sram[TABLE] = 11;
	self->sram[TABLE + 255] = 22;
	self->sram[TABLE + 128] = 33;
	RUN(task);
	EXPECT_AT(OUT, int8_t, 11, 22, 33);
}

TEST_F(compute, a_view_that_walks_below_address_zero_faults)
{
	struct npu_task task = row_elementwise(NPU_OPCODE_COPY, 2);

	task.elementwise.a.stride[3] = -1;
	EXPECT_EQ(NPU_FAULT_SRAM,
		  npu_compute_run(self->compute, &task, self->sram, SRAM_BYTES, &self->address));
	EXPECT_EQ(UINT64_MAX, self->address);
}

/* a counts in ones from 10, and b in halves from 0. */
TEST_F(compute, add_sub_and_mul_rescale_and_saturate)
{
	struct npu_task task = row_elementwise(NPU_OPCODE_ADD, 3);

	task.elementwise.arith =
		(struct npu_arith){ HALF, HALF, 0, -1, 10, 0, { HALF, -18, 0, -128, 127 } };
	PUT(IN, int8_t, 13, 7, 127);
	PUT(SECOND, int8_t, 5, -5, 100);
	RUN(task);
	EXPECT_AT(OUT, int8_t, 6, -6, 127);

	task.opcode = NPU_OPCODE_SUB;
	RUN(task);
	EXPECT_AT(OUT, int8_t, 1, -1, 67);

	task.opcode = NPU_OPCODE_MUL;
	task.elementwise.b.stride[3] = 0;
	task.elementwise.arith.out = (struct npu_requant)UNSCALED;
	RUN(task);
	EXPECT_AT(OUT, int8_t, 15, -15, 127);
}

/* With a table of powers of two, the shares are 1/2, 1/4, 1/8 and 1/8, in 256ths from -128. */
TEST_F(compute, softmax_gives_the_same_whole_and_pass_by_pass)
{
	struct npu_task task = {
		.opcode = NPU_OPCODE_SOFTMAX,
		.softmax = { IN, 0, OUT, 0, 1, 4, TABLE, ACC, NPU_SOFTMAX_ALL },
	};

	PUT(TABLE, int32_t, INT32_MAX, 1 << 30, 1 << 29);
	PUT(IN, int8_t, 19, 20, 18, 18);
	RUN(task);
	EXPECT_AT(OUT, int8_t, 64 - 128, 128 - 128, 32 - 128, 32 - 128);

	PUT(OUT, int8_t, 1, 1, 1, 1);
	task.flags = NPU_TASK_ACC_OUT;
	task.softmax.depth = 2;
	for (int pass = NPU_SOFTMAX_MAX; pass <= (int)NPU_SOFTMAX_OUT; pass *= 2) {
		for (int first = 0; first < 4; first += 2) {
			task.softmax.passes = pass;
			task.softmax.in = IN + first;
			task.softmax.out = OUT + first;
			RUN(task);
			task.flags = NPU_TASK_CARRY;
		}
	}
	EXPECT_AT(OUT, int8_t, 64 - 128, 128 - 128, 32 - 128, 32 - 128);
	EXPECT_AT(ACC, int32_t, 20, 2 << 19);
}

/* Halfway down the rows 0 10 and -21 -11, at their left and far beyond their right. */
TEST_F(compute, resize_blends_and_clamps_its_steps)
{
	const uint32_t real_half = 0x3f000000, real_nan = 0x7fc00000;
	struct npu_task task = {
		.opcode = NPU_OPCODE_NEAREST,
		.resize = { { IN, 2, 1 }, { OUT, 2, 1 }, TABLE, SECOND, 2, 2, 1, 2, 1, 5, 0, 0 },
	};

	PUT(IN, int8_t, 0, 10, -21, -11);
	PUT(TABLE, struct npu_resize_step, { 5, 6, 512 });
	PUT(SECOND, struct npu_resize_step, { 0, 1, 0 }, { 60000, 60001, 0 });
	RUN(task);
	EXPECT_AT(OUT, int8_t, 0, 10);

	task.opcode = NPU_OPCODE_BILINEAR;
	RUN(task);
	EXPECT_AT(OUT, int8_t, -11, -1);

	task.opcode = NPU_OPCODE_BILINEAR_F32;
	PUT(TABLE, struct npu_resize_step, { 5, 6, real_half });
	RUN(task);
	EXPECT_AT(OUT, int8_t, -10, 0);

	PUT(TABLE, struct npu_resize_step, { 5, 6, real_nan });
	RUN(task);
	EXPECT_AT(OUT, int8_t, -128, -128);
}

TEST_HARNESS_MAIN
