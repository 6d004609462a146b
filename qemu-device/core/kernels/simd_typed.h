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

#define ROW_LANES      (2 * (size_t)LANES)
#define DOT_PIXELS     2
#define DOT_CHANNELS   4
#define BLOCK_PIXELS   32
#define BLOCK_CHANNELS 64

/* No sum of this many products of DEPTHWISE overflows 32 bits. */
#define NARROW_TAPS 127

typedef int8_t row_bytes __attribute__((vector_size(2 * LANES)));
typedef int16_t row_words __attribute__((vector_size(4 * LANES)));
typedef int16_t lane_words __attribute__((vector_size(2 * LANES)));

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
		row_bytes bytes;
		row_words words;

		memcpy(&bytes, from + i, sizeof(bytes));
		words = __builtin_convertvector(bytes, row_words) - zero;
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

SIMD_FN bool simd_typed_conv(const struct npu_task *task, uint8_t *sram,
			     struct npu_workspace *workspace)
{
	const struct npu_window *w = &task->window;
	const size_t depth = (size_t)w->kernel_h * w->kernel_w * w->in_c;
	const size_t total = (size_t)w->out_h * w->out_w;
	size_t most_input = w->typed.in_bytes == 1 ? 128 + abs(w->typed.in_zero) : 32768;
	size_t most_weight = 128 * w->typed.weight_bytes + abs(w->weight_zero), limit;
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
	limit = npu_min(NPU_SIMD_PATCH_BYTES / (2 * d.length), BLOCK_PIXELS);

	for (size_t at = 0; at < total; at += limit) {
		size_t pixels = npu_min(total - at, limit);

		for (size_t p = 0; p < pixels; p++)
			typed_patch(&d, d.patches + p * d.length, (at + p) / w->out_w,
				    (at + p) % w->out_w);
		for (size_t first = 0; first < w->out_c; first += BLOCK_CHANNELS) {
			size_t count = npu_min(w->out_c - first, BLOCK_CHANNELS);

			typed_block(&d, pixels, first, count);
			for (size_t p = 0; p < pixels; p++)
				npu_typed_finish(task, sram, (at + p) / w->out_w,
						 (at + p) % w->out_w, first, count, d.sums[p]);
		}
	}
	return true;
}

SIMD_INLINE vec typed_inputs(const uint8_t *from, uint32_t bytes)
{
	lane_words words;

	if (bytes == 1)
		return vec_load_bytes(from);
	memcpy(&words, from, sizeof(words));
	return __builtin_convertvector(words, vec);
}

SIMD_FN void typed_depthwise_pixel(const struct npu_task *task, uint8_t *sram, uint32_t y,
				   uint32_t x)
{
	const struct npu_window *w = &task->window;
	const uint8_t *pixels[NARROW_TAPS], *weights[NARROW_TAPS];
	const struct npu_typed t = w->typed;
	int64_t sums[BLOCK_CHANNELS];
	size_t taps = 0;

	for (ptrdiff_t i = 0; i < w->kernel_h; i++) {
		for (ptrdiff_t j = 0; j < w->kernel_w; j++) {
			pixels[taps] = npu_tap(sram, w, y, x, i, j);
			weights[taps] = sram + (w->weights + i * t.weight_stride[0] +
						j * t.weight_stride[1]);
			taps += !!pixels[taps];
		}
	}
	for (size_t first = 0; first < w->out_c; first += BLOCK_CHANNELS) {
		size_t count = npu_min(w->out_c - first, BLOCK_CHANNELS);

		for (size_t c = first; c < first + count; c += LANES) {
			vec acc = { 0 };

			for (size_t i = 0; i < taps; i++)
				acc += (typed_inputs(pixels[i] + c * t.in_bytes, t.in_bytes) -
					t.in_zero) *
				       (vec_load_bytes(weights[i] + c) - w->weight_zero);
			for (size_t lane = 0; lane < LANES; lane++)
				sums[c - first + lane] = acc[lane];
		}
		npu_typed_finish(task, sram, y, x, first, count, sums);
	}
}

SIMD_FN bool simd_typed_depthwise(const struct npu_task *task, uint8_t *sram)
{
	const struct npu_window *w = &task->window;

	if (w->in_c != w->out_c || w->typed.weight_bytes != 1 || w->typed.weight_stride[3] != 1 ||
	    (size_t)w->kernel_h * w->kernel_w > NARROW_TAPS)
		return false;
	for (uint32_t y = 0; y < w->out_h; y++)
		for (uint32_t x = 0; x < w->out_w; x++)
			typed_depthwise_pixel(task, sram, y, x);
	return true;
}

#endif /* NPU_CORE_SIMD_TYPED_H */
