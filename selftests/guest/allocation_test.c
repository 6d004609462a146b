// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fails each allocation and each user copy of probe and of every ioctl in turn. KASAN, lockdep and
 * the scan for leaks after this program judge the error paths.
 */
// lab: --only debug --alone
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>

#include "npu_log.h"
#include "two_clients.h"
#include "valid_call.h"

#define DEBUGFS		"/sys/kernel/debug/"
#define TIMEOUT_SECONDS 800
#define PROBE_DEPTH	10

static int fail_nth = -1;

/* Fail only where the last @depth callers have one in @required and none in @rejected. */
static bool filter_stacks(unsigned long depth, const unsigned long required[2],
			  const unsigned long rejected[2])
{
	static const char *const names[] = { "stacktrace-depth", "require-start", "require-end",
					     "reject-start", "reject-end" };
	const unsigned long values[] = { depth, required[0], required[1], rejected[0],
					 rejected[1] };
	char text[32];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		snprintf(text, sizeof(text), "%lu", values[i]);
		if (raw_write_file(text, DEBUGFS "failslab/%s", names[i]) ||
		    raw_write_file(text, DEBUGFS "fail_page_alloc/%s", names[i]))
			return false;
	}
	return true;
}

static bool set_up_injection(void)
{
	static const unsigned long everywhere[2] = { 0, ULONG_MAX }, nowhere[2];
	static const char *const settings[] = {
		"failslab/ignore-gfp-wait",	   "failslab/verbose",
		"fail_page_alloc/ignore-gfp-wait", "fail_page_alloc/ignore-gfp-highmem",
		"fail_page_alloc/min-order",	   "fail_page_alloc/verbose",
		"fail_usercopy/verbose",
	};

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		if (raw_write_file("0", DEBUGFS "%s", settings[i]))
			return false;
	}
	fail_nth = open("/proc/thread-self/fail-nth", O_RDWR);
	return fail_nth >= 0 && filter_stacks(0, everywhere, nowhere);
}

static void arm(unsigned int nth)
{
	char text[16];

	if (pwrite(fail_nth, text, snprintf(text, sizeof(text), "%u", nth), 0) < 0)
		abort();
}

/* Whether the failure has happened. If not, it may hit one of these two calls. */
static bool disarm(void)
{
	char left[16] = "";
	bool happened = pread(fail_nth, left, sizeof(left), 0) > 0 && left[0] == '0';

	while (pwrite(fail_nth, "0", 1, 0) < 0)
		;
	return happened;
}

static bool works(int fd)
{
	struct valid_call call;

	return !valid_call_init(fd, DRM_NPU_SUBMIT, &call) && !valid_call_make(fd, &call) &&
	       raw_status(fd, call.request.id) == DRM_NPU_STATUS_OK;
}

/* The addresses of the kernel's function whose line in kallsyms ends in @name. */
static bool find_function(const char *name, unsigned long range[2])
{
	FILE *symbols = fopen("/proc/kallsyms", "r");
	char line[256];

	range[0] = range[1] = 0;
	while (!range[1] && fgets(line, sizeof(line), symbols)) {
		if (range[0])
			range[1] = strtoul(line, NULL, 16);
		else if (strstr(line, name))
			range[0] = strtoul(line, NULL, 16);
	}
	fclose(symbols);
	return range[1];
}

/*
 * Leave out the depths of sysfs and debugfs, and drm_sysfs_minor_alloc(), after whose failure DRM
 * itself calls put_device() on an error pointer.
 */
static bool aim_at_probe(void)
{
	unsigned long module[2], spared[2];
	char start[32], size[32];

	if (raw_read_file(start, sizeof(start), "/sys/module/npu/sections/.text") ||
	    raw_read_file(size, sizeof(size), "/sys/module/npu/coresize") ||
	    !find_function(" drm_sysfs_minor_alloc\n", spared))
		return false;
	module[0] = strtoul(start, NULL, 16);
	module[1] = module[0] + strtoul(size, NULL, 10);
	return filter_stacks(PROBE_DEPTH, module, spared);
}

TEST_F_TIMEOUT(npu, probe_survives_each_failure, TIMEOUT_SECONDS)
{
	int bind = open("/sys/bus/pci/drivers/npu/bind", O_WRONLY);
	unsigned int nth = 0, refused = 0;
	char address[RAW_ADDRESS_SIZE];
	bool failed;

	ASSERT_TRUE(set_up_injection() && aim_at_probe());
	ASSERT_EQ(0, raw_pci_address(self->fd, address));
	close(self->fd);
	close(self->other);
	ASSERT_EQ(0, raw_bind(address, false));

	do {
		bool bound;

		arm(++nth);
		bound = pwrite(bind, address, strlen(address), 0) > 0;
		failed = disarm();
		refused += !bound;
		ASSERT_TRUE(bound || failed);
		if (bound && failed)
			ASSERT_EQ(0, raw_bind(address, false));
	} while (failed);

	TH_LOG("%u failures, %u refusals", nth - 1, refused);
	EXPECT_GT(refused, 10);
	EXPECT_TRUE(works(raw_open_address(address)));
}

/* Cases that valid_call_init() does not have. */
enum {
	BLOCKED_SUBMIT = VALID_IOCTLS,
	LOG_LOOKUP,
	LOG_OPEN,
	ANNOTATE_OPEN,
	EXPORT,
	IMPORT,
	NR_CASES
};

struct attempt {
	struct valid_call call;
	struct drm_npu_log_lookup lookup;
	struct drm_npu_log_open log;
	struct drm_npu_annotate_open annotate;
	struct drm_prime_handle prime;
	char records[PAGE];
};

static void redirect(struct attempt *attempt, unsigned long command, void *argument)
{
	attempt->call.command = command;
	attempt->call.argument = argument;
}

/* @second is a client of another device, which stands still before the fence in @sync_file. */
static int prepare(int fd, int which, int second, int sync_file, struct attempt *attempt)
{
	struct valid_call *call = &attempt->call;
	struct raw_buffer buffer;
	int ret;

	memset(attempt, 0, sizeof(*attempt));
	ret = valid_call_init(fd, which < VALID_IOCTLS ? which : DRM_NPU_SUBMIT, call);
	attempt->prime.fd = attempt->log.fd = attempt->annotate.fd = -1;

	switch (which) {
	case BLOCKED_SUBMIT:
		call->syncs[VALID_WAIT].handle = raw_syncobj_import(fd, sync_file);
		return ret;
	case LOG_LOOKUP:
		ret = valid_call_make(fd, call) ?: raw_wait(fd, call->request.id, NULL);
		attempt->lookup =
			(struct drm_npu_log_lookup){ call->request.id, (uintptr_t)attempt->records,
						     PAGE, DRM_NPU_LOG_TASKS | DRM_NPU_LOG_MODELS };
		redirect(attempt, DRM_IOCTL_NPU_LOG_LOOKUP, &attempt->lookup);
		return ret;
	case LOG_OPEN:
		attempt->log.flags = DRM_NPU_LOG_TASKS | DRM_NPU_LOG_MODELS |
				     DRM_NPU_LOG_ANNOTATIONS;
		attempt->log.pid = getpid();
		redirect(attempt, DRM_IOCTL_NPU_LOG_OPEN, &attempt->log);
		return ret;
	case ANNOTATE_OPEN:
		redirect(attempt, DRM_IOCTL_NPU_ANNOTATE_OPEN, &attempt->annotate);
		return ret;
	case EXPORT:
		attempt->prime.handle = call->bindings[RAW_SLOT_INPUT].handle;
		redirect(attempt, DRM_IOCTL_PRIME_HANDLE_TO_FD, &attempt->prime);
		return ret;
	case IMPORT:
		ret = raw_buffer_create(second, PAGE, &buffer);
		attempt->prime.fd = raw_buffer_export(second, buffer.handle);
		redirect(attempt, DRM_IOCTL_PRIME_FD_TO_HANDLE, &attempt->prime);
		return ret ?: raw_buffer_destroy(second, &buffer);
	default:
		return ret;
	}
}

TEST_F_TIMEOUT(npu, each_ioctl_survives_each_failure, TIMEOUT_SECONDS)
{
	int second = raw_open(1), sync_file;
	struct drm_npu_sync sync = { raw_syncobj(second), DRM_NPU_SYNC_SIGNAL };
	struct drm_npu_request holder = raw_request(raw_model_empty(second));
	static struct attempt attempt;

	ASSERT_TRUE(set_up_injection());
	raw_set_parameter("hang_timeout_ms", INT32_MAX);
	holder.syncs = RAW_ARRAY(&sync, 1);
	ASSERT_NE(0, raw_hold(second, holder, 0));
	sync_file = raw_syncobj_export(second, sync.handle);

	for (int which = 0; which < NR_CASES; which++) {
		unsigned int nth = 0, refused = 0;
		bool failed;

		do {
			int ret, fd = raw_open(0);

			ASSERT_EQ(0, prepare(fd, which, second, sync_file, &attempt));
			arm(++nth);
			ret = valid_call_make(fd, &attempt.call);
			failed = disarm();

			refused += !!ret;
			EXPECT_TRUE(!ret || (failed && (ret == -ENOMEM || ret == -EFAULT)))
			TH_LOG("case %d, failure %u: %s", which, nth, strerror(-ret));
			raw_cancel(fd, 0);
			EXPECT_TRUE(works(fd)) TH_LOG("case %d, failure %u", which, nth);
			closefrom(fd);
		} while (failed);
		TH_LOG("case %d: %u failures, %u refusals", which, nth - 1, refused);
		EXPECT_GT(refused, 0);
	}
}

TEST_F_TIMEOUT(npu, open_survives_each_failure, TIMEOUT_SECONDS)
{
	struct drm_npu_info info;
	unsigned int nth = 0;
	bool failed;

	ASSERT_TRUE(set_up_injection());
	do {
		int fd;

		arm(++nth);
		fd = open("/dev/accel/accel0", O_RDWR);
		fd = fd < 0 ? -errno : fd;
		failed = disarm();
		EXPECT_TRUE(fd >= 0 ? works(fd) : fd == -ENOMEM || fd == -EFAULT)
		TH_LOG("failure %u: %d", nth, fd);
		close(fd);
	} while (failed);

	EXPECT_GT(nth, 4);
	ASSERT_EQ(0, raw_info(self->fd, &info));
	EXPECT_EQ(2, info.nr_clients);
}

TEST_HARNESS_MAIN
