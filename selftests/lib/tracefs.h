/* SPDX-License-Identifier: GPL-2.0-only */
/* The npu tracepoints as text, in a tracefs instance of the caller's own. Needs root. */
#ifndef SELFTESTS_TRACEFS_H
#define SELFTESTS_TRACEFS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "npu_counters.h"

#define TRACEFS_DIR "/sys/kernel/tracing"

/* What tracefs_number() gives for a field that is not there. */
#define TRACEFS_NO_FIELD (UINT64_MAX - 1)

struct tracefs {
	char folder[64];
	FILE *pipe;
	char line[1024];
	uint64_t gaps; /* times that the buffer overflowed */
};

/* @events is as for set_event: "npu_request_done npu_fault" or "npu:*". 0 or a negative errno. */
int tracefs_open(struct tracefs *trace, const char *events);
void tracefs_close(struct tracefs *trace);

/* The next line, or NULL if there is none now. A CPU's buffer holds a few thousand. */
const char *tracefs_next(struct tracefs *trace);

bool tracefs_is(const char *line, const char *event);
/* Whether the line has "KEY=VALUE", as a whole word. */
__attribute__((format(printf, 2, 3))) bool tracefs_has(const char *line, const char *format, ...);
uint64_t tracefs_number(const char *line, const char *key);
/* The thread in whose context the event fired. */
int tracefs_thread(const char *line);

/* Add the counters that a line has to @sum. */
void tracefs_add(const char *line, struct npu_counters *sum);
/* Read all there is, and add the npu_request_done events of process @pid, or of all for 0. */
void tracefs_sum_done(struct tracefs *trace, uint32_t pid, struct npu_counters *sum);

#endif /* SELFTESTS_TRACEFS_H */
