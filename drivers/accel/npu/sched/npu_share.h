/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_SHARE_H
#define NPU_SHARE_H

#include <linux/rbtree.h>

#include "npu_accel.h"

/**
 * struct npu_share - A party's standing on one level.
 * @node: In its parent's @runnable, while it or a party below it can issue a request.
 * @key: The virtual time at which that request would start.
 * @vtime: The device time that it has had, divided by its weight.
 * @remainder: What that division has left over.
 * @planned_ns: The time that its requests in the ring are expected to take.
 * @nr_issued: How many those are.
 * @active: It has requests that are issued or can be.
 * @runnable: Its children that can issue a request, by @key.
 * @active_weight: The sum of its active children's weights.
 * @nr_active: How many those are.
 * @shared_ns: Since when it has had more than one.
 * @vclock: The virtual time that its children have come to.
 * @served_weight: The weight of the child that ran last.
 */
struct npu_share {
	struct rb_node node;
	s64 key;
	s64 vtime;
	u32 remainder;
	s64 planned_ns;
	unsigned int nr_issued;
	bool active;

	struct rb_root_cached runnable;
	u64 active_weight;
	unsigned int nr_active;
	u64 shared_ns;
	s64 vclock;
	u32 served_weight;
};

/**
 * struct npu_party - What competes with its siblings: a group of queues, or a queue.
 * @parent: NULL for the root, and for a queue that has had no request.
 * @depth: How many parties are above it.
 * @weight: Its weight.
 * @throttled: It issues nothing for now.
 * @at: Its standing on each level.
 */
struct npu_party {
	struct npu_party *parent;
	unsigned int depth;
	u32 weight;
	bool throttled;
	struct npu_share at[DRM_NPU_NR_PRIORITIES];
};

s64 npu_slice_ns(void);

/* Under the scheduler's lock. */
void npu_party_init(struct npu_party *party, struct npu_party *parent);
void npu_party_set_weight(struct npu_party *party, u32 weight, u64 now);
void npu_party_update(struct npu_party *party, unsigned int level, bool runnable, u64 now);
struct npu_party *npu_party_first(struct npu_party *root, unsigned int level);
void npu_party_plan(struct npu_party *party, unsigned int level, s64 ns, int count);
void npu_party_charge(struct npu_party *party, unsigned int level, s64 ran_ns, u64 now);
bool npu_party_plan_leads(struct npu_party *party, s64 last_ns, unsigned int level, s64 margin_ns);
bool npu_party_run_leads(struct npu_party *party, s64 ran_ns, struct npu_party *other,
			 unsigned int level, u64 now);
bool npu_party_run_leads_runnable(struct npu_party *party, s64 ran_ns, unsigned int level, u64 now);

#endif /* NPU_SHARE_H */
