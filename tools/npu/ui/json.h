/* SPDX-License-Identifier: MIT */
/*
 * Writes JSON as it goes, so that output of any size needs no memory.
 *
 * Start with "struct json json = { .out = stdout };". @key is NULL at the top and in arrays. A
 * newline follows each top-level value.
 */
#ifndef NPU_JSON_WRITER_H
#define NPU_JSON_WRITER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include <npu/base.h>

struct json {
	FILE *out;
	bool one_line; /* for JSON lines; otherwise each object in an array starts a line */
	bool need_comma;
	unsigned int depth;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

void json_put_string(struct json *json, const char *key, const char *value); /* NULL gives null */
void json_put_u64(struct json *json, const char *key, uint64_t value);
void json_put_i64(struct json *json, const char *key, int64_t value);
void json_put_double(struct json *json, const char *key, double value); /* NaN gives null */
void json_put_bool(struct json *json, const char *key, bool value);

/* A string of 16 hexadecimal digits, since many readers round numbers above 2^53. */
void json_put_hash(struct json *json, const char *key, uint64_t value);

/* An object with every counter, or every property of a target. */
void json_put_counters(struct json *json, const char *key, const struct npu_counters *counters);
void json_put_target(struct json *json, const char *key, const struct npu_target *target);

#endif /* NPU_JSON_WRITER_H */
