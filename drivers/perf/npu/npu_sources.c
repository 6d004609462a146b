// SPDX-License-Identifier: GPL-2.0-only
/* The list of the devices that report to the profiler. */

#include <linux/device.h>
#include <linux/export.h>
#include <linux/kdev_t.h>
#include <linux/rculist.h>
#include <linux/slab.h>

#include <drm/drm_accel.h>
#include <drm/drm_ioctl.h>

#include "npu_account.h"
#include "npu_sources.h"

LIST_HEAD(npu_sources);
DEFINE_MUTEX(npu_sources_lock);

static u64 npu_last_serial;

static const struct npu_source_ops npu_no_ops;

static struct npu_source *npu_sources_find(const struct device *dev)
{
	struct npu_source *source;

	list_for_each_entry(source, &npu_sources, link)
		if (source->dev == dev)
			return source;
	return NULL;
}

/* Give @source the first free index from @first up. Returns the place for it in the list. */
static struct list_head *npu_sources_number(struct npu_source *source, unsigned int first)
{
	struct npu_source *other;

	source->index = first;
	list_for_each_entry(other, &npu_sources, link) {
		if (other->index > source->index)
			break;
		if (other->index == source->index)
			source->index = max(source->index + 1, DRM_NPU_FIRST_OTHER_INDEX);
	}
	return &other->link;
}

/* A source that stands in for an unpatched driver yields to the driver's own. */
static void npu_sources_make_way(struct npu_source *source)
{
	void (*give_way)(struct device *dev) = NULL;
	struct npu_source *other;

	scoped_guard(mutex, &npu_sources_lock) {
		other = npu_sources_find(source->dev);
		if (other && !source->ops->give_way)
			give_way = other->ops->give_way;
	}
	if (give_way)
		give_way(source->dev);
}

/**
 * npu_source_register() - Let a device feed the profiler.
 * @source: The device.
 *
 * From now on the device is not followed as that of an unpatched driver.
 *
 * Context: Sleeps.
 * Return: 0, -ENOMEM, or -EEXIST if the device has a source already.
 */
int npu_source_register(struct npu_source *source)
{
	dev_t devt = source->node->devt;
	unsigned int first = MAJOR(devt) == ACCEL_MAJOR ? MINOR(devt) : DRM_NPU_FIRST_OTHER_INDEX;

	source->devt = devt;
	snprintf(source->node_name, sizeof(source->node_name), "%s%s",
		 MAJOR(devt) == ACCEL_MAJOR ? "accel/" : MAJOR(devt) == DRM_MAJOR ? "dri/" : "",
		 dev_name(source->node));
	source->ops = source->ops ?: &npu_no_ops;
	source->counter_mask |= NPU_SOURCE_BASIC_COUNTERS;
	npu_sources_make_way(source);

	guard(mutex)(&npu_sources_lock);
	if (npu_sources_find(source->dev))
		return -EEXIST;

	source->times = kzalloc(sizeof(*source->times), GFP_KERNEL);
	if (!source->times)
		return -ENOMEM;

	source->serial = ++npu_last_serial;
	list_add_tail_rcu(&source->link, npu_sources_number(source, first));
	return 0;
}
EXPORT_SYMBOL_GPL(npu_source_register);

/**
 * npu_source_unregister() - Take a device off the list. What it has counted stays.
 * @source: The device. Its requests may still retire.
 *
 * Context: Sleeps. Afterwards its sync and limit_changed callbacks are not running.
 */
void npu_source_unregister(struct npu_source *source)
{
	scoped_guard(mutex, &npu_sources_lock)
		list_del_rcu(&source->link);
	synchronize_rcu();
	npu_accounts_free_times(source);
}
EXPORT_SYMBOL_GPL(npu_source_unregister);

/* Have every source report the progress of what it is running. */
void npu_sources_sync(void)
{
	struct npu_source *source;

	guard(rcu)();
	list_for_each_entry_rcu(source, &npu_sources, link)
		if (source->ops->sync)
			source->ops->sync(source);
}

/* Whether there are such @devices, and none of them has @counter. */
bool npu_sources_lack(u64 devices, enum npu_counter counter)
{
	struct npu_source *source;
	u64 mask = 0;

	guard(rcu)();
	list_for_each_entry_rcu(source, &npu_sources, link)
		if (npu_devices_include(devices, source->index))
			mask |= source->counter_mask;
	return mask && !(mask & NPU_COUNTER_BIT(counter));
}
