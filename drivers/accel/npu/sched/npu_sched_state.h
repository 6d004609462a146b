/* SPDX-License-Identifier: GPL-2.0-only */
/* The scheduler's state, which recovery does not see. */
#ifndef NPU_SCHED_STATE_H
#define NPU_SCHED_STATE_H

#include <linux/spinlock.h>

#include "npu_group.h"
#include "npu_level.h"
#include "npu_sched_control.h"

/**
 * struct npu_sched - The device's scheduler.
 * @dev: The device, for runtime PM.
 * @rings: The hardware.
 * @ops: The way to the tickets' owners.
 * @wq: Runs @watchdog.
 * @watchdog: Recovery's work, which is kept running while there are active queues.
 * @lock: Covers the fields below, every queue and every ticket.
 * @mode: What it may do with the hardware.
 * @dead_status: What requests fail with when it is dead.
 * @levels: One for each priority.
 * @nr_active_queues: Active queues on all levels.
 * @root: The group that all others are below.
 * @groups: Those others, by key.
 * @idle_groups: Those that nothing uses, oldest first.
 * @throttled: Those that are throttled.
 * @tick: Runs while queues compete, or have a cap.
 * @tick_ns: When @tick is set for, or U64_MAX.
 * @watched: @watchdog is running, and the device is held awake.
 * @now: The time, read once for each operation.
 */
struct npu_sched {
	struct device *dev;
	struct npu_rings *rings;
	struct npu_sched_ops ops;
	struct workqueue_struct *wq;
	struct delayed_work *watchdog;

	spinlock_t lock;
	enum npu_sched_mode mode;
	enum drm_npu_status dead_status;
	struct npu_level levels[DRM_NPU_NR_PRIORITIES];
	unsigned int nr_active_queues;
	struct npu_group root;
	struct rb_root groups;
	struct list_head idle_groups;
	struct timerqueue_head throttled;
	struct hrtimer tick;
	u64 tick_ns;
	bool watched;
	u64 now;
};

static inline bool npu_sched_has_hardware(const struct npu_sched *sched)
{
	return sched->mode == NPU_SCHED_ON || sched->mode == NPU_SCHED_STOPPING;
}

#endif /* NPU_SCHED_STATE_H */
