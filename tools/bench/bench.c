// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdarg.h>
#include <stdio.h>

#include <npu/base.h>

#include "bench.h"

void bench_sample(double value, const char *unit, const char *target, const char *fmt, ...)
{
	va_list args;

	printf("sample\t%.9g\t%s\t%s\t", value, unit, target ? target : "");
	va_start(args, fmt);
	vprintf(fmt, args);
	va_end(args);
	putchar('\n');
}

void bench_skip(const char *name, const char *reason)
{
	printf("skip\t%s\t%s\n", reason, name);
}

void bench_check(int ret)
{
	if (ret < 0)
		errx(1, "%s", npu_last_error());
}

double bench_seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
