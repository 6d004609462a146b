// SPDX-License-Identifier: MIT
#include "array.h"

struct npu_array npu_array_reshape(struct npu_array array, uint32_t rank, const uint32_t *shape)
{
	uint32_t stride = array.bytes;

	array.rank = rank;
	for (uint32_t i = rank; i--; stride *= shape[i]) {
		array.shape[i] = shape[i];
		array.stride[i] = (int32_t)stride;
	}
	return array;
}

struct npu_array npu_array_dense(int buffer, uint32_t bytes, uint32_t rank, const uint32_t *shape)
{
	return npu_array_reshape((struct npu_array){ MAX(buffer, 0), 0, bytes }, rank, shape);
}

struct npu_array npu_tensor_array(struct npu_plan *plan, int32_t tensor)
{
	const struct npu_tensor *t = &plan->graph->tensors[tensor];

	return npu_array_dense(npu_plan_bind_tensor(plan, tensor), npu_type_size(t->type), t->rank,
			       t->shape);
}

struct npu_array npu_constant(struct npu_plan *plan, const void *data, uint32_t bytes)
{
	return npu_array_dense(npu_plan_add_constant(plan, data, bytes), bytes, 0, NULL);
}

struct npu_array npu_temporary(struct npu_plan *plan, uint32_t bytes, uint32_t rows,
			       uint32_t columns)
{
	int buffer = npu_plan_add_buffer(plan, npu_cost_mul((uint64_t)bytes * rows, columns),
					 NPU_SLOT_SCRATCH, false);

	return npu_array_dense(buffer, bytes, 2, (uint32_t[]){ rows, columns });
}

struct npu_array npu_array_of_bytes(struct npu_array array)
{
	array.shape[array.rank - 1] *= array.bytes;
	array.stride[array.rank - 1] = 1;
	array.bytes = 1;
	return array;
}

struct npu_array npu_array_every(struct npu_array array, uint32_t axis, uint32_t start,
				 uint32_t count, int32_t step)
{
	array.offset += start * (uint32_t)array.stride[axis];
	array.shape[axis] = count;
	if (count > 1)
		array.stride[axis] *= step;
	return array;
}

struct npu_array npu_array_swap(struct npu_array array, uint32_t a, uint32_t b)
{
	struct npu_array result = array;

	result.shape[a] = array.shape[b];
	result.shape[b] = array.shape[a];
	result.stride[a] = array.stride[b];
	result.stride[b] = array.stride[a];
	return result;
}

struct npu_array npu_array_at(struct npu_array array, uint32_t axis, uint32_t index)
{
	array = npu_array_part(array, axis, index, 1);
	for (array.rank--; axis < array.rank; axis++)
		array = npu_array_swap(array, axis, axis + 1);
	return array;
}

struct npu_array npu_array_expand(struct npu_array array, uint32_t axis)
{
	array.shape[array.rank] = 1;
	array.stride[array.rank] = 0;
	for (uint32_t i = array.rank++; i > axis; i--)
		array = npu_array_swap(array, i, i - 1);
	return array;
}

struct npu_operand *npu_node_add_array(struct npu_node *node, struct npu_array array,
				       const uint32_t *loops)
{
	struct npu_operand *operand = npu_node_add_operand(node, array.buffer, array.rank);

	operand->offset = array.offset;
	for (uint32_t i = 0; i < array.rank; i++)
		operand->axes[i] = array.stride[i] ?
					   npu_axis_along(loops ? loops[i] : i, array.shape[i],
							  array.stride[i]) :
					   (struct npu_axis){ .size = 1 };
	if (array.bytes > 1)
		operand->axes[operand->rank++] = npu_axis_whole(array.bytes);
	return operand;
}
