// SPDX-License-Identifier: GPL-2.0-only
/* The real profilers, started and stopped at random while the clients run. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "raw.h"
#include "stress.h"
#include "util.h"

#define NR_OBSERVERS 2
#define MAX_LIFE_MS  15000
#define MAX_REST_MS  40000 /* or their start-up would take most of the CPUs */

/* Each runs until SIGINT, and may write to the file "$0". */
static const char *const commands[] = {
	"perf stat -a -I 500 -e npu/requests/,npu/busy_cycles/,npu/dram_read_bytes/",
	"perf stat -a -e npu/requests/ -G npu-stress",
	"perf record -a -g -B -N --synth no -e npu/busy_cycles/ -o \"$0\"",
	"npu record --max-size 4M -o \"$0\"",
	"npu metrics --period 200ms",
	"npuflame",
	"npuslower 5ms",
	"npusnoop.bt",
	"npulayers.bt",
};

static struct observer {
	const char *command;
	char file[40];
	FILE *errors;
	pid_t pid;
	int signal;	 /* that was sent */
	uint64_t due_ns; /* to be started, stopped or given up on */
} observers[NR_OBSERVERS];

static unsigned int finished;

static void start(struct observer *observer)
{
	char line[256];

	observer->command = commands[pick(ARRAY_SIZE(commands))];
	observer->signal = 0;
	observer->due_ns = raw_now() + pick(MAX_LIFE_MS) * RAW_MS;
	observer->errors = tmpfile();
	if (!observer->errors)
		err(1, "tmpfile");
	snprintf(observer->file, sizeof(observer->file), "/tmp/npu-stress.%td",
		 observer - observers);
	snprintf(line, sizeof(line), "exec %s >/dev/null", observer->command);

	observer->pid = stress_fork();
	if (observer->pid)
		return;
	/* Among 32 busy clients it would hardly have started by its end. */
	if (nice(-8) == -1 || dup2(fileno(observer->errors), STDERR_FILENO) < 0)
		err(1, "cannot start an observer");
	close_range(STDERR_FILENO + 1, ~0U, 0);
	execl("/bin/sh", "sh", "-c", line, observer->file, NULL);
	err(1, "/bin/sh");
}

/* While CPUs come and go, perf and bpftrace may refuse to start. Nothing may crash. */
static bool ended_well(const struct observer *observer, int status)
{
	if (WIFSIGNALED(status))
		return WTERMSIG(status) == observer->signal;
	return board->rough || (observer->signal && !WEXITSTATUS(status));
}

static void reap(struct observer *observer, int status)
{
	char line[256];

	if (!ended_well(observer, status)) {
		stress_fail("%s ended with wait status %#x", observer->command, status);
		fseek(observer->errors, 0, SEEK_SET);
		while (fgets(line, sizeof(line), observer->errors))
			printf("# %s", line);
	}
	fclose(observer->errors);
	unlink(observer->file);
	observer->pid = 0;
	observer->due_ns = raw_now() + pick(MAX_REST_MS) * RAW_MS;
	finished++;
}

static void stop(struct observer *observer)
{
	if (observer->signal)
		stress_fail("%s does not end", observer->command);
	observer->signal = observer->signal || one_in(3) ? SIGKILL : SIGINT;
	observer->due_ns = raw_now() + STRESS_PATIENCE_NS;
	kill(observer->pid, observer->signal);
}

unsigned int observers_tend(void)
{
	unsigned int running = 0;

	for (struct observer *observer = observers; observer < observers + NR_OBSERVERS;
	     observer++) {
		int status;

		if (!observer->pid && !board->stop && raw_now() > observer->due_ns)
			start(observer);
		else if (observer->pid && waitpid(observer->pid, &status, WNOHANG) > 0)
			reap(observer, status);
		else if (observer->pid &&
			 (raw_now() > observer->due_ns || (board->stop && !observer->signal)))
			stop(observer);
		running += !!observer->pid;
	}
	return running;
}

unsigned int observers_finished(void)
{
	return finished;
}
