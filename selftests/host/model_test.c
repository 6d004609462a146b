// SPDX-License-Identifier: GPL-2.0-only
/* Compiled models: the .npu file, names, targets and the conversions at float edges. */
#include <limits.h>
#include <math.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "model_file.h"
#include "kselftest_harness.h"
#include "model_case.h"
#include "util.h"

#define CASE   "selftests/tflite/cases/keras_image_classifier"
#define SOURCE CASE "/model.tflite"

/* SOURCE as version 1.0 of the format has it. Every later version must still run it. */
#define SAMPLE "selftests/formats/model-1.0.npu"

/* Likewise for version 2.0, with state. */
#define CASE_2	 "selftests/tflite/converted/streaming_variables"
#define SAMPLE_2 "selftests/formats/model-2.0.npu"

FIXTURE(sample)
{
	struct npu_file_header *header;
	size_t size;
	struct npu_model *model;
	char folder[32];
	char path[PATH_MAX];
};

FIXTURE_SETUP(sample)
{
	ASSERT_NPU_OK(npu_file_read(SAMPLE, "model", INT_MAX, (void **)&self->header, &self->size));
	strcpy(self->folder, "/tmp/npu m\xc3\xb6"
			     "del XXXXXX");
	ASSERT_NE(NULL, mkdtemp(self->folder));
	snprintf(self->path, sizeof(self->path), "%s/saved.npu", self->folder);
}

FIXTURE_TEARDOWN(sample)
{
	npu_model_close(self->model);
	free(self->header);
	unlink(self->path);
	EXPECT_EQ(0, rmdir(self->folder)) TH_LOG("a file was left behind");
}

static int reopen(FIXTURE_DATA(sample) * self, const char *path,
		  const struct npu_compile_opts *opts)
{
	npu_model_close(self->model);
	return npu_model_open(path, opts, &self->model);
}

static int open_bytes(FIXTURE_DATA(sample) * self, size_t size)
{
	npu_model_close(self->model);
	return npu_model_open_mem(self->header, size, NULL, &self->model);
}

/* Open the sample with one word changed and the checksum put right. */
static int open_changed(FIXTURE_DATA(sample) * self, void *word, uint32_t value)
{
	uint32_t old;
	int err;

	memcpy(&old, word, sizeof(old));
	memcpy(word, &value, sizeof(value));
	self->header->checksum = npu_model_file_checksum(self->header, self->size);
	err = open_bytes(self, self->size);
	memcpy(word, &old, sizeof(old));
	return err;
}

static void *section(FIXTURE_DATA(sample) * self, enum npu_file_section_id id)
{
	return (char *)self->header + self->header->sections[id].offset;
}

TEST_F(sample, of_version_1_0_opens_and_runs)
{
	NPU_OPTS(npu_model_layer, layer);

	ASSERT_NPU_OK(reopen(self, SAMPLE, NULL));
	EXPECT_STREQ("keras_image_classifier", npu_model_name(self->model));
	EXPECT_EQ(64, npu_model_target(self->model)->sram_kib);
	ASSERT_NPU_OK(npu_model_get_layer(self->model, 0, &layer));
	EXPECT_STREQ("QUANTIZE", layer.op);
	ASSERT_NPU_OK(model_case_compare(self->model, CASE));
}

TEST_F(sample, saved_again_has_the_same_bytes)
{
	size_t size;
	void *data;

	free(self->header);
	ASSERT_NPU_OK(
		npu_file_read(SAMPLE_2, "model", INT_MAX, (void **)&self->header, &self->size));
	ASSERT_NPU_OK(reopen(self, SAMPLE_2, NULL));
	EXPECT_STREQ("output_0", npu_model_output(self->model, 0)->signature_name);
	ASSERT_NPU_OK(model_case_compare(self->model, CASE_2));
	ASSERT_NPU_OK(npu_model_save(self->model, self->path));
	ASSERT_NPU_OK(npu_file_read(self->path, "model", INT_MAX, &data, &size));
	EXPECT_TRUE(size == self->size && !memcmp(data, self->header, size));
	free(data);
}

TEST_F(sample, saved_in_the_present_version_loses_nothing)
{
	uint64_t hash = self->header->hash;

	ASSERT_NPU_OK(reopen(self, SAMPLE, NULL));
	ASSERT_NPU_OK(npu_model_save(self->model, self->path));
	ASSERT_NPU_OK(reopen(self, self->path, NULL));
	EXPECT_EQ(hash, npu_model_hash(self->model));
	ASSERT_NPU_OK(model_case_compare(self->model, CASE));
}

TEST_F(sample, stripped_keeps_its_program)
{
	NPU_OPTS(npu_compile_opts, opts, .strip = true, .name = "secret");
	uint64_t hash;

	ASSERT_NPU_OK(reopen(self, SOURCE, NULL));
	hash = npu_model_hash(self->model);
	ASSERT_NPU_OK(reopen(self, SOURCE, &opts));
	ASSERT_NPU_OK(npu_model_save(self->model, self->path));
	ASSERT_NPU_OK(reopen(self, self->path, NULL));
	EXPECT_STREQ("secret", npu_model_name(self->model));
	EXPECT_EQ(hash, npu_model_hash(self->model));
	EXPECT_EQ(0, self->model->nr_layers + self->model->nr_map_entries);
	ASSERT_NPU_OK(model_case_compare(self->model, CASE));
}

TEST_F(sample, takes_the_options_that_still_apply)
{
	NPU_OPTS(npu_compile_opts, opts, .strip = true, .name = "other");

	ASSERT_NPU_OK(reopen(self, SAMPLE, &opts));
	EXPECT_STREQ("other", npu_model_name(self->model));
	EXPECT_EQ(0, npu_model_nr_layers(self->model));

	opts.keep_tensors = true;
	EXPECT_NPU_ERROR(EINVAL, "already compiled", reopen(self, SAMPLE, &opts));
	ASSERT_NPU_OK(reopen(self, SOURCE, &opts));
	ASSERT_NPU_OK(npu_model_save(self->model, self->path));
	ASSERT_NPU_OK(reopen(self, self->path, &opts));

	opts.name = "sixty-four bytes are one too many for the name of a model, sadly";
	EXPECT_NPU_ERROR(E2BIG, "the limit is 63", reopen(self, SAMPLE, &opts));
}

TEST_F(sample, survives_a_failed_write)
{
	const struct rlimit tiny = { 100, RLIM_INFINITY }, none = { RLIM_INFINITY, RLIM_INFINITY };
	int err;

	ASSERT_NPU_OK(reopen(self, SAMPLE, NULL));
	ASSERT_NPU_OK(npu_model_save(self->model, self->path));
	signal(SIGXFSZ, SIG_IGN);
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &tiny));
	err = npu_model_save(self->model, self->path);
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &none));
	EXPECT_NPU_ERROR(EFBIG, "cannot write", err);
	ASSERT_NPU_OK(reopen(self, self->path, NULL));
}

TEST_F(sample, cut_anywhere_is_called_truncated)
{
	for (size_t size = 1; size < self->size; size++) {
		ASSERT_EQ(-EBADMSG, open_bytes(self, size));
		ASSERT_NE(NULL, strstr(npu_last_error(), "truncated"));
	}
}

TEST_F(sample, with_any_byte_changed_is_refused)
{
	for (size_t at = 0; at < self->size; at++) {
		((uint8_t *)self->header)[at] ^= 1 << at % 8;
		ASSERT_GT(0, open_bytes(self, self->size));
		((uint8_t *)self->header)[at] ^= 1 << at % 8;
	}
}

TEST_F(sample, versions_are_checked)
{
	struct npu_file_header *header = self->header;

	ASSERT_NPU_OK(open_changed(self, &header->major, 1 | 7 << 16));
	EXPECT_NPU_ERROR(EOPNOTSUPP, "format version 3.0", open_changed(self, &header->major, 3));
	EXPECT_NPU_ERROR(EOPNOTSUPP, "instruction set 99",
			 open_changed(self, &header->isa_version, 99));
}

TEST_F(sample, with_a_right_checksum_is_still_checked)
{
	struct npu_file_header *header = self->header;
	struct drm_npu_map_entry *map = section(self, NPU_FILE_MAP);
	struct drm_npu_layer *layers = section(self, NPU_FILE_LAYERS);
	struct npu_file_io *output = section(self, NPU_FILE_OUTPUTS);
	struct npu_task *task = section(self, NPU_FILE_TASKS);
	const struct {
		void *word;
		uint32_t value;
		const char *message;
	} changes[] = {
		{ &header->target.mac_rows, 0, "mac-rows" },
		{ &header->hash, 1, "hash" },
		{ &header->sections[NPU_FILE_WEIGHTS].offset, 0, "misplaced" },
		{ &header->sections[NPU_FILE_MAP].bytes, 12 << 20, "passes its end" },
		{ &header->sections[NPU_FILE_WEIGHTS].bytes, 1, "outside its buffer" },
		{ &header->sections[NPU_FILE_IO_NAMES].bytes, 1, "no name" },
		{ &header->sections[NPU_FILE_STRINGS].bytes, 3, "no end" },
		{ &output->slot, NPU_SLOT_FIRST_IO, "output 0 cannot be" },
		{ &output->device_type, NPU_TYPE_INT64, "no valid type" },
		{ &output->scale, 0, "no valid type" },
		{ &task->opcode, 0, "not a valid instruction" },
		{ &task->after[0], 1, "waits for a later" },
		{ &layers[1].id, 0, "layer table" },
		{ &layers[1].name, UINT32_MAX, "layer table" },
		{ &map->task, UINT32_MAX, "task map" },
		{ &map->weight, 0, "task map" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		EXPECT_NPU_ERROR(EBADMSG, changes[i].message,
				 open_changed(self, changes[i].word, changes[i].value));
	EXPECT_NPU_ERROR(E2BIG, "limit", open_changed(self, &output->shape[0], UINT32_MAX));
	EXPECT_NPU_ERROR(E2BIG, "SRAM", open_changed(self, &header->sram_bytes, 65537));
}

TEST_F(sample, source_is_named_after_its_file_or_folder)
{
#define SIXTY "123456789012345678901234567890123456789012345678901234567890"
	const char *const names[][2] = {
		{ "v1.2.tflite", "v1.2" },
		{ "bare", "bare" },
		{ "model.tflite", self->folder + strlen("/tmp/") },
		{ SIXTY "12\xc3\xb6.tflite", SIXTY "12" },
	};
	char source[PATH_MAX];

	ASSERT_NE(NULL, realpath(SOURCE, source));
	ASSERT_EQ(0, chdir(self->folder));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		ASSERT_EQ(0, symlink(source, names[i][0]));
		ASSERT_NPU_OK(reopen(self, names[i][0], NULL));
		EXPECT_STREQ(names[i][1], npu_model_name(self->model));
		unlink(names[i][0]);
	}
}

TEST(targets_parse_and_print)
{
	static const char *const wrong[] = { "",
					     "sram-kib",
					     "sram-kib=",
					     "sram=64",
					     "sram-kib=15",
					     "sram-kib=64k",
					     "mac-rows=-1",
					     "mac-rows=8,",
					     "mac-rows=4294967304" };
	char text[NPU_TARGET_STRING_SIZE];
	struct npu_target target;

	npu_target_default(&target);
	ASSERT_NPU_OK(npu_target_parse(&target, "mac-cols=16,sram-kib=64"));
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		EXPECT_NPU_ERROR(EINVAL, "", npu_target_parse(&target, wrong[i]));
	EXPECT_STREQ("mac-rows=32,mac-cols=16,clock-mhz=1000,sram-kib=64,dram-bytes-per-cycle=16",
		     npu_target_format(&target, text, sizeof(text)));
	EXPECT_STREQ("mac-rows=32,mac", npu_target_format(&target, text, 16));
}

TEST(floats_round_away_from_zero_and_saturate)
{
	const float values[] = { 0.25F, -0.25F, 0.74F, 1e30F, -INFINITY, NAN };
	const int8_t quantised[] = { 4, 2, 4, 127, -128, 3 };
	const float restored[] = { 0.5F, -0.5F, 0.5F, 62, -65.5F, 0 };
	const struct npu_model_io io = {
		.info = { .type = NPU_TYPE_FLOAT32,
			  .bytes = sizeof(values),
			  .scale = 0.5F,
			  .zero_point = 3,
			  .device_type = NPU_TYPE_INT8,
			  .device_bytes = sizeof(quantised) },
	};
	int8_t device[ARRAY_SIZE(values)];
	float user[ARRAY_SIZE(values)];

	npu_model_io_to_device(&io, device, values);
	npu_model_io_from_device(&io, user, device);
	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		EXPECT_EQ(quantised[i], device[i]);
		EXPECT_TRUE(restored[i] == user[i]);
	}
}

TEST_HARNESS_MAIN
