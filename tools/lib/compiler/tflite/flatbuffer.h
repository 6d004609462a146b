/* SPDX-License-Identifier: MIT */
/*
 * Reading FlatBuffers that may be damaged.
 *
 * Every access is checked. One that falls outside the data gives zero, or an
 * absent table, or an empty vector, and marks the buffer. So a reader can take
 * many fields and then look at &fb.damaged once, before it acts on them.
 */
#ifndef LIBNPU_COMPILER_FLATBUFFER_H
#define LIBNPU_COMPILER_FLATBUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fb {
	const uint8_t *data;
	size_t size;
	bool damaged;
};

/* In an absent table, @nr_fields is 0 and every field has its default. */
struct fb_table {
	struct fb *fb;
	bool present;
	uint64_t at;
	uint64_t field_offsets;
	uint32_t nr_fields;
};

/* @data has no particular alignment, and is NULL if the vector is empty. */
struct fb_vector {
	struct fb *fb;
	const uint8_t *data;
	uint32_t count;
	uint32_t element_size;
};

/* The @size bytes at @at, or NULL. */
const uint8_t *fb_bytes(struct fb *fb, uint64_t at, uint64_t size);

struct fb_table fb_root(struct fb *fb);

/* An unsigned field of @size bytes. */
uint64_t fb_scalar(struct fb_table table, unsigned int field, size_t size);
bool fb_has(struct fb_table table, unsigned int field);
float fb_float(struct fb_table table, unsigned int field);
struct fb_table fb_table(struct fb_table table, unsigned int field);
struct fb_vector fb_vector(struct fb_table table, unsigned int field, uint32_t element_size);

/* Copy a string into @buf, cut to fit. Returns its length there. */
size_t fb_string(struct fb_table table, unsigned int field, char *buf, size_t size);

struct fb_table fb_table_at(struct fb_vector vector, uint32_t i);

/* An element of a vector of int32 or int64. */
int64_t fb_int_at(struct fb_vector vector, uint32_t i);

static inline uint8_t fb_u8(struct fb_table table, unsigned int field)
{
	return (uint8_t)fb_scalar(table, field, sizeof(uint8_t));
}

static inline int32_t fb_i32(struct fb_table table, unsigned int field)
{
	return (int32_t)fb_scalar(table, field, sizeof(int32_t));
}

static inline struct fb_vector fb_tables(struct fb_table table, unsigned int field)
{
	return fb_vector(table, field, sizeof(uint32_t));
}

static inline struct fb_vector fb_ints(struct fb_table table, unsigned int field)
{
	return fb_vector(table, field, sizeof(int32_t));
}

#endif /* LIBNPU_COMPILER_FLATBUFFER_H */
