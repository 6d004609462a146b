// SPDX-License-Identifier: GPL-2.0-only
/* libnpu in processes that fork, and in those that close its descriptors behind its back. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <npu/annotate.h>
#include <npu/log.h>

#include "handmade.h"
#include "kselftest_harness.h"
#include "loaded.h"
#include "raw.h"
#include "reference.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

#define MODEL	     "sample_resnet"
#define INPUT_BYTES  (32 * 32 * 3)
#define OUTPUT_BYTES 10
#define NR_CASES     3
#define RUNS	     40
#define FIRST_FD     3
#define NR_TAKEN_FDS 32

static void *inputs[NR_CASES], *outputs[NR_CASES];

FIXTURE(process)
{
	struct loaded loaded;
};

FIXTURE_SETUP(process)
{
	for (int i = 0; i < NR_CASES; i++) {
		inputs[i] = reference_read_case(MODEL, "input", i, INPUT_BYTES);
		outputs[i] = reference_read_case(MODEL, "output", i, OUTPUT_BYTES);
		ASSERT_TRUE(inputs[i] && outputs[i]);
		ASSERT_TRUE(!i || memcmp(outputs[i], outputs[i - 1], OUTPUT_BYTES) != 0);
	}
	ASSERT_NPU_OK(loaded_open(&self->loaded, 0, MODEL, NULL));
}

FIXTURE_TEARDOWN(process)
{
	loaded_close(&self->loaded);
}

static bool has_output(struct npu_request *request, int number)
{
	return !memcmp(npu_request_output(request, 0), outputs[number], OUTPUT_BYTES);
}

static bool answers(struct npu_request *request, int number, int runs)
{
	while (runs--)
		if (npu_request_set_input(request, 0, inputs[number], INPUT_BYTES) ||
		    npu_request_run(request) || !has_output(request, number))
			return false;
	return true;
}

static int status_of(pid_t child)
{
	int status = -1;

	waitpid(child, &status, 0);
	return status;
}

TEST_F(process, parent_and_children_each_get_their_own_answers)
{
	pid_t children[NR_CASES];

	ASSERT_TRUE(answers(self->loaded.request, 0, 1));
	for (int i = 1; i < NR_CASES; i++) {
		children[i] = fork();
		if (!children[i])
			_exit(!answers(self->loaded.request, i, RUNS));
	}
	EXPECT_TRUE(answers(self->loaded.request, 0, RUNS));
	for (int i = 1; i < NR_CASES; i++)
		EXPECT_EQ(0, status_of(children[i]));
}

TEST_F(process, child_keeps_the_input_and_output_of_the_fork)
{
	struct npu_request *request = self->loaded.request;
	int go = eventfd(0, 0);
	eventfd_t value;
	pid_t child;

	ASSERT_TRUE(answers(request, 1, 1));
	child = fork();
	if (!child)
		_exit(eventfd_read(go, &value) || !has_output(request, 1) ||
		      npu_request_run(request) || !has_output(request, 1));
	ASSERT_TRUE(answers(request, 2, 1));
	ASSERT_EQ(0, eventfd_write(go, 1));
	EXPECT_EQ(0, status_of(child));
	EXPECT_TRUE(has_output(request, 2));
}

TEST_F(process, nothing_that_a_child_does_reaches_the_parent)
{
	struct npu_request *request = self->loaded.request;
	struct loaded slow = {};
	uint32_t fence;
	pid_t child;

	ASSERT_NPU_OK(npu_request_set_input(request, 0, inputs[1], INPUT_BYTES));
	ASSERT_NPU_OK(npu_fence_create(self->loaded.device, &fence));
	ASSERT_NPU_OK(loaded_adopt(&slow, 1, handmade_slow_model(LOADED_LONG_MS)));
	ASSERT_NPU_OK(npu_request_submit(slow.request));

	child = fork();
	if (!child) {
		bool cancelled = npu_request_wait(slow.request, NPU_FOREVER) == -ECANCELED;

		memset(npu_request_input(request, 0), 0, INPUT_BYTES);
		npu_device_cancel(slow.device);
		npu_fence_signal(self->loaded.device, fence, 0);
		npu_fence_destroy(self->loaded.device, fence);
		loaded_close(&slow);
		loaded_close(&self->loaded);
		_exit(!cancelled);
	}
	ASSERT_EQ(0, status_of(child));

	EXPECT_EQ(-ETIME, npu_request_wait(slow.request, 0));
	EXPECT_EQ(-ETIME, npu_fence_wait(self->loaded.device, fence, 0, 0));
	ASSERT_NPU_OK(npu_request_run(request));
	EXPECT_TRUE(has_output(request, 1));
	loaded_close(&slow);
}

TEST_F(process, child_takes_no_record_from_an_inherited_reader)
{
	NPU_OPTS(npu_log_opts, opts, .pid = getpid(), .flags = DRM_NPU_LOG_NONBLOCK);
	const struct drm_npu_record *record;
	struct npu_log *log;
	pid_t child;

	ASSERT_NPU_OK(npu_log_open(NULL, &opts, &log));
	ASSERT_TRUE(answers(self->loaded.request, 0, 1));
	child = fork();
	if (!child)
		_exit(npu_log_next(log, &record) != -ECHILD);
	EXPECT_EQ(0, status_of(child));
	EXPECT_EQ(1, npu_log_next(log, &record));
	npu_log_close(log);
}

/* Close everything, as a daemon does, and give the low numbers to copies of what @make opens. */
static void take_descriptors(int (*make)(void))
{
	int fd;

	closefrom(FIRST_FD);
	fd = make();
	for (int i = 1; i < NR_TAKEN_FDS; i++)
		dup2(fd, fd + i);
}

static bool still_has_descriptors(void)
{
	struct stat first, other;

	for (int fd = FIRST_FD; fd < FIRST_FD + NR_TAKEN_FDS; fd++)
		if (fstat(FIRST_FD, &first) || fstat(fd, &other) || other.st_ino != first.st_ino ||
		    other.st_size || lseek(fd, 0, SEEK_CUR) > 0)
			return false;
	return true;
}

static int make_file(void)
{
	return open("/tmp", O_TMPFILE | O_RDWR, 0600);
}

static int make_epoll(void)
{
	return epoll_create1(0);
}

static int make_client(void)
{
	return raw_open(0);
}

FIXTURE(daemon){};

FIXTURE_VARIANT(daemon)
{
	int (*make)(void);
};

FIXTURE_VARIANT_ADD(daemon, file){ make_file };
FIXTURE_VARIANT_ADD(daemon, epoll){ make_epoll };
FIXTURE_VARIANT_ADD(daemon, device){ make_client };

FIXTURE_SETUP(daemon)
{
	inputs[0] = reference_read(MODEL, "input0.bin", INPUT_BYTES);
	outputs[0] = reference_read(MODEL, "output0.bin", OUTPUT_BYTES);
}

FIXTURE_TEARDOWN(daemon)
{
}

static bool annotates_across_closefrom(int (*make)(void))
{
	uint32_t type = npu_event_type("tick");

	npu_point(type, 0);
	take_descriptors(make);
	for (int i = 1; i < RUNS; i++)
		npu_point(type, i);
	return still_has_descriptors();
}

TEST_F(daemon, annotations_reach_the_recorder_and_no_other_file)
{
	NPU_OPTS(npu_log_opts, opts, .pid = getpid(),
		 .flags = DRM_NPU_LOG_ANNOTATIONS | DRM_NPU_LOG_DESCENDANTS | DRM_NPU_LOG_NONBLOCK);
	const struct drm_npu_record *record;
	struct npu_log *log;
	int count = 0;
	pid_t child;

	ASSERT_NPU_OK(npu_log_open(NULL, &opts, &log));
	child = fork();
	if (!child)
		_exit(!annotates_across_closefrom(variant->make));
	EXPECT_EQ(0, status_of(child));

	while (npu_log_next(log, &record) == 1)
		count += record->type == DRM_NPU_RECORD_ANNOTATION;
	EXPECT_EQ(RUNS, count);
}

TEST_F(daemon, runtime_carries_on_and_closes_no_stranger)
{
	struct loaded loaded = {};

	ASSERT_NPU_OK(loaded_open(&loaded, 0, MODEL, NULL));
	ASSERT_TRUE(answers(loaded.request, 0, 1));
	take_descriptors(variant->make);

	EXPECT_TRUE(answers(loaded.request, 0, 2)) TH_LOG("%s", npu_last_error());
	EXPECT_LE(FIRST_FD + NR_TAKEN_FDS, npu_device_fd(loaded.device));
	loaded_close(&loaded);
	EXPECT_TRUE(still_has_descriptors());
}

TEST_F(daemon, readers_fail_and_close_no_stranger)
{
	NPU_OPTS(npu_log_opts, opts, .flags = DRM_NPU_LOG_NONBLOCK);
	const struct drm_npu_record *record;
	struct npu_log *log;

	ASSERT_NPU_OK(npu_log_open(NULL, &opts, &log));
	take_descriptors(variant->make);

	EXPECT_NPU_ERROR(EBADF, "closed libnpu's descriptor", npu_log_next(log, &record));
	npu_log_close(log);
	EXPECT_TRUE(still_has_descriptors());
}

TEST_HARNESS_MAIN
