/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_LEVEL_H
#define NPU_LEVEL_H

#include "npu_queue.h"

/**
 * struct npu_level - The queues that share one submission ring.
 * @issued: The requests in the ring, oldest first.
 * @served_ns: When it last got work done, or became active.
 * @joined: A party has come to have a request to issue since the ring was filled.
 * @recalled: A group that has requests in the ring has been throttled since then.
 * @halted: A preemption has halted the ring.
 */
struct npu_level {
	struct list_head issued;
	u64 served_ns;
	bool joined;
	bool recalled;
	bool halted;
};

#define npu_for_each_level(level, sched) \
	for (level = &(sched)->levels[DRM_NPU_PRIORITY_HIGH]; level >= (sched)->levels; level--)

static inline struct npu_ticket *npu_level_oldest(struct npu_level *level)
{
	return list_first_entry_or_null(&level->issued, struct npu_ticket, level_node);
}

static inline bool npu_ticket_has_advanced(struct npu_ticket *ticket)
{
	const struct npu_exec *exec = &ticket->exec;

	return READ_ONCE(exec->result.counters.v[NPU_COUNTER_TASKS]) > exec->run.tasks_before;
}

s64 npu_level_tick_ns(void);

/* Under the scheduler's lock. */
struct npu_queue *npu_level_first(struct npu_sched *sched, struct npu_level *level);
void npu_level_update(struct npu_sched *sched, struct npu_queue *queue);
void npu_levels_update_group(struct npu_sched *sched, struct npu_group *group);
bool npu_level_fill(struct npu_sched *sched, struct npu_level *level);
void npu_level_take_back(struct npu_sched *sched, struct npu_level *level);
void npu_level_end_run(struct npu_sched *sched, struct npu_ticket *ticket);
bool npu_level_turn_is_over(struct npu_sched *sched, struct npu_ticket *running);
void npu_levels_age(struct npu_sched *sched);

#endif /* NPU_LEVEL_H */
