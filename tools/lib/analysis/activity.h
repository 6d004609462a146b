/* SPDX-License-Identifier: MIT */
/* How each device spent a recording: on the chosen requests, on others' work, or idle. */
#ifndef NPU_ANALYSIS_ACTIVITY_H
#define NPU_ANALYSIS_ACTIVITY_H

#include "others.h"
#include "scan.h"

/* Start from all zeroes. */
struct activity {
	struct index devices;
};

/* The first pass: every event. It ends with npu_activity_settle(). */
int npu_activity_add(struct activity *activity, const struct npu_scan *scan);
int npu_activity_settle(struct activity *activity, const struct npu_scan *scan, uint32_t nr_loads);

/* The second pass: every request, chosen or not. It ends with npu_activity_finish(). */
int npu_activity_add_again(struct activity *activity, const struct npu_scan *scan);
void npu_activity_finish(struct activity *activity);

/* @device has run a chosen request. */
const struct npu_activity *npu_activity_of(const struct activity *activity,
					   const struct npu_scan_device *device);
const struct others *npu_activity_others(const struct activity *activity,
					 const struct npu_scan_device *device);
void npu_activity_free(struct activity *activity);

#endif /* NPU_ANALYSIS_ACTIVITY_H */
