// SPDX-License-Identifier: MIT
/* Engines and idle gaps, by device. */
#include <string.h>
#include <sys/param.h>

#include "capture_activity.h"
#include "distribution.h"
#include "table.h"

/*
 * A preempted request retires after those that ran inside it, and closes the gaps between them. So
 * a gap is certain only once many later ones have been seen.
 */
#define MAX_PENDING 65536

struct interval {
	uint64_t start;
	uint64_t end;
};

struct device {
	struct key key;
	struct npu_target target;
	struct npu_counters counters;
	uint64_t cycles_with_tasks;
	uint64_t overlap[NPU_NR_ENGINES]; /* of each engine with the next */

	struct interval *pending; /* when it had work: disjoint, ascending */
	size_t nr_pending;
	struct interval
		settled; /* from the start of the first to the end of the last that has left */
	struct distribution gaps;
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

static void settle(struct device *device, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct interval *busy = &device->pending[i];

		if (!device->settled.end)
			device->settled.start = busy->start;
		else if (busy->start > device->settled.end)
			distribution_add(&device->gaps, busy->start - device->settled.end);
		device->settled.end = MAX(device->settled.end, busy->end);
	}
	device->nr_pending -= count;
	memmove(device->pending, device->pending + count,
		device->nr_pending * sizeof(*device->pending));
}

static void add_busy(struct device *device, struct interval busy)
{
	struct interval *pending = device->pending;
	size_t after, first;

	if (device->nr_pending == MAX_PENDING)
		settle(device, MAX_PENDING / 2);
	for (after = device->nr_pending; after && pending[after - 1].start > busy.end; after--)
		;
	for (first = after; first && pending[first - 1].end >= busy.start; first--) {
		busy.start = MIN(busy.start, pending[first - 1].start);
		busy.end = MAX(busy.end, pending[first - 1].end);
	}
	memmove(&pending[first + 1], &pending[after],
		(device->nr_pending - after) * sizeof(*pending));
	pending[first] = busy;
	device->nr_pending += first + 1 - after;
}

void activity_add(struct activity *activity, const struct npu_capture_event *event)
{
	const struct drm_npu_request_record *request = event->request;
	const struct drm_npu_result *result = &request->result;
	struct device *device = index_get(&activity->devices, (struct key){ request->device },
					  sizeof(*device), NULL);

	if (!device->pending)
		device->pending = cli_calloc(MAX_PENDING, sizeof(*device->pending));
	device->target = request->target;
	counters_add(device->counters.v, result->counters.v, NPU_NR_COUNTERS);
	if (result->end_ns > result->start_ns)
		add_busy(device, (struct interval){ result->start_ns, result->end_ns });
	if (!event->nr_tasks)
		return;
	device->cycles_with_tasks += result->counters.v[NPU_COUNTER_BUSY_CYCLES];
	for (int engine = 0; engine < NPU_NR_ENGINES; engine++)
		device->overlap[engine] += engines_overlap(event, engine,
							   (engine + 1) % NPU_NR_ENGINES);
}

static uint64_t cycles_to_ns(const struct device *device, uint64_t cycles)
{
	uint32_t mhz = MAX(device->target.clock_mhz, 1);

	return cycles / mhz * 1000 + cycles % mhz * 1000 / mhz;
}

static void put_device_name(struct table *table, const struct device *device)
{
	char *name = cli_asprintf("accel%u", (unsigned int)device->key.major);

	table_string(table, name);
	free(name);
}

static void print_times(const struct activity *activity, enum format format,
			struct printer *printer)
{
	static const struct column columns[] = {
		{ "name", "DEVICE", COLUMN_WORD, COLUMN_KEY },
		{ "span_ns", "SPAN", COLUMN_NS },
		{ "busy_ns", "BUSY", COLUMN_NS },
		{ "utilization", "UTIL", COLUMN_SHARE },
		{ "modelled_ns", "MODELLED", COLUMN_NS },
		{ "emulation_ns", "EMULATION", COLUMN_NS, COLUMN_OPTIONAL },
		{ "idle_ns", "IDLE", COLUMN_NS },
		{ "gaps", "GAPS", COLUMN_COUNT },
		{ "gap_p50_ns", "GAP P50", COLUMN_NS },
		{ "gap_p99_ns", "GAP P99", COLUMN_NS, COLUMN_OPTIONAL },
		{ "gap_max_ns", "GAP MAX", COLUMN_NS },
	};
	struct table *table = table_begin(format, printer, "devices", columns, ARRAY_SIZE(columns));
	const struct device *device;

	index_for_each(device, &activity->devices) {
		const __u64 *v = device->counters.v;
		uint64_t span = device->settled.end - device->settled.start;
		uint64_t modelled = cycles_to_ns(device, v[NPU_COUNTER_BUSY_CYCLES] +
								 v[NPU_COUNTER_PREEMPT_CYCLES]);

		put_device_name(table, device);
		table_u64(table, span);
		table_u64(table, v[NPU_COUNTER_BUSY_NS]);
		table_double(table, ratio(v[NPU_COUNTER_BUSY_NS], span));
		table_u64(table, modelled);
		table_u64(table, v[NPU_COUNTER_BUSY_NS] - MIN(v[NPU_COUNTER_BUSY_NS], modelled));
		table_u64(table, device->gaps.sum);
		table_u64(table, device->gaps.count);
		table_u64(table, distribution_percentile(&device->gaps, 50));
		table_u64(table, distribution_percentile(&device->gaps, 99));
		table_u64(table, device->gaps.max);
	}
	table_end(table);
}

static void put_engine(struct table *table, const struct device *device, int engine)
{
	uint64_t cycles = device->counters.v[engine_counters[engine]];

	put_device_name(table, device);
	table_string(table, npu_engine_name(engine));
	table_u64(table, cycles);
	table_u64(table, cycles_to_ns(device, cycles));
	table_double(table, ratio(cycles, device->counters.v[NPU_COUNTER_BUSY_CYCLES]));
	for (int other = 0; other < NPU_NR_ENGINES; other++) {
		int pair = (engine + 1) % NPU_NR_ENGINES == other ? engine : other;

		if (other == engine || !device->cycles_with_tasks)
			table_none(table);
		else
			table_u64(table, device->overlap[pair]);
	}
}

static void print_engines(const struct activity *activity, enum format format,
			  struct printer *printer)
{
	static const struct column columns[] = {
		{ "device", "DEVICE", COLUMN_WORD, COLUMN_KEY },
		{ "name", "ENGINE", COLUMN_WORD, COLUMN_KEY },
		{ "cycles", "CYCLES", COLUMN_COUNT },
		{ "modelled_ns", "MODELLED", COLUMN_NS },
		{ "share", "OF BUSY", COLUMN_SHARE },
		{ "with_dma_cycles", "WITH DMA", COLUMN_COUNT },
		{ "with_mac_cycles", "WITH MAC", COLUMN_COUNT },
		{ "with_vector_cycles", "WITH VECTOR", COLUMN_COUNT },
	};
	struct table *table = table_begin(format, printer, "engines", columns, ARRAY_SIZE(columns));
	const struct device *device;

	index_for_each(device, &activity->devices) {
		for (int engine = 0; engine < NPU_NR_ENGINES; engine++)
			put_engine(table, device, engine);
	}
	table_end(table);
}

void activity_print(struct activity *activity, enum format format, struct printer *printer)
{
	struct device *device;

	index_sort(&activity->devices, NULL);
	index_for_each(device, &activity->devices)
		settle(device, device->nr_pending);
	print_times(activity, format, printer);
	if (format == FORMAT_TEXT)
		fputc('\n', printer->out);
	print_engines(activity, format, printer);
}

static void release_device(void *item)
{
	struct device *device = item;

	free(device->pending);
	distribution_free(&device->gaps);
}

void activity_free(struct activity *activity)
{
	index_free(&activity->devices, release_device);
}
