// SPDX-License-Identifier: GPL-2.0-only
/*
 * However a model is cut into tasks, and in whatever order their dependencies let them run, it gives
 * TensorFlow Lite's bytes. NPU_TEST_SEED changes the targets and the orders.
 */
#include <glob.h>
#include <limits.h>

#include "model.h"
#include "kselftest_harness.h"
#include "model_case.h"
#include "npu_timing.h"
#include "reference.h"
#include "util.h"

#define TIMEOUT		 120
#define TARGETS_PER_CASE 12
#define LARGE		 "selftests/tflite/large/"

FIXTURE(tiling)
{
	unsigned int seed;
};

FIXTURE_SETUP(tiling)
{
	self->seed = strtoul(getenv("NPU_TEST_SEED") ?: "1", NULL, 0);
}

FIXTURE_TEARDOWN(tiling)
{
}

/* Small values are the likelier, as they make for more tiles. */
static uint32_t pick(unsigned int *seed, uint32_t least, uint32_t most)
{
	uint32_t span = 1 + rand_r(seed) % (most - least + 1);

	return least + rand_r(seed) % span;
}

static enum npu_engine engine_of(const struct npu_model *model, uint32_t task)
{
	struct npu_task_cost cost;

	npu_task_cost(&model->tasks[task], &model->target, &cost);
	return cost.engine;
}

/* The first task of @engine from @task on, or the number of tasks. */
static uint32_t next_of(const struct npu_model *model, enum npu_engine engine, uint32_t task)
{
	while (task < model->nr_tasks && engine_of(model, task) != engine)
		task++;
	return task;
}

static bool is_ready(const struct npu_model *model, const uint32_t *next, uint32_t task)
{
	for (int i = 0; task < model->nr_tasks && i < NPU_TASK_DEPS; i++) {
		uint32_t after = model->tasks[task].after[i];

		if (after && next[engine_of(model, after - 1)] < after)
			return false;
	}
	return task < model->nr_tasks;
}

/*
 * The device computes in program order, so a missing dependency would only flatter its cycles. Here
 * one engine after another runs as far ahead as after[] lets it, which turns that into wrong bytes.
 */
static void reorder(struct npu_model *model, unsigned int *seed)
{
	struct npu_task *tasks = calloc(model->nr_tasks, sizeof(*tasks));
	uint32_t next[NPU_NR_ENGINES], count = 0;

	for (int engine = 0; engine < NPU_NR_ENGINES; engine++)
		next[engine] = next_of(model, engine, 0);
	while (count < model->nr_tasks) {
		int engine = rand_r(seed) % NPU_NR_ENGINES;

		for (; is_ready(model, next, next[engine]); count++) {
			tasks[count] = model->tasks[next[engine]];
			memset(tasks[count].after, 0, sizeof(tasks[count].after));
			next[engine] = next_of(model, engine, next[engine] + 1);
		}
	}
	free(model->tasks);
	model->tasks = tasks;
}

TEST_F_TIMEOUT(tiling, random_targets_and_orders_give_the_same_bytes, TIMEOUT)
{
	glob_t found;

	ASSERT_EQ(0, glob("selftests/{tflite/cases/,models/sample_}*", GLOB_BRACE, NULL, &found));
	for (size_t i = 0; i < found.gl_pathc * TARGETS_PER_CASE; i++) {
		const char *folder = found.gl_pathv[i / TARGETS_PER_CASE];
		char path[PATH_MAX], settings[NPU_TARGET_STRING_SIZE];
		struct npu_target target = { .clock_mhz = 1000 };
		NPU_OPTS(npu_compile_opts, opts, .target = &target);
		struct npu_model *model;

		target.mac_rows = pick(&self->seed, 1, 64);
		target.mac_cols = pick(&self->seed, 1, 64);
		target.sram_kib = pick(&self->seed, 16, 64);
		target.dram_bytes_per_cycle = pick(&self->seed, 1, 32);
		npu_target_format(&target, settings, sizeof(settings));
		snprintf(path, sizeof(path), "%s/model.tflite", folder);
		ASSERT_NPU_OK(npu_model_open(path, &opts, &model));

		EXPECT_EQ(0, model_case_compare(model, folder))
		TH_LOG("%s at %s: %s", folder, settings, npu_last_error());
		reorder(model, &self->seed);
		EXPECT_EQ(0, model_case_compare(model, folder))
		TH_LOG("%s reordered, at %s: %s", folder, settings, npu_last_error());
		npu_model_close(model);
	}
	globfree(&found);
}

static void check_large(struct __test_metadata *_metadata, const char *settings, unsigned int *seed)
{
	struct npu_target target;
	NPU_OPTS(npu_compile_opts, opts, .target = &target);
	char *inputs, *outputs;
	struct npu_model *model;
	size_t period;
	void *pattern;

	npu_target_default(&target);
	ASSERT_NPU_OK(npu_target_parse(&target, settings));
	ASSERT_NPU_OK(npu_model_open(LARGE "model.tflite", &opts, &model));
	ASSERT_NPU_OK(npu_file_read(LARGE "pattern.bin", "pattern", INT_MAX, &pattern, &period));
	inputs = malloc(model_input_bytes(model) + period);
	outputs = malloc(model_output_bytes(model));
	for (size_t at = 0; at < model_input_bytes(model); at += period)
		memcpy(inputs + at, pattern, period);

	if (seed)
		reorder(model, seed);
	ASSERT_NPU_OK(model_simulate(model, inputs, outputs, NULL));
	ASSERT_NPU_OK(reference_check_hashes(LARGE "outputs.tsv", model, outputs));
	free(outputs);
	free(inputs);
	free(pattern);
	npu_model_close(model);
}

TEST_F_TIMEOUT(tiling, images_of_513x513_are_exact, TIMEOUT)
{
	check_large(_metadata, "sram-kib=1024", NULL);
}

TEST_F_TIMEOUT(tiling, images_of_513x513_are_exact_in_the_least_sram_and_any_order, TIMEOUT)
{
	check_large(_metadata, "mac-rows=16,mac-cols=16,sram-kib=16", &self->seed);
}

TEST_HARNESS_MAIN
