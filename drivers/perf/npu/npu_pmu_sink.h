/* SPDX-License-Identifier: GPL-2.0-only */
/* What the PMU's counting and sampling halves share. */
#ifndef NPU_PMU_SINK_H
#define NPU_PMU_SINK_H

#include <linux/perf_event.h>
#include <linux/refcount.h>

#include "npu_sources.h"

/**
 * struct npu_pmu_sink - Where the counts of an event go.
 * @ref: Held by the event and by requests.
 * @event: NULL once the event is gone, which happens under npu_pmu_lock and a
 *	grace period before it is freed.
 * @parent: Inherited events use their parent's sink, unless samples show each
 *	thread's own count. Then each has its own, and this is the parent's.
 * @counter: What it counts.
 * @priorities: Its filter on priorities, as a mask.
 * @devices: Its filter on devices, as a mask; 0 for all.
 * @model: Its filter on the model; 0 for all.
 * @read_by_samples: Samples of its own or of its group's leader show its count.
 * @counts_as_sampled: Those samples are ours, and it counts as they are taken.
 * @on_first_cpu: It was opened on what was then the first online CPU.
 * @orphan: Its CPU has gone offline, so perf has dropped it. Set on that CPU.
 * @sampler: If it takes samples, the ID of the process that opened it; else 0.
 * @missed: What has gone unsampled, short of a period. Under npu_pmu_lock.
 * @node: In one of the PMU's lists, if it counts on a CPU and not for a task.
 * @by_model: In the PMU's table, if it is CPU-wide and has a @model.
 * @model_total: The running total of such a sink.
 * @time_disabled: If it is CPU-wide: see npu_pmu_cpu_event_add().
 */
struct npu_pmu_sink {
	refcount_t ref;
	struct perf_event *event;
	struct npu_pmu_sink *parent;
	unsigned int counter;
	unsigned int priorities;
	u64 devices;
	u64 model;
	bool read_by_samples;
	bool counts_as_sampled;
	bool on_first_cpu;
	bool orphan;
	pid_t sampler;
	u64 missed;
	struct list_head node;
	struct hlist_node by_model;
	atomic64_t model_total;
	u64 time_disabled;
};

/* Covers the sinks, the PMU's lists, and all writes to totals. A leaf. */
extern raw_spinlock_t npu_pmu_lock;

/* The task, cgroup and sampling events that are scheduled in. Used with interrupts off. */
DECLARE_PER_CPU(struct hlist_head, npu_pmu_active);

/* The open events that take samples, without their inherited copies. */
extern atomic_t npu_pmu_samplers;

static inline bool npu_pmu_sink_covers(const struct npu_pmu_sink *sink, unsigned int device,
				       unsigned int priority)
{
	return sink->priorities & BIT(priority) && npu_devices_include(sink->devices, device);
}

static inline bool npu_pmu_sink_matches(const struct npu_pmu_sink *sink,
					const struct npu_pmu_key *key)
{
	return (!sink->model || sink->model == key->model) &&
	       npu_pmu_sink_covers(sink, key->device, key->priority);
}

static inline void npu_pmu_sink_put(struct npu_pmu_sink *sink)
{
	while (sink && refcount_dec_and_test(&sink->ref)) {
		struct npu_pmu_sink *parent = sink->parent;

		kfree(sink);
		sink = parent;
	}
}

void npu_pmu_note_origin(struct npu_source_request *req, int cpu, gfp_t gfp);
void npu_pmu_sample_origin(struct npu_source_request *req);
void npu_pmu_origin_free(struct npu_pmu_origin *origin);

#endif /* NPU_PMU_SINK_H */
