/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fixed-point functions that npu_isa.h defines, for any arguments. */
#ifndef NPU_CORE_ARITH_H
#define NPU_CORE_ARITH_H

#include <stdint.h>

#include "npu_fixed.h"

static inline void npu_store32(uint8_t *p, uint32_t value)
{
	p[0] = value;
	p[1] = value >> 8;
	p[2] = value >> 16;
	p[3] = value >> 24;
}

static inline void npu_store(uint8_t *p, uint32_t bytes, int64_t value)
{
	if (bytes == 1) {
		p[0] = value;
	} else if (bytes == 2) {
		p[0] = value;
		p[1] = value >> 8;
	} else {
		npu_store32(p, value);
		if (bytes == 8)
			npu_store32(p + 4, value >> 32);
	}
}

static inline int32_t npu_wrap_add(int32_t a, int32_t b)
{
	return (int32_t)((uint32_t)a + (uint32_t)b);
}

static inline int32_t npu_wrap_sub(int32_t a, int32_t b)
{
	return (int32_t)((uint32_t)a - (uint32_t)b);
}

static inline uint32_t npu_min(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

static inline int32_t npu_scale(int32_t x, int32_t multiplier, int8_t shift)
{
	return npu_scale_signed(x, multiplier & INT32_MAX, shift);
}

static inline int8_t npu_requantize(int32_t x, const struct npu_requant *q)
{
	x = npu_wrap_add(npu_scale(x, q->multiplier, q->shift), q->zero);
	return (int8_t)npu_clamp(x, q->min, q->max);
}

/* The terms A and B of add() and sub(). */
static inline int32_t npu_term_a(int8_t a, const struct npu_arith *q)
{
	return npu_scale((a - q->a_zero) * (1 << NPU_ADD_SHIFT), q->a_multiplier, q->a_shift);
}

static inline int32_t npu_term_b(int8_t b, const struct npu_arith *q)
{
	return npu_scale((b - q->b_zero) * (1 << NPU_ADD_SHIFT), q->b_multiplier, q->b_shift);
}

static inline int8_t npu_add(int8_t a, int8_t b, const struct npu_arith *q)
{
	return npu_requantize(npu_wrap_add(npu_term_a(a, q), npu_term_b(b, q)), &q->out);
}

static inline int8_t npu_sub(int8_t a, int8_t b, const struct npu_arith *q)
{
	return npu_requantize(npu_wrap_sub(npu_term_a(a, q), npu_term_b(b, q)), &q->out);
}

static inline int8_t npu_mul(int8_t a, int8_t b, const struct npu_arith *q)
{
	return npu_requantize((a - q->a_zero) * (b - q->b_zero), &q->out);
}

#endif /* NPU_CORE_ARITH_H */
