/* SPDX-License-Identifier: MIT */
/* Progress on stderr, for work that turns out to be long. */
#ifndef NPU_PROGRESS_H
#define NPU_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/* Start from all zeroes. */
struct progress {
	uint64_t next_ns;
	bool on_screen;
};

/* Say how far the work is: in place on a terminal, elsewhere in a line now and then. */
void progress_update(struct progress *progress, const char *fmt, ...)
	__attribute__((format(printf, 2, 3)));
void progress_clear(struct progress *progress);

#endif /* NPU_PROGRESS_H */
