// SPDX-License-Identifier: GPL-2.0-only
/*
 * A test fixture: a driver on drm_sched whose hardware is a timer. It knows nothing
 * of npu.ko. Its three devices have the shapes of real ones:
 *
 * mock_queue	one scheduler, with four jobs in flight that run in order (etnaviv)
 * mock_shared	a scheduler for each of several files, all running at once (amdxdna)
 * mock_gpu	a render node, whose scheduler is on a device of its own (rocket)
 */

#include <linux/file.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/sync_file.h>
#include <linux/version.h>
#include <linux/wait_bit.h>

#include <drm/drm_accel.h>
#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_gem.h>
#include <drm/drm_ioctl.h>
#include <drm/drm_managed.h>
#include <drm/gpu_scheduler.h>

#include "mock.h"

#define MOCK_MAX_QUEUES	4
#define MOCK_IN_FLIGHT	4
#define MOCK_TIMEOUT_MS	2000

/* The lab has one kernel on each side of the changes that this tells apart. */
#define MOCK_OLD_KERNEL (LINUX_VERSION_MAJOR < 7)

/**
 * struct mock_queue - A scheduler, and the hardware behind it.
 * @sched: The scheduler.
 * @timer: Ends the first of @jobs.
 * @context: Of its hardware fences.
 * @seqno: Of the latest of them.
 * @jobs: What the hardware has, in order. Under mock_lock.
 */
struct mock_queue {
	struct drm_gpu_scheduler sched;
	struct hrtimer timer;
	u64 context;
	u64 seqno;
	struct list_head jobs;
};

struct mock_device {
	struct drm_device drm;
	struct mock_queue queues[MOCK_MAX_QUEUES];
	unsigned int nr_queues;
	atomic_t nr_opens;
	atomic_t nr_jobs;
};

struct mock_file {
	struct drm_sched_entity entity;
	struct mutex push_lock;
};

struct mock_job {
	struct drm_sched_job base;
	struct mock_device *mock;
	struct drm_mock_submit args;
	struct dma_fence *hardware;
	struct list_head link;
};

static DEFINE_SPINLOCK(mock_lock);
static DEFINE_SPINLOCK(mock_fence_lock);
static struct platform_device *mock_core;

static const char *mock_fence_name(struct dma_fence *fence)
{
	return KBUILD_MODNAME;
}

static const struct dma_fence_ops mock_fence_ops = {
	.get_driver_name = mock_fence_name,
	.get_timeline_name = mock_fence_name,
};

static void mock_queue_begin(struct mock_queue *queue, ktime_t now)
{
	struct mock_job *job = list_first_entry_or_null(&queue->jobs, struct mock_job, link);

	if (job && !(job->args.flags & MOCK_JOB_HANG))
		hrtimer_start(&queue->timer, ktime_add_ns(now, job->args.length_ns),
			      HRTIMER_MODE_ABS);
}

/* Take the first job off the hardware, and end it with @error. Returns whether there was one. */
static bool mock_queue_end(struct mock_queue *queue, int error)
{
	struct dma_fence *fence;
	struct mock_job *job;

	scoped_guard(spinlock_irqsave, &mock_lock) {
		job = list_first_entry_or_null(&queue->jobs, struct mock_job, link);
		if (!job)
			return false;
		list_del(&job->link);
		if (!error)
			mock_queue_begin(queue, hrtimer_get_expires(&queue->timer));
	}

	fence = dma_fence_get(job->hardware);
	if (error || job->args.flags & MOCK_JOB_FAULT)
		dma_fence_set_error(fence, error ?: -EIO);
	dma_fence_signal(fence);
	dma_fence_put(fence);
	return true;
}

static enum hrtimer_restart mock_queue_interrupt(struct hrtimer *timer)
{
	mock_queue_end(container_of(timer, struct mock_queue, timer), 0);
	return HRTIMER_NORESTART;
}

static struct dma_fence *mock_job_run(struct drm_sched_job *base)
{
	struct mock_queue *queue = container_of(base->sched, struct mock_queue, sched);
	struct mock_job *job = container_of(base, struct mock_job, base);

	dma_fence_init(job->hardware, &mock_fence_ops, &mock_fence_lock, queue->context,
		       ++queue->seqno);

	guard(spinlock_irqsave)(&mock_lock);
	list_add_tail(&job->link, &queue->jobs);
	if (list_is_singular(&queue->jobs))
		mock_queue_begin(queue, ktime_get());
	return dma_fence_get(job->hardware);
}

/* A reset loses all that the hardware had. */
static enum drm_gpu_sched_stat mock_job_timedout(struct drm_sched_job *bad)
{
	struct mock_queue *queue = container_of(bad->sched, struct mock_queue, sched);

	hrtimer_cancel(&queue->timer);
	drm_sched_stop(&queue->sched, bad);
	while (mock_queue_end(queue, -ECANCELED))
		;
#if MOCK_OLD_KERNEL
	drm_sched_start(&queue->sched);
	return DRM_GPU_SCHED_STAT_NOMINAL;
#else
	drm_sched_start(&queue->sched, 0);
	return DRM_GPU_SCHED_STAT_RESET;
#endif
}

static void mock_job_free(struct drm_sched_job *base)
{
	struct mock_job *job = container_of(base, struct mock_job, base);
	struct mock_device *mock = job->mock;

	drm_sched_job_cleanup(base);
	if (kref_read(&job->hardware->refcount))
		dma_fence_put(job->hardware);
	else
		kfree(job->hardware);
	kfree(job);

	if (atomic_dec_and_test(&mock->nr_jobs))
		wake_up_var(&mock->nr_jobs);
}

static const struct drm_sched_backend_ops mock_sched_ops = {
	.run_job = mock_job_run,
	.timedout_job = mock_job_timedout,
	.free_job = mock_job_free,
};

struct mock_push {
	struct work_struct work;
	struct drm_sched_job *job;
};

static void mock_push_work(struct work_struct *work)
{
	drm_sched_entity_push_job(container_of(work, struct mock_push, work)->job);
}

/* Returns the fence of the job's end. */
static struct dma_fence *mock_job_push(struct mock_file *file, struct mock_job *job)
{
	struct mock_push push = { .job = &job->base };
	struct dma_fence *finished;

	guard(mutex)(&file->push_lock);

	atomic_inc(&job->mock->nr_jobs);
	drm_sched_job_arm(&job->base);
	finished = dma_fence_get(&job->base.s_fence->finished);
	if (job->args.flags & MOCK_JOB_KERNEL) {
		INIT_WORK_ONSTACK(&push.work, mock_push_work);
		schedule_work(&push.work);
		flush_work(&push.work);
		destroy_work_on_stack(&push.work);
	} else {
		drm_sched_entity_push_job(&job->base);
	}
	return finished;
}

static int mock_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *drm_file)
{
	struct dma_fence *hardware __free(kfree) = kzalloc(sizeof(*hardware), GFP_KERNEL);
	struct mock_job *job __free(kfree) = kzalloc(sizeof(*job), GFP_KERNEL);
	struct mock_file *file = drm_file->driver_priv;
	struct drm_mock_submit *args = data;
	struct dma_fence *finished;
	struct sync_file *sync;
	int ret;

	if (!hardware || !job)
		return -ENOMEM;
	ret = drm_sched_job_init(&job->base, &file->entity, 1, NULL, drm_file->client_id);
	if (ret)
		return ret;

	job->mock = container_of(drm, struct mock_device, drm);
	job->args = *args;
	job->hardware = no_free_ptr(hardware);
	finished = mock_job_push(file, no_free_ptr(job));
	sync = sync_file_create(finished);
	dma_fence_put(finished);
	if (!sync)
		return -ENOMEM;

	args->sync_file = get_unused_fd_flags(O_CLOEXEC);
	if (args->sync_file < 0) {
		fput(sync->file);
		return args->sync_file;
	}
	fd_install(args->sync_file, sync->file);
	return 0;
}

static int mock_open(struct drm_device *drm, struct drm_file *drm_file)
{
	struct mock_device *mock = container_of(drm, struct mock_device, drm);
	struct mock_file *file __free(kfree) = kzalloc(sizeof(*file), GFP_KERNEL);
	struct drm_gpu_scheduler *sched;
	int ret;

	if (!file)
		return -ENOMEM;

	sched = &mock->queues[atomic_inc_return(&mock->nr_opens) % mock->nr_queues].sched;
	ret = drm_sched_entity_init(&file->entity, DRM_SCHED_PRIORITY_KERNEL, &sched, 1, NULL);
	if (ret)
		return ret;

	mutex_init(&file->push_lock);
	drm_file->driver_priv = no_free_ptr(file);
	return 0;
}

static void mock_postclose(struct drm_device *drm, struct drm_file *drm_file)
{
	struct mock_file *file = drm_file->driver_priv;

	drm_sched_entity_destroy(&file->entity);
	kfree(file);
}

static const struct drm_ioctl_desc mock_ioctls[] = {
	DRM_IOCTL_DEF_DRV(MOCK_SUBMIT, mock_submit_ioctl, DRM_RENDER_ALLOW),
};

DEFINE_DRM_ACCEL_FOPS(mock_accel_fops);
DEFINE_DRM_GEM_FOPS(mock_render_fops);

#define MOCK_DRIVER(driver, features, file_operations) {			\
	.name = driver, .desc = "Test fixture", .driver_features = features,	\
	.open = mock_open, .postclose = mock_postclose, .fops = file_operations,	\
	.ioctls = mock_ioctls, .num_ioctls = ARRAY_SIZE(mock_ioctls),		\
}

enum { MOCK_QUEUE, MOCK_SHARED, MOCK_GPU, MOCK_NR_DEVICES };

static const struct drm_driver mock_drivers[MOCK_NR_DEVICES] = {
	[MOCK_QUEUE] = MOCK_DRIVER("mock_queue", DRIVER_COMPUTE_ACCEL, &mock_accel_fops),
	[MOCK_SHARED] = MOCK_DRIVER("mock_shared", DRIVER_COMPUTE_ACCEL, &mock_accel_fops),
	[MOCK_GPU] = MOCK_DRIVER("mock_gpu", DRIVER_RENDER, &mock_render_fops),
};

/* The jobs of closed files run on, and a hung one times out. */
static void mock_queue_fini(struct drm_device *drm, void *data)
{
	struct mock_device *mock = container_of(drm, struct mock_device, drm);
	struct mock_queue *queue = data;

	wait_var_event(&mock->nr_jobs, !atomic_read(&mock->nr_jobs));
	hrtimer_cancel(&queue->timer);
	drm_sched_fini(&queue->sched);
}

static int mock_queue_init(struct mock_device *mock, struct mock_queue *queue, struct device *dev)
{
	int ret;

	INIT_LIST_HEAD(&queue->jobs);
	queue->context = dma_fence_context_alloc(1);
#if MOCK_OLD_KERNEL
	hrtimer_init(&queue->timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	queue->timer.function = mock_queue_interrupt;
#else
	hrtimer_setup(&queue->timer, mock_queue_interrupt, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
#endif
	ret = drm_sched_init(&queue->sched, &(struct drm_sched_init_args) {
		.ops = &mock_sched_ops,
		.num_rqs = 1,
		.credit_limit = MOCK_IN_FLIGHT,
		.timeout = msecs_to_jiffies(MOCK_TIMEOUT_MS),
		.name = KBUILD_MODNAME,
		.dev = dev,
	});
	return ret ?: drmm_add_action_or_reset(&mock->drm, mock_queue_fini, queue);
}

static int mock_probe(struct platform_device *pdev)
{
	struct device *core = pdev->id == MOCK_GPU ? &mock_core->dev : &pdev->dev;
	struct mock_device *mock;
	unsigned int i;
	int ret = 0;

	mock = devm_drm_dev_alloc(&pdev->dev, &mock_drivers[pdev->id], struct mock_device, drm);
	if (IS_ERR(mock))
		return PTR_ERR(mock);
	platform_set_drvdata(pdev, &mock->drm);

	mock->nr_queues = pdev->id == MOCK_SHARED ? MOCK_MAX_QUEUES : 1;
	for (i = 0; i < mock->nr_queues && !ret; i++)
		ret = mock_queue_init(mock, &mock->queues[i], core);
	return ret ?: drm_dev_register(&mock->drm, 0);
}

static void mock_remove(struct platform_device *pdev)
{
	drm_dev_unplug(platform_get_drvdata(pdev));
}

static struct platform_driver mock_driver = {
	.driver.name = KBUILD_MODNAME,
	.probe = mock_probe,
	.remove = mock_remove,
};

static struct platform_driver mock_core_driver = {
	.driver.name = "mock_gpu-core",
};

static struct platform_driver * const mock_platform_drivers[] = { &mock_core_driver, &mock_driver };
static struct platform_device *mock_devices[MOCK_NR_DEVICES];

static void mock_exit(void)
{
	unsigned int i;

	for (i = 0; i < MOCK_NR_DEVICES; i++)
		platform_device_unregister(mock_devices[i]);
	platform_device_unregister(mock_core);
	platform_unregister_drivers(mock_platform_drivers, ARRAY_SIZE(mock_platform_drivers));
}
module_exit(mock_exit);

static int __init mock_init(void)
{
	unsigned int i;
	int ret;

	ret = platform_register_drivers(mock_platform_drivers, ARRAY_SIZE(mock_platform_drivers));
	if (ret)
		return ret;

	mock_core = platform_device_register_simple(mock_core_driver.driver.name, 0, NULL, 0);
	ret = PTR_ERR_OR_ZERO(mock_core);
	for (i = 0; i < MOCK_NR_DEVICES && !ret; i++) {
		mock_devices[i] = platform_device_register_simple(KBUILD_MODNAME, i, NULL, 0);
		ret = PTR_ERR_OR_ZERO(mock_devices[i]);
	}
	if (ret)
		mock_exit();
	return ret;
}
module_init(mock_init);

MODULE_DESCRIPTION("Test fixture for the followers of drm_sched");
MODULE_LICENSE("GPL");
