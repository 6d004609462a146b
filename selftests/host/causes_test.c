// SPDX-License-Identifier: GPL-2.0-only
/* The split of cycles into causes, on cases worked out by hand for an array of 32 x 32. */
#include <npu/analysis.h>

#include "causes.h"
#include "expect.h"
#include "handmade.h"
#include "kselftest_harness.h"
#include "model.h"
#include "util.h"

#define EXPECT_CAUSES(causes, ...)                                       \
	do {                                                             \
		const struct npu_causes expected = { { __VA_ARGS__ } };  \
                                                                         \
		for (int cause = 0; cause < NPU_NR_CAUSES; cause++) {    \
			EXPECT_EQ(expected.v[cause], (causes)->v[cause]) \
			TH_LOG("%s", npu_cause_name(cause));             \
		}                                                        \
	} while (0)

static struct npu_task product(enum npu_opcode opcode, int m, int n, int k, uint32_t after)
{
	bool depthwise = opcode == NPU_OPCODE_DEPTHWISE;

	return (struct npu_task){ .opcode = opcode,
				  .after = { after },
				  .window = { .in_h = 1,
					      .in_w = m,
					      .in_c = depthwise ? n : k,
					      .out_h = 1,
					      .out_w = m,
					      .out_c = n,
					      .kernel_h = 1,
					      .kernel_w = depthwise ? k : 1,
					      .stride_h = 1,
					      .stride_w = 1,
					      .dilation_h = 1,
					      .dilation_w = 1 } };
}

/* Layer 0 has a load of weights and a product, 1 a depthwise one, and 2 a copy and a store. */
static struct npu_profile *estimate(bool fused)
{
	static const struct handmade_layer layers[] = {
		{ 0, "dense" }, { 1, "depthwise" }, { 2, "copy" }, { 3, "add" }
	};
	static const struct drm_npu_map_entry map[] = { { 0, 0, 1 }, { 1, 0, 3 }, { 1, 3, 1 },
							{ 2, 1, 1 }, { 3, 2, 1 }, { 4, 2, 1 } };
	const struct drm_npu_map_entry plain[] = { map[0], map[1], map[3], map[4], map[5] };
	struct npu_profile *profile;
	struct npu_model *model;
	struct npu_task tasks[5];

	npu_task_init_dma(&tasks[0], NPU_OPCODE_LOAD, NPU_SLOT_SCRATCH, 0, 0, 1600);
	tasks[1] = product(NPU_OPCODE_CONV, 49, 48, 24, 1);
	tasks[2] = product(NPU_OPCODE_DEPTHWISE, 64, 16, 9, 0);
	npu_task_init_copy(&tasks[3], 4096, 0, 640);
	npu_task_init_dma(&tasks[4], NPU_OPCODE_STORE, NPU_SLOT_SCRATCH, 0, 0, 64);
	tasks[3].after[0] = 3;
	tasks[4].after[0] = 4;
	model = handmade_model(
		&(struct handmade){ "m", tasks, 5, layers, 4, fused ? map : plain, 5 + fused });
	model->tasks[0].dma.slot = NPU_SLOT_WEIGHTS;
	npu_profile_estimate(model, NULL, &profile);
	npu_model_close(model);
	return profile;
}

/*
 * The load takes 16 + 1600 / 16 = 116 cycles. 49 x 24 by 24 x 48 has 2 x 2 folds: 4 x 62 to fill, and
 * 4 x 24 to stream, of which 49/64 have a pixel (73.5) and 48/64 of those a channel (55.1). The
 * depthwise has 2 folds, of 62 and 9, on half the columns. The copy takes 8 + 640 / 32, and the
 * store 16 + 64 / 16.
 */
TEST(each_cause_is_as_worked_out)
{
	struct npu_profile *profile = estimate(false);

	ASSERT_NE(NULL, profile);
	EXPECT_CAUSES(npu_profile_layer_causes(profile, 0), 55, 248, 22, 19, 0, 116, 0, 0);
	EXPECT_CAUSES(npu_profile_layer_causes(profile, 1), 9, 124, 0, 9, 0, 0, 0, 0);
	EXPECT_CAUSES(npu_profile_layer_causes(profile, 2), 0, 0, 0, 0, 28, 0, 20, 0);
	EXPECT_CAUSES(npu_profile_causes(profile), 64, 372, 22, 28, 28, 116, 20, 0);
	EXPECT_EQ(650, npu_profile_record(profile)->result.counters.v[NPU_COUNTER_BUSY_CYCLES]);
	npu_profile_free(profile);
}

/* A quarter of 344 is 86, which it takes from the 289 that are not useful, in proportion. */
TEST(a_fused_layer_gets_no_useful_cycles)
{
	struct npu_profile *profile = estimate(true);

	ASSERT_NE(NULL, profile);
	EXPECT_CAUSES(npu_profile_layer_causes(profile, 3), 0, 73, 7, 6, 0, 0, 0, 0);
	EXPECT_CAUSES(npu_profile_layer_causes(profile, 0), 55, 175, 15, 13, 0, 116, 0, 0);
	EXPECT_CAUSES(npu_profile_causes(profile), 64, 372, 22, 28, 28, 116, 20, 0);
	npu_profile_free(profile);
}

TEST(losses_come_largest_first_with_their_figures)
{
	struct npu_profile *profile = estimate(false);
	struct npu_loss losses[NPU_MAX_LOSSES];

	ASSERT_EQ(3, npu_profile_losses(profile, losses));
	EXPECT_EQ(NPU_CAUSE_ARRAY_FILL, losses[0].cause);
	EXPECT_EQ(372, losses[0].cycles);
	EXPECT_EQ(2, losses[0].nr_layers);
	EXPECT_EQ(1, losses[0].rows[1]);
	EXPECT_NE(NULL, strstr(losses[0].text, "K of 9 to 24, and takes 62"));
	EXPECT_NE(NULL, strstr(losses[1].text, "1600 bytes of weights, at 16"));
	EXPECT_NE(NULL, strstr(losses[2].text, "N of 16 to 48"));
	npu_profile_free(profile);
}

TEST(a_record_without_its_shape_is_not_guessed_at)
{
	const struct npu_task_record mac = { .macs = 56448,
					     .busy_cycles = 344,
					     .engine = NPU_ENGINE_MAC };
	const struct npu_task_record dma = { .busy_cycles = 116, .engine = NPU_ENGINE_DMA };
	struct npu_causes causes;
	struct npu_target target;

	npu_target_default(&target);
	causes = npu_split_task(&mac, &target);
	EXPECT_CAUSES(&causes, 55, 0, 0, 0, 0, 0, 0, 289);
	causes = npu_split_task(&dma, &target);
	EXPECT_CAUSES(&causes, 0, 0, 0, 0, 0, 0, 0, 116);
}

static uint32_t any_size(void)
{
	return random() >> random() % 31;
}

TEST(any_record_splits_exactly)
{
	for (int i = 0; i < 100000; i++) {
		const struct npu_task_record task = { .macs = any_size(),
						      .busy_cycles = any_size(),
						      .engine = random() % 4,
						      .width = any_size(),
						      .depth = any_size() };
		struct npu_causes causes =
			npu_split_task(&task, &(struct npu_target){ any_size(), any_size() });
		uint64_t left = task.busy_cycles;

		for (int cause = 0; cause < NPU_NR_CAUSES; left -= causes.v[cause++])
			ASSERT_LE(causes.v[cause], left);
		ASSERT_EQ(0, left);
	}
}

TEST_HARNESS_MAIN
