// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Recovery
 *
 * The watchdog runs while the device has work, and holds the one runtime PM
 * reference for all of it, so that a request costs no timer and no PM call. It
 * picks up completions whose interrupt was lost, stops a request that has run
 * too long, and resets a device that finishes no task or writes nonsense.
 *
 * A reset and a suspend stop the device in the same way: the rings are emptied
 * and the running request is asked to save itself. Those requests carry on
 * afterwards. One that has started and is then neither saved nor complete is
 * guilty, and fails.
 */

#include <linux/delay.h>
#include <linux/devcoredump.h>
#include <linux/dma-fence.h>
#include <linux/moduleparam.h>
#include <linux/pm_runtime.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include <drm/drm_file.h>
#include <drm/drm_managed.h>
#include <drm/drm_print.h>

#include "npu_client.h"
#include "npu_device.h"
#include "npu_model.h"
#include "npu_request.h"
#include "npu_trace.h"

#define NPU_WATCHDOG_MS		50
#define NPU_MAX_FUTILE_RESETS	3

static unsigned int hang_timeout_ms = 2000;
module_param(hang_timeout_ms, uint, 0644);
MODULE_PARM_DESC(hang_timeout_ms, "Time without progress that is a hang, in ms (default 2000)");

static unsigned int max_run_ms = 60000;
module_param(max_run_ms, uint, 0644);
MODULE_PARM_DESC(max_run_ms, "Device time that a request may have, in ms (default 60000)");

#define NPU_CAUSE_TEXT(name, NAME, description) description,

static const char * const npu_reset_causes[] = { "", DRM_NPU_RESET_CAUSES(NPU_CAUSE_TEXT) };

/* A slow device also gets the time for a save, a restore and the longest tasks. */
static u64 npu_hang_limit_ms(struct npu_device *ndev)
{
	const struct npu_target *target = &ndev->observed.target;
	u32 cycles = 2 * target->sram_kib * SZ_1K / target->dram_bytes_per_cycle +
		     NPU_NR_ENGINES * NPU_MAX_TASK_CYCLES;

	return (u64)READ_ONCE(hang_timeout_ms) + cycles / target->clock_mhz / USEC_PER_MSEC;
}

bool npu_recovery_overran(struct npu_request *req)
{
	return READ_ONCE(req->result.counters.v[NPU_COUNTER_BUSY_NS]) >
	       (u64)READ_ONCE(max_run_ms) * NSEC_PER_MSEC;
}

static void npu_dump_device(struct npu_device *ndev, struct drm_npu_coredump *dump)
{
	memset(dump, 0, sizeof(*dump));
	strscpy(dump->magic, DRM_NPU_COREDUMP_MAGIC);
	dump->major = DRM_NPU_COREDUMP_MAJOR;
	dump->minor = DRM_NPU_COREDUMP_MINOR;
	dump->size = sizeof(*dump);
	dump->time_ns = ktime_get_ns();
	dump->realtime_ns = ktime_get_real_ns();
	dump->resets = ndev->recovery.resets;
	dump->index = npu_device_index(ndev);
	dump->hw_version = ndev->observed.hw_version;
	dump->isa_version = ndev->observed.isa_version;
	dump->nr_active = atomic_read(&ndev->nr_active);
	dump->target = ndev->observed.target;
	npu_rings_dump(&ndev->rings, dump);
}

static void npu_dump_request(struct npu_request *req, enum drm_npu_status status,
			     struct drm_npu_coredump_request *dump)
{
	const struct drm_npu_model_record *model = &req->model->meta->record;

	dump->id = req->result.id;
	dump->client_id = req->client->file->client_id;
	dump->model_id = model->id;
	dump->model_hash = model->hash;
	dump->queued_ns = req->result.queued_ns;
	dump->start_ns = req->result.start_ns;
	dump->pid = req->client->pid;
	dump->priority = req->sched.queue->priority;
	dump->status = status;
	dump->program_tasks = req->model->nr_tasks;
	strscpy(dump->comm, req->client->comm);
	strscpy(dump->model, model->name);
	dump->counters = req->result.counters;

	dump->first_task = dump->counters.v[NPU_COUNTER_TASKS];
	dump->nr_tasks = min(dump->program_tasks - dump->first_task, DRM_NPU_COREDUMP_TASKS);
	if (dump->nr_tasks)
		memcpy(dump->tasks, npu_model_tasks(req->model) + dump->first_task,
		       dump->nr_tasks * sizeof(struct npu_task));
}

static void npu_dump_work(struct work_struct *work)
{
	struct npu_device *ndev = container_of(work, struct npu_device, recovery.dump_work);
	struct drm_npu_coredump *copy = vmalloc(sizeof(*copy));

	if (copy)
		*copy = ndev->recovery.dump;
	/* Pairs with the acquire in npu_recovery_reset(). */
	smp_store_release(&ndev->recovery.dump_pending, false);
	if (copy)
		dev_coredumpv(ndev->drm.dev, copy, sizeof(*copy), GFP_KERNEL);
}

static void npu_recovery_set_mode(struct npu_device *ndev, enum npu_sched_mode mode)
{
	lockdep_assert_held(&ndev->recovery.lock);

	guard(spinlock_irq)(&ndev->sched.lock);
	WRITE_ONCE(ndev->sched.mode, mode);
}

/* Get the requests off the device, waiting up to @limit_ms for the running one. */
static void npu_recovery_quiesce(struct npu_device *ndev, u64 limit_ms)
{
	struct npu_sched *sched = &ndev->sched;
	ktime_t end = ktime_add_ms(ktime_get(), limit_ms);
	bool busy;

	npu_recovery_set_mode(ndev, NPU_SCHED_STOPPING);
	for (;;) {
		scoped_guard(spinlock_irq, &sched->lock) {
			npu_sched_poll(sched, false);
			npu_sched_recall(sched);
			busy = npu_sched_first_issued(sched);
		}
		if (!busy || npu_rings_status(&ndev->rings) != NPU_STATUS_RUNNING ||
		    ktime_after(ktime_get(), end))
			return;
		fsleep(USEC_PER_MSEC);
	}
}

/*
 * Reset the device and fail the requests that it still had with @status. Return
 * the ID of the first, which also goes into @dump unless that is NULL, or 0.
 */
static u64 npu_recovery_disable(struct npu_device *ndev, enum npu_sched_mode mode,
				enum drm_npu_status status, struct drm_npu_coredump *dump)
{
	struct npu_sched *sched = &ndev->sched;
	struct npu_request *req;
	unsigned int level;
	u64 guilty = 0;

	npu_recovery_set_mode(ndev, mode);
	npu_rings_disable(&ndev->rings);

	guard(spinlock_irq)(&sched->lock);

	npu_sched_poll(sched, false);
	while ((req = npu_sched_first_issued(sched))) {
		if (!guilty && dump)
			npu_dump_request(req, status, &dump->request);
		guilty = guilty ?: req->result.id;
		npu_sched_fail(sched, req, status);
	}

	for (level = 0; level < DRM_NPU_NR_PRIORITIES; level++)
		sched->levels[level].halted = false;
	return guilty;
}

static int npu_recovery_enable(struct npu_device *ndev)
{
	struct npu_recovery *recovery = &ndev->recovery;
	int ret = -EIO;

	if (recovery->futile_resets < NPU_MAX_FUTILE_RESETS)
		ret = npu_rings_enable(&ndev->rings);
	if (ret) {
		drm_err(&ndev->drm, "the device has failed; unbind and bind it to try again\n");
		guard(spinlock_irq)(&ndev->sched.lock);
		npu_sched_kill(&ndev->sched, DRM_NPU_STATUS_DEVICE_ERROR);
		return ret;
	}

	recovery->stalled_ms = 0;
	npu_recovery_set_mode(ndev, NPU_SCHED_ON);
	npu_sched_kick(&ndev->sched);
	return 0;
}

static void npu_recovery_reset(struct npu_device *ndev, enum drm_npu_reset_cause cause)
{
	bool hang = cause == DRM_NPU_RESET_HANG;
	enum drm_npu_status status = hang ? DRM_NPU_STATUS_HANG : DRM_NPU_STATUS_DEVICE_ERROR;
	struct npu_recovery *recovery = &ndev->recovery;
	struct drm_npu_coredump *dump = NULL;
	u64 guilty;

	WRITE_ONCE(recovery->resets, recovery->resets + 1);

	/* Pairs with the release in npu_dump_work(). */
	if (!smp_load_acquire(&recovery->dump_pending)) {
		dump = &recovery->dump;
		npu_dump_device(ndev, dump);
		dump->cause = cause;
	}

	npu_recovery_quiesce(ndev, hang ? 0 : npu_hang_limit_ms(ndev));
	guilty = npu_recovery_disable(ndev, NPU_SCHED_RESETTING, status, dump);
	recovery->futile_resets = guilty ? 0 : recovery->futile_resets + 1;

	trace_npu_reset(npu_device_index(ndev), guilty, status);
	drm_err_ratelimited(&ndev->drm, "reset because %s (request %llu)\n",
			    npu_reset_causes[cause], guilty);
	if (dump) {
		recovery->dump_pending = true;
		queue_work(ndev->wq, &recovery->dump_work);
	}

	npu_recovery_enable(ndev);
}

/* Look at a device that is on, and return why it needs a reset, if it does. */
static enum drm_npu_reset_cause npu_recovery_check(struct npu_device *ndev)
{
	struct npu_recovery *recovery = &ndev->recovery;
	struct npu_sched *sched = &ndev->sched;
	struct npu_request *running;
	u64 advances;

	npu_rings_status(&ndev->rings);

	guard(spinlock_irq)(&sched->lock);

	running = npu_sched_poll(sched, true);
	if (READ_ONCE(ndev->rings.broken))
		return ndev->rings.broken;

	/* Counting looks, not time, keeps a stall of the whole machine from passing for a hang. */
	advances = READ_ONCE(ndev->rings.advances);
	if (advances != recovery->advances)
		recovery->futile_resets = 0;
	if (advances != recovery->advances || !npu_sched_first_issued(sched))
		recovery->stalled_ms = 0;
	else
		recovery->stalled_ms += NPU_WATCHDOG_MS;
	recovery->advances = advances;

	if (running && npu_recovery_overran(running))
		npu_sched_stop(sched, running, DRM_NPU_STATUS_TIMEOUT);
	npu_sched_dispatch(sched);

	return recovery->stalled_ms > npu_hang_limit_ms(ndev) ? DRM_NPU_RESET_HANG :
								 DRM_NPU_RESET_NONE;
}

static void npu_watchdog_arm(struct npu_device *ndev)
{
	queue_delayed_work(ndev->wq, &ndev->recovery.watchdog, msecs_to_jiffies(NPU_WATCHDOG_MS));
}

static void npu_watchdog_work(struct work_struct *work)
{
	struct npu_device *ndev = container_of(work, struct npu_device, recovery.watchdog.work);
	bool cookie = dma_fence_begin_signalling();
	enum drm_npu_reset_cause cause;

	scoped_guard(mutex, &ndev->recovery.lock) {
		cause = ndev->sched.mode == NPU_SCHED_ON ? npu_recovery_check(ndev) : 0;
		if (cause)
			npu_recovery_reset(ndev, cause);
	}
	dma_fence_end_signalling(cookie);

	guard(spinlock_irq)(&ndev->sched.lock);

	if (ndev->sched.nr_active) {
		npu_watchdog_arm(ndev);
	} else if (ndev->sched.watched) {
		ndev->sched.watched = false;
		pm_runtime_mark_last_busy(ndev->drm.dev);
		pm_runtime_put_autosuspend(ndev->drm.dev);
	}
}

/* If there is work for the device, wake it and keep watch. */
void npu_recovery_watch(struct npu_device *ndev)
{
	lockdep_assert_held(&ndev->sched.lock);

	if (ndev->sched.watched || !ndev->sched.nr_active)
		return;

	ndev->sched.watched = true;
	pm_runtime_get(ndev->drm.dev);
	npu_watchdog_arm(ndev);
}

/* The rings are broken: do not wait for the watchdog's next look. */
void npu_recovery_schedule(struct npu_device *ndev)
{
	mod_delayed_work(ndev->wq, &ndev->recovery.watchdog, 0);
}

int npu_recovery_resume(struct npu_device *ndev)
{
	guard(mutex)(&ndev->recovery.lock);

	return ndev->sched.mode == NPU_SCHED_OFF ? npu_recovery_enable(ndev) : 0;
}

void npu_recovery_suspend(struct npu_device *ndev)
{
	guard(mutex)(&ndev->recovery.lock);

	if (ndev->sched.mode != NPU_SCHED_ON)
		return;

	npu_recovery_quiesce(ndev, npu_hang_limit_ms(ndev));
	npu_recovery_disable(ndev, NPU_SCHED_OFF, DRM_NPU_STATUS_HANG, NULL);
}

int npu_recovery_init(struct npu_device *ndev)
{
	INIT_DELAYED_WORK(&ndev->recovery.watchdog, npu_watchdog_work);
	INIT_WORK(&ndev->recovery.dump_work, npu_dump_work);

	return drmm_mutex_init(&ndev->drm, &ndev->recovery.lock);
}

/* Stop the device for good, and fail every request that is not waiting for a fence. */
void npu_recovery_fini(struct npu_device *ndev)
{
	struct npu_sched *sched = &ndev->sched;

	scoped_guard(mutex, &ndev->recovery.lock) {
		if (sched->mode == NPU_SCHED_ON)
			npu_recovery_disable(ndev, NPU_SCHED_OFF, DRM_NPU_STATUS_REMOVED, NULL);

		guard(spinlock_irq)(&sched->lock);
		npu_sched_kill(sched, DRM_NPU_STATUS_REMOVED);
	}

	hrtimer_cancel(&sched->tick);
	cancel_delayed_work_sync(&ndev->recovery.watchdog);
	flush_work(&ndev->recovery.dump_work);
	dev_coredump_put(ndev->drm.dev);

	guard(spinlock_irq)(&sched->lock);
	if (sched->watched)
		pm_runtime_put_noidle(ndev->drm.dev);
	sched->watched = false;
}
