/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_PMU_H
#define NPU_PMU_H

#include <linux/list.h>
#include <linux/types.h>

#define NPU_PMU_MAX_COUNTERS	24
#define NPU_PMU_PRIORITIES	3
#define NPU_PMU_MAX_SAMPLES	128	/* of one event for one request */
#define NPU_PMU_INLINE_SINKS	8

struct npu_pmu;
struct npu_pmu_sink;

/**
 * struct npu_pmu_counter - An event that the PMU offers.
 * @name: Its name in perf.
 * @unit: What it counts.
 */
struct npu_pmu_counter {
	const char *name;
	const char *unit;
};

/**
 * struct npu_pmu_device - A device that feeds the PMU.
 * @index: Its bit in the devices filter.
 * @sync: Calls npu_pmu_work_advance() for the running request, if there is one.
 *	Runs under perf's locks, which nest inside the scheduler's, so it may
 *	take only a raw spinlock under which nothing is ever woken or allocated.
 * @node: Private.
 * @totals: Private.
 */
struct npu_pmu_device {
	unsigned int index;
	void (*sync)(struct npu_pmu_device *device);
	struct list_head node;
	u64 totals[NPU_PMU_MAX_COUNTERS];
};

/**
 * struct npu_pmu_work - A request, as the PMU sees it.
 * @device: Set by the driver: where it runs.
 * @model: Set by the driver: what the model filter matches.
 * @priority: Set by the driver: below NPU_PMU_PRIORITIES.
 * @nr_sinks: Private.
 * @sinks: Private: the task and cgroup events that it is charged to.
 * @inline_sinks: Private: @sinks, while they are few.
 * @counted: The cost that has been reported so far.
 */
struct npu_pmu_work {
	struct npu_pmu_device *device;
	u64 model;
	unsigned int priority;
	unsigned int nr_sinks;
	struct npu_pmu_sink **sinks;
	struct npu_pmu_sink *inline_sinks[NPU_PMU_INLINE_SINKS];
	u64 counted[NPU_PMU_MAX_COUNTERS];
};

struct npu_pmu *npu_pmu_create(const char *name, const struct npu_pmu_counter *counters,
			       unsigned int nr_counters);
void npu_pmu_destroy(struct npu_pmu *pmu);

void npu_pmu_device_add(struct npu_pmu *pmu, struct npu_pmu_device *device);
void npu_pmu_device_remove(struct npu_pmu *pmu, struct npu_pmu_device *device);
void npu_pmu_device_read(struct npu_pmu *pmu, struct npu_pmu_device *device, u64 *values);

int npu_pmu_work_init(struct npu_pmu *pmu, struct npu_pmu_work *work);
void npu_pmu_work_advance(struct npu_pmu *pmu, struct npu_pmu_work *work, const u64 *values);
void npu_pmu_work_retire(struct npu_pmu *pmu, struct npu_pmu_work *work, const u64 *values);
void npu_pmu_work_collect(struct npu_pmu *pmu, struct npu_pmu_work *work, const u64 *values);
void npu_pmu_work_abandon(struct npu_pmu *pmu, struct npu_pmu_work *work);
void npu_pmu_work_fini(struct npu_pmu_work *work);

#endif /* NPU_PMU_H */
