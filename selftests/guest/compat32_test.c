// SPDX-License-Identifier: GPL-2.0-only
/* Built for 64 and for 32 bits: both see one layout, and every ioctl works. */
#include <sys/ioctl.h>

#include "npu_coredump.h"
#include "npu_log.h"
#include "two_clients.h"

TEST(structures_have_their_frozen_sizes)
{
	EXPECT_EQ(24, sizeof(struct drm_npu_query));
	EXPECT_EQ(72, sizeof(struct drm_npu_info));
	EXPECT_EQ(208, sizeof(struct drm_npu_totals));
	EXPECT_EQ(64, sizeof(struct drm_npu_client));
	EXPECT_EQ(16, sizeof(struct drm_npu_bo_create));
	EXPECT_EQ(16, sizeof(struct drm_npu_bo_mmap_offset));
	EXPECT_EQ(24, sizeof(struct drm_npu_layer));
	EXPECT_EQ(12, sizeof(struct drm_npu_map_entry));
	EXPECT_EQ(160, sizeof(struct drm_npu_model_create));
	EXPECT_EQ(8, sizeof(struct drm_npu_model_destroy));
	EXPECT_EQ(24, sizeof(struct drm_npu_binding));
	EXPECT_EQ(16, sizeof(struct drm_npu_sync));
	EXPECT_EQ(80, sizeof(struct drm_npu_request));
	EXPECT_EQ(24, sizeof(struct drm_npu_submit));
	EXPECT_EQ(256, sizeof(struct drm_npu_result));
	EXPECT_EQ(40, sizeof(struct drm_npu_wait));
	EXPECT_EQ(16, sizeof(struct drm_npu_cancel));
	EXPECT_EQ(16, sizeof(struct drm_npu_reserve));
	EXPECT_EQ(128, sizeof(struct npu_task));
	EXPECT_EQ(56, sizeof(struct npu_task_record));
	EXPECT_EQ(1528, sizeof(struct drm_npu_coredump));
}

TEST_F(npu, device_describes_itself)
{
	char name[8] = "";
	struct drm_version version = { .name = name, .name_len = sizeof(name) - 1 };
	struct drm_npu_client client;
	struct drm_npu_info info;

	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_VERSION, &version));
	EXPECT_STREQ("npu", name);
	ASSERT_EQ(0, raw_info(self->fd, &info));
	EXPECT_EQ(2048000000000, info.ops_per_second);
	EXPECT_EQ(1024, info.target.sram_kib);
	ASSERT_EQ(0, raw_client(self->fd, self->other, &client));
	EXPECT_EQ(getpid(), client.pid);
}

TEST_F(npu, call_submits_and_waits_for_its_own_client_alone)
{
	struct drm_npu_request request = raw_request(self->empty);
	struct drm_npu_submit submit = { .requests = RAW_ARRAY(&request, 1) };
	struct drm_npu_result result;
	struct drm_npu_wait wait = { .deadline_ns = INT64_MAX, .results = RAW_ARRAY(&result, 1) };
	struct drm_npu_call call = { .argument = (uintptr_t)&submit };
	struct drm_npu_info info;

	ASSERT_EQ(0, raw_info(self->fd, &info));
	call.client_id = info.client_id;
	call.command = DRM_IOCTL_NPU_CANCEL;
	EXPECT_EQ(-EINVAL, raw_ioctl(self->fd, NPU_CLIENT_IOCTL_CALL, &call));
	call.command = DRM_IOCTL_NPU_SUBMIT;
	EXPECT_EQ(-EBADF, raw_ioctl(self->other, NPU_CLIENT_IOCTL_CALL, &call));
	EXPECT_EQ(-EFAULT, raw_ioctl(self->fd, NPU_CLIENT_IOCTL_CALL, NULL));
	ASSERT_EQ(0, raw_ioctl(self->fd, NPU_CLIENT_IOCTL_CALL, &call));
	EXPECT_EQ(1, submit.submitted);

	call.command = DRM_IOCTL_NPU_WAIT;
	call.argument = (uintptr_t)&wait;
	ASSERT_EQ(0, raw_ioctl(self->fd, NPU_CLIENT_IOCTL_CALL, &call));
	EXPECT_EQ(request.id, result.id);
}

TEST_F(npu, request_runs_with_a_reserved_id_a_fence_and_a_shared_buffer)
{
	struct drm_npu_sync sync = { raw_syncobj(self->fd), DRM_NPU_SYNC_SIGNAL, 1ULL << 40 };
	struct drm_npu_model_destroy destroy;
	struct drm_npu_reserve reserve = {};
	struct drm_npu_result result;
	struct raw_copy copy;
	struct raw_buffer view = { .size = PAGE };

	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, RAW_TASK_US, &copy));
	view.handle = raw_buffer_import(self->other,
					raw_buffer_export(self->fd, copy.output.handle));
	ASSERT_EQ(0, raw_buffer_map(self->other, &view));
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_RESERVE, &reserve));
	copy.request.id = reserve.id;
	copy.request.syncs = RAW_ARRAY(&sync, 1);
	ASSERT_EQ(reserve.id, raw_submit(self->fd, copy.request));
	ASSERT_EQ(0, raw_syncobj_wait(self->fd, sync.handle, sync.point, RAW_PATIENCE_NS));
	EXPECT_EQ(0, memcmp(copy.input.data, view.data, PAGE));

	ASSERT_EQ(0, raw_wait(self->fd, reserve.id, &result));
	EXPECT_EQ(DRM_NPU_STATUS_OK, result.status);
	EXPECT_EQ(PAGE, RAW_COUNTER(result, DRAM_WRITE_BYTES));
	destroy.id = copy.request.model_id;
	EXPECT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_MODEL_DESTROY, &destroy));
}

TEST_F(npu, request_is_cancelled)
{
	uint64_t id;

	ASSERT_NE(0, raw_hold(self->other, raw_request(self->other_empty), 0));
	id = raw_submit(self->fd, raw_request(self->empty));
	EXPECT_EQ(1, raw_cancel(self->fd, id));
	EXPECT_EQ(DRM_NPU_STATUS_CANCELLED, raw_status(self->fd, id));
}

TEST_F(npu, log_is_read)
{
	static union {
		struct drm_npu_request_record request;
		char bytes[PAGE];
	} record;
	struct drm_npu_log_lookup lookup = { .buffer = (uintptr_t)&record, .size = sizeof(record) };
	struct drm_npu_log_open reader = { .pid = getpid() };
	struct drm_npu_reader_status status = {};

	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_LOG_OPEN, &reader));
	lookup.id = raw_submit(self->fd, raw_request(self->empty));
	ASSERT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, lookup.id));
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_LOG_LOOKUP, &lookup));
	EXPECT_EQ(lookup.id, record.request.result.id);
	EXPECT_EQ(sizeof(record.request), record.request.header.fixed_size);

	EXPECT_EQ(lookup.size, read(reader.fd, &record, sizeof(record)));
	ASSERT_EQ(0, raw_ioctl(reader.fd, NPU_READER_IOCTL_STATUS, &status));
	EXPECT_EQ(1, status.requests);
}

TEST_HARNESS_MAIN
