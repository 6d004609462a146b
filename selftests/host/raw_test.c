// SPDX-License-Identifier: GPL-2.0-only
/* The decoder of raw profiles, and what it says to each kind of bad input. */
#include "handmade.h"
#include "kselftest_harness.h"
#include "loaded.h"

#define MAJOR_OFFSET 8
#define MINOR_OFFSET 10
#define HEADER_SIZE  32

static const struct npu_task_record tasks[] = {
	{ .index = 1, .engine = NPU_ENGINE_DMA, .cycles = 30, .busy_cycles = 30 },
	{ .index = 0, .engine = NPU_ENGINE_MAC, .start = 30, .cycles = 70, .busy_cycles = 70 },
};

FIXTURE(raw)
{
	struct npu_model *model;
	struct npu_decoder *decoder;
	struct npu_profile *profile;
	uint8_t *data;
	size_t size;
};

FIXTURE_SETUP(raw)
{
	self->model = handmade_model(&(struct handmade){
		.nr_tasks = 2,
		.layers = &(struct handmade_layer){ 4, "only" },
		.nr_layers = 1,
		.map = &(struct drm_npu_map_entry){ 0, 4, 1 },
		.nr_map_entries = 1,
	});
	self->data = handmade_raw_request(self->model, tasks, ARRAY_SIZE(tasks), "app",
					  &self->size);
	ASSERT_NPU_OK(npu_decoder_create(self->model, &self->decoder));
}

FIXTURE_TEARDOWN(raw)
{
	npu_profile_free(self->profile);
	npu_decoder_destroy(self->decoder);
	npu_model_close(self->model);
	free(self->data);
}

#define DECODE(size) npu_decoder_decode(self->decoder, self->data, size, &self->profile)

TEST_F(raw, decodes_and_encodes_to_the_same_bytes)
{
	uint32_t version;
	size_t size;
	void *data;

	ASSERT_NPU_OK(npu_raw_version(self->data, self->size, &version));
	EXPECT_EQ(0x10000, version);
	EXPECT_EQ(1, npu_decoder_version() >> 16);

	ASSERT_NPU_OK(DECODE(self->size));
	ASSERT_NPU_OK(profile_check_sums(self->profile));
	EXPECT_EQ(70,
		  npu_profile_layer_cost(self->profile, 0)->counters.v[NPU_COUNTER_BUSY_CYCLES]);
	EXPECT_EQ(30,
		  npu_profile_layer_cost(self->profile, 1)->counters.v[NPU_COUNTER_BUSY_CYCLES]);
	EXPECT_EQ(NULL, npu_profile_task(self->profile, 2));

	ASSERT_NPU_OK(npu_profile_encode(self->profile, &data, &size));
	ASSERT_EQ(self->size, size);
	EXPECT_EQ(0, memcmp(self->data, data, size));
	free(data);
}

TEST_F(raw, a_cut_at_any_byte_is_truncated)
{
	for (size_t size = 1; size < self->size; size++)
		EXPECT_NPU_ERROR(EMSGSIZE, "truncated", DECODE(size));
	EXPECT_NPU_ERROR(ENOEXEC, "empty", DECODE(0));
}

TEST_F(raw, a_change_to_any_byte_of_the_record_is_damage)
{
	for (size_t i = HEADER_SIZE; i < self->size; i++) {
		self->data[i] ^= 0x10;
		EXPECT_NPU_ERROR(EBADMSG, "damaged", DECODE(self->size));
		self->data[i] ^= 0x10;
	}
}

TEST_F(raw, only_a_newer_major_version_is_refused)
{
	self->data[MAJOR_OFFSET] = 2;
	EXPECT_NPU_ERROR(EOPNOTSUPP, "version 2.0, which is newer", DECODE(self->size));

	self->data[MAJOR_OFFSET] = 1;
	self->data[MINOR_OFFSET] = 9;
	ASSERT_NPU_OK(DECODE(self->size));
	EXPECT_EQ(0x10009, npu_profile_raw_version(self->profile));
}

TEST_F(raw, longer_records_and_tasks_of_a_later_version_are_read)
{
	struct {
		struct drm_npu_request_record record;
		uint64_t new_field;
		struct {
			struct npu_task_record task;
			uint64_t new_field;
		} tasks[2];
	} later = { .new_field = UINT64_MAX, .tasks = { { tasks[0], 1 }, { tasks[1], 2 } } };
	uint16_t fixed_size = offsetof(__typeof__(later), tasks);

	later.record.header = (struct drm_npu_record){ sizeof(later), DRM_NPU_RECORD_REQUEST,
						       fixed_size };
	later.record.tasks = (struct drm_npu_span){ fixed_size, 2, sizeof(later.tasks[0]) };
	later.record.model_hash = npu_model_hash(self->model);
	free(self->data);
	self->data = handmade_raw(&later, sizeof(later), &self->size);

	ASSERT_NPU_OK(DECODE(self->size));
	EXPECT_EQ(70, npu_profile_layer_cost(self->profile, 0)->counters.v[NPU_COUNTER_MAC_CYCLES]);
}

TEST_F(raw, another_program_is_the_wrong_model)
{
	struct npu_model *other = handmade_model(&(struct handmade){ .nr_tasks = 3 });

	ASSERT_NPU_OK(DECODE(self->size));
	EXPECT_NPU_ERROR(EXDEV, "wrong model", npu_profile_bind(self->profile, other));
	EXPECT_EQ(2, npu_layer_map_nr_rows(npu_profile_layers(self->profile)));
	npu_model_close(other);
}

TEST_F(raw, other_data_is_not_a_raw_profile)
{
	memset(self->data, 'x', 4);
	EXPECT_NPU_ERROR(ENOEXEC, "not a raw profile", DECODE(self->size));
}

TEST_HARNESS_MAIN
