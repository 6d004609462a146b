/* SPDX-License-Identifier: MIT */
/*
 * A set of items of one type, which is both searched by key and listed. libnpu does not export
 * it: the npu command links a copy of its own.
 */
#ifndef NPU_INDEX_H
#define NPU_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every item begins with its key. The text may be NULL; an item has a copy of its own. */
struct key {
	uint64_t major;
	uint64_t minor;
	const char *text;
};

/* Start from all zeroes. */
struct index {
	void **items; /* in the order added, until they are sorted */
	size_t count;
	void *tree;
};

#define index_for_each(item, index) \
	for (size_t item##_at = 0;  \
	     item##_at < (index)->count && ((item) = (index)->items[item##_at], 1); item##_at++)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The item with @key, or NULL. */
void *index_find(const struct index *index, struct key key);

/*
 * Find the item, or add one of @size bytes, zero but for its key. @added, unless NULL, says which.
 * Gives NULL if memory runs out.
 */
void *index_get(struct index *index, struct key key, size_t size, bool *added);

/* The item at @place in the list; NULL past its end. */
static inline void *index_at(const struct index *index, size_t place)
{
	return place < index->count ? index->items[place] : NULL;
}

/* A copy of @text that lasts as long as @index, which holds nothing else; NULL without memory. */
const char *index_text(struct index *index, const char *text);

/* Items that @compare finds equal, or all if it is NULL, go by key. */
void index_sort(struct index *index, int (*compare)(const void *a, const void *b));

/* Keep the first @count items. @release, unless NULL, frees what an item points to. */
void index_truncate(struct index *index, size_t count, void (*release)(void *item));
void index_free(struct index *index, void (*release)(void *item));

#endif /* NPU_INDEX_H */
