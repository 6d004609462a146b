/* SPDX-License-Identifier: GPL-2.0-only */
/* What starts, stops and watches the hardware. */
#ifndef NPU_RECOVERY_H
#define NPU_RECOVERY_H

#include <linux/types.h>

struct npu_recovery;

/**
 * struct npu_recovery_args - What recovery works on. All of it lasts as long as @drm.
 * @drm: The device.
 * @identity: The device's properties, by the time of the first npu_recovery_resume().
 * @rings: The hardware.
 * @sched: The scheduler that fills @rings.
 * @wq: Runs the watchdog.
 * @source: Has the counts of the device's resets and active requests.
 */
struct npu_recovery_args {
	struct drm_device *drm;
	const struct npu_identity *identity;
	struct npu_rings *rings;
	struct npu_sched *sched;
	struct workqueue_struct *wq;
	struct npu_source *source;
};

struct npu_recovery *npu_recovery_create(const struct npu_recovery_args *args);
void npu_recovery_fini(struct npu_recovery *recovery);
int npu_recovery_resume(struct npu_recovery *recovery);
void npu_recovery_suspend(struct npu_recovery *recovery);

#endif /* NPU_RECOVERY_H */
