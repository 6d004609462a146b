// SPDX-License-Identifier: GPL-2.0-only
/* Clients, devices and the module, each going away at the worst moment. */
// lab: --iommu
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <npu/runtime.h>

#include "npu_log.h"
#include "two_clients.h"
#include "valid_call.h"

#define DEVICE "/sys/bus/pci/devices/%s"

static int open_counter(enum npu_counter counter, pid_t pid)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .config = counter };
	char type[16];

	raw_read_file(type, sizeof(type), "/sys/bus/event_source/devices/npu/type");
	attr.type = strtol(type, NULL, 10);
	return syscall(SYS_perf_event_open, &attr, pid, pid < 0 ? 0 : -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static int64_t read_counter(int event)
{
	int64_t value;

	return read(event, &value, sizeof(value)) == sizeof(value) ? value : -1;
}

__attribute__((format(printf, 1, 2))) static int shell(const char *format, ...)
{
	char command[256];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	return system(command);
}

/* The lab puts NPU number N on bus N + 1. */
static int port_of(const char *address)
{
	return strtol(strchr(address, ':') + 1, NULL, 16) - 1;
}

static bool is_present(const char *address)
{
	char class[16];

	return !raw_read_file(class, sizeof(class), DEVICE "/class", address);
}

static bool works(int fd)
{
	struct raw_copy copy;
	bool arrived;

	if (raw_copy_init(fd, PAGE, 0, &copy))
		return false;
	arrived = raw_run(fd, copy.request, NULL) == DRM_NPU_STATUS_OK && raw_copy_arrived(&copy);
	return !raw_buffer_destroy(fd, &copy.input) && !raw_buffer_destroy(fd, &copy.output) &&
	       arrived;
}

TEST_F(npu, killed_client_is_stopped_counted_and_forgotten)
{
	struct drm_npu_totals before, after;
	struct drm_npu_info info;
	struct raw_copy copy;
	uint64_t survivor;
	pid_t child;

	ASSERT_EQ(0, raw_totals(self->fd, &before));
	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 20000, &copy));
	child = fork();
	if (!child) {
		int fd = raw_open(0);
		uint64_t model = raw_model_endless(fd);

		for (int i = 0; i < 4; i++)
			raw_submit_at(fd, model, i % 2);
		_exit(raw_wait(fd, 0, NULL));
	}
	ASSERT_TRUE(RAW_EVENTUALLY(!raw_info(self->fd, &info) && info.nr_active == 4));
	ASSERT_TRUE(raw_wait_for_progress(self->fd));
	survivor = raw_submit(self->fd, copy.request);
	kill(child, SIGKILL);
	EXPECT_EQ(SIGKILL, status_of_child(child));

	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, survivor));
	EXPECT_TRUE(raw_copy_arrived(&copy));
	ASSERT_EQ(0, raw_info(self->fd, &info) ?: raw_totals(self->fd, &after));
	EXPECT_EQ(0, info.nr_active);
	EXPECT_EQ(2, info.nr_clients);
	EXPECT_EQ(RAW_COUNTER(before, REQUESTS) + 5, RAW_COUNTER(after, REQUESTS));
	EXPECT_EQ(RAW_COUNTER(before, ERRORS) + 4, RAW_COUNTER(after, ERRORS));
	EXPECT_EQ(before.resets, after.resets);
}

/* All that can be open on a device: a running, a queued and a blocked request, and their watchers. */
struct scene {
	int fd;
	char address[RAW_ADDRESS_SIZE];
	struct raw_copy copy;
	struct valid_call calls[VALID_IOCTLS];
	int sync_files[3];
	int dmabuf;
	int errors[2];
	int reader;
	pid_t waiter;
};

static void set_scene(struct __test_metadata *_metadata, int fd, int second, struct scene *scene)
{
	struct drm_npu_log_open log = { .pid = getpid() };
	struct drm_npu_sync syncs[2] = { { raw_syncobj(second), DRM_NPU_SYNC_SIGNAL } };
	struct drm_npu_request request = raw_request(raw_model_empty(second));
	uint64_t model = raw_model_endless(fd), id = 0;

	scene->fd = fd;
	ASSERT_EQ(0, raw_pci_address(fd, scene->address));
	ASSERT_EQ(0, raw_copy_init(fd, PAGE, 0, &scene->copy));
	scene->dmabuf = raw_buffer_export(fd, scene->copy.input.handle);
	for (int ioctl = 0; ioctl < VALID_IOCTLS; ioctl++)
		ASSERT_EQ(0, valid_call_init(fd, ioctl, &scene->calls[ioctl]));
	ASSERT_EQ(POLLIN, events_of(fd, PATIENCE_MS));

	/* The fence that the last request waits for is another device's, and stays unsignalled. */
	request.syncs = RAW_ARRAY(syncs, 1);
	ASSERT_NE(0, raw_hold(second, request, 0));
	syncs[1].handle = raw_syncobj_import(fd, raw_syncobj_export(second, syncs[0].handle));

	scene->errors[0] = open_counter(NPU_COUNTER_ERRORS, -1);
	scene->errors[1] = open_counter(NPU_COUNTER_ERRORS, 0);
	ASSERT_EQ(0, raw_ioctl(fd, DRM_IOCTL_NPU_LOG_OPEN, &log));
	scene->reader = log.fd;

	for (int i = 0; i < 3; i++) {
		request = raw_request(model);
		syncs[0].handle = raw_syncobj(fd);
		request.syncs = RAW_ARRAY(syncs, i == 2 ? 2 : 1);
		id = raw_submit(fd, request);
		scene->sync_files[i] = raw_syncobj_export(fd, syncs[0].handle);
	}
	scene->waiter = fork();
	if (!scene->waiter)
		_exit(raw_wait(fd, id, NULL) != -ENODEV);
	ASSERT_TRUE(raw_wait_for_progress(fd));
}

static void check_removed(struct __test_metadata *_metadata, int second, struct scene *scene)
{
	static union {
		struct drm_npu_request_record record;
		char bytes[4 * PAGE];
	} log;
	struct raw_copy copy;
	ssize_t size;
	int count = 0;

	EXPECT_EQ(0, status_of_child(scene->waiter));
	EXPECT_EQ(POLLERR | POLLHUP, events_of(scene->fd, 0));
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(-ENODEV, raw_sync_file_status(scene->sync_files[i]));
	for (int ioctl = 0; ioctl < VALID_IOCTLS; ioctl++)
		EXPECT_EQ(-ENODEV, valid_call_make(scene->fd, &scene->calls[ioctl]));
	EXPECT_GT(raw_fdinfo(scene->fd, "ino"), 0);
	EXPECT_EQ(3, read_counter(scene->errors[0]));
	EXPECT_EQ(3, read_counter(scene->errors[1]));

	size = read(scene->reader, &log, sizeof(log));
	for (char *at = log.bytes; at < log.bytes + size; count++) {
		const struct drm_npu_request_record *record = (void *)at;

		EXPECT_EQ(DRM_NPU_STATUS_REMOVED, record->result.status);
		at += record->header.size;
	}
	EXPECT_EQ(3, count);

	/* Mappings go on working, touched before or not, and so does the export. */
	memset(scene->copy.output.data, 7, PAGE);
	EXPECT_EQ(7, *(volatile uint8_t *)scene->copy.output.data);
	ASSERT_EQ(0, raw_release(second));
	ASSERT_EQ(0, raw_copy_init(second, PAGE, 0, &copy));
	copy.slots[RAW_SLOT_INPUT].handle = raw_buffer_import(second, scene->dmabuf);
	ASSERT_EQ(DRM_NPU_STATUS_OK, raw_run(second, copy.request, NULL));
	EXPECT_EQ(0, memcmp(scene->copy.input.data, copy.output.data, PAGE));
	EXPECT_NE(0, copy.output.data[0]);
}

/* IDs and perf's counts carry on with the device that takes its place. */
static void check_back(struct __test_metadata *_metadata, struct scene *scene)
{
	int fd = raw_open_address(scene->address);
	struct drm_npu_request late = raw_request(raw_model_empty(fd));
	struct drm_npu_result result;

	EXPECT_TRUE(works(fd));
	late.deadline_ns = 1;
	EXPECT_EQ(DRM_NPU_STATUS_DEADLINE, raw_run(fd, late, &result));
	EXPECT_GT(result.id, scene->calls[DRM_NPU_WAIT].wait.id + 4);
	EXPECT_EQ(4, read_counter(scene->errors[0]));
	EXPECT_EQ(4, read_counter(scene->errors[1]));
}

TEST_F(npu, unbind_and_bind_with_everything_open)
{
	static struct scene scene;
	int second = raw_open(1);

	set_scene(_metadata, self->fd, second, &scene);
	ASSERT_EQ(0, raw_bind(scene.address, false));
	check_removed(_metadata, second, &scene);
	ASSERT_EQ(0, raw_bind(scene.address, true));
	check_back(_metadata, &scene);
}

TEST_F(npu, hot_unplug_and_plug_with_everything_open)
{
	static struct scene scene;
	int second = raw_open(1);

	set_scene(_metadata, self->fd, second, &scene);
	ASSERT_EQ(0, shell("npu-vm-control unplug %d", port_of(scene.address)));
	ASSERT_TRUE(RAW_EVENTUALLY(!is_present(scene.address)));
	check_removed(_metadata, second, &scene);
	ASSERT_TRUE(RAW_EVENTUALLY(!shell("npu-vm-control plug %d", port_of(scene.address))));
	check_back(_metadata, &scene);
}

static long shmem_kib(void)
{
	char text[PAGE], *at;

	raw_write_file("1", "/proc/sys/vm/stat_refresh");
	raw_read_file(text, sizeof(text), "/proc/meminfo");
	at = strstr(text, "\nShmem:");
	return at ? strtol(at + strlen("\nShmem:"), NULL, 10) : -1;
}

TEST_F(npu, unbind_of_a_hung_device_needs_no_watchdog_and_frees_its_memory)
{
	const long kib = 8192, start = shmem_kib();
	char address[RAW_ADDRESS_SIZE];
	struct drm_npu_bo_create buffer = { .size = kib * 1024 };
	struct drm_npu_binding binding = { .role = DRM_NPU_ROLE_SCRATCH };
	struct drm_npu_request request = raw_request(self->empty);

	ASSERT_EQ(0, raw_pci_address(self->fd, address));
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_BO_CREATE, &buffer));
	binding.handle = buffer.handle;
	request.bindings = RAW_ARRAY(&binding, 1);
	raw_set_parameter("hang_timeout_ms", INT32_MAX);
	ASSERT_NE(0, raw_hold(self->fd, request, 0));
	EXPECT_GT(shmem_kib() - start, kib * 3 / 4);

	ASSERT_EQ(0, raw_bind(address, false));
	close(self->fd);
	EXPECT_TRUE(RAW_EVENTUALLY(shmem_kib() - start < kib / 4));
	ASSERT_EQ(0, raw_bind(address, true));
	EXPECT_TRUE(works(raw_open_address(address)));
}

TEST_F(npu, function_reset_saves_the_running_request)
{
	char address[RAW_ADDRESS_SIZE];
	struct drm_npu_result result;
	struct raw_copy copy;

	ASSERT_EQ(0, raw_pci_address(self->fd, address));
	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 100000, &copy));

	/* On a loaded machine the request can be over before the reset. */
	do {
		uint64_t id = raw_submit(self->fd, copy.request);

		raw_sleep(10 * RAW_MS);
		ASSERT_EQ(0, raw_write_file("1", DEVICE "/reset", address));
		ASSERT_EQ(0, raw_wait(self->fd, id, &result));
		ASSERT_EQ(DRM_NPU_STATUS_OK, result.status);
		ASSERT_TRUE(raw_copy_arrived(&copy));
	} while (!RAW_COUNTER(result, PREEMPTIONS));
}

static bool is_suspended(const char *address)
{
	char status[32];

	raw_read_file(status, sizeof(status), DEVICE "/power/runtime_status", address);
	return !strcmp(status, "suspended");
}

static long active_ms(const char *address)
{
	char text[32];

	raw_read_file(text, sizeof(text), DEVICE "/power/runtime_active_time", address);
	return strtol(text, NULL, 10);
}

TEST_F(npu, idle_device_suspends_and_monitoring_does_not_wake_it)
{
	int requests = open_counter(NPU_COUNTER_REQUESTS, -1), event;
	struct drm_npu_totals before, asleep, after;
	char address[RAW_ADDRESS_SIZE];
	struct drm_npu_info info;
	long active;

	ASSERT_EQ(0, raw_pci_address(self->fd, address));
	ASSERT_TRUE(works(self->fd));
	ASSERT_EQ(0, raw_totals(self->fd, &before));
	ASSERT_TRUE(RAW_EVENTUALLY(is_suspended(address)));
	active = active_ms(address);

	event = open_counter(NPU_COUNTER_BUSY_NS, -1);
	EXPECT_EQ(0, shell("npu info >/dev/null"));
	EXPECT_GT(raw_fdinfo(self->fd, "drm-engine-npu"), 0);
	EXPECT_EQ(0, read_counter(event));
	ASSERT_EQ(0, raw_info(self->fd, &info) ?: raw_totals(self->fd, &asleep));
	EXPECT_EQ(DRM_NPU_STATE_SUSPENDED, info.state);
	EXPECT_EQ(0, memcmp(&before.counters, &asleep.counters, sizeof(before.counters)));
	EXPECT_TRUE(is_suspended(address));
	EXPECT_EQ(active, active_ms(address));

	ASSERT_TRUE(works(self->fd));
	ASSERT_EQ(0, raw_totals(self->fd, &after));
	EXPECT_EQ(RAW_COUNTER(before, DRAM_READ_BYTES) + PAGE, RAW_COUNTER(after, DRAM_READ_BYTES));
	EXPECT_EQ(2, read_counter(requests));
}

TEST_F(npu, requests_that_race_with_suspend_all_run)
{
	char address[RAW_ADDRESS_SIZE];
	struct raw_copy copy;

	ASSERT_EQ(0, raw_pci_address(self->fd, address));
	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 0, &copy));
	ASSERT_EQ(0, raw_write_file("0", DEVICE "/power/autosuspend_delay_ms", address));

	/* The watchdog lets go of the device about 50 ms after a request. */
	for (int ms = 45; ms < 75; ms += 2) {
		EXPECT_EQ(DRM_NPU_STATUS_OK, raw_run(self->fd, copy.request, NULL));
		EXPECT_TRUE(raw_copy_arrived(&copy));
		raw_sleep(ms * RAW_MS);
	}
	EXPECT_TRUE(RAW_EVENTUALLY(is_suspended(address)));
	raw_write_file("1000", DEVICE "/power/autosuspend_delay_ms", address);
}

static int index_of(int fd)
{
	struct drm_npu_info info;

	return raw_info(fd, &info) ?: (int)info.index;
}

static int chosen(double min_tops)
{
	NPU_OPTS(npu_device_opts, opts, .min_tops = min_tops);
	struct npu_device *device;
	int ret = npu_device_open(NPU_DEVICE_ANY, &opts, &device);

	if (ret)
		return ret;
	ret = npu_device_index(device);
	npu_device_close(device);
	return ret;
}

TEST_F(npu, libnpu_opens_the_least_busy_device_that_is_fast_enough)
{
	const char *address = "0000:03:00.0";
	int second = raw_open(1), fast;

	ASSERT_EQ(0, shell("npu-vm-control plug %d mac-rows=64 mac-cols=64", port_of(address)));
	fast = raw_open_address(address);
	ASSERT_NE(0, raw_hold(self->fd, raw_request(self->empty), 0));
	ASSERT_NE(0, raw_hold(fast, raw_request(raw_model_empty(fast)), 0));

	EXPECT_EQ(index_of(second), chosen(2));
	EXPECT_EQ(index_of(fast), chosen(8));
	EXPECT_EQ(-ENODEV, chosen(9));
	EXPECT_TRUE(works(second));

	ASSERT_EQ(0, shell("npu-vm-control unplug %d", port_of(address)));
	EXPECT_TRUE(RAW_EVENTUALLY(!is_present(address)));
}

static int unload(void)
{
	return syscall(SYS_delete_module, "npu", O_NONBLOCK) ? -errno : 0;
}

static int hold_file(int fd)
{
	return dup(fd);
}

static int hold_event(int fd)
{
	return open_counter(NPU_COUNTER_REQUESTS, -1);
}

static int hold_reader(int fd)
{
	struct drm_npu_log_open log = {};

	return raw_ioctl(fd, DRM_IOCTL_NPU_LOG_OPEN, &log) ?: log.fd;
}

static int hold_dmabuf(int fd)
{
	struct drm_npu_bo_create buffer = { .size = PAGE };

	return raw_ioctl(fd, DRM_IOCTL_NPU_BO_CREATE, &buffer) ?:
								 raw_buffer_export(fd, buffer.handle);
}

static int hold_fence(int fd)
{
	struct drm_npu_sync sync = { raw_syncobj(fd), DRM_NPU_SYNC_SIGNAL };
	struct drm_npu_request request = raw_request(raw_model_empty(fd));

	request.syncs = RAW_ARRAY(&sync, 1);
	return raw_run(fd, request, NULL) ? -EIO : raw_syncobj_export(fd, sync.handle);
}

/* It comes last: an unload that works shows that no test before it has leaked a reference. */
TEST_F(npu, module_unloads_once_nothing_is_open_and_loads_again)
{
	int (*const holders[])(int) = { hold_file, hold_event, hold_reader, hold_dmabuf,
					hold_fence };

	close(self->fd);
	close(self->other);
	for (size_t i = 0; i < ARRAY_SIZE(holders); i++) {
		int fd = raw_open(0), held = holders[i](fd);

		ASSERT_GE(held, 0);
		close(fd);
		ASSERT_EQ(-EWOULDBLOCK, unload()) TH_LOG("holder %zu", i);
		close(held);
	}

	ASSERT_TRUE(RAW_EVENTUALLY(!unload()));
	EXPECT_EQ(-ENOENT, raw_open(0));
	EXPECT_NE(0, access("/sys/bus/event_source/devices/npu", F_OK));
	ASSERT_EQ(0, shell("modprobe npu"));
	EXPECT_TRUE(works(raw_open(0)) && works(raw_open(1)));
}

TEST_HARNESS_MAIN
