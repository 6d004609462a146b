/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * CONV of one pixel with one tap, which is a fully connected layer.
 *
 * Each weight is used once, so laying them out would cost more than using them.
 * They are read where they lie, two rows at a time. The rows of inputs that are
 * at the zero point, as about half are after a ReLU, are not read at all.
 */
#ifndef NPU_CORE_SIMD_DENSE_H
#define NPU_CORE_SIMD_DENSE_H

#include "simd_output.h"

#define DENSE_PAIRS 4 /* of vectors of channels, whose sums fit the registers */
#define PAIR_LANES  (2 * (size_t)LANES)

struct dense {
	struct batch batch;
	size_t count;	       /* of inputs that matter, made even */
	const uint32_t *rows;  /* the address of the weights of each */
	const int16_t *values; /* each, less the zero point */
	int32_t offset;	       /* what the weights' zero point adds to every sum */
};

/* Compute @pairs of vectors of channels from @first on. The last may be partial. */
SIMD_INLINE void dense_block(const struct dense *d, size_t first, size_t pairs)
{
	const uint8_t *base = d->batch.sram + first;
	vec acc[DENSE_PAIRS][2] = { { { 0 } } };

	for (size_t k = 0; k < d->count; k += 2) {
		const uint8_t *a = base + d->rows[k], *b = base + d->rows[k + 1];
		int32_t lane;

		memcpy(&lane, &d->values[k], sizeof(lane));
		SIMD_UNROLL
		for (size_t i = 0; i < pairs; i++) {
			vec weights[2];

			vec_pair(weights, vec_widen_words(a + i * PAIR_LANES),
				 vec_widen_words(b + i * PAIR_LANES));
			acc[i][0] = vec_dot_pairs(acc[i][0], vec_splat(lane), weights[0]);
			acc[i][1] = vec_dot_pairs(acc[i][1], vec_splat(lane), weights[1]);
		}
	}

	SIMD_UNROLL
	for (size_t i = 0; i < pairs; i++) {
		vec sums[] = { acc[i][0], acc[i][1] };

		vec_unpair(sums);
		for (size_t v = 0; v < 2 && first < d->batch.task->window.out_c; v++) {
			struct channels ch;

			channels_init(&ch, &d->batch, first);
			sums[v] = vec_add(sums[v], vec_sub(ch.bias, vec_splat(d->offset)));
			output(&d->batch, &ch, &sums[v], 0, 1);
			first += LANES;
		}
	}
}

SIMD_FN bool simd_dense(const struct npu_task *task, uint8_t *sram, struct npu_workspace *workspace)
{
	const struct npu_window w = task->window;
	const uint8_t *in = npu_tap(sram, &w, 0, 0, 0, 0);
	int16_t *values = workspace->dense.values;
	uint32_t *rows = workspace->dense.rows;
	size_t count = 0, first = 0;
	struct dense d;

	if (w.out_h > 1 || w.out_w > 1 || w.kernel_h > 1 || w.kernel_w > 1 || !in ||
	    w.in_c > NPU_SIMD_MAX_DEPTH)
		return false;

	for (uint32_t k = 0; k < w.in_c; k++) {
		int16_t value = (int16_t)((int8_t)in[k] - w.in_zero);

		values[count] = value;
		rows[count] = w.weights + k * w.out_c;
		count += !!value;
	}
	values[count] = 0;
	rows[count] = w.weights;

	d.count = count + count % 2;
	d.rows = rows;
	d.values = values;
	d.offset = 0;
	for (size_t k = 0; w.weight_zero && k < count; k++)
		d.offset += values[k] * w.weight_zero;
	batch_init(&d.batch, task, sram);
	if (!batch_next(&d.batch, 1))
		return false;

	for (; first + DENSE_PAIRS * PAIR_LANES <= w.out_c; first += DENSE_PAIRS * PAIR_LANES)
		dense_block(&d, first, DENSE_PAIRS);
	for (; first + 2 * PAIR_LANES <= w.out_c; first += 2 * PAIR_LANES)
		dense_block(&d, first, 2);
	for (; first < w.out_c; first += PAIR_LANES)
		dense_block(&d, first, 1);
	return true;
}

#endif /* NPU_CORE_SIMD_DENSE_H */
