/* SPDX-License-Identifier: MIT */
/* The periods of the live commands, and the time of day that they print. */
#ifndef NPU_CLOCK_H
#define NPU_CLOCK_H

#include <npu/base.h>

/* For poll(): the milliseconds to @due_ns, rounded up. */
int period_timeout_ms(uint64_t due_ns);

/* The first end of a period that is still to come, on the grid of @due_ns. */
uint64_t period_next_due(uint64_t due_ns, uint64_t period_ns);

#define WALL_TIME_SIZE 32

/* A time of npu_now_ns() by the wall clock: local "12:34:56", or in UTC as RFC 3339 has it. */
const char *wall_local_time(char buf[WALL_TIME_SIZE], uint64_t ns, bool milliseconds);
const char *wall_utc_time(char buf[WALL_TIME_SIZE], uint64_t ns);

#endif /* NPU_CLOCK_H */
