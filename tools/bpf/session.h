/* SPDX-License-Identifier: MIT */
/* What the tools do alike: options, loading, and tracing until told to stop. Errors exit. */
#ifndef NPU_BPF_SESSION_H
#define NPU_BPF_SESSION_H

#include <argp.h>
#include <bpf/libbpf.h>
#include <stdint.h>
#include <stdio.h>

#include "cli.h"
#include "common.h"
#include "output.h"
#include "supervisor.h"

/**
 * struct session - One run of a tool. Start from all zeroes.
 * @pid: --pid.
 * @cgroup: --cgroup.
 * @duration_ns: --duration; 0 for no limit.
 * @command: What follows "--", or NULL.
 * @output_path: --output.
 * @streams: The tool prints as it goes, so its file takes its place as tracing begins.
 * @output: Where the results go.
 * @skeleton: The BPF programs, once loaded.
 * @ring: Their events, while tracing.
 * @supervisor: Says when to end.
 * @status: EXIT_FAILURE once a write has failed.
 */
struct session {
	pid_t pid;
	const char *cgroup;
	uint64_t duration_ns;
	char **command;
	const char *output_path;
	bool streams;
	struct output output;
	struct bpf_object_skeleton *skeleton;
	struct ring_buffer *ring;
	struct supervisor supervisor;
	int status;
};

/* The common options, for a child parser whose input is the session. It takes [SECONDS] [-- CMD]. */
extern const struct argp session_argp;

void session_parse(const struct argp *argp, int argc, char **argv, void *input);

/* @filter is the programs', and they have a ring buffer called "events". */
void session_load(struct session *session, struct bpf_object_skeleton *skeleton,
		  struct filter *filter);

/* Attach the programs, whose events will go to @handler, and start the command, if any. */
void session_begin(struct session *session, ring_buffer_sample_fn handler, void *context);

/*
 * Pass on events until it is time to end. @read, unless NULL, gets a turn whenever @fd is readable,
 * and says whether it wants another.
 */
void session_follow(struct session *session, int fd, bool (*read)(void *context), void *context);

/*
 * Detach, and pass on the last events. Returns how many tracepoints the programs missed: the kernel
 * skips one that interrupts another BPF program.
 */
uint64_t session_detach(struct session *session);

/* Put the results in their place, end the command, and return the exit status. */
int session_finish(struct session *session);

#endif /* NPU_BPF_SESSION_H */
