// SPDX-License-Identifier: GPL-2.0-only
/* What a program can reach, what it leaves behind, and who pays for its memory. */
// lab:
// lab: --iommu
#include <sys/mman.h>
#include <sys/stat.h>

#include "two_clients.h"

#define SRAM_BYTES (1 << 20)
#define MIB	   (1L << 20)
#define CGROUP	   "/sys/fs/cgroup/npu_isolation"

enum {
	SLOT_EMPTY = RAW_COPY_SLOTS,
	NR_SLOTS
};

static bool all_are(const uint8_t *data, size_t size, uint8_t value)
{
	return data[0] == value && !memcmp(data, data + 1, size - 1);
}

static const struct stray {
	const char *what;
	uint8_t opcode;
	uint32_t slot, offset, sram, bytes;
	enum npu_fault fault;
	uint32_t fault_slot;
	uint64_t address;
} strays[] = {
#define LOAD  NPU_OPCODE_LOAD
#define STORE NPU_OPCODE_STORE
	{ "load past the end", LOAD, RAW_SLOT_INPUT, 90, 0, 11, NPU_FAULT_SLOT, RAW_SLOT_INPUT,
	  100 },
	{ "store past the end", STORE, RAW_SLOT_OUTPUT, 0, 0, 101, NPU_FAULT_SLOT, RAW_SLOT_OUTPUT,
	  100 },
	{ "store in the next page", STORE, RAW_SLOT_OUTPUT, PAGE, 0, 1, NPU_FAULT_SLOT,
	  RAW_SLOT_OUTPUT, PAGE },
	{ "offset that wraps", STORE, RAW_SLOT_OUTPUT, UINT32_MAX, 0, 2, NPU_FAULT_SLOT,
	  RAW_SLOT_OUTPUT, UINT32_MAX },
	{ "store to weights", STORE, NPU_SLOT_WEIGHTS, 7, 0, 1, NPU_FAULT_READ_ONLY,
	  NPU_SLOT_WEIGHTS, 7 },
	{ "store to an input", STORE, RAW_SLOT_INPUT, 9, 0, 1, NPU_FAULT_READ_ONLY, RAW_SLOT_INPUT,
	  9 },
	{ "empty slot", LOAD, SLOT_EMPTY, 0, 0, 1, NPU_FAULT_SLOT, SLOT_EMPTY, 0 },
	{ "slot that is not bound", LOAD, NR_SLOTS, 0, 0, 1, NPU_FAULT_SLOT, NR_SLOTS, 0 },
	{ "SRAM that is not claimed", STORE, RAW_SLOT_OUTPUT, 0, PAGE, 1, NPU_FAULT_SRAM,
	  NPU_NO_SLOT, PAGE },
	{ "unknown opcode", NPU_NR_OPCODES, 0, 0, 0, 1, NPU_FAULT_OPCODE, NPU_NO_SLOT, 0 },
};

TEST_F(npu, stray_access_fails_that_request_alone_and_says_where)
{
	struct drm_npu_binding slots[NR_SLOTS] = {};
	struct drm_npu_totals before, after;
	struct raw_copy own, neighbour;
	struct raw_buffer buffer;

	ASSERT_EQ(0, raw_totals(self->fd, &before));
	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 0, &own));
	ASSERT_EQ(0, raw_copy_init(self->other, PAGE, 200, &neighbour));
	ASSERT_EQ(0, raw_buffer_create(self->fd, 3 * PAGE, &buffer));
	memset(buffer.data, 0x11, buffer.size);
	for (uint32_t slot = 0; slot < RAW_COPY_SLOTS; slot++)
		slots[slot] = (struct drm_npu_binding){ buffer.handle, slot, PAGE, 100 };

	for (const struct stray *stray = strays; stray < strays + ARRAY_SIZE(strays); stray++) {
		struct drm_npu_request request;
		struct drm_npu_result result;
		struct npu_task tasks[3];
		uint64_t ids[3];

		npu_task_init_fill(&tasks[0], 0, 0x22, PAGE);
		npu_task_init_dma(&tasks[1], stray->opcode, stray->slot, stray->offset, stray->sram,
				  stray->bytes);
		npu_task_init_dma(&tasks[2], STORE, RAW_SLOT_OUTPUT, 0, 0, 1);
		request = raw_request(
			raw_model_create(self->fd, raw_model_args("stray", tasks, 3, PAGE)));
		request.bindings = RAW_ARRAY(slots, NR_SLOTS);
		ids[0] = raw_submit(self->other, neighbour.request);
		ids[1] = raw_submit(self->fd, request);
		ids[2] = raw_submit(self->fd, own.request);

		ASSERT_EQ(0, raw_wait(self->fd, ids[1], &result));
		EXPECT_TRUE(result.status == DRM_NPU_STATUS_FAULT && result.fault == stray->fault &&
			    result.fault_task == 1 && result.fault_slot == stray->fault_slot &&
			    result.fault_address == stray->address)
		TH_LOG("%s: status %u, fault %u, task %u, slot %u, address %llu", stray->what,
		       result.status, result.fault, result.fault_task, result.fault_slot,
		       result.fault_address);
		EXPECT_EQ(1, RAW_COUNTER(result, TASKS));
		EXPECT_TRUE(all_are(buffer.data, buffer.size, 0x11));
		EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->other, ids[0]));
		EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, ids[2]));
		EXPECT_TRUE(raw_copy_arrived(&own) && raw_copy_arrived(&neighbour));
	}
	ASSERT_EQ(0, raw_totals(self->fd, &after));
	EXPECT_EQ(before.resets, after.resets);
}

TEST_F(npu, slot_of_an_earlier_request_is_gone)
{
	struct drm_npu_result result;
	struct raw_copy copy;

	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 0, &copy));
	ASSERT_EQ(DRM_NPU_STATUS_OK, raw_run(self->fd, copy.request, NULL));
	copy.request.bindings.count = RAW_SLOT_OUTPUT;
	ASSERT_EQ(DRM_NPU_STATUS_FAULT, raw_run(self->fd, copy.request, &result));
	EXPECT_EQ(RAW_SLOT_OUTPUT, result.fault_slot);
}

TEST_F(npu, another_clients_objects_are_out_of_reach)
{
	struct drm_npu_model_destroy destroy = { .id = self->empty };
	struct drm_npu_bo_mmap_offset offset = {};
	struct raw_copy copy;
	uint64_t id;

	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 0, &copy));
	offset.handle = copy.input.handle;
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_BO_MMAP_OFFSET, &offset));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_READ, MAP_SHARED, self->other, offset.offset));
	EXPECT_EQ(EACCES, errno);
	EXPECT_EQ(-ENOENT, raw_ioctl(self->other, DRM_IOCTL_NPU_MODEL_DESTROY, &destroy));

	id = raw_hold(self->fd, copy.request, 0);
	EXPECT_EQ(-ENOENT, raw_cancel(self->other, id));
	EXPECT_EQ(-ENOENT, raw_wait(self->other, id, NULL));
	copy.request.model_id = self->other_empty;
	EXPECT_EQ(-ENOENT, raw_submit_many(self->other, &copy.request, 1));
}

TEST_F(npu, sram_is_zero_after_a_request_that_ended_in_any_way)
{
	enum {
		DONE,
		FAULTED,
		CANCELLED,
		PREEMPTED,
		NR_WAYS
	};
	struct drm_npu_binding slots[RAW_COPY_SLOTS];
	struct drm_npu_request reader;
	struct npu_task tasks[8];
	struct raw_buffer dump;

	ASSERT_EQ(0, raw_buffer_create(self->other, SRAM_BYTES, &dump));
	npu_task_init_dma(tasks, STORE, RAW_SLOT_OUTPUT, 0, 0, SRAM_BYTES);
	reader = raw_copy_request(raw_model_create(self->other,
						   raw_model_args("reader", tasks, 1, SRAM_BYTES)),
				  &dump, &dump, slots);
	reader.priority = DRM_NPU_PRIORITY_HIGH;

	for (int way = DONE; way < NR_WAYS; way++) {
		int64_t cycles = raw_fdinfo(self->fd, "drm-cycles-npu");
		uint64_t model, id, reader_id = 0;

		for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
			npu_task_init_fill(&tasks[i], 0, 0x5e, SRAM_BYTES);
		if (way == FAULTED)
			tasks[7].opcode = NPU_OPCODE_INVALID;
		model = raw_model_create(self->fd, raw_model_args("secret", tasks, 8, SRAM_BYTES));
		memset(dump.data, 1, dump.size);

		id = raw_hold(self->fd, raw_request(model), 4);
		ASSERT_TRUE(RAW_EVENTUALLY(raw_fdinfo(self->fd, "drm-cycles-npu") > cycles));
		if (way == CANCELLED)
			raw_cancel(self->fd, id);
		if (way == PREEMPTED)
			reader_id = raw_submit(self->other, reader);
		ASSERT_EQ(0, raw_release(self->fd));
		ASSERT_EQ(0, raw_wait(self->fd, id, NULL));

		EXPECT_EQ(DRM_NPU_STATUS_OK,
			  raw_status(self->other, reader_id ?: raw_submit(self->other, reader)));
		EXPECT_TRUE(all_are(dump.data, dump.size, 0));
	}
}

TEST_F(npu, new_buffer_is_zero_to_the_device_and_the_cpu)
{
	struct raw_buffer buffer;
	struct raw_copy copy;

	ASSERT_EQ(0, raw_copy_init(self->other, 64 * PAGE, 0, &copy));
	for (int i = 0; i < 4; i++) {
		ASSERT_EQ(0, raw_buffer_create(self->fd, 64 * PAGE, &buffer));
		memset(buffer.data, 0x5e, buffer.size);
		ASSERT_EQ(0, raw_buffer_destroy(self->fd, &buffer));

		ASSERT_EQ(0, raw_buffer_create(self->other, 64 * PAGE, &buffer));
		copy.slots[RAW_SLOT_INPUT].handle = buffer.handle;
		memset(copy.output.data, 1, copy.output.size);
		ASSERT_EQ(DRM_NPU_STATUS_OK, raw_run(self->other, copy.request, NULL));
		EXPECT_TRUE(all_are(copy.output.data, copy.output.size, 0));
		EXPECT_TRUE(all_are(buffer.data, buffer.size, 0));
	}
}

TEST_F(npu, program_is_a_copy_that_outlives_its_model)
{
	struct drm_npu_model_destroy destroy;
	struct npu_task tasks[2];
	struct raw_copy copy;
	uint64_t id;

	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 0, &copy));
	npu_task_init_dma(&tasks[0], LOAD, RAW_SLOT_INPUT, 0, 0, PAGE);
	npu_task_init_dma(&tasks[1], STORE, RAW_SLOT_OUTPUT, 0, 0, PAGE);
	destroy.id = raw_model_create(self->fd, raw_model_args("copy", tasks, 2, PAGE));
	copy.request.model_id = destroy.id;
	id = raw_hold(self->fd, copy.request, 0);

	memset(tasks, 0xff, sizeof(tasks));
	memset(copy.slots, 0xff, sizeof(copy.slots));
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_MODEL_DESTROY, &destroy));
	ASSERT_EQ(0, raw_release(self->fd));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, id));
	EXPECT_TRUE(raw_copy_arrived(&copy));
}

TEST_F(npu, buffer_that_is_freed_in_flight_harms_nobody)
{
	struct raw_buffer fresh[8];
	struct raw_copy copy;
	int64_t resident;
	uint64_t id;

	ASSERT_EQ(0, raw_copy_init(self->fd, 16 * PAGE, 0, &copy));
	id = raw_hold(self->fd, copy.request, 0);
	resident = raw_fdinfo(self->fd, "drm-resident-memory");
	ASSERT_EQ(0, raw_buffer_destroy(self->fd, &copy.output));
	EXPECT_EQ(resident, raw_fdinfo(self->fd, "drm-resident-memory"));

	/* These would get its pages and its addresses. */
	for (size_t i = 0; i < ARRAY_SIZE(fresh); i++)
		ASSERT_EQ(0,
			  raw_buffer_create(i % 2 ? self->other : self->fd, 16 * PAGE, &fresh[i]));
	resident = raw_fdinfo(self->fd, "drm-resident-memory");
	ASSERT_EQ(0, raw_release(self->fd));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, id));
	for (size_t i = 0; i < ARRAY_SIZE(fresh); i++)
		EXPECT_TRUE(all_are(fresh[i].data, fresh[i].size, 0));
	EXPECT_TRUE(RAW_EVENTUALLY(raw_fdinfo(self->fd, "drm-resident-memory") ==
				   resident - 16 * PAGE));
}

TEST_F(npu, large_buffer_is_reached_across_page_tables)
{
	struct raw_buffer large;
	struct raw_copy copy;

	ASSERT_EQ(0, raw_copy_init(self->fd, 3 * PAGE, 0, &copy));
	ASSERT_EQ(0, raw_buffer_create(self->fd, 5 * MIB, &large));
	copy.slots[RAW_SLOT_OUTPUT].handle = large.handle;
	for (size_t offset = 1; offset + 3 * PAGE < large.size; offset += 2 * MIB - 8 * PAGE) {
		copy.slots[RAW_SLOT_OUTPUT].offset = offset;
		ASSERT_EQ(DRM_NPU_STATUS_OK, raw_run(self->fd, copy.request, NULL));
		EXPECT_EQ(0, memcmp(copy.input.data, large.data + offset, 3 * PAGE));
		EXPECT_EQ(0, large.data[offset - 1] | large.data[offset + 3 * PAGE]);
	}
}

static long charged(void)
{
	char text[32];

	return raw_read_file(text, sizeof(text), CGROUP "/memory.current") ?:
									     strtol(text, NULL, 10);
}

static bool enter_new_cgroup(void)
{
	rmdir(CGROUP);
	return !mkdir(CGROUP, 0755) && !raw_write_file("0", CGROUP "/cgroup.procs");
}

static bool remove_cgroup(void)
{
	return !raw_write_file("0", "/sys/fs/cgroup/cgroup.procs") && !rmdir(CGROUP);
}

TEST_F(npu, buffers_programs_and_metadata_are_charged_to_the_cgroup)
{
	/* The kernel charges in batches. Reading untouched memory charges nothing. */
	const long size = 4 * MIB, slack = MIB;
	void *zeroes = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct drm_npu_model_create strings = raw_model_args("strings", NULL, 0, 0);
	struct drm_npu_bo_create buffer = { .size = size };
	long start;

	ASSERT_TRUE(enter_new_cgroup());
	start = charged();
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_BO_CREATE, &buffer));
	EXPECT_GT(charged() - start, size - slack);
	ASSERT_NE(0, raw_model_create(self->fd,
				      raw_model_args("program", zeroes, size / NPU_TASK_BYTES, 0)));
	EXPECT_GT(charged() - start, 2 * size - slack);
	strings.strings = (uintptr_t)zeroes;
	strings.strings_size = size;
	ASSERT_NE(0, raw_model_create(self->fd, strings));
	EXPECT_GT(charged() - start, 3 * size - slack);

	close(self->fd);
	EXPECT_TRUE(RAW_EVENTUALLY(charged() - start < 2 * slack));
	EXPECT_TRUE(remove_cgroup());
}

TEST_F(npu, cgroup_limit_stops_a_buffer_and_the_device_carries_on)
{
	pid_t child = fork();

	if (!child) {
		struct drm_npu_bo_create buffer = { .size = 64 * MIB };

		if (!enter_new_cgroup() || raw_write_file("8M", CGROUP "/memory.max"))
			_exit(2);
		_exit(raw_ioctl(raw_open(0), DRM_IOCTL_NPU_BO_CREATE, &buffer) == -ENOMEM ? 0 : 1);
	}
	/* Either the call fails or the cgroup's OOM killer comes. */
	EXPECT_EQ(0, status_of_child(child) & ~SIGKILL);
	EXPECT_TRUE(RAW_EVENTUALLY(charged() < 2 * MIB));
	EXPECT_TRUE(remove_cgroup());
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_run(self->fd, raw_request(self->empty), NULL));
}

TEST_HARNESS_MAIN
