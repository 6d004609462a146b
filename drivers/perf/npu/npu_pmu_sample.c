// SPDX-License-Identifier: GPL-2.0-only

#include <linux/math64.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "npu_owner.h"
#include "npu_pmu.h"
#include "npu_pmu_sink.h"
#include "npu_pmu_sysfs.h"
#include "npu_user_stack.h"

/**
 * DOC: Sampling work that runs elsewhere
 *
 * There is no overflow interrupt, and its stack would belong to a stranger. Where
 * a source has a collect step, a sample is taken as a task collects a result,
 * with that task's registers.
 *
 * Otherwise no task is at hand once the cost is known. So the submitter's
 * registers and frame-pointer chain are saved, as the request's origin, and the
 * sample is written when it retires. A ring buffer takes samples only from its own
 * CPU, so that is done on the submitting one. Whatever perf would take from the
 * task that happens to run there is filled in beforehand.
 */

#define NPU_PMU_MAX_SAMPLES	128	/* of one event for one request */
#define NPU_PMU_MAX_FRAMES	PERF_MAX_STACK_DEPTH

/**
 * struct npu_pmu_origin - Where a request came from, and then its samples to be.
 * @csd: Takes it to @cpu.
 * @cpu: Where it was submitted.
 * @process: Its process; NULL for the kernel's request, which has no stack either.
 * @thread: Its thread.
 * @cgroup_id: Its cgroup.
 * @regs: The thread's user registers.
 * @nr_frames: The depth of its stack.
 * @chain: A &struct perf_callchain_entry: a length, a mark, and the frames.
 * @key: What filters see of the request.
 * @cost: What the request cost.
 * @nr_sinks: Entries of @sinks.
 * @sinks: The sampling events that watched its submission.
 */
struct npu_pmu_origin {
	call_single_data_t csd;
	int cpu;
	struct pid *process;
	struct pid *thread;
	u64 cgroup_id;
	struct pt_regs regs;
	unsigned int nr_frames;
	u64 chain[2 + NPU_PMU_MAX_FRAMES];
	struct npu_pmu_key key;
	u64 cost[NPU_NR_COUNTERS];
	unsigned int nr_sinks;
	struct npu_pmu_sink *sinks[];
};

static void npu_pmu_lose_samples(struct perf_event *event, u64 count)
{
	atomic64_add(count, &(event->parent ?: event)->lost_samples);
	atomic64_add(count, &npu_pmu_lost_samples);
}

/* Count the samples that a request owed to an event which watched its submission. */
static void npu_pmu_miss(struct npu_pmu_sink *sink, const u64 *cost)
{
	u64 value = cost[sink->counter], count = !!value;

	sink = sink->parent ?: sink;
	guard(raw_spinlock_irqsave)(&npu_pmu_lock);
	if (!sink->event)
		return;
	if (!sink->event->attr.freq)
		count = div64_u64_rem(sink->missed + value, sink->event->hw.sample_period,
				      &sink->missed);
	npu_pmu_lose_samples(sink->event, count);
}

static void npu_pmu_miss_all(struct npu_source_request *req)
{
	unsigned int i;

	for (i = 0; i < req->nr_sinks; i++)
		if (req->sinks[i]->sampler)
			npu_pmu_miss(req->sinks[i], req->counted);
}

static void npu_pmu_fill_from_origin(struct perf_sample_data *data, struct perf_event *event,
				     struct npu_pmu_origin *origin)
{
	u64 nr_frames = min_t(u64, origin->nr_frames, event->attr.sample_max_stack);
	u64 type = event->attr.sample_type;

	data->tid_entry.pid = pid_nr_ns(origin->process, event->ns);
	data->tid_entry.tid = pid_nr_ns(origin->thread, event->ns);
	data->ip = instruction_pointer(&origin->regs);
	data->cgroup = origin->cgroup_id;
	data->code_page_size = 0;
	data->sample_flags |= PERF_SAMPLE_TID | PERF_SAMPLE_IP | PERF_SAMPLE_CGROUP |
			      PERF_SAMPLE_CODE_PAGE_SIZE;

	if (type & PERF_SAMPLE_CALLCHAIN) {
		origin->chain[0] = nr_frames ? 1 + nr_frames : 0;
		data->callchain = (struct perf_callchain_entry *)origin->chain;
		data->dyn_size += (1 + origin->chain[0]) * sizeof(u64);
		data->sample_flags |= PERF_SAMPLE_CALLCHAIN;
	}

	/* The stack's bytes are gone, and perf dumps some whenever it has registers. */
	if (type & PERF_SAMPLE_STACK_USER || !origin->process) {
		u64 user = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

		data->regs_user = (struct perf_regs) { .abi = PERF_SAMPLE_REGS_ABI_NONE };
		data->stack_user_size = 0;
		data->dyn_size += hweight64(type & user) * sizeof(u64);
		data->sample_flags |= user;
	}
}

static void npu_pmu_count_sampled(struct perf_event *event, const struct npu_pmu_key *key,
				  const u64 *cost)
{
	const struct npu_pmu_sink *sink = event->pmu_private;

	if (sink->counts_as_sampled && npu_pmu_sink_matches(sink, key))
		local64_add(cost[sink->counter], &event->count);
}

/* perf gives a sample what its group's counts have gained since the last one. */
static void npu_pmu_count_group(struct perf_event *event, const struct npu_pmu_key *key,
				const u64 *cost)
{
	struct perf_event *sibling;

	npu_pmu_count_sampled(event, key, cost);
	for_each_sibling_event(sibling, event)
		if (sibling->pmu == event->pmu && !is_sampling_event(sibling))
			npu_pmu_count_sampled(sibling, key, cost);
}

/*
 * With a frequency, one sample carries the whole cost as its period. With a fixed
 * period there is one for each, and what is left over goes to the next request.
 * Without an @origin, they are of the calling task.
 */
static void npu_pmu_sample(struct perf_event *event, const struct npu_pmu_key *key,
			   const u64 *cost, struct npu_pmu_origin *origin)
{
	perf_overflow_handler_t handler = READ_ONCE(event->overflow_handler);
	const struct npu_pmu_sink *sink = event->pmu_private;
	u64 period = cost[sink->counter], count = !!period, rest;
	struct perf_sample_data data;

	if (sink->counts_as_sampled)
		npu_pmu_count_group(event, key, cost);

	if (!event->attr.freq) {
		count = div64_u64_rem(local64_read(&event->hw.prev_count) + period,
				      event->hw.sample_period, &rest);
		local64_set(&event->hw.prev_count, rest);
		period = event->hw.sample_period;
	}
	if (count > NPU_PMU_MAX_SAMPLES) {
		npu_pmu_lose_samples(event, count - NPU_PMU_MAX_SAMPLES);
		count = NPU_PMU_MAX_SAMPLES;
	}

	/* perf_event_overflow() is not exported. The cap stands in for its throttling. */
	while (count--) {
		perf_sample_data_init(&data, 0, period);
		if (origin)
			npu_pmu_fill_from_origin(&data, event, origin);
		handler(event, &data, origin ? &origin->regs : task_pt_regs(current));
	}
}

/* A profiler has an event for each CPU and thread, and any of them may take the sample. */
static bool npu_pmu_is_sampling_here(const struct npu_pmu_sink *sink, const struct npu_pmu_key *key)
{
	struct perf_event *event;

	lockdep_assert_irqs_disabled();

	hlist_for_each_entry(event, this_cpu_ptr(&npu_pmu_active), hlist_entry) {
		const struct npu_pmu_sink *other = event->pmu_private;

		if (other->sampler == sink->sampler && other->counter == sink->counter &&
		    npu_pmu_sink_matches(other, key))
			return true;
	}
	return false;
}

/* Sample the calling task, for the events that are scheduled in now. */
void npu_pmu_collect(struct npu_source_request *req)
{
	struct perf_event *event;
	unsigned int i;

	if (!atomic_read(&npu_pmu_samplers))
		return;

	guard(irqsave)();
	hlist_for_each_entry(event, this_cpu_ptr(&npu_pmu_active), hlist_entry) {
		struct npu_pmu_sink *sink = event->pmu_private;

		if (sink->sampler && npu_pmu_sink_matches(sink, &req->key))
			npu_pmu_sample(event, &req->key, req->counted, NULL);
	}

	for (i = 0; i < req->nr_sinks; i++) {
		struct npu_pmu_sink *sink = req->sinks[i];

		if (sink->sampler && !npu_pmu_is_sampling_here(sink, &req->key))
			npu_pmu_miss(sink, req->counted);
	}
}

/* Count a retired request that nobody will collect. */
void npu_pmu_abandon(struct npu_source_request *req)
{
	atomic64_inc(&npu_pmu_uncollected);
	npu_pmu_miss_all(req);
}

/* Save the calling task's place, if an event will sample @req. Without memory, it misses. */
void npu_pmu_note_origin(struct npu_source_request *req, int cpu, gfp_t gfp)
{
	struct npu_pmu_origin *origin;
	unsigned int i, count = 0;

	for (i = 0; i < req->nr_sinks; i++)
		count += !!req->sinks[i]->sampler;
	if (!count)
		return;

	origin = kzalloc(struct_size(origin, sinks, count), gfp | __GFP_ACCOUNT);
	if (!origin)
		return;

	req->origin = origin;
	origin->cpu = cpu;
	origin->cgroup_id = npu_owner_cgroup_id(req->owner);
	origin->key = req->key;
	for (i = 0; i < req->nr_sinks; i++) {
		if (!req->sinks[i]->sampler)
			continue;
		refcount_inc(&req->sinks[i]->ref);
		origin->sinks[origin->nr_sinks++] = req->sinks[i];
	}

	if (npu_owner_is_kernel(req->owner))
		return;
	origin->process = get_pid(task_tgid(current));
	origin->thread = get_pid(task_pid(current));
	origin->regs = *task_pt_regs(current);
	origin->chain[1] = PERF_CONTEXT_USER;
	origin->nr_frames = npu_walk_user_stack(&origin->regs, &origin->chain[2],
						NPU_PMU_MAX_FRAMES);
}

void npu_pmu_origin_free(struct npu_pmu_origin *origin)
{
	while (origin->nr_sinks)
		npu_pmu_sink_put(origin->sinks[--origin->nr_sinks]);
	put_pid(origin->process);
	put_pid(origin->thread);
	kfree(origin);
}

/* Runs with interrupts off, which keeps the events in memory. */
static void npu_pmu_write_origin(void *data)
{
	struct npu_pmu_origin *origin = data;
	unsigned int i;

	for (i = 0; i < origin->nr_sinks; i++) {
		struct perf_event *event = READ_ONCE(origin->sinks[i]->event);

		/* The ring of an event that follows a thread is written wherever that runs. */
		if (!event || event->cpu != raw_smp_processor_id()) {
			npu_pmu_miss(origin->sinks[i], origin->cost);
			continue;
		}

		/* The event may be scheduled out, so only this holds its group together. */
		scoped_guard(raw_spinlock, &event->ctx->lock)
			npu_pmu_sample(event, &origin->key, origin->cost, origin);
	}
	npu_pmu_origin_free(origin);
}

/* Have a retired request's samples written, with the stack that submitted it. */
void npu_pmu_sample_origin(struct npu_source_request *req)
{
	struct npu_pmu_origin *origin = req->origin;

	if (origin) {
		memcpy(origin->cost, req->counted, sizeof(origin->cost));
		INIT_CSD(&origin->csd, npu_pmu_write_origin, origin);
		if (!smp_call_function_single_async(origin->cpu, &origin->csd)) {
			req->origin = NULL;
			return;
		}
	}
	npu_pmu_miss_all(req);
}
