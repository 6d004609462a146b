// SPDX-License-Identifier: MIT
/* The JSON writer. */
#include <inttypes.h>
#include <math.h>

#include "json.h"
#include "text.h"

static void begin_value(struct json *json, const char *key, bool starts_line)
{
	if (json->need_comma)
		putc_unlocked(',', json->out);
	if (starts_line)
		fputs_unlocked("\n  ", json->out);
	else if (json->need_comma)
		putc_unlocked(' ', json->out);
	if (key) {
		text_print_json(json->out, key);
		fputs_unlocked(": ", json->out);
	}
}

static void end_value(struct json *json)
{
	json->need_comma = json->depth;
	if (!json->depth)
		putc_unlocked('\n', json->out);
}

static void begin_container(struct json *json, const char *key, char bracket)
{
	begin_value(json, key, bracket == '{' && !key && json->depth && !json->one_line);
	putc_unlocked(bracket, json->out);
	json->depth++;
	json->need_comma = false;
}

static void end_container(struct json *json, char bracket)
{
	putc_unlocked(bracket, json->out);
	json->depth--;
	end_value(json);
}

void json_begin_object(struct json *json, const char *key)
{
	begin_container(json, key, '{');
}

void json_end_object(struct json *json)
{
	end_container(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
	begin_container(json, key, '[');
}

void json_end_array(struct json *json)
{
	end_container(json, ']');
}

#define put_formatted(json, key, ...)              \
	do {                                       \
		begin_value(json, key, false);     \
		fprintf((json)->out, __VA_ARGS__); \
		end_value(json);                   \
	} while (0)

void json_put_string(struct json *json, const char *key, const char *value)
{
	begin_value(json, key, false);
	if (value)
		text_print_json(json->out, value);
	else
		fputs_unlocked("null", json->out);
	end_value(json);
}

void json_put_u64(struct json *json, const char *key, uint64_t value)
{
	put_formatted(json, key, "%" PRIu64, value);
}

void json_put_i64(struct json *json, const char *key, int64_t value)
{
	put_formatted(json, key, "%" PRId64, value);
}

void json_put_double(struct json *json, const char *key, double value)
{
	if (isfinite(value))
		put_formatted(json, key, "%.15g", value);
	else
		json_put_string(json, key, NULL);
}

void json_put_bool(struct json *json, const char *key, bool value)
{
	put_formatted(json, key, "%s", value ? "true" : "false");
}

void json_put_hash(struct json *json, const char *key, uint64_t value)
{
	put_formatted(json, key, "\"%016" PRIx64 "\"", value);
}

void json_put_counters(struct json *json, const char *key, const struct npu_counters *counters)
{
	json_begin_object(json, key);
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		json_put_u64(json, npu_counter_name(i), counters->v[i]);
	json_end_object(json);
}

#define PUT_PROPERTY(field, ...) json_put_u64(json, #field, target->field);

void json_put_target(struct json *json, const char *key, const struct npu_target *target)
{
	json_begin_object(json, key);
	NPU_TARGET_PROPERTIES(PUT_PROPERTY)
	json_end_object(json);
}
