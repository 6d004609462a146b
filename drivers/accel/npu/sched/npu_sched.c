// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Scheduling
 *
 * A request is a ticket here, in the queue of its client and priority. This file
 * handles the events: a ticket arrives, is unblocked, completes, is stopped or is
 * lost in a reset. Each takes the lock, changes some queues and refills the rings.
 * npu_level.c decides whose turn it is, npu_cap.c who has had enough, and
 * npu_queue.c keeps each queue in order.
 *
 * There is no thread. The submitter, the interrupt handler or a timer does the
 * work, so nothing under the lock sleeps or allocates.
 */

#include <linux/moduleparam.h>
#include <linux/pm_runtime.h>

#include <drm/drm_device.h>
#include <drm/drm_managed.h>

#include "npu_compat.h"
#include "npu_rings.h"
#include "npu_sched_state.h"

/* The least wait for a run to finish its first task, before it is looked at again. */
#define NPU_RECHECK_NS		(50 * NSEC_PER_USEC)

static unsigned int max_run_ms = 60000;
module_param(max_run_ms, uint, 0644);
MODULE_PARM_DESC(max_run_ms, "Device time that a request may have, in ms (default 60000)");

static void npu_sched_arm_watchdog(struct npu_sched *sched)
{
	queue_delayed_work(sched->wq, sched->watchdog, msecs_to_jiffies(NPU_WATCHDOG_MS));
}

/* If there is work for the device, wake it and keep watch. */
static void npu_sched_watch(struct npu_sched *sched)
{
	lockdep_assert_held(&sched->lock);

	if (sched->watched || !sched->nr_active_queues)
		return;

	sched->watched = true;
	pm_runtime_get(sched->dev);
	npu_sched_arm_watchdog(sched);
}

static void npu_sched_tick_by(struct npu_sched *sched, u64 time_ns)
{
	if (time_ns >= sched->tick_ns)
		return;

	sched->tick_ns = time_ns;
	hrtimer_start(&sched->tick, time_ns, HRTIMER_MODE_ABS);
}

/* Fill the rings. Call at the end of every operation. */
static void npu_sched_dispatch(struct npu_sched *sched)
{
	struct npu_ticket *first = NULL;
	struct npu_level *level;
	bool joined;

	lockdep_assert_held(&sched->lock);

	if (sched->mode != NPU_SCHED_ON)
		return;

	npu_for_each_level(level, sched) {
		joined = npu_level_fill(sched, level);
		if (first)
			continue;

		/* A client with one request at a time gets its share only if it need not wait. */
		first = npu_level_oldest(level);
		if (joined && first && sched->nr_active_queues > 1 &&
		    npu_level_turn_is_over(sched, first))
			npu_sched_tick_by(sched, sched->now);
	}

	/* Broken rings need a reset, which should not wait for the watchdog's next look. */
	if (READ_ONCE(sched->rings->broken))
		mod_delayed_work(sched->wq, sched->watchdog, 0);

	npu_sched_tick_by(sched, npu_caps_next_release(sched));
	if (first && (sched->nr_active_queues > 1 || npu_group_is_capped(first->group)))
		npu_sched_tick_by(sched, sched->now + min(npu_level_tick_ns(), NPU_CAP_TICK_NS));
}

static void npu_ticket_announce(struct npu_ticket *ticket)
{
	if (ticket->announced || !ticket->exec.run.start_ns)
		return;

	ticket->announced = true;
	if (ticket->exec.run.resumed)
		npu_source_resume(&ticket->exec.observed, ticket->exec.run.start_ns);
	else
		npu_source_start(&ticket->exec.observed, ticket->exec.run.start_ns);
}

static void npu_ticket_learn(struct npu_ticket *ticket)
{
	u64 busy_ns = ticket->exec.result.counters.v[NPU_COUNTER_BUSY_NS];
	u64 *estimate = ticket->estimate_ns;

	*estimate = 1 + (*estimate ? (3 * *estimate + busy_ns) / 4 : busy_ns);
}

static bool npu_ticket_overran(struct npu_ticket *ticket)
{
	ticket->run_ns += npu_ticket_step_ns(ticket, &ticket->seen_ns);
	return ticket->run_ns > (u64)READ_ONCE(max_run_ms) * NSEC_PER_MSEC;
}

static void npu_sched_complete(struct npu_sched *sched, struct npu_ticket *ticket)
{
	struct npu_queue *queue = ticket->queue;
	struct npu_level *level = &sched->levels[queue->level];
	u64 end_ns = ticket->exec.run.end_ns;

	npu_ticket_announce(ticket);
	npu_level_end_run(sched, ticket);

	switch (ticket->exec.run.status) {
	case NPU_HW_DONE:
		npu_ticket_learn(ticket);
		npu_ticket_end(ticket, DRM_NPU_STATUS_OK, end_ns);
		break;
	case NPU_HW_FAULTED:
		npu_ticket_end(ticket, DRM_NPU_STATUS_FAULT, end_ns);
		break;
	case NPU_HW_ABORTED:
		npu_ticket_end(ticket, ticket->stop ?: DRM_NPU_STATUS_DEVICE_ERROR, end_ns);
		break;
	case NPU_HW_PREEMPTED:
		npu_source_preempt(&ticket->exec.observed, end_ns);
		npu_level_take_back(sched, level);
		level->halted = true;

		/* Only a device that ignores the halt has started a later request of the queue. */
		if (!list_is_last(&ticket->queue_node, &queue->issued)) {
			npu_ticket_end(ticket, DRM_NPU_STATUS_DEVICE_ERROR, end_ns);
			break;
		}
		if (npu_ticket_overran(ticket) && !ticket->stop)
			ticket->stop = DRM_NPU_STATUS_TIMEOUT;
		npu_ticket_requeue(ticket);
		break;
	}
	npu_level_update(sched, queue);
}

/* Act on what the device has completed. With @progress, return the running request, if any. */
static struct npu_ticket *npu_sched_poll(struct npu_sched *sched, bool progress)
{
	struct npu_ticket *ticket, *next;
	struct npu_exec *running;
	LIST_HEAD(completed);

	lockdep_assert_held(&sched->lock);

	running = npu_rings_poll(sched->rings, &completed, progress);
	sched->now = ktime_get_ns();
	list_for_each_entry_safe(ticket, next, &completed, exec.run.node)
		npu_sched_complete(sched, ticket);
	if (!running)
		return NULL;

	ticket = container_of(running, struct npu_ticket, exec);
	npu_ticket_announce(ticket);
	return ticket;
}

static void npu_sched_check_turn(struct npu_sched *sched, struct npu_ticket *running)
{
	u64 ran_ns = sched->now - running->exec.run.start_ns;

	npu_caps_charge(sched, running);
	if (!npu_group_is_throttled(running->group) && !npu_level_turn_is_over(sched, running))
		return;

	/* However long a restore takes, a run gets something done. */
	if (npu_ticket_has_advanced(running))
		npu_rings_preempt(sched->rings, &running->exec);
	else
		npu_sched_tick_by(sched, sched->now + max_t(u64, ran_ns, NPU_RECHECK_NS));
}

static enum hrtimer_restart npu_sched_tick(struct hrtimer *timer)
{
	struct npu_sched *sched = container_of(timer, struct npu_sched, tick);
	struct npu_ticket *running;

	guard(spinlock_irqsave)(&sched->lock);

	sched->tick_ns = U64_MAX;
	if (sched->mode != NPU_SCHED_ON)
		return HRTIMER_NORESTART;

	running = npu_sched_poll(sched, true);
	npu_caps_release(sched, sched->now);
	npu_levels_age(sched);
	if (running)
		npu_sched_check_turn(sched, running);
	npu_sched_dispatch(sched);
	return HRTIMER_NORESTART;
}

/* The interrupt's work. A thread may do it first, rather than wait for another CPU to. */
void npu_sched_interrupt(struct npu_sched *sched)
{
	if (!npu_rings_pending(sched->rings))
		return;

	guard(spinlock_irqsave)(&sched->lock);

	if (npu_sched_has_hardware(sched)) {
		npu_sched_poll(sched, false);
		npu_sched_dispatch(sched);
	}
}

/* Get the queue's stopped requests out of the ring and off the device. */
static void npu_queue_abort(struct npu_sched *sched, struct npu_queue *queue)
{
	struct npu_ticket *ticket;

	if (!list_empty(&queue->issued))
		npu_level_take_back(sched, &sched->levels[queue->level]);

	list_for_each_entry(ticket, &queue->issued, queue_node)
		if (ticket->stop && ticket->state == NPU_TICKET_ISSUED &&
		    npu_sched_has_hardware(sched))
			npu_rings_abort(sched->rings, &ticket->exec);
	npu_level_update(sched, queue);
}

/* Tell @ticket to stop with @status, unless it is over or stopping already. */
static bool npu_sched_stop(struct npu_sched *sched, struct npu_ticket *ticket,
			   enum drm_npu_status status)
{
	lockdep_assert_held(&sched->lock);

	if (!npu_ticket_mark_stopped(ticket, status))
		return false;

	if (ticket->state == NPU_TICKET_ISSUED)
		npu_queue_abort(sched, ticket->queue);
	else
		npu_level_update(sched, ticket->queue);
	return true;
}

bool npu_sched_stop_ticket(struct npu_sched *sched, struct npu_ticket *ticket,
			   enum drm_npu_status status)
{
	bool stopped;

	guard(spinlock_irqsave)(&sched->lock);

	sched->now = ktime_get_ns();
	stopped = npu_sched_stop(sched, ticket, status);
	npu_sched_dispatch(sched);
	return stopped;
}

unsigned int npu_sched_stop_queues(struct npu_sched *sched, struct npu_queue **queues,
				   enum drm_npu_status status)
{
	struct npu_ticket *ticket;
	unsigned int priority, count = 0;

	guard(spinlock_irq)(&sched->lock);

	sched->now = ktime_get_ns();
	for (priority = 0; priority < DRM_NPU_NR_PRIORITIES; priority++) {
		struct npu_queue *queue = queues[priority];

		list_for_each_entry(ticket, &queue->issued, queue_node)
			count += npu_ticket_mark_stopped(ticket, status);
		list_for_each_entry(ticket, &queue->waiting, queue_node)
			count += npu_ticket_mark_stopped(ticket, status);
		npu_queue_abort(sched, queue);
	}
	npu_sched_dispatch(sched);
	return count;
}

static enum hrtimer_restart npu_ticket_expire(struct hrtimer *timer)
{
	struct npu_ticket *ticket = container_of(timer, struct npu_ticket, deadline);

	npu_sched_stop_ticket(ticket->queue->sched, ticket, DRM_NPU_STATUS_DEADLINE);
	return HRTIMER_NORESTART;
}

/*
 * Add @ticket to its queue, after npu_queue_prepare(). Follow the last of a batch
 * with npu_sched_kick().
 */
void npu_sched_enqueue(struct npu_sched *sched, struct npu_ticket *ticket, bool blocked)
{
	struct npu_queue *queue = ticket->queue;

	guard(spinlock_irq)(&sched->lock);

	sched->now = max(sched->now, ticket->exec.result.queued_ns);
	if (ticket->deadline_ns) {
		hrtimer_setup(&ticket->deadline, npu_ticket_expire, CLOCK_MONOTONIC,
			      HRTIMER_MODE_ABS);
		if (ticket->deadline_ns > sched->now)
			hrtimer_start(&ticket->deadline, ticket->deadline_ns, HRTIMER_MODE_ABS);
		else if (!ticket->stop)
			ticket->stop = DRM_NPU_STATUS_DEADLINE;
	}

	ticket->group = npu_group_get(queue->next_group);
	npu_ticket_set_state(ticket, blocked ? NPU_TICKET_BLOCKED : NPU_TICKET_READY);
	if (blocked && ticket->stop)
		sched->ops.stop_waiting(ticket);

	list_add_tail(&ticket->queue_node, &queue->waiting);
	if (list_is_singular(&queue->waiting))
		npu_level_update(sched, queue);

	npu_sched_watch(sched);
}

/* The fences that @ticket waited for have signalled, or it has been stopped. */
void npu_sched_unblock(struct npu_sched *sched, struct npu_ticket *ticket, bool failed)
{
	guard(spinlock_irq)(&sched->lock);

	sched->now = ktime_get_ns();
	if (failed && !ticket->stop)
		ticket->stop = DRM_NPU_STATUS_DEPENDENCY;
	npu_ticket_set_state(ticket, NPU_TICKET_READY);
	npu_level_update(sched, ticket->queue);

	npu_sched_watch(sched);
	npu_sched_dispatch(sched);
}

void npu_sched_kick(struct npu_sched *sched)
{
	guard(spinlock_irq)(&sched->lock);

	sched->now = ktime_get_ns();
	npu_sched_dispatch(sched);
}

/* What ran before the change is charged by the old limit. */
void npu_sched_limit_changed(struct npu_sched *sched, u64 cgroup_id)
{
	struct npu_ticket *running;
	struct npu_group *group;

	guard(spinlock_irqsave)(&sched->lock);

	group = npu_group_of_cgroup(sched, cgroup_id);
	if (!group || sched->mode == NPU_SCHED_DEAD)
		return;

	sched->now = ktime_get_ns();
	running = sched->mode == NPU_SCHED_ON ? npu_sched_poll(sched, true) : NULL;
	if (running)
		npu_caps_charge(sched, running);
	npu_group_read_limit(sched, group);
	npu_levels_update_group(sched, group);
	npu_sched_dispatch(sched);
}

/* Wait for any callback that is under way to return. */
void npu_sched_barrier(struct npu_sched *sched)
{
	guard(spinlock_irq)(&sched->lock);
}

/* The request that the device is running, or else is about to. */
static struct npu_ticket *npu_sched_first_issued(struct npu_sched *sched)
{
	struct npu_ticket *ticket, *first = NULL;
	struct npu_level *level;

	lockdep_assert_held(&sched->lock);

	npu_for_each_level(level, sched) {
		ticket = npu_level_oldest(level);
		if (ticket && (!first || READ_ONCE(ticket->exec.run.start_ns)))
			first = ticket;
	}
	return first;
}

bool npu_sched_is_running(struct npu_sched *sched, struct npu_queue **queues)
{
	struct npu_ticket *ticket;

	guard(spinlock_irq)(&sched->lock);

	ticket = npu_sched_first_issued(sched);
	return ticket && ticket->queue == queues[ticket->queue->priority];
}

/*
 * The watchdog's look at a device that is on: take completions whose interrupt was
 * lost, and stop a request that has run too long. Return whether the device has work.
 */
bool npu_sched_look(struct npu_sched *sched)
{
	struct npu_ticket *running;

	guard(spinlock_irq)(&sched->lock);

	running = npu_sched_poll(sched, true);
	if (!READ_ONCE(sched->rings->broken)) {
		if (running && npu_ticket_overran(running))
			npu_sched_stop(sched, running, DRM_NPU_STATUS_TIMEOUT);
		npu_sched_dispatch(sched);
	}
	return npu_sched_first_issued(sched);
}

/* Have the watchdog look again, or let the device sleep if it has no more work. */
void npu_sched_end_look(struct npu_sched *sched)
{
	guard(spinlock_irq)(&sched->lock);

	if (sched->nr_active_queues) {
		npu_sched_arm_watchdog(sched);
	} else if (sched->watched) {
		sched->watched = false;
		pm_runtime_mark_last_busy(sched->dev);
		pm_runtime_put_autosuspend(sched->dev);
	}
}

/* Empty the rings, and ask the device to save what it has started. Return whether it has any. */
bool npu_sched_recall(struct npu_sched *sched)
{
	struct npu_ticket *ticket;
	struct npu_level *level;

	guard(spinlock_irq)(&sched->lock);

	npu_sched_poll(sched, false);
	npu_for_each_level(level, sched)
		npu_level_take_back(sched, level);
	npu_for_each_level(level, sched)
		list_for_each_entry(ticket, &level->issued, level_node)
			npu_rings_preempt(sched->rings, &ticket->exec);
	return npu_sched_first_issued(sched);
}

/*
 * End with @status the requests that a reset has lost. Return the ID of the
 * first, which also goes into @dump unless that is NULL, or 0.
 */
u64 npu_sched_fail_issued(struct npu_sched *sched, enum drm_npu_status status,
			  struct drm_npu_coredump_request *dump)
{
	struct npu_ticket *ticket;
	struct npu_level *level;
	struct npu_queue *queue;
	u64 guilty = 0;

	guard(spinlock_irq)(&sched->lock);

	npu_sched_poll(sched, false);
	while ((ticket = npu_sched_first_issued(sched))) {
		queue = ticket->queue;
		if (!guilty && dump) {
			dump->priority = queue->priority;
			dump->status = status;
			sched->ops.describe(ticket, dump);
		}
		guilty = guilty ?: ticket->exec.result.id;

		npu_ticket_announce(ticket);
		npu_level_end_run(sched, ticket);
		npu_ticket_end(ticket, status, sched->now);
		npu_level_update(sched, queue);
	}

	npu_for_each_level(level, sched)
		level->halted = false;
	return guilty;
}

/* Fail every request with @status from now on. None is issued. */
void npu_sched_kill(struct npu_sched *sched, enum drm_npu_status status)
{
	struct npu_level *level;
	struct npu_queue *queue;

	guard(spinlock_irq)(&sched->lock);

	sched->now = ktime_get_ns();
	WRITE_ONCE(sched->mode, NPU_SCHED_DEAD);
	sched->dead_status = status;
	npu_caps_release(sched, U64_MAX);
	npu_for_each_level(level, sched)
		while ((queue = npu_level_first(sched, level)))
			npu_level_update(sched, queue);
}

enum npu_sched_mode npu_sched_mode(struct npu_sched *sched)
{
	return READ_ONCE(sched->mode);
}

void npu_sched_set_mode(struct npu_sched *sched, enum npu_sched_mode mode)
{
	guard(spinlock_irq)(&sched->lock);
	WRITE_ONCE(sched->mode, mode);
}

enum drm_npu_state npu_sched_state(struct npu_sched *sched)
{
	switch (npu_sched_mode(sched)) {
	case NPU_SCHED_OFF:
		return DRM_NPU_STATE_SUSPENDED;
	case NPU_SCHED_RESETTING:
		return DRM_NPU_STATE_RESETTING;
	case NPU_SCHED_DEAD:
		return DRM_NPU_STATE_FAILED;
	default:
		return READ_ONCE(sched->nr_active_queues) ? DRM_NPU_STATE_BUSY : DRM_NPU_STATE_IDLE;
	}
}

static void npu_sched_release(struct drm_device *drm, void *sched)
{
	npu_groups_fini(sched);
}

struct npu_sched *npu_sched_create(struct drm_device *drm, struct npu_rings *rings,
				   const struct npu_sched_ops *ops)
{
	struct npu_sched *sched = drmm_kzalloc(drm, sizeof(*sched), GFP_KERNEL);
	struct npu_level *level;

	if (!sched)
		return NULL;

	sched->dev = drm->dev;
	sched->rings = rings;
	sched->ops = *ops;
	spin_lock_init(&sched->lock);
	hrtimer_setup(&sched->tick, npu_sched_tick, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	sched->tick_ns = U64_MAX;
	npu_groups_init(sched);
	npu_for_each_level(level, sched)
		INIT_LIST_HEAD(&level->issued);
	return drmm_add_action(drm, npu_sched_release, sched) ? NULL : sched;
}

/* @watchdog is queued when work arrives and when the rings break. It ends each look. */
void npu_sched_set_watchdog(struct npu_sched *sched, struct workqueue_struct *wq,
			    struct delayed_work *watchdog)
{
	sched->wq = wq;
	sched->watchdog = watchdog;
}

/* Stop the timers of a scheduler that has been killed. */
void npu_sched_fini(struct npu_sched *sched)
{
	hrtimer_cancel(&sched->tick);
	cancel_delayed_work_sync(sched->watchdog);

	guard(spinlock_irq)(&sched->lock);
	if (sched->watched)
		pm_runtime_put_noidle(sched->dev);
	sched->watched = false;
}
