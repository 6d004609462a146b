/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The records of the npu tracepoints, and the filter, for BPF programs. */
#ifndef NPU_BPF_COMMON_BPF_H
#define NPU_BPF_COMMON_BPF_H

#include <vmlinux.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* vmlinux.h has the types already. */
#define _LINUX_TYPES_H
#include "common.h"
#include "npu_counters.h"

#define MAX_ANCESTORS 64

/*
 * The tracepoints' fields never move, so these need no relocation, and work with a module that
 * was built without BTF.
 */
struct request_event {
	__u64 common;
	__u64 id;
	__u64 cgroup_id;
	__u64 model_id;
	__u64 model_hash;
	__u32 pid;
	__u32 uid;
	__u32 device;
	__u32 priority;
	char comm[COMM_SIZE];
	char model[MODEL_SIZE];
};

struct switch_event {
	struct request_event request;
	__u64 time_ns;
};

struct preempt_event {
	struct request_event request;
	__u64 time_ns;
	__u64 run_start_ns;
};

struct done_event {
	struct request_event request;
	char status[STATUS_SIZE];
	__u64 submit_ns;
	__u64 queued_ns;
	__u64 start_ns;
	__u64 end_ns;
	__u64 run_start_ns;
	__u64 counters[NR_DONE_COUNTERS];
	__u64 counter_mask;
	__u64 queue_throttled_ns;
};

/* For arrays, since the verifier lets a program load from its context only at fixed offsets. */
#define COPY_FIELD(to, from) bpf_probe_read_kernel(&(to), sizeof(to), &(from))

const volatile struct filter filter;

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} filter_cgroup SEC(".maps");

static inline bool current_descends_from(__u32 pid)
{
	struct task_struct *task = bpf_get_current_task_btf();

	for (int i = 0; i < MAX_ANCESTORS; i++) {
		__u32 parent;

		task = task->real_parent;
		parent = task->tgid;
		if (parent == pid || !parent)
			return parent;
	}
	return false;
}

/* Only npu_request_submit fires in the submitter's context. */
static inline bool current_passes_filter(void)
{
	return (!filter.pid || bpf_get_current_pid_tgid() >> 32 == filter.pid) &&
	       (!filter.by_cgroup || bpf_current_task_under_cgroup(&filter_cgroup, 0) == 1) &&
	       (!filter.ancestor || current_descends_from(filter.ancestor));
}

#endif /* NPU_BPF_COMMON_BPF_H */
