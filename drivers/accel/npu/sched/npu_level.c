// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Fairness
 *
 * Each priority is a level with a submission ring. The device itself prefers
 * the higher ring and preempts for it, so an urgent request does not wait for
 * the driver.
 *
 * Within a level, the queue that has had the least device time goes next. To
 * keep the device busy the ring is filled a short way ahead, by how long each
 * model took before. That plan is only a guess: when a queue that is owed time
 * arrives, or a request is preempted, the ring is flushed and filled anew.
 *
 * While queues compete, a timer preempts a request that has got too far ahead
 * of its equals. It also ages levels: the first queue of a starved level moves
 * to the highest busy one for a time slice, and competes there as an equal.
 */

#include <linux/moduleparam.h>

#include "npu_level.h"
#include "npu_rings.h"
#include "npu_sched_state.h"

/* A ring holds two requests, and more while they add up to less than this. */
#define NPU_HORIZON_NS		(2 * NSEC_PER_MSEC)
/* An unfairness that is not worth flushing a ring for. */
#define NPU_GRANULE_NS		(200 * NSEC_PER_USEC)
/* A run gets this fraction of a slice before an equal can preempt it. */
#define NPU_TICKS_PER_SLICE	4

#define NPU_MIN_SLICE_US	400

static unsigned int time_slice_us = 8000;
module_param(time_slice_us, uint, 0644);
MODULE_PARM_DESC(time_slice_us, "Turn of a client among equals, in us (default 8000, least 400)");

static unsigned int starvation_ms = 100;
module_param(starvation_ms, uint, 0644);
MODULE_PARM_DESC(starvation_ms, "Wait after which a lower priority gets a turn, in ms (default 100)");

static_assert(DRM_NPU_PRIORITY_LOW == NPU_RING_LOW && DRM_NPU_PRIORITY_HIGH == NPU_RING_HIGH);

static s64 npu_slice_ns(void)
{
	return (s64)max(READ_ONCE(time_slice_us), NPU_MIN_SLICE_US) * NSEC_PER_USEC;
}

/* How often to call npu_levels_age() and npu_level_turn_is_over() while queues compete. */
s64 npu_level_tick_ns(void)
{
	return npu_slice_ns() / NPU_TICKS_PER_SLICE;
}

struct npu_queue *npu_level_first(struct npu_level *level)
{
	return rb_entry_safe(rb_first_cached(&level->runnable), struct npu_queue, node);
}

/* The virtual time at which the queue's next request would start. */
static s64 npu_queue_key(const struct npu_queue *queue)
{
	return queue->vtime[queue->level] + queue->planned_ns;
}

static bool npu_queue_less(struct rb_node *a, const struct rb_node *b)
{
	return npu_queue_key(rb_entry(a, struct npu_queue, node)) <
	       npu_queue_key(rb_entry(b, struct npu_queue, node));
}

static void npu_queue_set_active(struct npu_sched *sched, struct npu_queue *queue, bool active)
{
	struct npu_level *level = &sched->levels[queue->level];
	s64 *vtime = &queue->vtime[queue->level];

	if (queue->active == active)
		return;

	queue->active = active;
	level->nr_contenders += active ? 1 : -1;
	sched->nr_active_queues += active ? 1 : -1;
	if (!active)
		return;

	/* Idleness earns a little credit, so that a client with one request at a time keeps up. */
	*vtime = max(*vtime, level->vclock - npu_slice_ns() / 2);
	level->joined = true;
	if (level->nr_contenders == 1)
		level->served_ns = sched->now;
	else if (level->nr_contenders == 2)
		level->shared_ns = sched->now;
}

/* Call after any change to a queue or its requests. */
void npu_level_update(struct npu_sched *sched, struct npu_queue *queue)
{
	bool runnable = npu_queue_advance(sched, queue);

	if (!RB_EMPTY_NODE(&queue->node)) {
		rb_erase_cached(&queue->node, &sched->levels[queue->level].runnable);
		RB_CLEAR_NODE(&queue->node);
	}

	if (queue->level != queue->priority &&
	    (!runnable || queue->planned_ns >= queue->boost_ns)) {
		if (list_empty(&queue->issued)) {
			npu_queue_set_active(sched, queue, false);
			queue->level = queue->priority;
		} else {
			runnable = false;
		}
	}

	npu_queue_set_active(sched, queue, runnable || !list_empty(&queue->issued));
	if (runnable)
		rb_add_cached(&queue->node, &sched->levels[queue->level].runnable, npu_queue_less);
}

static void npu_level_issue(struct npu_sched *sched, struct npu_level *level,
			    struct npu_queue *queue)
{
	struct npu_ticket *ticket = npu_queue_first(&queue->waiting);

	ticket->state = NPU_TICKET_ISSUED;
	ticket->announced = false;
	ticket->vstart = npu_queue_key(queue);
	ticket->planned_ns = min_not_zero((s64)*ticket->estimate_ns, npu_slice_ns());
	list_move_tail(&ticket->queue_node, &queue->issued);
	list_add_tail(&ticket->level_node, &level->issued);
	queue->planned_ns += ticket->planned_ns;
	level->planned_ns += ticket->planned_ns;
	level->nr_issued++;

	npu_rings_push(sched->rings, queue->level, &ticket->exec, sched->now);
	npu_level_update(sched, queue);
}

void npu_level_remove(struct npu_level *level, struct npu_ticket *ticket)
{
	list_del(&ticket->level_node);
	ticket->queue->planned_ns -= ticket->planned_ns;
	level->planned_ns -= ticket->planned_ns;
	level->nr_issued--;
}

/* Return the requests that have not started from the ring to their queues. */
void npu_level_take_back(struct npu_sched *sched, struct npu_level *level)
{
	struct npu_ticket *ticket;
	struct npu_queue *queue;
	unsigned int count;

	if (!level->nr_issued || !npu_sched_has_hardware(sched))
		return;

	count = npu_rings_flush(sched->rings, level - sched->levels);
	while (count--) {
		ticket = list_last_entry(&level->issued, struct npu_ticket, level_node);
		queue = ticket->queue;
		npu_level_remove(level, ticket);
		npu_ticket_requeue(ticket);
		npu_level_update(sched, queue);
	}
}

/* Whether a queue that has just joined would wait behind work that it ought to precede. */
static bool npu_level_plan_is_unfair(struct npu_level *level)
{
	struct npu_queue *queue = npu_level_first(level);
	struct npu_ticket *first, *last;

	if (!level->joined || !queue || level->nr_issued < 2)
		return false;

	first = list_first_entry(&level->issued, struct npu_ticket, level_node);
	last = list_last_entry(&level->issued, struct npu_ticket, level_node);
	return level->planned_ns - first->planned_ns > NPU_GRANULE_NS &&
	       last->vstart - npu_queue_key(queue) > NPU_GRANULE_NS;
}

void npu_level_fill(struct npu_sched *sched, struct npu_level *level)
{
	struct npu_rings *rings = sched->rings;
	struct npu_queue *queue;
	bool issued = false;

	if (npu_level_plan_is_unfair(level))
		npu_level_take_back(sched, level);
	level->joined = false;

	while ((queue = npu_level_first(level)) && !READ_ONCE(rings->broken) &&
	       level->nr_issued < NPU_SUBMIT_ENTRIES &&
	       (level->nr_issued < 2 || level->planned_ns < NPU_HORIZON_NS)) {
		npu_level_issue(sched, level, queue);
		issued = true;
	}

	if (issued)
		npu_rings_doorbell(rings, level - sched->levels);
	if (level->halted)
		npu_rings_restart(rings, level - sched->levels);
	level->halted = false;
}

static bool npu_ticket_has_advanced(struct npu_ticket *ticket)
{
	const struct npu_exec *exec = &ticket->exec;

	return READ_ONCE(exec->result.counters.v[NPU_COUNTER_TASKS]) > exec->run.tasks_before;
}

/* What a run has cost so far. Time for which nobody else was asking costs a slice at most. */
static s64 npu_level_cost(struct npu_sched *sched, struct npu_level *level, struct npu_run *run)
{
	s64 shared = level->nr_contenders > 1 ? sched->now - level->shared_ns : 0;

	return min_t(s64, READ_ONCE(run->end_ns) - run->start_ns, shared + npu_slice_ns());
}

void npu_level_charge(struct npu_sched *sched, struct npu_level *level, struct npu_ticket *ticket)
{
	s64 cost = npu_level_cost(sched, level, &ticket->exec.run);
	struct npu_queue *queue = ticket->queue;

	level->vclock = max(level->vclock, queue->vtime[queue->level]);
	queue->vtime[queue->level] += cost;
	if (queue->level != queue->priority) {
		queue->vtime[queue->priority] += cost;
		queue->boost_ns -= cost;
	}

	if (ticket->exec.run.status != NPU_HW_PREEMPTED || npu_ticket_has_advanced(ticket))
		level->served_ns = sched->now;
}

/* The least virtual time of the level's active queues other than @but. */
static s64 npu_level_least_vtime(struct npu_level *level, struct npu_queue *but)
{
	struct rb_node *node = rb_first_cached(&level->runnable);
	struct npu_ticket *ticket;
	s64 least = S64_MAX;

	if (node == &but->node)
		node = rb_next(node);
	if (node)
		least = npu_queue_key(rb_entry(node, struct npu_queue, node));

	list_for_each_entry(ticket, &level->issued, level_node)
		if (ticket->queue != but)
			least = min(least, ticket->queue->vtime[but->level]);
	return least;
}

bool npu_level_turn_is_over(struct npu_sched *sched, struct npu_ticket *running)
{
	struct npu_queue *queue = running->queue;
	struct npu_level *level = &sched->levels[queue->level];
	s64 cost = npu_level_cost(sched, level, &running->exec.run);

	/* However long a restore takes, a run gets something done. */
	if (cost < npu_level_tick_ns() || !npu_ticket_has_advanced(running))
		return false;
	if (queue->level != queue->priority && cost >= queue->boost_ns)
		return true;

	return queue->vtime[queue->level] + cost - npu_slice_ns() / 2 >
	       npu_level_least_vtime(level, queue);
}

/* Move the first queue of @level up to @top for one slice. */
static void npu_level_boost(struct npu_sched *sched, struct npu_level *level, struct npu_level *top)
{
	struct npu_queue *queue;

	npu_level_take_back(sched, level);
	queue = npu_level_first(level);
	if (!queue || !list_empty(&queue->issued))
		return;

	rb_erase_cached(&queue->node, &level->runnable);
	RB_CLEAR_NODE(&queue->node);
	npu_queue_set_active(sched, queue, false);

	level->served_ns = sched->now;
	queue->level = top - sched->levels;
	queue->vtime[queue->level] = S64_MIN;
	queue->boost_ns = npu_slice_ns();
	npu_level_update(sched, queue);
}

void npu_levels_age(struct npu_sched *sched)
{
	u64 limit = (u64)READ_ONCE(starvation_ms) * NSEC_PER_MSEC;
	struct npu_level *level, *top = NULL;

	npu_for_each_level(level, sched) {
		if (!level->nr_contenders)
			continue;
		if (!top)
			top = level;
		else if (sched->now - level->served_ns > limit)
			npu_level_boost(sched, level, top);
	}
}
