/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * DEPTHWISE, with a channel in each lane.
 *
 * Each pixel of a batch gets a pointer to each of its taps. Padding taps point
 * to a pixel of zero points, and accumulators start from minus what a window of
 * those gives, so the inner loop knows of neither padding nor zero points.
 */
#ifndef NPU_CORE_SIMD_DEPTHWISE_H
#define NPU_CORE_SIMD_DEPTHWISE_H

#include "simd_output.h"

#define COMMON_TAPS 9 /* 3 x 3 has a loop of its own, with the weights in registers */

struct depthwise {
	struct batch batch;
	size_t nr_taps;
	size_t multiplier;
	const uint8_t **taps;
	const size_t *tap_offset; /* from the first tap, where none is padding */
	const uint8_t *padding;
	vec *weights;
	vec start;
	vec acc[2][NPU_SIMD_DEPTHWISE_PIXELS];
};

SIMD_INLINE void point_at_padded_taps(const struct depthwise *d, const uint8_t **taps,
				      struct span span, size_t height, size_t width)
{
	const struct npu_window w = d->batch.task->window;
	const uint8_t *padding = d->padding;
	uint8_t *sram = d->batch.sram;

	for (uint32_t x = span.x; x < span.x + span.count; x++) {
		for (size_t i = 0; i < height; i++) {
			for (size_t j = 0; j < width; j++) {
				const uint8_t *pixel = npu_tap(sram, &w, span.y, x, i, j);

				*taps++ = pixel ? pixel : padding;
			}
		}
	}
}

SIMD_INLINE void point_at_taps(const struct depthwise *d, size_t height, size_t width)
{
	const struct npu_window *w = &d->batch.task->window;
	const size_t pixel_step = (size_t)w->stride_w * w->in.pixel_stride;
	const size_t *restrict offset = d->tap_offset, nr_taps = height * width;
	const uint8_t **taps = d->taps;

	for (size_t i = 0; i < d->batch.nr_spans; i++) {
		const struct span span = d->batch.spans[i];

		if (span.first_tap) {
			for (size_t p = 0; p < span.count; p++)
				for (size_t t = 0; t < nr_taps; t++)
					taps[p * nr_taps + t] = span.first_tap + p * pixel_step +
								offset[t];
		} else {
			point_at_padded_taps(d, taps, span, height, width);
		}
		taps += span.count * nr_taps;
	}
}

/* The high half of each lane is zero, so vec_dot_pairs() ignores an input's sign extension. */
SIMD_INLINE void widen_weights(struct depthwise *d, const struct channels *ch)
{
	const struct npu_window *w = &d->batch.task->window;
	const uint8_t *weights = d->batch.sram + w->weights + ch->first;
	vec sum = vec_splat(0);

	for (size_t t = 0; t < d->nr_taps; t++) {
		vec weight = vec_load_bytes(weights + t * w->out_c) - w->weight_zero;

		d->weights[t] = weight & UINT16_MAX;
		sum += weight;
	}
	d->start = vec_sub(ch->bias, sum * w->in_zero);
}

/* With @spread, the lanes take the input channels that @sources names, counting from @channel. */
SIMD_INLINE void accumulate_taps(struct depthwise *d, const vec *weights, size_t nr_taps,
				 size_t channel, bool spread, __m128i sources)
{
	const uint8_t *const *taps = d->taps;
	const size_t count = d->batch.count;
	const vec start = d->start;

	for (size_t p = 0; p < count; p++, taps += nr_taps) {
		vec acc = start;

		SIMD_UNROLL
		for (size_t t = 0; t < nr_taps; t++) {
			const uint8_t *from = taps[t] + channel;
			vec x = spread ? vec_widen(_mm_shuffle_epi8(
						 _mm_loadu_si128((const __m128i *)from), sources)) :
					 vec_load_bytes(from);

			acc = vec_dot_pairs(acc, x, weights[t]);
		}
		d->acc[0][p] = acc;
	}
}

SIMD_INLINE void accumulate_window(struct depthwise *d, size_t channel, bool spread,
				   __m128i sources)
{
	vec weights[COMMON_TAPS];

	if (d->nr_taps != COMMON_TAPS) {
		accumulate_taps(d, d->weights, d->nr_taps, channel, spread, sources);
		return;
	}
	SIMD_UNROLL
	for (size_t t = 0; t < COMMON_TAPS; t++)
		weights[t] = d->weights[t];
	accumulate_taps(d, weights, COMMON_TAPS, channel, spread, sources);
}

/* Compute a vector of channels from @first on, for the whole batch. */
SIMD_FN void depthwise_channels(struct depthwise *d, size_t first)
{
	uint8_t sources[sizeof(__m128i)] = { 0 };
	struct channels ch;

	channels_init(&ch, &d->batch, first);
	widen_weights(d, &ch);
	if (d->multiplier == 1) {
		accumulate_window(d, first, false, _mm_setzero_si128());
	} else {
		for (size_t i = 0; i < ch.count; i++)
			sources[i] = (first % d->multiplier + i) / d->multiplier;
		accumulate_window(d, first / d->multiplier, true,
				  _mm_loadu_si128((const __m128i *)sources));
	}
	output(&d->batch, &ch, d->acc[0], 0, d->batch.count);
}

/* The products of a 3 x 3 window, for two vectors of channels and two taps at a time. */
SIMD_INLINE void window_sums(vec *sums, const uint8_t *const *taps, size_t channel,
			     vec (*weights)[2])
{
	SIMD_UNROLL
	for (size_t t = 0; t < COMMON_TAPS; t += 2) {
		vec16 first = vec_widen_words(taps[t] + channel);
		vec x[2];

		vec_pair(x, first,
			 t + 1 < COMMON_TAPS ? vec_widen_words(taps[t + 1] + channel) : first);
		sums[0] = vec_dot_pairs(sums[0], x[0], weights[t / 2][0]);
		sums[1] = vec_dot_pairs(sums[1], x[1], weights[t / 2][1]);
	}
	vec_unpair(sums);
}

/* depthwise_channels() for two vectors of channels, with 3 x 3 taps and no multiplier. */
SIMD_FN void depthwise_common(struct depthwise *d, size_t first)
{
	const struct npu_window *w = &d->batch.task->window;
	const uint8_t *from = d->batch.sram + w->weights + first, *const *taps = d->taps;
	const size_t count = d->batch.count, stride = w->out_c;
	vec weights[(COMMON_TAPS + 1) / 2][2], start[2] = { { 0 } };
	const vec zeros = (vec)((vec16){ 0 } + w->in_zero);
	struct channels ch[2];

	SIMD_UNROLL
	for (size_t t = 0; t < COMMON_TAPS; t += 2) {
		vec16 second = { 0 };

		if (t + 1 < COMMON_TAPS)
			second = vec_widen_words(from + (t + 1) * stride) - w->weight_zero;
		vec_pair(weights[t / 2], vec_widen_words(from + t * stride) - w->weight_zero,
			 second);
		start[0] = vec_dot_pairs(start[0], zeros, weights[t / 2][0]);
		start[1] = vec_dot_pairs(start[1], zeros, weights[t / 2][1]);
	}
	vec_unpair(start);
	for (size_t v = 0; v < 2; v++) {
		channels_init(&ch[v], &d->batch, first + v * LANES);
		start[v] = vec_sub(ch[v].bias, start[v]);
	}

	for (size_t p = 0; p < count; p++, taps += COMMON_TAPS) {
		vec sums[2] = { { 0 } };

		window_sums(sums, taps, first, weights);
		d->acc[0][p] = vec_add(sums[0], start[0]);
		d->acc[1][p] = vec_add(sums[1], start[1]);
	}
	output_two(&d->batch, ch, d->acc[0], d->acc[1], 0, count);
}

SIMD_FN bool simd_depthwise(const struct npu_task *task, uint8_t *sram,
			    struct npu_workspace *workspace)
{
	const struct npu_window *w = &task->window;
	size_t *offset = workspace->depthwise.tap_offset;
	struct depthwise d;

	d.nr_taps = (size_t)w->kernel_h * w->kernel_w;
	if (d.nr_taps > NPU_SIMD_MAX_TAPS)
		return false;

	d.multiplier = w->out_c / w->in_c;
	d.taps = workspace->depthwise.taps;
	d.weights = (vec *)workspace->depthwise.weights;
	d.padding = memset(workspace->depthwise.padding, w->in_zero, w->in_c);
	d.tap_offset = offset;
	for (size_t i = 0; i < w->kernel_h; i++)
		for (size_t j = 0; j < w->kernel_w; j++)
			*offset++ = i * w->dilation_h * w->in.row_stride +
				    j * w->dilation_w * w->in.pixel_stride;

	batch_init(&d.batch, task, sram);
	while (batch_next(&d.batch, NPU_SIMD_DEPTHWISE_PIXELS)) {
		size_t n = 0;

		if (w->kernel_h == 3 && w->kernel_w == 3)
			point_at_taps(&d, 3, 3);
		else
			point_at_taps(&d, w->kernel_h, w->kernel_w);
		for (; d.multiplier == 1 && d.nr_taps == COMMON_TAPS && n + LANES < w->out_c;
		     n += 2 * (size_t)LANES)
			depthwise_common(&d, n);
		for (; n < w->out_c; n += LANES)
			depthwise_channels(&d, n);
	}
	return true;
}

#endif /* NPU_CORE_SIMD_DEPTHWISE_H */
