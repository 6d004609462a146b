/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The output stage of CONV and DEPTHWISE. Both take the output pixels in
 * batches, and within a batch a vector of channels at a time.
 */
#ifndef NPU_CORE_SIMD_OUTPUT_H
#define NPU_CORE_SIMD_OUTPUT_H

#include "simd_arith.h"

#define BATCH_PIXELS 240

/* Pixels side by side in a row of the output. Either all of them have padding taps or none has. */
struct span {
	const uint8_t *first_tap; /* of the first pixel; NULL with padding */
	uint16_t y;
	uint16_t x;
	uint16_t count;
};

/* Pixels @first to @first + @count - 1 of the output, in row-major order. */
struct batch {
	const struct npu_task *task;
	uint8_t *sram;
	/* Output columns from @inner_x to @inner_end - 1 reach neither side of the input. */
	uint32_t inner_x;
	uint32_t inner_end;
	size_t first;
	size_t count;
	size_t nr_spans;
	struct span spans[BATCH_PIXELS];
	uint32_t out[BATCH_PIXELS];
	uint32_t addend[BATCH_PIXELS];
	struct vec_arith add;
};

/* Channels @first to @first + @count - 1, at most a vector of them. */
struct channels {
	size_t first;
	size_t count;
	vec bias;
	struct vec_requant quant;
	bool shrinks; /* vec_shrink() will do */
};

SIMD_INLINE void batch_init(struct batch *b, const struct npu_task *task, uint8_t *sram)
{
	const struct npu_window *w = &task->window;
	int64_t room = w->in_w + w->pad_left - (w->kernel_w - INT64_C(1)) * w->dilation_w;

	b->task = task;
	b->sram = sram;
	b->inner_x = (w->pad_left + w->stride_w - 1) / w->stride_w;
	b->inner_end = room > 0 ? (room + w->stride_w - 1) / w->stride_w : 0;
	b->first = 0;
	b->count = 0;
	if (task->flags & NPU_TASK_ADD)
		vec_arith_init(&b->add, &w->add);
}

/* The longest span from (@y, @x) on of at most @limit pixels. */
SIMD_INLINE struct span span_at(const struct batch *b, uint32_t y, uint32_t x, uint32_t limit)
{
	const struct npu_window *w = &b->task->window;
	struct span span = { .y = y, .x = x };
	uint32_t end = npu_min(w->out_w, x + limit);

	if (x < b->inner_x) {
		end = npu_min(end, b->inner_x);
	} else if (x < b->inner_end) {
		end = npu_min(end, b->inner_end);
		if (npu_tap(b->sram, w, y, x, w->kernel_h - 1, 0))
			span.first_tap = npu_tap(b->sram, w, y, x, 0, 0);
	}
	span.count = end - x;
	return span;
}

SIMD_INLINE void span_addresses(uint32_t *to, struct npu_image image, struct span span)
{
	uint32_t address = image.addr + span.y * image.row_stride + span.x * image.pixel_stride;

	for (size_t i = 0; i < span.count; i++, address += image.pixel_stride)
		to[i] = address;
}

/* Move on to the next pixels, at most @limit of them. False when there are none. */
SIMD_FN bool batch_next(struct batch *b, uint32_t limit)
{
	const struct npu_window *w = &b->task->window;
	uint32_t y, x;

	b->first += b->count;
	b->count = npu_min((size_t)w->out_h * w->out_w - b->first, limit);
	b->nr_spans = 0;
	y = b->first / w->out_w;
	x = b->first % w->out_w;
	for (size_t done = 0; done < b->count;) {
		struct span span = span_at(b, y, x, b->count - done);

		b->spans[b->nr_spans++] = span;
		span_addresses(b->out + done, w->out, span);
		if (b->task->flags & NPU_TASK_ADD)
			span_addresses(b->addend + done, w->addend, span);
		done += span.count;
		x += span.count;
		if (x == w->out_w) {
			x = 0;
			y++;
		}
	}
	return b->count;
}

SIMD_INLINE bool all_negative(const uint8_t *lanes)
{
	const int all = (1 << LANES) - 1;

	return (_mm_movemask_epi8(_mm_loadu_si128((const __m128i *)lanes)) & all) == all;
}

SIMD_INLINE void channels_init(struct channels *ch, const struct batch *b, size_t first)
{
	const struct npu_window *w = &b->task->window;
	const size_t n = w->out_c;

	ch->first = first;
	ch->count = npu_min(n - first, LANES);
	ch->bias = vec_splat(0);
	ch->quant = vec_requant_init(&w->quant);
	ch->shrinks = false;
	if (!(b->task->flags & NPU_TASK_ACC_OUT)) {
		const uint8_t *table = b->sram + w->channels;

		ch->bias = vec_load(table + 4 * first);
		ch->quant.scale = vec_scale_init(vec_load(table + 4 * (n + first)),
						 vec_load_bytes(table + 8 * n + first));
		ch->shrinks = all_negative(table + 8 * n + first);
	}
}

SIMD_FN void output_carry(const struct batch *b, const struct channels *ch, vec *acc, size_t first,
			  size_t count)
{
	const struct npu_window *w = &b->task->window;

	for (size_t i = 0; i < count; i++) {
		uint8_t *carried = npu_accumulator(b->sram, w, 0, b->first + first + i, ch->first);

		if (b->task->flags & NPU_TASK_ACC_IN)
			acc[i] = vec_add(acc[i], vec_load(carried));
		if (b->task->flags & NPU_TASK_ACC_OUT)
			vec_store(carried, acc[i], ch->count);
	}
}

SIMD_INLINE void output_bytes(const struct batch *b, const struct channels *ch, const vec *acc,
			      size_t first, size_t count, size_t lanes, bool shrinks, bool add)
{
	const struct vec_requant q = ch->quant;
	const struct vec_shrink shrink = vec_shrink_init(&q.scale);
	uint8_t *base = b->sram + ch->first;

	for (size_t i = 0; i < count; i++) {
		vec result = shrinks ? vec_shrink(acc[i], &shrink, false) :
				       vec_scale(acc[i], &q.scale);

		result = vec_clamp(vec_add(result, q.zero), q.min, q.max);
		if (add)
			result = vec_binary(NPU_OPCODE_ADD, result,
					    vec_load_bytes(base + b->addend[first + i]), &b->add);
		vec_store_bytes(base + b->out[first + i], result, lanes);
	}
}

/* Finish @count pixels of the batch from @first on. @acc already includes the bias. */
SIMD_FN void output(const struct batch *b, const struct channels *ch, vec *acc, size_t first,
		    size_t count)
{
	unsigned int flags = b->task->flags;

	if (flags & NPU_TASK_CARRY)
		output_carry(b, ch, acc, first, count);
	if (flags & NPU_TASK_ACC_OUT)
		return;

	if (flags & NPU_TASK_ADD)
		output_bytes(b, ch, acc, first, count, ch->count, false, true);
	else if (ch->count == LANES && ch->shrinks)
		output_bytes(b, ch, acc, first, count, LANES, true, false);
	else
		output_bytes(b, ch, acc, first, count, ch->count, false, false);
}

SIMD_INLINE void output_shrunk(const struct batch *b, const struct channels *ch, const vec *low,
			       const vec *high, size_t first, size_t count, bool rectified)
{
	const struct vec_shrink s[] = { vec_shrink_init(&ch[0].quant.scale),
					vec_shrink_init(&ch[1].quant.scale) };
	const struct npu_requant q = b->task->window.quant;
	uint8_t *base = b->sram + ch->first;

	for (size_t i = 0; i < count; i++)
		vec_store_clamped(base + b->out[first + i], vec_shrink(low[i], &s[0], rectified),
				  vec_shrink(high[i], &s[1], rectified), q);
}

/* output() for two vectors of channels, one after the other. */
SIMD_FN void output_two(const struct batch *b, const struct channels *ch, vec *low, vec *high,
			size_t first, size_t count)
{
	const struct npu_requant *q = &b->task->window.quant;

	if (b->task->flags & (NPU_TASK_CARRY | NPU_TASK_ADD) || ch[1].count < LANES ||
	    !ch[0].shrinks || !ch[1].shrinks) {
		output(b, &ch[0], low, first, count);
		output(b, &ch[1], high, first, count);
	} else if (q->min >= q->zero) {
		output_shrunk(b, ch, low, high, first, count, true);
	} else {
		output_shrunk(b, ch, low, high, first, count, false);
	}
}

#endif /* NPU_CORE_SIMD_OUTPUT_H */
