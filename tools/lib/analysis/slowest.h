/* SPDX-License-Identifier: MIT */
/* The requests of a capture that took longest, and who held the device while they waited. */
#ifndef NPU_CAPTURE_SLOWEST_H
#define NPU_CAPTURE_SLOWEST_H

#include "capture_scan.h"

#define MAX_SLOWEST 1000

/* Fill in the first and leave the rest zero. */
struct slowest {
	size_t limit;
	struct slow_request **requests; /* slowest first */
	size_t count;
};

/* The first pass: each selected request. */
void slowest_add(struct slowest *slowest, const struct npu_capture_event *event);

/* The second pass: every request, since one that is not selected can still be in the way. */
void slowest_blame(struct slowest *slowest, const struct npu_capture_event *event);

/* In JSON it writes the key "slowest". */
void slowest_print(struct slowest *slowest, const struct scan *scan, enum format format,
		   struct printer *printer);
void slowest_free(struct slowest *slowest);

#endif /* NPU_CAPTURE_SLOWEST_H */
