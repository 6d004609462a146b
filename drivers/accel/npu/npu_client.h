/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_CLIENT_H
#define NPU_CLIENT_H

#include <linux/sched.h>

#include "npu_fence.h"
#include "npu_observe.h"
#include "npu_results.h"
#include "npu_rings.h"
#include "npu_sched.h"
#include "npu_vm.h"

struct drm_printer;

/**
 * struct npu_client - An open file.
 * @ndev: Its device.
 * @file: The file.
 * @node: In the device's clients.
 * @uid: The effective user that opened it.
 * @pid: The process that opened it, in the initial namespace.
 * @comm: That process's command name.
 * @observed: What the profile log keeps of it.
 * @vm: Its address space.
 * @queues: Its requests, by priority, as the scheduler sees them.
 * @results: Its requests from acceptance to collection.
 * @busy: Its device time. Under the lock of the rings.
 * @lock: Orders submissions, and covers the rest.
 * @timelines: The fences of each of @queues.
 * @contexts: Where the preempted request of each of @queues is saved. A queue
 *	runs in order, so it has one such request at most.
 * @models: Its models, by ID.
 * @nr_models: Their number.
 * @reserved: The request IDs that it has reserved.
 * @nr_reserved: Their number.
 * @shut_down: It has given up all that it had on the device.
 */
struct npu_client {
	struct npu_device *ndev;
	struct drm_file *file;
	struct list_head node;
	kuid_t uid;
	pid_t pid;
	char comm[TASK_COMM_LEN];
	struct npu_observed_client observed;
	struct npu_vm vm;
	struct npu_queue queues[DRM_NPU_NR_PRIORITIES];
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

int npu_client_open(struct drm_device *drm, struct drm_file *file);
void npu_client_close(struct drm_device *drm, struct drm_file *file);
void npu_client_show_fdinfo(struct drm_printer *p, struct drm_file *file);
void npu_clients_shut_down(struct npu_device *ndev);

#endif /* NPU_CLIENT_H */
