/* SPDX-License-Identifier: MIT */
/* Applying --device, as cli_parse_device() gives it, to the profile log. */
#ifndef NPU_DEVICE_CHOICE_H
#define NPU_DEVICE_CHOICE_H

#include <npu/runtime.h>

/* The kernel's filter has bits for 64 devices. It passes all for any other, so check each record. */
static inline uint64_t device_filter(int choice)
{
	return choice != NPU_DEVICE_ANY && choice < 64 ? 1ULL << choice : 0;
}

static inline bool device_matches(int choice, uint32_t index)
{
	return choice == NPU_DEVICE_ANY || (uint32_t)choice == index;
}

#endif /* NPU_DEVICE_CHOICE_H */
