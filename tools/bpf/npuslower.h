/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef NPUSLOWER_H
#define NPUSLOWER_H

#include "common.h"

enum slower_event_type {
	EVENT_RUN_BEGIN,
	EVENT_RUN_END,
	EVENT_SLOW, /* a struct slow_event */
};

/* A request took the device or left it, or the start of a struct slow_event. */
struct run_event {
	__u64 id;
	__u64 time_ns;
	__u64 begin_ns; /* of the run that ends; else 0 */
	__u32 type;
	__u32 device;
	__u32 pid;
	char comm[COMM_SIZE];
};

struct slow_event {
	struct run_event end;
	__u64 cgroup_id;
	__u64 model_id;
	__u64 counter_mask;
	__u64 submit_ns;
	__u64 queued_ns;
	__u64 start_ns;
	__u64 queue_ns;
	__u64 busy_ns;
	__u64 throttled_ns;
	__u64 queue_throttled_ns;
	__u64 preemptions;
	__u32 priority;
	char status[STATUS_SIZE];
	char model[MODEL_SIZE];
};

struct slower_drops {
	__u64 requests; /* too many were in flight */
	__u64 slow;	/* slow requests that found the ring full */
	__u64 runs;	/* beginnings and ends of runs that found it full */
};

#endif /* NPUSLOWER_H */
