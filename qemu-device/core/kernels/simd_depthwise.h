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
	vec acc[NPU_SIMD_DEPTHWISE_PIXELS];
};

SIMD_INLINE void point_at_padded_taps(const struct depthwise *d, const uint8_t **taps,
				      struct span span)
{
	const struct npu_window w = d->batch.task->window;
	uint8_t *sram = d->batch.sram;

	for (uint32_t x = span.x; x < span.x + span.count; x++) {
		for (uint32_t i = 0; i < w.kernel_h; i++) {
			for (uint32_t j = 0; j < w.kernel_w; j++) {
				const uint8_t *pixel = npu_tap(sram, &w, span.y, x, i, j);

				*taps++ = pixel ? pixel : d->padding;
			}
		}
	}
}

SIMD_INLINE void point_at_taps(const struct depthwise *d, size_t nr_taps)
{
	const struct npu_window *w = &d->batch.task->window;
	const size_t pixel_step = (size_t)w->stride_w * w->in.pixel_stride;
	const size_t *offset = d->tap_offset;
	const uint8_t **taps = d->taps;

	for (size_t i = 0; i < d->batch.nr_spans; i++) {
		const struct span span = d->batch.spans[i];

		if (span.first_tap) {
			for (size_t p = 0; p < span.count; p++)
				for (size_t t = 0; t < nr_taps; t++)
					taps[p * nr_taps + t] = span.first_tap + p * pixel_step +
								offset[t];
		} else {
			point_at_padded_taps(d, taps, span);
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
		d->acc[p] = acc;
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
	output(&d->batch, &ch, d->acc, 0, d->batch.count);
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
		if (d.nr_taps == COMMON_TAPS)
			point_at_taps(&d, COMMON_TAPS);
		else
			point_at_taps(&d, d.nr_taps);
		for (size_t n = 0; n < w->out_c; n += LANES)
			depthwise_channels(&d, n);
	}
	return true;
}

#endif /* NPU_CORE_SIMD_DEPTHWISE_H */
