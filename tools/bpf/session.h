/* SPDX-License-Identifier: MIT */
/* What the tools do alike: options, loading, and tracing until told to stop. Errors exit. */
#ifndef NPU_BPF_SESSION_H
#define NPU_BPF_SESSION_H

#include <argp.h>
#include <bpf/libbpf.h>
#include <stdint.h>
#include <stdio.h>

#include "common.h"

/**
 * struct session - One run of a tool. Start from all zeroes.
 * @pid: --pid.
 * @cgroup: --cgroup.
 * @duration_ns: --duration; 0 for no limit.
 * @command: What follows "--", or NULL.
 * @output: --output.
 * @out: Where the results go.
 * @skeleton: The BPF programs, once loaded.
 * @child: The command while it runs.
 * @signals: Gives the signals that end the session.
 * @watched: Readable once @pid has exited; else -1.
 * @write_error: Why @out failed, or 0.
 * @failed: The command failed.
 */
struct session {
	pid_t pid;
	const char *cgroup;
	uint64_t duration_ns;
	char **command;
	const char *output;
	FILE *out;
	struct bpf_object_skeleton *skeleton;
	pid_t child;
	int signals;
	int watched;
	int write_error;
	bool failed;
};

/* The common options, for a child parser whose input is the session. It takes [SECONDS] [-- CMD]. */
extern const struct argp session_argp;

void session_parse(const struct argp *argp, int argc, char **argv, void *input);

/* For parsers. A time is a number, in @unit_ns unless ns, us, ms or s follows it. */
uint64_t session_parse_time(struct argp_state *state, const char *text, uint64_t unit_ns);
uint32_t session_parse_number(struct argp_state *state, const char *text, uint32_t max);

/* Load and attach the programs. @filter is theirs, and they have a ring buffer called "events". */
void session_start(struct session *session, struct bpf_object_skeleton *skeleton,
		   struct filter *filter);

/*
 * Run the command, if any, and pass events to @handler until the end. Then detach. Returns how many
 * tracepoints the programs missed: the kernel skips one that interrupts another BPF program.
 */
uint64_t session_trace(struct session *session, ring_buffer_sample_fn handler, void *context);

/* Flush the results, and return the exit status. */
int session_finish(struct session *session);

/* Exit if an allocation failed. */
__attribute__((returns_nonnull)) void *must(void *pointer);

/* Keep text harmless to a terminal: controls, bad UTF-8 and any of @also become '?'. */
char *text_clean(char *text, const char *also);

#endif /* NPU_BPF_SESSION_H */
