// SPDX-License-Identifier: MIT
/* Builds the tree behind folded stacks and flame graphs. */
#include <string.h>

#include "capture_spans.h"
#include "capture_stacks.h"
#include "text.h"

#define MAX_LAYER_WIDTH 120

/* A new frame has no name yet. */
static struct frame *descend(struct frame *parent, struct key key, uint64_t value)
{
	struct frame *frame = index_get(&parent->children, key, sizeof(*frame), NULL);

	frame->parent = parent;
	frame->depth = parent->depth + 1;
	frame->total += value;
	return frame;
}

static void set_name(struct frame *frame, char *escaped)
{
	frame->name = escaped;
	while ((escaped = strchr(escaped, ';')))
		*escaped = ':';
}

static struct frame *descend_named(struct frame *parent, struct key key, uint64_t value)
{
	struct frame *frame = descend(parent, key, value);

	if (!frame->name)
		set_name(frame, text_escape(key.text[0] ? key.text : "(unnamed)"));
	return frame;
}

static struct frame *descend_process(struct frame *root, const struct drm_npu_identity *who,
				     uint64_t value)
{
	struct frame *frame = descend(root, (struct key){ FRAME_PROCESS, who->pid, who->comm },
				      value);

	if (!frame->name) {
		char *name = cli_asprintf("%s (%u)", who->comm, who->pid);

		set_name(frame, text_escape(name));
		free(name);
	}
	return frame;
}

static struct frame *descend_ranges(struct frame *frame, const struct npu_capture_range *range,
				    uint64_t value)
{
	const char *names[NPU_CAPTURE_MAX_DEPTH];
	size_t depth = 0;

	for (; range; range = range->parent)
		names[depth++] = range->name;
	while (depth--)
		frame = descend_named(frame, (struct key){ FRAME_RANGE, 0, names[depth] }, value);
	return frame;
}

static void add_layers(struct frame *model, struct scan *scan,
		       const struct npu_capture_event *event)
{
	const struct npu_layer_cost *costs = npu_capture_layer_costs(scan->capture);

	for (uint32_t row = 0; row < npu_layer_map_nr_rows(event->layers); row++) {
		const struct npu_layer *layer = npu_layer_map_row(event->layers, row);
		uint64_t value = costs[row].counters.v[scan->selection->metric];
		struct frame *frame;

		if (!value)
			continue;
		frame = descend(model, (struct key){ FRAME_LAYER, (uint32_t)layer->id }, value);
		frame->self += value;
		if (!frame->name)
			set_name(frame, layer_label(layer, MAX_LAYER_WIDTH));
	}
}

struct frame *stacks_next(const struct frame *frame)
{
	if (frame->children.count)
		return frame->children.items[0];
	for (; frame->parent; frame = frame->parent) {
		if (frame->position + 1 < frame->parent->children.count)
			return frame->parent->children.items[frame->position + 1];
	}
	return NULL;
}

/* Layers stand in model order. */
static void lay_out(struct frame *root)
{
	for (struct frame *frame = root, *child; frame; frame = stacks_next(frame)) {
		uint64_t offset = frame->offset;
		size_t position = 0;

		index_sort(&frame->children, NULL);
		index_for_each(child, &frame->children) {
			child->position = position++;
			child->offset = offset;
			offset += child->total;
		}
	}
}

struct frame *stacks_build(struct scan *scan, bool with_layers)
{
	struct frame *root = cli_calloc(1, sizeof(*root));
	int metric = scan->selection->metric;
	const struct npu_capture_event *event;

	root->name = cli_asprintf("all");
	while ((event = scan_next(scan))) {
		const struct drm_npu_request_record *request = event->request;
		uint64_t value = request ? metric_of(event, metric) : 0;
		struct frame *frame;

		if (!value)
			continue;
		root->total += value;
		frame = descend_ranges(descend_process(root, event->who, value), event->range,
				       value);
		frame = descend_named(frame,
				      (struct key){ FRAME_MODEL, request->model_hash,
						    request->model_name },
				      value);
		if (with_layers && metric < NPU_NR_TASK_COUNTERS)
			add_layers(frame, scan, event);
		else
			frame->self += value;
	}
	lay_out(root);
	return root;
}

static void release_frame(void *item)
{
	struct frame *frame = item;

	index_free(&frame->children, release_frame);
	free(frame->name);
}

void stacks_free(struct frame *root)
{
	release_frame(root);
	free(root);
}
