// SPDX-License-Identifier: GPL-2.0-only
/* Reading .tflite files: real converter output, every operator, and files that are wrong. */
#include <glob.h>
#include <limits.h>

#include "graph.h"
#include "model.h"
#include "tflite.h"
#include "kselftest_harness.h"
#include "model_case.h"
#include "util.h"

#define CASES	  "selftests/tflite/cases/"
#define CHOICES	  "selftests/tflite/choices/"
#define ALL_CASES "selftests/tflite/{cases,converted}/*"
#define REFUSED	  "selftests/tflite/refused/"

static const struct npu_compile_opts no_options;

static int try_file(const char *path)
{
	struct npu_model *model;
	int err = npu_model_open(path, NULL, &model);

	npu_model_close(model);
	return err;
}

/* The copy has the exact size, so that ASan sees any read past it, and is misaligned. */
static int try_bytes(const void *data, size_t size)
{
	char *copy = malloc(size + 1);
	struct npu_model *model;
	int err;

	if (!copy)
		return -ENOMEM;
	err = npu_model_open_mem(memcpy(copy + 1, data, size), size, NULL, &model);
	npu_model_close(model);
	free(copy);
	return err;
}

#define TRY_TEXT(text) try_bytes(text, sizeof(text) - 1)

TEST(cases_match_the_reference_kernels)
{
	static const char *const targets[] = { NULL, "sram-kib=16,mac-rows=5,mac-cols=7" };
	glob_t found;

	ASSERT_EQ(0, glob(ALL_CASES, GLOB_BRACE, NULL, &found));
	for (size_t i = 0; i < found.gl_pathc; i++) {
		for (size_t k = 0; k < ARRAY_SIZE(targets); k++) {
			EXPECT_EQ(0, model_case_check(found.gl_pathv[i], targets[k]))
			TH_LOG("%s: %s", found.gl_pathv[i], npu_last_error());
		}
	}
	globfree(&found);
}

TEST(cases_have_every_operator)
{
	bool seen[NPU_NR_OP_TYPES] = {};
	glob_t found;

	ASSERT_EQ(0, glob(ALL_CASES "/model.tflite", GLOB_BRACE, NULL, &found));
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct npu_graph *graph;
		size_t size;
		void *data;

		ASSERT_NPU_OK(npu_file_read(found.gl_pathv[i], "model", INT_MAX, &data, &size));
		ASSERT_NPU_OK(npu_tflite_read(data, size, &no_options, &graph));
		for (uint32_t k = 0; k < graph->nr_ops; k++)
			seen[graph->ops[k].type] = true;
		npu_graph_destroy(graph);
		free(data);
	}
	globfree(&found);

	for (int type = NPU_OP_INVALID + 1; type < NPU_NR_OP_TYPES; type++) {
		EXPECT_TRUE(seen[type]) TH_LOG("no case has %s", npu_op_type_name(type));
	}
}

TEST(keras_flatten_folds_and_float_edges_convert)
{
	NPU_OPTS(npu_model_layer, layer);
	struct npu_model *model;
	int folded = 0;

	ASSERT_NPU_OK(npu_model_open(CASES "keras_image_classifier/model.tflite", NULL, &model));
	for (uint32_t i = 0; !npu_model_get_layer(model, i, &layer); i++) {
		EXPECT_EQ(i, layer.id);
		if (!strstr("SHAPE STRIDED_SLICE PACK DEQUANTIZE", layer.op))
			continue;
		EXPECT_EQ(DRM_NPU_LAYER_OPTIMIZED_OUT, layer.status);
		folded++;
	}
	EXPECT_EQ(5, folded);

	EXPECT_EQ(NPU_TYPE_FLOAT32, npu_model_input(model, 0)->type);
	EXPECT_EQ(NPU_TYPE_INT8, npu_model_input(model, 0)->device_type);
	EXPECT_EQ(sizeof(float) * 14 * 14, npu_model_input(model, 0)->bytes);
	EXPECT_EQ(10, npu_model_output(model, 0)->device_bytes);
	EXPECT_EQ(NULL, npu_model_output(model, 1));
	npu_model_close(model);
}

TEST(unsupported_operators_are_listed_at_once)
{
	EXPECT_NPU_ERROR(EOPNOTSUPP,
			 "unsupported operators: SIGN (operator 0 and 1 more), "
			 "NEG (operator 3: its input is int8), "
			 "CONV_2D (operator 4: its weights are not constant), "
			 "QUANTIZE (operator 5: it has a tensor of type bool). To leave",
			 try_file(REFUSED "operators.tflite"));
	EXPECT_NE(NULL, strstr(npu_last_error(), "libnpu_delegate.so"));
}

/* Open the model of a folder in CHOICES, and compare it with the outputs there. */
static int check_choice(const char *name, const struct npu_compile_opts *opts)
{
	struct npu_model *model;
	char path[PATH_MAX];
	int err;

	snprintf(path, sizeof(path), CHOICES "%s/model.tflite", name);
	err = npu_model_open(path, opts, &model);
	*strrchr(path, '/') = '\0';
	err = err ?: model_case_compare(model, path);
	npu_model_close(model);
	return err;
}

TEST(open_dimensions_need_a_shape)
{
	struct npu_input_shape shape = { NULL, 4, { 1, 12, 12, 3 } };
	NPU_OPTS(npu_compile_opts, opts, .shapes = &shape, .nr_shapes = 1);

	EXPECT_NPU_ERROR(EINVAL, "--shape 1x?x?x3", check_choice("open_size_same", NULL));
	EXPECT_NPU_ERROR(EINVAL, "--shape 1x?x?x3", check_choice("open_size_valid", NULL));
	ASSERT_NPU_OK(check_choice("open_size_same", &opts));
	shape.name = "x";
	ASSERT_NPU_OK(check_choice("open_size_valid", &opts));

	shape.shape[1] = 1;
	EXPECT_NPU_ERROR(EINVAL, "the given shape does not suit operator 0",
			 check_choice("open_size_valid", &opts));
	shape.rank = 3;
	EXPECT_NPU_ERROR(EINVAL, "3 dimensions", check_choice("open_size_valid", &opts));
	shape.name = "y";
	EXPECT_NPU_ERROR(EINVAL, "no input \"y\"; it has x",
			 check_choice("open_size_valid", &opts));
}

TEST(the_default_signature_runs_unless_another_is_named)
{
	NPU_OPTS(npu_compile_opts, opts, .signature = "decode");

	ASSERT_NPU_OK(check_choice("two_signatures", NULL));
	EXPECT_NPU_ERROR(EIO, "differ", check_choice("two_signatures", &opts));
	opts.signature = "encode";
	EXPECT_NPU_ERROR(EINVAL, "it has decode, serving_default",
			 check_choice("two_signatures", &opts));
	EXPECT_NPU_ERROR(EINVAL, "--signature: first, second",
			 try_file(REFUSED "signatures.tflite"));
}

TEST(a_refused_tail_is_cut_off_as_the_message_says)
{
	const char *const names[] = { "logistic_1", "it's boxes" };
	NPU_OPTS(npu_compile_opts, opts, .outputs = names, .nr_outputs = 2);

	EXPECT_NPU_ERROR(EOPNOTSUPP, "add --output logistic_1 --output 'it'\\''s boxes' .",
			 check_choice("detector", NULL));
	ASSERT_NPU_OK(check_choice("detector", &opts));
	opts.outputs = (const char *[]){ "logistic_1", "boxes" };
	EXPECT_NPU_ERROR(EINVAL, "no tensor \"boxes\"", check_choice("detector", &opts));
}

TEST(models_for_other_runtimes_are_named)
{
	EXPECT_NPU_ERROR(EOPNOTSUPP, "compiled for the Edge TPU",
			 try_file(REFUSED "edgetpu.tflite"));
	EXPECT_EQ(NULL, strstr(npu_last_error(), "delegate"));
	EXPECT_NPU_ERROR(EOPNOTSUPP, "compressed", try_file(REFUSED "compressed.tflite"));
}

TEST(a_dilation_through_the_batch_is_one_convolution)
{
	NPU_OPTS(npu_model_layer, layer);
	struct npu_model *model;

	ASSERT_NPU_OK(npu_model_open("selftests/tflite/converted/dilated_conv2d/model.tflite", NULL,
				     &model));
	for (uint32_t i = 0; !npu_model_get_layer(model, i, &layer); i++)
		EXPECT_EQ(strstr(layer.op, "BATCH") ? DRM_NPU_LAYER_FUSED : DRM_NPU_LAYER_EXECUTED,
			  layer.status);
	EXPECT_EQ(4, npu_model_nr_layers(model));
	npu_model_close(model);
}

TEST(public_models_with_state_match_at_every_step)
{
	static const char *const names[] = { "dtln_lstm", "wake_word" };
	const char *folder = getenv("NPU_TEST_CASES");
	char path[PATH_MAX];

	if (!folder)
		SKIP(return, "NPU_TEST_CASES is not set");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, names[i]);
		ASSERT_NPU_OK(model_case_check(path, NULL));
		ASSERT_NPU_OK(model_case_check(path, "sram-kib=16"));
	}
}

TEST(models_that_are_not_quantised_are_named)
{
	EXPECT_NPU_ERROR(EOPNOTSUPP, "a float model", try_file(REFUSED "float.tflite"));
	EXPECT_NPU_ERROR(EOPNOTSUPP, "a hybrid", try_file(REFUSED "hybrid.tflite"));
}

TEST(a_tiny_file_with_huge_tensors_is_refused)
{
	EXPECT_NPU_ERROR(E2BIG, "limit of 1024 MiB", try_file(REFUSED "huge.tflite"));
}

TEST(ordinary_mistakes_have_their_own_messages)
{
	EXPECT_NPU_ERROR(ENOEXEC, "git lfs pull", TRY_TEXT("version https://git-lfs.github.com/"));
	EXPECT_NPU_ERROR(ENOEXEC, "gzip", TRY_TEXT("\x1f\x8b\x08\0\0\0\0\0\0\x03"));
	EXPECT_NPU_ERROR(ENOEXEC, "onnx2tf", TRY_TEXT("\x08\x08\x12\x07pytorch"));
	EXPECT_NPU_ERROR(ENOEXEC, "ZIP", TRY_TEXT("PK\x03\x04\x14\0\0\0"));
	EXPECT_NPU_ERROR(ENOEXEC, "web page", TRY_TEXT("<!DOCTYPE html>"));
	EXPECT_NPU_ERROR(ENOEXEC, "empty", TRY_TEXT(""));
	EXPECT_NPU_ERROR(ENOEXEC, "Makefile: the file is neither", try_file("Makefile"));
	EXPECT_NPU_ERROR(EISDIR, "directory", try_file("selftests"));
	EXPECT_NPU_ERROR(ENOENT, "absent.tflite", try_file("absent.tflite"));
}

FIXTURE(file)
{
	void *data;
	size_t size;
};

FIXTURE_VARIANT(file)
{
	const char *path;
};

FIXTURE_VARIANT_ADD(file, from_the_converter){ CASES "keras_image_classifier/model.tflite" };

FIXTURE_VARIANT_ADD(file, with_buffers_outside){ CASES "arithmetic/model.tflite" };

FIXTURE_SETUP(file)
{
	ASSERT_NPU_OK(npu_file_read(variant->path, "model", INT_MAX, &self->data, &self->size));
}

FIXTURE_TEARDOWN(file)
{
	free(self->data);
}

TEST_F(file, cut_anywhere_is_called_truncated)
{
	/* The last few bytes may be padding. */
	for (size_t size = 8; size < self->size - 8; size += 3) {
		ASSERT_EQ(-EBADMSG, try_bytes(self->data, size)) TH_LOG("at %zu bytes", size);
		ASSERT_NE(NULL, strstr(npu_last_error(), "truncated"));
	}
	ASSERT_NPU_OK(try_bytes(self->data, self->size));
}

TEST_F(file, damaged_is_read_or_refused)
{
	unsigned int seed = 1, refused = 0;

	for (int round = 0; round < 2000; round++) {
		uint8_t *byte = (uint8_t *)self->data + rand_r(&seed) % self->size;
		uint8_t change = 1 + rand_r(&seed) % UINT8_MAX;
		struct npu_graph *graph;
		int err;

		*byte ^= change;
		err = npu_tflite_read(self->data, self->size, &no_options, &graph);
		ASSERT_TRUE(!err || err == -EBADMSG || err == -EOPNOTSUPP || err == -E2BIG ||
			    strstr(npu_last_error(), "--shape"));
		refused += !!err;
		npu_graph_destroy(graph);
		*byte ^= change;
	}
	EXPECT_GT(refused, 100);
}

TEST_HARNESS_MAIN
