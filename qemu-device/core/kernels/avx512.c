// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The vector kernels on AVX-512 with VNNI. CONV multiplies four unsigned input
 * bytes by four signed weights a lane, which leaves no room for a zero point of
 * the weights: those tasks go to AVX2.
 */
#include "simd.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

#define SIMD_TARGET __attribute__((target("avx2,avx512f,avx512bw,avx512vl,avx512vnni")))
#define LANES	    16
#define LANE_DEPTH  4
#define TILE_ROWS   8

#include "simd_types.h"

SIMD_INLINE vec vec_min(vec a, vec b)
{
	return (vec)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

SIMD_INLINE vec vec_max(vec a, vec b)
{
	return (vec)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

SIMD_INLINE vec vec_abs(vec a)
{
	return (vec)_mm512_abs_epi32((__m512i)a);
}

SIMD_INLINE vec vec_copy_sign(vec magnitude, vec sign)
{
	__m512i zero = _mm512_setzero_si512();

	return (vec)_mm512_mask_sub_epi32((__m512i)magnitude,
					  _mm512_cmplt_epi32_mask((__m512i)sign, zero), zero,
					  (__m512i)magnitude);
}

SIMD_INLINE vec64 vec_mul_even(vec a, vec b)
{
	return (vec64)_mm512_mul_epi32((__m512i)a, (__m512i)b);
}

SIMD_INLINE vec vec_even_odd(vec even, vec odd)
{
	return (vec)_mm512_mask_blend_epi32(0xaaaa, (__m512i)even, (__m512i)odd);
}

SIMD_INLINE vec vec_widen(__m128i bytes)
{
	return (vec)_mm512_cvtepi8_epi32(bytes);
}

SIMD_INLINE vec vec_load_bytes(const uint8_t *from)
{
	return vec_widen(_mm_loadu_si128((const __m128i *)from));
}

SIMD_INLINE void vec_store_bytes(uint8_t *to, vec v, size_t count)
{
	__m128i bytes = _mm512_cvtepi32_epi8((__m512i)v);

	if (count == LANES)
		_mm_storeu_si128((__m128i *)to, bytes);
	else
		_mm_mask_storeu_epi8(to, (1U << count) - 1, bytes);
}

SIMD_INLINE void vec_store_clamped(uint8_t *to, vec a, vec b, struct npu_requant q)
{
	const vec min = vec_splat(q.min), max = vec_splat(q.max);

	vec_store_bytes(to, vec_min(vec_max(a + q.zero, min), max), LANES);
	vec_store_bytes(to + LANES, vec_min(vec_max(b + q.zero, min), max), LANES);
}

SIMD_INLINE vec16 vec_widen_words(const uint8_t *from)
{
	return (vec16)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const __m256i *)from));
}

SIMD_INLINE void vec_pair(vec *to, vec16 a, vec16 b)
{
	to[0] = (vec)_mm512_unpacklo_epi16((__m512i)a, (__m512i)b);
	to[1] = (vec)_mm512_unpackhi_epi16((__m512i)a, (__m512i)b);
}

SIMD_INLINE void vec_unpair(vec *sums)
{
	const __m512i first = _mm512_set_epi64(11, 10, 3, 2, 9, 8, 1, 0);
	const __m512i second = _mm512_set_epi64(15, 14, 7, 6, 13, 12, 5, 4);
	__m512i low = (__m512i)sums[0], high = (__m512i)sums[1];

	sums[0] = (vec)_mm512_permutex2var_epi64(low, first, high);
	sums[1] = (vec)_mm512_permutex2var_epi64(low, second, high);
}

SIMD_INLINE vec vec_dot_pairs(vec acc, vec a, vec b)
{
	return (vec)_mm512_dpwssd_epi32((__m512i)acc, (__m512i)a, (__m512i)b);
}

SIMD_INLINE bool conv_accepts(const struct npu_window *w)
{
	return !w->weight_zero;
}

SIMD_INLINE vec conv_inputs(const uint8_t *from, int8_t zero)
{
	(void)zero;
	return vec_load(from) ^ (vec)_mm512_set1_epi8(INT8_MIN);
}

SIMD_INLINE vec conv_weights(const uint8_t *from, size_t stride, int8_t zero)
{
	const __m512i words = _mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4,
					       0);
	const __m512i bytes = _mm512_set4_epi32(0x0f0b0703, 0x0e0a0602, 0x0d090501, 0x0c080400);
	__m512i rows = _mm512_zextsi128_si512(_mm_loadu_si128((const __m128i *)from));

	(void)zero;
	rows = _mm512_inserti32x4(rows, _mm_loadu_si128((const __m128i *)(from + stride)), 1);
	rows = _mm512_inserti32x4(rows, _mm_loadu_si128((const __m128i *)(from + 2 * stride)), 2);
	rows = _mm512_inserti32x4(rows, _mm_loadu_si128((const __m128i *)(from + 3 * stride)), 3);
	return (vec)_mm512_shuffle_epi8(_mm512_permutexvar_epi32(words, rows), bytes);
}

/* With the intrinsic, GCC copies every accumulator to another register and back. */
SIMD_INLINE vec conv_dot(vec acc, vec inputs, vec weights)
{
	__asm__("vpdpbusd %2, %1, %0" : "+v"(acc) : "v"(inputs), "v"(weights));
	return acc;
}

#include "simd_run.h"

SIMD_TARGET bool npu_avx512_run(const struct npu_task *task, uint8_t *sram,
				struct npu_workspace *workspace)
{
	return simd_run(task, sram, workspace);
}

bool npu_avx512_usable(void)
{
	return npu_avx2_usable() && __builtin_cpu_supports("avx512f") &&
	       __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
	       __builtin_cpu_supports("avx512vnni");
}
#endif /* __x86_64__ */
