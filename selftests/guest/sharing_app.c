// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: sharing_app MICROSECONDS
 *
 * One client in four descriptors and two processes, with one buffer of 8 MiB. It prints "ready", and
 * for each line of input runs a request of that length and prints its busy_ns. After the line
 * "hang", the request hangs the device.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "raw.h"

int main(int argc, char **argv)
{
	struct drm_npu_result result;
	struct raw_buffer buffer;
	int fd = raw_open(0);
	char line[16];
	uint64_t model;
	pid_t child;

	if (argc != 2 || fd < 0 || dup(fd) < 0 || raw_buffer_create(fd, 8 << 20, &buffer))
		errx(1, "cannot set up");
	model = raw_model_long(fd, strtoul(argv[1], NULL, 10));
	child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
		_exit(0);
	}

	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		if ((!strcmp(line, "hang\n") && raw_hook(fd, NPU_HOOK_HANG, 2)) ||
		    raw_run(fd, raw_request(model), &result) < 0)
			break;
		printf("%llu\n", RAW_COUNTER(result, BUSY_NS));
	}
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return !feof(stdin);
}
