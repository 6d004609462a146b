/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_RECOVERY_H
#define NPU_RECOVERY_H

#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "npu_coredump.h"

struct npu_device;
struct npu_request;

/**
 * struct npu_recovery - What starts, stops and watches the hardware.
 * @watchdog: Runs while there is work for the device.
 * @dump_work: Hands @dump to devcoredump, which allocates and so must not hold up fences.
 * @dump_pending: @dump belongs to @dump_work.
 * @lock: Held to change the scheduler's mode, and covers the rest.
 * @advances: The rings' count at the watchdog's last look.
 * @stalled_ms: For how long it has not moved.
 * @resets: Resets since the device was bound.
 * @futile_resets: Those in a row before which no request had even started.
 * @dump: The state before the latest reset.
 */
struct npu_recovery {
	struct delayed_work watchdog;
	struct work_struct dump_work;
	bool dump_pending;

	struct mutex lock;
	u64 advances;
	u64 stalled_ms;
	u64 resets;
	unsigned int futile_resets;
	struct drm_npu_coredump dump;
};

int npu_recovery_init(struct npu_device *ndev);
void npu_recovery_fini(struct npu_device *ndev);
int npu_recovery_resume(struct npu_device *ndev);
void npu_recovery_suspend(struct npu_device *ndev);

/* Under the scheduler's lock. */
void npu_recovery_watch(struct npu_device *ndev);
void npu_recovery_schedule(struct npu_device *ndev);
bool npu_recovery_overran(struct npu_request *req);

#endif /* NPU_RECOVERY_H */
