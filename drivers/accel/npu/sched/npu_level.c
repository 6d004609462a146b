// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Fairness
 *
 * Each priority is a level with a submission ring. The device itself prefers
 * the higher ring and preempts for it, so an urgent request does not wait for
 * the driver.
 *
 * Within a level, npu_share.c says which queue goes next. To keep the device busy
 * the ring is filled a short way ahead, by how long each model took before. That
 * plan is only a guess: when a queue that is owed time arrives, or a request is
 * preempted or throttled, the ring is flushed and filled anew.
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
#define NPU_TICKS_PER_SLICE	4
/* A run is preempted before its first tick only while its work is this many times such costs. */
#define NPU_WORK_PER_WASTE	4

static unsigned int starvation_ms = 100;
module_param(starvation_ms, uint, 0644);
MODULE_PARM_DESC(starvation_ms, "Wait after which a lower priority gets a turn, in ms (default 100)");

static_assert(DRM_NPU_PRIORITY_LOW == NPU_RING_LOW && DRM_NPU_PRIORITY_HIGH == NPU_RING_HIGH);

/* How often to call npu_levels_age() and npu_level_turn_is_over() while queues compete. */
s64 npu_level_tick_ns(void)
{
	return npu_slice_ns() / NPU_TICKS_PER_SLICE;
}

/* The sums over all the level's parties. */
static struct npu_share *npu_level_sums(struct npu_sched *sched, struct npu_level *level)
{
	return &sched->root.party.at[level - sched->levels];
}

struct npu_queue *npu_level_first(struct npu_sched *sched, struct npu_level *level)
{
	struct npu_party *party = npu_party_first(&sched->root.party, level - sched->levels);

	return party ? container_of(party, struct npu_queue, party) : NULL;
}

static void npu_level_update_party(struct npu_sched *sched, struct npu_party *party,
				   unsigned int index, bool runnable)
{
	struct npu_level *level = &sched->levels[index];

	if (!npu_level_sums(sched, level)->nr_active)
		level->served_ns = sched->now;
	level->joined |= runnable && RB_EMPTY_NODE(&party->at[index].node);
	npu_party_update(party, index, runnable, sched->now);
}

/* Call after a change to a group's weight, or to whether it is throttled. */
void npu_levels_update_group(struct npu_sched *sched, struct npu_group *group)
{
	struct npu_share *share;
	unsigned int index;

	for (index = 0; index < DRM_NPU_NR_PRIORITIES; index++) {
		share = &group->party.at[index];
		sched->levels[index].recalled |= group->party.throttled && share->nr_issued;
		npu_level_update_party(sched, &group->party, index,
				       rb_first_cached(&share->runnable));
	}
}

/* Move a queue that has nothing in a ring. It is not active there until it is updated. */
static void npu_queue_move(struct npu_sched *sched, struct npu_queue *queue,
			   struct npu_group *group, unsigned int level)
{
	struct npu_group *old = npu_parent_group(&queue->party);

	npu_level_update_party(sched, &queue->party, queue->level, false);
	queue->level = level;
	if (group != old) {
		npu_party_init(&queue->party, &npu_group_get(group)->party);
		npu_group_put(sched, old);
	}
}

/* Call after any change to a queue or its requests. */
void npu_level_update(struct npu_sched *sched, struct npu_queue *queue)
{
	struct npu_group *now_in = npu_parent_group(&queue->party);
	bool runnable = npu_queue_advance(sched, queue), issued = !list_empty(&queue->issued);
	struct npu_group *group = runnable ? npu_queue_first(&queue->waiting)->group : now_in;

	if (group != now_in ||
	    (queue->level != queue->priority &&
	     (!runnable || queue->party.at[queue->level].planned_ns >= queue->boost_ns))) {
		if (issued)
			runnable = false;
		else
			npu_queue_move(sched, queue, group, queue->priority);
	}

	sched->nr_active_queues += (runnable || issued) - queue->active;
	queue->active = runnable || issued;
	npu_level_update_party(sched, &queue->party, queue->level, runnable);
}

static void npu_level_issue(struct npu_sched *sched, struct npu_level *level,
			    struct npu_queue *queue)
{
	struct npu_ticket *ticket = npu_queue_first(&queue->waiting);

	npu_ticket_set_state(ticket, NPU_TICKET_ISSUED);
	ticket->announced = false;
	ticket->planned_ns = min_not_zero((s64)*ticket->estimate_ns, npu_slice_ns());
	list_move_tail(&ticket->queue_node, &queue->issued);
	list_add_tail(&ticket->level_node, &level->issued);
	npu_party_plan(&queue->party, queue->level, ticket->planned_ns, 1);

	npu_rings_push(sched->rings, queue->level, &ticket->exec, sched->now);
	npu_level_update(sched, queue);
}

static void npu_level_remove(struct npu_ticket *ticket)
{
	list_del(&ticket->level_node);
	npu_party_plan(&ticket->queue->party, ticket->queue->level, -ticket->planned_ns, -1);
}

/* Return the requests that have not started from the ring to their queues. */
void npu_level_take_back(struct npu_sched *sched, struct npu_level *level)
{
	struct npu_ticket *ticket;
	struct npu_queue *queue;
	unsigned int count;

	if (list_empty(&level->issued) || !npu_sched_has_hardware(sched))
		return;

	count = npu_rings_flush(sched->rings, level - sched->levels);
	while (count--) {
		ticket = list_last_entry(&level->issued, struct npu_ticket, level_node);
		queue = ticket->queue;
		npu_level_remove(ticket);
		npu_ticket_requeue(ticket);
		npu_level_update(sched, queue);
	}
}

/* Whether a queue that has just joined would wait behind work that it ought to precede. */
static bool npu_level_plan_is_unfair(struct npu_sched *sched, struct npu_level *level)
{
	struct npu_ticket *ticket;

	if (!level->joined || npu_level_sums(sched, level)->nr_issued < 2)
		return false;

	list_for_each_entry_reverse(ticket, &level->issued, level_node) {
		if (ticket == npu_level_oldest(level))
			break;
		if (npu_party_plan_leads(&ticket->queue->party, ticket->planned_ns,
					 ticket->queue->level, NPU_GRANULE_NS))
			return true;
	}
	return false;
}

/* Returns whether a party has joined since the last time. */
bool npu_level_fill(struct npu_sched *sched, struct npu_level *level)
{
	const struct npu_share *sums = npu_level_sums(sched, level);
	bool issued = false, joined = level->joined;
	struct npu_rings *rings = sched->rings;
	struct npu_queue *queue;

	if (level->recalled || npu_level_plan_is_unfair(sched, level))
		npu_level_take_back(sched, level);
	level->joined = false;
	level->recalled = false;

	while (sums->nr_issued < NPU_SUBMIT_ENTRIES &&
	       (sums->nr_issued < 2 || sums->planned_ns < NPU_HORIZON_NS) &&
	       (queue = npu_level_first(sched, level)) && !READ_ONCE(rings->broken)) {
		npu_level_issue(sched, level, queue);
		issued = true;
	}

	if (issued)
		npu_rings_doorbell(rings, level - sched->levels);
	if (level->halted)
		npu_rings_restart(rings, level - sched->levels);
	level->halted = false;
	return joined;
}

/* Charge a run that has left its ring. Follow this with npu_level_update(). */
void npu_level_end_run(struct npu_sched *sched, struct npu_ticket *ticket)
{
	s64 ran_ns = READ_ONCE(ticket->exec.run.end_ns) - ticket->exec.run.start_ns;
	struct npu_queue *queue = ticket->queue;

	npu_party_charge(&queue->party, queue->level, ran_ns, sched->now);
	if (queue->level != queue->priority) {
		npu_party_charge(&queue->party, queue->priority, ran_ns, sched->now);
		npu_level_update_party(sched, &queue->party, queue->priority, false);
		queue->boost_ns -= ran_ns;
	}
	if (ticket->exec.run.status != NPU_HW_PREEMPTED || npu_ticket_has_advanced(ticket))
		sched->levels[queue->level].served_ns = sched->now;

	npu_caps_charge(sched, ticket);
	npu_level_remove(ticket);
}

/* Whether a run of less than a tick is better left alone: it is nearly over, or has paid enough. */
static bool npu_ticket_is_spared(struct npu_ticket *ticket, s64 ran_ns)
{
	const u64 *v = ticket->exec.result.counters.v;
	s64 left_ns = *ticket->estimate_ns - ran_ns;

	if (ticket->exec.run.resumed)
		left_ns = *ticket->estimate_ns - READ_ONCE(v[NPU_COUNTER_BUSY_NS]);
	return (*ticket->estimate_ns && abs(left_ns) < NPU_GRANULE_NS) ||
	       READ_ONCE(v[NPU_COUNTER_PREEMPT_CYCLES]) * NPU_WORK_PER_WASTE >
	       READ_ONCE(v[NPU_COUNTER_BUSY_CYCLES]);
}

/* For the oldest request in its ring, which need not have been seen to start. */
bool npu_level_turn_is_over(struct npu_sched *sched, struct npu_ticket *running)
{
	struct npu_queue *queue = running->queue;
	struct npu_level *level = &sched->levels[queue->level];
	const struct npu_run *run = &running->exec.run;
	u64 start_ns = READ_ONCE(run->start_ns) ?: max(run->pushed_ns, level->served_ns);
	s64 ran_ns = sched->now - start_ns;
	struct npu_ticket *ticket;

	if (ran_ns < npu_level_tick_ns() && npu_ticket_is_spared(running, ran_ns))
		return false;
	if (queue->level != queue->priority && ran_ns >= queue->boost_ns)
		return true;

	list_for_each_entry(ticket, &level->issued, level_node)
		if (npu_party_run_leads(&queue->party, ran_ns, &ticket->queue->party, queue->level,
					sched->now))
			return true;
	return npu_party_run_leads_runnable(&queue->party, ran_ns, queue->level, sched->now);
}

/* Move the first queue of @level up to @top for one slice. */
static void npu_level_boost(struct npu_sched *sched, struct npu_level *level, struct npu_level *top)
{
	struct npu_queue *queue;

	npu_level_take_back(sched, level);
	queue = npu_level_first(sched, level);
	if (!queue || !list_empty(&queue->issued))
		return;

	npu_queue_move(sched, queue, npu_parent_group(&queue->party), top - sched->levels);
	level->served_ns = sched->now;
	queue->party.at[queue->level].vtime = S64_MIN;
	queue->boost_ns = npu_slice_ns();
	npu_level_update(sched, queue);
}

void npu_levels_age(struct npu_sched *sched)
{
	u64 limit = (u64)READ_ONCE(starvation_ms) * NSEC_PER_MSEC;
	struct npu_level *level, *top = NULL;

	npu_for_each_level(level, sched) {
		if (!npu_level_sums(sched, level)->nr_active)
			continue;
		if (!top)
			top = level;
		else if (sched->now - level->served_ns > limit)
			npu_level_boost(sched, level, top);
	}
}
