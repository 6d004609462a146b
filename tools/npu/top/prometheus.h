/* SPDX-License-Identifier: MIT */
#ifndef NPU_PROMETHEUS_H
#define NPU_PROMETHEUS_H

#include <stdint.h>

/*
 * Write @path now and after each of @count periods, or with 0 until a signal. @device may be
 * NPU_DEVICE_ANY. Returns the exit status.
 */
int prometheus_run(const char *path, int device, uint64_t period_ns, uint64_t count);

#endif /* NPU_PROMETHEUS_H */
