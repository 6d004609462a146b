// SPDX-License-Identifier: MIT
/*
 * Short, distinct names for a model's layers.
 *
 * A converter names a layer after all that it fused: "net/block_2/expand/Relu6;net/block_2/...".
 * The first of those paths is the output's. Its outer scopes are the same in most layers, and its
 * inner ones repeat the operator. So a label starts after the common scopes, and ends with the first
 * part that tells it from every other: "block_2/expand". Labels that are equal even so get their
 * layers' IDs, as in "dense#7".
 */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "labels.h"
#include "util.h"

/* Only this much of a name counts, which bounds the work for any table. */
#define MAX_PATH_BYTES 512

#define ELLIPSIS ".."
#define ID_MARK	 '#'

struct path {
	const char *text;
	size_t length;
	size_t kept; /* of @length, in the label */
	int32_t id;
	struct npu_label *label;
};

/* A path reads as if it ended in a slash, so that its last part is like the others. */
static unsigned char char_at(const struct path *path, size_t i)
{
	if (i < path->length)
		return path->text[i];
	return i == path->length ? '/' : '\0';
}

static size_t common_length(const struct path *a, const struct path *b)
{
	size_t i = 0;

	while (char_at(a, i) && char_at(a, i) == char_at(b, i))
		i++;
	return i;
}

/* Where the part that holds byte @i ends. */
static size_t part_end(const struct path *path, size_t i)
{
	while (i < path->length && path->text[i] != '/')
		i++;
	return MIN(i, path->length);
}

static void skip(struct path *path, size_t bytes)
{
	while (bytes < path->length && path->text[bytes] == '/')
		bytes++;
	path->text += bytes;
	path->length -= bytes;
}

static void set_path(struct path *path, const char *name)
{
	path->text = name;
	path->length = 0;
	while (path->length < MAX_PATH_BYTES && name[path->length] && name[path->length] != ';')
		path->length++;
	while (path->length && name[path->length - 1] == '/')
		path->length--;
	skip(path, 0);
}

/* Whether @path lies below the first part of @other. */
static bool is_in_scope(const struct path *path, const struct path *other)
{
	size_t end = part_end(other, 0);

	return end < path->length && path->text[end] == '/' &&
	       !memcmp(path->text, other->text, end);
}

/* Drop the scope that most paths begin with, which a majority vote finds. Says if there was one. */
static bool drop_common_scope(struct path *paths, uint32_t count)
{
	struct path leader = paths[0];
	uint32_t lead = 0, members = 0;

	for (uint32_t i = 0; i < count; i++) {
		if (!lead)
			leader = paths[i];
		if (is_in_scope(&paths[i], &leader))
			lead++;
		else if (lead)
			lead--;
	}
	for (uint32_t i = 0; i < count; i++)
		members += is_in_scope(&paths[i], &leader);
	if (members < 2 || members <= count / 2)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		if (is_in_scope(&paths[i], &leader))
			skip(&paths[i], part_end(&leader, 0));
	}
	return true;
}

static int compare_paths(const void *a, const void *b)
{
	size_t i = common_length(a, b);

	return char_at(a, i) - char_at(b, i);
}

/* In sorted order, the path that has most in common with another is its neighbour. */
static void keep_what_differs(struct path *paths, uint32_t count)
{
	size_t before = 0;

	qsort(paths, count, sizeof(*paths), compare_paths);
	for (uint32_t i = 0; i < count; i++) {
		size_t after = i + 1 < count ? common_length(&paths[i], &paths[i + 1]) : 0;

		paths[i].kept = part_end(&paths[i], MAX(before, after));
		before = after;
	}
}

static bool is_inside_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* A path that is too long for its label loses its middle. */
static void write_label(const struct path *path, bool with_id)
{
	size_t room = NPU_MAX_LABEL_LENGTH, head = path->kept, tail = path->kept;
	char id[16] = "";

	if (with_id)
		room -= snprintf(id, sizeof(id), "%c%d", ID_MARK, path->id);
	if (path->kept > room) {
		room -= strlen(ELLIPSIS);
		head = room / 2;
		tail -= room - head;
		while (head && is_inside_character(path->text[head]))
			head--;
		while (tail < path->kept && is_inside_character(path->text[tail]))
			tail++;
	}
	memset(path->label, 0, sizeof(*path->label));
	snprintf(path->label->text, sizeof(path->label->text), "%.*s%s%.*s%s", (int)head,
		 path->text, head < tail ? ELLIPSIS : "", (int)(path->kept - tail),
		 path->text + tail, id);
}

static int compare_labels(const void *a, const void *b)
{
	const struct path *x = a, *y = b;

	return strcmp(x->label->text, y->label->text);
}

/* A label that has the mark already gets an ID too, so that it cannot pass for another's. */
static void mark_equal_labels(struct path *paths, uint32_t count)
{
	bool as_before = false;

	qsort(paths, count, sizeof(*paths), compare_labels);
	for (uint32_t i = 0; i < count; i++) {
		bool as_after = i + 1 < count && !compare_labels(&paths[i], &paths[i + 1]);
		const char *text = paths[i].label->text;

		if (as_before || as_after || !*text || strchr(text, ID_MARK) ||
		    !strcmp(text, NPU_UNKNOWN_LABEL))
			write_label(&paths[i], true);
		as_before = as_after;
	}
}

struct npu_label *npu_label_layers(const struct drm_npu_layer *layers, uint32_t count,
				   size_t stride, const char *strings)
{
	struct npu_label *labels = calloc((size_t)count + 1, sizeof(*labels));
	struct path *paths = calloc((size_t)count + 1, sizeof(*paths));

	if (!labels || !paths) {
		free(labels);
		free(paths);
		return NULL;
	}
	for (uint32_t i = 0; i < count; i++) {
		const struct drm_npu_layer *layer =
			(const void *)((const char *)layers + i * stride);

		paths[i] = (struct path){ .id = layer->id, .label = &labels[i] };
		set_path(&paths[i], strings + layer->name);
		if (!paths[i].length)
			set_path(&paths[i], strings + layer->op);
	}

	while (drop_common_scope(paths, count))
		;
	keep_what_differs(paths, count);
	for (uint32_t i = 0; i < count; i++)
		write_label(&paths[i], false);
	mark_equal_labels(paths, count);
	free(paths);
	return labels;
}
