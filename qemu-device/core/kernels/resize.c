// SPDX-License-Identifier: GPL-2.0-or-later
/* NEAREST, BILINEAR and BILINEAR_F32. */
#include <math.h>
#include <string.h>

#include "kernels.h"

#define FRACTION_BITS 10

/* A step of the table, with its rows or columns brought inside the input. */
struct step {
	size_t lo;
	size_t hi;
	union {
		int32_t fixed;
		float real;
	};
};

/* The four input pixels around one output pixel. */
struct corners {
	const int8_t *top_left;
	const int8_t *bottom_left;
	const int8_t *top_right;
	const int8_t *bottom_right;
};

static struct step read_step(const uint8_t *table, size_t index, int first, int size)
{
	const uint8_t *entry = table + index * sizeof(struct npu_resize_step);

	return (struct step){
		.lo = npu_clamp((entry[0] | entry[1] << 8) - first, 0, size - 1),
		.hi = npu_clamp((entry[2] | entry[3] << 8) - first, 0, size - 1),
		.fixed = npu_load32(entry + offsetof(struct npu_resize_step, weight)),
	};
}

static void blend_fixed(uint8_t *out, struct corners in, size_t channels, int64_t v, int64_t u)
{
	const int64_t one = 1 << FRACTION_BITS;

	for (size_t c = 0; c < channels; c++) {
		int64_t left = in.top_left[c] * (one - v) + in.bottom_left[c] * v;
		int64_t right = in.top_right[c] * (one - v) + in.bottom_right[c] * v;

		out[c] = npu_rshift(left * (one - u) + right * u, 2 * FRACTION_BITS);
	}
}

/* Going through memory keeps the compiler from fusing or widening an operation. */
static float rounded(float x)
{
	volatile float stored = x;

	return stored;
}

static float weigh(int8_t element, float v)
{
	return rounded((float)(element + 128) * v);
}

static void blend_real(uint8_t *out, struct corners in, size_t channels, float v, float u)
{
	float rest_v = rounded(1 - v), rest_u = rounded(1 - u);

	for (size_t c = 0; c < channels; c++) {
		float s = rounded(weigh(in.bottom_left[c], v) * rest_u);

		s = fmaf(weigh(in.top_left[c], rest_v), rest_u, s);
		s = fmaf(weigh(in.top_right[c], rest_v), u, s);
		s = fmaf(weigh(in.bottom_right[c], v), u, s);
		s = rounded(s + 0.5F);
		/* NaN fails this comparison too. */
		if (!(s > 0))
			s = 0;
		out[c] = (s < UINT8_MAX ? (int)s : UINT8_MAX) - 128;
	}
}

void npu_resize_portable(const struct npu_task *task, uint8_t *sram)
{
	const struct npu_resize *r = &task->resize;

	for (size_t y = 0; y < r->out_h; y++) {
		struct step row = read_step(sram + r->rows, y, r->first_row, r->in_h);

		for (size_t x = 0; x < r->out_w; x++) {
			struct step col = read_step(sram + r->cols, x, r->first_col, r->in_w);
			uint8_t *out = npu_pixel(sram, &r->out, y, x);
			struct corners in = {
				(int8_t *)npu_pixel(sram, &r->in, row.lo, col.lo),
				(int8_t *)npu_pixel(sram, &r->in, row.hi, col.lo),
				(int8_t *)npu_pixel(sram, &r->in, row.lo, col.hi),
				(int8_t *)npu_pixel(sram, &r->in, row.hi, col.hi),
			};

			if (task->opcode == NPU_OPCODE_NEAREST)
				memmove(out, in.top_left, r->channels);
			else if (task->opcode == NPU_OPCODE_BILINEAR)
				blend_fixed(out, in, r->channels, (int16_t)row.fixed,
					    (int16_t)col.fixed);
			else
				blend_real(out, in, r->channels, row.real, col.real);
		}
	}
}
