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

SIMD_INLINE vec vec_clamp(vec x, vec lo, vec hi)
{
	return vec_min(vec_max(x, lo), hi);
}

SIMD_INLINE struct vec_scale vec_scale_init(vec multiplier, vec shift)
{
	struct vec_scale s;

	s.left = (uvec)vec_clamp(shift, vec_splat(0), vec_splat(NPU_MAX_SHIFT));
	s.right = (uvec)vec_clamp(-shift, vec_splat(0), vec_splat(NPU_MAX_SHIFT));
	s.half = (uvec)vec_splat(1) << s.right >> 1;
	s.multiplier = multiplier & INT32_MAX;
	s.odd_multiplier = (vec)((vec64)s.multiplier >> 32);
	return s;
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
