// SPDX-License-Identifier: GPL-2.0-only

#include <linux/bitfield.h>
#include <linux/hashtable.h>
#include <linux/math64.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/rculist.h>
#include <linux/refcount.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>

#include "npu_pmu.h"
#include "npu_pmu_sysfs.h"

/**
 * DOC: A PMU for work that runs elsewhere
 *
 * perf schedules a task's or a cgroup's events in while their target runs on a
 * CPU, but an accelerator does the target's work later, while it sleeps. So the
 * events that are scheduled in as a request is submitted are the ones to charge.
 * The request takes a reference to the sink of each, and adds its cost to them
 * as it retires. A sink outlives its event for as long as requests hold it.
 *
 * CPU-wide counting events need no sink. The one on the first CPU reads running
 * totals, which include the progress of unfinished requests, and those on other
 * CPUs stay at zero, so that perf's sum over CPUs is the device's count.
 *
 * There is no overflow interrupt, and its stack would belong to a stranger. A
 * sample is taken when a task collects a result, with that task's registers.
 *
 * Nothing here knows the device: a request is a vector of counter values.
 */

/* A row of totals for each bit of the devices filter, and one for devices past it. */
#define NR_FILTER_DEVICES	64
#define NR_DEVICE_ROWS		(NR_FILTER_DEVICES + 1)

/**
 * struct npu_pmu_sink - Where the counts of an event and its inherited copies go.
 * @ref: Held by the event and by requests.
 * @event: NULL once the event is gone. Under the PMU's lock.
 * @counter: What it counts.
 * @priorities: Its filter on priorities, as a mask.
 * @devices: Its filter on devices, as a mask; 0 for all.
 * @model: Its filter on the model; 0 for all.
 * @sampler: If it takes samples, the ID of the process that opened it; else 0.
 * @missed: What has gone unsampled, short of a period. Under the PMU's lock.
 * @by_model: In the PMU's table, if it is CPU-wide and has a @model.
 * @model_total: Then, its running total. Under the PMU's lock.
 * @time_disabled: If it is CPU-wide: see npu_pmu_cpu_event_add().
 */
struct npu_pmu_sink {
	refcount_t ref;
	struct perf_event *event;
	unsigned int counter;
	unsigned int priorities;
	u64 devices;
	u64 model;
	pid_t sampler;
	u64 missed;
	struct hlist_node by_model;
	u64 model_total;
	u64 time_disabled;
};

/**
 * struct npu_pmu - The PMU of all the devices of a driver.
 * @base: perf's part.
 * @nr_counters: How many events it offers.
 * @cpu: The CPU whose CPU-wide events count.
 * @active: The task, cgroup and sampling events that are scheduled in on each
 *	CPU. Used only on that CPU, with interrupts off.
 * @devices_lock: Held to change @devices.
 * @devices: Read under RCU.
 * @sysfs: Its files, and the drops that they show.
 * @lock: Covers the fields below, the sinks and the devices' totals. A leaf.
 * @nr_rows: The rows of @totals in use.
 * @totals: Since the PMU was registered.
 * @by_model: Sinks of CPU-wide events that filter on a model.
 */
struct npu_pmu {
	struct pmu base;
	unsigned int nr_counters;
	int cpu;
	struct list_head __percpu *active;
	struct mutex devices_lock; /* serialises changes to the list */
	struct list_head devices;
	struct npu_pmu_sysfs sysfs;

	raw_spinlock_t lock;
	unsigned int nr_rows;
	u64 totals[NR_DEVICE_ROWS][NPU_PMU_PRIORITIES][NPU_PMU_MAX_COUNTERS];
	DECLARE_HASHTABLE(by_model, 6);
};

static struct npu_pmu *to_npu_pmu(struct pmu *base)
{
	return container_of(base, struct npu_pmu, base);
}

static unsigned int npu_pmu_device_row(const struct npu_pmu_device *device)
{
	return min_t(unsigned int, device->index, NR_FILTER_DEVICES);
}

static bool npu_pmu_sink_covers(const struct npu_pmu_sink *sink, unsigned int row,
				unsigned int priority)
{
	if (!(sink->priorities & BIT(priority)))
		return false;
	return !sink->devices || (row < NR_FILTER_DEVICES && sink->devices & BIT_ULL(row));
}

static bool npu_pmu_sink_matches(const struct npu_pmu_sink *sink, const struct npu_pmu_work *work)
{
	return (!sink->model || sink->model == work->model) &&
	       npu_pmu_sink_covers(sink, npu_pmu_device_row(work->device), work->priority);
}

static void npu_pmu_sink_put(struct npu_pmu_sink *sink)
{
	if (refcount_dec_and_test(&sink->ref))
		kfree(sink);
}

/* Not known in event_init(): perf attaches the cgroup after it. */
static bool npu_pmu_event_is_cpu_wide(struct perf_event *event)
{
#ifdef CONFIG_CGROUP_PERF
	if (event->cgrp)
		return false;
#endif
	return !(event->attach_state & PERF_ATTACH_TASK) && !is_sampling_event(event);
}

static u64 npu_pmu_total(struct npu_pmu *pmu, const struct npu_pmu_sink *sink)
{
	struct npu_pmu_device *device;
	unsigned int row, priority;
	u64 total = 0;

	rcu_read_lock();
	list_for_each_entry_rcu(device, &pmu->devices, node)
		device->sync(device);
	rcu_read_unlock();

	guard(raw_spinlock_irqsave)(&pmu->lock);
	if (sink->model)
		return sink->model_total;
	for (row = 0; row < pmu->nr_rows; row++)
		for (priority = 0; priority < NPU_PMU_PRIORITIES; priority++)
			if (npu_pmu_sink_covers(sink, row, priority))
				total += pmu->totals[row][priority][sink->counter];
	return total;
}

static void npu_pmu_event_read(struct perf_event *event)
{
	struct npu_pmu *pmu = to_npu_pmu(event->pmu);
	u64 total;

	if (!npu_pmu_event_is_cpu_wide(event) || event->cpu != pmu->cpu)
		return;

	total = npu_pmu_total(pmu, event->pmu_private);
	local64_add(total - local64_xchg(&event->hw.prev_count, total), &event->count);
}

/*
 * perf takes a CPU's events out and puts them back whenever it adds another or
 * switches cgroups, and requests retire on other CPUs meanwhile. So the count
 * goes on from where it was, unless the event has really been disabled. perf
 * does not say which it is, but only then has its clock run ahead of the time
 * for which the event was enabled.
 */
static void npu_pmu_cpu_event_add(struct npu_pmu *pmu, struct perf_event *event)
{
	u64 time_disabled = event->tstamp - event->total_time_enabled;
	struct npu_pmu_sink *sink = event->pmu_private;

	if (sink->time_disabled == time_disabled)
		return;
	sink->time_disabled = time_disabled;

	if (sink->model && hlist_unhashed(&sink->by_model)) {
		guard(raw_spinlock_irqsave)(&pmu->lock);
		hash_add(pmu->by_model, &sink->by_model, sink->model);
	}
	local64_set(&event->hw.prev_count, npu_pmu_total(pmu, sink));
}

static int npu_pmu_event_add(struct perf_event *event, int flags)
{
	struct npu_pmu *pmu = to_npu_pmu(event->pmu);

	if (!npu_pmu_event_is_cpu_wide(event))
		list_add_tail(&event->active_entry, this_cpu_ptr(pmu->active));
	else if (event->cpu == pmu->cpu)
		npu_pmu_cpu_event_add(pmu, event);
	return 0;
}

static void npu_pmu_event_del(struct perf_event *event, int flags)
{
	if (npu_pmu_event_is_cpu_wide(event))
		npu_pmu_event_read(event);
	else
		list_del(&event->active_entry);
}

/* perf stops and starts an event to change its period, which needs no help here. */
static void npu_pmu_event_start_stop(struct perf_event *event, int flags)
{
}

static void npu_pmu_event_destroy(struct perf_event *event)
{
	struct npu_pmu_sink *sink = event->pmu_private;

	scoped_guard(raw_spinlock_irqsave, &to_npu_pmu(event->pmu)->lock) {
		sink->event = NULL;
		hash_del(&sink->by_model);
	}
	npu_pmu_sink_put(sink);
}

static int npu_pmu_event_init(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	struct npu_pmu *pmu = to_npu_pmu(event->pmu);
	struct npu_pmu_sink *sink;

	if (attr->type != pmu->base.type)
		return -ENOENT;
	if (attr->config & ~(NPU_PMU_CONFIG_EVENT | NPU_PMU_CONFIG_PRIORITIES) || attr->config3 ||
	    FIELD_GET(NPU_PMU_CONFIG_EVENT, attr->config) >= pmu->nr_counters)
		return -EINVAL;
	/* All work is submitted from user mode, and no instruction is to blame. */
	if (attr->exclude_user || attr->sigtrap || attr->precise_ip)
		return -EINVAL;
	if (has_branch_stack(event))
		return -EOPNOTSUPP;

	/* A parent outlives its copies, and keeps what retires after they are gone. */
	if (event->parent) {
		event->pmu_private = event->parent->pmu_private;
		return 0;
	}

	sink = kzalloc(sizeof(*sink), GFP_KERNEL_ACCOUNT);
	if (!sink)
		return -ENOMEM;

	refcount_set(&sink->ref, 1);
	sink->event = event;
	sink->counter = FIELD_GET(NPU_PMU_CONFIG_EVENT, attr->config);
	sink->priorities = FIELD_GET(NPU_PMU_CONFIG_PRIORITIES, attr->config) ?: UINT_MAX;
	sink->devices = attr->config1;
	sink->model = attr->config2;
	sink->sampler = is_sampling_event(event) ? task_tgid_nr(current) : 0;
	sink->time_disabled = U64_MAX;
	event->pmu_private = sink;
	event->destroy = npu_pmu_event_destroy;
	return 0;
}

/* Take the sinks that should see @work, if @room holds them all. Returns their number. */
static unsigned int npu_pmu_take_sinks(struct npu_pmu *pmu, struct npu_pmu_work *work,
				       unsigned int room)
{
	struct perf_event *event;
	unsigned int count = 0;

	guard(irqsave)();
	list_for_each_entry(event, this_cpu_ptr(pmu->active), active_entry) {
		if (!npu_pmu_sink_matches(event->pmu_private, work))
			continue;
		if (count < room)
			work->sinks[count] = event->pmu_private;
		count++;
	}
	if (count <= room)
		for (; work->nr_sinks < count; work->nr_sinks++)
			refcount_inc(&work->sinks[work->nr_sinks]->ref);
	return count;
}

/**
 * npu_pmu_work_init() - Tie a request to the events that watch the calling task.
 * @pmu: The PMU.
 * @work: Zeroed but for its device, model and priority.
 *
 * Context: The submitting task. May sleep.
 * Return: 0 or -ENOMEM.
 */
int npu_pmu_work_init(struct npu_pmu *pmu, struct npu_pmu_work *work)
{
	unsigned int room = ARRAY_SIZE(work->inline_sinks);
	unsigned int count;

	work->sinks = work->inline_sinks;
	while ((count = npu_pmu_take_sinks(pmu, work, room)) > room) {
		npu_pmu_work_fini(work);
		room = count;
		work->sinks = kcalloc(room, sizeof(*work->sinks), GFP_KERNEL_ACCOUNT);
		if (!work->sinks)
			return -ENOMEM;
	}
	return 0;
}

/**
 * npu_pmu_work_fini() - Let go of a request's events.
 * @work: The request.
 */
void npu_pmu_work_fini(struct npu_pmu_work *work)
{
	while (work->nr_sinks)
		npu_pmu_sink_put(work->sinks[--work->nr_sinks]);
	if (work->sinks != work->inline_sinks)
		kfree(work->sinks);
	work->sinks = NULL;
}

static void npu_pmu_add_to_totals(struct npu_pmu *pmu, struct npu_pmu_work *work, const u64 *values)
{
	unsigned int row = npu_pmu_device_row(work->device);
	u64 *totals = pmu->totals[row][work->priority];
	struct npu_pmu_sink *sink;
	unsigned int i;

	lockdep_assert_held(&pmu->lock);

	hash_for_each_possible(pmu->by_model, sink, by_model, work->model) {
		i = sink->counter;
		if (npu_pmu_sink_matches(sink, work) && values[i] > work->counted[i])
			sink->model_total += values[i] - work->counted[i];
	}

	for (i = 0; i < pmu->nr_counters; i++) {
		if (values[i] <= work->counted[i])
			continue;
		totals[i] += values[i] - work->counted[i];
		work->device->totals[i] += values[i] - work->counted[i];
		work->counted[i] = values[i];
	}
}

/**
 * npu_pmu_work_advance() - Show CPU-wide events the progress of a request.
 * @pmu: The PMU.
 * @work: The request.
 * @values: Its cost so far. A value below an earlier one is ignored.
 */
void npu_pmu_work_advance(struct npu_pmu *pmu, struct npu_pmu_work *work, const u64 *values)
{
	guard(raw_spinlock_irqsave)(&pmu->lock);
	npu_pmu_add_to_totals(pmu, work, values);
}

/**
 * npu_pmu_work_retire() - Charge a finished request to all its events.
 * @pmu: The PMU.
 * @work: The request.
 * @values: Its whole cost.
 *
 * perf never asks the PMU about the events of a sleeping task, so this adds to
 * their counts itself. The lock makes it their only writer.
 */
void npu_pmu_work_retire(struct npu_pmu *pmu, struct npu_pmu_work *work, const u64 *values)
{
	unsigned int i;

	guard(raw_spinlock_irqsave)(&pmu->lock);
	npu_pmu_add_to_totals(pmu, work, values);
	for (i = 0; i < work->nr_sinks; i++) {
		struct npu_pmu_sink *sink = work->sinks[i];

		if (sink->event)
			local64_add(values[sink->counter], &sink->event->count);
	}
}

static void npu_pmu_lose_samples(struct npu_pmu *pmu, struct perf_event *event, u64 count)
{
	atomic64_add(count, &(event->parent ?: event)->lost_samples);
	atomic64_add(count, &pmu->sysfs.lost_samples);
}

/*
 * With a frequency, one sample carries the whole cost as its period. With a fixed
 * period there is one for each, and what is left over goes to the next request.
 */
static void npu_pmu_sample(struct npu_pmu *pmu, struct perf_event *event, u64 value)
{
	perf_overflow_handler_t handler = READ_ONCE(event->overflow_handler);
	u64 period = value, count = !!value, rest;
	struct perf_sample_data data;

	if (!event->attr.freq) {
		period = event->hw.sample_period;
		count = div64_u64_rem(local64_read(&event->hw.prev_count) + value, period, &rest);
		local64_set(&event->hw.prev_count, rest);
	}
	if (count > NPU_PMU_MAX_SAMPLES) {
		npu_pmu_lose_samples(pmu, event, count - NPU_PMU_MAX_SAMPLES);
		count = NPU_PMU_MAX_SAMPLES;
	}

	/* perf_event_overflow() is not exported. The cap stands in for its throttling. */
	while (count--) {
		perf_sample_data_init(&data, 0, period);
		handler(event, &data, task_pt_regs(current));
	}
}

/* A profiler has an event for each CPU and thread, and any of them may take the sample. */
static bool npu_pmu_is_sampling_here(struct npu_pmu *pmu, const struct npu_pmu_sink *sink,
				     const struct npu_pmu_work *work)
{
	struct perf_event *event;

	lockdep_assert_irqs_disabled();

	list_for_each_entry(event, this_cpu_ptr(pmu->active), active_entry) {
		const struct npu_pmu_sink *other = event->pmu_private;

		if (other->sampler == sink->sampler && other->counter == sink->counter &&
		    npu_pmu_sink_matches(other, work))
			return true;
	}
	return false;
}

/* Count the samples that a request owed to an event which watched its submission. */
static void npu_pmu_miss(struct npu_pmu *pmu, struct npu_pmu_sink *sink, u64 value)
{
	u64 count = !!value;

	guard(raw_spinlock_irqsave)(&pmu->lock);
	if (!sink->event)
		return;
	if (!sink->event->attr.freq)
		count = div64_u64_rem(sink->missed + value, sink->event->hw.sample_period,
				      &sink->missed);
	npu_pmu_lose_samples(pmu, sink->event, count);
}

/**
 * npu_pmu_work_collect() - Sample the task that collects a request's result.
 * @pmu: The PMU.
 * @work: The request, retired.
 * @values: Its whole cost.
 *
 * A ring buffer takes samples only from its own CPU, so they go to the events
 * that are scheduled in now, not to those of the submission.
 *
 * Context: The collecting task, in a system call.
 */
void npu_pmu_work_collect(struct npu_pmu *pmu, struct npu_pmu_work *work, const u64 *values)
{
	struct perf_event *event;
	unsigned int i;

	guard(irqsave)();
	list_for_each_entry(event, this_cpu_ptr(pmu->active), active_entry) {
		struct npu_pmu_sink *sink = event->pmu_private;

		if (sink->sampler && npu_pmu_sink_matches(sink, work))
			npu_pmu_sample(pmu, event, values[sink->counter]);
	}

	for (i = 0; i < work->nr_sinks; i++) {
		struct npu_pmu_sink *sink = work->sinks[i];

		if (sink->sampler && !npu_pmu_is_sampling_here(pmu, sink, work))
			npu_pmu_miss(pmu, sink, values[sink->counter]);
	}
}

/**
 * npu_pmu_work_abandon() - Count a request that nobody will collect.
 * @pmu: The PMU.
 * @work: The request, retired.
 */
void npu_pmu_work_abandon(struct npu_pmu *pmu, struct npu_pmu_work *work)
{
	unsigned int i;

	atomic64_inc(&pmu->sysfs.uncollected);
	for (i = 0; i < work->nr_sinks; i++) {
		struct npu_pmu_sink *sink = work->sinks[i];

		if (sink->sampler)
			npu_pmu_miss(pmu, sink, work->counted[sink->counter]);
	}
}

/**
 * npu_pmu_device_add() - Let a device feed the PMU.
 * @pmu: The PMU.
 * @device: Zeroed but for its index and callback.
 */
void npu_pmu_device_add(struct npu_pmu *pmu, struct npu_pmu_device *device)
{
	scoped_guard(raw_spinlock_irqsave, &pmu->lock)
		pmu->nr_rows = max(pmu->nr_rows, npu_pmu_device_row(device) + 1);

	guard(mutex)(&pmu->devices_lock);
	list_add_tail_rcu(&device->node, &pmu->devices);
}

/**
 * npu_pmu_device_remove() - Stop asking a device for progress. Its counts stay.
 * @pmu: The PMU.
 * @device: The device.
 */
void npu_pmu_device_remove(struct npu_pmu *pmu, struct npu_pmu_device *device)
{
	scoped_guard(mutex, &pmu->devices_lock)
		list_del_rcu(&device->node);
	synchronize_rcu();
}

/**
 * npu_pmu_device_read() - Get a device's live totals.
 * @pmu: The PMU.
 * @device: The device.
 * @values: Gets one for each counter.
 */
void npu_pmu_device_read(struct npu_pmu *pmu, struct npu_pmu_device *device, u64 *values)
{
	device->sync(device);

	guard(raw_spinlock_irqsave)(&pmu->lock);
	memcpy(values, device->totals, pmu->nr_counters * sizeof(*values));
}

static void npu_pmu_free(struct npu_pmu *pmu)
{
	npu_pmu_sysfs_fini(&pmu->sysfs);
	free_percpu(pmu->active);
	mutex_destroy(&pmu->devices_lock);
	kvfree(pmu);
}

static int npu_pmu_register(struct npu_pmu *pmu, const char *name)
{
	int cpu;

	pmu->active = alloc_percpu(struct list_head);
	if (!pmu->active)
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		INIT_LIST_HEAD(per_cpu_ptr(pmu->active, cpu));

	pmu->base = (struct pmu) {
		.module = THIS_MODULE,
		.task_ctx_nr = perf_sw_context,
		.attr_groups = pmu->sysfs.groups,
		.event_init = npu_pmu_event_init,
		.add = npu_pmu_event_add,
		.del = npu_pmu_event_del,
		.start = npu_pmu_event_start_stop,
		.stop = npu_pmu_event_start_stop,
		.read = npu_pmu_event_read,
	};
	return perf_pmu_register(&pmu->base, name, -1);
}

/**
 * npu_pmu_create() - Register a PMU.
 * @name: Its name in perf.
 * @counters: Its events, by number. The units must outlive it.
 * @nr_counters: At most NPU_PMU_MAX_COUNTERS.
 *
 * Call this as the module loads, not for a device. Open events pin the module,
 * and nothing else keeps perf from freeing a PMU under them.
 *
 * Return: The PMU, or an error pointer.
 */
struct npu_pmu *npu_pmu_create(const char *name, const struct npu_pmu_counter *counters,
			       unsigned int nr_counters)
{
	struct npu_pmu *pmu;
	int ret;

	if (WARN_ON(nr_counters > NPU_PMU_MAX_COUNTERS))
		return ERR_PTR(-EINVAL);

	pmu = kvzalloc(sizeof(*pmu), GFP_KERNEL);
	if (!pmu)
		return ERR_PTR(-ENOMEM);

	pmu->nr_counters = nr_counters;
	pmu->cpu = cpumask_first(cpu_online_mask);
	mutex_init(&pmu->devices_lock);
	INIT_LIST_HEAD(&pmu->devices);
	raw_spin_lock_init(&pmu->lock);

	ret = npu_pmu_sysfs_init(&pmu->sysfs, counters, nr_counters) ?: npu_pmu_register(pmu, name);
	if (ret) {
		npu_pmu_free(pmu);
		return ERR_PTR(ret);
	}
	return pmu;
}

/**
 * npu_pmu_destroy() - Unregister a PMU that has no devices or requests left.
 * @pmu: The PMU.
 */
void npu_pmu_destroy(struct npu_pmu *pmu)
{
	perf_pmu_unregister(&pmu->base);
	npu_pmu_free(pmu);
}
