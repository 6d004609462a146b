/* SPDX-License-Identifier: GPL-2.0-or-later */
/* arith.h on vectors. Whatever depends on the parameters alone is worked out once. */
#ifndef NPU_CORE_SIMD_ARITH_H
#define NPU_CORE_SIMD_ARITH_H

struct vec_scale {
	uvec left;
	vec multiplier;
	vec odd_multiplier;
	uvec half;
	uvec right;
};

struct vec_requant {
	struct vec_scale scale;
	vec zero;
	vec min;
	vec max;
};

/* The terms A and B of add() and sub(). */
struct vec_term {
	struct vec_scale scale;
	vec zero;
};

struct vec_arith {
	struct vec_term a;
	struct vec_term b;
	struct vec_requant out;
};

typedef int16_t lane_words __attribute__((vector_size(2 * LANES)));

/* Elements of 1, 2 or 4 @bytes. */
SIMD_INLINE vec vec_load_sized(const uint8_t *from, size_t bytes)
{
	lane_words words;

	if (bytes != 2)
		return bytes == 1 ? vec_load_bytes(from) : vec_load(from);
	memcpy(&words, from, sizeof(words));
	return __builtin_convertvector(words, vec);
}

SIMD_INLINE void vec_store_sized(uint8_t *to, vec v, size_t bytes, size_t count)
{
	lane_words words = __builtin_convertvector(v, lane_words);

	if (bytes == 1)
		vec_store_bytes(to, v, count);
	else if (bytes == 4)
		vec_store(to, v, count);
	else if (count == LANES)
		memcpy(to, &words, sizeof(words));
	else
		memcpy(to, &words, count * bytes);
}

SIMD_INLINE vec vec_clamp(vec x, vec lo, vec hi)
{
	return vec_min(vec_max(x, lo), hi);
}

/* @x plus a zero point, clamped to bounds of 16 bits, where the sum does not wrap. */
SIMD_INLINE vec vec_offset(vec x, int32_t zero, int32_t min, int32_t max)
{
	return vec_clamp(x, vec_splat(min - zero), vec_splat(max - zero)) + zero;
}

/* As npu_scale_signed() takes them. */
SIMD_INLINE struct vec_scale vec_scale_signed_init(vec multiplier, vec shift)
{
	struct vec_scale s;

	s.left = (uvec)vec_clamp(shift, vec_splat(0), vec_splat(NPU_MAX_SHIFT));
	s.right = (uvec)vec_clamp(-shift, vec_splat(0), vec_splat(NPU_MAX_SHIFT));
	s.half = (uvec)vec_splat(1) << s.right >> 1;
	s.multiplier = multiplier;
	s.odd_multiplier = (vec)((vec64)s.multiplier >> 32);
	return s;
}

SIMD_INLINE struct vec_scale vec_scale_init(vec multiplier, vec shift)
{
	return vec_scale_signed_init(multiplier & INT32_MAX, shift);
}

SIMD_INLINE vec vec_scale(vec x, const struct vec_scale *s)
{
	vec64 even, odd;

	x = (vec)((uvec)x << s->left);
	even = vec_mul_even(x, s->multiplier) + (1 << 30);
	odd = vec_mul_even((vec)((vec64)x >> 32), s->odd_multiplier) + (1 << 30);
	x = vec_even_odd((vec)(even >> 31), (vec)(odd + odd));
	/* Rounding the magnitude sends ties away from zero, and cannot overflow. */
	return vec_copy_sign((vec)(((uvec)vec_abs(x) + s->half) >> s->right), x);
}

/* A scale whose shifts all go right, as nearly every layer's do. Both roundings are one sum then. */
struct vec_shrink {
	vec multiplier;
	vec odd_multiplier;
	vec64 rounding;
	vec64 odd_rounding;
	vec right;
};

SIMD_INLINE struct vec_shrink vec_shrink_init(const struct vec_scale *s)
{
	return (struct vec_shrink){
		.multiplier = s->multiplier,
		.odd_multiplier = s->odd_multiplier,
		.rounding = ((vec64)s->half << 32 >> 1) + (1 << 30),
		.odd_rounding = ((vec64)s->half >> 32 << 31) + (1 << 30),
		.right = (vec)s->right - 1,
	};
}

/* vec_scale(). With @rectified, a result that is not positive may be 1 too high, but not positive. */
SIMD_INLINE vec vec_shrink(vec x, const struct vec_shrink *s, bool rectified)
{
	vec64 even = vec_mul_even(x, s->multiplier) + s->rounding;
	vec64 odd = vec_mul_even((vec)((vec64)x >> 32), s->odd_multiplier) + s->odd_rounding;

	if (!rectified) {
		even -= (vec64)x & 1U << 31;
		odd -= (vec64)x >> 32 & 1U << 31;
	}
	return vec_even_odd((vec)(even >> 32), (vec)odd) >> s->right;
}

SIMD_INLINE struct vec_requant vec_requant_init(const struct npu_requant *q)
{
	return (struct vec_requant){
		.scale = vec_scale_init(vec_splat(q->multiplier), vec_splat(q->shift)),
		.zero = vec_splat(q->zero),
		.min = vec_splat(q->min),
		.max = vec_splat(q->max),
	};
}

SIMD_INLINE vec vec_requantize(vec x, const struct vec_requant *q)
{
	return vec_clamp(vec_add(vec_scale(x, &q->scale), q->zero), q->min, q->max);
}

SIMD_INLINE void vec_arith_init(struct vec_arith *v, const struct npu_arith *q)
{
	v->a.scale = vec_scale_init(vec_splat(q->a_multiplier), vec_splat(q->a_shift));
	v->a.zero = vec_splat(q->a_zero);
	v->b.scale = vec_scale_init(vec_splat(q->b_multiplier), vec_splat(q->b_shift));
	v->b.zero = vec_splat(q->b_zero);
	v->out = vec_requant_init(&q->out);
}

SIMD_INLINE vec vec_term(vec x, const struct vec_term *term)
{
	return vec_scale((vec)((uvec)(x - term->zero) << NPU_ADD_SHIFT), &term->scale);
}

/* add(), sub() or mul(). */
SIMD_INLINE vec vec_binary(enum npu_opcode opcode, vec a, vec b, const struct vec_arith *q)
{
	if (opcode == NPU_OPCODE_MUL)
		return vec_requantize((a - q->a.zero) * (b - q->b.zero), &q->out);
	a = vec_term(a, &q->a);
	b = vec_term(b, &q->b);
	return vec_requantize(opcode == NPU_OPCODE_ADD ? vec_add(a, b) : vec_sub(a, b), &q->out);
}

#endif /* NPU_CORE_SIMD_ARITH_H */
