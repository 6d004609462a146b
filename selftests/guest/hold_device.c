// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: hold_device DEVICE MICROSECONDS PRIORITY PAUSE_MS [COMM]
 *
 * Keeps requests of that length coming, with a pause after each. Says "ready" once they are queued,
 * and cancels them at a line of input or its end.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "raw.h"

#define DEPTH 4

int main(int argc, char **argv)
{
	struct pollfd fds[2] = { { .events = POLLIN }, { .events = POLLIN } };
	struct drm_npu_request request;
	int fd, pause_ms;

	if (argc < 5)
		return 2;
	if (argc > 5)
		prctl(PR_SET_NAME, argv[5]);

	fd = fds[1].fd = raw_open(strtoul(argv[1], NULL, 10));
	request = raw_request(raw_model_long(fd, strtoul(argv[2], NULL, 10)));
	request.priority = strtoul(argv[3], NULL, 10);
	pause_ms = strtol(argv[4], NULL, 10);
	for (int i = 0; i < DEPTH; i++)
		if (!raw_submit(fd, request))
			return 1;

	puts("ready");
	fflush(stdout);
	while (!poll(fds, 1, pause_ms) && poll(fds, 2, -1) > 0 && !fds[0].revents)
		if (raw_wait(fd, 0, NULL) || !raw_submit(fd, request))
			return 1;
	return raw_cancel(fd, 0) < 0;
}
