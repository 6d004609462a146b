// SPDX-License-Identifier: GPL-2.0-only
/* Every set of kernels against the portable one, on seeded random tasks. */
#include <stdlib.h>
#include <string.h>

#include "compute.h"
#include "kselftest_harness.h"
#include "npu_timing.h"
#include "random_task.h"
#include "simd.h"

#define TASKS_PER_OPCODE 500

FIXTURE(kernels)
{
	struct npu_compute *oracle;
	struct npu_compute *tested;
	unsigned short seed[3];
};

FIXTURE_VARIANT(kernels)
{
	enum npu_kernels kernels;
};

FIXTURE_VARIANT_ADD(kernels, avx2){ NPU_KERNELS_AVX2 };
FIXTURE_VARIANT_ADD(kernels, avx512){ NPU_KERNELS_AVX512 };

FIXTURE_SETUP(kernels)
{
	const char *seed = getenv("NPU_TEST_SEED");

	if (variant->kernels > npu_kernels_best())
		SKIP(return, "this processor lacks %s", npu_kernels_name(variant->kernels));
	self->oracle = npu_compute_create(true);
	self->tested = npu_compute_create(false);
	ASSERT_TRUE(self->oracle && self->tested);
	ASSERT_TRUE(npu_compute_use(self->tested, variant->kernels));
	self->seed[2] = seed ? strtoul(seed, NULL, 0) : 1;
}

FIXTURE_TEARDOWN(kernels)
{
	npu_compute_destroy(self->oracle);
	npu_compute_destroy(self->tested);
}

/*
 * Do @a and @b leave the same SRAM? What lies beyond it differs between them,
 * and must stay as it is.
 */
static bool agree(struct npu_compute *a, struct npu_compute *b, const struct random_task *made,
		  unsigned short seed[3])
{
	const uint32_t bytes = made->sram_bytes;
	uint8_t *sram_a = malloc(bytes + NPU_SRAM_SLACK), *sram_b = malloc(bytes + NPU_SRAM_SLACK);
	uint64_t address;
	bool same;

	if (!sram_a || !sram_b)
		abort();
	random_task_fill(made, sram_a, seed);
	memcpy(sram_b, sram_a, bytes);
	memset(sram_a + bytes, 0x11, NPU_SRAM_SLACK);
	memset(sram_b + bytes, 0xee, NPU_SRAM_SLACK);
	same = !npu_compute_run(a, &made->task, sram_a, bytes, &address) &&
	       !npu_compute_run(b, &made->task, sram_b, bytes, &address) &&
	       !memcmp(sram_a, sram_b, bytes);
	for (size_t i = bytes; i < bytes + NPU_SRAM_SLACK; i++)
		same &= sram_a[i] == 0x11 && sram_b[i] == 0xee;
	free(sram_a);
	free(sram_b);
	return same;
}

TEST_F(kernels, match_the_portable_ones)
{
	for (int opcode = NPU_OPCODE_CONV; opcode <= NPU_OPCODE_CALC; opcode++) {
		for (int i = 0; i < TASKS_PER_OPCODE; i++) {
			struct random_task made;

			random_task_make(&made, opcode, self->seed);
			ASSERT_TRUE(agree(self->oracle, self->tested, &made, self->seed))
			TH_LOG("%s task %d", npu_opcode_name(opcode), i);
		}
	}
}

/* One row of @taps taps over @pixels pixels, with every operand dense. */
static void make_row(struct random_task *made, int opcode, int pixels, int taps, int in_c,
		     int out_c)
{
	struct npu_window *w = &made->task.window;

	*made = (struct random_task){ .task = { .opcode = opcode, .flags = NPU_TASK_ACC_OUT } };
	w->in_h = w->out_h = w->kernel_h = 1;
	w->stride_h = w->stride_w = w->dilation_h = w->dilation_w = 1;
	w->in_w = w->out_w = pixels;
	w->kernel_w = taps;
	w->in.pixel_stride = w->in_c = in_c;
	w->out_c = out_c;
	w->in_zero = -77;
	w->weights = pixels * in_c;
	w->acc = w->weights + taps * out_c * (opcode == NPU_OPCODE_CONV ? in_c : 1);
	made->sram_bytes = w->acc + 4 * pixels * out_c;
}

TEST_F(kernels, match_at_the_limits_of_their_workspace)
{
	static const int rows[][5] = {
		{ NPU_OPCODE_CONV, 35, 1, NPU_SIMD_MAX_DEPTH, 17 },
		{ NPU_OPCODE_CONV, 35, 1, NPU_SIMD_MAX_DEPTH - 1, 17 },
		{ NPU_OPCODE_CONV, 2, 1, NPU_SIMD_MAX_DEPTH + 1, 3 },
		{ NPU_OPCODE_CONV, 1, 1, 3, UINT16_MAX },
		{ NPU_OPCODE_CONV, UINT16_MAX, 2, 1, 1 },
		{ NPU_OPCODE_DEPTHWISE, 400, NPU_SIMD_MAX_TAPS, 3, 3 },
		{ NPU_OPCODE_DEPTHWISE, 400, NPU_SIMD_MAX_TAPS + 1, 3, 3 },
		{ NPU_OPCODE_DEPTHWISE, 1, 2, UINT16_MAX, UINT16_MAX },
		{ NPU_OPCODE_DEPTHWISE, 1, 2, 1, UINT16_MAX },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct random_task made;

		make_row(&made, rows[i][0], rows[i][1], rows[i][2], rows[i][3], rows[i][4]);
		EXPECT_TRUE(agree(self->oracle, self->tested, &made, self->seed))
		TH_LOG("row %zu", i);
	}
}

/* Products of the extreme values, in sums that pass 32 bits many times over. */
TEST_F(kernels, sum_typed_products_in_64_bits)
{
	for (int bytes = 1; bytes <= 2; bytes++) {
		const int64_t depth = NPU_SIMD_MAX_DEPTH, weight = bytes == 1 ? -128 : -32640;
		struct npu_window *w;
		struct random_task made;
		uint64_t address;
		uint8_t *sram;

		make_row(&made, NPU_OPCODE_CONV, 1, 1, depth, 1);
		w = &made.task.window;
		made.task.flags |= NPU_TASK_TYPED;
		w->weights = 0;
		w->acc = 2 * depth;
		w->typed =
			(struct npu_typed){ { 0, 0, bytes }, .in_bytes = 2, .weight_bytes = bytes };
		sram = memset(malloc(w->acc + 8 + NPU_SRAM_SLACK), 0x80, w->acc);
		EXPECT_EQ(0, npu_compute_run(self->tested, &made.task, sram, w->acc + 8, &address));
		EXPECT_EQ(-32640 * weight * depth, npu_load(sram + w->acc, 8));
		free(sram);
	}
}

/* Such an output is unspecified, but must still not show what another client left behind. */
TEST_F(kernels, leak_nothing_when_an_output_overlaps_its_inputs)
{
	struct npu_compute *other = self->oracle;

	ASSERT_TRUE(npu_compute_use(other, variant->kernels));
	for (int i = 0; i < TASKS_PER_OPCODE; i++) {
		int opcode = i % 2 ? NPU_OPCODE_CONV : NPU_OPCODE_DEPTHWISE;
		struct random_task made;

		random_task_make(&made, opcode, self->seed);
		ASSERT_TRUE(agree(other, other, &made, self->seed));

		random_task_make(&made, opcode, self->seed);
		made.task.window.out.addr = 0;
		made.task.window.acc = 0;
		ASSERT_TRUE(agree(other, self->tested, &made, self->seed)) TH_LOG("task %d", i);
	}
}

TEST(a_task_faults_if_sram_is_one_byte_short)
{
	const struct npu_target target = { 32, 32, 1000, 1024, 16, { 0 } };
	struct npu_compute *compute = npu_compute_create(false);
	unsigned short seed[3] = { 2 };

	ASSERT_NE(NULL, compute);
	for (int opcode = NPU_OPCODE_CONV; opcode <= NPU_OPCODE_CALC; opcode++) {
		for (int i = 0; i < TASKS_PER_OPCODE; i++) {
			struct npu_task_cost cost;
			struct random_task made;
			uint64_t address = 0;

			random_task_make(&made, opcode, seed);
			ASSERT_EQ(NPU_TASK_VALID, npu_task_cost(&made.task, &target, &cost));
			/* With no SRAM at all, any access before the fault would crash. */
			ASSERT_EQ(NPU_FAULT_SRAM, npu_compute_run(compute, &made.task, NULL,
								  made.sram_bytes - 1, &address));
			ASSERT_EQ(made.sram_bytes - 1, address);
		}
	}
	npu_compute_destroy(compute);
}

TEST_HARNESS_MAIN
