/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the rest of the driver tells the PMU, the tracepoints and the log.
 *
 * A request goes through
 *
 *	prepare, submit, [start, [preempt, resume]..., [preempt]], retire, [collect], release
 *
 * or from prepare straight to release. The caller serialises the calls for one
 * request. Prepare, submit and collect run in the calling task with no spinlock
 * held. The others never sleep or allocate and work in any context, but only
 * progress may be called under a raw spinlock.
 */
#ifndef NPU_OBSERVE_H
#define NPU_OBSERVE_H

#include "npu_log.h"
#include "npu_meta.h"
#include "npu_owner.h"
#include "npu_pmu.h"

struct drm_device;
struct drm_file;
struct npu_log_request;

/**
 * struct npu_observed_device - Part of a device. The driver fills it in.
 * @pmu: Its index, N of accelN, and the callback that calls npu_observe_progress().
 * @target: Its properties.
 * @hw_version: Its version.
 * @isa_version: Its instruction set.
 */
struct npu_observed_device {
	struct npu_pmu_device pmu;
	struct npu_target target;
	u32 hw_version;
	u32 isa_version;
};

/**
 * struct npu_observed_client - Part of an open file. Private.
 * @id: Its drm-client-id.
 * @owners: Who submits through it.
 * @spare: A zeroed buffer for its next request's task records, or NULL.
 * @spare_size: The size of that, and of the last one that it needed.
 */
struct npu_observed_client {
	u64 id;
	struct npu_owner_cache owners;
	void *spare;
	size_t spare_size;
};

/**
 * struct npu_observed_request - Part of a request, zeroed. The driver only reads it.
 * @id: The request's ID.
 * @tasks: Room for a record of each task of the program, or NULL if nobody
 *	wants them. The driver has the records here when it retires the request.
 * @work: The PMU's part. Its counted[] is the progress reported so far.
 * @owner: The submitter.
 * @meta: The model.
 * @entry: Its log entry, until it retires.
 * @run_start_ns: When it took the device, or 0 while it is queued or preempted.
 * @reserved: Its ID had been reserved.
 * @state: How far it has come.
 */
struct npu_observed_request {
	u64 id;
	struct npu_task_record *tasks;
	struct npu_pmu_work work;
	struct npu_owner *owner;
	struct npu_meta *meta;
	struct npu_log_request *entry;
	u64 run_start_ns;
	bool reserved;
	enum {
		NPU_OBSERVED_NEW,
		NPU_OBSERVED_SUBMITTED,
		NPU_OBSERVED_RETIRED,
		NPU_OBSERVED_COLLECTED,
	} state;
};

int npu_observe_init(void);
void npu_observe_exit(void);

void npu_observe_device_add(struct npu_observed_device *device);
/* Sleeps. Afterwards the callback is not running; requests may still retire. */
void npu_observe_device_remove(struct npu_observed_device *device);
/* The device's live totals, as perf sees them. Calls the callback. */
void npu_observe_device_totals(struct npu_observed_device *device, struct npu_counters *totals);

void npu_observe_client_init(struct npu_observed_client *client, u64 id);
void npu_observe_client_fini(struct npu_observed_client *client);
/* Allocate for the next request while the device works. Serialised with prepare; sleeps. */
void npu_observe_client_restock(struct npu_observed_client *client);

/* Take a request ID ahead of time, and give up one that was never submitted. */
int npu_log_reserve_id(u64 *id);
void npu_log_unreserve_id(u64 id);

/*
 * The last step of a submission that can fail. It takes a new ID unless
 * @args->id is set, which the caller has checked to be the client's reservation.
 * @footprint is indexed by &enum drm_npu_role. After a failure there is nothing
 * to release, though it does no harm.
 */
int npu_observe_prepare(struct npu_observed_request *req, struct npu_observed_device *device,
			struct npu_observed_client *client, struct npu_meta *meta,
			const struct drm_npu_request *args, const u64 *footprint);
/* The request is accepted. Call before it can start. */
void npu_observe_submit(struct npu_observed_request *req);
/* @time_ns is when it happened, which may be well before the driver learnt of it. */
void npu_observe_start(struct npu_observed_request *req, u64 time_ns);
void npu_observe_preempt(struct npu_observed_request *req, u64 time_ns);
void npu_observe_resume(struct npu_observed_request *req, u64 time_ns);
/* The request's whole cost so far. No counter may pass what its result will say. */
void npu_observe_progress(struct npu_observed_request *req, const struct npu_counters *so_far);
/*
 * Call before the fence signals and before a waiter can see @result.
 * @req->tasks, if set, holds as many records as the tasks counter says, unchecked.
 */
void npu_observe_retire(struct npu_observed_request *req, const struct drm_npu_result *result);
void npu_observe_collect(struct npu_observed_request *req, const struct drm_npu_result *result);
/* A request that retired and was not collected is counted as such here. */
void npu_observe_release(struct npu_observed_request *req);

int npu_log_lookup_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_log_open_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_annotate_open_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* NPU_OBSERVE_H */
