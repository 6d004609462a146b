// SPDX-License-Identifier: MIT
#include <endian.h>
#include <string.h>

#include "flatbuffer.h"

/* A vtable starts with its own size and its table's. */
#define VTABLE_HEADER (2 * sizeof(uint16_t))

const uint8_t *fb_bytes(struct fb *fb, uint64_t at, uint64_t size)
{
	if (at > fb->size || size > fb->size - at) {
		fb->damaged = true;
		return NULL;
	}
	return fb->data + at;
}

static uint64_t load(struct fb *fb, uint64_t at, size_t size)
{
	const uint8_t *bytes = fb_bytes(fb, at, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return le64toh(value);
}

static uint64_t follow(struct fb *fb, uint64_t at)
{
	return at + load(fb, at, sizeof(uint32_t));
}

static struct fb_table open_table(struct fb *fb, uint64_t at)
{
	uint64_t vtable = at - (int32_t)load(fb, at, sizeof(int32_t));
	uint64_t vtable_size = load(fb, vtable, sizeof(uint16_t));

	if (vtable_size < VTABLE_HEADER || !fb_bytes(fb, vtable, vtable_size)) {
		fb->damaged = true;
		return (struct fb_table){ .fb = fb };
	}
	return (struct fb_table){
		.fb = fb,
		.present = true,
		.at = at,
		.field_offsets = vtable + VTABLE_HEADER,
		.nr_fields = (vtable_size - VTABLE_HEADER) / sizeof(uint16_t),
	};
}

/* Where a field is, or 0 if the table leaves it out. */
static uint64_t find_field(struct fb_table table, unsigned int field)
{
	uint64_t offset;

	if (field >= table.nr_fields)
		return 0;
	offset = load(table.fb, table.field_offsets + field * sizeof(uint16_t), sizeof(uint16_t));
	return offset ? table.at + offset : 0;
}

struct fb_table fb_root(struct fb *fb)
{
	return open_table(fb, follow(fb, 0));
}

uint64_t fb_scalar(struct fb_table table, unsigned int field, size_t size)
{
	uint64_t at = find_field(table, field);

	return at ? load(table.fb, at, size) : 0;
}

bool fb_has(struct fb_table table, unsigned int field)
{
	return find_field(table, field);
}

float fb_float(struct fb_table table, unsigned int field)
{
	int32_t bits = fb_i32(table, field);
	float value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

struct fb_table fb_table(struct fb_table table, unsigned int field)
{
	uint64_t at = find_field(table, field);

	if (!at)
		return (struct fb_table){ .fb = table.fb };
	return open_table(table.fb, follow(table.fb, at));
}

struct fb_vector fb_vector(struct fb_table table, unsigned int field, uint32_t element_size)
{
	struct fb_vector vector = { .fb = table.fb, .element_size = element_size };
	uint64_t at = find_field(table, field);
	uint64_t count;

	if (!at)
		return vector;
	at = follow(table.fb, at);
	count = load(table.fb, at, sizeof(uint32_t));
	if (count)
		vector.data = fb_bytes(table.fb, at + sizeof(uint32_t), count * element_size);
	if (vector.data)
		vector.count = count;
	return vector;
}

size_t fb_string(struct fb_table table, unsigned int field, char *buf, size_t size)
{
	struct fb_vector text = fb_vector(table, field, 1);
	size_t length = text.count < size ? text.count : size - 1;

	if (text.data)
		memcpy(buf, text.data, length);
	buf[length] = '\0';
	return length;
}

/* Where element @i is; past the end of the data if there is none. */
static uint64_t find_element(struct fb_vector vector, uint32_t i)
{
	if (i >= vector.count)
		return vector.fb->size;
	return vector.data - vector.fb->data + (uint64_t)i * vector.element_size;
}

struct fb_table fb_table_at(struct fb_vector vector, uint32_t i)
{
	return open_table(vector.fb, follow(vector.fb, find_element(vector, i)));
}

int64_t fb_int_at(struct fb_vector vector, uint32_t i)
{
	uint64_t value = load(vector.fb, find_element(vector, i), vector.element_size);

	return vector.element_size == sizeof(int32_t) ? (int32_t)value : (int64_t)value;
}
