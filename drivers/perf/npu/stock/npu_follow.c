// SPDX-License-Identifier: GPL-2.0-only
/* Finds the devices of other DRM drivers, and decides which to follow and how. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/ctype.h>
#include <linux/device.h>
#include <linux/module.h>
#include <linux/rculist.h>
#include <linux/slab.h>
#include <linux/tracepoint.h>

#include <drm/drm_accel.h>
#include <drm/drm_drv.h>
#include <drm/drm_file.h>

#include "npu_follow.h"
#include "npu_hook.h"
#include "npu_tracker.h"

/**
 * struct npu_driver_kind - How a driver's jobs can be seen.
 * @name: The name of its DRM driver.
 * @follower: What sees them, or NULL if nothing does.
 * @time_kind: What its time is, until its jobs are seen to overlap.
 */
struct npu_driver_kind {
	const char *name;
	struct npu_follower *follower;
	enum drm_npu_time_kind time_kind;
};

/* The last entry stands for every other driver. */
static const struct npu_driver_kind npu_driver_kinds[] = {
	{ "amdgpu", &npu_sched_follower, DRM_NPU_TIME_OCCUPANCY },
	{ "amdxdna_accel_driver", &npu_sched_follower, DRM_NPU_TIME_OCCUPANCY },
	{ "habanalabs" },
	{ "intel_vpu", &npu_fence_follower, DRM_NPU_TIME_OCCUPANCY },
	{ "panthor", &npu_sched_follower, DRM_NPU_TIME_OCCUPANCY },
	{ "qaic" },
	{ "vgem", &npu_fence_follower, DRM_NPU_TIME_OCCUPANCY },
	{ "xe", &npu_sched_follower, DRM_NPU_TIME_OCCUPANCY },
	{ NULL, &npu_sched_follower, DRM_NPU_TIME_JOB },
};

/**
 * struct npu_node - An accel or render node, whether or not it is followed.
 * @link: In npu_nodes.
 * @minor: The node.
 * @kind: Its driver.
 * @tracker: Set while it is followed.
 */
struct npu_node {
	struct list_head link;
	struct drm_minor *minor;
	const struct npu_driver_kind *kind;
	struct npu_tracker *tracker;
};

/* Covers the nodes, the followers' lists and hooks, and the parameter's text. */
static DEFINE_MUTEX(npu_follow_lock);
static LIST_HEAD(npu_nodes);
static char follow[256] = "accel";

/* Under the module's parameter lock. Set while there is a core to report to. */
static struct device *npu_follow_parent;

static void npu_node_unfollow(struct npu_node *node)
{
	struct npu_follower *follower = node->kind->follower;
	struct npu_tracker *tracker = node->tracker;

	if (!tracker)
		return;

	list_del_rcu(&tracker->link);
	if (list_empty(&follower->trackers))
		npu_hooks_detach(follower->hooks);
	tracepoint_synchronize_unregister();

	npu_tracker_end_all(tracker, follower);
	/* Its grace period also waits for a fence's callback that is on its way out. */
	npu_source_unregister(&tracker->source);
	kvfree(tracker);
	node->tracker = NULL;
}

static void npu_follow_give_way(struct device *dev)
{
	struct npu_node *node;

	guard(mutex)(&npu_follow_lock);
	list_for_each_entry(node, &npu_nodes, link)
		if (node->minor->dev->dev == dev)
			npu_node_unfollow(node);
}

static const struct npu_source_ops npu_followed_ops = {
	.sync = npu_tracker_sync,
	.give_way = npu_follow_give_way,
};

static int npu_node_follow(struct npu_node *node)
{
	struct npu_follower *follower = node->kind->follower;
	struct drm_device *drm = node->minor->dev;
	struct npu_tracker *tracker;
	int ret;

	if (node->tracker || !follower)
		return 0;

	tracker = npu_tracker_alloc();
	if (!tracker)
		return -ENOMEM;

	tracker->module = drm->driver->fops ? drm->driver->fops->owner : NULL;
	tracker->source.dev = drm->dev;
	tracker->source.node = node->minor->kdev;
	tracker->source.driver = drm->driver->name;
	tracker->source.ops = &npu_followed_ops;
	tracker->source.time_kind = node->kind->time_kind;
	ret = npu_source_register(&tracker->source);
	if (ret)
		goto err_free;

	if (list_empty(&follower->trackers)) {
		ret = npu_hooks_attach(follower->hooks);
		if (ret)
			goto err_unregister;
	}
	list_add_tail_rcu(&tracker->link, &follower->trackers);
	if (follower->added)
		follower->added();
	node->tracker = tracker;
	return 0;

err_unregister:
	npu_source_unregister(&tracker->source);
err_free:
	kvfree(tracker);
	/* A device that feeds the core itself needs no follower. */
	return ret == -EEXIST ? 0 : ret;
}

static bool npu_follow_lists(const char *name)
{
	const char *word, *end;

	for (word = follow; *word; word = end + !!*end) {
		end = strchrnul(word, ',');
		if (end - word == strlen(name) && !memcmp(word, name, end - word))
			return true;
	}
	return false;
}

static void npu_node_update(struct npu_node *node)
{
	const char *driver = node->minor->dev->driver->name;
	int ret;

	lockdep_assert_held(&npu_follow_lock);

	if (!npu_follow_lists(driver) &&
	    !(node->minor->type == DRM_MINOR_ACCEL && npu_follow_lists("accel")))
		return npu_node_unfollow(node);

	ret = npu_node_follow(node);
	if (ret)
		pr_warn("cannot follow %s of %s: %s\n", dev_name(node->minor->kdev), driver,
			ret == -ENOENT ? "its jobs have no tracepoints" : "out of memory");
}

static int npu_node_added(struct device *kdev)
{
	const struct npu_driver_kind *kind = npu_driver_kinds;
	struct npu_node *node;

	if (MAJOR(kdev->devt) != ACCEL_MAJOR && !strstarts(dev_name(kdev), "renderD"))
		return 0;

	node = kzalloc(sizeof(*node), GFP_KERNEL);
	if (!node)
		return -ENOMEM;

	node->minor = dev_get_drvdata(kdev);
	while (kind->name && strcmp(kind->name, node->minor->dev->driver->name))
		kind++;
	node->kind = kind;

	guard(mutex)(&npu_follow_lock);
	list_add_tail(&node->link, &npu_nodes);
	npu_node_update(node);
	return 0;
}

static void npu_node_removed(struct device *kdev)
{
	struct npu_node *node;

	guard(mutex)(&npu_follow_lock);
	list_for_each_entry(node, &npu_nodes, link) {
		if (node->minor->kdev == kdev) {
			npu_node_unfollow(node);
			list_del(&node->link);
			kfree(node);
			return;
		}
	}
}

static struct class_interface npu_accel_watch = {
	.add_dev = npu_node_added,
	.remove_dev = npu_node_removed,
};

static struct class_interface npu_render_watch = {
	.add_dev = npu_node_added,
	.remove_dev = npu_node_removed,
};

/*
 * Hear of a class's nodes, those that are there and those to come. DRM exports neither
 * class, so it is read off the node of a device that is made and never registered.
 */
static int npu_follow_watch(struct class_interface *watch, u32 features)
{
	const struct drm_driver driver = { .name = KBUILD_MODNAME, .driver_features = features };
	struct drm_device *drm;
	int ret;

	if (watch->class)
		return 0;

	drm = drm_dev_alloc(&driver, npu_follow_parent);
	if (IS_ERR(drm))
		return PTR_ERR(drm);
	watch->class = (drm->accel ?: drm->primary)->kdev->class;
	drm_dev_put(drm);

	ret = class_interface_register(watch);
	if (ret)
		watch->class = NULL;
	return ret;
}

/* Make what is followed match the parameter. Called with the parameter lock. */
static int npu_follow_apply(void)
{
	bool anything = *follow && strcmp(follow, "none");
	struct npu_node *node;
	int ret = 0;

	scoped_guard(mutex, &npu_follow_lock)
		list_for_each_entry(node, &npu_nodes, link)
			npu_node_update(node);

	if (anything && IS_ENABLED(CONFIG_DRM_ACCEL))
		ret = npu_follow_watch(&npu_accel_watch, DRIVER_COMPUTE_ACCEL);
	if (anything && strcmp(follow, "accel"))
		ret = ret ?: npu_follow_watch(&npu_render_watch, 0);
	return ret;
}

void npu_follow_init(struct device *parent)
{
	int ret;

	kernel_param_lock(THIS_MODULE);
	npu_follow_parent = parent;
	ret = npu_follow_apply();
	kernel_param_unlock(THIS_MODULE);
	if (ret)
		pr_warn("cannot look for other drivers' devices: %pe\n", ERR_PTR(ret));
}

void npu_follow_exit(void)
{
	kernel_param_lock(THIS_MODULE);
	npu_follow_parent = NULL;
	kernel_param_unlock(THIS_MODULE);

	if (npu_render_watch.class)
		class_interface_unregister(&npu_render_watch);
	if (npu_accel_watch.class)
		class_interface_unregister(&npu_accel_watch);
}

static int npu_follow_set(const char *value, const struct kernel_param *param)
{
	size_t i, length = strcspn(value, "\n");

	if (length >= sizeof(follow))
		return -ENOSPC;
	for (i = 0; i < length; i++)
		if (!isalnum(value[i]) && !strchr(",-_", value[i]))
			return -EINVAL;

	scoped_guard(mutex, &npu_follow_lock)
		strscpy(follow, value, length + 1);
	return npu_follow_parent ? npu_follow_apply() : 0;
}

static int npu_follow_get(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "%s\n", follow);
}

static const struct kernel_param_ops npu_follow_ops = {
	.set = npu_follow_set,
	.get = npu_follow_get,
};
module_param_cb(follow, &npu_follow_ops, NULL, 0644);
MODULE_PARM_DESC(follow, "Unpatched drivers to profile, with commas between: accel (all accel devices; default), names of DRM drivers, or none");
