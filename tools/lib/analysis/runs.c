// SPDX-License-Identifier: MIT
/*
 * A record lists DRM_NPU_MAX_RUNS runs at most, and the last then spans all the rest, preemptors
 * included. Its counters still say how many runs that were and how long they took. The preemptors
 * retired first, so the runs are put back in the vacancies that those left.
 */
#include "index.h"
#include "runs.h"
#include "util.h"

/* No more runs than this are made up where the preemptors were not recorded. */
#define MAX_SPREAD_RUNS 1024

static uint64_t total_length(const struct intervals *set)
{
	uint64_t total = 0;

	for (size_t i = 0; i < set->count; i++)
		total += length_of(&set->items[i]);
	return total;
}

static int find_vacancies(struct intervals *vacant, const struct intervals *history,
			  struct drm_npu_run span)
{
	size_t next = history->count;
	int err = 0;

	vacant->count = 0;
	while (next && history->items[next - 1].end_ns > span.start_ns)
		next--;
	for (; !err && next < history->count && history->items[next].start_ns < span.end_ns;
	     next++) {
		err = npu_intervals_merge(vacant, span.start_ns, history->items[next].start_ns);
		span.start_ns = history->items[next].end_ns;
	}
	return err ?: npu_intervals_merge(vacant, span.start_ns, span.end_ns);
}

static int longest_first(const void *a, const void *b)
{
	return COMPARE(length_of(b), length_of(a));
}

static int earliest_first(const void *a, const void *b)
{
	const struct drm_npu_run *x = a, *y = b;

	return COMPARE(x->start_ns, y->start_ns);
}

/* The surplus is the moments in which the device went from one preemptor to the next. */
static void keep_longest(struct intervals *vacant, uint64_t nr_runs, uint64_t held_ns)
{
	uint64_t room_ns = 0;
	size_t kept = 0;

	if (vacant->count <= nr_runs)
		return;
	qsort(vacant->items, vacant->count, sizeof(*vacant->items), longest_first);
	while (kept < vacant->count && (kept < nr_runs || room_ns < held_ns))
		room_ns += length_of(&vacant->items[kept++]);
	vacant->count = kept;
	qsort(vacant->items, vacant->count, sizeof(*vacant->items), earliest_first);
}

/* Add @count equal runs, @held_ns in all, at equal distances from one end of @room to the other. */
static int spread(struct intervals *list, const struct drm_npu_run *room, uint64_t held_ns,
		  uint64_t count)
{
	uint64_t paused_ns = minus(length_of(room), held_ns);
	int err = 0;

	for (uint64_t i = 0; !err && held_ns && i < count; i++) {
		uint64_t base_ns = room->start_ns + part_of(paused_ns, i, count - 1);

		err = npu_intervals_append(list, base_ns + part_of(held_ns, i, count),
					   base_ns + part_of(held_ns, i + 1, count));
	}
	return err;
}

static int split_last_run(struct runs *runs, const struct drm_npu_request_record *record,
			  const struct intervals *history)
{
	uint64_t preemptions = record->result.counters.v[NPU_COUNTER_PREEMPTIONS];
	struct drm_npu_run span = runs->list.items[--runs->list.count];
	uint64_t held_ns = npu_record_run_busy_ns(record, runs->list.count);
	uint64_t nr_runs = minus(preemptions, runs->list.count) + 1;
	uint64_t room_ns, nr_unseen, before_ns = 0;
	struct intervals *vacant = &runs->vacant;
	int err = find_vacancies(vacant, history, span);

	/* Another request's runs were estimated too, and took this one's place. */
	if (!err && total_length(vacant) < held_ns)
		err = find_vacancies(vacant, &(struct intervals){}, span);
	if (err)
		return err;

	keep_longest(vacant, nr_runs, held_ns);
	room_ns = total_length(vacant);
	held_ns = MIN(held_ns, room_ns);
	nr_unseen = MIN(minus(nr_runs, vacant->count), MAX_SPREAD_RUNS);
	for (size_t i = 0; !err && i < vacant->count; i++) {
		uint64_t after_ns = before_ns + length_of(&vacant->items[i]);

		err = spread(&runs->list, &vacant->items[i],
			     part_of(held_ns, after_ns, room_ns) -
				     part_of(held_ns, before_ns, room_ns),
			     1 + part_of(nr_unseen, after_ns, room_ns) -
				     part_of(nr_unseen, before_ns, room_ns));
		before_ns = after_ns;
	}
	return err;
}

int npu_runs_find(struct runs *runs, const struct drm_npu_request_record *record,
		  struct intervals *history)
{
	int err = 0;

	runs->list.count = 0;
	runs->busy_ns = record->result.counters.v[NPU_COUNTER_BUSY_NS];
	runs->estimated = (record->flags & DRM_NPU_RECORD_RUNS_MERGED) && record->runs.count;
	for (uint32_t i = 0; !err && i < record->runs.count; i++) {
		const struct drm_npu_run *run = npu_record_element(&record->header, &record->runs,
								   i);

		err = npu_intervals_append(&runs->list, run->start_ns,
					   MAX(run->start_ns, run->end_ns));
	}
	if (!err && runs->estimated)
		err = split_last_run(runs, record, history);
	runs->length_ns = total_length(&runs->list);

	if (history->count >= MAX_INTERVALS)
		npu_intervals_drop(history, history->count / 2);
	for (size_t i = 0; !err && i < runs->list.count; i++)
		err = npu_intervals_merge(history, runs->list.items[i].start_ns,
					  runs->list.items[i].end_ns);
	return err;
}

static uint64_t busy_before(const struct runs *runs, uint64_t time_ns)
{
	const struct drm_npu_run *run = runs->list.items;
	uint64_t length_ns = 0;

	for (size_t i = 0; i < runs->list.count && run[i].start_ns < time_ns; i++)
		length_ns += MIN(run[i].end_ns, time_ns) - run[i].start_ns;
	return part_of(runs->busy_ns, length_ns, runs->length_ns);
}

uint64_t npu_runs_busy_ns(const struct runs *runs, uint64_t start_ns, uint64_t end_ns)
{
	return minus(busy_before(runs, end_ns), busy_before(runs, start_ns));
}

void npu_runs_free(struct runs *runs)
{
	free(runs->list.items);
	free(runs->vacant.items);
}
