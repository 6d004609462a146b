// SPDX-License-Identifier: GPL-2.0-only
/* Whole networks, compiled and run on the device's core: their bytes, and their cycles. */
#include <sys/param.h>

#include "model.h"
#include "kselftest_harness.h"
#include "model_case.h"
#include "reference.h"
#include "util.h"

#define TIMEOUT 120

/* More SRAM or bandwidth may make a network this much slower. */
#define TOLERANCE 1.05

static const char *const targets[] = {
	"sram-kib=1024",
	"sram-kib=16",
	"mac-rows=16,mac-cols=16,sram-kib=64",
};

FIXTURE(network)
{
	char folder[REFERENCE_PATH_SIZE];
	char path[REFERENCE_PATH_SIZE];
	struct npu_model *model;
	uint64_t counters[NPU_NR_COUNTERS];
	void *outputs;
};

FIXTURE_VARIANT(network)
{
	const char *name;
	uint64_t macs;
};

#define VARIANT(name, macs) FIXTURE_VARIANT_ADD(network, name){ #name, macs };
REFERENCE_MODELS(VARIANT)

FIXTURE_SETUP(network)
{
	if (!reference_path(variant->name, "", self->folder))
		SKIP(return, "NPU_TEST_MODELS is not set");
	reference_path(variant->name, "model.tflite", self->path);
}

FIXTURE_TEARDOWN(network)
{
	npu_model_close(self->model);
	free(self->outputs);
}

/* No request has more MACs or DRAM bytes than its cycles allow, or fewer than its model needs. */
static void check_roofline(struct __test_metadata *_metadata, const struct npu_model *model,
			   const uint64_t *v)
{
	uint64_t cycles = v[NPU_COUNTER_BUSY_CYCLES];

	EXPECT_LE(v[NPU_COUNTER_MACS],
		  v[NPU_COUNTER_MAC_CYCLES] * model->target.mac_rows * model->target.mac_cols);
	EXPECT_LE(v[NPU_COUNTER_DRAM_READ_BYTES] + v[NPU_COUNTER_DRAM_WRITE_BYTES],
		  v[NPU_COUNTER_DMA_CYCLES] * model->target.dram_bytes_per_cycle);
	EXPECT_LE(v[NPU_COUNTER_MAC_CYCLES], cycles);
	EXPECT_LE(v[NPU_COUNTER_DMA_CYCLES], cycles);

	/* Weights are padded to 32 bytes, which the input more than makes up for. */
	EXPECT_GE(v[NPU_COUNTER_DRAM_READ_BYTES], model->weight_bytes);
	EXPECT_GE(v[NPU_COUNTER_DRAM_WRITE_BYTES], model_output_bytes(model));
}

/* Compile for @settings and run the first input. */
static void run(struct __test_metadata *_metadata, FIXTURE_DATA(network) * self,
		const FIXTURE_VARIANT(network) * variant, const char *settings, bool keep_tensors)
{
	struct npu_target target;
	NPU_OPTS(npu_compile_opts, opts, .target = &target, .keep_tensors = keep_tensors);
	void *input;

	npu_model_close(self->model);
	self->model = NULL;
	npu_target_default(&target);
	ASSERT_NPU_OK(npu_target_parse(&target, settings));
	ASSERT_NPU_OK(npu_model_open(self->path, &opts, &self->model));
	EXPECT_LE(self->model->sram_bytes, target.sram_kib * 1024);

	input = reference_read(variant->name, "input0.bin", model_input_bytes(self->model));
	ASSERT_NE(NULL, input);
	free(self->outputs);
	self->outputs = malloc(model_output_bytes(self->model));
	ASSERT_NPU_OK(model_simulate(self->model, input, self->outputs, self->counters));
	free(input);

	EXPECT_EQ(variant->macs, self->counters[NPU_COUNTER_MACS]) TH_LOG("at %s", settings);
	check_roofline(_metadata, self->model, self->counters);
}

TEST_F_TIMEOUT(network, is_exact_in_every_output, TIMEOUT)
{
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		EXPECT_EQ(0, model_case_check(self->folder, targets[i]))
		TH_LOG("at %s: %s", targets[i], npu_last_error());
	}
}

TEST_F_TIMEOUT(network, is_exact_in_every_layer, TIMEOUT)
{
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		run(_metadata, self, variant, targets[i], true);
		EXPECT_EQ(0, reference_check_layers(variant->name, self->model, self->outputs))
		TH_LOG("at %s: %s", targets[i], npu_last_error());
	}
}

/* model_simulate() compares every record with the estimate. */
TEST_F_TIMEOUT(network, is_estimated_exactly_at_random_targets, TIMEOUT)
{
	srandom(variant->macs);
	for (int i = 0; i < 3; i++) {
		char settings[NPU_TARGET_STRING_SIZE];

		snprintf(settings, sizeof(settings),
			 "mac-rows=%ld,mac-cols=%ld,sram-kib=%ld,dram-bytes-per-cycle=%ld",
			 4 + random() % 125, 4 + random() % 125,
			 16 + (random() % 2048 >> random() % 6), 1 + random() % 64);
		run(_metadata, self, variant, settings, false);
	}
}

/* Give @property each of the rising @values, which end in 0. */
static void sweep(struct __test_metadata *_metadata, FIXTURE_DATA(network) * self,
		  const FIXTURE_VARIANT(network) * variant, const char *property,
		  const unsigned int *values)
{
	uint64_t fastest = UINT64_MAX;

	for (; *values; values++) {
		char settings[NPU_TARGET_STRING_SIZE];
		uint64_t cycles;

		snprintf(settings, sizeof(settings), "%s=%u", property, *values);
		run(_metadata, self, variant, settings, false);
		cycles = self->counters[NPU_COUNTER_BUSY_CYCLES];
		fastest = MIN(fastest, cycles);
		EXPECT_LE(cycles, (uint64_t)(TOLERANCE * (double)fastest))
		TH_LOG("at %s", settings);
	}
}

TEST_F_TIMEOUT(network, is_no_slower_with_more_sram, TIMEOUT)
{
	static const unsigned int kib[] = { 16, 32, 50, 128, 256, 1024, 4096, 0 };

	sweep(_metadata, self, variant, "sram-kib", kib);
}

TEST_F_TIMEOUT(network, is_no_slower_with_more_bandwidth, TIMEOUT)
{
	static const unsigned int bytes[] = { 1, 4, 16, 17, 1024, 0 };

	sweep(_metadata, self, variant, "dram-bytes-per-cycle", bytes);
}

TEST_HARNESS_MAIN
