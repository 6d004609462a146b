// SPDX-License-Identifier: MIT
/* The constant weights of a product of bytes, packed for its tiles. */
#include "window.h"

/*
 * Weights are stored in the order in which tasks use them, so that each tile is
 * one contiguous load. A tile of output channels has its slices of the depth one
 * after another, and then its biases, multipliers and shifts, which come along
 * with the last slice.
 */
uint32_t npu_weights_span(const struct npu_node *node, const struct npu_tile *tile,
			  uint32_t *offset)
{
	uint32_t depth = node->loops[DEPTH].extent, row = node->loops[TAP_COL].extent * depth;
	uint32_t channel_bytes = node->loops[TAP_ROW].extent * row + NPU_CHANNEL_BYTES;
	const uint32_t *start = tile->start, *size = tile->size;
	uint32_t before = start[TAP_ROW] * row +
			  size[TAP_ROW] * (start[TAP_COL] * depth + size[TAP_COL] * start[DEPTH]);

	*offset = start[CHANNEL] * channel_bytes + before * size[CHANNEL];
	return size[CHANNEL] * (npu_tile_depth(tile) + (tile->last ? NPU_CHANNEL_BYTES : 0));
}

static uint8_t *pack_slice(const struct npu_node *node, const struct npu_tile *tile,
			   const struct npu_tensor *weights, uint8_t *to)
{
	size_t channels = node->loops[CHANNEL].extent, depth = node->loops[DEPTH].extent;
	bool depthwise = node->task.opcode == NPU_OPCODE_DEPTHWISE;
	size_t channel_stride = depthwise ? 1 : weights->elements / channels;
	size_t depth_stride = depthwise ? channels : 1;
	uint8_t flip = npu_quant_offset(weights);

	for (uint32_t k = 0; k < npu_tile_depth(tile); k++) {
		uint32_t tap = k / tile->size[DEPTH];
		size_t row = tile->start[TAP_ROW] + tap / tile->size[TAP_COL];
		size_t col = tile->start[TAP_COL] + tap % tile->size[TAP_COL];
		size_t at = (row * node->loops[TAP_COL].extent + col) * depth + tile->start[DEPTH] +
			    k % tile->size[DEPTH];
		const uint8_t *from = (const uint8_t *)weights->data + at * depth_stride +
				      tile->start[CHANNEL] * channel_stride;

		for (uint32_t c = 0; c < tile->size[CHANNEL]; c++)
			*to++ = from[c * channel_stride] ^ flip;
	}
	return to;
}

static void pack_channels(const struct npu_graph *graph, const struct npu_op *op,
			  const struct npu_tile *tile, uint8_t *to)
{
	size_t count = tile->size[CHANNEL];

	for (size_t i = 0; i < count; i++) {
		uint32_t channel = tile->start[CHANNEL] + i;
		struct npu_factor factor = npu_quant_channel(graph, op, channel);
		int32_t bias = (int32_t)npu_quant_bias(graph, op->bias, channel);

		memcpy(to + i * sizeof(int32_t), &bias, sizeof(int32_t));
		memcpy(to + (count + i) * sizeof(int32_t), &factor.multiplier, sizeof(int32_t));
		to[2 * count * sizeof(int32_t) + i] = (uint8_t)factor.shift;
	}
}

void npu_weights_pack(const struct npu_plan *plan, const struct npu_node *node, uint8_t *buffer)
{
	const struct npu_op *op = &plan->graph->ops[node->op];
	struct npu_tile tile;

	npu_tile_first(node, &tile);
	do {
		uint32_t offset;
		uint8_t *end;

		if (tile.start[BATCH] || tile.start[ROW] || tile.start[COL])
			continue;
		npu_weights_span(node, &tile, &offset);
		end = pack_slice(node, &tile, &plan->graph->tensors[op->weights], buffer + offset);
		if (tile.last)
			pack_channels(plan->graph, op, &tile, end);
	} while (npu_tile_next(node, &tile));
}
