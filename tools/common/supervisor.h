/* SPDX-License-Identifier: MIT */
/*
 * Decides when a recording or a trace ends: with a command that it runs, with a process that it
 * watches, or at SIGINT, SIGTERM or SIGHUP. The first such signal is the command's, so that its last
 * requests are seen too.
 */
#ifndef NPU_SUPERVISOR_H
#define NPU_SUPERVISOR_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/**
 * struct supervisor - Starts as SUPERVISOR_INIT. Only @done is the caller's to read.
 * @done: It is time to end.
 * @name: The command's name, once it has been started.
 * @child: The command's PID while it runs, else 0.
 * @status: How the command ended, as waitpid() gives it.
 * @signalled: The command was signalled by us or by the terminal, so its death is no failure.
 * @signal_fd: Gives the signals that we took.
 * @pid_fd: Readable once the watched process has exited; -1 if there is none.
 * @old_mask: The signal mask that we started with, and that the command gets.
 */
struct supervisor {
	bool done;
	const char *name;
	pid_t child;
	int status;
	bool signalled;
	int signal_fd;
	int pid_fd;
	sigset_t old_mask;
};

#define SUPERVISOR_INIT { .signal_fd = -1, .pid_fd = -1 }

/* Those that give a status give 0, or 1 after a message. */

/* End when the process @pid does. */
int supervisor_watch(struct supervisor *supervisor, pid_t pid);

/* Call this before the rest below. From now on a full disk or a closed pipe only fails a write. */
int supervisor_take_signals(struct supervisor *supervisor);

/*
 * Start @command. Its orphans come to us, and so remain our descendants. With @keep_stdout, which
 * is for when our own data goes there, it prints to stderr instead.
 */
int supervisor_run(struct supervisor *supervisor, char **command, bool keep_stdout);

/* Sleep until @fd is readable, npu_now_ns() reaches @deadline_ns, or @done may have changed. */
void supervisor_wait(struct supervisor *supervisor, int fd, uint64_t deadline_ns);

/* Let the command run until @done or @deadline_ns, then end it with SIGTERM. Fails if it did. */
int supervisor_finish(struct supervisor *supervisor, uint64_t deadline_ns);

#endif /* NPU_SUPERVISOR_H */
