// SPDX-License-Identifier: GPL-2.0-only
// lab: --only stable,debug --devices 3 --device-opt 1:sram-kib=16 --device-opt 2:sram-kib=64 --device-opt 2:mac-rows=16 --device-opt 2:mac-cols=16
/* Whole models on three devices, against TensorFlow Lite's reference kernels. */
#include "kselftest_harness.h"
#include "loaded.h"
#include "model_case.h"
#include "reference.h"

#define TIMEOUT_SECONDS 240

enum {
	DEFAULT_TARGET,
	SRAM_16K,
	ARRAY_16X16
};

static const struct {
	uint32_t sram_kib;
	uint32_t array;
} targets[] = {
	[DEFAULT_TARGET] = { 1024, 32 }, [SRAM_16K] = { 16, 32 }, [ARRAY_16X16] = { 64, 16 }
};

FIXTURE(model)
{
	struct loaded loaded;
	struct npu_profile *profile;
	char folder[REFERENCE_PATH_SIZE];
};

FIXTURE_VARIANT(model)
{
	const char *name;
	uint64_t macs;
	int device;
};

#define VARIANTS(name, macs)                                                   \
	FIXTURE_VARIANT_ADD(model, name){ #name, macs, DEFAULT_TARGET };       \
	FIXTURE_VARIANT_ADD(model, name##_in_16_kib){ #name, macs, SRAM_16K }; \
	FIXTURE_VARIANT_ADD(model, name##_on_16x16){ #name, macs, ARRAY_16X16 };

REFERENCE_MODELS(VARIANTS)

FIXTURE_SETUP(model)
{
	if (!reference_path(variant->name, "", self->folder))
		SKIP(return, "NPU_TEST_MODELS is not set");
	if (access(self->folder, F_OK))
		SKIP(return, "NPU_TEST_MODELS does not have %s", variant->name);
}

FIXTURE_TEARDOWN(model)
{
	npu_profile_free(self->profile);
	loaded_close(&self->loaded);
}

/* The most MAC tasks that share a main layer. */
static uint32_t most_tiles(const struct npu_profile *profile)
{
	const struct npu_layer_map *map = npu_profile_layers(profile);
	uint32_t *tiles = calloc(npu_layer_map_nr_rows(map), sizeof(*tiles)), most = 0;
	const struct npu_task_record *task;

	for (uint32_t i = 0; (task = npu_profile_task(profile, i)); i++) {
		const struct npu_layer_share *shares;

		npu_layer_map_shares(map, task->index, &shares);
		if (task->engine == NPU_ENGINE_MAC && ++tiles[shares->row] > most)
			most++;
	}
	free(tiles);
	return most;
}

/* Tasks stand as they ended, so one that starts before another's end ran beside it. */
static bool dma_overlaps_mac(const struct npu_profile *profile)
{
	uint64_t end[NPU_NR_ENGINES] = {};
	const struct npu_task_record *task;

	for (uint32_t i = 0; (task = npu_profile_task(profile, i)); i++) {
		if ((task->engine == NPU_ENGINE_MAC && task->start < end[NPU_ENGINE_DMA]) ||
		    (task->engine == NPU_ENGINE_DMA && task->start < end[NPU_ENGINE_MAC]))
			return true;
		end[task->engine] = task->start + task->cycles;
	}
	return false;
}

TEST_F_TIMEOUT(model, is_exact_and_its_profile_adds_up, TIMEOUT_SECONDS)
{
	const struct drm_npu_request_record *record;
	const struct npu_layer_cost *unknown;
	const __u64 *total;

	ASSERT_NPU_OK(loaded_open(&self->loaded, variant->device, variant->name, NULL));
	ASSERT_NPU_OK(model_case_compare_with(self->loaded.model, self->folder, loaded_run,
					      &self->loaded));
	ASSERT_NPU_OK(npu_request_profile(self->loaded.request, &self->profile));
	ASSERT_NPU_OK(npu_profile_check_tasks(self->profile));
	record = npu_profile_record(self->profile);
	total = record->result.counters.v;

	ASSERT_EQ(targets[variant->device].sram_kib, record->target.sram_kib);
	ASSERT_EQ(targets[variant->device].array, record->target.mac_rows);
	ASSERT_EQ(targets[variant->device].array, record->target.mac_cols);
	EXPECT_STREQ(variant->name, record->model_name);
	EXPECT_EQ(variant->macs, total[NPU_COUNTER_MACS]);
	EXPECT_EQ(0, memcmp(npu_request_result(self->loaded.request), &record->result,
			    sizeof(record->result)));

	ASSERT_NPU_OK(profile_check_sums(self->profile));
	ASSERT_NPU_OK(reference_check_profile(variant->name, self->profile));
	unknown = npu_profile_layer_cost(self->profile, npu_model_nr_layers(self->loaded.model));
	EXPECT_EQ(0, unknown->nr_shares);

	if (variant->device != SRAM_16K)
		return;
	EXPECT_LE(record->sram_bytes, 16 << 10);
	EXPECT_GT(most_tiles(self->profile), 1);
	EXPECT_TRUE(dma_overlaps_mac(self->profile));
	EXPECT_LT(total[NPU_COUNTER_BUSY_CYCLES], total[NPU_COUNTER_DMA_CYCLES] +
							  total[NPU_COUNTER_MAC_CYCLES] +
							  total[NPU_COUNTER_VECTOR_CYCLES]);
}

TEST_F_TIMEOUT(model, is_exact_in_every_layer, TIMEOUT_SECONDS)
{
	NPU_OPTS(npu_compile_opts, opts, .keep_tensors = true);
	void *input, *outputs;

	ASSERT_NPU_OK(loaded_open(&self->loaded, variant->device, variant->name, &opts));
	input = reference_read(variant->name, "input0.bin", model_input_bytes(self->loaded.model));
	outputs = malloc(model_output_bytes(self->loaded.model));
	ASSERT_TRUE(input && outputs);
	ASSERT_NPU_OK(loaded_run(&self->loaded, input, outputs));
	ASSERT_NPU_OK(reference_check_layers(variant->name, self->loaded.model, outputs));
	EXPECT_EQ(variant->macs,
		  npu_request_result(self->loaded.request)->counters.v[NPU_COUNTER_MACS]);
	free(input);
	free(outputs);
}

TEST_HARNESS_MAIN
