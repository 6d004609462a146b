// SPDX-License-Identifier: MIT
/* Sorted arrays of intervals. Events come nearly in order, so each search starts from the end. */
#include <string.h>

#include "intervals.h"
#include "util.h"

static int make_room(struct intervals *set)
{
	size_t capacity = set->capacity ? 2 * set->capacity : 16;
	struct drm_npu_run *items;

	if (set->count < set->capacity)
		return 0;
	items = reallocarray(set->items, capacity, sizeof(*items));
	if (!items)
		return npu_fail_nomem();
	set->items = items;
	set->capacity = capacity;
	return 0;
}

int npu_intervals_append(struct intervals *set, uint64_t start_ns, uint64_t end_ns)
{
	int err = make_room(set);

	if (!err)
		set->items[set->count++] = (struct drm_npu_run){ start_ns, end_ns };
	return err;
}

int npu_intervals_merge(struct intervals *set, uint64_t start_ns, uint64_t end_ns)
{
	struct drm_npu_run *items;
	size_t after, first;
	int err = make_room(set);

	if (err || end_ns <= start_ns)
		return err;
	items = set->items;
	for (after = set->count; after && items[after - 1].start_ns > end_ns; after--)
		;
	for (first = after; first && items[first - 1].end_ns >= start_ns; first--) {
		start_ns = MIN(start_ns, items[first - 1].start_ns);
		end_ns = MAX(end_ns, items[first - 1].end_ns);
	}
	memmove(&items[first + 1], &items[after], (set->count - after) * sizeof(*items));
	items[first] = (struct drm_npu_run){ start_ns, end_ns };
	set->count += first + 1 - after;
	return 0;
}

void npu_intervals_drop(struct intervals *set, size_t count)
{
	set->count -= count;
	if (set->count)
		memmove(set->items, set->items + count, set->count * sizeof(*set->items));
}
