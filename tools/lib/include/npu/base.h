/* SPDX-License-Identifier: MIT */
/*
 * What every part of libnpu shares.
 *
 * A function that can fail returns a negative errno and leaves a message for
 * npu_last_error(). The library never prints or exits.
 *
 * An options struct begins with its size, so that it can grow. Zero in a field
 * means the default, and a NULL pointer means all defaults.
 */
#ifndef NPU_BASE_H
#define NPU_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "npu_counters.h"

#ifdef __cplusplus
extern "C" {
#endif

#define NPU_API __attribute__((visibility("default")))

#define NPU_VERSION_MAJOR 1
#define NPU_VERSION_MINOR 1

/* The most bytes in a layer's label, without its NUL. */
#define NPU_MAX_LABEL_LENGTH 32

/* NPU_OPTS(npu_compile_opts, opts, .strip = true) declares and fills "opts". */
#define NPU_OPTS(type, name, ...) struct type name = { .size = sizeof(struct type), __VA_ARGS__ }

/* The version of the library that is loaded, such as "1.0". */
NPU_API const char *npu_version(void);

/* Why this thread's latest failed call failed, and what to do about it. */
NPU_API const char *npu_last_error(void);

/* CLOCK_MONOTONIC, the clock of all times and deadlines. */
NPU_API uint64_t npu_now_ns(void);

/* Replace @path with @data, or leave it as it was, as libnpu does with the files that it saves. */
NPU_API int npu_file_write(const char *path, const void *data, size_t size);

/* Whether a record's or a device's counter_mask has @counter. One that it lacks is not zero. */
static inline bool npu_has_counter(uint64_t counter_mask, enum npu_counter counter)
{
	return npu_counter_mask(counter_mask) & NPU_COUNTER_BIT(counter);
}

/* A device whose driver does not give its properties has a target of zeroes. */
static inline bool npu_has_target(const struct npu_target *target)
{
	return target->clock_mhz;
}

/* Each returns NULL for a number that it does not know. */
NPU_API const char *npu_counter_name(enum npu_counter counter);
NPU_API const char *npu_counter_unit(enum npu_counter counter);
NPU_API const char *npu_counter_description(enum npu_counter counter);
NPU_API const char *npu_engine_name(enum npu_engine engine);
NPU_API const char *npu_fault_name(enum npu_fault fault);
NPU_API const char *npu_fault_description(enum npu_fault fault);

#ifdef __cplusplus
}
#endif

#endif /* NPU_BASE_H */
