/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * CONV as a matrix product.
 *
 * Each pixel of a batch gets a patch: its taps' elements side by side, in the
 * form that conv_dot() takes. The weights of two vectors of channels are
 * interleaved into a panel, and tiles of patches are multiplied by the panel
 * with their accumulators in registers.
 *
 * conv_inputs() need not take the zero point off. Accumulators start from minus
 * what a patch of zero points gives, and padding taps hold the zero point.
 */
#ifndef NPU_CORE_SIMD_CONV_H
#define NPU_CORE_SIMD_CONV_H

#include "simd_output.h"

#define ELEMENT_BYTES (4 / LANE_DEPTH)
#define PANEL_VECTORS 2
#define STRIP_ROWS    48 /* pixels that go to the output stage together */

_Static_assert(BATCH_PIXELS % STRIP_ROWS == 0 && STRIP_ROWS % TILE_ROWS == 0, "whole tiles");
_Static_assert(sizeof(vec) * PANEL_VECTORS * NPU_SIMD_MAX_DEPTH / LANE_DEPTH <=
		       sizeof(((struct npu_workspace *)0)->conv.panel),
	       "the deepest panel fits");

struct conv {
	struct batch batch;
	size_t depth; /* elements in a patch */
	size_t steps; /* lanes in a patch */
	uint8_t *patches;
	vec *panel;
	vec zeros; /* conv_inputs() of the zero point */
	struct channels channels[PANEL_VECTORS];
	vec start[PANEL_VECTORS];
	vec acc[PANEL_VECTORS][STRIP_ROWS];
};

/* These two write whole vectors; what goes too far is overwritten by what comes next. */
SIMD_INLINE uint8_t *patch_copy(uint8_t *to, const uint8_t *from, size_t count, int8_t zero)
{
	size_t i = 0;

	do {
		vec_store(to + i * ELEMENT_BYTES, conv_inputs(from + i, zero), LANES);
		i += (size_t)LANES * LANE_DEPTH;
	} while (i < count);
	return to + count * ELEMENT_BYTES;
}

SIMD_INLINE uint8_t *patch_pad(uint8_t *to, vec zeros, size_t count)
{
	for (size_t i = 0; i < count * ELEMENT_BYTES; i += sizeof(vec))
		vec_store(to + i, zeros, LANES);
	return to + count * ELEMENT_BYTES;
}

/* Is each row of taps one run of bytes? */
SIMD_INLINE bool taps_are_dense(const struct npu_window *w)
{
	return w->kernel_w == 1 || (w->dilation_w == 1 && w->in.pixel_stride == w->in_c);
}

SIMD_FN void patch_by_taps(const struct conv *c, uint8_t *to, uint32_t y, uint32_t x)
{
	const struct npu_window w = c->batch.task->window;
	uint8_t *sram = c->batch.sram;

	for (uint32_t i = 0; i < w.kernel_h; i++) {
		for (uint32_t j = 0; j < w.kernel_w; j++) {
			const uint8_t *pixel = npu_tap(sram, &w, y, x, i, j);

			if (pixel)
				to = patch_copy(to, pixel, w.in_c, w.in_zero);
			else
				to = patch_pad(to, c->zeros, w.in_c);
		}
	}
}

/* The patches of a span with padding, whose rows of taps are dense. */
SIMD_FN void patches_with_padding(const struct conv *c, uint8_t *patches, struct span span)
{
	const struct npu_window w = c->batch.task->window;
	const size_t channels = w.in_c, patch_bytes = 4 * c->steps;
	const vec zeros = c->zeros;
	uint8_t *sram = c->batch.sram;

	for (size_t p = 0; p < span.count; p++) {
		const int64_t left = (int64_t)(span.x + p) * w.stride_w - w.pad_left;
		const size_t before = npu_clamp(-left, 0, w.kernel_w);
		const size_t inside = npu_clamp(w.in_w - left, 0, w.kernel_w) - before;
		uint64_t row = (uint64_t)span.y * w.stride_h - w.pad_top;
		uint8_t *to = patches + p * patch_bytes;

		for (uint32_t i = 0; i < w.kernel_h; i++, row += w.dilation_h) {
			size_t rest = w.kernel_w;

			if (inside && row < w.in_h) {
				to = patch_copy(patch_pad(to, zeros, before * channels),
						npu_pixel(sram, &w.in, row, left + before),
						inside * channels, w.in_zero);
				rest -= before + inside;
			}
			to = patch_pad(to, zeros, rest * channels);
		}
	}
}

/* The patches of a span without padding, from @rows dense rows of taps each. */
SIMD_INLINE void patches_by_rows(const struct conv *c, uint8_t *patches, struct span span,
				 size_t rows, size_t row_elements)
{
	const struct npu_window w = c->batch.task->window;
	const size_t row_step = (size_t)w.dilation_h * w.in.row_stride, patch_bytes = 4 * c->steps;
	const size_t pixel_step = (size_t)w.stride_w * w.in.pixel_stride;

	for (size_t p = 0; p < span.count; p++) {
		const uint8_t *from = span.first_tap + p * pixel_step;
		uint8_t *to = patches + p * patch_bytes;

		for (size_t i = 0; i < rows; i++)
			to = patch_copy(to, from + i * row_step, row_elements, w.in_zero);
	}
}

SIMD_FN void gather_patches(const struct conv *c)
{
	const struct npu_window *w = &c->batch.task->window;
	const size_t patch_bytes = 4 * c->steps;
	uint8_t *to = c->patches;

	for (size_t i = 0; i < c->batch.nr_spans; i++) {
		const struct span span = c->batch.spans[i];

		if (!taps_are_dense(w))
			for (size_t p = 0; p < span.count; p++)
				patch_by_taps(c, to + p * patch_bytes, span.y, span.x + p);
		else if (!span.first_tap)
			patches_with_padding(c, to, span);
		else if (w->kernel_h > 1)
			patches_by_rows(c, to, span, w->kernel_h, (size_t)w->kernel_w * w->in_c);
		else if (c->depth * ELEMENT_BYTES == patch_bytes &&
			 c->depth == (size_t)w->stride_w * w->in.pixel_stride)
			patch_copy(to, span.first_tap, span.count * c->depth, w->in_zero);
		else
			patches_by_rows(c, to, span, 1, c->depth);
		to += span.count * patch_bytes;
	}
}

/* The last step of a panel whose depth is not whole lanes: weights of zero fill it up. */
SIMD_FN vec partial_weights(const uint8_t *from, size_t stride, size_t rows, int8_t zero)
{
	uint8_t whole[LANE_DEPTH][LANES];

	memset(whole, zero, sizeof(whole));
	for (size_t i = 0; i < rows; i++)
		memcpy(whole[i], from + i * stride, LANES);
	return conv_weights((uint8_t *)whole, LANES, zero);
}

SIMD_INLINE void pack_panel(struct conv *c, size_t first, size_t vectors)
{
	const struct npu_window *w = &c->batch.task->window;
	const uint8_t *weights = c->batch.sram + w->weights + first;
	const size_t stride = w->out_c, depth = c->depth;
	const int8_t zero = w->weight_zero;
	const vec zeros = c->zeros;
	const bool keeps_zero = ELEMENT_BYTES == 1;
	vec offset[PANEL_VECTORS] = { { 0 } };
	vec *to = c->panel;
	size_t k;

	for (k = 0; k + LANE_DEPTH <= depth; k += LANE_DEPTH) {
		SIMD_UNROLL
		for (size_t v = 0; v < vectors; v++, to++) {
			*to = conv_weights(weights + k * stride + v * LANES, stride, zero);
			if (keeps_zero)
				offset[v] = conv_dot(offset[v], zeros, *to);
		}
	}
	SIMD_UNROLL
	for (size_t v = 0; v < vectors; v++) {
		if (k < depth) {
			to[v] = partial_weights(weights + k * stride + v * LANES, stride, depth - k,
						zero);
			offset[v] = conv_dot(offset[v], zeros, to[v]);
		}
		channels_init(&c->channels[v], &c->batch, first + v * LANES);
		c->start[v] = vec_sub(c->channels[v].bias, offset[v]);
	}
}

/* Multiply @rows patches by the panel, into the strip's accumulators from @row on. */
SIMD_INLINE void multiply_tile(struct conv *c, const uint8_t *patches, size_t row, size_t rows,
			       size_t vectors)
{
	const size_t patch_bytes = 4 * c->steps;
	const uint8_t *end = patches + patch_bytes;
	const vec *panel = c->panel;
	vec acc[TILE_ROWS][PANEL_VECTORS];

	SIMD_UNROLL
	for (size_t i = 0; i < rows * vectors; i++)
		acc[i / vectors][i % vectors] = c->start[i % vectors];
	do {
		SIMD_UNROLL
		for (size_t r = 0; r < rows; r++) {
			int32_t lane;

			memcpy(&lane, patches + r * patch_bytes, sizeof(lane));
			SIMD_UNROLL
			for (size_t v = 0; v < vectors; v++)
				acc[r][v] = conv_dot(acc[r][v], vec_splat(lane), panel[v]);
		}
		panel += vectors;
		patches += sizeof(int32_t);
	} while (patches < end);
	SIMD_UNROLL
	for (size_t i = 0; i < rows * vectors; i++)
		c->acc[i % vectors][row + i / vectors] = acc[i / vectors][i % vectors];
}

SIMD_INLINE void multiply_strip(struct conv *c, size_t first, size_t count, size_t vectors)
{
	for (size_t row = 0; row < count; row += TILE_ROWS) {
		const uint8_t *patches = c->patches + (first + row) * 4 * c->steps;

		if (count - row > TILE_ROWS / 2)
			multiply_tile(c, patches, row, TILE_ROWS, vectors);
		else if (count - row > 1)
			multiply_tile(c, patches, row, TILE_ROWS / 2, vectors);
		else
			multiply_tile(c, patches, row, 1, vectors);
	}
}

/* Compute @vectors of channels from @channel on, for the whole batch. */
SIMD_INLINE void conv_panel(struct conv *c, size_t channel, size_t vectors)
{
	pack_panel(c, channel, vectors);
	for (size_t first = 0; first < c->batch.count; first += STRIP_ROWS) {
		size_t count = npu_min(c->batch.count - first, STRIP_ROWS);

		multiply_strip(c, first, count, vectors);
		if (vectors > 1)
			output_two(&c->batch, c->channels, c->acc[0], c->acc[1], first, count);
		else
			output(&c->batch, c->channels, c->acc[0], first, count);
	}
}

SIMD_FN void conv_wide_panel(struct conv *c, size_t channel)
{
	conv_panel(c, channel, PANEL_VECTORS);
}

SIMD_FN void conv_narrow_panel(struct conv *c, size_t channel)
{
	conv_panel(c, channel, 1);
}

SIMD_FN bool simd_conv(const struct npu_task *task, uint8_t *sram, struct npu_workspace *workspace)
{
	const struct npu_window *w = &task->window;
	uint8_t zero_points[sizeof(vec)];
	uint32_t limit;
	struct conv c;

	c.depth = (size_t)w->kernel_h * w->kernel_w * w->in_c;
	c.steps = (c.depth + LANE_DEPTH - 1) / LANE_DEPTH;
	if (!c.steps || c.depth > NPU_SIMD_MAX_DEPTH || !conv_accepts(w))
		return false;

	c.patches = workspace->conv.patches;
	c.panel = (vec *)workspace->conv.panel;
	memset(zero_points, w->in_zero, sizeof(zero_points));
	c.zeros = conv_inputs(zero_points, w->in_zero);
	/* A tile reads the patches of all its rows, so there must be room for whole tiles. */
	limit = npu_min(NPU_SIMD_PATCH_BYTES / (4 * c.steps) / TILE_ROWS * TILE_ROWS, BATCH_PIXELS);

	batch_init(&c.batch, task, sram);
	while (batch_next(&c.batch, limit)) {
		gather_patches(&c);
		for (size_t n = 0; n < w->out_c; n += (size_t)PANEL_VECTORS * LANES) {
			if (w->out_c - n > LANES)
				conv_wide_panel(&c, n);
			else
				conv_narrow_panel(&c, n);
		}
	}
	return true;
}

#endif /* NPU_CORE_SIMD_CONV_H */
