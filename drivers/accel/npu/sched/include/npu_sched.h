/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_SCHED_H
#define NPU_SCHED_H

#include <linux/hrtimer.h>
#include <linux/spinlock.h>

#include "npu_level.h"

struct npu_client;

enum npu_sched_mode {
	NPU_SCHED_OFF,		/* requests wait, and the registers are out of bounds */
	NPU_SCHED_ON,
	NPU_SCHED_STOPPING,	/* nothing more is issued */
	NPU_SCHED_RESETTING,	/* like OFF, on the way back to ON */
	NPU_SCHED_DEAD,		/* requests fail */
};

/**
 * struct npu_sched - The device's scheduler.
 * @lock: Covers the rest, every queue and the scheduler's part of every request.
 * @mode: What it may do with the hardware.
 * @dead_status: What requests fail with when it is dead.
 * @levels: One for each priority.
 * @nr_active: Active queues on all levels.
 * @tick: Runs while queues compete.
 * @ticking: Whether @tick is set or running.
 * @watched: The watchdog is running, and holds the device awake.
 * @now: The time, read once for each operation.
 */
struct npu_sched {
	spinlock_t lock;
	enum npu_sched_mode mode;
	enum drm_npu_status dead_status;
	struct npu_level levels[DRM_NPU_NR_PRIORITIES];
	unsigned int nr_active;
	struct hrtimer tick;
	bool ticking;
	bool watched;
	u64 now;
};

static inline bool npu_sched_has_hardware(const struct npu_sched *sched)
{
	return sched->mode == NPU_SCHED_ON || sched->mode == NPU_SCHED_STOPPING;
}

void npu_sched_init(struct npu_sched *sched);

void npu_sched_enqueue(struct npu_sched *sched, struct npu_request *req);
void npu_sched_unblock(struct npu_sched *sched, struct npu_request *req, bool failed);
void npu_sched_kick(struct npu_sched *sched);
void npu_sched_interrupt(struct npu_sched *sched);
bool npu_sched_stop_request(struct npu_sched *sched, struct npu_request *req,
			    enum drm_npu_status status);
unsigned int npu_sched_stop_client(struct npu_sched *sched, struct npu_client *client,
				   enum drm_npu_status status);

enum drm_npu_state npu_sched_state(struct npu_sched *sched);
bool npu_sched_is_running(struct npu_sched *sched, struct npu_client *client);

/* For the watchdog and for resets, under the lock. */
struct npu_request *npu_sched_poll(struct npu_sched *sched, bool progress);
void npu_sched_dispatch(struct npu_sched *sched);
bool npu_sched_stop(struct npu_sched *sched, struct npu_request *req, enum drm_npu_status status);
struct npu_request *npu_sched_first_issued(struct npu_sched *sched);
void npu_sched_recall(struct npu_sched *sched);
void npu_sched_fail(struct npu_sched *sched, struct npu_request *req, enum drm_npu_status status);
void npu_sched_kill(struct npu_sched *sched, enum drm_npu_status status);

#endif /* NPU_SCHED_H */
