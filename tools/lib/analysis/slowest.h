/* SPDX-License-Identifier: MIT */
/* The requests of a capture that took longest, and who held the device while they waited. */
#ifndef NPU_ANALYSIS_SLOWEST_H
#define NPU_ANALYSIS_SLOWEST_H

#include "activity.h"

/* Fill in the first and leave the rest zero. */
struct slowest {
	size_t limit;
	size_t count;
	struct slow_request *requests[NPU_MAX_SLOWEST]; /* slowest first */
};

/* The first pass: each chosen request. */
int npu_slowest_add(struct slowest *slowest, const struct npu_scan *scan);

/* The second pass: every request, since one that is not chosen can still be in the way. */
int npu_slowest_blame(struct slowest *slowest, const struct npu_scan *scan);

/* @activity has been finished. */
void npu_slowest_finish(struct slowest *slowest, const struct activity *activity);
const struct npu_slow_request *npu_slowest_at(const struct slowest *slowest, size_t place);

/* This leaves @slowest as it started. */
void npu_slowest_free(struct slowest *slowest);

#endif /* NPU_ANALYSIS_SLOWEST_H */
