// SPDX-License-Identifier: GPL-2.0-only
/* The mock driver's jobs are nothing but a length, and each gives a sync file to wait for. */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../mock.h"
#include "load.h"

static int sync_files[MAX_DEPTH];
static uint64_t busy_ns;

static void mock_submit(const struct load *load, unsigned int slot, enum job_kind kind)
{
	static const uint32_t flags[NR_JOB_KINDS] = {
		[JOB_FAULT] = MOCK_JOB_FAULT,
		[JOB_HANG] = MOCK_JOB_HANG,
		[JOB_KERNEL] = MOCK_JOB_KERNEL,
	};
	struct drm_mock_submit submit = {
		.length_ns = load->length * NS_PER_US,
		.flags = flags[kind],
	};

	CALL(load, DRM_IOCTL_MOCK_SUBMIT, &submit);
	sync_files[slot] = submit.sync_file;
	if (kind != JOB_FAULT && kind != JOB_HANG)
		busy_ns += submit.length_ns;
}

static void mock_wait(const struct load *load, unsigned int slot)
{
	struct pollfd file = { .fd = sync_files[slot], .events = POLLIN };

	while (poll(&file, 1, -1) < 0)
		if (errno != EINTR)
			err(EXIT_FAILURE, "poll");
	close(file.fd);
}

static void mock_report(const struct load *load)
{
	printf("\"busy_ns\": %" PRIu64, busy_ns);
}

#define MOCK_DRIVER(device, pattern)                                       \
	const struct driver device##_driver = {                            \
		.name = #device,                                           \
		.nodes = (pattern),                                        \
		.kinds = 1 << JOB_FAULT | 1 << JOB_HANG | 1 << JOB_KERNEL, \
		.submit = mock_submit,                                     \
		.wait = mock_wait,                                         \
		.report = mock_report,                                     \
	}

MOCK_DRIVER(mock_queue, "/dev/accel/accel*");
MOCK_DRIVER(mock_shared, "/dev/accel/accel*");
MOCK_DRIVER(mock_gpu, "/dev/dri/renderD*");
