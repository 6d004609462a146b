/* SPDX-License-Identifier: MIT */
/*
 * The device's fixed-point arithmetic, and with it the definition of CALC.
 *
 * Every function is defined for any arguments. Each step rounds as TensorFlow
 * Lite's reference kernels do, so none can be improved without changing results.
 * A "fraction" has a sign and @bits bits after the point: 15 or 31.
 */
#ifndef NPU_FIXED_H
#define NPU_FIXED_H

#include <linux/types.h>

#include "npu_isa.h"

#define NPU_MAX_SHIFT 31

/* A multiplier that leaves every number from -2^30 + 1 to 2^30 as it is. */
#define NPU_MULTIPLIER_ONE 0x7fffffff

/* A sum of exponentials has this many bits before the point, and a logarithm that many. */
#define NPU_SUM_INTEGER_BITS	12
#define NPU_LOG_INTEGER_BITS	5

static inline __s32 npu_load32(const __u8 *p)
{
	return (__s32)(p[0] | p[1] << 8 | p[2] << 16 | (__u32)p[3] << 24);
}

/* A signed little-endian integer of 1, 2, 4 or 8 @bytes. */
static inline __s64 npu_load(const __u8 *p, __u32 bytes)
{
	if (bytes <= 2)
		return bytes == 1 ? (__s8)p[0] : (__s16)(p[0] | p[1] << 8);
	if (bytes == 4)
		return npu_load32(p);
	return (__s64)((__u32)npu_load32(p) | (__u64)npu_load32(p + 4) << 32);
}

/* Where @lo is above @hi, @hi wins. */
static inline __s64 npu_clamp(__s64 x, __s64 lo, __s64 hi)
{
	x = x < lo ? lo : x;
	return x > hi ? hi : x;
}

static inline __s64 npu_saturate(__s64 x, int bits)
{
	return npu_clamp(x, -(1LL << bits), (1LL << bits) - 1);
}

static inline __s32 npu_mulhi(__s32 x, __s32 m)
{
	return (__s32)(((__s64)x * m + (1 << 30)) >> 31);
}

static inline __s64 npu_rshift(__s64 x, unsigned int n)
{
	return n ? (x + (1LL << (n - 1)) - (x < 0)) >> n : x;
}

/* scale() of npu_isa.h, but the multiplier keeps its sign. */
static inline __s32 npu_scale_signed(__s32 x, __s32 multiplier, int shift)
{
	x = npu_mulhi((__s32)((__u32)x << npu_clamp(shift, 0, NPU_MAX_SHIFT)), multiplier);
	return (__s32)npu_rshift(x, npu_clamp(-shift, 0, NPU_MAX_SHIFT));
}

/* For sums of up to 48 bits: the multiplier is cut to 16, and ties round up. */
static inline __s32 npu_scale_wide(__s64 x, __s32 multiplier, int shift)
{
	__s64 narrow = npu_saturate((multiplier + (1LL << 15)) >> 16, 15);
	int right = 15 - (int)npu_clamp(shift, -NPU_MAX_SHIFT, 14);

	return (__s32)((__s64)((__u64)x * narrow + (1ULL << (right - 1))) >> right);
}

/* The product of two fractions. */
static inline __s64 npu_fix_mul(__s64 a, __s64 b, int bits)
{
	return npu_saturate((a * b + (1LL << (bits - 1))) >> bits, bits);
}

/* @x times a constant that is given as a fraction of 2^31. */
static inline __s64 npu_fix_times(__s64 x, __s32 constant, int bits)
{
	return npu_fix_mul(x, npu_rshift(constant, 31 - bits), bits);
}

/*
 * exp(@x) as a fraction, for x <= 0 with @integer_bits before the point. A Taylor
 * series around -1/8 covers the last quarter. Each further bit of x is a factor.
 */
static inline __s64 npu_fix_exp(__s64 x, int integer_bits, int bits)
{
	/* exp(-1/4), exp(-1/2), exp(-1) and so on. */
	static const __s32 factors[] = { 1672461947, 1302514674, 790015084, 290630308,
					 39332535,   720401,	 242 };
	const __s64 quarter = 1LL << (bits - integer_bits - 2);
	const __s64 centre = npu_rshift(1895147668, 31 - bits);
	__s64 near = (x & (quarter - 1)) - quarter, quarters = (near - x) / quarter;
	__s64 t = near * (1 << integer_bits) + (1LL << (bits - 3));
	__s64 t2 = npu_fix_mul(t, t, bits), t3 = npu_fix_mul(t2, t, bits);
	__s64 tail = npu_fix_times(npu_rshift(npu_fix_mul(t2, t2, bits), 2) + t3, 715827883, bits);
	__s64 result = centre + npu_fix_mul(centre, t + npu_rshift(tail + t2, 1), bits);
	int i;

	if (!x || quarters >> 7)
		return x ? 0 : (1LL << bits) - 1;
	result = npu_saturate(result, bits);
	for (i = 0; quarters >> i; i++)
		if (quarters >> i & 1)
			result = npu_fix_times(result, factors[i], bits);
	return result;
}

/* 2 / (1 + @x) with two bits before the point, by three steps of Newton from 48/17 - 32/17 d. */
static inline __s64 npu_fix_newton(__s64 x, int bits)
{
	__s64 d = (x + (1LL << bits)) / 2;
	__s64 r = npu_rshift(1515870810, 31 - bits) + npu_fix_times(d, -1010580540, bits);
	int i;

	for (i = 0; i < 3; i++) {
		__s64 error = (1LL << (bits - 2)) - npu_fix_mul(d, r, bits);

		r = npu_saturate(r + 4 * npu_fix_mul(r, error, bits), bits);
	}
	return r;
}

/* 1 / (1 + @x), for a fraction that is not negative. */
static inline __s64 npu_fix_reciprocal(__s64 x, int bits)
{
	return npu_saturate(2 * npu_fix_newton(x, bits), bits);
}

/* The logistic function of an int16 with 3 bits before the point, as a fraction of 2^15. */
static inline __s64 npu_fix_sigmoid(__s64 x)
{
	__s64 upper = npu_fix_reciprocal(npu_fix_exp(x > 0 ? -x : x, 3, 15), 15);

	return !x ? 1 << 14 : x > 0 ? upper : 0x7fff - upper;
}

/* tanh of an int16 with up to 6 @integer_bits, likewise. */
static inline __s64 npu_fix_tanh(__s64 x, int integer_bits)
{
	__s64 r = npu_fix_newton(npu_fix_exp(x > 0 ? -x : x, integer_bits + 1, 15), 15);
	__s64 upper = npu_saturate(4 * (r - (1 << 13)), 15);

	return !x ? 0 : x > 0 ? upper : -upper;
}

/*
 * The natural logarithm of a sum of exponentials, with 26 bits after the point.
 * The sum is split into a power of the root of 2 and a rest r. A quotient of
 * polynomials in r's distance from 2^(-1/4) gives the logarithm of the rest.
 */
static inline __s64 npu_fix_log(__s32 sum)
{
	const __s32 root_half = 1518500250, centre = 1805811301;
	__s32 z = sum > 1 ? sum : 1, scaled = npu_mulhi(z, root_half);
	int room = __builtin_clz(z) - 1, scaled_room = __builtin_clz(scaled) - 1;
	__s64 r1 = npu_saturate(2 * npu_fix_mul((__s64)z << room, root_half, 31), 31);
	__s64 r2 = npu_saturate((__s64)z << scaled_room, 31), r = r1 < r2 ? r1 : r2;
	__s64 power1 = 4 * (NPU_SUM_INTEGER_BITS - room) - 3;
	__s64 power2 = 4 * (NPU_SUM_INTEGER_BITS - scaled_room) - 1;
	__s64 power = (power1 > power2 ? power1 : power2) * (1 << 23);
	__s64 p = (r + centre + 1) / 2, q = 2 * (r - centre), q2 = npu_fix_mul(q, q, 31);
	__s64 above = npu_fix_mul(q, r, 31) + npu_fix_times(npu_fix_mul(q, q2, 31), 117049297, 31);
	__s64 below = npu_fix_mul(p, 1057819769 + q + npu_fix_times(q2, 127690142, 31), 31) +
		      npu_fix_times(q, 638450708, 31);
	__s64 rest = npu_fix_mul(npu_rshift(above, 6), npu_fix_reciprocal(below, 31), 31);

	return npu_saturate(2 * (npu_fix_times(power, 1488522236, 31) + rest), 31);
}

/* A real number, @multiplier * 2^(@shift - 31). */
struct npu_reciprocal {
	__s32 multiplier;
	int shift;
};

/* One over an unsigned sum of exponentials. */
static inline struct npu_reciprocal npu_sum_reciprocal(__u32 sum)
{
	int zeros = __builtin_clz(sum | 1);
	struct npu_reciprocal r;

	r.multiplier = (__s32)npu_fix_reciprocal(((sum ? sum : 1) << zeros) & 0x7fffffff, 31);
	r.shift = zeros - NPU_SUM_INTEGER_BITS;
	return r;
}

/* An exponential's share of their sum, in units of 2^-@bits. */
static inline __s64 npu_share(__s32 exponential, struct npu_reciprocal r, int bits)
{
	return npu_rshift(npu_mulhi(r.multiplier, exponential),
			  npu_clamp(31 - bits - r.shift, 0, 62));
}

/* One over the root of @x, by five steps of Newton with three bits before the point. */
static inline struct npu_reciprocal npu_inverse_root(__s32 x)
{
	struct npu_reciprocal result = { NPU_MULTIPLIER_ONE, 0 };
	__s64 half, r = 1 << 28;
	int i, right = 11;

	if (x <= 1)
		return result;
	for (; x >= 1 << 29; right++)
		x /= 4;
	for (; x < 1 << 27; right--)
		x *= 4;
	half = npu_rshift(x >> 1, 1);
	for (i = 0; i < 5; i++) {
		__s64 cube = npu_saturate(64 * npu_fix_mul(npu_fix_mul(r, r, 31), r, 31), 31);

		r = npu_fix_mul(3 << 27, r, 31) - npu_fix_mul(half, cube, 31);
		r = npu_saturate(8 * r, 31);
	}
	r = npu_fix_times(r, 1518500250, 31);
	result.multiplier = (__s32)(right < 0 ? r * (1 << -right) : r);
	result.shift = right < 0 ? 0 : -right;
	return result;
}

/* Interpolate in int16[513], whose entries lie 128 apart from -32768 on. */
static inline __s64 npu_curve(const __u8 *table, __s64 x)
{
	__s64 at = npu_saturate(x, 15) + 32768, low = npu_load(table + (at >> 7) * 2, 2);
	__s16 slope = (__s16)(npu_load(table + (at >> 7) * 2 + 2, 2) - low);

	return (__s16)(low + ((slope * (at & 127) + 64) >> 7));
}

/* @exponential / @sum in units of 2^-15, where the curve in @table is 1 / (1 + x) from 0 to 1. */
static inline __s64 npu_curve_share(const __u8 *table, __s32 exponential, __s32 sum)
{
	int room = __builtin_clz(sum > 1 ? sum : 1) - 1;
	__s64 r = npu_curve(table, (((__s64)sum * (1 << room) + (1 << 13)) >> 14) - (3 << 15));

	return (exponential * r + ((1LL << (30 - room)) >> 1)) >> (30 - room);
}

/*
 * The logistic function of the size of @x, less a half, in units of 2^-16
 * with @bits more. @table is uint16[256], the function at i / 24; past it comes @top.
 */
static inline __s64 npu_sigmoid_table(const __u8 *table, __s64 x, int bits, __s64 top)
{
	__s64 size = x < 0 ? -x : x, at = size >> bits, low, high;

	if (at >= 255)
		return (top - 32768) << bits;
	low = (__u16)npu_load(table + 2 * at, 2);
	high = (__u16)npu_load(table + 2 * at + 2, 2);
	return (low - 32768) * (1 << bits) + (size - (at << bits)) * (high - low);
}

static inline __s64 npu_calc_sigmoid(const struct npu_calc *c, const __u8 *table, __s32 a)
{
	int right = c->left & 31;
	__s64 x = ((__s64)a * c->multiplier[NPU_CALC_A] + ((1LL << right) >> 1)) >> right;
	int odd = c->function == NPU_FUNCTION_TANH;
	__s64 y = npu_sigmoid_table(table, x, odd ? 8 : 9, odd ? 65535 : 65534);

	y = x < 0 ? -y - 1 : y;
	return odd ? (y + (1 << 7)) >> 8 : (y + (1 << 24) + (1 << 9)) >> 10;
}

/* Between an int32 and the binary32 that it holds. */
union npu_float_bits {
	__s32 bits;
	float value;
};

/* @a / @scale to the nearest integer, ties away from zero; 0 for NaN. */
static inline __s64 npu_quantize(float a, float scale)
{
	double steps = a / scale;

	if (__builtin_isnan(steps))
		return 0;
	steps = steps < -0x1p31 ? -0x1p31 : steps > 0x1p31 ? 0x1p31 : steps;
	return (__s64)(steps < 0 ? steps - 0.5 : steps + 0.5);
}

static inline float npu_dequantize(__s32 a, float scale)
{
	return (float)((double)scale * a);
}

/* These two have the scale, a binary32, in the place of the input's multiplier. */
static inline __s64 npu_calc_float(const struct npu_calc *c, __s32 a)
{
	union npu_float_bits scale = { c->multiplier[NPU_CALC_A] }, x = { a };

	if (c->function == NPU_FUNCTION_FROM_FLOAT)
		return npu_quantize(x.value, scale.value);
	x.value = npu_dequantize(a, scale.value);
	return __builtin_isnan(x.value) ? 0 : x.bits;
}

static inline __s32 npu_calc_scale(const struct npu_calc *c, int view, __s64 x)
{
	return npu_scale_signed((__s32)x, c->multiplier[view], c->shift[view]);
}

/* ADD, SUB and SQUARED_DIFF. Nothing wraps after the terms have been made. */
static inline __s64 npu_calc_sum(const struct npu_calc *c, __s64 a, __s64 b)
{
	int left = (int)npu_clamp(c->shift[NPU_CALC_OUT], 0, NPU_MAX_SHIFT);
	__s64 sum;

	a = npu_calc_scale(c, NPU_CALC_A, a * (1LL << (c->left & 31)));
	b = npu_calc_scale(c, NPU_CALC_B, b * (1LL << (c->left & 31)));
	sum = npu_saturate(c->function == NPU_FUNCTION_ADD ? a + b : a - b, 31);
	if (c->function == NPU_FUNCTION_SQUARED_DIFF)
		return npu_calc_scale(c, NPU_CALC_OUT, sum * sum);
	return npu_scale_signed((__s32)npu_saturate(sum * (1LL << left), 31),
				c->multiplier[NPU_CALC_OUT], c->shift[NPU_CALC_OUT] - left);
}

/* The function of @c, for inputs whose zero points have been taken off. */
static inline __s64 npu_calc_function(const struct npu_calc *c, const __u8 *table, __s32 a, __s32 b)
{
	struct npu_reciprocal r;

	switch (c->function) {
	case NPU_FUNCTION_SCALE:
		return npu_calc_scale(c, a < 0 ? NPU_CALC_B : NPU_CALC_A, a);
	case NPU_FUNCTION_ABS:
		return npu_calc_scale(c, NPU_CALC_A, a < 0 ? -(__s64)a : a);
	case NPU_FUNCTION_ADD:
	case NPU_FUNCTION_SUB:
	case NPU_FUNCTION_SQUARED_DIFF:
		return npu_calc_sum(c, a, b);
	case NPU_FUNCTION_MUL:
		return npu_calc_scale(c, NPU_CALC_OUT, (__s64)a * b);
	case NPU_FUNCTION_MAX:
		return a > b ? a : b;
	case NPU_FUNCTION_MIN:
		return a < b ? a : b;
	case NPU_FUNCTION_PRELU:
		return a < 0 ? npu_calc_scale(c, NPU_CALC_B, (__s64)a * b) :
			       npu_calc_scale(c, NPU_CALC_A, a);
	case NPU_FUNCTION_WORD:
		return npu_load32(table + (a & 255) * 4L);
	case NPU_FUNCTION_CURVE:
		return npu_curve(table, a);
	case NPU_FUNCTION_SIGMOID:
	case NPU_FUNCTION_TANH:
		return npu_calc_sigmoid(c, table, a);
	case NPU_FUNCTION_GATE_SIGMOID:
		return npu_fix_sigmoid(npu_saturate(a, 15));
	case NPU_FUNCTION_GATE_TANH:
		return npu_fix_tanh(npu_saturate(a, 15), (int)npu_clamp(c->left & 31, 0, 6));
	case NPU_FUNCTION_SHARE:
		return npu_share(npu_load32(table + (a & 255) * 4L), npu_sum_reciprocal(b), 16);
	case NPU_FUNCTION_CURVE_SHARE:
		return npu_curve_share(table, a, b);
	case NPU_FUNCTION_LOG_SHARE:
		return npu_rshift(npu_load32(table + (a & 255) * 4L) - npu_fix_log(b),
				  c->left & 31);
	case NPU_FUNCTION_NORMALIZE:
		r = npu_inverse_root(b);
		return npu_scale_signed((__s32)((__u32)a << (c->left & 31)), r.multiplier,
					r.shift + c->shift[NPU_CALC_A]);
	default:
		return npu_calc_float(c, a);
	}
}

/* One element of CALC. @table is where @c->table points. */
static inline __s32 npu_calc(const struct npu_calc *c, const __u8 *table, __s64 a, __s64 b)
{
	__s64 result = npu_calc_function(c, table, (__s32)(a - c->zero[NPU_CALC_A]),
					 (__s32)(b - c->zero[NPU_CALC_B])) + c->zero[NPU_CALC_OUT];

	return (__s32)(c->bytes[NPU_CALC_OUT] == 4 ? result : npu_clamp(result, c->min, c->max));
}

#endif /* NPU_FIXED_H */
