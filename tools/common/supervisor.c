// SPDX-License-Identifier: MIT
#include <poll.h>
#include <spawn.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <npu/runtime.h>

#include "cli.h"
#include "supervisor.h"

int supervisor_watch(struct supervisor *supervisor, pid_t pid)
{
	supervisor->pid_fd = (int)syscall(SYS_pidfd_open, pid, 0);
	return supervisor->pid_fd < 0 ? cli_error("there is no process %d", pid) : EXIT_SUCCESS;
}

int supervisor_take_signals(struct supervisor *supervisor)
{
	struct sigaction hangup;
	sigset_t set;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGCHLD);
	/* Under nohup, a hang-up must stay ignored. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	supervisor->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (supervisor->signal_fd < 0)
		return cli_error("cannot catch signals: %m");
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, &supervisor->old_mask);
	return EXIT_SUCCESS;
}

int supervisor_run(struct supervisor *supervisor, char **command, bool keep_stdout)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t child;
	int err = 0;

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &supervisor->old_mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	if (keep_stdout)
		err = posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	if (!err)
		err = posix_spawnp(&child, command[0], &actions, &attributes, command, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (err)
		return cli_error("cannot run %s: %s", command[0], strerror(err));

	supervisor->name = command[0];
	supervisor->child = child;
	return EXIT_SUCCESS;
}

static void reap_children(struct supervisor *supervisor)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid != supervisor->child)
			continue;
		supervisor->child = 0;
		supervisor->status = status;
		supervisor->done = true;
	}
}

static void handle_signals(struct supervisor *supervisor)
{
	struct signalfd_siginfo info;

	while (read(supervisor->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD) {
			reap_children(supervisor);
		} else if (!supervisor->child || supervisor->signalled) {
			supervisor->done = true;
		} else {
			supervisor->signalled = true;
			/* A signal from the terminal has reached the command already. */
			if (info.ssi_code != SI_KERNEL)
				kill(supervisor->child, (int)info.ssi_signo);
		}
	}
}

void supervisor_wait(struct supervisor *supervisor, int fd, uint64_t deadline_ns)
{
	uint64_t now = npu_now_ns(), left = deadline_ns - MIN(deadline_ns, now);
	struct timespec timeout = { (time_t)(left / 1000000000), (long)(left % 1000000000) };
	struct pollfd fds[] = {
		{ supervisor->signal_fd, POLLIN },
		{ supervisor->pid_fd, POLLIN },
		{ fd, POLLIN },
	};

	if (ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL) <= 0)
		return;
	if (fds[0].revents)
		handle_signals(supervisor);
	if (fds[1].revents) {
		close(supervisor->pid_fd);
		supervisor->pid_fd = -1;
		supervisor->done = true;
	}
}

int supervisor_finish(struct supervisor *supervisor, uint64_t deadline_ns)
{
	int status;

	while (supervisor->child && !supervisor->done && npu_now_ns() < deadline_ns)
		supervisor_wait(supervisor, -1, deadline_ns);
	if (supervisor->child) {
		supervisor->signalled = true;
		kill(supervisor->child, SIGTERM);
		for (supervisor->done = false; !supervisor->done;)
			supervisor_wait(supervisor, -1, UINT64_MAX);
	}

	status = supervisor->status;
	if (!status || supervisor->signalled)
		return EXIT_SUCCESS;
	if (WIFSIGNALED(status))
		return cli_error("%s was killed: %s", supervisor->name,
				 strsignal(WTERMSIG(status)));
	return cli_error("%s exited with status %d", supervisor->name, WEXITSTATUS(status));
}
