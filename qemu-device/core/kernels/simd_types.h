/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Vectors, and the operations on them that C can express.
 *
 * Before including this, an instruction set defines:
 *
 *   SIMD_TARGET      its target attribute
 *   LANES            int32 in a vector
 *   LANE_DEPTH       products that conv_dot() adds to each lane
 *   TILE_ROWS        pixels whose accumulators fit the registers, at two vectors each
 *
 * and between this and simd_run.h:
 *
 *   vec_min(), vec_max(), vec_abs()
 *   vec_copy_sign()    a magnitude, negated where the sign is negative
 *   vec_mul_even()     the 64-bit products of the even lanes
 *   vec_even_odd()     the even lanes of one vector and the odd lanes of another
 *   vec_widen()        LANES int8, sign-extended
 *   vec_load_bytes()   the same from memory
 *   vec_store_bytes()  the low bytes of the first lanes
 *   vec_store_clamped() two vectors plus a zero point, clamped, as bytes
 *   vec_widen_words()  2 * LANES int8 from memory, as int16
 *   vec_pair()         two of those interleaved into two vectors, in an order of its own
 *   vec_unpair()       two vectors of sums, from that order into the natural one
 *   vec_dot_pairs()    an accumulator plus the dot products of int16 pairs
 *   conv_accepts()     whether the next three can compute a task
 *   conv_inputs()      LANES * LANE_DEPTH input elements, as conv_dot() takes them
 *   conv_weights()     LANE_DEPTH rows of LANES weights, a column in each lane
 *   conv_dot()         an accumulator plus the dot products of those two
 */
#ifndef NPU_CORE_SIMD_TYPES_H
#define NPU_CORE_SIMD_TYPES_H

#define SIMD_FN	    static SIMD_TARGET __attribute__((noinline))
#define SIMD_INLINE static inline SIMD_TARGET __attribute__((always_inline))
#define SIMD_UNROLL _Pragma("GCC unroll 16")

typedef int32_t vec __attribute__((vector_size(4 * LANES)));
typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));
typedef uint64_t vec64 __attribute__((vector_size(4 * LANES)));
typedef int16_t vec16 __attribute__((vector_size(4 * LANES)));

SIMD_INLINE vec vec_splat(int32_t x)
{
	return (vec){ 0 } + x;
}

SIMD_INLINE vec vec_load(const uint8_t *from)
{
	vec v;

	memcpy(&v, from, sizeof(v));
	return v;
}

SIMD_INLINE void vec_store(uint8_t *to, vec v, size_t count)
{
	if (count == LANES) {
		memcpy(to, &v, sizeof(v));
	} else {
		vec copy = v;

		memcpy(to, &copy, count * sizeof(int32_t));
	}
}

/* These two wrap. */
SIMD_INLINE vec vec_add(vec a, vec b)
{
	return (vec)((uvec)a + (uvec)b);
}

SIMD_INLINE vec vec_sub(vec a, vec b)
{
	return (vec)((uvec)a - (uvec)b);
}

#endif /* NPU_CORE_SIMD_TYPES_H */
