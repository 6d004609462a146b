// SPDX-License-Identifier: GPL-2.0-only
/* The PMU's folder in sysfs, from which perf learns its events and terms. */

#include <linux/device.h>
#include <linux/slab.h>

#include "npu_pmu_sysfs.h"

PMU_FORMAT_ATTR(event, "config:0-7");
PMU_FORMAT_ATTR(priorities, "config:8-10");
PMU_FORMAT_ATTR(devices, "config1:0-63");
PMU_FORMAT_ATTR(model, "config2:0-63");

static struct attribute *npu_pmu_format_attrs[] = {
	&format_attr_event.attr,
	&format_attr_priorities.attr,
	&format_attr_devices.attr,
	&format_attr_model.attr,
	NULL
};

static const struct attribute_group npu_pmu_format_group = {
	.name = "format",
	.attrs = npu_pmu_format_attrs,
};

static struct npu_pmu_sysfs *to_npu_pmu_sysfs(struct device *dev)
{
	struct pmu *pmu = dev_get_drvdata(dev);

	return container_of(pmu->attr_groups, struct npu_pmu_sysfs, groups[0]);
}

static ssize_t lost_samples_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%lld\n", atomic64_read(&to_npu_pmu_sysfs(dev)->lost_samples));
}
static DEVICE_ATTR_RO(lost_samples);

static ssize_t uncollected_requests_show(struct device *dev, struct device_attribute *attr,
					 char *buf)
{
	return sysfs_emit(buf, "%lld\n", atomic64_read(&to_npu_pmu_sysfs(dev)->uncollected));
}
static DEVICE_ATTR_RO(uncollected_requests);

static struct attribute *npu_pmu_drop_attrs[] = {
	&dev_attr_lost_samples.attr,
	&dev_attr_uncollected_requests.attr,
	NULL
};

static const struct attribute_group npu_pmu_drop_group = {
	.attrs = npu_pmu_drop_attrs,
};

static ssize_t npu_pmu_event_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct perf_pmu_events_attr *event = container_of(attr, struct perf_pmu_events_attr, attr);

	if (event->event_str)
		return sysfs_emit(buf, "%s\n", event->event_str);
	return sysfs_emit(buf, "event=0x%02llx\n", event->id);
}

/* Each counter has two files: its encoding, and its unit. */
int npu_pmu_sysfs_init(struct npu_pmu_sysfs *sysfs, const struct npu_pmu_counter *counters,
		       unsigned int nr_counters)
{
	unsigned int i;

	for (i = 0; i < 2 * nr_counters; i++) {
		const struct npu_pmu_counter *counter = &counters[i / 2];
		struct perf_pmu_events_attr *event = &sysfs->attrs[i];
		struct attribute *attr = &event->attr.attr;
		bool is_unit = i % 2;

		sysfs_attr_init(attr);
		attr->name = kasprintf(GFP_KERNEL, "%s%s", counter->name, is_unit ? ".unit" : "");
		if (!attr->name)
			return -ENOMEM;
		attr->mode = 0444;
		event->attr.show = npu_pmu_event_show;
		event->id = i / 2;
		event->event_str = is_unit ? counter->unit : NULL;
		sysfs->attr_list[i] = attr;
	}

	sysfs->events.name = "events";
	sysfs->events.attrs = sysfs->attr_list;
	sysfs->groups[0] = &npu_pmu_format_group;
	sysfs->groups[1] = &npu_pmu_drop_group;
	sysfs->groups[2] = &sysfs->events;
	return 0;
}

void npu_pmu_sysfs_fini(struct npu_pmu_sysfs *sysfs)
{
	struct attribute **attr;

	for (attr = sysfs->attr_list; *attr; attr++)
		kfree((*attr)->name);
}
