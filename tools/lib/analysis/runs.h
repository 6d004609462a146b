/* SPDX-License-Identifier: MIT */
/* When a request held its device. */
#ifndef NPU_ANALYSIS_RUNS_H
#define NPU_ANALYSIS_RUNS_H

#include "intervals.h"

/* Start from all zeroes. */
struct runs {
	struct intervals list;
	uint64_t length_ns; /* of all of @list */
	uint64_t busy_ns;   /* less than @length_ns if the request shared the device */
	bool estimated;

	struct intervals vacant; /* room to work in */
};

/* Find the runs of @record. @history has those of its device's earlier requests, and gains these. */
int npu_runs_find(struct runs *runs, const struct drm_npu_request_record *record,
		  struct intervals *history);

/* The part of the request's busy_ns between two times. Adjacent parts add up exactly. */
uint64_t npu_runs_busy_ns(const struct runs *runs, uint64_t start_ns, uint64_t end_ns);
void npu_runs_free(struct runs *runs);

#endif /* NPU_ANALYSIS_RUNS_H */
