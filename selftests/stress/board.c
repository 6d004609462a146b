// SPDX-License-Identifier: GPL-2.0-only
/* The memory that the stress test's processes share, and how they report to it. */
#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "raw.h"
#include "stress.h"

#define MAX_REPORTS 20

struct board *board;

/* IDs only grow, so one that is taken now is below all those of the coming phase. */
static uint64_t take_id(void)
{
	struct drm_npu_reserve reserve = {};
	int fd = raw_open(0);

	if (fd < 0 || raw_ioctl(fd, DRM_IOCTL_NPU_RESERVE, &reserve))
		errx(1, "cannot reserve a request ID");
	close(fd);
	return reserve.id;
}

void board_reset(bool rough)
{
	if (!board)
		board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (board == MAP_FAILED)
		err(1, "mmap");
	memset(board, 0, sizeof(*board));
	board->rough = rough;
	board->first_id = take_id();
}

void board_mark(uint64_t id, enum stress_mark mark)
{
	uint64_t index = id - board->first_id;

	if (index >= STRESS_MAX_REQUESTS)
		stress_fail("request %" PRIu64 " is not of this phase", id);
	else if (atomic_fetch_or(&board->marks[index], mark) & mark)
		stress_fail("request %" PRIu64 " was %s twice", id,
			    mark == MARK_ACCEPTED  ? "accepted" :
			    mark == MARK_COLLECTED ? "collected" :
						     "logged");
}

void stress_fail(const char *fmt, ...)
{
	char text[512];
	va_list args;

	if (board->failures++ >= MAX_REPORTS)
		return;
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	dprintf(STDOUT_FILENO, "# FAILED: %s\n", text);
}

void stress_expect(uint64_t expected, uint64_t actual, const char *what, const char *counter)
{
	if (expected != actual)
		stress_fail("%s: %s is %" PRIu64 ", not %" PRIu64, what, counter, actual, expected);
}

int stress_must(int ret)
{
	if (ret < 0)
		errx(1, "%s", npu_last_error());
	return ret;
}

pid_t stress_fork(void)
{
	unsigned int seed = random();
	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		srandom(seed);
	}
	return pid;
}

void stress_hurry(void)
{
	const struct sched_param param = { .sched_priority = 1 };

	if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &param))
		err(1, "sched_setscheduler");
}

struct npu_device *stress_open(unsigned int nth)
{
	int indices[STRESS_DEVICES];
	struct npu_device *device;

	if (npu_device_list(indices, STRESS_DEVICES) <= (int)nth ||
	    npu_device_open(indices[nth], NULL, &device))
		return NULL;
	return device;
}
