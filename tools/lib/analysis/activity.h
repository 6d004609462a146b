/* SPDX-License-Identifier: MIT */
/* How each device spent a recording: its engines' work, their overlap, and the gaps. */
#ifndef NPU_CAPTURE_ACTIVITY_H
#define NPU_CAPTURE_ACTIVITY_H

#include "capture_scan.h"

/* Start from all zeroes. */
struct activity {
	struct index devices;
};

void activity_add(struct activity *activity, const struct npu_capture_event *event);

/* Call it once, after the last request. In JSON it writes "devices" and "engines". */
void activity_print(struct activity *activity, enum format format, struct printer *printer);
void activity_free(struct activity *activity);

#endif /* NPU_CAPTURE_ACTIVITY_H */
