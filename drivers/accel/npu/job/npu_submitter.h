/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_SUBMITTER_H
#define NPU_SUBMITTER_H

#include <linux/sched.h>

#include "npu_fence.h"
#include "npu_gem.h"
#include "npu_identity.h"
#include "npu_results.h"
#include "npu_sched.h"
#include "npu_vm.h"

/**
 * struct npu_job_device - What the submitters of one device share.
 * @drm: The DRM device.
 * @identity: The device's versions and properties.
 * @observed: What perf, the tracepoints and the log keep of the device.
 * @memory: The device's buffers.
 * @sched: The device's scheduler.
 * @wq: Runs the watchdog and the submitters' drm_sched instances.
 * @nr_unretired: Requests that have been accepted and have not yet retired.
 */
struct npu_job_device {
	struct drm_device *drm;
	struct npu_identity identity;
	struct npu_observed_device observed;
	struct npu_memory memory;
	struct npu_sched *sched;
	struct workqueue_struct *wq;
	atomic_t nr_unretired;
};

/**
 * struct npu_submitter - The part of an open file that has models and submits requests.
 * @vm: Its address space.
 * @jdev: Its device.
 * @sched: The scheduler of @jdev.
 * @file: The file.
 * @pid: The process that opened the file, in the initial namespace.
 * @comm: The command name of @pid.
 * @observed: What the profile log keeps of it.
 * @queues: Its requests, by priority, as the scheduler sees them.
 * @results: Its requests from acceptance to collection.
 * @busy: Its device time. Under the lock of the rings.
 * @lock: Orders submissions, and covers the fields below.
 * @timelines: The fences of each of @queues.
 * @contexts: Where the preempted request of each of @queues is saved. A queue
 *	runs in order, so it has one such request at most.
 * @models: Its models, by ID.
 * @nr_models: Number of entries in @models.
 * @reserved: The request IDs that it has reserved.
 * @nr_reserved: Number of entries in @reserved.
 * @shut_down: It has given up all that it had on the device.
 */
struct npu_submitter {
	struct npu_vm vm;
	struct npu_job_device *jdev;
	struct npu_sched *sched;
	struct drm_file *file;
	pid_t pid;
	char comm[TASK_COMM_LEN];
	struct npu_observed_client observed;
	struct npu_queue *queues[DRM_NPU_NR_PRIORITIES];
	struct npu_results results;
	struct npu_busy busy;

	struct mutex lock;
	struct npu_timeline timelines[DRM_NPU_NR_PRIORITIES];
	struct npu_mapping *contexts[DRM_NPU_NR_PRIORITIES];
	struct xarray models;
	unsigned int nr_models;
	struct xarray reserved;
	unsigned int nr_reserved;
	bool shut_down;
};

static inline struct npu_submitter *npu_file_submitter(struct drm_file *file)
{
	return container_of(npu_file_vm(file), struct npu_submitter, vm);
}

int npu_job_device_init(struct npu_job_device *jdev, struct drm_device *drm,
			struct npu_rings *rings);

int npu_submitter_init(struct npu_submitter *submitter, struct npu_job_device *jdev,
		       struct drm_file *file);
void npu_submitter_shut_down(struct npu_submitter *submitter, enum drm_npu_status status);
void npu_submitter_fini(struct npu_submitter *submitter);

int npu_cancel_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_reserve_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* NPU_SUBMITTER_H */
