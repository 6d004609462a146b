// SPDX-License-Identifier: GPL-2.0-only
/* The short names of layers: cases worked out on paper, random names and real models. */
#include <glob.h>

#include "handmade.h"
#include "kselftest_harness.h"
#include "loaded.h"

#define MAX_LAYERS    16
#define RANDOM_ROUNDS 2000

static struct npu_model *model_of(const char *const *names, uint32_t count)
{
	struct handmade_layer layers[MAX_LAYERS];

	for (uint32_t i = 0; i < count; i++)
		layers[i] = (struct handmade_layer){ (int32_t)i, names[i] };
	return handmade_model(
		&(struct handmade){ .nr_tasks = 1, .layers = layers, .nr_layers = count });
}

/* The labels are short and distinct, and the model and its layer map have the same. Closes @model. */
static void check(struct __test_metadata *_metadata, struct npu_model *model,
		  const char *const *want)
{
	struct npu_layer_map *map;

	ASSERT_NPU_OK(npu_layer_map_from_model(model, &map));
	for (uint32_t i = 0; i < npu_model_nr_layers(model); i++) {
		const char *label = npu_layer_map_row(map, i)->label;
		struct npu_model_layer layer = { sizeof(layer) };

		ASSERT_NPU_OK(npu_model_get_layer(model, i, &layer));
		EXPECT_STREQ(label, layer.label);
		EXPECT_STREQ(want ? want[i] : label, label);
		EXPECT_TRUE(*label && strlen(label) <= NPU_MAX_LABEL_LENGTH);
		for (uint32_t other = i + 1; other < npu_layer_map_nr_rows(map); other++)
			EXPECT_STRNE(label, npu_layer_map_row(map, other)->label);
	}
	npu_layer_map_free(map);
	npu_model_close(model);
}

#define CHECK(names, want) check(_metadata, model_of(names, ARRAY_SIZE(names)), want)

TEST(common_scopes_and_repeated_operators_go)
{
	const char *const names[] = {
		"tfl.quantize",
		"net/net/block_2/expand/relu6/Relu6;net/other",
		"net/net/block_2/depthwise/relu6/Relu6",
		"net/net/block_21/project/batch_norm/FusedBatchNormV3",
		"net/Logits/BiasAdd",
	};
	const char *const want[] = { "tfl.quantize", "block_2/expand", "block_2/depthwise",
				     "block_21", "Logits" };

	CHECK(names, want);
}

TEST(a_path_differs_from_those_below_it)
{
	const char *const names[] = { "a/b/c", "a.b", "a", "/x/y/", "z", "zz" };
	const char *const want[] = { "a/b", "a.b", "a", "x", "z", "zz" };

	CHECK(names, want);
}

TEST(equal_names_get_their_ids)
{
	const char *const names[] = { "dense", "dense;fused", "dense#1", "Unknown", "", "relu" };
	const char *const want[] = { "dense#0",	  "dense#1", "dense#1#2",
				     "Unknown#3", "CUSTOM",  "relu" };

	CHECK(names, want);
}

TEST(long_names_lose_their_middle_between_characters)
{
	const char *const names[] = {
		"0123456789abcdefghij_first_0123456789abcdefghij",
		"0123456789abcdefghij_other_0123456789abcdefghij",
		"éééééééééééééééééééé",
	};
	const char *const want[] = { "0123456789abcd..6789abcdefghij#0",
				     "0123456789abcd..6789abcdefghij#1", "ééééééé..ééééééé" };

	CHECK(names, want);
}

TEST(random_names_get_distinct_labels)
{
	static const char letters[] = "aaab//;#1.";
	unsigned int seed = 1;

	for (int round = 0; round < RANDOM_ROUNDS; round++) {
		char texts[MAX_LAYERS][48] = {};
		const char *names[MAX_LAYERS];

		for (int i = 0; i < MAX_LAYERS; i++) {
			for (int length = rand_r(&seed) % (2 + round % 46); length--;)
				texts[i][length] = letters[rand_r(&seed) % (2 + round % 9)];
			names[i] = texts[i];
		}
		CHECK(names, NULL);
	}
}

TEST(a_program_of_version_1_0_gets_no_label)
{
	struct npu_model_layer layer = { offsetof(struct npu_model_layer, label),
					 .label = "untouched" };
	struct npu_model *model = model_of(&(const char *){ "only" }, 1);

	ASSERT_NPU_OK(npu_model_get_layer(model, 0, &layer));
	EXPECT_STREQ("only", layer.name);
	EXPECT_STREQ("untouched", layer.label);
	npu_model_close(model);
}

TEST(public_models_need_no_ids)
{
	const char *folder = getenv("NPU_TEST_MODELS");
	char pattern[4096];
	glob_t found;

	if (!folder || !*folder)
		SKIP(return, "NPU_TEST_MODELS is not set");
	snprintf(pattern, sizeof(pattern), "%s/*/model.tflite", folder);
	ASSERT_EQ(0, glob(pattern, 0, NULL, &found));
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct npu_model_layer layer = { sizeof(layer) };
		struct npu_model *model;

		ASSERT_NPU_OK(npu_model_open(found.gl_pathv[i], NULL, &model));
		for (uint32_t index = 0; !npu_model_get_layer(model, index, &layer); index++)
			EXPECT_EQ(NULL, strchr(layer.label, '#')) TH_LOG("%s", layer.label);
		check(_metadata, model, NULL);
	}
	globfree(&found);
}

TEST_HARNESS_MAIN
