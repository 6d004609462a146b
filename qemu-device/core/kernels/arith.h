/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fixed-point functions that npu_isa.h defines, for any arguments. */
#ifndef NPU_CORE_ARITH_H
#define NPU_CORE_ARITH_H

#include <stdint.h>

#include "npu_isa.h"

#define NPU_MAX_SHIFT 31

static inline int32_t npu_load32(const uint8_t *p)
{
	return (int32_t)(p[0] | p[1] << 8 | p[2] << 16 | (uint32_t)p[3] << 24);
}

static inline void npu_store32(uint8_t *p, uint32_t value)
{
	p[0] = value;
	p[1] = value >> 8;
	p[2] = value >> 16;
	p[3] = value >> 24;
}

static inline int32_t npu_wrap_add(int32_t a, int32_t b)
{
	return (int32_t)((uint32_t)a + (uint32_t)b);
}

static inline int32_t npu_wrap_sub(int32_t a, int32_t b)
{
	return (int32_t)((uint32_t)a - (uint32_t)b);
}

/* Where @lo is above @hi, @hi wins. */
static inline int64_t npu_clamp(int64_t x, int64_t lo, int64_t hi)
{
	x = x < lo ? lo : x;
	return x > hi ? hi : x;
}

static inline uint32_t npu_min(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

static inline int32_t npu_mulhi(int32_t x, int32_t m)
{
	return (int32_t)(((int64_t)x * m + (1 << 30)) >> 31);
}

static inline int64_t npu_rshift(int64_t x, unsigned int n)
{
	return n ? (x + (INT64_C(1) << (n - 1)) - (x < 0)) >> n : x;
}

static inline int32_t npu_scale(int32_t x, int32_t multiplier, int8_t shift)
{
	unsigned int left = npu_clamp(shift, 0, NPU_MAX_SHIFT);
	unsigned int right = npu_clamp(-shift, 0, NPU_MAX_SHIFT);

	x = npu_mulhi((int32_t)((uint32_t)x << left), multiplier & INT32_MAX);
	return (int32_t)npu_rshift(x, right);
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
