/* SPDX-License-Identifier: MIT */
/* The work on a device that a capture has no requests for, from the device's totals. */
#ifndef NPU_ANALYSIS_OTHERS_H
#define NPU_ANALYSIS_OTHERS_H

#include <npu/capture.h>

#include "runs.h"

/* The time between two readings of the totals. */
struct period {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t busy_ns;	      /* by the totals */
	uint64_t recorded_ns;	      /* by the recorded requests */
	uint64_t recorded_in_span_ns; /* the part of that within the span of interest */
	uint64_t unrecorded_ns;	      /* once it has been worked out */
};

/* Start from all zeroes, and free @periods. */
struct others {
	struct period *periods;
	size_t nr_periods;
};

/* The first pass: each of the device's NPU_CAPTURE_TOTALS. */
int npu_others_add_totals(struct others *others, const struct npu_capture_event *event);

/* The second pass: each recorded request of the device. */
void npu_others_add_request(struct others *others, const struct runs *runs,
			    const struct drm_npu_run *span);

/* Work out each period's unrecorded time, and give the part of it within @span. */
uint64_t npu_others_finish(struct others *others, const struct drm_npu_run *span);

/* The unrecorded time of all the periods that an interval touches. */
uint64_t npu_others_around(const struct others *others, uint64_t start_ns, uint64_t end_ns);

#endif /* NPU_ANALYSIS_OTHERS_H */
