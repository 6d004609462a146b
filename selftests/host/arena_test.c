// SPDX-License-Identifier: GPL-2.0-only
/* The compiler's allocator: the addresses that it gives, and the work that they take. */
#include <errno.h>
#include <sys/param.h>

#include "arena.h"
#include "kselftest_harness.h"

#define STEPS	  61
#define ADDRESSES 96
#define BUFFERS	  120

/* The rule itself, on a map of every byte at every step. */
static int place_by_trial(bool used[STEPS][ADDRESSES], uint32_t first, uint32_t last,
			  uint32_t bytes)
{
	for (uint32_t start = 0; start + bytes <= ADDRESSES; start++) {
		bool is_free = true;

		for (uint32_t step = first; step <= last; step++)
			is_free &= !memchr(&used[step][start], true, bytes);
		if (!is_free)
			continue;
		for (uint32_t step = first; step <= last; step++)
			memset(&used[step][start], true, bytes);
		return (int)start;
	}
	return -ENOSPC;
}

TEST(a_buffer_gets_the_lowest_address_that_is_free_for_its_life)
{
	for (unsigned int round = 0, seed = 1; round < 4 * STEPS; round++) {
		uint32_t steps = 1 + round % STEPS, longest = 1 + rand_r(&seed) % steps;
		bool used[STEPS][ADDRESSES] = {};
		struct npu_arena arena;

		ASSERT_EQ(0, npu_arena_init(&arena, steps, ADDRESSES));
		for (int i = 0; i < BUFFERS; i++) {
			uint32_t first = rand_r(&seed) % steps, bytes = 1 + rand_r(&seed) % 8;
			uint32_t last = first + rand_r(&seed) % MIN(longest, steps - first);

			ASSERT_EQ(place_by_trial(used, first, last, bytes),
				  npu_arena_place(&arena, first, last, bytes));
		}
		for (uint32_t step = 0; step < steps; step++) {
			const bool *top = memrchr(used[step], true, ADDRESSES);

			ASSERT_EQ(top ? top + 1 - used[step] : 0, npu_arena_top(&arena, step));
		}
		npu_arena_fini(&arena);
	}
}

FIXTURE(skips){};

/* Buffer i of n is born at step i, and dies at step (@eighths * n / 8 + @slope * i). */
FIXTURE_VARIANT(skips)
{
	int eighths;
	int slope;
};

FIXTURE_VARIANT_ADD(skips, nested){ 16, -1 };
FIXTURE_VARIANT_ADD(skips, parallel){ 8, 1 };
FIXTURE_VARIANT_ADD(skips, sliding){ 1, 1 };

FIXTURE_SETUP(skips)
{
}

FIXTURE_TEARDOWN(skips)
{
}

/* Looking at each live buffer in turn would take from 1,000 to 4,000 probes a buffer. */
TEST_F(skips, cost_a_few_probes_each)
{
	const int count = 8192;
	struct npu_arena arena;

	ASSERT_EQ(0, npu_arena_init(&arena, 2 * count + 1, INT32_MAX));
	for (int i = 0; i < count; i++)
		ASSERT_LE(0,
			  npu_arena_place(&arena, i,
					  variant->eighths * count / 8 + variant->slope * i, 32));
	EXPECT_LT(arena.probes / count, 100);
	npu_arena_fini(&arena);
}

TEST_HARNESS_MAIN
