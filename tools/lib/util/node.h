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

/**
 * struct npu_profiler - The files that take the ioctls of npu_log.h. Start from all zeroes.
 * @files: /dev/npu-profile; or failing that, as in a container that was given only devices, each of
 *	our accel nodes.
 * @count: How many files there are.
 * @expires_ns: When to look for the files again, since accel nodes come and go.
 */
struct npu_profiler {
	struct npu_descriptor *files;
	int count;
	uint64_t expires_ns;
};

/* Open the files unless they are open, and still ours. On success there is at least one. */
int npu_profiler_open(struct npu_profiler *profiler);
void npu_profiler_close(struct npu_profiler *profiler);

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
