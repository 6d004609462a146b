// SPDX-License-Identifier: GPL-2.0-only
/*
 * An annotated application of another driver, the mock. Two threads submit at once: one 6 jobs in
 * the range "detect", the other 3 in "track". Each job ends after its range has. One more has none.
 */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>

#include <npu/annotate.h>

#include "stock/mock.h"

#define JOB_NS 5000000

static int device = -1;

static void open_device(void)
{
	glob_t nodes;

	glob("/dev/accel/accel*", 0, NULL, &nodes);
	for (size_t i = 0; i < nodes.gl_pathc; i++) {
		char name[32] = "";
		struct drm_version version = { .name = name, .name_len = sizeof(name) - 1 };

		device = open(nodes.gl_pathv[i], O_RDWR);
		if (!ioctl(device, DRM_IOCTL_VERSION, &version) && !strcmp(name, "mock_queue"))
			return;
	}
	errx(1, "there is no mock_queue");
}

static void run_jobs(const char *range, int count)
{
	while (count--) {
		struct drm_mock_submit job = { .length_ns = JOB_NS };
		uint64_t id = range ? npu_range_begin(npu_event_type(range), 0) : 0;

		if (ioctl(device, DRM_IOCTL_MOCK_SUBMIT, &job))
			err(1, "submit");
		if (range)
			npu_range_end(id);
		poll(&(struct pollfd){ .fd = job.sync_file, .events = POLLIN }, 1, -1);
	}
}

static void *track(void *unused)
{
	run_jobs("track", 3);
	return unused;
}

int main(void)
{
	pthread_t thread;

	open_device();
	if (pthread_create(&thread, NULL, track, NULL))
		return 1;
	run_jobs("detect", 6);
	pthread_join(thread, NULL);
	run_jobs(NULL, 1);
	return 0;
}
