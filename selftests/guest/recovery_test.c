// SPDX-License-Identifier: GPL-2.0-only
/* The watchdog, and a device that misbehaves. */
#include <fcntl.h>
#include <glob.h>
#include <linux/pci_regs.h>

#include "npu_coredump.h"
#include "npu_log.h"
#include "two_clients.h"

#define HANG_MS 300

/* Take the devices' dumps away from the kernel. Returns how many there were. */
static int take_dumps(struct drm_npu_coredump *dump)
{
	glob_t found = {};
	int count = 0;

	glob("/sys/class/devcoredump/devcd*/data", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int fd = open(found.gl_pathv[i], O_RDWR);

		count += read(fd, dump, sizeof(*dump)) == sizeof(*dump) && write(fd, "1", 1) == 1;
		close(fd);
		if (!RAW_EVENTUALLY(access(found.gl_pathv[i], F_OK)))
			return -1;
	}
	globfree(&found);
	return count;
}

static uint64_t resets(int fd)
{
	struct drm_npu_totals totals;

	return raw_totals(fd, &totals) ? UINT64_MAX : totals.resets;
}

static int state(int fd)
{
	struct drm_npu_info info;

	return raw_info(fd, &info) ?: (int)info.state;
}

TEST_F(npu, hang_fails_the_guilty_request_and_keeps_the_others)
{
	struct drm_npu_request request = raw_request(raw_model_long(self->fd, 20 * RAW_TASK_US));
	struct drm_npu_sync sync = { raw_syncobj(self->fd), DRM_NPU_SYNC_SIGNAL };
	struct drm_npu_totals before, after, later;
	struct raw_copy own, neighbour;
	struct drm_npu_coredump dump;
	struct drm_npu_result result;
	uint64_t ids[3];

	take_dumps(&dump);
	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 0, &own));
	ASSERT_EQ(0, raw_copy_init(self->other, PAGE, 0, &neighbour));
	ASSERT_EQ(0, raw_totals(self->fd, &before));
	request.syncs = RAW_ARRAY(&sync, 1);
	ids[0] = raw_hold(self->fd, request, 5);
	ASSERT_TRUE(
		RAW_EVENTUALLY(raw_fdinfo(self->fd, "drm-cycles-npu") == 4 * RAW_TASK_US * 1000));
	ids[1] = raw_submit(self->fd, own.request);
	neighbour.request.priority = DRM_NPU_PRIORITY_HIGH;
	ids[2] = raw_submit(self->other, neighbour.request);
	raw_set_parameter("hang_timeout_ms", HANG_MS);

	ASSERT_EQ(0, raw_wait(self->fd, ids[0], &result));
	raw_set_parameter("hang_timeout_ms", PATIENCE_MS);
	EXPECT_EQ(DRM_NPU_STATUS_HANG, result.status);
	EXPECT_GE(result.end_ns - result.start_ns, (HANG_MS - 50) * RAW_MS);
	EXPECT_EQ(4, RAW_COUNTER(result, TASKS));
	EXPECT_EQ(-ETIMEDOUT, raw_sync_file_status(raw_syncobj_export(self->fd, sync.handle)));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, ids[1]));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->other, ids[2]));
	EXPECT_TRUE(raw_copy_arrived(&own) && raw_copy_arrived(&neighbour));

	/* The totals carry on, and utilisation falls to nothing. */
	ASSERT_EQ(0, raw_totals(self->fd, &after));
	EXPECT_EQ(before.resets + 1, after.resets);
	EXPECT_EQ(RAW_COUNTER(before, REQUESTS) + 3, RAW_COUNTER(after, REQUESTS));
	EXPECT_EQ(RAW_COUNTER(before, ERRORS) + 1, RAW_COUNTER(after, ERRORS));
	EXPECT_EQ(RAW_COUNTER(before, TASKS) + 4 + 2 + 2, RAW_COUNTER(after, TASKS));
	raw_sleep(20 * RAW_MS);
	ASSERT_EQ(0, raw_totals(self->fd, &later));
	EXPECT_EQ(RAW_COUNTER(after, BUSY_NS), RAW_COUNTER(later, BUSY_NS));

	ASSERT_TRUE(RAW_EVENTUALLY(take_dumps(&dump) == 1));
	EXPECT_STREQ(DRM_NPU_COREDUMP_MAGIC, dump.magic);
	EXPECT_EQ(DRM_NPU_RESET_HANG, dump.cause);
	EXPECT_EQ(3, dump.nr_active);
	EXPECT_EQ(ids[0], dump.request.id);
	EXPECT_EQ(getpid(), dump.request.pid);
	EXPECT_STREQ("long", dump.request.model);
	EXPECT_EQ(4, dump.request.first_task);
	EXPECT_EQ(NPU_OPCODE_POOL_MAX, dump.request.tasks[0].opcode);
}

TEST_F(npu, preempted_request_survives_anothers_hang)
{
	struct drm_npu_result result;
	struct drm_npu_coredump dump;
	struct raw_copy copy;
	uint64_t id, guilty;

	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 2000, &copy));
	id = raw_hold(self->fd, copy.request, 5);
	ASSERT_TRUE(RAW_EVENTUALLY(raw_fdinfo(self->fd, "drm-cycles-npu") > 0));
	raw_set_parameter("starvation_ms", PATIENCE_MS);
	guilty = raw_submit_at(self->other, self->other_empty, DRM_NPU_PRIORITY_HIGH);

	/* Arming the hook anew lets the first request go on, to be preempted. */
	ASSERT_EQ(0, raw_hook(self->fd, NPU_HOOK_HANG, 0));
	raw_set_parameter("hang_timeout_ms", HANG_MS);
	EXPECT_EQ(DRM_NPU_STATUS_HANG, raw_status(self->other, guilty));
	raw_set_parameter("hang_timeout_ms", PATIENCE_MS);

	ASSERT_EQ(0, raw_wait(self->fd, id, &result));
	EXPECT_EQ(DRM_NPU_STATUS_OK, result.status);
	EXPECT_EQ(1, RAW_COUNTER(result, PREEMPTIONS));
	EXPECT_TRUE(raw_copy_arrived(&copy));
	EXPECT_TRUE(RAW_EVENTUALLY(take_dumps(&dump) > 0));
}

TEST_F(npu, close_of_a_hung_client_ends_with_the_reset)
{
	uint64_t before = resets(self->other);
	struct drm_npu_coredump dump;

	ASSERT_NE(0, raw_hold(self->fd, raw_request(self->empty), 0));
	raw_set_parameter("hang_timeout_ms", 50);
	close(self->fd);
	EXPECT_EQ(before + 1, resets(self->other));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_run(self->other, raw_request(self->other_empty), NULL));
	EXPECT_TRUE(RAW_EVENTUALLY(take_dumps(&dump) > 0));
}

TEST_F(npu, progress_is_no_hang_up_to_the_maximum_run_time)
{
	const uint64_t limit_ms = 1200;
	uint64_t before = resets(self->fd), id, next;
	struct drm_npu_result result;

	raw_set_parameter("hang_timeout_ms", limit_ms * 2 / 3);
	raw_set_parameter("max_run_ms", limit_ms);
	id = raw_submit(self->fd, raw_request(raw_model_endless(self->fd)));
	next = raw_submit(self->fd, raw_request(self->empty));

	ASSERT_EQ(0, raw_wait(self->fd, id, &result));
	EXPECT_EQ(DRM_NPU_STATUS_TIMEOUT, result.status);
	EXPECT_GE(RAW_COUNTER(result, BUSY_NS), limit_ms * RAW_MS);
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, next));
	EXPECT_EQ(before, resets(self->fd));
}

TEST_F(npu, pause_of_the_whole_machine_is_no_timeout)
{
	struct drm_npu_result result;
	uint64_t id;

	raw_set_parameter("max_run_ms", 8000);
	id = raw_hold(self->fd, raw_request(raw_model_long(self->fd, 1000)), 5);
	ASSERT_EQ(0, system("npu-vm-control freeze 9"));
	/* Time for the watchdog to look. */
	raw_sleep(200 * RAW_MS);
	ASSERT_EQ(0, raw_release(self->fd));

	ASSERT_EQ(0, raw_wait(self->fd, id, &result));
	EXPECT_EQ(DRM_NPU_STATUS_OK, result.status);
	EXPECT_LT(9 * RAW_SECOND, RAW_COUNTER(result, BUSY_NS));
}

/* Reclaim may wait for a fence, so its work must not need a new thread. */
TEST(fences_signal_from_a_queue_with_a_rescuer)
{
	EXPECT_EQ(0, system("grep -qsx 'kworker/R-npu[0-9]*' /proc/[0-9]*/comm"));
}

TEST_F(npu, maximum_run_time_holds_across_preemptions)
{
	const int fds[] = { self->fd, self->other };
	const uint64_t models[] = { raw_model_endless(fds[0]), raw_model_endless(fds[1]) };
	struct drm_npu_result result;

	raw_set_parameter("max_run_ms", 100);
	for (int i = 0; i < 2; i++)
		ASSERT_NE(0, raw_submit(fds[i], raw_request(models[i])));
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, raw_wait(fds[i], 0, &result));
		EXPECT_EQ(DRM_NPU_STATUS_TIMEOUT, result.status);
		EXPECT_GE(RAW_COUNTER(result, BUSY_NS), 100 * RAW_MS);
	}
}

TEST_F(npu, lost_interrupt_costs_only_time)
{
	uint64_t before = resets(self->fd);
	struct raw_copy copy;

	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 5000, &copy));
	ASSERT_EQ(0, raw_hook(self->fd, NPU_HOOK_LOSE_IRQ, 0));
	ASSERT_NE(0, raw_submit(self->fd, copy.request));
	EXPECT_EQ(POLLIN, events_of(self->fd, PATIENCE_MS));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, 0));
	EXPECT_TRUE(raw_copy_arrived(&copy));
	EXPECT_EQ(before, resets(self->fd));
}

TEST_F(npu, dma_fault_fails_one_request)
{
	struct drm_npu_sync sync = { raw_syncobj(self->fd), DRM_NPU_SYNC_SIGNAL };
	uint64_t before = resets(self->fd);
	struct drm_npu_result result;
	struct raw_copy copy;

	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, RAW_TASK_US, &copy));
	copy.request.syncs = RAW_ARRAY(&sync, 1);
	ASSERT_EQ(0, raw_hook(self->fd, NPU_HOOK_DMA_FAULT, 1));
	EXPECT_EQ(DRM_NPU_STATUS_FAULT, raw_run(self->fd, copy.request, &result));
	EXPECT_EQ(NPU_FAULT_BUS, result.fault);
	EXPECT_EQ(2, result.fault_task);
	EXPECT_EQ(RAW_SLOT_OUTPUT, result.fault_slot);
	EXPECT_EQ(-EFAULT, raw_sync_file_status(raw_syncobj_export(self->fd, sync.handle)));

	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_run(self->fd, copy.request, NULL));
	EXPECT_TRUE(raw_copy_arrived(&copy));
	EXPECT_EQ(before, resets(self->fd));
}

TEST_F(npu, nonsense_fails_its_request_and_reaches_no_counter)
{
	static const enum drm_npu_reset_cause causes[] = {
		[NPU_NONSENSE_TAG] = DRM_NPU_RESET_TAG,
		[NPU_NONSENSE_STATUS] = DRM_NPU_RESET_STATUS,
		[NPU_NONSENSE_COUNTERS] = DRM_NPU_RESET_COUNTERS,
		[NPU_NONSENSE_TIMES] = DRM_NPU_RESET_TIMES,
	};
	struct drm_npu_result honest, result;
	struct drm_npu_totals before, after;
	struct drm_npu_coredump dump;
	struct raw_copy first, next;

	take_dumps(&dump);
	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 500, &first));
	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 20000, &next));
	ASSERT_EQ(DRM_NPU_STATUS_OK, raw_run(self->fd, first.request, &honest));

	for (uint32_t part = 0; part < ARRAY_SIZE(causes); part++) {
		struct drm_npu_request requests[] = { first.request, next.request };

		ASSERT_EQ(0, raw_totals(self->fd, &before));
		ASSERT_EQ(0, raw_hook(self->fd, NPU_HOOK_NONSENSE, part));
		ASSERT_EQ(2, raw_submit_many(self->fd, requests, 2));
		ASSERT_EQ(0, raw_wait(self->fd, 0, &result));
		EXPECT_EQ(requests[0].id, result.id);
		EXPECT_EQ(DRM_NPU_STATUS_DEVICE_ERROR, result.status);
		for (int i = 0; i < NPU_NR_TASK_COUNTERS; i++)
			EXPECT_LE(result.counters.v[i], honest.counters.v[i]);
		EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, requests[1].id));
		EXPECT_TRUE(raw_copy_arrived(&next));

		ASSERT_EQ(0, raw_totals(self->fd, &after));
		EXPECT_LE(RAW_COUNTER(after, BUSY_NS) - RAW_COUNTER(before, BUSY_NS),
			  after.time_ns - before.time_ns);
		EXPECT_EQ(before.resets + 1, after.resets);
		ASSERT_TRUE(RAW_EVENTUALLY(take_dumps(&dump) == 1));
		EXPECT_EQ(causes[part], dump.cause);
		EXPECT_EQ(requests[0].id, dump.request.id);
	}
}

TEST_F(npu, nonsense_in_task_records_reaches_no_reader)
{
	static union {
		struct drm_npu_request_record request;
		char bytes[PAGE];
	} record;
	struct drm_npu_request request = raw_request(raw_model_long(self->fd, 3 * RAW_TASK_US));

	request.flags = DRM_NPU_REQUEST_TASKS;
	for (int spoilt = 0; spoilt < 2; spoilt++) {
		struct drm_npu_log_lookup lookup = { 0, (uintptr_t)&record, sizeof(record),
						     DRM_NPU_LOG_TASKS };

		ASSERT_EQ(0, raw_hook(self->fd, spoilt ? NPU_HOOK_NONSENSE : NPU_HOOK_NONE,
				      NPU_NONSENSE_RECORDS));
		lookup.id = raw_submit(self->fd, request);
		EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, lookup.id));
		ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_LOG_LOOKUP, &lookup));
		EXPECT_EQ(spoilt ? 0 : 3, record.request.tasks.count);
		EXPECT_EQ(spoilt, !!(record.request.flags & DRM_NPU_RECORD_BAD_TASKS));
	}
}

static bool forbid_dma(const char *address)
{
	char path[128];
	uint16_t command;
	int config;

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/config", address);
	config = open(path, O_RDWR);
	if (pread(config, &command, sizeof(command), PCI_COMMAND) != sizeof(command))
		return false;
	command &= ~PCI_COMMAND_MASTER;
	return pwrite(config, &command, sizeof(command), PCI_COMMAND) == sizeof(command);
}

TEST_F(npu, device_that_resets_do_not_cure_has_failed_until_it_is_bound_again)
{
	struct drm_npu_request request = raw_request(self->empty);
	char address[RAW_ADDRESS_SIZE];
	struct drm_npu_coredump dump;
	int fd;

	take_dumps(&dump);
	ASSERT_EQ(0, raw_pci_address(self->fd, address));
	ASSERT_EQ(0, raw_write_file("on", "/sys/bus/pci/devices/%s/power/control", address));
	ASSERT_TRUE(forbid_dma(address));
	EXPECT_EQ(DRM_NPU_STATUS_DEVICE_ERROR, raw_run(self->fd, request, NULL));
	EXPECT_EQ(DRM_NPU_STATE_FAILED, state(self->fd));
	EXPECT_EQ(-EIO, raw_submit_many(self->fd, &request, 1));
	EXPECT_TRUE(RAW_EVENTUALLY(take_dumps(&dump) == 1));
	EXPECT_EQ(DRM_NPU_RESET_FATAL, dump.cause);

	/* It may suspend like any idle device. */
	raw_write_file("0", "/sys/bus/pci/devices/%s/power/autosuspend_delay_ms", address);
	raw_write_file("auto", "/sys/bus/pci/devices/%s/power/control", address);
	close(self->fd);
	close(self->other);
	ASSERT_EQ(0, raw_bind(address, false));
	ASSERT_EQ(0, raw_bind(address, true));
	fd = raw_open_address(address);
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_run(fd, raw_request(raw_model_empty(fd)), NULL));
}

TEST_HARNESS_MAIN
