/* SPDX-License-Identifier: MIT */
#ifndef NPU_HELD_H
#define NPU_HELD_H

#include <stdint.h>

/* npu_range_end_item() for a caller that annotates again at once, so that one write does for both. */
void npu_range_end_held(uint64_t range, uint64_t item);

#endif /* NPU_HELD_H */
