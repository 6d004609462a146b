// SPDX-License-Identifier: MIT
/* A list with a search tree beside it. */
#include <search.h>
#include <string.h>

#include "cli.h"
#include "index.h"

struct numbered {
	struct key key;
	size_t number;
};

static int compare_keys(const void *a, const void *b)
{
	const struct key *x = a, *y = b;

	if (x->major != y->major)
		return COMPARE(x->major, y->major);
	if (x->minor != y->minor)
		return COMPARE(x->minor, y->minor);
	return x->text && y->text ? strcmp(x->text, y->text) : COMPARE(!!x->text, !!y->text);
}

void *index_get(struct index *index, struct key key, size_t size, bool *added)
{
	struct key **found = tfind(&key, &index->tree, compare_keys), *item;
	size_t text_size, count = index->count;

	if (added)
		*added = !found;
	if (found)
		return *found;

	text_size = key.text ? strlen(key.text) + 1 : 0;
	item = cli_calloc(1, size + text_size);
	*item = key;
	if (key.text)
		item->text = memcpy((char *)item + size, key.text, text_size);
	cli_nonnull(tsearch(item, &index->tree, compare_keys));

	/* The list has room up to the next power of two. */
	if (!(count & (count - 1)))
		index->items = cli_nonnull(
			reallocarray(index->items, count ? 2 * count : 1, sizeof(void *)));
	index->items[index->count++] = item;
	return item;
}

static struct numbered *get_numbered(struct index *index, const char *text)
{
	bool added;
	struct numbered *item = index_get(index, (struct key){ .text = text }, sizeof(*item),
					  &added);

	if (added)
		item->number = index->count - 1;
	return item;
}

size_t index_number(struct index *index, const char *text)
{
	return get_numbered(index, text)->number;
}

const char *index_text(struct index *index, const char *text)
{
	return get_numbered(index, text)->key.text;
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
