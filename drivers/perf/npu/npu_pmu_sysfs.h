/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_PMU_SYSFS_H
#define NPU_PMU_SYSFS_H

#include <linux/atomic.h>
#include <linux/bits.h>
#include <linux/sysfs.h>

/* The terms in an event's config. */
#define NPU_PMU_CONFIG_EVENT		GENMASK_ULL(7, 0)
#define NPU_PMU_CONFIG_PRIORITIES	GENMASK_ULL(10, 8)

extern const struct attribute_group *npu_pmu_attr_groups[];

/* Since the module was loaded. */
extern atomic64_t npu_pmu_lost_samples;
extern atomic64_t npu_pmu_uncollected;

#endif /* NPU_PMU_SYSFS_H */
