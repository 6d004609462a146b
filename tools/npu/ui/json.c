// SPDX-License-Identifier: MIT
/* The JSON writer. */
#include <inttypes.h>
#include <math.h>

#include "json.h"
#include "text.h"

static void begin_value(struct printer *printer, const char *key, bool starts_line)
{
	if (printer->need_comma)
		putc_unlocked(',', printer->out);
	if (starts_line)
		fputs_unlocked("\n  ", printer->out);
	else if (printer->need_comma)
		putc_unlocked(' ', printer->out);
	if (key) {
		text_print_json(printer->out, key);
		fputs_unlocked(": ", printer->out);
	}
}

static void end_value(struct printer *printer)
{
	printer->need_comma = printer->depth;
	if (!printer->depth)
		putc_unlocked('\n', printer->out);
}

static void begin_container(struct printer *printer, const char *key, char bracket)
{
	begin_value(printer, key, bracket == '{' && !key && printer->depth && !printer->one_line);
	putc_unlocked(bracket, printer->out);
	printer->depth++;
	printer->need_comma = false;
}

static void end_container(struct printer *printer, char bracket)
{
	putc_unlocked(bracket, printer->out);
	printer->depth--;
	end_value(printer);
}

void json_begin_object(struct printer *printer, const char *key)
{
	begin_container(printer, key, '{');
}

void json_end_object(struct printer *printer)
{
	end_container(printer, '}');
}

void json_begin_array(struct printer *printer, const char *key)
{
	begin_container(printer, key, '[');
}

void json_end_array(struct printer *printer)
{
	end_container(printer, ']');
}

#define put_formatted(printer, key, ...)              \
	do {                                          \
		begin_value(printer, key, false);     \
		fprintf((printer)->out, __VA_ARGS__); \
		end_value(printer);                   \
	} while (0)

void json_put_string(struct printer *printer, const char *key, const char *value)
{
	begin_value(printer, key, false);
	if (value)
		text_print_json(printer->out, value);
	else
		fputs_unlocked("null", printer->out);
	end_value(printer);
}

void json_put_u64(struct printer *printer, const char *key, uint64_t value)
{
	put_formatted(printer, key, "%" PRIu64, value);
}

void json_put_known(struct printer *printer, const char *key, bool known, uint64_t value)
{
	if (known)
		json_put_u64(printer, key, value);
	else
		json_put_string(printer, key, NULL);
}

void json_put_i64(struct printer *printer, const char *key, int64_t value)
{
	put_formatted(printer, key, "%" PRId64, value);
}

void json_put_double(struct printer *printer, const char *key, double value)
{
	if (isfinite(value))
		put_formatted(printer, key, "%.15g", value);
	else
		json_put_string(printer, key, NULL);
}

void json_put_bool(struct printer *printer, const char *key, bool value)
{
	put_formatted(printer, key, "%s", value ? "true" : "false");
}

void json_put_hash(struct printer *printer, const char *key, uint64_t value)
{
	put_formatted(printer, key, "\"%016" PRIx64 "\"", value);
}

void json_put_counters(struct printer *printer, const char *key,
		       const struct npu_counters *counters, uint64_t mask)
{
	json_begin_object(printer, key);
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		json_put_known(printer, npu_counter_name(i), npu_has_counter(mask, i),
			       counters->v[i]);
	json_end_object(printer);
}

#define PUT_PROPERTY(field, ...) json_put_u64(printer, #field, target->field);

void json_put_target(struct printer *printer, const char *key, const struct npu_target *target)
{
	if (!npu_has_target(target)) {
		json_put_string(printer, key, NULL);
		return;
	}
	json_begin_object(printer, key);
	NPU_TARGET_PROPERTIES(PUT_PROPERTY)
	json_end_object(printer);
}

void json_put_causes(struct printer *printer, const char *key, const struct npu_causes *causes)
{
	if (!causes)
		return json_put_string(printer, key, NULL);
	json_begin_object(printer, key);
	for (int cause = 0; cause < NPU_NR_CAUSES; cause++)
		json_put_u64(printer, npu_cause_name(cause), causes->v[cause]);
	json_end_object(printer);
}
