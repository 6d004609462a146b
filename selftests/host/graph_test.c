// SPDX-License-Identifier: GPL-2.0-only
/* The graph builder, as a runtime with its own graph would use it. */
#include "graph_macros.h"
#include "kselftest_harness.h"
#include "model_case.h"

FIXTURE(builder)
{
	struct npu_graph *graph;
	struct npu_model *model;
	int32_t nr_ops;
};

FIXTURE_SETUP(builder)
{
	ASSERT_NPU_OK(npu_graph_create(&self->graph));
}

FIXTURE_TEARDOWN(builder)
{
	npu_model_close(self->model);
	npu_graph_destroy(self->graph);
}

/* TensorFlow Lite cannot run this one, so no case from it has one. */
TEST_F(builder, convolution_without_bias_runs)
{
	const int8_t image[] = { 1, 2, 3, 4, 5, 6 }, expected[] = { 37, 47, 21, 14, 17, 6 };
	int32_t x = INT8(1, 2, 3, 1), y = INT8(1);
	int8_t result[sizeof(expected)];

	ASSERT_NPU_OK(npu_graph_add_op(self->graph, OP(CONV_2D, IN(x, WEIGHTS(1, 2, 2, 1)),
						       .output = y, .stride = { 1, 1 })));
	ASSERT_NPU_OK(npu_graph_finish(self->graph, &x, 1, &y, 1));
	ASSERT_NPU_OK(npu_graph_compile(self->graph, NULL, &self->model));

	ASSERT_EQ(sizeof(expected), npu_model_output(self->model, 0)->bytes);
	ASSERT_NPU_OK(model_simulate(self->model, image, result, NULL));
	EXPECT_EQ(0, memcmp(expected, result, sizeof(expected)));
}

/* The reference is undefined here. */
TEST_F(builder, a_difference_at_a_tiny_scale_saturates)
{
	const int8_t inputs[] = { -100, -1, 0, 1, 100, 0, 0, 0, 0, 0 };
	const int8_t expected[] = { -128, -128, 0, 127, 127 };
	const float tiny = 1e-9F;
	NPU_OPTS(npu_tensor_desc, desc, .type = NPU_TYPE_INT8, .scales = &tiny, .nr_scales = 1);
	int32_t x[] = { INT8(5), INT8(5) }, y = npu_graph_add_tensor(self->graph, &desc);
	int8_t result[sizeof(expected)];

	ASSERT_NPU_OK(npu_graph_add_op(self->graph, OP(SUB, IN(x[0], x[1]), .output = y)));
	ASSERT_NPU_OK(npu_graph_finish(self->graph, x, 2, &y, 1));
	ASSERT_NPU_OK(npu_graph_compile(self->graph, NULL, &self->model));
	ASSERT_NPU_OK(model_simulate(self->model, inputs, result, NULL));
	EXPECT_EQ(0, memcmp(expected, result, sizeof(expected)));
}

TEST_F(builder, outputs_may_be_folded_or_inputs_or_repeated)
{
	int32_t x = INT8(2, 1, 3), shape = TENSOR(NPU_TYPE_INT32, NULL, 3);
	int32_t back = TENSOR(NPU_TYPE_INT32, NULL, 3), *outputs = (int32_t[]){ back, x, x };
	const int32_t *begin = LIST(0), *end = LIST(0), *step = LIST(-1);
	const char *expected = "\3\0\0\0\1\0\0\0\2\0\0\0abcdefabcdef";
	char result[24];

	ASSERT_NPU_OK(npu_graph_add_op(self->graph, OP(SHAPE, IN(x), .output = shape)));
	ASSERT_NPU_OK(npu_graph_add_op(
		self->graph, OP(STRIDED_SLICE,
				IN(shape, TENSOR(NPU_TYPE_INT32, begin, 1),
				   TENSOR(NPU_TYPE_INT32, end, 1), TENSOR(NPU_TYPE_INT32, step, 1)),
				.output = back, .begin_mask = 1, .end_mask = 1)));
	ASSERT_NPU_OK(npu_graph_finish(self->graph, &x, 1, outputs, 3));
	ASSERT_NPU_OK(npu_graph_compile(self->graph, NULL, &self->model));

	ASSERT_EQ(sizeof(result), model_output_bytes(self->model));
	ASSERT_NPU_OK(model_simulate(self->model, "abcdef", result, NULL));
	EXPECT_EQ(0, memcmp(expected, result, sizeof(result)));
}

TEST_F(builder, the_query_says_why_not)
{
	int32_t x = INT8(1, 4, 4, 2), y = INT8(1), index = TENSOR(NPU_TYPE_INT32, NULL, 2);
	const struct {
		int error;
		const char *message;
		const struct npu_op_desc *op;
	} refusals[] = {
		{ EOPNOTSUPP, "input is float32", OP(RELU, IN(FLOAT(4)), .output = y) },
		{ EOPNOTSUPP, "empty", OP(FULLY_CONNECTED, IN(x, WEIGHTS(0, 2)), .output = y) },
		{ EOPNOTSUPP, "kind of ReLU", OP(ADD, IN(x, x), .output = y, .activation = 4) },
		{ EOPNOTSUPP, "not constant", OP(CONV_2D, IN(x, INT8(1, 1, 1, 2)), .output = y) },
		{ EOPNOTSUPP, "not constant", OP(RESHAPE, IN(x, index), .output = y) },
		{ EOPNOTSUPP, "scale of 1/256", OP(SOFTMAX, IN(x), .output = y, .beta = 1) },
		{ EINVAL, "index 4 of 4", OP(GATHER, IN(x, INTS(0, 4)), .output = y, .axis = 1) },
		{ EINVAL, "mirrors more", OP(MIRROR_PAD, IN(INT8(2), INTS(2, 0)), .output = y) },
		{ EINVAL, "make up 4",
		  OP(SPLIT, IN(INTS(1), x), .outputs = LIST(y, INT8(1), INT8(1)),
		     .nr_outputs = 3) },
		{ EINVAL, "not a variable", OP(READ_VARIABLE, IN(x), .output = y) },
		{ EINVAL, "broadcast", OP(ADD, IN(x, INT8(3)), .output = y) },
		{ EINVAL, "cannot have 1 inputs", OP(ADD, IN(x), .output = y) },
		{ EINVAL, "missing", OP(ADD, IN(x, 9999), .output = y) },
		{ EINVAL, "its own output", OP(RELU, IN(x), .output = x) },
		{ EINVAL, "must be positive", OP(MAX_POOL_2D, IN(x), .output = y) },
		{ EINVAL, "rows of 5", OP(FULLY_CONNECTED, IN(x, WEIGHTS(2, 5)), .output = y) },
		{ EINVAL, "3 biases for 2",
		  OP(FULLY_CONNECTED, IN(x, WEIGHTS(2, 2), INTS(1, 2, 3)), .output = y) },
		{ EINVAL, "32 elements", OP(RESHAPE, IN(x, INTS(5, -1)), .output = y) },
		{ EINVAL, "twice", OP(TRANSPOSE, IN(x, INTS(0, 1, 1, 2)), .output = y) },
		{ EINVAL, "axis 4", OP(MEAN, IN(x, INTS(4)), .output = y) },
		{ EINVAL, "differ", OP(CONCATENATION, IN(x, INT8(1, 4, 4, 3)), .output = y) },
		{ EINVAL, "stride of 0",
		  OP(STRIDED_SLICE, IN(x, INTS(0), INTS(1), INTS(0)), .output = y) },
		{ E2BIG, "65535", OP(RESIZE_BILINEAR, IN(x, INTS(1, 65536)), .output = y) },
		{ E2BIG, "65535",
		  OP(MAX_POOL_2D, IN(x), .output = y, .stride = { 1, 1 }, .window = { 65536, 1 }) },
		{ E2BIG, "1024 MiB", OP(MUL, IN(INT8(65536, 1), INT8(65536)), .output = y) },
		{ E2BIG, "1024 MiB",
		  OP(PAD, IN(INT8(1), INTS(INT32_MAX, INT32_MAX)), .output = y) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		EXPECT_NPU_ERROR(refusals[i].error, refusals[i].message,
				 npu_graph_check_op(self->graph, refusals[i].op));
		EXPECT_EQ(-refusals[i].error, npu_graph_add_op(self->graph, refusals[i].op));
	}

	/* Neither refusals nor queries left a trace. */
	ASSERT_NPU_OK(npu_graph_check_op(self->graph, OP(RELU, IN(x), .output = y)));
	ASSERT_NPU_OK(npu_graph_add_op(self->graph, OP(RELU, IN(x), .output = y)));
}

TEST_F(builder, tensors_are_checked)
{
	EXPECT_NPU_ERROR(E2BIG, "the limit is 6", INT8(1, 1, 1, 1, 1, 1, 1));
	EXPECT_NPU_ERROR(E2BIG, "1024 MiB", FLOAT(1 << 28, 2));
	EXPECT_NPU_ERROR(EINVAL, "dimension of -1", INT8(-1));
	EXPECT_NPU_ERROR(EINVAL, "only 64 bytes", WEIGHTS(65));

	for (int i = 0; i < NPU_MAX_GRAPH_TENSORS; i++)
		ASSERT_EQ(i, INT8(1));
	EXPECT_NPU_ERROR(E2BIG, "limit of 65536 tensors", INT8(1));
}

TEST_F(builder, operators_are_limited)
{
	int32_t x = INT8(1);

	for (int i = 0; i < NPU_MAX_GRAPH_OPS; i++)
		ASSERT_NPU_OK(npu_graph_add_op(self->graph, OP(RELU, IN(x), .output = INT8(1))));
	EXPECT_NPU_ERROR(E2BIG, "limit of 16384 operators",
			 npu_graph_add_op(self->graph, OP(RELU, IN(x), .output = INT8(1))));
}

TEST_F(builder, order_and_edges_are_checked)
{
	int32_t x = INT8(4), y = INT8(4), z = INT8(4), f = FLOAT(4);
	struct npu_graph *graph = self->graph;

	EXPECT_NPU_ERROR(EINVAL, "no operators", npu_graph_finish(graph, &x, 1, &x, 1));
	ASSERT_NPU_OK(npu_graph_add_op(graph, OP(RELU, IN(x), .output = y)));
	EXPECT_NPU_ERROR(EINVAL, "already has",
			 npu_graph_add_op(graph, OP(RELU, IN(x), .output = y)));
	EXPECT_NPU_ERROR(EINVAL, "earlier", npu_graph_add_op(graph, OP(RELU, IN(y), .output = x)));
	self->nr_ops = 0;
	EXPECT_NPU_ERROR(EINVAL, "index", npu_graph_add_op(graph, OP(RELU, IN(y), .output = z)));

	EXPECT_NPU_ERROR(EINVAL, "npu_graph_finish", npu_graph_compile(graph, NULL, &self->model));
	EXPECT_NPU_ERROR(EINVAL, "input 0 of operator 0", npu_graph_finish(graph, &z, 1, &y, 1));
	EXPECT_NPU_ERROR(EINVAL, "to output 0", npu_graph_finish(graph, &x, 1, &z, 1));
	EXPECT_NPU_ERROR(EINVAL, "input 1 already", npu_graph_finish(graph, LIST(x, y), 2, &y, 1));
	ASSERT_NPU_OK(npu_graph_finish(graph, LIST(x, x, f), 3, &y, 1));
	EXPECT_NPU_ERROR(EINVAL, "already finished", INT8(1));
}

TEST_HARNESS_MAIN
