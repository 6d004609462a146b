// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: while_hung COMMAND [ARG]...
 *
 * Runs COMMAND while accel0 hangs. This process then has three clients: one with a request that
 * stands before task 5 of 20, one that has a request queued and has made 12 KiB of buffers and
 * freed 4, and an idle one that has had two requests. Exits as COMMAND does, at the end of the hang.
 */
#include <err.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "raw.h"

int main(int argc, char **argv)
{
	int running = raw_open(0), queued = raw_open(0), idle = raw_open(0), status;
	struct raw_buffer kept, freed;

	if (argc < 2)
		errx(2, "usage: while_hung COMMAND [ARG]...");

	if (raw_run(idle, raw_request(raw_model_empty(idle)), NULL) ||
	    raw_run(idle, raw_request(raw_model_long(idle, 1)), NULL) ||
	    raw_buffer_create(queued, 8192, &kept) || raw_buffer_create(queued, 4096, &freed) ||
	    raw_buffer_destroy(queued, &freed) ||
	    !raw_hold(running, raw_request(raw_model_long(running, 20 * RAW_TASK_US)), 5) ||
	    !RAW_EVENTUALLY(raw_fdinfo(running, "drm-cycles-npu") == 4 * RAW_TASK_US * 1000) ||
	    !raw_submit(queued, raw_request(raw_model_empty(queued))))
		errx(1, "cannot set up the clients");

	if (!fork()) {
		execvp(argv[1], argv + 1);
		err(127, "%s", argv[1]);
	}
	wait(&status);
	raw_release(running);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
