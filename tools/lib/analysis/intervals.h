/* SPDX-License-Identifier: MIT */
/* Lists of intervals of time, and the arithmetic that the analyses share. */
#ifndef NPU_ANALYSIS_INTERVALS_H
#define NPU_ANALYSIS_INTERVALS_H

#include <math.h>
#include <sys/param.h>

#include <npu/log.h>

/*
 * A preempted request retires after those that ran inside it, so the past can still change. A set
 * that follows a device holds this many intervals before its older half is taken as final.
 */
#define MAX_INTERVALS 65536

/* Disjoint and ascending. Start from all zeroes, and free @items. */
struct intervals {
	struct drm_npu_run *items;
	size_t count;
	size_t capacity;
};

/* Add an interval that follows all the others. It stays apart even if it touches the last. */
int npu_intervals_append(struct intervals *set, uint64_t start_ns, uint64_t end_ns);

/* Add an interval anywhere, as one with those that it touches. An empty one changes nothing. */
int npu_intervals_merge(struct intervals *set, uint64_t start_ns, uint64_t end_ns);

/* Forget the first @count. */
void npu_intervals_drop(struct intervals *set, size_t count);

static inline uint64_t minus(uint64_t value, uint64_t less)
{
	return value > less ? value - less : 0;
}

static inline uint64_t length_of(const struct drm_npu_run *run)
{
	return minus(run->end_ns, run->start_ns);
}

/* How much of two intervals is common. */
static inline uint64_t overlap(uint64_t a_start, uint64_t a_end, uint64_t b_start, uint64_t b_end)
{
	return minus(MIN(a_end, b_end), MAX(a_start, b_start));
}

static inline double ratio(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : NAN;
}

/* As much of @value as @part is of @whole, and never more than all of it. */
static inline uint64_t part_of(uint64_t value, uint64_t part, uint64_t whole)
{
	double scaled;

	if (!part || value == whole)
		return MIN(part, value);
	scaled = part < whole ? round((double)value * ratio(part, whole)) : INFINITY;
	return scaled < (double)value ? (uint64_t)scaled : value;
}

#endif /* NPU_ANALYSIS_INTERVALS_H */
