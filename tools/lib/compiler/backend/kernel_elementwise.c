// SPDX-License-Identifier: MIT
/* Nodes that make each output element from one element of each input, or only move data. */
#include <assert.h>

#include "lower.h"

/* A loop over the shape of the first array that writes it, and reads the others. */
struct map {
	struct npu_array arrays[NPU_CALC_VIEWS];
	uint32_t count;
};

static bool is_calc(const struct npu_node *node)
{
	return node->task.opcode == NPU_OPCODE_CALC;
}

static double elementwise_cycles(const struct npu_node *node, const struct npu_target *target,
				 const uint32_t *size)
{
	return npu_node_vector_cycles(node, target, size,
				      is_calc(node) ? npu_calc_pace(&node->task.calc) : 1);
}

/* CALC has its sizes and views where the other opcodes have theirs. */
static_assert(offsetof(struct npu_calc, views[NPU_CALC_B]) == offsetof(struct npu_elementwise, b),
	      "one function builds both");

static void build_elementwise(const struct npu_node *node, const struct npu_tile *tile,
			      const struct npu_box *boxes, uint32_t acc, struct npu_task *task)
{
	struct npu_calc *c = &task->calc;
	bool has_table = is_calc(node) ? npu_function_table_bytes(c->function) :
					 task->opcode == NPU_OPCODE_LOOKUP;
	uint32_t nr_views = MIN(node->nr_operands - has_table, NPU_CALC_VIEWS);
	uint32_t dim = NPU_VIEW_DIMS;

	if (has_table)
		*(is_calc(node) ? &c->table : &task->elementwise.table) = boxes[nr_views].addr;
	for (uint32_t i = 0; i < nr_views; i++)
		c->views[i].addr = boxes[i].addr;

	for (uint32_t loop = node->nr_loops; loop--;) {
		if (tile->size[loop] == 1)
			continue;
		c->size[--dim] = tile->size[loop];
		for (uint32_t i = 0; i < nr_views; i++)
			c->views[i].stride[dim] = boxes[i].stride[loop];
	}
	while (dim--)
		c->size[dim] = 1;
}

static const struct npu_kernel elementwise_kernel = {
	.cycles = elementwise_cycles,
	.build = build_elementwise,
};

/* Broadcast the inputs, drop the axes of length 1, and join neighbours that all walk as one. */
static void simplify(struct map *map)
{
	struct npu_array *arrays = map->arrays, *end = arrays + map->count;
	uint32_t rank = 0;

	for (uint32_t i = 0; i < arrays->rank; i++) {
		uint32_t size = arrays->shape[i];
		bool joins = rank > 0;

		if (size == 1)
			continue;
		for (struct npu_array *a = arrays; a < end; a++) {
			a->stride[i] = a->shape[i] > 1 ? a->stride[i] : 0;
			joins = joins && a->stride[rank - 1] == (int64_t)a->stride[i] * size;
		}
		if (joins)
			size *= arrays->shape[--rank];
		for (struct npu_array *a = arrays; a < end; a++) {
			a->shape[rank] = size;
			a->stride[rank] = a->stride[i];
		}
		rank++;
	}
	for (struct npu_array *a = arrays; a < end; a++)
		a->rank = rank;
}

/* A task has NPU_VIEW_DIMS dimensions, so the shortest of any more loops go one trip at a time. */
static void limit_dims(struct npu_node *node)
{
	for (uint32_t dims = node->nr_loops; dims > NPU_VIEW_DIMS; dims--) {
		struct npu_loop *shortest = NULL;

		for (struct npu_loop *loop = node->loops; loop < node->loops + node->nr_loops;
		     loop++)
			if (!loop->max_tile && (!shortest || loop->extent < shortest->extent))
				shortest = loop;
		if (shortest)
			shortest->max_tile = 1;
	}
}

static void add_node(struct npu_plan *plan, const struct npu_op *op, const struct npu_task *task,
		     const struct map *map, const struct npu_array *table)
{
	struct npu_node node;

	npu_node_init(&node, plan, op, &elementwise_kernel, task->opcode);
	node.task = *task;
	node.nr_loops = map->arrays->rank;
	for (uint32_t i = 0; i < node.nr_loops; i++)
		node.loops[i].extent = map->arrays->shape[i];
	limit_dims(&node);
	for (uint32_t i = 0; i < map->count; i++)
		npu_node_add_array(&node, map->arrays[i], NULL);
	if (table)
		npu_node_add_array(&node, *table, NULL);
	npu_plan_add_node(plan, &node);
}

/* Where a map has more axes than a node has loops, each position of the outer ones takes a node. */
static int add_map(struct npu_plan *plan, const struct npu_op *op, const struct npu_task *task,
		   struct map map, const struct npu_array *table)
{
	uint32_t outer = 0, nodes = 1;

	simplify(&map);
	for (; map.arrays->rank - outer > NPU_MAX_LOOPS; outer++)
		nodes *= map.arrays->shape[outer];
	for (uint32_t n = 0; n < nodes && !plan->err; n++) {
		struct map part = map;

		for (uint32_t v = 0; v < map.count; v++)
			for (uint32_t i = 0, rest = n; i < outer; rest /= map.arrays->shape[i++])
				part.arrays[v] = npu_array_at(part.arrays[v], 0,
							      rest % map.arrays->shape[i]);
		add_node(plan, op, task, &part, table);
	}
	return plan->err;
}

/* @array with an axis of @bytes for its elements. */
static struct npu_array split_elements(struct npu_array array, uint32_t bytes)
{
	array.shape[array.rank] = bytes;
	array.stride[array.rank++] = 1;
	array.bytes = 1;
	return array;
}

int npu_lower_copy(struct npu_plan *plan, const struct npu_op *op, struct npu_array to,
		   struct npu_array from)
{
	const struct npu_task task = { .opcode = NPU_OPCODE_COPY };
	struct map map = { { split_elements(to, to.bytes), split_elements(from, to.bytes) }, 2 };

	return add_map(plan, op, &task, map, NULL);
}

int npu_lower_fill(struct npu_plan *plan, const struct npu_op *op, struct npu_array to,
		   int64_t value)
{
	struct npu_task task = { .opcode = NPU_OPCODE_FILL };
	struct npu_array pattern;

	task.elementwise.value = value;
	if (!memcmp(&value, (char *)&value + 1, to.bytes - 1))
		return add_map(plan, op, &task, (struct map){ { split_elements(to, to.bytes) }, 1 },
			       NULL);
	pattern = npu_constant(plan, &value, to.bytes);
	while (pattern.rank < to.rank)
		pattern = npu_array_expand(pattern, 0);
	return npu_lower_copy(plan, op, to, pattern);
}

int npu_lower_lookup(struct npu_plan *plan, const struct npu_op *op, struct npu_array to,
		     struct npu_array from, const int8_t values[NPU_LOOKUP_BYTES])
{
	const struct npu_array table = npu_constant(plan, values, NPU_LOOKUP_BYTES);
	const struct npu_task task = { .opcode = NPU_OPCODE_LOOKUP };

	return add_map(plan, op, &task, (struct map){ { to, from }, 2 }, &table);
}

int npu_lower_arith(struct npu_plan *plan, const struct npu_op *op, enum npu_opcode opcode,
		    struct npu_arith arith, const struct npu_array arrays[NPU_CALC_VIEWS])
{
	struct npu_task task = { .opcode = opcode };

	task.elementwise.arith = arith;
	return add_map(plan, op, &task, (struct map){ { arrays[0], arrays[1], arrays[2] }, 3 },
		       NULL);
}

int npu_lower_calc(struct npu_plan *plan, const struct npu_op *op, struct npu_calc calc,
		   const struct npu_array *arrays)
{
	struct map map = { .count = 1 + npu_function_inputs(calc.function) };
	struct npu_task task = { .opcode = NPU_OPCODE_CALC };

	for (uint32_t i = 0; i < map.count; i++) {
		map.arrays[i] = arrays[i];
		calc.bytes[i] = arrays[i].bytes;
	}
	task.calc = calc;
	return add_map(plan, op, &task, map,
		       npu_function_table_bytes(calc.function) ? &arrays[map.count] : NULL);
}
