/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What both halves of every tool share. Include it after the kernel's fixed-size types. */
#ifndef NPU_BPF_COMMON_H
#define NPU_BPF_COMMON_H

/* The sizes of the tracepoints' text fields. */
#define COMM_SIZE   16
#define MODEL_SIZE  64
#define STATUS_SIZE 16

/* The counters that npu_request_done has side by side, by their numbers. */
#define NR_DONE_COUNTERS 18

/* Requests that a tool can follow at one time. */
#define MAX_IN_FLIGHT 16384

/**
 * struct filter - Whose requests to follow. All zeroes is everybody's.
 * @pid: This process.
 * @ancestor: The descendants of this process.
 * @by_cgroup: Those in or below the cgroup that the map "filter_cgroup" holds.
 */
struct filter {
	__u32 pid;
	__u32 ancestor;
	__u32 by_cgroup;
};

#endif /* NPU_BPF_COMMON_H */
