/* SPDX-License-Identifier: MIT */
/*
 * The rule that shares a task's cost among the layers that it works for. The
 * kernel's tracepoints and libnpu both use it, so that every view agrees.
 */
#ifndef NPU_SHARE_H
#define NPU_SHARE_H

#include "npu_accel.h"

#ifdef __KERNEL__
#include <linux/math64.h>
#define NPU_SHARE_DIVIDE(a, b) div64_u64(a, b)
#else
#define NPU_SHARE_DIVIDE(a, b) ((a) / (b))
#endif

/**
 * npu_share_counter() - Split one counter of a task among its layers.
 * @entries: The task's entries of the layer map, its main layer first.
 * @count: Number of @entries, from 1 to DRM_NPU_MAX_TASK_LAYERS.
 * @counter: Which counter @value is.
 * @value: What the task cost, as npu_task_record_add() gives it.
 * @shares: Output: a part of @value for each of @entries. The parts sum to it.
 *
 * The array's work belongs to the main layer. Anything else goes by weight, and
 * what rounding leaves goes to the largest remainders, or among equals to the
 * lowest layer ID. Those values have 32 bits, so no product overflows.
 */
static inline void npu_share_counter(const struct drm_npu_map_entry *entries, __u32 count,
				     enum npu_counter counter, __u64 value, __u64 *shares)
{
	__u64 total = 0, left = value, rounded_up = 0;
	__u32 i;

	for (i = 0; i < count; i++) {
		total += entries[i].weight;
		shares[i] = 0;
	}
	if (count < 2 || !value || counter == NPU_COUNTER_MACS ||
	    counter == NPU_COUNTER_MAC_CYCLES) {
		shares[0] = value;
		return;
	}

	for (i = 0; i < count; i++) {
		shares[i] = NPU_SHARE_DIVIDE(value * entries[i].weight, total);
		left -= shares[i];
	}
	for (; left; left--) {
		__s64 most = -1;
		__u32 best = 0;

		for (i = 0; i < count; i++) {
			__s64 remainder = value * entries[i].weight - shares[i] * total;

			if (rounded_up >> i & 1)
				continue;
			if (remainder > most ||
			    (remainder == most && entries[i].layer < entries[best].layer)) {
				best = i;
				most = remainder;
			}
		}
		shares[best]++;
		rounded_up |= 1ULL << best;
	}
}

#endif /* NPU_SHARE_H */
