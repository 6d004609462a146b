/* SPDX-License-Identifier: GPL-2.0-only */
/* The scheduler, as those who submit to it see it. */
#ifndef NPU_SCHED_H
#define NPU_SCHED_H

#include <linux/hrtimer.h>

#include "npu_exec.h"

struct drm_device;
struct drm_npu_coredump_request;
struct npu_group;
struct npu_queue;
struct npu_rings;
struct npu_sched;

enum npu_ticket_state {
	NPU_TICKET_NEW,		/* it is not yet in its queue */
	NPU_TICKET_BLOCKED,	/* it waits for npu_sched_unblock() */
	NPU_TICKET_READY,
	NPU_TICKET_ISSUED,	/* it is in a ring, or running */
	NPU_TICKET_ENDED,	/* its result is known, but those before it may not be */
	NPU_TICKET_FINISHED,	/* it has left the scheduler */
};

/**
 * struct npu_ticket - All that the scheduler knows of a request.
 * @exec: What goes to the hardware.
 * @queue: Its queue.
 * @estimate_ns: How long a run of its program takes, or 0 before the first.
 *	The scheduler keeps this up to date for all tickets that share it.
 * @deadline_ns: When to give it up, or 0.
 * @stop: The status that it is being stopped with; OK if it is not.
 * @state: How far it has come.
 * @announced: The start of its latest run has been reported.
 * @queue_node: In one of its queue's lists.
 * @level_node: In its level's list, while it is issued.
 * @group: Its user's group in its cgroup.
 * @planned_ns: How long it was expected to run when it was issued.
 * @held_mark: npu_group_held_ns() when it last became ready.
 * @charged_ns: Its busy_ns when that was last charged to the caps.
 * @seen_ns: Its busy_ns when that was last held against the maximum run time.
 * @run_ns: The part of @seen_ns that counts towards that maximum.
 * @deadline: The timer for @deadline_ns.
 *
 * The submitter zeroes it and sets the fields up to @stop. From
 * npu_sched_enqueue() until it finishes, it is under the scheduler's lock.
 */
struct npu_ticket {
	struct npu_exec exec;
	struct npu_queue *queue;
	u64 *estimate_ns;
	u64 deadline_ns;
	enum drm_npu_status stop;

	enum npu_ticket_state state;
	bool announced;
	struct list_head queue_node;
	struct list_head level_node;
	struct npu_group *group;
	s64 planned_ns;
	u64 held_mark;
	u64 charged_ns;
	u64 seen_ns;
	u64 run_ns;
	struct hrtimer deadline;
};

/* Call before a ticket is freed, without the scheduler's lock. */
static inline void npu_ticket_fini(struct npu_ticket *ticket)
{
	if (ticket->deadline_ns)
		hrtimer_cancel(&ticket->deadline);
}

/**
 * struct npu_sched_ops - How the scheduler reaches a ticket's owner. Called under its lock.
 * @finish: The ticket has ended, for whatever reason, and so have all before
 *	it in its queue. The scheduler does not touch it again.
 * @stop_waiting: A blocked ticket has been stopped. See that npu_sched_unblock()
 *	is called soon, whatever it was waiting for.
 * @describe: Say in a coredump whose ticket it is and what it was running.
 */
struct npu_sched_ops {
	void (*finish)(struct npu_ticket *ticket);
	void (*stop_waiting)(struct npu_ticket *ticket);
	void (*describe)(struct npu_ticket *ticket, struct drm_npu_coredump_request *dump);
};

/* The scheduler lasts as long as @drm. It issues nothing until npu_recovery_resume(). */
struct npu_sched *npu_sched_create(struct drm_device *drm, struct npu_rings *rings,
				   const struct npu_sched_ops *ops);
enum drm_npu_state npu_sched_state(struct npu_sched *sched);

/* One queue for each priority, which are handled together as @queues. */
int npu_queues_create(struct npu_sched *sched, struct npu_queue **queues);
void npu_queues_destroy(struct npu_queue **queues);

int npu_queue_prepare(struct npu_queue *queue, const struct npu_source_request *observed);
void npu_sched_enqueue(struct npu_sched *sched, struct npu_ticket *ticket, bool blocked);
void npu_sched_unblock(struct npu_sched *sched, struct npu_ticket *ticket, bool failed);
void npu_sched_kick(struct npu_sched *sched);
void npu_sched_interrupt(struct npu_sched *sched);
void npu_sched_barrier(struct npu_sched *sched);
void npu_sched_limit_changed(struct npu_sched *sched, u64 cgroup_id);

bool npu_sched_stop_ticket(struct npu_sched *sched, struct npu_ticket *ticket,
			   enum drm_npu_status status);
unsigned int npu_sched_stop_queues(struct npu_sched *sched, struct npu_queue **queues,
				   enum drm_npu_status status);
bool npu_sched_is_running(struct npu_sched *sched, struct npu_queue **queues);

#endif /* NPU_SCHED_H */
