// SPDX-License-Identifier: MIT
/* Operators that make each output element from one element of each input, or only move data. */
#include "plan.h"
#include "quant.h"

enum {
	OUT,
	A,
	B
};

/* A strided view of a buffer, with a stride for each axis of a map. */
struct view {
	uint32_t buffer;
	uint32_t offset;
	int32_t stride[NPU_MAX_RANK];
};

/* A loop over @shape that reads views A and B, where it has them, and writes OUT. */
struct map {
	uint32_t rank;
	uint32_t shape[NPU_MAX_RANK];
	uint32_t nr_views;
	struct view views[3];
};

static double elementwise_cycles(const struct npu_node *node, const struct npu_target *target,
				 const uint32_t *size)
{
	return npu_node_vector_cycles(node, target, size, 1);
}

static void build_elementwise(const struct npu_node *node, const struct npu_tile *tile,
			      const struct npu_box *boxes, uint32_t acc, struct npu_task *task)
{
	struct npu_elementwise *e = &task->elementwise;
	struct npu_view *views[] = { &e->out, &e->a, &e->b };
	bool has_table = task->opcode == NPU_OPCODE_LOOKUP;
	uint32_t nr_views = MIN(node->nr_operands - has_table, ARRAY_SIZE(views));
	uint32_t dim = NPU_VIEW_DIMS;

	if (has_table)
		e->table = boxes[nr_views].addr;
	for (uint32_t i = 0; i < nr_views; i++)
		views[i]->addr = boxes[i].addr;

	for (uint32_t loop = node->nr_loops; loop--;) {
		if (tile->size[loop] == 1)
			continue;
		e->size[--dim] = tile->size[loop];
		for (uint32_t i = 0; i < nr_views; i++)
			views[i]->stride[dim] = boxes[i].stride[loop];
	}
	while (dim--)
		e->size[dim] = 1;
}

static const struct npu_kernel elementwise_kernel = {
	.cycles = elementwise_cycles,
	.build = build_elementwise,
};

/* A row-major tensor of @shape; its axes of length 1 broadcast. */
static struct view dense_view(uint32_t buffer, uint32_t rank, const uint32_t *shape)
{
	struct view view = { .buffer = buffer };
	uint32_t stride = 1;

	for (uint32_t i = rank; i--; stride *= shape[i])
		view.stride[i] = shape[i] > 1 ? (int32_t)stride : 0;
	return view;
}

static struct view tensor_view(const struct npu_plan *plan, int32_t tensor)
{
	const struct npu_tensor *t = &plan->graph->tensors[tensor];

	return dense_view(plan->tensor_buffers[tensor], t->rank, t->shape);
}

static struct map map_over(uint32_t rank, const uint32_t *shape, uint32_t nr_views)
{
	struct map map = { .rank = rank, .nr_views = nr_views };

	memcpy(map.shape, shape, rank * sizeof(*shape));
	return map;
}

/* Drop the axes of length 1, and join neighbours that every view walks as one. */
static void simplify(struct map *map)
{
	uint32_t rank = 0;

	for (uint32_t i = 0; i < map->rank; i++) {
		uint32_t size = map->shape[i];
		bool joins = rank > 0;

		if (size == 1)
			continue;
		for (uint32_t v = 0; joins && v < map->nr_views; v++)
			joins = map->views[v].stride[rank - 1] ==
				(int64_t)map->views[v].stride[i] * size;
		if (joins)
			size *= map->shape[--rank];
		map->shape[rank] = size;
		for (uint32_t v = 0; v < map->nr_views; v++)
			map->views[v].stride[rank] = map->views[v].stride[i];
		rank++;
	}
	map->rank = rank;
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

static void set_map(struct npu_node *node, struct map map)
{
	simplify(&map);
	node->nr_loops = map.rank;
	for (uint32_t i = 0; i < map.rank; i++)
		node->loops[i].extent = map.shape[i];
	limit_dims(node);

	for (uint32_t v = 0; v < map.nr_views; v++) {
		const struct view *view = &map.views[v];
		struct npu_operand *operand = npu_node_add_operand(node, view->buffer, map.rank);

		operand->offset = view->offset;
		for (uint32_t i = 0; i < map.rank; i++)
			operand->axes[i] = view->stride[i] ? npu_axis_along(i, map.shape[i],
									    view->stride[i]) :
							     (struct npu_axis){ .size = 1 };
	}
}

static int add_copy(struct npu_plan *plan, const struct npu_op *op, const struct map *map)
{
	struct npu_node node;

	npu_node_init(&node, plan, op, &elementwise_kernel, NPU_OPCODE_COPY);
	set_map(&node, *map);
	return npu_plan_add_node(plan, &node);
}

/* Pass @in through the function that @op applies to it. */
static int add_lookup(struct npu_plan *plan, const struct npu_op *op, const struct map *map,
		      const struct npu_tensor *in)
{
	int8_t table[NPU_LOOKUP_BYTES];
	struct npu_node node;
	int buffer;

	npu_lookup_table(op, in, npu_op_output(plan, op), table);
	buffer = npu_plan_add_constant(plan, table, sizeof(table));
	if (buffer < 0)
		return buffer;
	npu_node_init(&node, plan, op, &elementwise_kernel, NPU_OPCODE_LOOKUP);
	set_map(&node, *map);
	npu_node_add_operand(&node, buffer, 1)->axes[0] = npu_axis_whole(sizeof(table));
	return npu_plan_add_node(plan, &node);
}

static struct map flat_map(uint32_t to, uint32_t from, uint32_t bytes)
{
	struct map map = map_over(1, &bytes, 2);

	map.views[OUT] = dense_view(to, 1, &bytes);
	map.views[A] = dense_view(from, 1, &bytes);
	return map;
}

int npu_lower_copy(struct npu_plan *plan, const struct npu_op *op, uint32_t to, uint32_t from)
{
	struct map map = flat_map(to, from, plan->buffers[from].bytes);

	return add_copy(plan, op, &map);
}

int npu_lower_unary(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *in = npu_op_input(plan, op, 0);
	struct map map = flat_map(plan->tensor_buffers[op->output],
				  plan->tensor_buffers[op->inputs[0]], in->bytes);

	return add_lookup(plan, op, &map, in);
}

int npu_lower_binary(struct npu_plan *plan, const struct npu_op *op)
{
	static const enum npu_opcode opcodes[] = {
		[NPU_OP_ADD] = NPU_OPCODE_ADD,
		[NPU_OP_SUB] = NPU_OPCODE_SUB,
		[NPU_OP_MUL] = NPU_OPCODE_MUL,
	};
	const struct npu_tensor *out = npu_op_output(plan, op);
	struct map map = map_over(out->rank, out->shape, 3);
	struct npu_node node;

	map.views[OUT] = tensor_view(plan, op->output);
	for (uint32_t i = 0; i < 2; i++)
		map.views[A + i] = dense_view(plan->tensor_buffers[op->inputs[i]], out->rank,
					      op->broadcast.shape[i]);
	npu_node_init(&node, plan, op, &elementwise_kernel, opcodes[op->type]);
	set_map(&node, map);
	node.task.elementwise.arith = npu_quant_arith(plan->graph, op, npu_op_input(plan, op, 0),
						      npu_op_input(plan, op, 1));
	return npu_plan_add_node(plan, &node);
}

int npu_lower_transpose(struct npu_plan *plan, const struct npu_op *op, const uint32_t *perm,
			uint32_t to)
{
	const struct npu_tensor *in = npu_op_input(plan, op, 0);
	struct view from = tensor_view(plan, op->inputs[0]);
	struct map map = { .rank = in->rank, .nr_views = 2, .views[A].buffer = from.buffer };

	for (uint32_t i = 0; i < in->rank; i++) {
		map.shape[i] = in->shape[perm[i]];
		map.views[A].stride[i] = from.stride[perm[i]];
	}
	map.views[OUT] = dense_view(to, map.rank, map.shape);
	return add_copy(plan, op, &map);
}

int npu_lower_slice(struct npu_plan *plan, const struct npu_op *op)
{
	struct map map = map_over(npu_op_input(plan, op, 0)->rank, op->slice.count, 2);
	struct view *from = &map.views[A];

	map.views[OUT] = dense_view(plan->tensor_buffers[op->output], map.rank, map.shape);
	*from = tensor_view(plan, op->inputs[0]);
	for (uint32_t i = 0; i < map.rank; i++) {
		from->offset += op->slice.start[i] * from->stride[i];
		from->stride[i] *= map.shape[i] > 1 ? op->slice.step[i] : 0;
	}
	return add_copy(plan, op, &map);
}

int npu_lower_concat(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *out = npu_op_output(plan, op);
	struct view to = tensor_view(plan, op->output);
	int err = 0;

	for (uint32_t i = 0; !err && i < op->nr_inputs; i++) {
		const struct npu_tensor *in = npu_op_input(plan, op, i);
		struct map map = map_over(in->rank, in->shape, 2);

		map.views[OUT] = to;
		map.views[A] = tensor_view(plan, op->inputs[i]);
		if (out->type == NPU_TYPE_UINT8 &&
		    (in->scale != out->scale || in->zero_point != out->zero_point))
			err = add_lookup(plan, op, &map, in);
		else
			err = add_copy(plan, op, &map);
		to.offset += in->shape[op->axis] * to.stride[op->axis];
	}
	return err;
}

/* Fill @count positions of @axis of @map, from @start on. */
static int add_border(struct npu_plan *plan, const struct npu_op *op, struct map map, uint32_t axis,
		      uint32_t start, uint32_t count)
{
	struct npu_node node;

	if (!count)
		return 0;
	map.shape[axis] = count;
	map.views[OUT].offset += start * map.views[OUT].stride[axis];
	npu_node_init(&node, plan, op, &elementwise_kernel, NPU_OPCODE_FILL);
	set_map(&node, map);
	node.task.elementwise.value = op->pad.value - npu_quant_offset(npu_op_output(plan, op));
	return npu_plan_add_node(plan, &node);
}

/* Peel the borders off the output axis by axis, and copy the input into what is left. */
int npu_lower_pad(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *in = npu_op_input(plan, op, 0), *out = npu_op_output(plan, op);
	struct map map = map_over(out->rank, out->shape, 1);

	map.views[OUT] = tensor_view(plan, op->output);
	for (uint32_t i = 0; i < map.rank; i++) {
		uint32_t before = op->pad.before[i];
		int err = add_border(plan, op, map, i, 0, before);

		if (!err)
			err = add_border(plan, op, map, i, before + in->shape[i], op->pad.after[i]);
		if (err)
			return err;
		map.shape[i] = in->shape[i];
		map.views[OUT].offset += before * map.views[OUT].stride[i];
	}
	map.views[map.nr_views++] = tensor_view(plan, op->inputs[0]);
	return add_copy(plan, op, &map);
}
