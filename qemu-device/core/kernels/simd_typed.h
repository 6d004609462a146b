/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Typed CONV and DEPTHWISE.
 *
 * CONV widens each pixel's patch and each channel's weights to rows of int16, and takes their dot
 * products. That suits weights with their depth innermost, as models have them. Sums move to 64
 * bits before they could overflow. Weights of two bytes take a pass for each.
 */
#ifndef NPU_CORE_SIMD_TYPED_H
#define NPU_CORE_SIMD_TYPED_H

#include "simd_arith.h"

#define ROW_LANES      (2 * (size_t)LANES)
#define DOT_PIXELS     2
#define DOT_CHANNELS   4
#define BLOCK_PIXELS   32
#define BLOCK_CHANNELS 64

/* No sum of this many products of DEPTHWISE overflows 32 bits. */
#define NARROW_TAPS 127

typedef uint64_t lane_longs __attribute__((vector_size(8 * LANES)));
typedef int64_t lane_signed_longs __attribute__((vector_size(8 * LANES)));

struct dots {
	const struct npu_window *w;
	uint8_t *sram;
	size_t length;	/* of a row, in whole vectors */
	size_t stretch; /* elements whose products cannot overflow */
	int16_t *patches;
	int16_t *weights;
	int64_t sums[BLOCK_PIXELS][BLOCK_CHANNELS];
};

/* This writes whole vectors; what goes too far is overwritten by what comes next. */
SIMD_INLINE void widen_bytes(int16_t *to, const uint8_t *from, size_t count, int16_t zero)
{
	for (size_t i = 0; i < count; i += ROW_LANES) {
		vec16 words = vec_widen_words(from + i) - zero;

		memcpy(to + i, &words, sizeof(words));
	}
}

SIMD_FN void typed_patch(const struct dots *d, int16_t *to, uint32_t y, uint32_t x)
{
	const struct npu_window *w = d->w;
	const int16_t *end = to + d->length;

	for (uint32_t i = 0; i < w->kernel_h; i++) {
		for (uint32_t j = 0; j < w->kernel_w; j++, to += w->in_c) {
			const uint8_t *pixel = npu_tap(d->sram, w, y, x, i, j);

			if (!pixel)
				memset(to, 0, w->in_c * sizeof(*to));
			else if (w->typed.in_bytes == 1)
				widen_bytes(to, pixel, w->in_c, w->typed.in_zero);
			else
				memcpy(to, pixel, w->in_c * sizeof(*to));
		}
	}
	memset(to, 0, (end - to) * sizeof(*to));
}

/* Byte @plane of the weights of channel @c. The top byte has the sign, and the lowest the zero. */
SIMD_FN void typed_weights(const struct dots *d, int16_t *to, ptrdiff_t c, uint32_t plane)
{
	const struct npu_window *w = d->w;
	const __s32 *stride = w->typed.weight_stride;
	const int16_t zero = (int16_t)(plane ? 0 : w->weight_zero);
	const int bias = plane + 1 == w->typed.weight_bytes ? 0x80 : 0;
	const ptrdiff_t depth = w->in_c, step = stride[2];

	for (ptrdiff_t i = 0; i < w->kernel_h; i++) {
		for (ptrdiff_t j = 0; j < w->kernel_w; j++, to += depth) {
			const uint8_t *from = d->sram + (w->weights + plane + i * stride[0] +
							 j * stride[1] + c * stride[3]);

			if (step == 1 && bias) {
				widen_bytes(to, from, depth, zero);
				continue;
			}
			for (ptrdiff_t k = 0; k < depth; k++)
				to[k] = (int16_t)((from[k * step] ^ bias) - bias - zero);
		}
	}
}

SIMD_INLINE __m128i fold_lanes(vec v)
{
	__m128i parts[LANES / 4];

	memcpy(parts, &v, sizeof(v));
	SIMD_UNROLL
	for (size_t i = 1; i < LANES / 4; i++)
		parts[0] = _mm_add_epi32(parts[0], parts[i]);
	return parts[0];
}

/* Add the products of @pixels patches from @p on with the weights, shifted, to sums from @c on. */
SIMD_INLINE void typed_tile(struct dots *d, size_t p, size_t pixels, size_t c, uint32_t plane)
{
	const uint8_t *patches = (uint8_t *)(d->patches + p * d->length),
		      *rows = (uint8_t *)d->weights;
	const size_t row_bytes = 2 * d->length;

	for (size_t k = 0; k < row_bytes;) {
		const size_t end = npu_min(k + 2 * d->stretch, row_bytes);
		vec acc[DOT_PIXELS][DOT_CHANNELS] = { { { 0 } } };

		for (; k < end; k += sizeof(vec)) {
			SIMD_UNROLL
			for (size_t i = 0; i < pixels * DOT_CHANNELS; i++)
				acc[i / DOT_CHANNELS][i % DOT_CHANNELS] = vec_dot_pairs(
					acc[i / DOT_CHANNELS][i % DOT_CHANNELS],
					vec_load(patches + i / DOT_CHANNELS * row_bytes + k),
					vec_load(rows + i % DOT_CHANNELS * row_bytes + k));
		}
		SIMD_UNROLL
		for (size_t i = 0; i < pixels; i++) {
			__m256i *sums = (__m256i *)&d->sums[p + i][c];
			__m128i four = _mm_hadd_epi32(
				_mm_hadd_epi32(fold_lanes(acc[i][0]), fold_lanes(acc[i][1])),
				_mm_hadd_epi32(fold_lanes(acc[i][2]), fold_lanes(acc[i][3])));
			__m256i wide = _mm256_slli_epi64(_mm256_cvtepi32_epi64(four),
							 (int)(8 * plane));

			_mm256_storeu_si256(sums, _mm256_add_epi64(_mm256_loadu_si256(sums), wide));
		}
	}
}

/* The sums of @count channels from @first on, for the @pixels that have patches. */
SIMD_FN void typed_block(struct dots *d, size_t pixels, size_t first, size_t count)
{
	memset(d->sums, 0, pixels * sizeof(d->sums[0]));
	for (size_t c = 0; c < count; c += DOT_CHANNELS) {
		for (uint32_t plane = 0; plane < d->w->typed.weight_bytes; plane++) {
			size_t p = 0;

			for (size_t i = 0; i < DOT_CHANNELS && c + i < count; i++)
				typed_weights(d, d->weights + i * d->length,
					      (ptrdiff_t)(first + c + i), plane);
			for (; p + DOT_PIXELS <= pixels; p += DOT_PIXELS)
				typed_tile(d, p, DOT_PIXELS, c, plane);
			if (p < pixels)
				typed_tile(d, p, 1, c, plane);
		}
	}
}

/* The parameters of a vector of channels, for either rounding. */
struct typed_channels {
	struct vec_scale scale;
	lane_longs bias;
	lane_longs multiplier;
	lane_longs right;
};

SIMD_INLINE void typed_channels_init(struct typed_channels *ch, const struct dots *d, size_t first,
				     size_t count)
{
	const struct npu_window *w = d->w;
	vec multiplier = vec_splat(w->quant.multiplier), shift = vec_splat(w->quant.shift);

	ch->bias = (lane_longs){ 0 };
	for (size_t i = 0; w->channels != NPU_NO_CHANNELS && i < count; i++) {
		struct npu_channel channel;

		memcpy(&channel, d->sram + w->channels + (first + i) * sizeof(channel),
		       sizeof(channel));
		ch->bias[i] = channel.bias;
		multiplier[i] = channel.multiplier;
		shift[i] = (int32_t)channel.shift;
	}
	ch->scale = vec_scale_signed_init(multiplier, shift);

	/* As in npu_scale_wide(). */
	multiplier = vec_min(((multiplier >> 15) + 1) >> 1, vec_splat(INT16_MAX));
	shift = 15 - vec_clamp(shift, vec_splat(-NPU_MAX_SHIFT), vec_splat(14));
	ch->multiplier = __builtin_convertvector(multiplier, lane_longs);
	ch->right = __builtin_convertvector(shift, lane_longs);
}

SIMD_INLINE vec typed_scale(const struct typed_channels *ch, const int64_t *sums, bool wide)
{
	lane_longs sum;

	memcpy(&sum, sums, sizeof(sum));
	sum += ch->bias;
	if (!wide)
		return vec_scale(__builtin_convertvector(sum, vec), &ch->scale);
	sum = sum * ch->multiplier + (((lane_longs){ 0 } + 1) << (ch->right - 1));
	return __builtin_convertvector((lane_signed_longs)sum >> (lane_signed_longs)ch->right, vec);
}

/* npu_typed_finish() for a vector of channels from @first on, whose sums begin at @c. */
SIMD_INLINE void typed_finish_vector(const struct dots *d, size_t at, size_t pixels, size_t first,
				     size_t c)
{
	const struct npu_window w = *d->w;
	const size_t count = npu_min(w.out_c - first, LANES);
	size_t y = at / w.out_w, x = at % w.out_w;
	struct typed_channels ch;

	typed_channels_init(&ch, d, first, count);
	for (size_t p = 0; p < pixels; p++) {
		vec result = typed_scale(&ch, &d->sums[p][c], w.typed.rounding == NPU_ROUND_64);

		vec_store_sized(npu_pixel(d->sram, &w.out, y, x) + first * w.typed.out_bytes,
				vec_offset(result, w.typed.out_zero, w.typed.min, w.typed.max),
				w.typed.out_bytes, count);
		if (++x == w.out_w) {
			x = 0;
			y++;
		}
	}
}

/* Finish @count channels from @first on, of the @pixels from @at on. */
SIMD_FN void typed_finish(const struct npu_task *task, const struct dots *d, size_t at,
			  size_t pixels, size_t first, size_t count)
{
	const struct npu_window *w = d->w;
	const struct npu_typed *t = &w->typed;

	if (t->rounding != NPU_ROUND_NONE && !(task->flags & NPU_TASK_CARRY) &&
	    t->min == (int16_t)t->min && t->max == (int16_t)t->max)
		for (size_t c = 0; c < count; c += LANES)
			typed_finish_vector(d, at, pixels, first + c, c);
	else
		for (size_t p = 0; p < pixels; p++)
			npu_typed_finish(task, d->sram, (at + p) / w->out_w, (at + p) % w->out_w,
					 first, count, d->sums[p]);
}

/* The sums of @count channels from @first on, for output pixel (@y, @x). */
SIMD_FN void typed_depthwise_pixel(const struct dots *d, int64_t *sums, uint32_t y, uint32_t x,
				   size_t first, size_t count)
{
	const struct npu_window w = *d->w;
	const uint8_t *pixels[NARROW_TAPS], *weights[NARROW_TAPS];
	size_t taps = 0;

	for (ptrdiff_t i = 0; i < w.kernel_h; i++) {
		for (ptrdiff_t j = 0; j < w.kernel_w; j++) {
			pixels[taps] = npu_tap(d->sram, &w, y, x, i, j);
			weights[taps] = d->sram + (w.weights + i * w.typed.weight_stride[0] +
						   j * w.typed.weight_stride[1]);
			taps += !!pixels[taps];
		}
	}
	for (size_t c = first; c < first + count; c += LANES) {
		lane_signed_longs wide;
		vec acc = { 0 };

		for (size_t i = 0; i < taps; i++)
			acc += (vec_load_sized(pixels[i] + c * w.typed.in_bytes, w.typed.in_bytes) -
				w.typed.in_zero) *
			       (vec_load_bytes(weights[i] + c) - w.weight_zero);
		wide = __builtin_convertvector(acc, lane_signed_longs);
		memcpy(sums + (c - first), &wide, sizeof(wide));
	}
}

/* The whole task, in blocks of at most @limit pixels. */
SIMD_INLINE void typed_blocks(const struct npu_task *task, struct dots *d, size_t limit,
			      bool depthwise)
{
	const struct npu_window *w = d->w;
	const size_t total = (size_t)w->out_h * w->out_w;

	for (size_t at = 0; at < total; at += limit) {
		size_t pixels = npu_min(total - at, limit);

		for (size_t p = 0; !depthwise && p < pixels; p++)
			typed_patch(d, d->patches + p * d->length, (at + p) / w->out_w,
				    (at + p) % w->out_w);
		for (size_t first = 0; first < w->out_c; first += BLOCK_CHANNELS) {
			size_t count = npu_min(w->out_c - first, BLOCK_CHANNELS);

			if (depthwise)
				for (size_t p = 0; p < pixels; p++)
					typed_depthwise_pixel(d, d->sums[p], (at + p) / w->out_w,
							      (at + p) % w->out_w, first, count);
			else
				typed_block(d, pixels, first, count);
			typed_finish(task, d, at, pixels, first, count);
		}
	}
}

SIMD_FN bool simd_typed_conv(const struct npu_task *task, uint8_t *sram,
			     struct npu_workspace *workspace)
{
	const struct npu_window *w = &task->window;
	const size_t depth = (size_t)w->kernel_h * w->kernel_w * w->in_c;
	size_t most_input = w->typed.in_bytes == 1 ? 128 + abs(w->typed.in_zero) : 32768;
	size_t most_weight = 128 * w->typed.weight_bytes + abs(w->weight_zero);
	struct dots d;

	if (depth > NPU_SIMD_MAX_DEPTH || most_input > 32767 + (w->typed.in_bytes > 1) ||
	    (w->typed.in_bytes > 1 && w->typed.in_zero))
		return false;
	d.w = w;
	d.sram = sram;
	d.length = (depth + ROW_LANES - 1) / ROW_LANES * ROW_LANES;
	d.stretch = INT32_MAX / (most_input * most_weight) / ROW_LANES * ROW_LANES;
	d.patches = (int16_t *)workspace->conv.patches;
	d.weights = (int16_t *)workspace->conv.panel;
	typed_blocks(task, &d, npu_min(NPU_SIMD_PATCH_BYTES / (2 * d.length), BLOCK_PIXELS), false);
	return true;
}

SIMD_FN bool simd_typed_depthwise(const struct npu_task *task, uint8_t *sram)
{
	const struct npu_window *w = &task->window;
	struct dots d;

	if (w->in_c != w->out_c || w->typed.weight_bytes != 1 || w->typed.weight_stride[3] != 1 ||
	    (size_t)w->kernel_h * w->kernel_w > NARROW_TAPS)
		return false;
	d.w = w;
	d.sram = sram;
	typed_blocks(task, &d, BLOCK_PIXELS, true);
	return true;
}

#endif /* NPU_CORE_SIMD_TYPED_H */
