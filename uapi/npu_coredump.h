/* SPDX-License-Identifier: MIT */
/*
 * The devcoredump that the driver leaves in /sys/class/devcoredump/devcdN/data
 * when it resets a device. It is one struct drm_npu_coredump, in the byte order
 * of the machine. A new minor version only adds fields at the end.
 */
#ifndef NPU_COREDUMP_H
#define NPU_COREDUMP_H

#include "npu_accel.h"
#include "npu_isa.h"

#define DRM_NPU_COREDUMP_MAGIC		"NPUCORE"	/* 8 bytes, with its NUL */
#define DRM_NPU_COREDUMP_MAJOR		1
#define DRM_NPU_COREDUMP_MINOR		0

#define DRM_NPU_COREDUMP_RINGS		4
#define DRM_NPU_COREDUMP_TASKS		8

/* Why the device was reset. Each entry is X(name, NAME, description). */
#define DRM_NPU_RESET_CAUSES(X)								\
	X(hang, HANG, "the device made no progress")					\
	X(fatal, FATAL, "the device reported a fatal error")				\
	X(tag, TAG, "a completion named a request that was not running")		\
	X(status, STATUS, "a completion had an invalid status")				\
	X(counters, COUNTERS, "a completion had impossible counters")			\
	X(times, TIMES, "a completion had impossible times")				\
	X(ring, RING, "a ring had an impossible position")

#define DRM_NPU_RESET_ENUMERATOR(name, NAME, description) DRM_NPU_RESET_##NAME,

enum drm_npu_reset_cause {
	DRM_NPU_RESET_NONE,
	DRM_NPU_RESET_CAUSES(DRM_NPU_RESET_ENUMERATOR)
	DRM_NPU_NR_RESET_CAUSES
};

/**
 * struct drm_npu_coredump_ring - A ring's registers.
 * @head: Entries consumed.
 * @tail: Entries produced.
 * @halted: 1 if a preemption had halted it.
 * @pad: Zero.
 */
struct drm_npu_coredump_ring {
	__u32 head;
	__u32 tail;
	__u32 halted;
	__u32 pad;
};

/**
 * struct drm_npu_coredump_request - The request that the reset failed.
 * @id: Its ID; 0, like all the rest, if there was none.
 * @client_id: Its drm-client-id.
 * @model_id: Its model.
 * @model_hash: Its program.
 * @queued_ns: When it was accepted.
 * @start_ns: When it first ran.
 * @pid: The process that opened its client, in the initial namespace.
 * @priority: &enum drm_npu_priority.
 * @status: &enum drm_npu_status.
 * @program_tasks: Length of its program.
 * @comm: The command name of @pid, ending in a NUL.
 * @model: Its model's name, ending in a NUL.
 * @counters: The progress that it had reported.
 * @first_task: Index of @tasks[0], which is the number of tasks reported finished.
 * @nr_tasks: How many of @tasks are filled in.
 * @tasks: The program from there on.
 */
struct drm_npu_coredump_request {
	__u64 id;
	__u64 client_id;
	__u64 model_id;
	__u64 model_hash;
	__u64 queued_ns;
	__u64 start_ns;
	__u32 pid;
	__u32 priority;
	__u32 status;
	__u32 program_tasks;
	char comm[16];
	char model[DRM_NPU_NAME_SIZE];
	struct npu_counters counters;
	__u32 first_task;
	__u32 nr_tasks;
	struct npu_task tasks[DRM_NPU_COREDUMP_TASKS];
};

/**
 * struct drm_npu_coredump - The state of a device just before a reset.
 * @magic: DRM_NPU_COREDUMP_MAGIC.
 * @major: DRM_NPU_COREDUMP_MAJOR.
 * @minor: DRM_NPU_COREDUMP_MINOR.
 * @size: Bytes in the dump.
 * @time_ns: When it was taken, on CLOCK_MONOTONIC.
 * @realtime_ns: The same on CLOCK_REALTIME.
 * @resets: Resets since the device was bound, with this one.
 * @cause: &enum drm_npu_reset_cause.
 * @index: N of /dev/accel/accelN.
 * @hw_version: Major << 16 | minor.
 * @isa_version: The device's instruction set.
 * @hw_status: The status register: bit 0 is fatal and bit 1 running.
 * @nr_active: Requests of all clients that had not yet retired.
 * @target: The device's properties.
 * @rings: The low, normal, high and completion rings.
 * @request: The guilty request.
 */
struct drm_npu_coredump {
	char magic[8];
	__u16 major;
	__u16 minor;
	__u32 size;
	__u64 time_ns;
	__u64 realtime_ns;
	__u64 resets;
	__u32 cause;
	__u32 index;
	__u32 hw_version;
	__u32 isa_version;
	__u32 hw_status;
	__u32 nr_active;
	struct npu_target target;
	struct drm_npu_coredump_ring rings[DRM_NPU_COREDUMP_RINGS];
	struct drm_npu_coredump_request request;
};

#endif /* NPU_COREDUMP_H */
