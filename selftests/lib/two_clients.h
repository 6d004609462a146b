/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The fixture "npu" of the driver's tests: two clients of the first device. It puts the module's
 * parameters and the test hook back afterwards, and makes the watchdog wait for raw_release().
 */
#ifndef SELFTESTS_TWO_CLIENTS_H
#define SELFTESTS_TWO_CLIENTS_H

#include <poll.h>

#include "kselftest_harness.h"
#include "raw.h"

/* For the debug kernel on a loaded machine. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

#define PAGE	    4096
#define PATIENCE_MS ((int)(RAW_PATIENCE_NS / RAW_MS))

static const struct {
	const char *name;
	long value;
} npu_parameters[] = {
	{ "hang_timeout_ms", PATIENCE_MS },
	{ "max_run_ms", 60000 },
	{ "starvation_ms", 100 },
	{ "time_slice_us", 8000 },
};

FIXTURE(npu)
{
	int fd;
	int other;
	uint64_t empty;	      /* a model of @fd */
	uint64_t other_empty; /* one of @other */
	long saved[ARRAY_SIZE(npu_parameters)];
};

FIXTURE_SETUP(npu)
{
	self->fd = raw_open(0);
	self->other = raw_open(0);
	self->empty = raw_model_empty(self->fd);
	self->other_empty = raw_model_empty(self->other);
	ASSERT_TRUE(self->empty && self->other_empty);

	for (size_t i = 0; i < ARRAY_SIZE(npu_parameters); i++) {
		self->saved[i] = raw_set_parameter(npu_parameters[i].name, npu_parameters[i].value);
		ASSERT_GE(self->saved[i], 0);
	}
}

FIXTURE_TEARDOWN(npu)
{
	int fd;

	for (size_t i = 0; i < ARRAY_SIZE(npu_parameters); i++)
		raw_set_parameter(npu_parameters[i].name, self->saved[i]);
	for (unsigned int nth = 0; (fd = raw_open(nth)) >= 0; nth++)
		raw_release(fd);
}

/* The events of @fd, waiting up to @ms for one. */
static inline int events_of(int fd, int ms)
{
	struct pollfd poller = { .fd = fd, .events = POLLIN };

	return poll(&poller, 1, ms) < 0 ? -errno : poller.revents;
}

/* Whether the client's request @id is yet to retire. Collects it if not. */
static inline bool in_flight(int fd, uint64_t id)
{
	struct drm_npu_result result;

	return raw_wait_many(fd, id, 0, &result, 1) == -ETIME;
}

static inline int status_of_child(pid_t child)
{
	int status = -1;

	waitpid(child, &status, 0);
	return status;
}

#endif /* SELFTESTS_TWO_CLIENTS_H */
