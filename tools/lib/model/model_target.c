// SPDX-License-Identifier: MIT
/* Targets as text: the device's properties, by the names that QEMU gives them. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include <npu/model.h>

#include "util.h"

struct property {
	const char *name;
	size_t offset;
	uint32_t initial;
	uint32_t min;
	uint32_t max;
};

#define PROPERTY(field, name, initial, min, max) \
	{ (name), offsetof(struct npu_target, field), (initial), (min), (max) },
#define PROPERTY_NAME(field, name, initial, min, max) " " name

static const struct property properties[] = { NPU_TARGET_PROPERTIES(PROPERTY) };

#define PROPERTIES_END (properties + ARRAY_SIZE(properties))

static uint32_t get(const struct npu_target *target, const struct property *p)
{
	uint32_t value;

	memcpy(&value, (const char *)target + p->offset, sizeof(value));
	return value;
}

static void set(struct npu_target *target, const struct property *p, uint32_t value)
{
	memcpy((char *)target + p->offset, &value, sizeof(value));
}

void npu_target_default(struct npu_target *target)
{
	*target = (struct npu_target){};
	for (const struct property *p = properties; p < PROPERTIES_END; p++)
		set(target, p, p->initial);
}

static int parse_value(struct npu_target *target, const struct property *p, const char *text,
		       int length)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || end != text + length || value < p->min ||
	    value > p->max)
		return npu_fail(-EINVAL, "%s must be a number from %u to %u, not '%.*s'", p->name,
				p->min, p->max, length, text);
	set(target, p, value);
	return 0;
}

static int parse_setting(struct npu_target *target, const char *text, int length)
{
	int key = (int)strcspn(text, "=,");

	for (const struct property *p = properties; p < PROPERTIES_END; p++)
		if (text[key] == '=' && !strncmp(p->name, text, key) && !p->name[key])
			return parse_value(target, p, text + key + 1, length - key - 1);

	return npu_fail(-EINVAL, "'%.*s' is not PROPERTY=VALUE; the target's properties are%s",
			length, text, NPU_TARGET_PROPERTIES(PROPERTY_NAME));
}

int npu_target_parse(struct npu_target *target, const char *settings)
{
	struct npu_target parsed = *target;

	do {
		size_t length = strcspn(settings, ",");
		int err = parse_setting(&parsed, settings, (int)length);

		if (err)
			return err;
		settings += length;
	} while (*settings++);

	*target = parsed;
	return 0;
}

int npu_target_check(const struct npu_target *target)
{
	for (const struct property *p = properties; p < PROPERTIES_END; p++)
		if (get(target, p) < p->min || get(target, p) > p->max)
			return npu_fail(-EINVAL, "the target's %s is %u, not from %u to %u",
					p->name, get(target, p), p->min, p->max);

	for (size_t i = 0; i < ARRAY_SIZE(target->reserved); i++)
		if (target->reserved[i])
			return npu_fail(-EINVAL, "the target has a property that libnpu %s lacks",
					npu_version());
	return 0;
}

const char *npu_target_format(const struct npu_target *target, char *buf, size_t size)
{
	size_t used = 0;

	for (const struct property *p = properties; p < PROPERTIES_END; p++)
		if (used < size)
			used += snprintf(buf + used, size - used, "%s%s=%u", used ? "," : "",
					 p->name, get(target, p));
	return buf;
}
