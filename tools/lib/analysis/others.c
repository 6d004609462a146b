// SPDX-License-Identifier: MIT
/*
 * A recording of one process or cgroup lacks everybody else's requests, but has the device's totals
 * from time to time. What they gain in a period, less what the recorded requests held of it, is
 * the others' work. Only its amount is known, so it is taken to fill the period's free time evenly.
 */
#include "others.h"
#include "util.h"

int npu_others_add_totals(struct others *others, const struct npu_capture_event *event)
{
	struct period *periods = others->periods;
	size_t count = others->nr_periods;

	if (event->end_ns <= event->begin_ns ||
	    (count && event->begin_ns < periods[count - 1].end_ns))
		return 0;
	/* The array has room up to the next power of two. */
	if (!(count & (count - 1)))
		periods = reallocarray(periods, count ? 2 * count : 1, sizeof(*periods));
	if (!periods)
		return npu_fail_nomem();
	periods[others->nr_periods++] = (struct period){
		.start_ns = event->begin_ns,
		.end_ns = event->end_ns,
		.busy_ns = event->counters->v[NPU_COUNTER_BUSY_NS],
	};
	others->periods = periods;
	return 0;
}

/* The place of the first period that ends after @time_ns. */
static size_t period_at(const struct others *others, uint64_t time_ns)
{
	size_t low = 0, high = others->nr_periods;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (others->periods[middle].end_ns <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void npu_others_add_request(struct others *others, const struct runs *runs,
			    const struct drm_npu_run *span)
{
	const struct intervals *list = &runs->list;

	if (!list->count)
		return;
	for (size_t i = period_at(others, list->items[0].start_ns); i < others->nr_periods; i++) {
		struct period *period = &others->periods[i];

		if (period->start_ns >= list->items[list->count - 1].end_ns)
			break;
		period->recorded_ns += npu_runs_busy_ns(runs, period->start_ns, period->end_ns);
		period->recorded_in_span_ns +=
			npu_runs_busy_ns(runs, MAX(period->start_ns, span->start_ns),
					 MIN(period->end_ns, span->end_ns));
	}
}

/*
 * Some sources add a job to their totals only as it ends, and a shared job's time is not spread as
 * evenly as it is taken to be. One period then has a deficit and its neighbour a surplus, which is
 * nobody's work. So each deficit is settled against later periods, and what is left against earlier.
 */
static void balance(struct others *others)
{
	uint64_t deficit_ns = 0;

	for (size_t i = 0; i < others->nr_periods; i++) {
		struct period *period = &others->periods[i];

		deficit_ns += period->recorded_ns;
		period->unrecorded_ns = minus(period->busy_ns, deficit_ns);
		deficit_ns = minus(deficit_ns, period->busy_ns);
	}
	for (size_t i = others->nr_periods; i-- && deficit_ns;) {
		uint64_t settled_ns = MIN(deficit_ns, others->periods[i].unrecorded_ns);

		others->periods[i].unrecorded_ns -= settled_ns;
		deficit_ns -= settled_ns;
	}
}

uint64_t npu_others_finish(struct others *others, const struct drm_npu_run *span)
{
	uint64_t total_ns = 0;

	balance(others);
	for (size_t i = 0; i < others->nr_periods; i++) {
		const struct period *period = &others->periods[i];
		uint64_t inside_ns = overlap(period->start_ns, period->end_ns, span->start_ns,
					     span->end_ns);

		total_ns += part_of(period->unrecorded_ns,
				    minus(inside_ns, period->recorded_in_span_ns),
				    minus(period->end_ns - period->start_ns, period->recorded_ns));
	}
	return total_ns;
}

uint64_t npu_others_around(const struct others *others, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t total_ns = 0;

	for (size_t i = period_at(others, start_ns);
	     i < others->nr_periods && others->periods[i].start_ns < end_ns; i++)
		total_ns += others->periods[i].unrecorded_ns;
	return total_ns;
}
