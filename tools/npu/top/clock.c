// SPDX-License-Identifier: MIT
/* Periods, and the time of day. */
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

#include "clock.h"

#define NS_PER_MS     1000000
#define NS_PER_SECOND 1000000000ULL

int period_timeout_ms(uint64_t due_ns)
{
	uint64_t now_ns = npu_now_ns();

	return due_ns > now_ns ? MIN(howmany(due_ns - now_ns, NS_PER_MS), INT_MAX) : 0;
}

uint64_t period_next_due(uint64_t due_ns, uint64_t period_ns)
{
	return due_ns + ((npu_now_ns() - due_ns) / period_ns + 1) * period_ns;
}

static time_t wall_time(uint64_t ns, unsigned int *milliseconds)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	ns += now.tv_sec * NS_PER_SECOND + now.tv_nsec - npu_now_ns();
	*milliseconds = ns % NS_PER_SECOND / NS_PER_MS;
	return ns / NS_PER_SECOND;
}

const char *wall_local_time(char buf[WALL_TIME_SIZE], uint64_t ns, bool milliseconds)
{
	unsigned int ms;
	time_t seconds = wall_time(ns, &ms);
	size_t length = strftime(buf, WALL_TIME_SIZE, "%T", localtime_r(&seconds, &(struct tm){}));

	if (milliseconds)
		snprintf(buf + length, WALL_TIME_SIZE - length, ".%03u", ms);
	return buf;
}

const char *wall_utc_time(char buf[WALL_TIME_SIZE], uint64_t ns)
{
	unsigned int ms;
	time_t seconds = wall_time(ns, &ms);
	size_t length = strftime(buf, WALL_TIME_SIZE, "%FT%T", gmtime_r(&seconds, &(struct tm){}));

	snprintf(buf + length, WALL_TIME_SIZE - length, ".%03uZ", ms);
	return buf;
}
