// SPDX-License-Identifier: MIT
/*
 * Choosing a node's tiles, and walking over them.
 *
 * The search tries a few sizes for each loop, largest first, and estimates the
 * time of each combination that fits. Cutting a loop finer never saves compute
 * cycles or tasks, so a branch ends as soon as those alone lose to the best.
 */
#include <math.h>

#include "plan.h"

/* Charged for each task, which costs the host time and a record on every request. */
#define TASK_PENALTY_CYCLES 48

/* What is left of the wait for constants that can load while the node before computes. */
#define PREFETCH_EXPOSURE 0.25

struct search {
	const struct npu_plan *plan;
	const struct npu_target *target;
	const struct npu_node *node;
	uint32_t space;
	struct npu_tile tile;
	struct npu_tiling best;
};

/* The SRAM and the DMA cycles of the largest tile of an operand. */
struct transfer {
	uint64_t bytes;
	double cycles;
};

/* The most positions of @axis that a tile of @size covers, padding included. */
static uint64_t axis_span(const struct npu_node *node, const struct npu_axis *axis,
			  const uint32_t *size)
{
	uint32_t trips = size[axis->loop], extent = node->loops[axis->loop].extent;
	uint64_t span = 0;

	if (!axis->step)
		return axis->size;
	if (axis->share > 1)
		return howmany(trips, axis->share);
	if (!axis->steps)
		return (uint64_t)(trips - 1) * axis->step +
		       (uint64_t)(size[axis->tap_loop] - 1) * axis->dilation + 1;

	for (uint32_t at = 0; at < extent; at += trips)
		span = MAX(span,
			   axis->steps[MIN(at + trips, extent) - 1].hi + 1u - axis->steps[at].lo);
	return span;
}

/* False if no task can name that much of @operand. */
static bool measure(const struct search *s, const struct npu_operand *operand,
		    struct transfer *transfer)
{
	uint64_t bytes = 1, run = 1;
	uint32_t offset;

	if (operand->packed)
		bytes = run = npu_weights_span(s->node, &s->tile, &offset);
	for (uint32_t i = 0; i < operand->rank; i++) {
		const struct npu_axis *axis = &operand->axes[operand->order[i]];
		uint64_t span = axis_span(s->node, axis, s->tile.size);

		if (s->node->max_span && span > s->node->max_span)
			return false;
		span = MIN(span, axis->size);
		if (run == bytes && run == (uint64_t)abs(axis->stride))
			run *= span;
		bytes *= span;
	}
	transfer->bytes = bytes;
	transfer->cycles = (double)npu_dma_cycles(s->target, bytes, bytes / run);
	return true;
}

static uint64_t acc_bytes(const struct npu_node *node, const uint32_t *size)
{
	uint64_t bytes = node->acc_bytes;
	bool reduced = false, carried = false;

	for (uint32_t i = 0; i < node->nr_loops; i++) {
		reduced |= node->loops[i].reduces;
		carried |= node->loops[i].reduces && size[i] < node->loops[i].extent;
		if (!reduced)
			bytes *= size[i];
	}
	return carried ? roundup(bytes, NPU_BUFFER_ALIGN) : 0;
}

/*
 * How often operand @index moves, and in *@fill how full its tiles are on average. An input stays
 * in SRAM until a loop that it depends on advances; each part of the output is stored once.
 */
static double count_moves(const struct npu_node *node, const struct npu_tiling *tiling,
			  uint32_t index, double *fill)
{
	double outer = 1, moves = 1;

	*fill = 1;
	for (uint32_t i = 0; i < node->nr_loops; i++) {
		uint32_t loop = tiling->order[i], trips = npu_trips(node, tiling->size, loop);

		outer *= trips;
		if (trips == 1 || !(node->operands[index].loops >> loop & 1))
			continue;
		moves = index ? outer : moves * trips;
		*fill *= node->loops[loop].extent / ((double)trips * tiling->size[loop]);
	}
	return moves;
}

/* Keep the current tile size as the best if it is, with loop @outermost first. */
static void try_order(struct search *s, const struct transfer *transfers, uint32_t outermost,
		      double compute, double tiles)
{
	const struct npu_node *node = s->node;
	struct npu_tiling t = { .tasks = tiles };
	uint64_t bytes = acc_bytes(node, s->tile.size);
	double dma = 0, edges = 0, constants = 0;

	memcpy(t.size, s->tile.size, sizeof(t.size));
	for (uint32_t i = 0; i < node->nr_loops; i++)
		t.order[i] = i > outermost ? i : i ? i - 1 : outermost;
	t.acc_bytes = bytes;

	for (uint32_t i = 0; i < node->nr_operands; i++) {
		const struct npu_buffer *buffer = &s->plan->buffers[node->operands[i].buffer];
		double moves, fill, cycles = transfers[i].cycles;

		if (npu_operand_stays(s->plan, &node->operands[i]))
			continue;
		moves = count_moves(node, &t, i, &fill);
		t.slot_bytes[i] = roundup(transfers[i].bytes, NPU_BUFFER_ALIGN);
		t.moves[i] = moves;
		t.nr_slots[i] = moves > 1 ? 2 : 1;
		t.tasks += moves;
		bytes += (uint64_t)t.nr_slots[i] * t.slot_bytes[i];
		dma += moves * (NPU_DMA_SETUP_CYCLES + (cycles - NPU_DMA_SETUP_CYCLES) * fill);
		*(buffer->slot == NPU_SLOT_WEIGHTS ? &constants : &edges) += cycles;
	}
	if (bytes > s->space)
		return;
	t.bytes = bytes;

	/* The busier engine sets the pace, and the other adds its first or last tile. */
	if (node != s->plan->nodes && bytes <= s->space / 2)
		constants *= PREFETCH_EXPOSURE;
	t.cycles = fmax(compute + edges + constants, dma + compute / tiles) +
		   t.tasks * TASK_PENALTY_CYCLES;
	if (t.cycles < s->best.cycles)
		s->best = t;
}

/* Whether the first tile, which is the largest, makes a task that is short enough. */
static bool task_fits(const struct search *s)
{
	struct npu_box boxes[NPU_MAX_OPERANDS] = { 0 };
	struct npu_task task = s->node->task;
	struct npu_task_cost cost;

	for (uint32_t i = 0; i < s->node->nr_operands; i++)
		npu_tile_box(&s->node->operands[i], &s->tile, &boxes[i]);
	s->node->kernel->build(s->node, &s->tile, boxes, 0, &task);
	return !npu_task_cost(&task, s->target, &cost) && cost.cycles <= NPU_TILE_MAX_CYCLES;
}

static void try_size(struct search *s, double compute, double tiles)
{
	struct transfer transfers[NPU_MAX_OPERANDS];
	const struct npu_node *node = s->node;
	struct npu_tiling best;
	uint64_t bytes = 0;

	if (compute > tiles * NPU_TILE_MAX_CYCLES)
		return;
	for (uint32_t i = 0; i < node->nr_operands; i++) {
		if (!measure(s, &node->operands[i], &transfers[i]))
			return;
		if (npu_operand_stays(s->plan, &node->operands[i]))
			continue;
		bytes += transfers[i].bytes;
		if (bytes > s->space || transfers[i].cycles > NPU_TILE_MAX_CYCLES)
			return;
	}

	best = s->best;
	try_order(s, transfers, 0, compute, tiles);
	if (node->hoist && s->tile.size[node->hoist] < node->loops[node->hoist].extent)
		try_order(s, transfers, node->hoist, compute, tiles);
	if (s->best.cycles < best.cycles && !task_fits(s))
		s->best = best;
}

/* The next size below @size: even cuts into 1, 2, 3, 4, 6, 8, 12... *@parts, in whole granules. */
static uint32_t next_size(const struct npu_loop *loop, uint32_t size, uint64_t *parts)
{
	while (size > 1) {
		uint32_t next = howmany(loop->extent, *parts);

		if (loop->granule && (next > loop->granule || size > loop->granule))
			next = roundup(next, loop->granule);
		if (next < size && (!loop->max_tile || next <= loop->max_tile))
			return next;
		size = MIN(size, next);
		*parts += *parts > 1 ? (1ULL << (63 - __builtin_clzll(*parts))) / 2 : 1;
	}
	return 0;
}

/* Whether the loops from @level on are worth cutting, with those before it cut as they are. */
static bool visit(struct search *s, uint32_t level)
{
	const struct npu_node *node = s->node;
	double compute = node->kernel->cycles(node, s->target, s->tile.size), tiles = 1;

	for (uint32_t i = 0; i < level; i++)
		tiles *= npu_trips(node, s->tile.size, i);
	if (compute < 0 || compute + tiles * TASK_PENALTY_CYCLES >= s->best.cycles)
		return false;
	if (level < node->nr_loops)
		return true;
	try_size(s, compute, tiles);
	return false;
}

/* Depth first over the loops. Those that the walk has not reached stay whole. */
static void search(struct search *s)
{
	const struct npu_loop *loops = s->node->loops;
	uint64_t parts[NPU_MAX_LOOPS + 1] = { 0 };
	uint32_t *size = s->tile.size;
	int level = visit(s, 0) ? 0 : -1;

	while (level >= 0) {
		uint32_t above = parts[level] ? size[level] : UINT32_MAX;

		parts[level] = MAX(parts[level], 1);
		size[level] = next_size(&loops[level], above, &parts[level]);
		if (!size[level]) {
			size[level] = loops[level].extent;
			parts[level--] = 0;
		} else if (visit(s, level + 1)) {
			level++;
		}
	}
}

/* Spend spare SRAM on more slots for weights, so that they load while earlier nodes compute. */
static void deepen_prefetch(const struct npu_node *node, struct npu_tiling *t, uint32_t space)
{
	for (uint32_t i = 0; i < node->nr_operands && t->bytes < space; i++) {
		uint32_t more;

		if (!node->operands[i].packed)
			continue;
		more = (uint32_t)fmin(t->moves[i] - t->nr_slots[i],
				      (uint32_t)((space - t->bytes) / t->slot_bytes[i]));
		t->nr_slots[i] += more;
		t->bytes += more * t->slot_bytes[i];
	}
}

/* Less space makes no tiling faster, so the best stays the best while it costs the same. */
static bool still_wins(const struct npu_search *kept, uint32_t space)
{
	uint32_t bytes = kept->best.bytes;

	return space <= kept->space && bytes <= (bytes <= kept->space / 2 ? space / 2 : space);
}

bool npu_tile_node(const struct npu_plan *plan, struct npu_node *node, uint32_t budget)
{
	struct search s = {
		.plan = plan,
		.target = &plan->model->target,
		.node = node,
		.space = budget - node->floor,
		.tile = { .first = true, .last = true },
		.best.cycles = INFINITY,
	};
	struct npu_search *kept;
	uint32_t resident = 0;

	for (uint32_t i = 0; i < node->nr_operands; i++)
		resident |= plan->buffers[node->operands[i].buffer].resident << i;
	kept = &node->searches[resident % NPU_KEPT_SEARCHES];
	if (kept->resident != resident || !still_wins(kept, s.space)) {
		for (uint32_t i = 0; i < node->nr_loops; i++)
			s.tile.size[i] = node->loops[i].extent;
		search(&s);
		if (isinf(s.best.cycles))
			return false;
		*kept = (struct npu_search){ s.space, resident, s.best };
	}
	node->tiling = kept->best;
	deepen_prefetch(node, &node->tiling, (budget - plan->resident_bytes) / 2);
	return true;
}

static void set_sizes(const struct npu_node *node, struct npu_tile *tile)
{
	tile->first = true;
	tile->last = true;
	for (uint32_t i = 0; i < node->nr_loops; i++) {
		uint32_t left = node->loops[i].extent - tile->start[i];

		tile->size[i] = MIN(node->tiling.size[i], left);
		if (node->loops[i].reduces) {
			tile->first &= !tile->start[i];
			tile->last &= tile->size[i] == left;
		}
	}
}

void npu_tile_first(const struct npu_node *node, struct npu_tile *tile)
{
	memset(tile, 0, sizeof(*tile));
	set_sizes(node, tile);
}

bool npu_tile_next(const struct npu_node *node, struct npu_tile *tile)
{
	for (uint32_t i = node->nr_loops; i--;) {
		uint32_t loop = node->tiling.order[i];

		tile->start[loop] += tile->size[loop];
		if (tile->start[loop] < node->loops[loop].extent) {
			set_sizes(node, tile);
			return true;
		}
		tile->start[loop] = 0;
	}
	return false;
}

/* The position on @axis of one trip of its loop and one tap; its second if @upper. */
static int64_t position(const struct npu_axis *axis, uint32_t trip, uint32_t tap, bool upper)
{
	if (!axis->step)
		return upper ? axis->size - 1 : 0;
	if (axis->steps)
		return upper ? axis->steps[trip].hi : axis->steps[trip].lo;
	if (axis->share > 1)
		return trip / axis->share;
	return (int64_t)trip * axis->step + (int64_t)tap * axis->dilation - axis->pad;
}

void npu_tile_box(const struct npu_operand *operand, const struct npu_tile *tile,
		  struct npu_box *box)
{
	memset(box, 0, sizeof(*box));
	for (uint32_t i = 0; i < operand->rank; i++) {
		const struct npu_axis *axis = &operand->axes[i];
		uint32_t trip = tile->start[axis->loop], tap = tile->start[axis->tap_loop];
		int64_t lo = position(axis, trip, tap, false);
		int64_t hi = position(axis, trip + tile->size[axis->loop] - 1,
				      tap + tile->size[axis->tap_loop] - 1, true);

		if (hi < 0 || lo >= axis->size)
			continue;
		box->start[i] = MAX(lo, 0);
		box->size[i] = MIN(hi + 1, axis->size) - box->start[i];
		box->pad[i] = box->start[i] - lo;
	}
}
