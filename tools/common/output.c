// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "cli.h"
#include "output.h"

static struct npu_output *volatile open_target;

static void discard(void)
{
	if (open_target)
		npu_output_discard(open_target);
}

static void discard_and_die(int number)
{
	discard();
	raise(number);
}

/* Signals that the command has taken or that its caller has ignored are left alone. */
static void discard_at_death(void)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGPIPE, SIGTERM };
	struct sigaction ours = { .sa_handler = discard_and_die, .sa_flags = (int)SA_RESETHAND },
			 old;

	atexit(discard);
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		if (!sigaction(fatal[i], NULL, &old) && old.sa_handler == SIG_DFL)
			sigaction(fatal[i], &ours, NULL);
	}
}

int output_open(struct output *output, const char *path, unsigned int flags)
{
	*output = (struct output){ .file = stdout, .path = "the output" };
	if (!path || cli_is_stdout(path))
		return EXIT_SUCCESS;
	if (npu_output_open(path, flags, &output->target))
		return cli_lib_error();

	open_target = output->target;
	discard_at_death();
	output->path = path;
	output->file = fdopen(fcntl(npu_output_fd(output->target), F_DUPFD_CLOEXEC, 0), "w");
	if (output->file)
		return EXIT_SUCCESS;
	cli_error("cannot write %s: %m", path);
	return output_close(output, EXIT_FAILURE);
}

int output_commit(struct output *output)
{
	int err = fflush(output->file) || ferror(output->file) ? errno ?: EIO : 0;

	/* The failure is reported here, and not again as the command ends. */
	clearerr(output->file);
	if (err)
		return cli_error("cannot write %s: %s", output->path, strerror(err));
	return output->target && npu_output_commit(output->target) ? cli_lib_error() : EXIT_SUCCESS;
}

int output_close(struct output *output, int status)
{
	if (!status)
		status = output_commit(output);
	if (output->target && output->file)
		fclose(output->file);
	discard();
	open_target = NULL;
	npu_output_close(output->target);
	*output = (struct output){};
	return status;
}
