// SPDX-License-Identifier: GPL-2.0-only
/* With all DMA bounced, as in a confidential guest, the device works on copies of the buffers. */
// lab: --append swiotlb=force
#include "loaded.h"
#include "reference.h"
#include "two_clients.h"

#define BYTES	  (5 * PAGE + 100)
#define NR_STAGES 8
#define HALF	  (PAGE / 2)

static long bounce_slots_in_use(void)
{
	char text[32];

	if (raw_read_file(text, sizeof(text), "/sys/kernel/debug/swiotlb/io_tlb_used"))
		return -1;
	return strtol(text, NULL, 10);
}

TEST_F(npu, each_run_sees_the_latest_input)
{
	long before = bounce_slots_in_use();
	struct raw_copy copy;

	ASSERT_EQ(0, raw_copy_init(self->fd, BYTES, 0, &copy));
	ASSERT_LT(before, bounce_slots_in_use());
	for (int i = 1; i <= 3; i++) {
		memset(copy.input.data, i, BYTES);
		ASSERT_EQ(DRM_NPU_STATUS_OK, raw_run(self->fd, copy.request, NULL));
		EXPECT_TRUE(raw_copy_arrived(&copy));
	}
}

TEST_F(npu, queue_passes_each_output_on_to_the_next_request)
{
	struct drm_npu_binding slots[NR_STAGES][RAW_COPY_SLOTS];
	uint64_t model = raw_model_copy(self->fd, BYTES, 500);
	struct drm_npu_request requests[NR_STAGES];
	struct raw_buffer buffers[NR_STAGES + 1];

	for (int i = 0; i <= NR_STAGES; i++)
		ASSERT_EQ(0, raw_buffer_create(self->fd, BYTES, &buffers[i]));
	for (int i = 0; i < NR_STAGES; i++)
		requests[i] = raw_copy_request(model, &buffers[i], &buffers[i + 1], slots[i]);
	memset(buffers[0].data, 7, BYTES);

	ASSERT_EQ(NR_STAGES, raw_submit_many(self->fd, requests, NR_STAGES));
	ASSERT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, requests[NR_STAGES - 1].id));
	EXPECT_EQ(0, memcmp(buffers[0].data, buffers[NR_STAGES].data, BYTES));
}

TEST_F(npu, bytes_beside_a_binding_stay_as_the_cpu_left_them)
{
	struct raw_copy copy;
	uint64_t id;

	ASSERT_EQ(0, raw_copy_init(self->fd, HALF, 0, &copy));
	copy.slots[RAW_SLOT_OUTPUT].size = HALF;
	id = raw_hold(self->fd, copy.request, 0);
	copy.output.data[HALF] = 42;
	ASSERT_EQ(0, raw_release(self->fd));

	ASSERT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, id));
	EXPECT_EQ(0, memcmp(copy.input.data, copy.output.data, HALF));
	EXPECT_EQ(42, copy.output.data[HALF]);
}

TEST(network_gives_the_reference_bytes_and_a_whole_profile)
{
	void *input = reference_read("sample_dscnn", "input1.bin", 490);
	void *expected = reference_read("sample_dscnn", "output1.bin", 12);
	struct npu_profile *profile;
	struct loaded loaded = {};
	char output[12];

	ASSERT_NPU_OK(loaded_open(&loaded, 0, "sample_dscnn", NULL));
	ASSERT_NPU_OK(loaded_run(&loaded, input, output));
	EXPECT_EQ(0, memcmp(expected, output, sizeof(output)));

	ASSERT_NPU_OK(npu_profile_lookup(NULL, npu_request_id(loaded.request), &profile));
	ASSERT_NPU_OK(profile_check_sums(profile));
	ASSERT_NPU_OK(reference_check_profile("sample_dscnn", profile));
}

TEST_HARNESS_MAIN
