/* SPDX-License-Identifier: MIT */
/*
 * Writes JSON as it goes, so that output of any size needs no memory.
 *
 * @key is NULL at the top and in arrays. A newline follows each top-level value.
 */
#ifndef NPU_JSON_WRITER_H
#define NPU_JSON_WRITER_H

#include <stdint.h>

#include <npu/profile.h>

#include "printer.h"

void json_begin_object(struct printer *printer, const char *key);
void json_end_object(struct printer *printer);
void json_begin_array(struct printer *printer, const char *key);
void json_end_array(struct printer *printer);

void json_put_string(struct printer *printer, const char *key,
		     const char *value); /* NULL gives null */
void json_put_u64(struct printer *printer, const char *key, uint64_t value);
void json_put_i64(struct printer *printer, const char *key, int64_t value);
void json_put_double(struct printer *printer, const char *key, double value); /* NaN gives null */
void json_put_bool(struct printer *printer, const char *key, bool value);

/* A string of 16 hexadecimal digits, since many readers round numbers above 2^53. */
void json_put_hash(struct printer *printer, const char *key, uint64_t value);

/* A figure that not every device has: null unless @known. */
void json_put_known(struct printer *printer, const char *key, bool known, uint64_t value);

/* An object with every counter; those that the counter mask @mask lacks are null. */
void json_put_counters(struct printer *printer, const char *key,
		       const struct npu_counters *counters, uint64_t mask);

/* An object with every cause, or null for NULL. */
void json_put_causes(struct printer *printer, const char *key, const struct npu_causes *causes);

/* An object with every property of a target, or null for a device that has none. */
void json_put_target(struct printer *printer, const char *key, const struct npu_target *target);

#endif /* NPU_JSON_WRITER_H */
