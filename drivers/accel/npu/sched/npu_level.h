/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_LEVEL_H
#define NPU_LEVEL_H

#include "npu_queue.h"

/**
 * struct npu_level - The queues that share one submission ring.
 * @runnable: The queues that have a request to issue, by virtual time.
 * @issued: The requests in the ring, oldest first.
 * @nr_issued: Number of requests in @issued.
 * @planned_ns: The time that @issued is expected to take.
 * @nr_contenders: Active queues at this level.
 * @vclock: The virtual time at which its latest run began.
 * @served_ns: When it last got work done, or became active.
 * @shared_ns: Since when it has had more than one active queue.
 * @joined: A queue has become active since the ring was filled.
 * @halted: A preemption has halted the ring.
 */
struct npu_level {
	struct rb_root_cached runnable;
	struct list_head issued;
	unsigned int nr_issued;
	s64 planned_ns;
	unsigned int nr_contenders;
	s64 vclock;
	u64 served_ns;
	u64 shared_ns;
	bool joined;
	bool halted;
};

#define npu_for_each_level(level, sched) \
	for (level = &(sched)->levels[DRM_NPU_PRIORITY_HIGH]; level >= (sched)->levels; level--)

s64 npu_level_tick_ns(void);

/* Under the scheduler's lock. */
struct npu_queue *npu_level_first(struct npu_level *level);
void npu_level_update(struct npu_sched *sched, struct npu_queue *queue);
void npu_level_fill(struct npu_sched *sched, struct npu_level *level);
void npu_level_take_back(struct npu_sched *sched, struct npu_level *level);
void npu_level_charge(struct npu_sched *sched, struct npu_level *level, struct npu_ticket *ticket);
void npu_level_remove(struct npu_level *level, struct npu_ticket *ticket);
bool npu_level_turn_is_over(struct npu_sched *sched, struct npu_ticket *running);
void npu_levels_age(struct npu_sched *sched);

#endif /* NPU_LEVEL_H */
