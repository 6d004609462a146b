// SPDX-License-Identifier: MIT
/* Errors, options and the names of the device's numbers. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "util.h"

#define STRING(x)	   #x
#define EXPANDED_STRING(x) STRING(x)

/* Long enough to list every operator of a model that we cannot run. */
static _Thread_local char last_error[4096];

const char *npu_version(void)
{
	return EXPANDED_STRING(NPU_VERSION_MAJOR) "." EXPANDED_STRING(NPU_VERSION_MINOR);
}

uint64_t npu_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

const char *npu_last_error(void)
{
	return last_error;
}

void npu_set_error(const char *fmt, ...)
{
	char message[sizeof(last_error)];
	int saved_errno = errno;
	va_list args;

	va_start(args, fmt);
	vsnprintf(message, sizeof(message), fmt, args);
	va_end(args);
	memcpy(last_error, message, strlen(message) + 1);
	errno = saved_errno;
}

int npu_opts_copy(void *ours, size_t our_size, const void *theirs)
{
	const unsigned char *bytes = theirs;
	size_t size;

	memset(ours, 0, our_size);
	if (!theirs)
		return 0;

	memcpy(&size, theirs, sizeof(size));
	if (size < sizeof(size))
		return npu_fail(-EINVAL, "the options have no size; declare them with NPU_OPTS()");
	for (size_t i = our_size; i < size; i++) {
		if (bytes[i])
			return npu_fail(-E2BIG, "an option is newer than libnpu %s; upgrade libnpu",
					npu_version());
	}
	memcpy(ours, theirs, size < our_size ? size : our_size);
	return 0;
}

#define COUNTER(name, NAME, unit, description) { #name, unit, description },
#define FAULT(name, NAME, description)	       { #name, NULL, description },
#define LOOK_UP(table, index, field) \
	((size_t)(index) < ARRAY_SIZE(table) ? (table)[index].field : NULL)

struct entry {
	const char *name;
	const char *unit;
	const char *description;
};

static const struct entry counters[] = { NPU_COUNTERS(COUNTER) };
static const struct entry faults[] = { NPU_FAULTS(FAULT) };
static const struct entry engines[] = {
	[NPU_ENGINE_DMA] = { .name = "dma" },
	[NPU_ENGINE_MAC] = { .name = "mac" },
	[NPU_ENGINE_VECTOR] = { .name = "vector" },
};

const char *npu_counter_name(enum npu_counter counter)
{
	return LOOK_UP(counters, counter, name);
}

const char *npu_counter_unit(enum npu_counter counter)
{
	return LOOK_UP(counters, counter, unit);
}

const char *npu_counter_description(enum npu_counter counter)
{
	return LOOK_UP(counters, counter, description);
}

const char *npu_engine_name(enum npu_engine engine)
{
	return LOOK_UP(engines, engine, name);
}

const char *npu_fault_name(enum npu_fault fault)
{
	return LOOK_UP(faults, fault, name);
}

const char *npu_fault_description(enum npu_fault fault)
{
	return LOOK_UP(faults, fault, description);
}
