/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_SOURCES_H
#define NPU_SOURCES_H

#include <linux/mutex.h>
#include <linux/npu_source.h>

/* By ascending index. Changed under the lock, and read under it or under RCU. */
extern struct list_head npu_sources;
extern struct mutex npu_sources_lock;

/* Whether a mask of devices, in which 0 stands for all, has the one of this @index. */
static inline bool npu_devices_include(u64 devices, unsigned int index)
{
	return !devices || (index < BITS_PER_LONG_LONG && devices & BIT_ULL(index));
}

void npu_sources_sync(void);
bool npu_sources_lack(u64 devices, enum npu_counter counter);

#endif /* NPU_SOURCES_H */
