// SPDX-License-Identifier: GPL-2.0-only
/* Records of the log: those of earlier and later versions, and the times that follow from one. */
#include "forge_log.h"
#include "handmade.h"
#include "kselftest_harness.h"
#include "loaded.h"

#define TIME(record, which) npu_record_time_ns(record, NPU_TIME_##which)

static const struct forge_model model = { 7, 0x77, "net", 3 }; /* 780 cycles at 1 GHz */

/* The sizes of version 1.0, as its compiler gave them. */
static const uint16_t first_sizes[] = {
	[DRM_NPU_RECORD_REQUEST] = 552,
	[DRM_NPU_RECORD_MODEL] = 144,
	[DRM_NPU_RECORD_ANNOTATION] = 112,
	[DRM_NPU_RECORD_LOST] = 32,
};

/* It ends where its allocation does, so the sanitiser sees any read past it. */
static struct drm_npu_record *blank_record(int type, uint16_t fixed_size, uint32_t more)
{
	struct drm_npu_record *record = calloc(1, fixed_size + more);

	*record = (struct drm_npu_record){ fixed_size + more, type, fixed_size };
	return record;
}

TEST(every_size_from_that_of_version_1_0_up_passes)
{
	struct npu_capture_writer *writer;

	ASSERT_NPU_OK(npu_capture_create("/dev/null", NULL, &writer));
	for (int type = DRM_NPU_RECORD_REQUEST; type < ARRAY_SIZE(first_sizes); type++) {
		for (uint16_t size = 8; size < first_sizes[type] + 64; size += 8) {
			struct drm_npu_record *record = blank_record(type, size, 0);

			ASSERT_EQ(size < first_sizes[type] ? -EBADMSG : 0,
				  npu_record_check(record, size));
			if (size >= first_sizes[type])
				ASSERT_NPU_OK(npu_capture_write(writer, record));
			if (size >= first_sizes[type] && type == DRM_NPU_RECORD_REQUEST)
				EXPECT_EQ(0,
					  npu_record_phase_ns((const void *)record, NPU_PHASE_RUN));
			free(record);
		}
	}
	npu_capture_writer_free(writer);
}

TEST(strides_from_those_of_version_1_0_up_pass)
{
	const struct {
		int type;
		size_t offset;
		uint32_t first_stride;
	} spans[] = {
		{ DRM_NPU_RECORD_REQUEST, offsetof(struct drm_npu_request_record, runs), 16 },
		{ DRM_NPU_RECORD_REQUEST, offsetof(struct drm_npu_request_record, tasks), 56 },
		{ DRM_NPU_RECORD_MODEL, offsetof(struct drm_npu_model_record, layers), 24 },
		{ DRM_NPU_RECORD_MODEL, offsetof(struct drm_npu_model_record, map), 12 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(spans); i++) {
		for (int more = -8; more <= 16; more += 8) {
			uint16_t size = first_sizes[spans[i].type];
			struct drm_npu_span span = { size, 2, spans[i].first_stride + more };
			struct drm_npu_record *record = blank_record(spans[i].type, size,
								     2 * span.stride);

			memcpy((char *)record + spans[i].offset, &span, sizeof(span));
			EXPECT_EQ(more < 0 ? -EBADMSG : 0, npu_record_check(record, record->size));
			free(record);
		}
	}
}

TEST(what_follows_a_short_record_is_not_its_counter_mask)
{
	uint16_t fixed_size = first_sizes[DRM_NPU_RECORD_REQUEST];
	struct drm_npu_request_record *old = (void *)blank_record(DRM_NPU_RECORD_REQUEST,
								  fixed_size, 8 + 64);
	const struct drm_npu_request_record *record;
	struct npu_profile *profile;
	struct npu_decoder *decoder;
	size_t size;
	void *raw;

	old->result.id = 5;
	old->cgroup = (struct drm_npu_span){ fixed_size, 5, 1 };
	old->tasks = (struct drm_npu_span){ fixed_size + 8, 1, 64 };
	memcpy((char *)old + old->cgroup.offset, "/app", 5);
	memcpy((char *)old + old->tasks.offset, &(struct npu_task_record){ .cycles = 9 }, 56);
	EXPECT_EQ(0x1ffff, npu_record_counter_mask(old));

	raw = handmade_raw(old, old->header.size, &size);
	ASSERT_NPU_OK(npu_decoder_create(NULL, &decoder));
	ASSERT_NPU_OK(npu_decoder_decode(decoder, raw, size, &profile));
	record = npu_profile_record(profile);
	EXPECT_EQ(0, npu_record_check(&record->header, record->header.size));
	EXPECT_EQ(0, record->counter_mask);
	EXPECT_EQ(5, record->result.id);
	EXPECT_STREQ("/app", npu_record_text(&record->header, &record->cgroup));
	EXPECT_EQ(9, npu_profile_task(profile, 0)->cycles);
	npu_profile_free(profile);
	npu_decoder_destroy(decoder);
	free(raw);
	free(old);
}

TEST(preemption_is_not_emulation)
{
	const struct drm_npu_request_record *record = forge_request_record(&(struct forge_request){
		.model = &model,
		.submit_ns = 1000,
		.runs = { { 4000, 4600 }, { 9000, 9500 } },
		.preempt_cycles = 300,
	});

	EXPECT_EQ(2000, TIME(record, SUBMIT));
	EXPECT_EQ(1000, TIME(record, QUEUE));
	EXPECT_EQ(1100, TIME(record, RUN));
	EXPECT_EQ(4400, TIME(record, PREEMPTED));
	EXPECT_EQ(5000, TIME(record, WAKEUP));
	EXPECT_EQ(8500, TIME(record, LATENCY));
	EXPECT_EQ(1080, TIME(record, MODELLED));
	EXPECT_EQ(20, TIME(record, EMULATION));
	EXPECT_EQ(NPU_TIME_ABSENT, TIME(record, SHARED));
}

TEST(a_merged_run_holds_only_the_rest_of_the_busy_time)
{
	const struct drm_npu_request_record *record = forge_request_record(&(struct forge_request){
		.model = &model,
		.runs = { { 4000, 4600 }, { 9000, 19000 } },
		.busy_ns = 1500,
	});

	EXPECT_EQ(1500, TIME(record, RUN));
	EXPECT_EQ(13500, TIME(record, PREEMPTED));
	EXPECT_EQ(600, npu_record_run_busy_ns(record, 0));
	EXPECT_EQ(900, npu_record_run_busy_ns(record, 1));
	EXPECT_EQ(0, npu_record_run_busy_ns(record, 2));
}

TEST(a_job_that_shares_its_device_is_not_preempted)
{
	const struct drm_npu_request_record *record = forge_request_record(&(struct forge_request){
		.submit_ns = 1000,
		.runs = { { 1500, 4500 } },
		.busy_ns = 1000,
	});

	EXPECT_EQ(500, TIME(record, QUEUE));
	EXPECT_EQ(3000, TIME(record, RUN));
	EXPECT_EQ(2000, TIME(record, SHARED));
	EXPECT_EQ(3500, TIME(record, LATENCY));
	EXPECT_EQ(1000, npu_record_run_busy_ns(record, 0));
	EXPECT_EQ(NPU_TIME_ABSENT, TIME(record, SUBMIT));
	EXPECT_EQ(NPU_TIME_ABSENT, TIME(record, PREEMPTED));
	EXPECT_EQ(NPU_TIME_ABSENT, TIME(record, WAKEUP));
	EXPECT_EQ(NPU_TIME_ABSENT, TIME(record, MODELLED));
	EXPECT_EQ(NPU_TIME_ABSENT, TIME(record, EMULATION));
	EXPECT_EQ(0, npu_record_phase_ns(record, NPU_PHASE_PREEMPTED));
}

TEST(many_cycles_do_not_overflow)
{
	EXPECT_EQ(1ULL << 61, npu_cycles_ns(1ULL << 62, &(struct npu_target){ .clock_mhz = 2000 }));
}

TEST_HARNESS_MAIN
