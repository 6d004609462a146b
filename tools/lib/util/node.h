/* SPDX-License-Identifier: MIT */
/* The device files of the npu module. Functions that fail here set a message. */
#ifndef NPU_NODE_H
#define NPU_NODE_H

#include <stddef.h>

#include "descriptor.h"

struct npu_device;

/* Store N of each /dev/accel/accelN of the npu driver, ascending. Returns how many; never 0. */
int npu_node_list(int *indices, size_t max);

/* Open /dev/accel/accel@index if it is the npu driver's. Returns the descriptor. */
int npu_node_open(int index);

/*
 * Call @fn with a file that takes the ioctls of npu_log.h. That is /dev/npu-profile; failing that,
 * as in a container that was given only a device, it is each of our accel nodes in turn, for as long
 * as @fn returns NPU_NODE_NEXT. Returns what @fn last did, with 0 for NPU_NODE_NEXT.
 */
#define NPU_NODE_NEXT 1
int npu_profiler_visit(int (*fn)(int fd, void *context), void *context);

/*
 * Make one ioctl of npu_log.h, and store 0 or its negative errno in @result. Fails only if there is
 * no file to make it on. The file of @device, which may be NULL, comes first: a process may have
 * given up the right to open another.
 */
int npu_profiler_call(const struct npu_device *device, unsigned long command, void *arg,
		      int *result);

/* All that the parts below the runtime know of a device: it begins with its file. */
static inline const struct npu_descriptor *npu_device_file(const struct npu_device *device)
{
	return (const struct npu_descriptor *)device;
}

#endif /* NPU_NODE_H */
