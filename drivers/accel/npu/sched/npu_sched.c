// SPDX-License-Identifier: GPL-2.0-only
/*
 * The scheduler's events: a request arrives, is unblocked, completes, is stopped
 * or is lost in a reset. Each takes the lock, changes some queues and refills the
 * rings. npu_level.c decides whose turn it is.
 */

#include "npu_client.h"
#include "npu_compat.h"
#include "npu_device.h"
#include "npu_model.h"
#include "npu_request.h"

/* Fill the rings. Call at the end of every operation. */
void npu_sched_dispatch(struct npu_sched *sched)
{
	struct npu_level *level;

	lockdep_assert_held(&sched->lock);

	if (sched->mode != NPU_SCHED_ON)
		return;

	npu_for_each_level(level, sched)
		if (level->nr_active || level->halted)
			npu_level_fill(sched, level);

	if (READ_ONCE(npu_sched_rings(sched)->broken))
		npu_recovery_schedule(npu_sched_device(sched));

	if (sched->nr_active > 1 && !sched->ticking) {
		sched->ticking = true;
		hrtimer_start(&sched->tick, npu_level_tick_ns(), HRTIMER_MODE_REL);
	}
}

static void npu_request_announce(struct npu_request *req)
{
	if (req->sched.announced || !req->run.start_ns)
		return;

	req->sched.announced = true;
	if (req->run.resumed)
		npu_observe_resume(&req->observed, req->run.start_ns);
	else
		npu_observe_start(&req->observed, req->run.start_ns);
}

static void npu_request_learn(struct npu_request *req)
{
	u64 busy_ns = req->result.counters.v[NPU_COUNTER_BUSY_NS];
	u64 *estimate = &req->model->estimate_ns;

	*estimate = 1 + (*estimate ? (3 * *estimate + busy_ns) / 4 : busy_ns);
}

static void npu_sched_complete(struct npu_sched *sched, struct npu_request *req)
{
	struct npu_queue *queue = req->sched.queue;
	struct npu_level *level = &sched->levels[queue->level];
	u64 end_ns = req->run.end_ns;

	npu_request_announce(req);
	npu_level_charge(sched, level, req);
	npu_level_remove(level, req);

	switch (req->run.status) {
	case NPU_HW_DONE:
		npu_request_learn(req);
		npu_request_end(req, DRM_NPU_STATUS_OK, end_ns);
		break;
	case NPU_HW_FAULTED:
		npu_request_end(req, DRM_NPU_STATUS_FAULT, end_ns);
		break;
	case NPU_HW_ABORTED:
		npu_request_end(req, req->sched.stop ?: DRM_NPU_STATUS_DEVICE_ERROR, end_ns);
		break;
	case NPU_HW_PREEMPTED:
		npu_observe_preempt(&req->observed, end_ns);
		npu_level_take_back(sched, level);
		level->halted = true;

		/* Only a device that ignores the halt has started a later request of the queue. */
		if (!list_is_last(&req->sched.queue_node, &queue->issued)) {
			npu_request_end(req, DRM_NPU_STATUS_DEVICE_ERROR, end_ns);
			break;
		}
		if (npu_recovery_overran(req) && !req->sched.stop)
			req->sched.stop = DRM_NPU_STATUS_TIMEOUT;
		npu_request_requeue(req);
		break;
	}
	npu_level_update(sched, queue);
}

/* Act on what the device has completed. With @progress, return the running request, if any. */
struct npu_request *npu_sched_poll(struct npu_sched *sched, bool progress)
{
	struct npu_request *running, *req, *next;
	LIST_HEAD(completed);

	lockdep_assert_held(&sched->lock);

	running = npu_rings_poll(npu_sched_rings(sched), &completed, progress);
	sched->now = ktime_get_ns();
	list_for_each_entry_safe(req, next, &completed, run.node)
		npu_sched_complete(sched, req);

	if (running)
		npu_request_announce(running);
	return running;
}

static enum hrtimer_restart npu_sched_tick(struct hrtimer *timer)
{
	struct npu_sched *sched = container_of(timer, struct npu_sched, tick);
	struct npu_request *running;

	guard(spinlock_irqsave)(&sched->lock);

	if (sched->mode == NPU_SCHED_ON) {
		running = npu_sched_poll(sched, true);
		npu_levels_age(sched);
		if (running && npu_level_turn_is_over(sched, running))
			npu_rings_preempt(npu_sched_rings(sched), running);
	}

	/* This sets the timer again if queues still compete. */
	sched->ticking = false;
	npu_sched_dispatch(sched);
	return HRTIMER_NORESTART;
}

/* The interrupt's work. A thread may do it first, rather than wait for another CPU to. */
void npu_sched_interrupt(struct npu_sched *sched)
{
	if (!npu_rings_pending(npu_sched_rings(sched)))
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
	struct npu_request *req;

	if (!list_empty(&queue->issued))
		npu_level_take_back(sched, &sched->levels[queue->level]);

	list_for_each_entry(req, &queue->issued, sched.queue_node)
		if (req->sched.stop && req->sched.state == NPU_REQUEST_ISSUED &&
		    npu_sched_has_hardware(sched))
			npu_rings_abort(npu_sched_rings(sched), req);
	npu_level_update(sched, queue);
}

/* Tell @req to stop with @status, unless it is over or stopping already. */
bool npu_sched_stop(struct npu_sched *sched, struct npu_request *req, enum drm_npu_status status)
{
	lockdep_assert_held(&sched->lock);

	if (!npu_request_mark_stopped(req, status))
		return false;

	if (req->sched.state == NPU_REQUEST_ISSUED)
		npu_queue_abort(sched, req->sched.queue);
	else
		npu_level_update(sched, req->sched.queue);
	return true;
}

bool npu_sched_stop_request(struct npu_sched *sched, struct npu_request *req,
			    enum drm_npu_status status)
{
	bool stopped;

	guard(spinlock_irqsave)(&sched->lock);

	sched->now = ktime_get_ns();
	stopped = npu_sched_stop(sched, req, status);
	npu_sched_dispatch(sched);
	return stopped;
}

unsigned int npu_sched_stop_client(struct npu_sched *sched, struct npu_client *client,
				   enum drm_npu_status status)
{
	struct npu_request *req;
	struct npu_queue *queue;
	unsigned int count = 0;

	guard(spinlock_irq)(&sched->lock);

	sched->now = ktime_get_ns();
	for (queue = client->queues; queue < client->queues + DRM_NPU_NR_PRIORITIES; queue++) {
		list_for_each_entry(req, &queue->issued, sched.queue_node)
			count += npu_request_mark_stopped(req, status);
		list_for_each_entry(req, &queue->waiting, sched.queue_node)
			count += npu_request_mark_stopped(req, status);
		npu_queue_abort(sched, queue);
	}
	npu_sched_dispatch(sched);
	return count;
}

static enum hrtimer_restart npu_request_expire(struct hrtimer *timer)
{
	struct npu_request *req = container_of(timer, struct npu_request, deadline);

	npu_sched_stop_request(&req->client->ndev->sched, req, DRM_NPU_STATUS_DEADLINE);
	return HRTIMER_NORESTART;
}

/* Add @req to its queue. Follow the last of a batch with npu_sched_kick(). */
void npu_sched_enqueue(struct npu_sched *sched, struct npu_request *req)
{
	struct npu_queue *queue = req->sched.queue;

	guard(spinlock_irq)(&sched->lock);

	sched->now = max(sched->now, req->result.queued_ns);
	if (req->deadline_ns) {
		hrtimer_setup(&req->deadline, npu_request_expire, CLOCK_MONOTONIC,
			      HRTIMER_MODE_ABS);
		if (req->deadline_ns > sched->now)
			hrtimer_start(&req->deadline, req->deadline_ns, HRTIMER_MODE_ABS);
		else if (!req->sched.stop)
			req->sched.stop = DRM_NPU_STATUS_DEADLINE;
	}

	req->sched.state = req->job ? NPU_REQUEST_BLOCKED : NPU_REQUEST_READY;
	if (req->job && req->sched.stop)
		npu_job_stop_waiting(req->job);

	list_add_tail(&req->sched.queue_node, &queue->waiting);
	if (list_is_singular(&queue->waiting))
		npu_level_update(sched, queue);

	npu_recovery_watch(npu_sched_device(sched));
}

/* The fences that @req waited for have signalled, or it has been stopped. */
void npu_sched_unblock(struct npu_sched *sched, struct npu_request *req, bool failed)
{
	guard(spinlock_irq)(&sched->lock);

	sched->now = ktime_get_ns();
	if (failed && !req->sched.stop)
		req->sched.stop = DRM_NPU_STATUS_DEPENDENCY;
	req->sched.state = NPU_REQUEST_READY;
	npu_level_update(sched, req->sched.queue);

	npu_recovery_watch(npu_sched_device(sched));
	npu_sched_dispatch(sched);
}

void npu_sched_kick(struct npu_sched *sched)
{
	guard(spinlock_irq)(&sched->lock);

	sched->now = ktime_get_ns();
	npu_sched_dispatch(sched);
}

/* The request that the device is running, or else is about to. */
struct npu_request *npu_sched_first_issued(struct npu_sched *sched)
{
	struct npu_request *req, *first = NULL;
	struct npu_level *level;

	lockdep_assert_held(&sched->lock);

	npu_for_each_level(level, sched) {
		req = list_first_entry_or_null(&level->issued, struct npu_request,
					       sched.level_node);
		if (req && (!first || READ_ONCE(req->run.start_ns)))
			first = req;
	}
	return first;
}

/* Empty the rings, and ask the device to save whatever it has started. */
void npu_sched_recall(struct npu_sched *sched)
{
	struct npu_level *level;
	struct npu_request *req;

	lockdep_assert_held(&sched->lock);

	npu_for_each_level(level, sched)
		npu_level_take_back(sched, level);
	npu_for_each_level(level, sched)
		list_for_each_entry(req, &level->issued, sched.level_node)
			npu_rings_preempt(npu_sched_rings(sched), req);
}

/* End an issued request that a reset has lost. */
void npu_sched_fail(struct npu_sched *sched, struct npu_request *req, enum drm_npu_status status)
{
	struct npu_queue *queue = req->sched.queue;

	lockdep_assert_held(&sched->lock);

	npu_request_announce(req);
	npu_level_charge(sched, &sched->levels[queue->level], req);
	npu_level_remove(&sched->levels[queue->level], req);
	npu_request_end(req, status, sched->now);
	npu_level_update(sched, queue);
}

/* Fail every request with @status from now on. None is issued. */
void npu_sched_kill(struct npu_sched *sched, enum drm_npu_status status)
{
	struct npu_level *level;
	struct npu_queue *queue;

	lockdep_assert_held(&sched->lock);

	sched->now = ktime_get_ns();
	sched->mode = NPU_SCHED_DEAD;
	sched->dead_status = status;
	npu_for_each_level(level, sched)
		while ((queue = npu_level_first(level)))
			npu_level_update(sched, queue);
}

enum drm_npu_state npu_sched_state(struct npu_sched *sched)
{
	switch (READ_ONCE(sched->mode)) {
	case NPU_SCHED_OFF:
		return DRM_NPU_STATE_SUSPENDED;
	case NPU_SCHED_RESETTING:
		return DRM_NPU_STATE_RESETTING;
	case NPU_SCHED_DEAD:
		return DRM_NPU_STATE_FAILED;
	default:
		return READ_ONCE(sched->nr_active) ? DRM_NPU_STATE_BUSY : DRM_NPU_STATE_IDLE;
	}
}

bool npu_sched_is_running(struct npu_sched *sched, struct npu_client *client)
{
	struct npu_request *req;

	guard(spinlock_irq)(&sched->lock);

	req = npu_sched_first_issued(sched);
	return req && req->client == client;
}

void npu_sched_init(struct npu_sched *sched)
{
	struct npu_level *level;

	spin_lock_init(&sched->lock);
	hrtimer_setup(&sched->tick, npu_sched_tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	npu_for_each_level(level, sched)
		INIT_LIST_HEAD(&level->issued);
}
