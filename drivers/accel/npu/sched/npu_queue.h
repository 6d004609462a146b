/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_QUEUE_H
#define NPU_QUEUE_H

#include <linux/list.h>

#include "npu_sched.h"
#include "npu_share.h"

/**
 * struct npu_queue - A client's requests of one priority. Under the scheduler's lock.
 * @sched: The scheduler.
 * @issued: Requests that have gone to the device, oldest first.
 * @waiting: The requests after @issued.
 * @party: Its place under the group of @issued, or else of the first of @waiting.
 * @next_group: The group of the request that is being submitted, and most likely of the
 *	next. Only the submitter changes it.
 * @priority: The level that it belongs to.
 * @level: The level that it is at, which ageing makes higher for a while.
 * @active: It has requests that are issued, or can be but for a cap.
 * @boost_ns: The time that it may still have above its own level.
 */
struct npu_queue {
	struct npu_sched *sched;
	struct list_head issued;
	struct list_head waiting;
	struct npu_party party;
	struct npu_group *next_group;
	unsigned int priority;
	unsigned int level;
	bool active;
	s64 boost_ns;
};

static inline struct npu_ticket *npu_queue_first(struct list_head *list)
{
	return list_first_entry_or_null(list, struct npu_ticket, queue_node);
}

/* Under the scheduler's lock. */
bool npu_queue_advance(struct npu_sched *sched, struct npu_queue *queue);
void npu_ticket_set_state(struct npu_ticket *ticket, enum npu_ticket_state state);
u64 npu_ticket_step_ns(struct npu_ticket *ticket, u64 *seen_ns);
void npu_ticket_requeue(struct npu_ticket *ticket);
bool npu_ticket_mark_stopped(struct npu_ticket *ticket, enum drm_npu_status status);
void npu_ticket_end(struct npu_ticket *ticket, enum drm_npu_status status, u64 end_ns);

#endif /* NPU_QUEUE_H */
