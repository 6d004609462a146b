// SPDX-License-Identifier: GPL-2.0-only
/*
 * A client's requests of one priority, which finish in order. One that is stopped
 * before it runs waits for its turn, and then finishes without going to the device.
 */

#include <linux/slab.h>

#include "npu_queue.h"
#include "npu_sched_state.h"

#define NPU_LONGEST_STEP_NS	(4 * NPU_WATCHDOG_MS * NSEC_PER_MSEC)

/* A cap is to blame for the time in which a ticket is ready and its group is throttled. */
void npu_ticket_set_state(struct npu_ticket *ticket, enum npu_ticket_state state)
{
	u64 held_ns = npu_group_held_ns(ticket->group, ticket->queue->sched->now);

	if (ticket->state == NPU_TICKET_READY && held_ns != ticket->held_mark)
		npu_source_throttle(&ticket->exec.observed, held_ns - ticket->held_mark);
	ticket->held_mark = held_ns;
	ticket->state = state;
}

/*
 * The busy_ns since *@seen_ns. Whoever asks does so at least as often as the watchdog
 * looks. So a far longer step is a pause of the whole machine, and not the request's doing.
 */
u64 npu_ticket_step_ns(struct npu_ticket *ticket, u64 *seen_ns)
{
	u64 busy_ns = READ_ONCE(ticket->exec.result.counters.v[NPU_COUNTER_BUSY_NS]);

	swap(busy_ns, *seen_ns);
	return min_t(u64, *seen_ns - busy_ns, NPU_LONGEST_STEP_NS);
}

void npu_ticket_end(struct npu_ticket *ticket, enum drm_npu_status status, u64 end_ns)
{
	struct drm_npu_result *result = &ticket->exec.result;

	npu_ticket_set_state(ticket, NPU_TICKET_ENDED);
	result->status = status;
	result->end_ns = max3(end_ns, result->queued_ns, ticket->exec.run.end_ns);
	if (!result->start_ns) {
		result->start_ns = result->end_ns;
		result->counters.v[NPU_COUNTER_QUEUE_NS] = result->end_ns - result->queued_ns;
	}
}

static void npu_ticket_finish(struct npu_sched *sched, struct npu_ticket *ticket)
{
	list_del(&ticket->queue_node);
	ticket->state = NPU_TICKET_FINISHED;
	npu_group_put(sched, ticket->group);
	sched->ops.finish(ticket);
}

void npu_ticket_requeue(struct npu_ticket *ticket)
{
	npu_ticket_set_state(ticket, NPU_TICKET_READY);
	list_move(&ticket->queue_node, &ticket->queue->waiting);
}

bool npu_ticket_mark_stopped(struct npu_ticket *ticket, enum drm_npu_status status)
{
	if (ticket->stop || ticket->state >= NPU_TICKET_ENDED)
		return false;

	ticket->stop = status;
	if (ticket->state == NPU_TICKET_BLOCKED)
		ticket->queue->sched->ops.stop_waiting(ticket);
	return true;
}

/* Finish the requests at the front that are over. Return whether the next can be issued. */
bool npu_queue_advance(struct npu_sched *sched, struct npu_queue *queue)
{
	enum drm_npu_status stop;
	struct npu_ticket *ticket;

	while ((ticket = npu_queue_first(&queue->issued)) && ticket->state == NPU_TICKET_ENDED)
		npu_ticket_finish(sched, ticket);

	while ((ticket = npu_queue_first(&queue->waiting)) && ticket->state == NPU_TICKET_READY) {
		stop = ticket->stop ?: sched->dead_status;
		if (!stop)
			return true;
		if (!list_empty(&queue->issued))
			break;

		npu_ticket_end(ticket, stop, sched->now);
		npu_ticket_finish(sched, ticket);
	}
	return false;
}

/* Get ready to enqueue a request of the tenant that has prepared @observed. Sleeps. */
int npu_queue_prepare(struct npu_queue *queue, const struct npu_source_request *observed)
{
	struct npu_source_tenant tenant = npu_source_tenant(observed);

	return npu_group_lookup(queue->sched, &tenant, &queue->next_group);
}

int npu_queues_create(struct npu_sched *sched, struct npu_queue **queues)
{
	struct npu_queue *queue;
	unsigned int priority;

	queue = kcalloc(DRM_NPU_NR_PRIORITIES, sizeof(*queue), GFP_KERNEL_ACCOUNT);
	if (!queue)
		return -ENOMEM;

	for (priority = 0; priority < DRM_NPU_NR_PRIORITIES; priority++, queue++) {
		queue->sched = sched;
		INIT_LIST_HEAD(&queue->issued);
		INIT_LIST_HEAD(&queue->waiting);
		queue->priority = priority;
		queue->level = priority;
		queues[priority] = queue;
	}
	return 0;
}

/* Every ticket of @queues has finished. */
void npu_queues_destroy(struct npu_queue **queues)
{
	struct npu_sched *sched = queues[0]->sched;
	unsigned int priority;

	scoped_guard(spinlock_irq, &sched->lock) {
		sched->now = ktime_get_ns();
		for (priority = 0; priority < DRM_NPU_NR_PRIORITIES; priority++) {
			npu_group_put(sched, npu_parent_group(&queues[priority]->party));
			npu_group_put(sched, queues[priority]->next_group);
		}
	}
	kfree(queues[0]);
}
