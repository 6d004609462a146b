// SPDX-License-Identifier: GPL-2.0-only
/* The PMU's folder in sysfs, from which perf learns its events and terms. */

#include <linux/device.h>
#include <linux/perf_event.h>

#include "npu_counters.h"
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

atomic64_t npu_pmu_lost_samples;
atomic64_t npu_pmu_uncollected;

static ssize_t lost_samples_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%lld\n", atomic64_read(&npu_pmu_lost_samples));
}
static DEVICE_ATTR_RO(lost_samples);

static ssize_t uncollected_requests_show(struct device *dev, struct device_attribute *attr,
					 char *buf)
{
	return sysfs_emit(buf, "%lld\n", atomic64_read(&npu_pmu_uncollected));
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
#define NPU_PMU_EVENT_FILE(file, number, text)						\
	(&((struct perf_pmu_events_attr) {						\
		.attr = { .attr = { .name = file, .mode = 0444 }, .show = npu_pmu_event_show },	\
		.id = number,								\
		.event_str = text,							\
	}).attr.attr)
#define NPU_PMU_EVENT(name, NAME, unit, description) \
	NPU_PMU_EVENT_FILE(#name, NPU_COUNTER_##NAME, NULL),
#define NPU_PMU_UNIT(name, NAME, unit, description) \
	NPU_PMU_EVENT_FILE(#name ".unit", 0, unit),

static struct attribute *npu_pmu_event_attrs[] = {
	NPU_COUNTERS(NPU_PMU_EVENT)
	NPU_COUNTERS(NPU_PMU_UNIT)
	NULL
};

static const struct attribute_group npu_pmu_event_group = {
	.name = "events",
	.attrs = npu_pmu_event_attrs,
};

const struct attribute_group *npu_pmu_attr_groups[] = {
	&npu_pmu_format_group,
	&npu_pmu_drop_group,
	&npu_pmu_event_group,
	NULL
};
