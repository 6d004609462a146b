// SPDX-License-Identifier: GPL-2.0-only

#include <linux/bitfield.h>
#include <linux/cpuhotplug.h>
#include <linux/hashtable.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "npu_owner.h"
#include "npu_pmu.h"
#include "npu_pmu_sink.h"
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
 * CPU-wide counting events take no part in that. The one on the first CPU reads
 * running totals, which include the progress of unfinished requests, and those on
 * other CPUs stay at zero, so that perf's sum over CPUs is the device's count.
 *
 * perf drops a CPU's events for good as it goes offline, but they can still be
 * read. So their sinks become orphans, which are charged without perf's help: a
 * CPU-wide one with all work, and a cgroup's with what its tasks submit on that CPU.
 */

/* A row of totals for each bit of the devices filter, and one for devices past it. */
#define NR_FILTER_DEVICES	BITS_PER_LONG_LONG
#define NR_DEVICE_ROWS		(NR_FILTER_DEVICES + 1)

DEFINE_RAW_SPINLOCK(npu_pmu_lock);
DEFINE_PER_CPU(struct hlist_head, npu_pmu_active);
atomic_t npu_pmu_samplers;

/* Written under npu_pmu_lock. The totals are read without it, since an NMI may ask. */
static struct {
	struct list_head on_cpus;
	struct list_head orphans;
	DECLARE_HASHTABLE(by_model, 6);
	unsigned int nr_rows;
	atomic64_t totals[NR_DEVICE_ROWS][DRM_NPU_NR_PRIORITIES][NPU_NR_COUNTERS];
} npu_counts = {
	.on_cpus = LIST_HEAD_INIT(npu_counts.on_cpus),
	.orphans = LIST_HEAD_INIT(npu_counts.orphans),
};

static enum cpuhp_state npu_pmu_hotplug_state;

/* Not known in event_init(): perf attaches the cgroup after it. */
static struct cgroup *npu_pmu_event_cgroup(struct perf_event *event)
{
#ifdef CONFIG_CGROUP_PERF
	struct perf_cgroup *cgrp = READ_ONCE(event->cgrp);

	if (cgrp)
		return cgrp->css.cgroup;
#endif
	return NULL;
}

static bool npu_pmu_event_sees_all_tasks(struct perf_event *event)
{
	return !(event->attach_state & PERF_ATTACH_TASK) && !npu_pmu_event_cgroup(event);
}

static bool npu_pmu_event_is_cpu_wide(struct perf_event *event)
{
	const struct npu_pmu_sink *sink = event->pmu_private;

	return npu_pmu_event_sees_all_tasks(event) && !sink->sampler && !sink->counts_as_sampled;
}

static bool npu_pmu_event_reads_totals(struct perf_event *event)
{
	const struct npu_pmu_sink *sink = event->pmu_private;

	return sink->on_first_cpu && !sink->orphan && npu_pmu_event_is_cpu_wide(event);
}

static u64 npu_pmu_total(const struct npu_pmu_sink *sink)
{
	unsigned int row, priority;
	u64 total = 0;

	if (sink->model)
		return atomic64_read(&sink->model_total);

	for (row = 0; row < READ_ONCE(npu_counts.nr_rows); row++) {
		for (priority = 0; priority < DRM_NPU_NR_PRIORITIES; priority++) {
			atomic64_t *totals = npu_counts.totals[row][priority];

			if (npu_pmu_sink_covers(sink, row, priority))
				total += atomic64_read(&totals[sink->counter]);
		}
	}
	return total;
}

static void npu_pmu_catch_up(struct perf_event *event)
{
	s64 total, previous = local64_read(&event->hw.prev_count);

	do {
		total = npu_pmu_total(event->pmu_private);
	} while (!local64_try_cmpxchg(&event->hw.prev_count, &previous, total));
	local64_add(total - previous, &event->count);
}

/* Another PMU's sample may come from anywhere, even from under a source's lock. */
static void npu_pmu_event_read(struct perf_event *event)
{
	const struct npu_pmu_sink *sink = event->pmu_private;

	if (!npu_pmu_event_reads_totals(event))
		return;
	if (!sink->read_by_samples && !in_nmi())
		npu_sources_sync();
	npu_pmu_catch_up(event);
}

/*
 * perf takes a CPU's events out and puts them back whenever it adds another or
 * switches cgroups, and requests retire on other CPUs meanwhile. So the count
 * goes on from where it was, unless the event has really been disabled. perf
 * does not say which it is, but only then has its clock run ahead of the time
 * for which the event was enabled.
 */
static void npu_pmu_cpu_event_add(struct perf_event *event)
{
	u64 time_disabled = event->tstamp - event->total_time_enabled;
	struct npu_pmu_sink *sink = event->pmu_private;

	if (sink->time_disabled == time_disabled)
		return;
	sink->time_disabled = time_disabled;

	if (sink->model && hlist_unhashed(&sink->by_model)) {
		guard(raw_spinlock_irqsave)(&npu_pmu_lock);
		hash_add(npu_counts.by_model, &sink->by_model, sink->model);
	}
	npu_sources_sync();
	local64_set(&event->hw.prev_count, npu_pmu_total(sink));
}

static int npu_pmu_event_add(struct perf_event *event, int flags)
{
	if (!npu_pmu_event_is_cpu_wide(event))
		hlist_add_head(&event->hlist_entry, this_cpu_ptr(&npu_pmu_active));
	else if (npu_pmu_event_reads_totals(event))
		npu_pmu_cpu_event_add(event);
	return 0;
}

static void npu_pmu_event_del(struct perf_event *event, int flags)
{
	if (npu_pmu_event_is_cpu_wide(event))
		npu_pmu_event_read(event);
	else
		hlist_del(&event->hlist_entry);
}

/* perf stops and starts an event to change its period, which needs no help here. */
static void npu_pmu_event_start_stop(struct perf_event *event, int flags)
{
}

static void npu_pmu_event_destroy(struct perf_event *event)
{
	struct npu_pmu_sink *sink = event->pmu_private;

	scoped_guard(raw_spinlock_irqsave, &npu_pmu_lock) {
		WRITE_ONCE(sink->event, NULL);
		list_del(&sink->node);
		hash_del(&sink->by_model);
	}
	if (sink->sampler && !sink->parent)
		atomic_dec(&npu_pmu_samplers);
	npu_pmu_sink_put(sink);
}

/* The event whose samples show the count of @event, or NULL. */
static struct perf_event *npu_pmu_event_reader(struct perf_event *event)
{
	struct perf_event *reader = is_sampling_event(event) ? event : event->group_leader;

	return is_sampling_event(reader) && reader->attr.sample_type & PERF_SAMPLE_READ ? reader :
											  NULL;
}

static int npu_pmu_check_attr(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	unsigned int counter = FIELD_GET(NPU_PMU_CONFIG_EVENT, attr->config);

	if (attr->config & ~(NPU_PMU_CONFIG_EVENT | NPU_PMU_CONFIG_PRIORITIES) || attr->config3 ||
	    counter >= NPU_NR_COUNTERS)
		return -EINVAL;
	/* All work is submitted from user mode, and no instruction is to blame. */
	if (attr->exclude_user || attr->sigtrap || attr->precise_ip)
		return -EINVAL;
	if (has_branch_stack(event))
		return -EOPNOTSUPP;

	return npu_sources_lack(attr->config1, counter) ? -ENOENT : 0;
}

static void npu_pmu_sink_init(struct npu_pmu_sink *sink, struct perf_event *event)
{
	struct perf_event *reader = npu_pmu_event_reader(event);
	const struct perf_event_attr *attr = &event->attr;

	refcount_set(&sink->ref, 1);
	sink->event = event;
	sink->counter = FIELD_GET(NPU_PMU_CONFIG_EVENT, attr->config);
	/* All work is the host's, so a guest's event matches none. */
	if (!attr->exclude_host)
		sink->priorities = FIELD_GET(NPU_PMU_CONFIG_PRIORITIES, attr->config) ?: UINT_MAX;
	sink->devices = attr->config1;
	sink->model = attr->config2;
	sink->read_by_samples = reader;
	sink->counts_as_sampled = reader && reader->pmu == event->pmu;
	sink->on_first_cpu = event->cpu == cpumask_first(cpu_online_mask);
	sink->time_disabled = U64_MAX;
	INIT_LIST_HEAD(&sink->node);

	if (event->parent) {
		sink->parent = event->parent->pmu_private;
		sink->sampler = sink->parent->sampler;
		refcount_inc(&sink->parent->ref);
	} else if (is_sampling_event(event)) {
		sink->sampler = task_tgid_nr(current) ?: 1;
		atomic_inc(&npu_pmu_samplers);
	} else if (!(event->attach_state & PERF_ATTACH_TASK) && !reader) {
		guard(raw_spinlock_irqsave)(&npu_pmu_lock);
		list_add(&sink->node, &npu_counts.on_cpus);
	}
}

static int npu_pmu_event_init(struct perf_event *event)
{
	struct npu_pmu_sink *sink;
	int ret;

	if (event->attr.type != event->pmu->type)
		return -ENOENT;

	if (event->parent) {
		/* A parent outlives its copies, and keeps what retires after they are gone. */
		sink = event->parent->pmu_private;
		event->pmu_private = sink;
		if (!sink->read_by_samples)
			return 0;
	} else {
		ret = npu_pmu_check_attr(event);
		if (ret)
			return ret;
	}

	sink = kzalloc(sizeof(*sink), GFP_KERNEL_ACCOUNT);
	if (!sink)
		return -ENOMEM;

	event->pmu_private = sink;
	event->destroy = npu_pmu_event_destroy;
	npu_pmu_sink_init(sink, event);
	return 0;
}

/* Runs on @cpu, before perf drops its events. */
static int npu_pmu_cpu_offline(unsigned int cpu)
{
	struct npu_pmu_sink *sink, *next;

	guard(irqsave)();
	npu_sources_sync();

	guard(raw_spinlock)(&npu_pmu_lock);
	list_for_each_entry_safe(sink, next, &npu_counts.on_cpus, node) {
		struct perf_event *event = sink->event;

		if (event->cpu != cpu || event->state < PERF_EVENT_STATE_INACTIVE ||
		    event->group_leader->state < PERF_EVENT_STATE_INACTIVE)
			continue;

		if (npu_pmu_event_cgroup(event))
			sink->on_first_cpu = false;
		else if (sink->on_first_cpu && event->state == PERF_EVENT_STATE_ACTIVE)
			npu_pmu_catch_up(event);
		else
			continue;
		sink->orphan = true;
		list_move(&sink->node, &npu_counts.orphans);
	}
	return 0;
}

static bool npu_pmu_orphan_watches_current(const struct npu_pmu_sink *sink)
{
#ifdef CONFIG_CGROUP_PERF
	struct cgroup *cgrp = npu_pmu_event_cgroup(sink->event);

	guard(rcu)();
	return cgrp && sink->event->cpu == smp_processor_id() &&
	       cgroup_is_descendant(perf_cgroup_from_task(current, NULL)->css.cgroup, cgrp);
#else
	return false;
#endif
}

/* Take @sink if it matches and there is @room. Returns how many it would have taken. */
static __always_inline unsigned int npu_pmu_take_sink(struct npu_source_request *req,
						      struct npu_pmu_sink *sink, unsigned int room)
{
	if (!npu_pmu_sink_matches(sink, &req->key) || (sink->counts_as_sampled && !sink->sampler))
		return 0;

	if (req->nr_sinks < room) {
		refcount_inc(&sink->ref);
		req->sinks[req->nr_sinks++] = sink;
	}
	return 1;
}

/* Take the sinks that should see @req, as far as there is @room. Returns their number. */
static unsigned int npu_pmu_take_sinks(struct npu_source_request *req, unsigned int room, int *cpu)
{
	bool has_task = !npu_owner_is_kernel(req->owner);
	struct npu_pmu_sink *sink;
	struct perf_event *event;
	unsigned int count = 0;

	guard(irqsave)();
	*cpu = smp_processor_id();
	hlist_for_each_entry(event, this_cpu_ptr(&npu_pmu_active), hlist_entry) {
		sink = event->pmu_private;
		if (!sink->orphan && (has_task || npu_pmu_event_sees_all_tasks(event)))
			count += npu_pmu_take_sink(req, sink, room);
	}

	if (has_task && !list_empty(&npu_counts.orphans)) {
		guard(raw_spinlock)(&npu_pmu_lock);
		list_for_each_entry(sink, &npu_counts.orphans, node)
			if (npu_pmu_orphan_watches_current(sink))
				count += npu_pmu_take_sink(req, sink, room);
	}
	return count;
}

/* Tie a request to the events that watch the calling task. Returns 0 or -ENOMEM. */
int npu_pmu_prepare(struct npu_source_request *req, gfp_t gfp)
{
	unsigned int count, room = ARRAY_SIZE(req->inline_sinks);
	int cpu;

	req->sinks = req->inline_sinks;
	while ((count = npu_pmu_take_sinks(req, room, &cpu)) > room) {
		npu_pmu_release(req);
		room = count;
		req->sinks = kcalloc(room, sizeof(*req->sinks), gfp | __GFP_ACCOUNT);
		if (!req->sinks)
			return -ENOMEM;
	}

	if (count && !(req->source->flags & NPU_SOURCE_COLLECTS))
		npu_pmu_note_origin(req, cpu, gfp);
	return 0;
}

void npu_pmu_release(struct npu_source_request *req)
{
	while (req->nr_sinks)
		npu_pmu_sink_put(req->sinks[--req->nr_sinks]);
	if (req->sinks != req->inline_sinks)
		kfree(req->sinks);
	req->sinks = NULL;

	if (req->origin)
		npu_pmu_origin_free(req->origin);
	req->origin = NULL;
}

/*
 * "perf stat -I" leaves out an interval in which an event's clock stood still, as
 * it does while the target sleeps. One nanosecond is enough to move it. Running
 * time goes first, so that no reader sees less of it and scales the count up.
 */
static void npu_pmu_tick(struct perf_event *event)
{
	atomic64_inc_return_release(&event->child_total_time_running);
	atomic64_inc_return_release(&event->child_total_time_enabled);
}

/* perf never asks about an event that is not scheduled in, so the lock's holder adds to it. */
static void npu_pmu_charge(struct perf_event *event, u64 value)
{
	struct perf_event *leader = READ_ONCE(event->group_leader);

	lockdep_assert_held(&npu_pmu_lock);

	npu_pmu_tick(event);
	if (leader != event)
		npu_pmu_tick(leader);
	local64_add(value, &event->count);
}

/*
 * Charge the one thread's copy of an inherited event. Once the thread is exiting,
 * perf may have folded that count into the parent's, so the cost goes there too.
 */
static void npu_pmu_charge_copy(struct npu_pmu_sink *sink, u64 value)
{
	struct perf_event *event;

	guard(rcu)();
	event = READ_ONCE(sink->event);
	if (event) {
		guard(raw_spinlock_irqsave)(&event->ctx->lock);
		if (event->attach_state & PERF_ATTACH_CHILD &&
		    !(event->hw.target->flags & PF_EXITING)) {
			local64_add(value, &event->count);
			return;
		}
	}

	event = READ_ONCE(sink->parent->event);
	if (event)
		atomic64_add(value, &event->child_count);
}

static u64 npu_pmu_uncounted(const struct npu_source_request *req, const u64 *cost,
			     unsigned int counter)
{
	return cost[counter] - min(cost[counter], req->counted[counter]);
}

/* The lock makes this the only writer, so no locked instruction is needed. */
static void npu_pmu_total_add(atomic64_t *total, u64 value)
{
	atomic64_set(total, atomic64_read(total) + value);
}

static void npu_pmu_add_to_totals(struct npu_source_request *req, const u64 *cost)
{
	unsigned int i, row = min_t(unsigned int, req->key.device, NR_FILTER_DEVICES);
	atomic64_t *totals = npu_counts.totals[row][req->key.priority];
	u64 *device_totals = req->source->totals;
	struct npu_pmu_sink *sink;

	lockdep_assert_held(&npu_pmu_lock);

	hash_for_each_possible(npu_counts.by_model, sink, by_model, req->key.model)
		if (npu_pmu_sink_matches(sink, &req->key))
			npu_pmu_total_add(&sink->model_total,
					  npu_pmu_uncounted(req, cost, sink->counter));

	list_for_each_entry(sink, &npu_counts.orphans, node)
		if (sink->on_first_cpu && npu_pmu_sink_matches(sink, &req->key))
			npu_pmu_charge(sink->event, npu_pmu_uncounted(req, cost, sink->counter));

	if (row >= npu_counts.nr_rows)
		WRITE_ONCE(npu_counts.nr_rows, row + 1);
	for (i = 0; i < NPU_NR_COUNTERS; i++) {
		if (cost[i] <= req->counted[i])
			continue;
		npu_pmu_total_add(&totals[i], cost[i] - req->counted[i]);
		device_totals[i] += cost[i] - req->counted[i];
		req->counted[i] = cost[i];
	}
}

/**
 * npu_source_progress() - Show system-wide counts the progress of a request.
 * @req: A request that has been submitted and has not retired.
 * @so_far: Its whole cost until now. No counter may pass what it retires with.
 */
void npu_source_progress(struct npu_source_request *req, const struct npu_counters *so_far)
{
	guard(raw_spinlock_irqsave)(&npu_pmu_lock);
	npu_pmu_add_to_totals(req, so_far->v);
}
EXPORT_SYMBOL_GPL(npu_source_progress);

/* Charge a finished request's whole @cost to all its events. */
void npu_pmu_retire(struct npu_source_request *req, const u64 *cost)
{
	struct npu_pmu_sink **sink, **end = req->sinks + req->nr_sinks;
	bool has_copies = false;

	scoped_guard(raw_spinlock_irqsave, &npu_pmu_lock) {
		npu_pmu_add_to_totals(req, cost);
		for (sink = req->sinks; sink < end; sink++) {
			if ((*sink)->parent)
				has_copies = true;
			else if ((*sink)->event && !(*sink)->counts_as_sampled)
				npu_pmu_charge((*sink)->event, cost[(*sink)->counter]);
		}
	}

	/* A context's lock nests outside the PMU's. */
	for (sink = req->sinks; has_copies && sink < end; sink++)
		if ((*sink)->parent && !(*sink)->counts_as_sampled)
			npu_pmu_charge_copy(*sink, cost[(*sink)->counter]);

	if (req->nr_sinks && !(req->source->flags & NPU_SOURCE_COLLECTS))
		npu_pmu_sample_origin(req);
}

/**
 * npu_source_totals() - Get what a device has counted, with its unfinished work.
 * @source: A registered device.
 * @totals: Gets the counters.
 *
 * Return: The time at which they held.
 */
u64 npu_source_totals(struct npu_source *source, struct npu_counters *totals)
{
	u64 time_ns;

	memset(totals, 0, sizeof(*totals));

	/* Keep the time close to the counters, or utilisation would pass 100%. */
	guard(irqsave)();
	time_ns = source->ops->sync ? source->ops->sync(source) : ktime_get_ns();

	guard(raw_spinlock)(&npu_pmu_lock);
	memcpy(totals->v, source->totals, sizeof(source->totals));
	return time_ns;
}
EXPORT_SYMBOL_GPL(npu_source_totals);

static struct pmu npu_pmu = {
	.module = THIS_MODULE,
	.task_ctx_nr = perf_sw_context,
	.attr_groups = npu_pmu_attr_groups,
	.event_init = npu_pmu_event_init,
	.add = npu_pmu_event_add,
	.del = npu_pmu_event_del,
	.start = npu_pmu_event_start_stop,
	.stop = npu_pmu_event_start_stop,
	.read = npu_pmu_event_read,
};

/*
 * The PMU belongs to the module, not to a device. Open events pin the module,
 * and on Linux 6.12 nothing else keeps perf from freeing a PMU under them.
 */
int npu_pmu_init(void)
{
	int ret;

	ret = cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "perf/npu:online", NULL,
					npu_pmu_cpu_offline);
	if (ret < 0)
		return ret;
	npu_pmu_hotplug_state = ret;

	ret = perf_pmu_register(&npu_pmu, "npu", -1);
	if (ret)
		cpuhp_remove_state_nocalls(npu_pmu_hotplug_state);
	return ret;
}

/* No request is left, but the samples of the last may still be on their way to a CPU. */
void npu_pmu_exit(void)
{
	perf_pmu_unregister(&npu_pmu);
	cpuhp_remove_state_nocalls(npu_pmu_hotplug_state);
	kick_all_cpus_sync();
	synchronize_rcu();
}
