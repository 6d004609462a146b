// SPDX-License-Identifier: GPL-2.0-only
/* Buffers that are shared with udmabuf, other clients and other devices. */
// lab:
// lab: --iommu
// lab: --append swiotlb=force
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "two_clients.h"

#define BYTES (33 * PAGE)

/* Returns a dma-buf of new memory, which is mapped at @data. */
static int udmabuf(uint8_t **data)
{
	int memory = memfd_create("npu", MFD_ALLOW_SEALING), device = open("/dev/udmabuf", O_RDWR);
	struct udmabuf_create args = { .memfd = memory, .size = BYTES };

	if (ftruncate(memory, BYTES) || fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK))
		return -1;
	*data = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
	return ioctl(device, UDMABUF_CREATE, &args);
}

TEST_F(npu, device_reads_and_writes_udmabufs)
{
	uint8_t *input = NULL, *output = NULL;
	int from = udmabuf(&input), to = udmabuf(&output);
	struct raw_copy copy;

	ASSERT_TRUE(from >= 0 && to >= 0);
	ASSERT_EQ(0, raw_copy_init(self->fd, BYTES, 0, &copy));
	memcpy(input, copy.input.data, BYTES);
	copy.slots[RAW_SLOT_INPUT].handle = raw_buffer_import(self->fd, from);
	copy.slots[RAW_SLOT_OUTPUT].handle = raw_buffer_import(self->fd, to);
	close(from);
	close(to);

	ASSERT_EQ(DRM_NPU_STATUS_OK, raw_run(self->fd, copy.request, NULL));
	EXPECT_EQ(0, memcmp(copy.input.data, output, BYTES));
}

TEST_F(npu, import_can_be_mapped_and_is_counted_once)
{
	struct raw_buffer buffer = { .size = BYTES };
	struct drm_npu_client client;
	uint8_t *data = NULL;
	int dmabuf = udmabuf(&data);

	buffer.handle = raw_buffer_import(self->fd, dmabuf);
	EXPECT_EQ(buffer.handle, raw_buffer_import(self->fd, dmabuf));
	ASSERT_EQ(0, raw_buffer_map(self->fd, &buffer));
	data[BYTES - 1] = 42;
	EXPECT_EQ(42, buffer.data[BYTES - 1]);

	ASSERT_EQ(0, raw_buffer_destroy(self->fd, &buffer));
	ASSERT_EQ(0, raw_client(self->fd, self->fd, &client));
	EXPECT_EQ(BYTES, client.bytes_allocated);
	EXPECT_EQ(BYTES, client.bytes_freed);
}

TEST_F(npu, export_feeds_another_client_or_device_and_outlives_its_own)
{
	const int importers[] = { self->other, raw_open(1) };
	struct raw_copy first, second;
	uint8_t *view;
	int dmabuf;

	ASSERT_EQ(0, raw_copy_init(self->fd, BYTES, 0, &first));
	ASSERT_EQ(DRM_NPU_STATUS_OK, raw_run(self->fd, first.request, NULL));
	dmabuf = raw_buffer_export(self->fd, first.output.handle);
	EXPECT_EQ(first.output.handle, raw_buffer_import(self->fd, dmabuf));
	view = mmap(NULL, BYTES, PROT_READ, MAP_SHARED, dmabuf, 0);
	ASSERT_NE(MAP_FAILED, view);
	EXPECT_EQ(0, memcmp(first.input.data, view, BYTES));

	munmap(first.input.data, BYTES);
	munmap(first.output.data, BYTES);
	close(self->fd);
	for (size_t i = 0; i < ARRAY_SIZE(importers); i++) {
		ASSERT_EQ(0, raw_copy_init(importers[i], BYTES, 0, &second));
		second.slots[RAW_SLOT_INPUT].handle = raw_buffer_import(importers[i], dmabuf);
		ASSERT_EQ(DRM_NPU_STATUS_OK, raw_run(importers[i], second.request, NULL));
		EXPECT_EQ(0, memcmp(view, second.output.data, BYTES));
	}
}

TEST_F(npu, import_that_is_closed_in_flight_is_still_written)
{
	uint8_t *output = NULL;
	int dmabuf = udmabuf(&output);
	struct drm_gem_close imported = { .handle = raw_buffer_import(self->fd, dmabuf) };
	struct raw_copy copy;
	uint64_t id;

	ASSERT_EQ(0, raw_copy_init(self->fd, BYTES, 0, &copy));
	copy.slots[RAW_SLOT_OUTPUT].handle = imported.handle;
	id = raw_hold(self->fd, copy.request, 0);
	close(dmabuf);
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_GEM_CLOSE, &imported));
	ASSERT_EQ(0, raw_release(self->fd));

	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, id));
	EXPECT_EQ(0, memcmp(copy.input.data, output, BYTES));
}

TEST_HARNESS_MAIN
