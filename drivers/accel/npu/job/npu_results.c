// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: The end of a request
 *
 * Finish: the scheduler hands a request over, usually in the interrupt handler.
 *
 * Retire: its task records are unmapped, the observers are told, and only then
 * does its fence signal and its result become visible. That is too much for an
 * interrupt handler. A thread that is waiting for the client's results does it
 * on waking, so a round trip takes one wake-up at most; otherwise a worker does.
 * Fences do not depend on how a user thread is scheduled, so they always get
 * the worker too.
 *
 * Reap: its buffers and model are released. This takes locks that are held
 * across allocations, so it is kept apart from the signalling of fences.
 *
 * Collect: DRM_IOCTL_NPU_WAIT copies out the result.
 */

#include <linux/dma-fence.h>
#include <linux/sched/signal.h>
#include <linux/wait_bit.h>

#include <drm/drm_file.h>

#include "npu_array.h"
#include "npu_ioctl.h"
#include "npu_request.h"
#include "npu_submitter.h"

static const u64 *npu_results_key(const struct rb_node *node)
{
	return &npu_request_result(rb_entry(node, struct npu_request, id_node))->id;
}

static int npu_results_cmp(const void *id, const struct rb_node *node)
{
	u64 a = *(const u64 *)id, b = *npu_results_key(node);

	return a < b ? -1 : a > b;
}

static bool npu_results_less(struct rb_node *a, const struct rb_node *b)
{
	return *npu_results_key(a) < *npu_results_key(b);
}

static struct npu_request *npu_results_find(struct npu_results *results, u64 id)
{
	lockdep_assert_held(&results->lock);

	return rb_entry_safe(rb_find(&id, &results->by_id, npu_results_cmp), struct npu_request,
			     id_node);
}

static void npu_results_remove(struct npu_results *results, struct npu_request *req)
{
	rb_erase(&req->id_node, &results->by_id);
	list_del(&req->retired_node);
	results->nr_retired--;
}

bool npu_results_full(struct npu_results *results)
{
	guard(spinlock)(&results->lock);
	return results->usage.in_flight >= DRM_NPU_MAX_IN_FLIGHT;
}

void npu_results_usage(struct npu_results *results, struct npu_usage *usage)
{
	guard(spinlock)(&results->lock);
	*usage = results->usage;
}

struct npu_request *npu_results_get_in_flight(struct npu_results *results, u64 id)
{
	struct npu_request *req;

	guard(spinlock)(&results->lock);

	req = npu_results_find(results, id);
	if (!req || !list_empty(&req->retired_node))
		return NULL;

	kref_get(&req->ref);
	return req;
}

void npu_results_accept(struct npu_request *req)
{
	struct npu_results *results = &req->submitter->results;

	kref_get(&req->ref);
	INIT_LIST_HEAD(&req->retired_node);
	atomic_inc(&results->nr_unreaped);

	guard(spinlock)(&results->lock);
	rb_add(&req->id_node, &results->by_id, npu_results_less);
	results->usage.accepted++;
	results->usage.in_flight++;
}

/* Called under the scheduler's lock, which keeps the client from being freed. */
void npu_results_finish(struct npu_ticket *ticket)
{
	struct npu_request *req = to_npu_request(ticket);
	struct npu_results *results = &req->submitter->results;
	struct workqueue_struct *wq = req->submitter->jdev->wq;
	bool fenced = req->fence;

	/* Whoever was told of the first request in the list takes the rest with it. */
	if (!llist_add(&req->finished_node, &results->finished) && !fenced)
		return;

	/* llist_add() is a full barrier, which pairs with that of npu_results_leave(). */
	if (!fenced && atomic_read(&results->nr_waiters))
		wake_up(&results->waiters);
	else
		queue_work(wq, &results->retire_work);
}

/* Under one lock, so that whoever sees the fence or the result finds the other too. */
static void npu_results_publish(struct npu_results *results, struct npu_request *req)
{
	struct npu_request *oldest = NULL;

	scoped_guard(spinlock, &results->lock) {
		results->usage.in_flight--;
		if (req->fence)
			npu_fence_signal(req->fence, npu_request_result(req)->status);

		list_add_tail(&req->retired_node, &results->retired);
		if (++results->nr_retired > DRM_NPU_MAX_UNCOLLECTED) {
			oldest = list_first_entry(&results->retired, struct npu_request,
						  retired_node);
			npu_results_remove(results, oldest);
		}
	}

	if (oldest)
		npu_request_put(oldest);
}

static void npu_results_wake(struct npu_results *results)
{
	if (wq_has_sleeper(&results->waiters))
		wake_up(&results->waiters);
	if (wq_has_sleeper(&results->pollers))
		wake_up_poll(&results->pollers, EPOLLIN | EPOLLRDNORM);
}

/* Retire the oldest finished request. Returns whether there may be another. */
static bool npu_results_retire_one(struct npu_results *results)
{
	struct npu_request *req;

	guard(spinlock)(&results->retire_lock);

	if (!results->retiring)
		results->retiring = llist_reverse_order(llist_del_all(&results->finished));
	if (!results->retiring)
		return false;

	req = llist_entry(results->retiring, struct npu_request, finished_node);
	results->retiring = results->retiring->next;
	npu_request_settle(req);
	npu_results_publish(results, req);
	llist_add(&req->finished_node, &results->spent);
	return results->retiring || !llist_empty(&results->finished);
}

static void npu_results_retire(struct npu_results *results)
{
	bool cookie = dma_fence_begin_signalling();

	while (npu_results_retire_one(results))
		cond_resched();
	dma_fence_end_signalling(cookie);

	npu_results_wake(results);
}

static void npu_results_reap(struct npu_results *results)
{
	struct npu_request *req, *next;
	int count = 0;

	llist_for_each_entry_safe(req, next, llist_del_all(&results->spent), finished_node) {
		npu_request_unbind(req);
		npu_request_put(req);
		count++;
	}

	if (atomic_sub_and_test(count, &results->nr_unreaped))
		wake_up_var(&results->nr_unreaped);
}

static void npu_results_retire_work(struct work_struct *work)
{
	struct npu_results *results = container_of(work, struct npu_results, retire_work);

	npu_results_retire(results);
	queue_work(system_highpri_wq, &results->reap_work);
}

static void npu_results_reap_work(struct work_struct *work)
{
	npu_results_reap(container_of(work, struct npu_results, reap_work));
}

static void npu_results_catch_up(struct npu_results *results)
{
	if (llist_empty(&results->finished))
		return;

	npu_results_retire(results);
	npu_results_reap(results);
}

/* Promise to retire what finishes from now until npu_results_leave(). */
void npu_results_attend(struct npu_results *results)
{
	atomic_inc(&results->nr_waiters);
}

void npu_results_leave(struct npu_results *results)
{
	atomic_dec(&results->nr_waiters);
	/* Either npu_results_finish() sees no waiter or this sees its request. */
	smp_mb__after_atomic();
	npu_results_catch_up(results);
}

/* The retired request that a wait for @id is after, NULL if it is yet to come, or an error. */
static struct npu_request *npu_results_peek(struct npu_results *results, u64 id)
{
	struct npu_request *req;

	if (id) {
		req = npu_results_find(results, id);
		if (!req)
			return ERR_PTR(-ENOENT);
		return list_empty(&req->retired_node) ? NULL : req;
	}

	req = list_first_entry_or_null(&results->retired, struct npu_request, retired_node);
	return req || results->usage.in_flight ? req : ERR_PTR(-ENOENT);
}

/* Return 1 if a result was collected, 0 if none is there yet, or an error. */
static int npu_results_collect(struct npu_results *results, struct drm_npu_wait *args)
{
	struct npu_request *req;

	scoped_guard(spinlock, &results->lock) {
		req = npu_results_peek(results, args->id);
		if (IS_ERR_OR_NULL(req))
			return PTR_ERR_OR_ZERO(req);
		npu_results_remove(results, req);
	}

	if (npu_array_write(&args->results, args->count, npu_request_result(req),
			    sizeof(struct drm_npu_result))) {
		scoped_guard(spinlock, &results->lock) {
			rb_add(&req->id_node, &results->by_id, npu_results_less);
			list_add(&req->retired_node, &results->retired);
			results->nr_retired++;
		}
		npu_results_wake(results);
		return -EFAULT;
	}

	npu_source_collect(npu_request_observed(req));
	npu_request_put(req);
	args->count++;
	return 1;
}

static bool npu_results_have_news(struct npu_results *results, u64 id)
{
	guard(spinlock)(&results->lock);
	return !llist_empty(&results->finished) || npu_results_peek(results, id);
}

static void npu_results_sleep(struct npu_submitter *submitter, const struct drm_npu_wait *args)
{
	struct npu_results *results = &submitter->results;
	ktime_t deadline = args->deadline_ns;
	DEFINE_WAIT(wait);

	npu_results_attend(results);
	npu_sched_interrupt(submitter->sched);

	prepare_to_wait(&results->waiters, &wait, TASK_INTERRUPTIBLE);
	if (!npu_results_have_news(results, args->id))
		schedule_hrtimeout_range(args->deadline_ns < KTIME_MAX ? &deadline : NULL,
					 current->timer_slack_ns, HRTIMER_MODE_ABS);
	finish_wait(&results->waiters, &wait);

	npu_results_leave(results);
}

int npu_wait_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_submitter *submitter = npu_file_submitter(file);
	struct npu_results *results = &submitter->results;
	struct drm_npu_wait *args = data;
	int ret;

	args->count = 0;
	if (args->flags || !args->results.count)
		return npu_refuse(drm, -EINVAL, "wait with flags or without room for a result");
	ret = npu_array_check(&args->results, DRM_NPU_MAX_BATCH);
	if (ret)
		return npu_refuse(drm, ret, "bad count or stride of results");

	npu_results_catch_up(results);
	for (;;) {
		if (READ_ONCE(drm->unplugged))
			return -ENODEV;

		do {
			ret = npu_results_collect(results, args);
		} while (ret > 0 && !args->id && args->count < args->results.count);

		if (args->count)
			return 0;
		if (ret)
			return ret;
		if (args->deadline_ns < KTIME_MAX && args->deadline_ns <= ktime_get_ns())
			return -ETIME;
		if (signal_pending(current))
			return -ERESTARTSYS;

		npu_results_sleep(submitter, args);
	}
}

__poll_t npu_results_poll(struct file *filp, poll_table *wait)
{
	struct drm_file *file = filp->private_data;
	struct npu_submitter *submitter = npu_file_submitter(file);

	poll_wait(filp, &submitter->results.pollers, wait);
	if (drm_dev_is_unplugged(submitter->jdev->drm))
		return EPOLLERR | EPOLLHUP;

	guard(spinlock)(&submitter->results.lock);
	return submitter->results.nr_retired ? EPOLLIN | EPOLLRDNORM : 0;
}

void npu_results_init(struct npu_results *results)
{
	spin_lock_init(&results->retire_lock);
	INIT_WORK(&results->retire_work, npu_results_retire_work);
	INIT_WORK(&results->reap_work, npu_results_reap_work);
	init_waitqueue_head(&results->waiters);
	init_waitqueue_head(&results->pollers);
	spin_lock_init(&results->lock);
	INIT_LIST_HEAD(&results->retired);
}

/* Wait until every request has been reaped. No more are being submitted. */
void npu_results_drain(struct npu_submitter *submitter)
{
	struct npu_results *results = &submitter->results;

	wait_var_event(&results->nr_unreaped, !atomic_read_acquire(&results->nr_unreaped));

	/* npu_results_finish() may still be on its way out. */
	npu_sched_barrier(submitter->sched);
	wake_up_all(&results->pollers);

	cancel_work_sync(&results->retire_work);
	cancel_work_sync(&results->reap_work);
}

void npu_results_fini(struct npu_results *results)
{
	struct npu_request *req, *next;

	list_for_each_entry_safe(req, next, &results->retired, retired_node)
		npu_request_put(req);
}
