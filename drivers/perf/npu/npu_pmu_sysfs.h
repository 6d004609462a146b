/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_PMU_SYSFS_H
#define NPU_PMU_SYSFS_H

#include <linux/bits.h>
#include <linux/perf_event.h>

#include "npu_pmu.h"

/* The fields of an event's config, as the format files describe them. */
#define NPU_PMU_CONFIG_EVENT		GENMASK_ULL(7, 0)
#define NPU_PMU_CONFIG_PRIORITIES	GENMASK_ULL(10, 8)

/**
 * struct npu_pmu_sysfs - A PMU's files.
 * @lost_samples: Samples that events were due and did not get.
 * @uncollected: Requests that nobody collected.
 * @groups: All the attributes, for &pmu.attr_groups.
 * @events: The events directory.
 * @attrs: Each event's encoding and unit.
 * @attr_list: Points to them.
 */
struct npu_pmu_sysfs {
	atomic64_t lost_samples;
	atomic64_t uncollected;
	const struct attribute_group *groups[4];
	struct attribute_group events;
	struct perf_pmu_events_attr attrs[2 * NPU_PMU_MAX_COUNTERS];
	struct attribute *attr_list[2 * NPU_PMU_MAX_COUNTERS + 1];
};

/* @sysfs is zeroed, and needs npu_pmu_sysfs_fini() even after a failure. */
int npu_pmu_sysfs_init(struct npu_pmu_sysfs *sysfs, const struct npu_pmu_counter *counters,
		       unsigned int nr_counters);
void npu_pmu_sysfs_fini(struct npu_pmu_sysfs *sysfs);

#endif /* NPU_PMU_SYSFS_H */
