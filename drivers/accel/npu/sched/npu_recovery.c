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
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include <drm/drm_device.h>
#include <drm/drm_file.h>
#include <drm/drm_managed.h>
#include <drm/drm_print.h>

#include "npu_identity.h"
#include "npu_recovery.h"
#include "npu_rings.h"
#include "npu_sched_control.h"
#include "npu_driver_trace.h"

#define NPU_MAX_FUTILE_RESETS	3

static unsigned int hang_timeout_ms = 2000;
module_param(hang_timeout_ms, uint, 0644);
MODULE_PARM_DESC(hang_timeout_ms, "Time without progress that is a hang, in ms (default 2000)");

/**
 * struct npu_recovery - What starts, stops and watches one device.
 * @args: What it works on.
 * @watchdog: Runs while there is work for the device.
 * @dump_work: Hands @dump to devcoredump, which allocates and so must not hold up fences.
 * @dump_pending: @dump belongs to @dump_work.
 * @lock: Held to change the scheduler's mode, and covers the fields below.
 * @advances: The rings' count of advances at the watchdog's last look.
 * @stalled_ms: For how long a device with work has not advanced.
 * @futile_resets: Resets in a row before which no request had even started.
 * @dump: The state before the latest reset.
 */
struct npu_recovery {
	struct npu_recovery_args args;
	struct delayed_work watchdog;
	struct work_struct dump_work;
	bool dump_pending;

	struct mutex lock;
	u64 advances;
	u64 stalled_ms;
	unsigned int futile_resets;
	struct drm_npu_coredump dump;
};

#define NPU_CAUSE_TEXT(name, NAME, description) description,

static const char * const npu_reset_causes[] = { "", DRM_NPU_RESET_CAUSES(NPU_CAUSE_TEXT) };

/* A slow device also gets the time for a save, a restore and the longest tasks. */
static u64 npu_hang_limit_ms(struct npu_recovery *recovery)
{
	const struct npu_target *target = &recovery->args.identity->target;
	u32 cycles = 2 * target->sram_kib * SZ_1K / target->dram_bytes_per_cycle +
		     NPU_NR_ENGINES * NPU_MAX_TASK_CYCLES;

	return (u64)READ_ONCE(hang_timeout_ms) + cycles / target->clock_mhz / USEC_PER_MSEC;
}

static void npu_dump_device(struct npu_recovery *recovery, struct drm_npu_coredump *dump)
{
	memset(dump, 0, sizeof(*dump));
	strscpy(dump->magic, DRM_NPU_COREDUMP_MAGIC);
	dump->major = DRM_NPU_COREDUMP_MAJOR;
	dump->minor = DRM_NPU_COREDUMP_MINOR;
	dump->size = sizeof(*dump);
	dump->time_ns = ktime_get_ns();
	dump->realtime_ns = ktime_get_real_ns();
	dump->resets = atomic64_read(&recovery->args.source->resets);
	dump->index = recovery->args.drm->accel->index;
	dump->hw_version = recovery->args.identity->hw_version;
	dump->isa_version = recovery->args.identity->isa_version;
	dump->nr_active = atomic_read(&recovery->args.source->nr_active);
	dump->target = recovery->args.identity->target;
	npu_rings_dump(recovery->args.rings, dump);
}

static void npu_dump_work(struct work_struct *work)
{
	struct npu_recovery *recovery = container_of(work, struct npu_recovery, dump_work);
	struct drm_npu_coredump *copy = vmalloc(sizeof(*copy));

	if (copy)
		*copy = recovery->dump;
	/* Pairs with the acquire in npu_recovery_reset(). */
	smp_store_release(&recovery->dump_pending, false);
	if (copy)
		dev_coredumpv(recovery->args.drm->dev, copy, sizeof(*copy), GFP_KERNEL);
}

/* Get the requests off the device, waiting up to @limit_ms for the running one. */
static void npu_recovery_quiesce(struct npu_recovery *recovery, u64 limit_ms)
{
	ktime_t end = ktime_add_ms(ktime_get(), limit_ms);

	lockdep_assert_held(&recovery->lock);

	npu_sched_set_mode(recovery->args.sched, NPU_SCHED_STOPPING);
	while (npu_sched_recall(recovery->args.sched) &&
	       npu_rings_status(recovery->args.rings) == NPU_STATUS_RUNNING &&
	       !ktime_after(ktime_get(), end))
		fsleep(USEC_PER_MSEC);
}

/* Reset the device, and fail the requests that it still had as npu_sched_fail_issued() does. */
static u64 npu_recovery_disable(struct npu_recovery *recovery, enum npu_sched_mode mode,
				enum drm_npu_status status, struct drm_npu_coredump *dump)
{
	lockdep_assert_held(&recovery->lock);

	npu_sched_set_mode(recovery->args.sched, mode);
	npu_rings_disable(recovery->args.rings);
	return npu_sched_fail_issued(recovery->args.sched, status, dump ? &dump->request : NULL);
}

static int npu_recovery_enable(struct npu_recovery *recovery)
{
	int ret = -EIO;

	if (recovery->futile_resets < NPU_MAX_FUTILE_RESETS)
		ret = npu_rings_enable(recovery->args.rings);
	if (ret) {
		drm_err(recovery->args.drm,
			"the device has failed; unbind and bind it to try again\n");
		npu_sched_kill(recovery->args.sched, DRM_NPU_STATUS_DEVICE_ERROR);
		return ret;
	}

	recovery->stalled_ms = 0;
	npu_sched_set_mode(recovery->args.sched, NPU_SCHED_ON);
	npu_sched_kick(recovery->args.sched);
	return 0;
}

static void npu_recovery_reset(struct npu_recovery *recovery, enum drm_npu_reset_cause cause)
{
	bool hang = cause == DRM_NPU_RESET_HANG;
	enum drm_npu_status status = hang ? DRM_NPU_STATUS_HANG : DRM_NPU_STATUS_DEVICE_ERROR;
	struct drm_npu_coredump *dump = NULL;
	u64 guilty;

	atomic64_inc(&recovery->args.source->resets);

	/* Pairs with the release in npu_dump_work(). */
	if (!smp_load_acquire(&recovery->dump_pending)) {
		dump = &recovery->dump;
		npu_dump_device(recovery, dump);
		dump->cause = cause;
	}

	npu_recovery_quiesce(recovery, hang ? 0 : npu_hang_limit_ms(recovery));
	guilty = npu_recovery_disable(recovery, NPU_SCHED_RESETTING, status, dump);
	recovery->futile_resets = guilty ? 0 : recovery->futile_resets + 1;

	trace_npu_reset(recovery->args.drm->accel->index, guilty, status);
	drm_err_ratelimited(recovery->args.drm, "reset because %s (request %llu)\n",
			    npu_reset_causes[cause], guilty);
	if (dump) {
		recovery->dump_pending = true;
		schedule_work(&recovery->dump_work);
	}

	npu_recovery_enable(recovery);
}

/* Look at a device that is on, and return why it needs a reset, if it does. */
static enum drm_npu_reset_cause npu_recovery_check(struct npu_recovery *recovery)
{
	struct npu_rings *rings = recovery->args.rings;
	u64 advances;
	bool busy;

	npu_rings_status(rings);
	busy = npu_sched_look(recovery->args.sched);
	if (READ_ONCE(rings->broken))
		return rings->broken;

	/* Counting looks, not time, keeps a stall of the whole machine from passing for a hang. */
	advances = READ_ONCE(rings->advances);
	if (advances != recovery->advances)
		recovery->futile_resets = 0;
	if (advances != recovery->advances || !busy)
		recovery->stalled_ms = 0;
	else
		recovery->stalled_ms += NPU_WATCHDOG_MS;
	recovery->advances = advances;

	if (recovery->stalled_ms > npu_hang_limit_ms(recovery))
		return DRM_NPU_RESET_HANG;
	return DRM_NPU_RESET_NONE;
}

static void npu_watchdog_work(struct work_struct *work)
{
	struct npu_recovery *recovery = container_of(work, struct npu_recovery, watchdog.work);
	struct npu_sched *sched = recovery->args.sched;
	bool cookie = dma_fence_begin_signalling();
	enum drm_npu_reset_cause cause;

	scoped_guard(mutex, &recovery->lock) {
		cause = npu_sched_mode(sched) == NPU_SCHED_ON ? npu_recovery_check(recovery) : 0;
		if (cause)
			npu_recovery_reset(recovery, cause);
	}
	dma_fence_end_signalling(cookie);

	npu_sched_end_look(sched);
}

int npu_recovery_resume(struct npu_recovery *recovery)
{
	guard(mutex)(&recovery->lock);

	if (npu_sched_mode(recovery->args.sched) != NPU_SCHED_OFF)
		return 0;

	return npu_recovery_enable(recovery);
}

void npu_recovery_suspend(struct npu_recovery *recovery)
{
	guard(mutex)(&recovery->lock);

	if (npu_sched_mode(recovery->args.sched) != NPU_SCHED_ON)
		return;

	npu_recovery_quiesce(recovery, npu_hang_limit_ms(recovery));
	npu_recovery_disable(recovery, NPU_SCHED_OFF, DRM_NPU_STATUS_HANG, NULL);
}

struct npu_recovery *npu_recovery_create(const struct npu_recovery_args *args)
{
	struct npu_recovery *recovery = drmm_kzalloc(args->drm, sizeof(*recovery), GFP_KERNEL);

	if (!recovery || drmm_mutex_init(args->drm, &recovery->lock))
		return NULL;

	recovery->args = *args;
	INIT_DELAYED_WORK(&recovery->watchdog, npu_watchdog_work);
	INIT_WORK(&recovery->dump_work, npu_dump_work);
	npu_sched_set_watchdog(args->sched, args->wq, &recovery->watchdog);
	return recovery;
}

/* Stop the device for good, and fail every request that is not waiting for a fence. */
void npu_recovery_fini(struct npu_recovery *recovery)
{
	struct npu_sched *sched = recovery->args.sched;

	scoped_guard(mutex, &recovery->lock) {
		if (npu_sched_mode(sched) == NPU_SCHED_ON)
			npu_recovery_disable(recovery, NPU_SCHED_OFF, DRM_NPU_STATUS_REMOVED, NULL);
		npu_sched_kill(sched, DRM_NPU_STATUS_REMOVED);
	}

	npu_sched_fini(sched);
	flush_work(&recovery->dump_work);
	dev_coredump_put(recovery->args.drm->dev);
}
