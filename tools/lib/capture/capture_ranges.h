/* SPDX-License-Identifier: MIT */
/* The writer's view of annotations: it pairs beginnings with ends, and numbers with names. */
#ifndef NPU_CAPTURE_RANGES_H
#define NPU_CAPTURE_RANGES_H

#include "capture_encoder.h"

struct ranges;

struct ranges *npu_ranges_create(struct encoder *encoder);
void npu_ranges_free(struct ranges *ranges);
void npu_ranges_add(struct ranges *ranges, const struct drm_npu_annotation_record *record);

/* Where in its application a request was submitted. Each is 0 for none. */
struct range_context {
	uint32_t path; /* the number of its definition, which has been made */
	uint64_t range;
	uint64_t step;
};

struct range_context npu_ranges_of_request(struct ranges *ranges,
					   const struct drm_npu_request_record *request);

/* Write all that is open as unfinished, and forget it. */
void npu_ranges_finish(struct ranges *ranges);

#endif /* NPU_CAPTURE_RANGES_H */
