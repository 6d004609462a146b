// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Scheduling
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
 *
 * A queue's requests finish in order. One that is stopped before it runs waits
 * for its turn, and then finishes without going to the device.
 */

#include <linux/moduleparam.h>

#include "npu_client.h"
#include "npu_compat.h"
#include "npu_device.h"
#include "npu_model.h"
#include "npu_request.h"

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

#define npu_for_each_level(level, sched) \
	for (level = &(sched)->levels[DRM_NPU_PRIORITY_HIGH]; level >= (sched)->levels; level--)

static s64 npu_slice_ns(void)
{
	return (s64)max(READ_ONCE(time_slice_us), NPU_MIN_SLICE_US) * NSEC_PER_USEC;
}

static struct npu_device *npu_sched_device(struct npu_sched *sched)
{
	return container_of(sched, struct npu_device, sched);
}

static struct npu_rings *npu_sched_rings(struct npu_sched *sched)
{
	return &npu_sched_device(sched)->rings;
}

static bool npu_sched_has_hardware(struct npu_sched *sched)
{
	return sched->mode == NPU_SCHED_ON || sched->mode == NPU_SCHED_STOPPING;
}

static struct npu_request *npu_queue_first(struct list_head *list)
{
	return list_first_entry_or_null(list, struct npu_request, sched.queue_node);
}

static struct npu_queue *npu_level_first(struct npu_level *level)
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
	level->nr_active += active ? 1 : -1;
	sched->nr_active += active ? 1 : -1;
	if (!active)
		return;

	/* Idleness earns a little credit, so that a client with one request at a time keeps up. */
	*vtime = max(*vtime, level->vclock - npu_slice_ns() / 2);
	level->joined = true;
	if (level->nr_active == 1)
		level->served_ns = sched->now;
	else if (level->nr_active == 2)
		level->shared_ns = sched->now;
}

static void npu_request_end(struct npu_request *req, enum drm_npu_status status, u64 end_ns)
{
	struct drm_npu_result *result = &req->result;

	req->sched.state = NPU_REQUEST_ENDED;
	result->status = status;
	result->end_ns = max3(end_ns, result->queued_ns, req->run.end_ns);
	if (!result->start_ns) {
		result->start_ns = result->end_ns;
		result->counters.v[NPU_COUNTER_QUEUE_NS] = result->end_ns - result->queued_ns;
	}
}

static void npu_request_finish(struct npu_request *req)
{
	list_del(&req->sched.queue_node);
	req->sched.state = NPU_REQUEST_FINISHED;
	npu_results_finish(req);
}

/* Finish the requests at the front that are over. Return whether the next can be issued. */
static bool npu_queue_advance(struct npu_sched *sched, struct npu_queue *queue)
{
	enum drm_npu_status stop;
	struct npu_request *req;

	while ((req = npu_queue_first(&queue->issued)) && req->sched.state == NPU_REQUEST_ENDED)
		npu_request_finish(req);

	while ((req = npu_queue_first(&queue->waiting)) && req->sched.state == NPU_REQUEST_READY) {
		stop = req->sched.stop ?: sched->dead_status;
		if (!stop)
			return true;
		if (!list_empty(&queue->issued))
			break;

		npu_request_end(req, stop, sched->now);
		npu_request_finish(req);
	}
	return false;
}

/* Call after any change to a queue or its requests. */
static void npu_queue_update(struct npu_sched *sched, struct npu_queue *queue)
{
	bool runnable = npu_queue_advance(sched, queue);

	if (!RB_EMPTY_NODE(&queue->node)) {
		rb_erase_cached(&queue->node, &sched->levels[queue->level].runnable);
		RB_CLEAR_NODE(&queue->node);
	}

	if (queue->level != queue->priority && (!runnable || queue->planned_ns >= queue->boost_ns)) {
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
	struct npu_request *req = npu_queue_first(&queue->waiting);

	req->sched.state = NPU_REQUEST_ISSUED;
	req->sched.announced = false;
	req->sched.vstart = npu_queue_key(queue);
	req->sched.planned_ns = min_not_zero((s64)req->model->estimate_ns, npu_slice_ns());
	list_move_tail(&req->sched.queue_node, &queue->issued);
	list_add_tail(&req->sched.level_node, &level->issued);
	queue->planned_ns += req->sched.planned_ns;
	level->planned_ns += req->sched.planned_ns;
	level->nr_issued++;

	npu_rings_push(npu_sched_rings(sched), queue->level, req, sched->now);
	npu_queue_update(sched, queue);
}

static void npu_level_remove(struct npu_level *level, struct npu_request *req)
{
	list_del(&req->sched.level_node);
	req->sched.queue->planned_ns -= req->sched.planned_ns;
	level->planned_ns -= req->sched.planned_ns;
	level->nr_issued--;
}

static void npu_request_requeue(struct npu_request *req)
{
	req->sched.state = NPU_REQUEST_READY;
	list_move(&req->sched.queue_node, &req->sched.queue->waiting);
}

/* Return the requests that have not started from the ring to their queues. */
static void npu_level_take_back(struct npu_sched *sched, struct npu_level *level)
{
	struct npu_request *req;
	struct npu_queue *queue;
	unsigned int count;

	if (!level->nr_issued || !npu_sched_has_hardware(sched))
		return;

	for (count = npu_rings_flush(npu_sched_rings(sched), level - sched->levels); count; count--) {
		req = list_last_entry(&level->issued, struct npu_request, sched.level_node);
		queue = req->sched.queue;
		npu_level_remove(level, req);
		npu_request_requeue(req);
		npu_queue_update(sched, queue);
	}
}

/* Whether a queue that has just joined would wait behind work that it ought to precede. */
static bool npu_level_plan_is_unfair(struct npu_level *level)
{
	struct npu_queue *queue = npu_level_first(level);
	struct npu_request *first, *last;

	if (!level->joined || !queue || level->nr_issued < 2)
		return false;

	first = list_first_entry(&level->issued, struct npu_request, sched.level_node);
	last = list_last_entry(&level->issued, struct npu_request, sched.level_node);
	return level->planned_ns - first->sched.planned_ns > NPU_GRANULE_NS &&
	       last->sched.vstart - npu_queue_key(queue) > NPU_GRANULE_NS;
}

static void npu_level_fill(struct npu_sched *sched, struct npu_level *level)
{
	struct npu_rings *rings = npu_sched_rings(sched);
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
		hrtimer_start(&sched->tick, npu_slice_ns() / NPU_TICKS_PER_SLICE, HRTIMER_MODE_REL);
	}
}

static bool npu_request_has_advanced(struct npu_request *req)
{
	return READ_ONCE(req->result.counters.v[NPU_COUNTER_TASKS]) > req->run.tasks_before;
}

/* What a run has cost so far. Time for which nobody else was asking costs a slice at most. */
static s64 npu_level_cost(struct npu_sched *sched, struct npu_level *level, struct npu_run *run)
{
	s64 shared = level->nr_active > 1 ? sched->now - level->shared_ns : 0;

	return min_t(s64, READ_ONCE(run->end_ns) - run->start_ns, shared + npu_slice_ns());
}

static void npu_level_charge(struct npu_sched *sched, struct npu_level *level,
			     struct npu_request *req)
{
	s64 cost = npu_level_cost(sched, level, &req->run);
	struct npu_queue *queue = req->sched.queue;

	level->vclock = max(level->vclock, queue->vtime[queue->level]);
	queue->vtime[queue->level] += cost;
	if (queue->level != queue->priority) {
		queue->vtime[queue->priority] += cost;
		queue->boost_ns -= cost;
	}

	if (req->run.status != NPU_HW_PREEMPTED || npu_request_has_advanced(req))
		level->served_ns = sched->now;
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
	npu_queue_update(sched, queue);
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

/* The least virtual time of the level's active queues other than @but. */
static s64 npu_level_least_vtime(struct npu_level *level, struct npu_queue *but)
{
	struct rb_node *node = rb_first_cached(&level->runnable);
	struct npu_request *req;
	s64 least = S64_MAX;

	if (node == &but->node)
		node = rb_next(node);
	if (node)
		least = npu_queue_key(rb_entry(node, struct npu_queue, node));

	list_for_each_entry(req, &level->issued, sched.level_node)
		if (req->sched.queue != but)
			least = min(least, req->sched.queue->vtime[but->level]);
	return least;
}

static bool npu_sched_turn_is_over(struct npu_sched *sched, struct npu_request *running)
{
	struct npu_queue *queue = running->sched.queue;
	struct npu_level *level = &sched->levels[queue->level];
	s64 cost = npu_level_cost(sched, level, &running->run);

	/* However long a restore takes, a run gets something done. */
	if (cost < npu_slice_ns() / NPU_TICKS_PER_SLICE || !npu_request_has_advanced(running))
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
	npu_queue_update(sched, queue);
}

static void npu_sched_age(struct npu_sched *sched)
{
	u64 limit = (u64)READ_ONCE(starvation_ms) * NSEC_PER_MSEC;
	struct npu_level *level, *top = NULL;

	npu_for_each_level(level, sched) {
		if (!level->nr_active)
			continue;
		if (!top)
			top = level;
		else if (sched->now - level->served_ns > limit)
			npu_level_boost(sched, level, top);
	}
}

static enum hrtimer_restart npu_sched_tick(struct hrtimer *timer)
{
	struct npu_sched *sched = container_of(timer, struct npu_sched, tick);
	struct npu_request *running;

	guard(spinlock_irqsave)(&sched->lock);

	if (sched->mode == NPU_SCHED_ON) {
		running = npu_sched_poll(sched, true);
		npu_sched_age(sched);
		if (running && npu_sched_turn_is_over(sched, running))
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

static bool npu_request_mark_stopped(struct npu_request *req, enum drm_npu_status status)
{
	if (req->sched.stop || req->sched.state >= NPU_REQUEST_ENDED)
		return false;

	req->sched.stop = status;
	if (req->sched.state == NPU_REQUEST_BLOCKED)
		npu_job_stop_waiting(req->job);
	return true;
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
	npu_queue_update(sched, queue);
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
		npu_queue_update(sched, req->sched.queue);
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
		npu_queue_update(sched, queue);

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
	npu_queue_update(sched, req->sched.queue);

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
	npu_queue_update(sched, queue);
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
			npu_queue_update(sched, queue);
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

void npu_queue_init(struct npu_queue *queue, unsigned int priority)
{
	INIT_LIST_HEAD(&queue->issued);
	INIT_LIST_HEAD(&queue->waiting);
	RB_CLEAR_NODE(&queue->node);
	queue->priority = priority;
	queue->level = priority;
}

void npu_sched_init(struct npu_sched *sched)
{
	struct npu_level *level;

	spin_lock_init(&sched->lock);
	hrtimer_setup(&sched->tick, npu_sched_tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	npu_for_each_level(level, sched)
		INIT_LIST_HEAD(&level->issued);
}
