/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_CAP_H
#define NPU_CAP_H

#include <linux/timerqueue.h>

struct npu_group;
struct npu_sched;
struct npu_ticket;

/* How often a capped request is charged as it runs, and so how far it can overdraw. */
#define NPU_CAP_TICK_NS		(2 * NSEC_PER_MSEC)

/**
 * struct npu_cap - The most that a group may have of the device. All zeroes is no cap.
 * @rate: Its part of DRM_NPU_NO_CAP, or 0.
 * @budget: The time that it may still use, in nanoseconds times DRM_NPU_NO_CAP.
 * @updated_ns: When @budget held.
 * @release: In the scheduler's queue of throttled groups, with the time at which that ends.
 * @held_offset: See npu_group_held_ns().
 */
struct npu_cap {
	u32 rate;
	s64 budget;
	u64 updated_ns;
	struct timerqueue_node release;
	u64 held_offset;
};

/* Under the scheduler's lock. */
void npu_cap_set(struct npu_sched *sched, struct npu_group *group, u32 cap);
bool npu_group_is_capped(const struct npu_group *group);
bool npu_group_is_throttled(const struct npu_group *group);
u64 npu_group_held_ns(const struct npu_group *group, u64 now);
void npu_caps_charge(struct npu_sched *sched, struct npu_ticket *ticket);
void npu_caps_release(struct npu_sched *sched, u64 until_ns);
u64 npu_caps_next_release(struct npu_sched *sched);

#endif /* NPU_CAP_H */
