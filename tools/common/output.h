/* SPDX-License-Identifier: MIT */
/* A command's -o FILE: <npu/output.h> as a stream, which leaves nothing behind at exit or at a signal. */
#ifndef NPU_COMMON_OUTPUT_H
#define NPU_COMMON_OUTPUT_H

#include <stdio.h>

#include <npu/output.h>

/**
 * struct output - An output. A command has one open at a time.
 * @file: Where to print.
 * @path: Its name, for messages.
 * @target: NULL if @file is stdout.
 */
struct output {
	FILE *file;
	const char *path;
	struct npu_output *target;
};

/* Each of these gives 0, or 1 after a message. */

/* A NULL @path is stdout, as "-" is. @flags are NPU_OUTPUT_*. */
int output_open(struct output *output, const char *path, unsigned int flags);

/* Flush, and put the file in its place now, so that it can be followed as it grows. */
int output_commit(struct output *output);

/* Commit if @status is 0, and close. Otherwise an older file stays, and @status is the result. */
int output_close(struct output *output, int status);

#endif /* NPU_COMMON_OUTPUT_H */
