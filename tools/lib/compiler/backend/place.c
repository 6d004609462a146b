// SPDX-License-Identifier: MIT
/*
 * Addresses for the tensors between layers, in SRAM or in scratch memory.
 *
 * Both use one rule: the largest buffer goes first, to the lowest address that
 * is free for as long as it lives.
 */
#include "arena.h"
#include "plan.h"

static int larger_first(const void *left, const void *right, void *context)
{
	const uint32_t *a = left, *b = right;
	const struct npu_buffer *buffers = context;

	if (buffers[*a].bytes != buffers[*b].bytes)
		return buffers[*a].bytes > buffers[*b].bytes ? -1 : 1;
	return *a < *b ? -1 : 1;
}

/* Offer @arena every intermediate buffer that is not resident. Returns how many did not fit. */
static int place(struct npu_plan *plan, struct npu_arena *arena, bool resident)
{
	uint32_t *order = calloc(plan->nr_buffers + 1, sizeof(*order)), count = 0;
	int left = 0;

	if (!order)
		return npu_fail_nomem();
	for (uint32_t i = 0; i < plan->nr_buffers; i++) {
		const struct npu_buffer *buffer = &plan->buffers[i];

		if (buffer->slot == NPU_SLOT_SCRATCH && !buffer->resident &&
		    buffer->first <= buffer->last && !(resident && buffer->gathered))
			order[count++] = i;
	}
	qsort_r(order, count, sizeof(*order), larger_first, plan->buffers);

	for (uint32_t i = 0; i < count && left >= 0; i++) {
		struct npu_buffer *buffer = &plan->buffers[order[i]];
		int offset = npu_arena_place(arena, buffer->first, buffer->last,
					     roundup(buffer->bytes, NPU_BUFFER_ALIGN));

		if (offset >= 0) {
			buffer->offset = offset;
			buffer->resident = resident;
		} else {
			left = offset == -ENOSPC ? left + 1 : offset;
		}
	}
	free(order);
	return left;
}

int npu_place_resident(struct npu_plan *plan, uint32_t limit)
{
	struct npu_arena arena;
	int left;

	for (uint32_t i = 0; i < plan->nr_buffers; i++)
		plan->buffers[i].resident = false;
	left = npu_arena_init(&arena, plan->nr_nodes, limit) ?: place(plan, &arena, true);

	plan->resident_bytes = arena.bytes;
	for (uint32_t i = 0; left >= 0 && i < plan->nr_nodes; i++)
		plan->nodes[i].floor = npu_arena_top(&arena, i);
	npu_arena_fini(&arena);
	return MIN(left, 0);
}

int npu_place_scratch(struct npu_plan *plan)
{
	struct npu_arena arena;
	int left = npu_arena_init(&arena, plan->nr_nodes, DRM_NPU_MAX_BO_SIZE);

	if (!left)
		left = place(plan, &arena, false);
	plan->model->scratch_bytes = arena.bytes;
	npu_arena_fini(&arena);
	if (left > 0)
		return npu_fail(-E2BIG,
				"the tensors between layers need more than %llu MiB at once",
				DRM_NPU_MAX_BO_SIZE >> 20);
	return left;
}
