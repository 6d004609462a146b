// SPDX-License-Identifier: MIT
/*
 * A buffer meets another if that one lives at its first step, or is born during its life. A segment
 * tree over the steps answers both questions with a few sets of addresses. Neighbours merge in a
 * set, so the search passes a stack of long-lived buffers in one move, however many it holds.
 *
 * Node 1 is the root, the parent of node n is n / 2, and step s is node nr_steps + s.
 */
#include <string.h>
#include <sys/param.h>

#include "arena.h"
#include "util.h"

/* The tree has at most 32 levels. A path takes one node of each, and a cover two. */
#define MAX_PATH_NODES	32
#define MAX_COVER_NODES 64

struct extent {
	uint32_t start;
	uint32_t end;
};

/* Extents in ascending order, of which no two touch. */
struct address_set {
	struct extent *extents;
	uint32_t count;
	uint32_t room;
};

/**
 * struct npu_arena_period - A node of the tree: a run of steps.
 * @living: Buffers that live through all of it, but not through all of its parent.
 * @born: Buffers whose first step is in it.
 */
struct npu_arena_period {
	struct address_set living;
	struct address_set born;
};

/* The extents of a set that the search has not yet passed. */
struct cursor {
	const struct extent *next;
	const struct extent *end;
};

int npu_arena_init(struct npu_arena *arena, uint32_t nr_steps, uint32_t limit)
{
	*arena = (struct npu_arena){ .nr_steps = nr_steps, .limit = limit };
	arena->periods = calloc(2 * (size_t)nr_steps + 1, sizeof(*arena->periods));
	return arena->periods ? 0 : npu_fail_nomem();
}

void npu_arena_fini(struct npu_arena *arena)
{
	for (uint32_t node = 1; arena->periods && node < 2 * arena->nr_steps; node++) {
		free(arena->periods[node].living.extents);
		free(arena->periods[node].born.extents);
	}
	free(arena->periods);
}

/* How many of the @count @extents end below @address. */
static uint32_t count_below(const struct extent *extents, uint32_t count, uint32_t address)
{
	uint32_t low = 0;

	while (low < count) {
		uint32_t middle = low + (count - low) / 2;

		if (extents[middle].end < address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static int set_add(struct address_set *set, struct extent added)
{
	uint32_t at = count_below(set->extents, set->count, added.start), after = at;

	if (set->count == set->room) {
		uint32_t room = MAX(2 * set->room, 2);
		struct extent *extents = reallocarray(set->extents, room, sizeof(*extents));

		if (!extents)
			return npu_fail_nomem();
		set->extents = extents;
		set->room = room;
	}

	for (; after < set->count && set->extents[after].start <= added.end; after++) {
		added.start = MIN(added.start, set->extents[after].start);
		added.end = MAX(added.end, set->extents[after].end);
	}
	memmove(&set->extents[at + 1], &set->extents[after], (set->count - after) * sizeof(added));
	set->extents[at] = added;
	set->count = set->count + 1 - (after - at);
	return 0;
}

/* List the fewest @nodes that make up the steps from @first to @last. Returns their number. */
static uint32_t cover(const struct npu_arena *arena, uint32_t first, uint32_t last, uint32_t *nodes)
{
	uint32_t left = arena->nr_steps + first, right = arena->nr_steps + last + 1, count = 0;

	for (; left < right; left /= 2, right /= 2) {
		if (left % 2)
			nodes[count++] = left++;
		if (right % 2)
			nodes[count++] = --right;
	}
	return count;
}

static void add_cursor(struct cursor *cursors, uint32_t *count, const struct address_set *set)
{
	if (set->count)
		cursors[(*count)++] = (struct cursor){ set->extents, set->extents + set->count };
}

/* The lowest address at which @bytes meet no extent. Asks each set in turn until all agree. */
static uint32_t lowest_gap(struct npu_arena *arena, struct cursor *cursors, uint32_t count,
			   uint32_t bytes)
{
	uint32_t start = 0, agreed = 0;

	for (struct cursor *c = cursors; agreed < count;
	     c = c + 1 < cursors + count ? c + 1 : cursors) {
		agreed++;
		arena->probes++;
		if (c->next < c->end && c->next->end <= start)
			c->next += count_below(c->next, c->end - c->next, start + 1);
		for (; c->next < c->end && c->next->start < start + bytes; c->next++) {
			start = c->next->end;
			agreed = 1;
			arena->probes++;
		}
	}
	return start;
}

int npu_arena_place(struct npu_arena *arena, uint32_t first, uint32_t last, uint32_t bytes)
{
	uint32_t life[MAX_COVER_NODES], nr_life = cover(arena, first, last, life), nr_cursors = 0;
	struct cursor cursors[MAX_PATH_NODES + MAX_COVER_NODES];
	struct npu_arena_period *periods = arena->periods;
	struct extent extent;
	int err = 0;

	if (!bytes)
		return 0;
	if (bytes > arena->limit)
		return -ENOSPC;
	for (uint32_t node = arena->nr_steps + first; node; node /= 2)
		add_cursor(cursors, &nr_cursors, &periods[node].living);
	for (uint32_t i = 0; i < nr_life; i++)
		add_cursor(cursors, &nr_cursors, &periods[life[i]].born);

	extent.start = lowest_gap(arena, cursors, nr_cursors, bytes);
	extent.end = extent.start + bytes;
	if (extent.end > arena->limit)
		return -ENOSPC;

	for (uint32_t node = arena->nr_steps + first; !err && node; node /= 2)
		err = set_add(&periods[node].born, extent);
	for (uint32_t i = 0; !err && i < nr_life; i++)
		err = set_add(&periods[life[i]].living, extent);
	arena->bytes = MAX(arena->bytes, extent.end);
	return err ?: (int)extent.start;
}

uint32_t npu_arena_top(const struct npu_arena *arena, uint32_t step)
{
	uint32_t top = 0;

	for (uint32_t node = arena->nr_steps + step; node; node /= 2) {
		const struct address_set *set = &arena->periods[node].living;

		if (set->count)
			top = MAX(top, set->extents[set->count - 1].end);
	}
	return top;
}
