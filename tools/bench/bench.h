/* SPDX-License-Identifier: MIT */
/* How a benchmark in C reports to tools/bench/run. lib.sh has the same for scripts. */
#ifndef NPU_BENCH_H
#define NPU_BENCH_H

#include <time.h>

/*
 * Report one sample of the figure whose name @fmt gives. The figure is the
 * median of all samples of that name. @target is NULL, or one of <, <=, >= and >
 * followed by a number, such as "<=1.5".
 */
void bench_sample(double value, const char *unit, const char *target, const char *fmt, ...)
	__attribute__((format(printf, 4, 5)));

/* Report that a figure could not be measured, and why. */
void bench_skip(const char *name, const char *reason);

/* Exit with libnpu's message if @ret is negative. */
void bench_check(int ret);

double bench_seconds(clockid_t clock);

#endif /* NPU_BENCH_H */
