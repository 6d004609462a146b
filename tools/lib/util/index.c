// SPDX-License-Identifier: MIT
/* A list with a search tree beside it. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "index.h"

static int compare_keys(const void *a, const void *b)
{
	const struct key *x = a, *y = b;

	if (x->major != y->major)
		return COMPARE(x->major, y->major);
	if (x->minor != y->minor)
		return COMPARE(x->minor, y->minor);
	return x->text && y->text ? strcmp(x->text, y->text) : COMPARE(!!x->text, !!y->text);
}

void *index_find(const struct index *index, struct key key)
{
	struct key **found = tfind(&key, &index->tree, compare_keys);

	return found ? *found : NULL;
}

/* The list has room up to the next power of two. */
static bool make_room(struct index *index)
{
	size_t count = index->count;
	void **items;

	if (count & (count - 1))
		return true;
	items = reallocarray(index->items, count ? 2 * count : 1, sizeof(*items));
	if (items)
		index->items = items;
	return items;
}

void *index_get(struct index *index, struct key key, size_t size, bool *added)
{
	struct key *item = index_find(index, key);
	size_t text_size;

	if (added)
		*added = !item;
	if (item)
		return item;

	text_size = key.text ? strlen(key.text) + 1 : 0;
	item = make_room(index) ? calloc(1, size + text_size) : NULL;
	if (!item)
		return NULL;
	*item = key;
	if (key.text)
		item->text = memcpy((char *)item + size, key.text, text_size);
	if (!tsearch(item, &index->tree, compare_keys)) {
		free(item);
		return NULL;
	}
	index->items[index->count++] = item;
	return item;
}

const char *index_text(struct index *index, const char *text)
{
	const struct key *item = index_get(index, (struct key){ .text = text }, sizeof(*item),
					   NULL);

	return item ? item->text : NULL;
}

static int compare_items(const void *a, const void *b, void *context)
{
	int (**compare)(const void *, const void *) = context;
	const void *x = *(void *const *)a, *y = *(void *const *)b;
	int order = *compare ? (*compare)(x, y) : 0;

	return order ? order : compare_keys(x, y);
}

void index_sort(struct index *index, int (*compare)(const void *a, const void *b))
{
	if (index->count)
		qsort_r(index->items, index->count, sizeof(void *), compare_items, &compare);
}

void index_truncate(struct index *index, size_t count, void (*release)(void *item))
{
	while (index->count > count) {
		void *item = index->items[--index->count];

		tdelete(item, &index->tree, compare_keys);
		if (release)
			release(item);
		free(item);
	}
}

void index_free(struct index *index, void (*release)(void *item))
{
	for (size_t i = 0; release && i < index->count; i++)
		release(index->items[i]);
	tdestroy(index->tree, free);
	free(index->items);
	*index = (struct index){};
}
