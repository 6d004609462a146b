// SPDX-License-Identifier: MIT
/* Busy time, idle gaps and engines, by device. */
#include "activity.h"
#include "distribution.h"
#include "load.h"

struct device {
	struct key key; /* that of its struct scan_device */
	struct npu_activity api;
	struct intervals pending; /* when it had chosen requests, since the end of @span */
	struct drm_npu_run span;
	struct distribution gaps;
	struct others others;
	struct load load;
};

static const enum npu_counter engine_counters[NPU_NR_ENGINES] = {
	[NPU_ENGINE_DMA] = NPU_COUNTER_DMA_CYCLES,
	[NPU_ENGINE_MAC] = NPU_COUNTER_MAC_CYCLES,
	[NPU_ENGINE_VECTOR] = NPU_COUNTER_VECTOR_CYCLES,
};

/* Tasks stand in the order of their ends, and those of one engine never overlap. */
static uint64_t engines_overlap(const struct npu_capture_event *event, int first, int second)
{
	const struct npu_task_record *a = event->tasks, *b = a, *end = a + event->nr_tasks;
	uint64_t cycles = 0;

	while (a < end && b < end) {
		if (a->engine != first) {
			a++;
		} else if (b->engine != second) {
			b++;
		} else {
			cycles += overlap(a->start, a->start + a->cycles, b->start,
					  b->start + b->cycles);
			if (a < b)
				a++;
			else
				b++;
		}
	}
	return cycles;
}

static void add_overlaps(struct npu_activity *api, const struct npu_capture_event *event)
{
	api->has_overlaps = true;
	for (int first = 0; first < NPU_NR_ENGINES; first++) {
		for (int second = first + 1; second < NPU_NR_ENGINES; second++) {
			uint64_t cycles = engines_overlap(event, first, second);

			api->engines[first].with_cycles[second] += cycles;
			api->engines[second].with_cycles[first] += cycles;
		}
	}
}

/* Take the first @count pending intervals as final. */
static int settle(struct device *device, size_t count)
{
	struct drm_npu_run *span = &device->span;
	int err = 0;

	for (size_t i = 0; !err && i < count; i++) {
		const struct drm_npu_run *busy = &device->pending.items[i];

		if (!span->end_ns)
			*span = *busy;
		else if (busy->start_ns > span->end_ns)
			err = npu_distribution_add(&device->gaps, busy->start_ns - span->end_ns) ?
				      npu_fail_nomem() :
				      0;
		span->start_ns = MIN(span->start_ns, busy->start_ns);
		span->end_ns = MAX(span->end_ns, busy->end_ns);
	}
	npu_intervals_drop(&device->pending, count);
	return err;
}

int npu_activity_add(struct activity *activity, const struct npu_scan *scan)
{
	const struct npu_capture_event *event = scan->event;
	struct device *device;
	int err;

	if (!scan->device || (event->request && !scan->chosen))
		return 0;
	device = index_get(&activity->devices, scan->device->key, sizeof(*device), NULL);
	if (!device)
		return npu_fail_nomem();
	if (!event->request)
		return npu_others_add_totals(&device->others, event);

	device->api.device = &scan->device->api;
	if (event->nr_tasks)
		add_overlaps(&device->api, event);
	err = npu_intervals_merge(&device->pending, event->request->result.start_ns,
				  event->request->result.end_ns);
	if (!err && device->pending.count >= MAX_INTERVALS)
		err = settle(device, device->pending.count / 2);
	return err;
}

int npu_activity_settle(struct activity *activity, const struct npu_scan *scan, uint32_t nr_loads)
{
	struct device *device;

	index_for_each(device, &activity->devices) {
		int err = settle(device, device->pending.count);

		if (!err && device->api.device && nr_loads)
			err = npu_load_init(&device->load, scan->info.first_ns, scan->info.last_ns,
					    nr_loads);
		if (err)
			return err;
	}
	return 0;
}

int npu_activity_add_again(struct activity *activity, const struct npu_scan *scan)
{
	struct device *device = index_find(&activity->devices, scan->device->key);

	if (!device)
		return 0;
	npu_others_add_request(&device->others, &scan->runs, &device->span);
	if (!scan->chosen)
		device->api.others_ns += npu_runs_busy_ns(&scan->runs, device->span.start_ns,
							  device->span.end_ns);
	return device->load.nr_steps ? npu_load_add(&device->load, &scan->runs, scan->chosen) : 0;
}

static void finish_engines(struct npu_activity *api)
{
	const struct npu_scan_device *device = api->device;

	api->has_engines = true;
	for (int i = 0; i < NPU_NR_ENGINES; i++) {
		struct npu_engine_activity *engine = &api->engines[i];

		api->has_engines &= npu_has_counter(device->counter_mask, engine_counters[i]);
		engine->cycles = device->counters.v[engine_counters[i]];
		engine->modelled_ns = npu_cycles_ns(engine->cycles, &device->target);
		engine->share = ratio(engine->cycles, device->counters.v[NPU_COUNTER_BUSY_CYCLES]);
	}
}

static void finish_times(struct device *device)
{
	struct npu_activity *api = &device->api;
	uint64_t span_ns = length_of(&device->span);
	uint64_t rest_ns = minus(span_ns, api->device->counters.v[NPU_COUNTER_BUSY_NS]);

	api->span_ns = span_ns;
	api->has_totals = device->others.nr_periods;
	api->others_ns += npu_others_finish(&device->others, &device->span);
	api->others_ns = MIN(api->others_ns, rest_ns);
	api->idle_ns = rest_ns - api->others_ns;
	api->share = ratio(span_ns - rest_ns, span_ns);
	api->utilization = ratio(span_ns - api->idle_ns, span_ns);
	api->gaps = npu_distribution_statistics(&device->gaps);
}

void npu_activity_finish(struct activity *activity)
{
	struct device *device;

	index_for_each(device, &activity->devices) {
		if (!device->api.device)
			continue;
		finish_times(device);
		finish_engines(&device->api);
		if (!device->load.nr_steps)
			continue;
		npu_load_finish(&device->load, &device->others);
		device->api.load_step_ns = device->load.step_ns;
		device->api.load = device->load.chosen;
		device->api.others_load = device->load.others;
	}
}

static const struct device *find(const struct activity *activity,
				 const struct npu_scan_device *device)
{
	return index_find(&activity->devices, OUTER(device, struct scan_device)->key);
}

const struct npu_activity *npu_activity_of(const struct activity *activity,
					   const struct npu_scan_device *device)
{
	return &find(activity, device)->api;
}

const struct others *npu_activity_others(const struct activity *activity,
					 const struct npu_scan_device *device)
{
	return &find(activity, device)->others;
}

static void release_device(void *item)
{
	struct device *device = item;

	free(device->pending.items);
	free(device->others.periods);
	npu_distribution_free(&device->gaps);
	npu_load_free(&device->load);
}

void npu_activity_free(struct activity *activity)
{
	index_free(&activity->devices, release_device);
}
