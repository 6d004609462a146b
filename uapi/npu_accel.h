/* SPDX-License-Identifier: MIT */
#ifndef NPU_ACCEL_H
#define NPU_ACCEL_H

/* Some distributions, such as Debian 12, have this header only in libdrm's package. */
#ifdef __KERNEL__
#include <drm/drm.h>
#elif __has_include("libdrm/drm.h") && !__has_include("drm/drm.h")
#include <libdrm/drm.h>
#else
#include <drm/drm.h>
#endif

#include "npu_counters.h"

#if defined(__cplusplus)
extern "C" {
#endif

/**
 * DOC: Extension rules
 *
 * - Structures grow only at the end, and zero in a new field means the old
 *   behaviour. The kernel zero-extends a shorter structure. An argument or array
 *   element longer than the kernel knows must end in zeroes, or the call gets E2BIG.
 * - Unknown flags and non-zero padding get EINVAL.
 * - Every field has a fixed size and its natural alignment, and pointers are
 *   __u64, so 32-bit and 64-bit processes share one layout.
 * - Times are CLOCK_MONOTONIC nanoseconds and deadlines are absolute, so an
 *   interrupted call can be repeated unchanged.
 * - Numbers of ioctls, flags and enumerators never change.
 */

enum drm_npu_ioctl_id {
	DRM_NPU_QUERY,
	DRM_NPU_BO_CREATE,
	DRM_NPU_BO_MMAP_OFFSET,
	DRM_NPU_MODEL_CREATE,
	DRM_NPU_MODEL_DESTROY,
	DRM_NPU_SUBMIT,
	DRM_NPU_WAIT,
	DRM_NPU_CANCEL,
	DRM_NPU_RESERVE,
	/* The arguments of these are in npu_log.h. */
	DRM_NPU_LOG_LOOKUP,
	DRM_NPU_LOG_OPEN,
	DRM_NPU_ANNOTATE_OPEN,
	DRM_NPU_SOURCES,
	/* The arguments of these are in npu_tenant.h. */
	DRM_NPU_ACCOUNTS,
	DRM_NPU_LIMITS,
	DRM_NPU_LIMIT_SET,
};

#define DRM_IOCTL_NPU(id, type) DRM_IOWR(DRM_COMMAND_BASE + DRM_NPU_##id, struct drm_npu_##type)

#define DRM_IOCTL_NPU_QUERY		DRM_IOCTL_NPU(QUERY, query)
#define DRM_IOCTL_NPU_BO_CREATE		DRM_IOCTL_NPU(BO_CREATE, bo_create)
#define DRM_IOCTL_NPU_BO_MMAP_OFFSET	DRM_IOCTL_NPU(BO_MMAP_OFFSET, bo_mmap_offset)
#define DRM_IOCTL_NPU_MODEL_CREATE	DRM_IOCTL_NPU(MODEL_CREATE, model_create)
#define DRM_IOCTL_NPU_MODEL_DESTROY	DRM_IOCTL_NPU(MODEL_DESTROY, model_destroy)
#define DRM_IOCTL_NPU_SUBMIT		DRM_IOCTL_NPU(SUBMIT, submit)
#define DRM_IOCTL_NPU_WAIT		DRM_IOCTL_NPU(WAIT, wait)
#define DRM_IOCTL_NPU_CANCEL		DRM_IOCTL_NPU(CANCEL, cancel)
#define DRM_IOCTL_NPU_RESERVE		DRM_IOCTL_NPU(RESERVE, reserve)
/* Not of DRM's type, so that every other file refuses it. */
#define NPU_CLIENT_IOCTL_CALL		_IOW('N', 0xe4, struct drm_npu_call)

/* Limits. A size past one gets E2BIG, a count of live objects ENOSPC. */
#define DRM_NPU_MAX_BO_SIZE		(1ULL << 31)
#define DRM_NPU_MAX_TASKS		(1U << 20)	/* in a program */
#define DRM_NPU_MAX_LAYERS		(1U << 16)	/* in a model */
#define DRM_NPU_MAX_MAP_ENTRIES		(1U << 22)	/* in a model */
#define DRM_NPU_MAX_TASK_LAYERS		64		/* map entries of one task */
#define DRM_NPU_MAX_STRINGS_SIZE	(1U << 24)	/* of a model */
#define DRM_NPU_MAX_MODELS		1024		/* of a client */
#define DRM_NPU_MAX_IN_FLIGHT		1024		/* of a client; past it, EBUSY */
#define DRM_NPU_MAX_UNCOLLECTED		4096		/* of a client; the oldest go */
#define DRM_NPU_MAX_BATCH		256		/* requests or results in one call */
#define DRM_NPU_MAX_SYNCS		64		/* of a request */
#define DRM_NPU_MAX_RESERVED		1024		/* unused request IDs of a client */
#define DRM_NPU_MAX_STRIDE		4096		/* of an array */
#define DRM_NPU_NAME_SIZE		64		/* of a model, with its NUL */
#define DRM_NPU_LABEL_SIZE		64		/* of a layer, with its NUL */

/**
 * struct drm_npu_array - An array in the caller's memory.
 * @pointer: Its address.
 * @count: Number of elements.
 * @stride: Bytes from one element to the next: the caller's sizeof().
 */
struct drm_npu_array {
	__u64 pointer;
	__u32 count;
	__u32 stride;
};

enum drm_npu_priority {
	DRM_NPU_PRIORITY_LOW,
	DRM_NPU_PRIORITY_NORMAL,
	DRM_NPU_PRIORITY_HIGH,		/* needs CAP_SYS_NICE */
	DRM_NPU_NR_PRIORITIES
};

enum drm_npu_query_type {
	DRM_NPU_QUERY_INFO,		/* one struct drm_npu_info */
	DRM_NPU_QUERY_TOTALS,		/* one struct drm_npu_totals */
	DRM_NPU_QUERY_CLIENTS,		/* a struct drm_npu_client each */
};

/**
 * struct drm_npu_query - Ask about the device. Never wakes it.
 * @type: Input: &enum drm_npu_query_type.
 * @count: Output: how many elements there are; may be more than fitted.
 * @data: Input: where to put them, each cut or zero-padded to the stride.
 */
struct drm_npu_query {
	__u32 type;
	__u32 count;
	struct drm_npu_array data;
};

enum drm_npu_state {
	DRM_NPU_STATE_IDLE,
	DRM_NPU_STATE_BUSY,
	DRM_NPU_STATE_SUSPENDED,
	DRM_NPU_STATE_RESETTING,
	DRM_NPU_STATE_FAILED,
};

/**
 * struct drm_npu_info - What the device is.
 * @state: &enum drm_npu_state.
 * @index: N of /dev/accel/accelN.
 * @hw_version: Major << 16 | minor.
 * @isa_version: The instruction set that it runs.
 * @target: Array, clock, SRAM and bandwidth.
 * @ops_per_second: Peak rate; a multiply-accumulate is two operations.
 * @client_id: The caller's drm-client-id.
 * @nr_clients: Open files.
 * @nr_active: Requests of all clients that have not yet retired.
 */
struct drm_npu_info {
	__u32 state;
	__u32 index;
	__u32 hw_version;
	__u32 isa_version;
	struct npu_target target;
	__u64 ops_per_second;
	__u64 client_id;
	__u32 nr_clients;
	__u32 nr_active;
};

/**
 * struct drm_npu_totals - The device's counters since it was bound, live.
 * @time_ns: When they were read.
 * @resets: Recoveries from a hang.
 * @counters: Totals, with the running request's progress. They never go back.
 */
struct drm_npu_totals {
	__u64 time_ns;
	__u64 resets;
	struct npu_counters counters;
};

enum drm_npu_client_state {
	DRM_NPU_CLIENT_IDLE,
	DRM_NPU_CLIENT_QUEUED,
	DRM_NPU_CLIENT_RUNNING,
};

/**
 * struct drm_npu_client - An open file that the caller may see.
 * @client_id: Its drm-client-id.
 * @pid: Its process, in the caller's namespace.
 * @state: &enum drm_npu_client_state.
 * @comm: The process's command name.
 * @total_requests: Requests accepted.
 * @active_requests: Those that have not yet retired.
 * @bytes_allocated: Size of all buffers that it ever created or imported.
 * @bytes_freed: Size of those that it has closed.
 */
struct drm_npu_client {
	__u64 client_id;
	__u32 pid;
	__u32 state;
	char comm[16];
	__u64 total_requests;
	__u64 active_requests;
	__u64 bytes_allocated;
	__u64 bytes_freed;
};

/**
 * struct drm_npu_bo_create - Make a zeroed buffer. DRM_IOCTL_GEM_CLOSE frees it.
 * @size: Input: bytes. Output: rounded up to pages.
 * @flags: Input: zero.
 * @handle: Output: GEM handle.
 */
struct drm_npu_bo_create {
	__u64 size;
	__u32 flags;
	__u32 handle;
};

/**
 * struct drm_npu_bo_mmap_offset - Find the offset to mmap() a buffer at.
 * @handle: Input: GEM handle.
 * @pad: Input: zero.
 * @offset: Output.
 */
struct drm_npu_bo_mmap_offset {
	__u32 handle;
	__u32 pad;
	__u64 offset;
};

enum drm_npu_layer_status {
	DRM_NPU_LAYER_EXECUTED,
	DRM_NPU_LAYER_FUSED,
	DRM_NPU_LAYER_OPTIMIZED_OUT,
};

/**
 * struct drm_npu_layer - A row of a model's layer table, which ascends by ID.
 * @id: The operator's index in the source model; not negative.
 * @status: &enum drm_npu_layer_status.
 * @name: Offset of its name in the model's strings.
 * @op: Offset of its operator type, such as "CONV_2D".
 * @input_shapes: Offset of its inputs' shapes, such as "1x8x8x4,1x8x8x4".
 * @output_shapes: Offset of its outputs' shapes.
 */
struct drm_npu_layer {
	__s32 id;
	__u32 status;
	__u32 name;
	__u32 op;
	__u32 input_shapes;
	__u32 output_shapes;
};

/**
 * struct drm_npu_map_entry - Ties a task to one of its layers.
 * @task: Index in the program. The map ascends by task; a task has any number
 *	of entries, and the first names its main layer.
 * @layer: A layer ID, which the layer table need not have.
 * @weight: The layer's share of the task's cost; not zero.
 */
struct drm_npu_map_entry {
	__u32 task;
	__s32 layer;
	__u32 weight;
};

/**
 * struct drm_npu_model_create - Register a program and its metadata, by copy.
 * @tasks: Input: &struct npu_task, whose size the instruction set fixes; may be empty.
 * @layers: Input: &struct drm_npu_layer; may be empty.
 * @map: Input: &struct drm_npu_map_entry; may be empty.
 * @strings: Input: address of the layers' strings, each ending in a NUL.
 * @strings_size: Input: their size.
 * @sram_bytes: Input: how much SRAM the program uses, from address 0.
 * @isa_version: Input: NPU_ISA_VERSION.
 * @flags: Input: zero.
 * @name: Input: the model's name, ending in a NUL.
 * @id: Output: the model's ID, unique while the module is loaded.
 * @hash: Output: XXH64 of the tasks, with seed 0.
 * @labels: Input: address of a short name for each of @layers, which tracepoints
 *	show: DRM_NPU_LABEL_SIZE bytes each, ending in a NUL. With 0 they show names.
 */
struct drm_npu_model_create {
	struct drm_npu_array tasks;
	struct drm_npu_array layers;
	struct drm_npu_array map;
	__u64 strings;
	__u32 strings_size;
	__u32 sram_bytes;
	__u32 isa_version;
	__u32 flags;
	char name[DRM_NPU_NAME_SIZE];
	__u64 id;
	__u64 hash;
	__u64 labels;
};

/**
 * struct drm_npu_model_destroy - Drop a model. Its requests in flight finish.
 * @id: Input: a model of this client.
 */
struct drm_npu_model_destroy {
	__u64 id;
};

enum drm_npu_role {
	DRM_NPU_ROLE_WEIGHTS,		/* read-only */
	DRM_NPU_ROLE_SCRATCH,
	DRM_NPU_ROLE_INPUT,		/* read-only */
	DRM_NPU_ROLE_OUTPUT,
	DRM_NPU_NR_ROLES
};

/**
 * struct drm_npu_binding - Puts part of a buffer behind a slot.
 * @handle: GEM handle; 0, with @offset and @size 0, leaves the slot empty.
 * @role: &enum drm_npu_role. Decides access and the request's footprint.
 * @offset: Start of the part.
 * @size: Length of the part, in bytes.
 */
struct drm_npu_binding {
	__u32 handle;
	__u32 role;
	__u64 offset;
	__u64 size;
};

#define DRM_NPU_SYNC_SIGNAL		(1U << 0)

/**
 * struct drm_npu_sync - A fence that a request waits for or signals.
 * @handle: Syncobj handle.
 * @flags: DRM_NPU_SYNC_SIGNAL, or 0 to wait.
 * @point: Timeline point; 0 for a binary syncobj.
 */
struct drm_npu_sync {
	__u32 handle;
	__u32 flags;
	__u64 point;
};

/**
 * struct drm_npu_request - One run of a model.
 * @id: Input: 0, or an ID from DRM_IOCTL_NPU_RESERVE. Output: the request's ID.
 * @model_id: Input: a model of this client.
 * @bindings: Input: &struct drm_npu_binding; element N is slot N.
 * @syncs: Input: &struct drm_npu_sync; may be empty.
 * @deadline_ns: Input: when to give the request up; 0 for never.
 * @range: Input: the annotated range that submitted it; 0 for none.
 * @step: Input: the step that it belongs to; 0 for none.
 * @priority: Input: &enum drm_npu_priority.
 * @flags: Input: DRM_NPU_REQUEST_*.
 *
 * A client's requests of one priority run and retire in the order submitted.
 */
struct drm_npu_request {
	__u64 id;
	__u64 model_id;
	struct drm_npu_array bindings;
	struct drm_npu_array syncs;
	__u64 deadline_ns;
	__u64 range;
	__u64 step;
	__u32 priority;
	__u32 flags;
};

/* Keep this request's task records, whatever profile_level says. */
#define DRM_NPU_REQUEST_TASKS		(1U << 0)

/**
 * struct drm_npu_submit - Queue requests, in order, up to the first bad one.
 * @requests: Input: &struct drm_npu_request, whose IDs are written back.
 * @flags: Input: zero.
 * @submitted: Output: how many were accepted.
 *
 * Succeeds if any was accepted; submitting the rest again gives the reason.
 */
struct drm_npu_submit {
	struct drm_npu_array requests;
	__u32 flags;
	__u32 submitted;
};

/* How a request ended. Each entry is X(name, NAME). */
#define DRM_NPU_STATUSES(X)								\
	X(ok, OK)									\
	X(fault, FAULT)			/* see enum npu_fault */			\
	X(cancelled, CANCELLED)		/* or its client closed */			\
	X(deadline, DEADLINE)								\
	X(hang, HANG)			/* it made no progress; the device was reset */	\
	X(timeout, TIMEOUT)		/* it ran past the maximum run time */		\
	X(device_error, DEVICE_ERROR)	/* the device failed or wrote nonsense */	\
	X(removed, REMOVED)		/* the device went away */			\
	X(dependency, DEPENDENCY)	/* a fence that it waited for had an error */

#define DRM_NPU_STATUS_ENUMERATOR(name, NAME) DRM_NPU_STATUS_##NAME,

enum drm_npu_status {
	DRM_NPU_STATUSES(DRM_NPU_STATUS_ENUMERATOR)
	DRM_NPU_NR_STATUSES
};

/**
 * struct drm_npu_result - What became of a request.
 * @id: The request.
 * @status: &enum drm_npu_status.
 * @fault: &enum npu_fault.
 * @fault_task: Index of the task at fault, or NPU_NO_TASK.
 * @fault_slot: The slot of a stray access, or NPU_NO_SLOT.
 * @fault_address: The offset in @fault_slot, else an SRAM or device address.
 * @submit_ns: When the submit call began.
 * @queued_ns: When the request was accepted; queue_ns counts from here.
 * @start_ns: When it first ran; @end_ns if it never did.
 * @end_ns: When it stopped. The time since @start_ns that is not busy_ns, it
 *	spent preempted.
 * @counters: Its cost.
 */
struct drm_npu_result {
	__u64 id;
	__u32 status;
	__u32 fault;
	__u32 fault_task;
	__u32 fault_slot;
	__u64 fault_address;
	__u64 submit_ns;
	__u64 queued_ns;
	__u64 start_ns;
	__u64 end_ns;
	struct npu_counters counters;
};

/**
 * struct drm_npu_wait - Wait for retired requests and collect their results.
 * @id: Input: a request of this client, or 0 for any, oldest first.
 * @deadline_ns: Input: when to give up with ETIME; 0 does not wait.
 * @results: Input: room for at least one &struct drm_npu_result.
 * @flags: Input: zero.
 * @count: Output: how many were collected.
 *
 * A request is collected once, and perf's samples take the collector's stack.
 * ENOENT means that there is no such request left to collect. poll() finds the
 * device file readable while a result waits.
 */
struct drm_npu_wait {
	__u64 id;
	__u64 deadline_ns;
	struct drm_npu_array results;
	__u32 flags;
	__u32 count;
};

/**
 * struct drm_npu_call - Submit or wait, if the descriptor is still a certain client's.
 * @client_id: Input: the client, as &struct drm_npu_info has it. Any other gives EBADF.
 * @argument: Input: address of the argument of @command.
 * @command: Input: DRM_IOCTL_NPU_SUBMIT or DRM_IOCTL_NPU_WAIT.
 * @flags: Input: zero.
 *
 * An application may close a library's descriptor and reuse its number. Another
 * DRM driver would take those two commands for its own.
 */
struct drm_npu_call {
	__u64 client_id;
	__u64 argument;
	__u32 command;
	__u32 flags;
};

/**
 * struct drm_npu_cancel - Stop requests. They still retire, in order.
 * @id: Input: a request of this client that has not retired, or 0 for all.
 * @flags: Input: zero.
 * @count: Output: how many were told to stop.
 */
struct drm_npu_cancel {
	__u64 id;
	__u32 flags;
	__u32 count;
};

/**
 * struct drm_npu_reserve - Take a request ID for this client to submit once.
 * @id: Output.
 * @flags: Input: zero.
 * @pad: Input: zero.
 */
struct drm_npu_reserve {
	__u64 id;
	__u32 flags;
	__u32 pad;
};

#if defined(__cplusplus)
}
#endif

#endif /* NPU_ACCEL_H */
