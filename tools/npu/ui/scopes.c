// SPDX-License-Identifier: MIT
/* In "net/block_2/expand/Relu6", the part that says which layer is meant is the rarest. */
#include <string.h>
#include <sys/param.h>

#include "cli.h"
#include "scopes.h"
#include "text.h"

#define MAX_PARTS 16

enum {
	WHOLE_NAME,
	PART
};

struct scope {
	struct key key;
	size_t count;
};

static size_t *count_of(struct index *scopes, uint64_t kind, const char *text)
{
	struct scope *scope = cli_nonnull(index_get(
		scopes, (struct key){ .major = kind, .text = text }, sizeof(*scope), NULL));

	return &scope->count;
}

/* The last part takes all the rest. Returns how many there are. */
static size_t split(char *name, char *parts[MAX_PARTS])
{
	size_t count = 0;

	while (name && count < MAX_PARTS - 1)
		parts[count++] = strsep(&name, "/");
	if (name)
		parts[count++] = name;
	return count;
}

void scopes_add(struct index *scopes, const char *name)
{
	char *copy, *parts[MAX_PARTS];

	if ((*count_of(scopes, WHOLE_NAME, name))++)
		return;
	copy = cli_nonnull(strdup(name));
	for (size_t i = split(copy, parts); i--;)
		(*count_of(scopes, PART, parts[i]))++;
	free(copy);
}

static void join(char *name, char *const *parts, size_t nr_parts)
{
	const char *separator = "";

	for (size_t i = 0; i < nr_parts; i++) {
		if (parts[i]) {
			name = stpcpy(stpcpy(name, separator), parts[i]);
			separator = "/";
		}
	}
}

void scopes_fit(struct index *scopes, char *name, size_t width)
{
	size_t counts[MAX_PARTS] = {}, nr_parts, rarest = SIZE_MAX;
	char *copy, *parts[MAX_PARTS];

	if (text_width(name) <= width)
		return;
	copy = cli_nonnull(strdup(name));
	nr_parts = split(copy, parts);
	for (size_t i = 0; i < nr_parts; i++) {
		counts[i] = *count_of(scopes, PART, parts[i]);
		rarest = MIN(rarest, counts[i]);
	}
	while (text_width(name) > width) {
		size_t commonest = 0;

		for (size_t i = 1; i < nr_parts; i++)
			commonest = counts[i] > counts[commonest] ? i : commonest;
		if (counts[commonest] <= rarest)
			break;
		parts[commonest] = NULL;
		counts[commonest] = 0;
		join(name, parts, nr_parts);
	}
	free(copy);
	text_fit_layer(name, width);
}
