// SPDX-License-Identifier: GPL-2.0-or-later
/* The vector kernels on AVX2. Products are of int16 pairs, with zero points taken off first. */
#include "simd.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

#define SIMD_TARGET __attribute__((target("avx2")))
#define LANES	    8
#define LANE_DEPTH  2
#define TILE_ROWS   6

#include "simd_types.h"

SIMD_INLINE vec vec_min(vec a, vec b)
{
	return (vec)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

SIMD_INLINE vec vec_max(vec a, vec b)
{
	return (vec)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

SIMD_INLINE vec vec_abs(vec a)
{
	return (vec)_mm256_abs_epi32((__m256i)a);
}

SIMD_INLINE vec vec_copy_sign(vec magnitude, vec sign)
{
	return (vec)_mm256_sign_epi32((__m256i)magnitude, (__m256i)sign);
}

SIMD_INLINE vec64 vec_mul_even(vec a, vec b)
{
	return (vec64)_mm256_mul_epi32((__m256i)a, (__m256i)b);
}

SIMD_INLINE vec vec_even_odd(vec even, vec odd)
{
	return (vec)_mm256_blend_epi32((__m256i)even, (__m256i)odd, 0xaa);
}

SIMD_INLINE vec vec_widen(__m128i bytes)
{
	return (vec)_mm256_cvtepi8_epi32(bytes);
}

SIMD_INLINE vec vec_load_bytes(const uint8_t *from)
{
	return vec_widen(_mm_loadl_epi64((const __m128i *)from));
}

SIMD_INLINE void vec_store_bytes(uint8_t *to, vec v, size_t count)
{
	__m256i low = _mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0c080400));
	uint64_t bytes = _mm_cvtsi128_si64(
		_mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));

	if (count == LANES) {
		memcpy(to, &bytes, LANES);
		return;
	}
	for (size_t i = 0; i < count; i++, bytes >>= 8)
		to[i] = bytes;
}

SIMD_INLINE void vec_store_clamped(uint8_t *to, vec a, vec b, struct npu_requant q)
{
	__m256i words = _mm256_adds_epi16(_mm256_packs_epi32((__m256i)a, (__m256i)b),
					  _mm256_set1_epi16(q.zero));
	__m128i bytes = _mm_packs_epi16(_mm256_castsi256_si128(words),
					_mm256_extracti128_si256(words, 1));

	bytes = _mm_min_epi8(_mm_max_epi8(bytes, _mm_set1_epi8(q.min)), _mm_set1_epi8(q.max));
	_mm_storeu_si128((__m128i *)to, _mm_shuffle_epi32(bytes, _MM_SHUFFLE(3, 1, 2, 0)));
}

SIMD_INLINE vec16 vec_widen_words(const uint8_t *from)
{
	return (vec16)_mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)from));
}

SIMD_INLINE void vec_pair(vec *to, vec16 a, vec16 b)
{
	to[0] = (vec)_mm256_unpacklo_epi16((__m256i)a, (__m256i)b);
	to[1] = (vec)_mm256_unpackhi_epi16((__m256i)a, (__m256i)b);
}

SIMD_INLINE void vec_unpair(vec *sums)
{
	__m256i low = (__m256i)sums[0], high = (__m256i)sums[1];

	sums[0] = (vec)_mm256_inserti128_si256(low, _mm256_castsi256_si128(high), 1);
	sums[1] = (vec)_mm256_permute2x128_si256(low, high, 0x31);
}

/* With intrinsics, GCC reorders a chain of these sums or copies each, and runs out of registers. */
SIMD_INLINE vec vec_dot_pairs(vec acc, vec a, vec b)
{
	vec products = (vec)_mm256_madd_epi16((__m256i)a, (__m256i)b);

	__asm__("vpaddd %1, %0, %0" : "+x"(acc) : "x"(products));
	return acc;
}

SIMD_INLINE bool conv_accepts(const struct npu_window *w)
{
	(void)w;
	return true;
}

SIMD_INLINE vec conv_inputs(const uint8_t *from, int8_t zero)
{
	return (vec)(vec_widen_words(from) - zero);
}

SIMD_INLINE vec conv_weights(const uint8_t *from, size_t stride, int8_t zero)
{
	__m128i pairs = _mm_unpacklo_epi8(_mm_loadl_epi64((const __m128i *)from),
					  _mm_loadl_epi64((const __m128i *)(from + stride)));

	return (vec)_mm256_sub_epi16(_mm256_cvtepi8_epi16(pairs), _mm256_set1_epi16(zero));
}

SIMD_INLINE vec conv_dot(vec acc, vec inputs, vec weights)
{
	return vec_dot_pairs(acc, inputs, weights);
}

#include "simd_run.h"

SIMD_TARGET bool npu_avx2_run(const struct npu_task *task, uint8_t *sram,
			      struct npu_workspace *workspace)
{
	return simd_run(task, sram, workspace);
}

bool npu_avx2_usable(void)
{
	return __builtin_cpu_supports("avx2");
}
#endif /* __x86_64__ */
