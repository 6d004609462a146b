/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_SUBMITTER_H
#define NPU_SUBMITTER_H

#include <linux/sched.h>

#include "npu_fence.h"
#include "npu_gem.h"
#include "npu_identity.h"
#include "npu_record_stock.h"
#include "npu_results.h"
#include "npu_sched.h"
#include "npu_vm.h"

/**
 * struct npu_job_device - What the submitters of one device share.
 * @drm: The DRM device.
 * @identity: The device's versions and properties.
 * @source: The device, as the profiler knows it.
 * @memory: The device's buffers.
 * @sched: The device's scheduler.
 * @wq: Runs all that leads to a fence's signal, which reclaim may be waiting for.
 */
struct npu_job_device {
	struct drm_device *drm;
	struct npu_identity identity;
	struct npu_source source;
	struct npu_memory memory;
	struct npu_sched *sched;
	struct workqueue_struct *wq;
};

/**
 * struct npu_submitter - The part of an open file that has models and submits requests.
 * @vm: Its address space.
 * @jdev: Its device.
 * @sched: The scheduler of @jdev.
 * @file: The file.
 * @pid: The process that opened the file, in the initial namespace.
 * @comm: The command name of @pid.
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
 * @records: Memory for the task records of its next request.
 * @shut_down: It has given up all that it had on the device.
 */
struct npu_submitter {
	struct npu_vm vm;
	struct npu_job_device *jdev;
	struct npu_sched *sched;
	struct drm_file *file;
	pid_t pid;
	char comm[TASK_COMM_LEN];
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
	struct npu_record_stock records;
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
