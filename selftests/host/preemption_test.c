// SPDX-License-Identifier: GPL-2.0-only
/*
 * Compiled models on the device core, tiled for random targets and preempted at
 * random times, still give TensorFlow Lite's bytes and an undisturbed run's records.
 */
#include "model.h"
#include "kselftest_harness.h"
#include "npu_timing.h"
#include "rig.h"
#include "util.h"

#define SEEDS		 12
#define MEAN_PREEMPTIONS 20

FIXTURE(preemption)
{
	struct npu_model *model;
	void *input, *expected;
	size_t input_size, output_size;
	struct rig rig;
	struct npu_hw_slot slots[NPU_SLOT_FIRST_IO + 2];
	unsigned int seed;
};

FIXTURE_VARIANT(preemption)
{
	const char *model, *input, *output;
};

#define SAMPLE(name)                                                \
	FIXTURE_VARIANT_ADD(preemption, name)                       \
	{                                                           \
		.model = "selftests/models/" #name "/model.tflite", \
		.input = "selftests/models/" #name "/input1.bin",   \
		.output = "selftests/models/" #name "/output1.bin", \
	}

SAMPLE(sample_resnet);
SAMPLE(sample_dscnn);

FIXTURE_SETUP(preemption)
{
	ASSERT_EQ(0,
		  npu_file_read(variant->input, "input", 1 << 20, &self->input, &self->input_size));
	ASSERT_EQ(0, npu_file_read(variant->output, "output", 1 << 20, &self->expected,
				   &self->output_size));
}

FIXTURE_TEARDOWN(preemption)
{
	free(self->input);
	free(self->expected);
}

static uint32_t pick(FIXTURE_DATA(preemption) * self, uint32_t least, uint32_t most)
{
	return least + rand_r(&self->seed) % (most - least + 1);
}

/* A request for the model, with scratch and output buffers of its own. */
static struct npu_hw_request prepare(FIXTURE_DATA(preemption) * self)
{
	const struct npu_model *model = self->model;
	const void *content[ARRAY_SIZE(self->slots)] = {
		[NPU_SLOT_WEIGHTS] = model->weights,
		[NPU_SLOT_FIRST_IO] = self->input,
	};

	for (uint32_t i = 0; i < ARRAY_SIZE(self->slots); i++) {
		uint64_t size = i == NPU_SLOT_FIRST_IO ? self->input_size :
							 npu_model_slot_bytes(model, i);

		self->slots[i] = (struct npu_hw_slot){ rig_map(&self->rig, content[i], size), size,
						       content[i] ? 0 : NPU_HW_SLOT_WRITE };
	}
	return rig_request(&self->rig, model->tasks, model->nr_tasks, model->sram_bytes,
			   self->slots, ARRAY_SIZE(self->slots));
}

/* Whether @size bytes at a virtual address are @expected. */
static bool holds(struct rig *rig, uint64_t address, const void *expected, size_t size)
{
	void *bytes = malloc(size);
	bool same;

	rig_fetch(rig, address, bytes, size);
	same = !memcmp(bytes, expected, size);
	free(bytes);
	return same;
}

/* Run @request, letting a high-priority one overwrite its SRAM every so often. */
static unsigned int run_disturbed(struct __test_metadata *_metadata,
				  FIXTURE_DATA(preemption) * self,
				  const struct npu_hw_request *request, uint64_t period_ns,
				  struct npu_hw_completion *done)
{
	struct rig *rig = &self->rig;
	struct npu_hw_completion other;
	struct npu_hw_request intruder;
	unsigned int preemptions = 0;
	struct npu_task fill;
	uint64_t restore_ns;

	npu_task_init_fill(&fill, 0, 0x5a, request->sram_bytes);
	intruder = rig_request(rig, &fill, 1, request->sram_bytes, NULL, 0);

	rig_submit(rig, NPU_RING_LOW, request);
	for (restore_ns = 0;; preemptions++) {
		rig_run(rig, rig->now_ns + restore_ns + pick(self, 0, 2 * period_ns));
		rig_submit(rig, NPU_RING_HIGH, &intruder);
		ASSERT_TRUE(rig_wait(rig, done));
		ASSERT_TRUE(rig_wait(rig, &other));
		if (done->status != NPU_HW_PREEMPTED)
			return preemptions;
		rig_resume(rig, NPU_RING_LOW, request);
		restore_ns = npu_cost_div(request->sram_bytes,
					  self->model->target.dram_bytes_per_cycle) +
			     700;
	}
}

TEST_F_TIMEOUT(preemption, changes_no_byte_record_or_counter, 120)
{
	unsigned int preemptions = 0;

	for (unsigned int seed = 1; seed <= SEEDS; seed++) {
		NPU_OPTS(npu_compile_opts, opts);
		struct npu_hw_completion calm, disturbed;
		struct npu_hw_request request;
		struct npu_task_record *records;
		struct npu_target target = { .clock_mhz = 1000 };
		size_t size;

		self->seed = seed;
		target.mac_rows = pick(self, 4, 64);
		target.mac_cols = pick(self, 4, 64);
		target.sram_kib = pick(self, 16, 96);
		target.dram_bytes_per_cycle = pick(self, 2, 32);
		opts.target = &target;
		ASSERT_EQ(0, npu_model_open(variant->model, &opts, &self->model));
		rig_init(&self->rig, &target, 8 << 20);

		request = prepare(self);
		rig_submit(&self->rig, NPU_RING_LOW, &request);
		ASSERT_TRUE(rig_wait(&self->rig, &calm));
		size = request.nr_tasks * sizeof(*records);
		records = malloc(size);
		rig_fetch(&self->rig, request.records, records, size);

		request = prepare(self);
		preemptions += run_disturbed(_metadata, self, &request,
					     (calm.end_ns - calm.start_ns) / MEAN_PREEMPTIONS,
					     &disturbed);
		EXPECT_EQ(NPU_HW_DONE, disturbed.status);
		EXPECT_TRUE(holds(&self->rig, self->slots[NPU_SLOT_FIRST_IO + 1].address,
				  self->expected, self->output_size));
		EXPECT_TRUE(holds(&self->rig, request.records, records, size));
		EXPECT_EQ(0, memcmp(calm.counters, disturbed.counters, sizeof(calm.counters)));

		free(records);
		rig_fini(&self->rig);
		npu_model_close(self->model);
	}
	EXPECT_GT(preemptions, SEEDS * 5);
}

TEST_HARNESS_MAIN
