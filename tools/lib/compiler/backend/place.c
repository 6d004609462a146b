// SPDX-License-Identifier: MIT
/*
 * Addresses for the tensors between layers, in SRAM or in scratch memory.
 *
 * Both use one rule: the largest buffer goes first, to the lowest address that
 * is free for as long as it lives.
 */
#include "plan.h"

/* A buffer that has an address. */
struct tenant {
	uint32_t start;
	uint32_t end;
	uint32_t first;
	uint32_t last;
};

/* Tenants in order of address. */
struct arena {
	struct tenant *tenants;
	uint32_t count;
	uint64_t limit;
	uint32_t bytes;
};

static bool arena_place(struct arena *arena, struct npu_buffer *buffer)
{
	uint64_t bytes = roundup(buffer->bytes, NPU_BUFFER_ALIGN), start = 0;
	struct tenant *tenants = arena->tenants;
	uint32_t at;

	for (at = 0; at < arena->count && tenants[at].start < start + bytes; at++)
		if (tenants[at].first <= buffer->last && buffer->first <= tenants[at].last)
			start = MAX(start, tenants[at].end);
	if (start + bytes > arena->limit)
		return false;

	while (at && tenants[at - 1].start > start)
		at--;
	memmove(&tenants[at + 1], &tenants[at], (arena->count++ - at) * sizeof(*tenants));
	tenants[at] = (struct tenant){ start, start + bytes, buffer->first, buffer->last };
	arena->bytes = MAX(arena->bytes, tenants[at].end);
	buffer->offset = start;
	return true;
}

static int larger_first(const void *left, const void *right, void *context)
{
	const uint32_t *a = left, *b = right;
	const struct npu_buffer *buffers = context;

	if (buffers[*a].bytes != buffers[*b].bytes)
		return buffers[*a].bytes > buffers[*b].bytes ? -1 : 1;
	return *a < *b ? -1 : 1;
}

/* Offer @arena every intermediate buffer that is not resident. Returns how many did not fit. */
static int place(struct npu_plan *plan, struct arena *arena, bool resident)
{
	uint32_t *order = calloc(plan->nr_buffers + 1, sizeof(*order)), count = 0;
	int left = 0;

	arena->tenants = calloc(plan->nr_buffers + 1, sizeof(*arena->tenants));
	if (!order || !arena->tenants) {
		left = npu_fail_nomem();
		goto free_arrays;
	}
	for (uint32_t i = 0; i < plan->nr_buffers; i++) {
		const struct npu_buffer *buffer = &plan->buffers[i];

		if (buffer->slot == NPU_SLOT_SCRATCH && !buffer->resident &&
		    buffer->first <= buffer->last)
			order[count++] = i;
	}
	qsort_r(order, count, sizeof(*order), larger_first, plan->buffers);
	for (uint32_t i = 0; i < count; i++) {
		if (arena_place(arena, &plan->buffers[order[i]]))
			plan->buffers[order[i]].resident = resident;
		else
			left++;
	}
free_arrays:
	free(arena->tenants);
	free(order);
	return left;
}

int npu_place_resident(struct npu_plan *plan, uint32_t limit)
{
	struct arena arena = { .limit = limit };
	int left;

	for (uint32_t i = 0; i < plan->nr_buffers; i++)
		plan->buffers[i].resident = false;
	left = place(plan, &arena, true);
	if (left < 0)
		return left;
	plan->resident_bytes = arena.bytes;

	for (uint32_t i = 0; i < plan->nr_nodes; i++)
		plan->nodes[i].floor = 0;
	for (uint32_t i = 0; i < plan->nr_buffers; i++) {
		const struct npu_buffer *buffer = &plan->buffers[i];
		uint32_t end = buffer->offset + roundup(buffer->bytes, NPU_BUFFER_ALIGN);

		for (uint32_t n = buffer->first; buffer->resident && n <= buffer->last; n++)
			plan->nodes[n].floor = MAX(plan->nodes[n].floor, end);
	}
	return 0;
}

int npu_place_scratch(struct npu_plan *plan)
{
	struct arena arena = { .limit = DRM_NPU_MAX_BO_SIZE };
	int left = place(plan, &arena, false);

	if (left > 0)
		return npu_fail(-E2BIG,
				"the tensors between layers need more than %llu MiB at once",
				DRM_NPU_MAX_BO_SIZE >> 20);
	plan->model->scratch_bytes = arena.bytes;
	return left;
}
