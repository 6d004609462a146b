/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _LINUX_NPU_SOURCE_H
#define _LINUX_NPU_SOURCE_H

#include <linux/atomic.h>
#include <linux/bits.h>
#include <linux/list.h>
#include <linux/types.h>
#include <linux/uidgid.h>

#include "npu_tenant.h"

/**
 * DOC: Feeding the NPU profiler
 *
 * A driver registers each device as a source, and reports the steps of each
 * request. The profiler turns those into perf events, tracepoints and log records.
 * A request goes through
 *
 *	prepare, submit, [start, [preempt, resume]..., [preempt]], retire, [collect], release
 *
 * or from prepare straight to release. The driver serialises the calls for one
 * request. Prepare and submit belong in the submitter's system call, since that
 * is how the profiler learns whose request it is: from a kernel thread or an
 * interrupt, the request is the kernel's.
 *
 * No step sleeps unless its gfp argument allows it. All work in any context but
 * NMI, and only npu_source_progress() may be called under a raw spinlock. Times
 * are those of ktime_get_ns(), and say when a thing happened, which may be well
 * before the driver learnt of it.
 */

struct device;
struct npu_source;

/* The counters that the profiler works out for every source, but for busy_ns. */
#define NPU_SOURCE_BASIC_COUNTERS								\
	(NPU_COUNTER_BIT(NPU_COUNTER_REQUESTS) | NPU_COUNTER_BIT(NPU_COUNTER_BUSY_NS) |		\
	 NPU_COUNTER_BIT(NPU_COUNTER_QUEUE_NS) | NPU_COUNTER_BIT(NPU_COUNTER_ERRORS))

/* It calls npu_source_collect(). Without this, perf samples the submitter's stack. */
#define NPU_SOURCE_COLLECTS	BIT(0)
/* Its submissions have a priority. Without this, all are normal. */
#define NPU_SOURCE_PRIORITIES	BIT(1)

/**
 * struct npu_source_ops - What the profiler may ask of a source. All are optional.
 * @sync: Call npu_source_progress() for what is running, and return the time up to
 *	which that holds. Runs under perf's locks with interrupts off, so it may
 *	take only a raw spinlock under which nothing is ever woken or allocated.
 *	Without it, system-wide counts move as requests retire.
 * @opcode_name: Name the opcode of a task record, for tracepoints.
 * @fault_name: Name the code of a &struct npu_source_fault, for tracepoints.
 * @give_way: Unregister, as another source is being registered for the same device.
 * @limit_changed: npu_source_limit() gives something new for this cgroup. Having this
 *	says that the source schedules by those limits. It may not sleep.
 */
struct npu_source_ops {
	u64 (*sync)(struct npu_source *source);
	const char *(*opcode_name)(u32 opcode);
	const char *(*fault_name)(u32 code);
	void (*give_way)(struct device *dev);
	void (*limit_changed)(struct npu_source *source, u64 cgroup_id);
};

/**
 * struct npu_source - A device. Zero it, and fill in what you know.
 * @dev: The device on its bus.
 * @node: The device of its file in /dev, such as the kdev of its DRM minor.
 * @driver: The name of its driver.
 * @ops: Its callbacks, or NULL.
 * @flags: NPU_SOURCE_* flags.
 * @counter_mask: The counters that it has beside NPU_SOURCE_BASIC_COUNTERS.
 * @time_kind: What its busy_ns measures.
 * @target: Its properties.
 * @hw_version: Its version, major << 16 | minor.
 * @isa_version: Its instruction set, if that is the one of npu_isa.h.
 * @resets: Recoveries from a hang; the driver may add to this at any time.
 * @index: Set by registration: its number in records, tracepoints and filters.
 * @nr_active: Read only: requests that have been submitted and have not retired.
 *
 * It must stay in memory until its last request has been released.
 */
struct npu_source {
	struct device *dev;
	struct device *node;
	const char *driver;
	const struct npu_source_ops *ops;
	unsigned int flags;
	u64 counter_mask;
	enum drm_npu_time_kind time_kind;
	struct npu_target target;
	u32 hw_version;
	u32 isa_version;
	atomic64_t resets;

	unsigned int index;
	atomic_t nr_active;

	/* private: */
	struct list_head link;
	u64 serial;
	dev_t devt;
	char node_name[DRM_NPU_NAME_SIZE];
	atomic64_t nr_unrecorded;
	u64 totals[NPU_NR_COUNTERS];
	struct drm_npu_times *times;
};

/**
 * struct npu_task_limits - The most that a true task record can say.
 * @nr_opcodes: Its opcode is below this.
 * @cycles: The longest task.
 * @macs: The most multiply-accumulates of a task.
 *
 * Records are checked as they are read, perhaps after their driver has been
 * unloaded, which is why these are figures and not a callback.
 */
struct npu_task_limits {
	u32 nr_opcodes;
	u32 cycles;
	u64 macs;
};

/**
 * struct npu_source_model - A program that requests run, and the names of its parts.
 * @name: Its name.
 * @hash: Equal for equal programs.
 * @nr_tasks: The length of the program.
 * @sram_bytes: The on-chip memory that it uses.
 * @nr_layers: Entries of @layers and @labels.
 * @nr_map_entries: Entries of @map.
 * @strings_size: Bytes of @strings.
 * @limits: What its task records are checked against.
 * @layers: Its layers, by ascending ID.
 * @map: The layers that each task works for, by ascending task.
 * @strings: What @layers point into.
 * @labels: A short name for each layer; where one is empty, the layer's name serves.
 * @id: Set by registration: what perf's model filter matches.
 */
struct npu_source_model {
	const char *name;
	u64 hash;
	u32 nr_tasks;
	u32 sram_bytes;
	u32 nr_layers;
	u32 nr_map_entries;
	u32 strings_size;
	struct npu_task_limits limits;

	struct drm_npu_layer *layers;
	struct drm_npu_map_entry *map;
	char *strings;
	char (*labels)[DRM_NPU_LABEL_SIZE];
	u64 id;
};

/**
 * struct npu_source_submission - What is known of a request at first. All is optional.
 * @model: What it runs.
 * @id: From npu_source_reserve_id(), if it is not to have a new one.
 * @client_id: The drm-client-id of the file that it came through.
 * @submit_ns: When the system call began.
 * @range: The annotated range that it belongs to.
 * @step: The annotated step that it belongs to.
 * @footprint: The bytes that it has bound, by &enum drm_npu_role.
 * @priority: Its priority, if the source has NPU_SOURCE_PRIORITIES.
 * @needs_tasks: The submitter asks for its task records, whoever else does.
 */
struct npu_source_submission {
	struct npu_source_model *model;
	u64 id;
	u64 client_id;
	u64 submit_ns;
	u64 range;
	u64 step;
	u64 footprint[DRM_NPU_NR_ROLES];
	enum drm_npu_priority priority;
	bool needs_tasks;
};

/**
 * struct npu_source_fault - Why and where a device failed a request.
 * @code: The source's own number for the cause; not zero.
 * @task: The task at fault, or NPU_NO_TASK.
 * @slot: The buffer of a stray access, or NPU_NO_SLOT.
 * @address: The address of a stray access.
 */
struct npu_source_fault {
	u32 code;
	u32 task;
	u32 slot;
	u64 address;
};

/**
 * struct npu_source_tenant - Whom a request is for.
 * @cgroup_ids: Its submitter's cgroup and those above it, from the root down.
 * @depth: The index of the last of @cgroup_ids.
 * @uid: Its submitter's effective user.
 */
struct npu_source_tenant {
	const u64 *cgroup_ids;
	unsigned int depth;
	kuid_t uid;
};

/* Private: what perf's filters look at. */
struct npu_pmu_key {
	u64 model;
	unsigned int device;
	unsigned int priority;
};

/**
 * struct npu_source_request - Part of a driver's request. Zero it, and then only read it.
 * @id: Its ID, which is unique among all sources.
 * @wants_tasks: Somebody will look at its task records: see npu_source_give_tasks().
 */
struct npu_source_request {
	u64 id;
	bool wants_tasks;

	/* private: */
	bool id_was_reserved;
	u8 state;
	unsigned int nr_sinks;
	struct npu_source *source;
	struct npu_owner *owner;
	struct npu_account *account;
	struct npu_meta *meta;
	struct npu_log_request *entry;
	struct npu_layer_sums *layer_sums;
	u64 run_start_ns;
	u64 end_ns;
	struct npu_pmu_key key;
	struct npu_pmu_origin *origin;
	struct npu_pmu_sink **sinks;
	struct npu_pmu_sink *inline_sinks[8];
	u64 counted[NPU_NR_COUNTERS];
};

int npu_source_register(struct npu_source *source);
void npu_source_unregister(struct npu_source *source);
u64 npu_source_totals(struct npu_source *source, struct npu_counters *totals);

struct npu_source_model *npu_source_model_alloc(const struct npu_source_model *shape);
int npu_source_model_register(struct npu_source_model *model);
void npu_source_model_destroy(struct npu_source_model *model);

int npu_source_reserve_id(u64 *id);
void npu_source_unreserve_id(u64 id);

int npu_source_prepare(struct npu_source_request *req, struct npu_source *source,
		       const struct npu_source_submission *submission, gfp_t gfp);
void npu_source_count_unrecorded(struct npu_source *source);
struct npu_task_record *npu_source_spare_tasks(struct npu_source_request *req);
void npu_source_give_tasks(struct npu_source_request *req, struct npu_task_record *tasks);
void npu_source_drop_counters(struct npu_source_request *req, u64 mask);
void npu_source_submit(struct npu_source_request *req, u64 time_ns);
void npu_source_start(struct npu_source_request *req, u64 time_ns);
void npu_source_preempt(struct npu_source_request *req, u64 time_ns);
void npu_source_resume(struct npu_source_request *req, u64 time_ns);
void npu_source_progress(struct npu_source_request *req, const struct npu_counters *so_far);
void npu_source_retire(struct npu_source_request *req, enum drm_npu_status status, u64 end_ns,
		       struct npu_counters *cost, const struct npu_source_fault *fault);
void npu_source_collect(struct npu_source_request *req);
void npu_source_release(struct npu_source_request *req);

/* For a source that schedules. */
struct npu_source_tenant npu_source_tenant(const struct npu_source_request *req);
struct drm_npu_limit npu_source_limit(u64 cgroup_id);
void npu_source_throttle(struct npu_source_request *req, u64 ns);

#endif /* _LINUX_NPU_SOURCE_H */
