// SPDX-License-Identifier: GPL-2.0-only
/* The compiler's decisions: what it fuses and leaves out, and where tensors live. */
#include "model.h"
#include "graph_macros.h"
#include "kselftest_harness.h"
#include "model_case.h"

#define CHANNELS 4

/* Each adds an operator, and gives its result. */
#define ADD_OP(name, ...) add_op(_metadata, self->graph, OP(name, .output = INT8(1), __VA_ARGS__))
#define CONV(x)		  ADD_OP(CONV_2D, IN(x, WEIGHTS(CHANNELS, 2, 2, CHANNELS)), .stride = { 1, 1 })
#define POOL(x)		  ADD_OP(MAX_POOL_2D, IN(x), .stride = { 1, 1 }, .window = { 2, 2 })
#define PAD(x, ...)	  ADD_OP(PAD, IN(x, INTS(__VA_ARGS__)))
#define PAD_IMAGE(x)	  PAD(x, 0, 0, 1, 2, 2, 1, 0, 0)

/* Finish the graph with the input @x and these outputs, and compile and run it. */
#define RUN(x, ...) run(_metadata, self, x, LIST(__VA_ARGS__), COUNT(__VA_ARGS__))

FIXTURE(compiler)
{
	struct npu_graph *graph;
	int32_t nr_ops;
	struct npu_target target;
	struct npu_model *model;
	char statuses[32]; /* a letter for each layer: executed, fused or optimized out */
	uint64_t counters[NPU_NR_COUNTERS];
};

FIXTURE_SETUP(compiler)
{
	ASSERT_NPU_OK(npu_graph_create(&self->graph));
	npu_target_default(&self->target);
}

FIXTURE_TEARDOWN(compiler)
{
	npu_model_close(self->model);
	npu_graph_destroy(self->graph);
}

static int32_t add_op(struct __test_metadata *_metadata, struct npu_graph *graph,
		      const struct npu_op_desc *op)
{
	ASSERT_NPU_OK(npu_graph_add_op(graph, op));
	return op->output;
}

/* The bytes of the last output, for free(). Inputs are small, so that few results saturate. */
static char *last_output(struct __test_metadata *_metadata, const struct npu_model *model,
			 uint64_t *counters)
{
	size_t last = model->outputs[model->nr_outputs - 1].info.bytes;
	char *input = malloc(model_input_bytes(model));
	char *outputs = malloc(model_output_bytes(model));
	unsigned int seed = 1;

	for (size_t i = 0; i < model_input_bytes(model); i++)
		input[i] = (char)(rand_r(&seed) % 15 - 7);
	ASSERT_NPU_OK(model_simulate(model, input, outputs, counters));
	free(input);
	return memmove(outputs, outputs + model_output_bytes(model) - last, last);
}

/* The last of @outputs is the last operator's, and must be the same with every tensor kept. */
static void run(struct __test_metadata *_metadata, FIXTURE_DATA(compiler) * self, int32_t input,
		const int32_t *outputs, uint32_t nr_outputs)
{
	static const char letters[] = {
		[DRM_NPU_LAYER_EXECUTED] = 'e',
		[DRM_NPU_LAYER_FUSED] = 'f',
		[DRM_NPU_LAYER_OPTIMIZED_OUT] = 'o',
	};
	NPU_OPTS(npu_compile_opts, opts, .target = &self->target);
	struct npu_model *plain;
	char *got, *expected;

	ASSERT_NPU_OK(npu_graph_finish(self->graph, &input, 1, outputs, nr_outputs));
	ASSERT_NPU_OK(npu_graph_compile(self->graph, &opts, &self->model));
	opts.keep_tensors = true;
	ASSERT_NPU_OK(npu_graph_compile(self->graph, &opts, &plain));
	for (uint32_t i = 0; i < plain->nr_layers; i++) {
		self->statuses[i] = letters[self->model->layers[i].status];
		EXPECT_NE(DRM_NPU_LAYER_FUSED, plain->layers[i].status);
	}

	got = last_output(_metadata, self->model, self->counters);
	expected = last_output(_metadata, plain, NULL);
	EXPECT_EQ(0, memcmp(expected, got, self->model->outputs[nr_outputs - 1].info.bytes));
	free(got);
	free(expected);
	npu_model_close(plain);
}

/* The weight of @layer in the map, over all tasks of one opcode. */
static uint64_t weight_in(const struct npu_model *model, enum npu_opcode opcode, int32_t layer)
{
	uint64_t weight = 0;

	for (uint32_t i = 0; i < model->nr_map_entries; i++) {
		const struct drm_npu_map_entry *entry = &model->map[i];

		if (entry->layer == layer && model->tasks[entry->task].opcode == opcode)
			weight += entry->weight;
	}
	return weight;
}

TEST_F(compiler, a_pad_and_a_residual_add_fuse_into_the_convolution)
{
	int32_t x = INT8(1, 4, 8, CHANNELS), padded = PAD(x, 0, 0, 1, 0, 1, 0, 0, 0);
	int32_t product = ADD_OP(CONV_2D, IN(padded, WEIGHTS(CHANNELS, 2, 2, CHANNELS)),
				 .stride = { 1, 1 }, .padding = NPU_PADDING_VALID);
	int32_t sum = ADD_OP(ADD, IN(x, product));

	RUN(x, sum);
	EXPECT_STREQ("fef", self->statuses);
	EXPECT_EQ(0, self->counters[NPU_COUNTER_VECTOR_CYCLES]);

	/* The weights are unfused cycles: one fold with K = 16, and passes over 128 elements. */
	EXPECT_EQ(8 + 128 / 32, weight_in(self->model, NPU_OPCODE_CONV, 0));
	EXPECT_EQ(32 + 32 + 16 - 2, weight_in(self->model, NPU_OPCODE_CONV, 1));
	EXPECT_EQ(8 + 128 / 32, weight_in(self->model, NPU_OPCODE_CONV, 2));
}

TEST_F(compiler, a_pad_fuses_into_all_its_readers)
{
	int32_t x = INT8(1, 5, 5, CHANNELS), padded = PAD_IMAGE(x);
	int32_t first = CONV(padded), second = CONV(padded);

	RUN(x, first, second);
	EXPECT_STREQ("fee", self->statuses);
}

TEST_F(compiler, a_pad_stays_if_a_pool_reads_it_or_it_pads_channels)
{
	int32_t x = INT8(1, 5, 5, CHANNELS - 1), wide = PAD(x, 0, 0, 0, 0, 0, 0, 0, 1);
	int32_t product = CONV(wide), padded = PAD_IMAGE(product);
	int32_t first = CONV(padded), second = POOL(padded);

	RUN(x, first, second);
	EXPECT_STREQ("eeeee", self->statuses);
}

TEST_F(compiler, an_add_stays_if_it_broadcasts_or_its_input_is_needed_elsewhere)
{
	int32_t x = INT8(1, 5, 5, CHANNELS);
	int32_t first = CONV(x), biased = ADD_OP(ADD, IN(first, WEIGHTS(CHANNELS)));
	int32_t exported = CONV(x), sum = ADD_OP(ADD, IN(exported, biased));
	int32_t shared = CONV(x), more = ADD_OP(ADD, IN(shared, sum));
	int32_t last = ADD_OP(SUB, IN(more, shared));

	RUN(x, exported, last);
	EXPECT_STREQ("eeeeeee", self->statuses);
}

TEST_F(compiler, reshapes_cost_nothing)
{
	int32_t x = INT8(1, 6, 4, CHANNELS), turned = ADD_OP(RESHAPE, IN(x, INTS(4, 6, CHANNELS)));
	int32_t image = ADD_OP(EXPAND_DIMS, IN(turned, INTS(0))), product = CONV(image);
	int32_t last = ADD_OP(SQUEEZE, IN(product));

	RUN(x, last);
	EXPECT_STREQ("ooeo", self->statuses);
	for (uint32_t i = 0; i < self->model->nr_map_entries; i++)
		EXPECT_EQ(2, self->model->map[i].layer);
	EXPECT_EQ(0, self->counters[NPU_COUNTER_VECTOR_CYCLES]);
	EXPECT_EQ(6 * 4 * CHANNELS, self->counters[NPU_COUNTER_DRAM_WRITE_BYTES]);
}

TEST_F(compiler, a_reshape_from_input_to_output_is_a_copy)
{
	int32_t x = INT8(6, 4), flat = ADD_OP(RESHAPE, IN(x, INTS(24)));

	RUN(x, flat);
	EXPECT_STREQ("e", self->statuses);
	EXPECT_EQ(24, self->counters[NPU_COUNTER_DRAM_WRITE_BYTES]);
}

#define CHAIN_SIDE   128
#define CHAIN_BYTES  (CHAIN_SIDE * CHAIN_SIDE * CHANNELS)
#define CHAIN_LENGTH 12

static void run_chain(struct __test_metadata *_metadata, FIXTURE_DATA(compiler) * self)
{
	int32_t input = INT8(1, CHAIN_SIDE, CHAIN_SIDE, CHANNELS), x = input;

	for (int i = 0; i < CHAIN_LENGTH; i++)
		x = POOL(x);
	RUN(input, x);
}

/* A third of the chain's tensors would fill this SRAM. */
TEST_F(compiler, activations_that_fit_stay_in_sram_and_share_it)
{
	self->target.sram_kib = 256;
	run_chain(_metadata, self);
	EXPECT_EQ(0, self->model->scratch_bytes);
	EXPECT_EQ(CHAIN_BYTES, self->counters[NPU_COUNTER_DRAM_WRITE_BYTES]);
	/* Neighbouring tiles of the input overlap by a row. */
	EXPECT_LT(self->counters[NPU_COUNTER_DRAM_READ_BYTES], 2 * CHAIN_BYTES);
}

TEST_F(compiler, activations_that_do_not_fit_take_turns_in_scratch)
{
	self->target.sram_kib = 32;
	run_chain(_metadata, self);
	EXPECT_EQ(2 * CHAIN_BYTES, self->model->scratch_bytes);
	EXPECT_EQ(CHAIN_LENGTH * CHAIN_BYTES, self->counters[NPU_COUNTER_DRAM_WRITE_BYTES]);

	/* Double buffering hides most of the compute behind the transfers. */
	EXPECT_LT(self->counters[NPU_COUNTER_BUSY_CYCLES],
		  self->counters[NPU_COUNTER_DMA_CYCLES] +
			  self->counters[NPU_COUNTER_VECTOR_CYCLES] / 2);
}

TEST_F(compiler, too_many_tasks_are_refused_with_advice)
{
	NPU_OPTS(npu_compile_opts, opts, .target = &self->target);
	int32_t input = INT8(1, 16384, 16384, CHANNELS), x = input;

	for (int i = 0; i < CHAIN_LENGTH; i++)
		x = POOL(x);
	self->target.sram_kib = 16;
	ASSERT_NPU_OK(npu_graph_finish(self->graph, &input, 1, &x, 1));
	EXPECT_NPU_ERROR(E2BIG, "more than 1048576 tasks with sram-kib=16; use a device with more",
			 npu_graph_compile(self->graph, &opts, &self->model));
}

TEST_HARNESS_MAIN
