// SPDX-License-Identifier: MIT
/*
 * Where jobs overlap, a job's share is known only over its whole run, and the sum of such means can
 * be above or below the truth at any moment. So the height of a step is the time for which any job
 * was in flight, and the shares only divide that between the chosen requests and the others.
 */
#include "load.h"
#include "util.h"

#define NR_ARRAYS 4

/* With more unrecorded work than this in a step, the recorded jobs did not have it to themselves. */
#define NOTABLE_LOAD 0.01

int npu_load_init(struct load *load, uint64_t start_ns, uint64_t end_ns, uint32_t nr_steps)
{
	double *parts = calloc(nr_steps, NR_ARRAYS * sizeof(*parts));

	if (!parts)
		return npu_fail_nomem();
	*load = (struct load){
		.start_ns = start_ns,
		.step_ns = MAX(minus(end_ns, start_ns) / nr_steps + 1, 1),
		.nr_steps = nr_steps,
		.chosen = parts,
		.others = parts + nr_steps,
		.unrecorded = parts + 2 * (size_t)nr_steps,
		.in_flight = parts + 3 * (size_t)nr_steps,
	};
	return 0;
}

/* Add @weight of an interval to @parts. With @only_free, that is of what recorded requests left. */
static void add_interval(const struct load *load, double *parts, uint64_t start_ns, uint64_t end_ns,
			 double weight, bool only_free)
{
	uint64_t from = minus(start_ns, load->start_ns), to = minus(end_ns, load->start_ns);
	uint64_t width = load->step_ns;

	for (uint64_t step = from / width; step < load->nr_steps && step * width < to; step++) {
		double part = ratio(overlap(from, to, step * width, (step + 1) * width), width);

		if (only_free)
			part *= fmax(0, 1 - load->chosen[step] - load->others[step]);
		parts[step] += weight * part;
	}
}

static void settle(struct load *load, size_t count)
{
	for (size_t i = 0; i < count; i++)
		add_interval(load, load->in_flight, load->pending.items[i].start_ns,
			     load->pending.items[i].end_ns, 1, false);
	npu_intervals_drop(&load->pending, count);
}

int npu_load_add(struct load *load, const struct runs *runs, bool chosen)
{
	int err = 0;

	if (load->pending.count >= MAX_INTERVALS)
		settle(load, load->pending.count / 2);
	for (size_t i = 0; !err && runs->length_ns && i < runs->list.count; i++) {
		const struct drm_npu_run *run = &runs->list.items[i];

		add_interval(load, chosen ? load->chosen : load->others, run->start_ns, run->end_ns,
			     ratio(runs->busy_ns, runs->length_ns), false);
		err = npu_intervals_merge(&load->pending, run->start_ns, run->end_ns);
	}
	return err;
}

void npu_load_finish(struct load *load, const struct others *others)
{
	settle(load, load->pending.count);
	for (size_t i = 0; i < others->nr_periods; i++) {
		const struct period *period = &others->periods[i];
		uint64_t free_ns = minus(period->end_ns - period->start_ns, period->recorded_ns);

		if (free_ns)
			add_interval(load, load->unrecorded, period->start_ns, period->end_ns,
				     ratio(period->unrecorded_ns, free_ns), true);
	}
	for (uint32_t step = 0; step < load->nr_steps; step++) {
		double recorded = load->chosen[step] + load->others[step], scale = 1;

		if (recorded > 0 && load->unrecorded[step] < NOTABLE_LOAD)
			scale = load->in_flight[step] / recorded;
		load->chosen[step] = fmin(1, scale * load->chosen[step]);
		load->others[step] = fmin(1 - load->chosen[step],
					  scale * load->others[step] + load->unrecorded[step]);
	}
}

void npu_load_free(struct load *load)
{
	free(load->chosen);
	free(load->pending.items);
}
