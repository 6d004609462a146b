// SPDX-License-Identifier: MIT
/*
 * The tree behind folded stacks and flame graphs: process, ranges, model, layer.
 *
 * Layers are no nodes, since each process would pay for all of them. A program costs the same in
 * every successful run, so a model keeps those costs once, and a node only counts such runs.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "scan.h"

#define UNNAMED "(unnamed)"

/* Any name, with a PID or a hash after it. */
#define NAME_SIZE (DRM_NPU_NAME_SIZE + 32)

struct model {
	struct key key;
	bool ambiguous;	  /* another program has its name */
	uint32_t nr_rows; /* of its layer map; 0 until a request has tasks */
	const char **labels;
	uint64_t *usual; /* each row's cost in its first successful request */
};

struct node {
	struct key key; /* its kind, and what tells it from others of that kind */
	uint64_t total;
	struct index children;

	/* Of a model's node alone. The last three are its layers. */
	const struct model *model;
	uint64_t nr_usual; /* requests that cost what is usual */
	uint64_t *unusual; /* each row's cost in the other requests; NULL if there are none */
	uint64_t unknown;  /* the cost of requests that had no tasks or no layer table */
};

struct stacks {
	struct npu_scan *scan;
	bool with_layers;
	struct node root;
	struct index models;
	struct index labels;
	unsigned int max_depth;
	void (*visit)(void *context, const struct npu_frame *frame);
	void *context;
};

/* Gives NULL if memory runs out, or if it had for @parent. */
static struct node *descend(struct node *parent, struct key key, uint64_t value)
{
	struct node *node = parent ? index_get(&parent->children, key, sizeof(*node), NULL) : NULL;

	if (node)
		node->total += value;
	return node;
}

static struct node *descend_ranges(struct node *node, const struct npu_capture_range *range,
				   uint64_t value)
{
	const char *names[NPU_CAPTURE_MAX_DEPTH];
	size_t depth = 0;

	for (; range; range = range->parent)
		names[depth++] = range->name;
	while (depth--)
		node = descend(node, (struct key){ NPU_FRAME_RANGE, 0, names[depth] }, value);
	return node;
}

static int copy_labels(struct stacks *stacks, struct model *model, const struct npu_layer_map *map)
{
	uint32_t nr_rows = npu_layer_map_nr_rows(map);

	model->labels = calloc(nr_rows, sizeof(*model->labels));
	if (!model->labels)
		return npu_fail_nomem();
	for (uint32_t row = 0; row < nr_rows; row++) {
		model->labels[row] = index_text(&stacks->labels,
						npu_layer_map_row(map, row)->label);
		if (!model->labels[row])
			return npu_fail_nomem();
	}
	model->nr_rows = nr_rows;
	return 0;
}

/* Add the latest request's cost to each of *@sums, which starts as NULL. */
static int add_costs(const struct npu_scan *scan, uint32_t nr_rows, uint64_t **sums)
{
	const struct npu_layer_cost *costs = npu_capture_layer_costs(scan->capture);

	*sums = *sums ?: calloc(nr_rows, sizeof(**sums));
	if (!*sums)
		return npu_fail_nomem();
	for (uint32_t row = 0; row < nr_rows; row++)
		(*sums)[row] += costs[row].counters.v[scan->metric];
	return 0;
}

static bool is_usual(const struct npu_scan *scan, const struct model *model)
{
	const struct npu_layer_cost *costs = npu_capture_layer_costs(scan->capture);

	for (uint32_t row = 0; model->usual && row < model->nr_rows; row++) {
		if (model->usual[row] != costs[row].counters.v[scan->metric])
			return false;
	}
	return model->usual;
}

static int add_layers(struct stacks *stacks, struct node *node, struct model *model, uint64_t value)
{
	const struct npu_scan *scan = stacks->scan;
	const struct npu_capture_event *event = scan->event;
	uint32_t nr_rows = npu_layer_map_nr_rows(event->layers);
	int err = 0;

	if (!model->nr_rows && event->nr_tasks && nr_rows > 1)
		err = copy_labels(stacks, model, event->layers);
	if (err || !event->nr_tasks || nr_rows != model->nr_rows) {
		node->unknown += value;
		return err;
	}
	if (!model->usual && event->request->result.status == DRM_NPU_STATUS_OK)
		err = add_costs(scan, nr_rows, &model->usual);
	if (!is_usual(scan, model))
		return err ?: add_costs(scan, nr_rows, &node->unusual);
	node->nr_usual++;
	return 0;
}

static int add(void *context)
{
	struct stacks *stacks = context;
	const struct npu_scan *scan = stacks->scan;
	const struct npu_capture_event *event = scan->event;
	uint64_t value = scan->chosen && event->request ? metric_of(event, scan->metric) : 0;
	struct model *model;
	struct node *node;
	bool with_layers;

	if (!value)
		return 0;
	model = index_get(&stacks->models, model_key(scan, 0), sizeof(*model), NULL);
	if (!model)
		return npu_fail_nomem();
	stacks->root.total += value;
	node = descend(&stacks->root,
		       (struct key){ NPU_FRAME_PROCESS, event->who->pid, event->who->comm }, value);
	node = descend(descend_ranges(node, event->range, value),
		       (struct key){ NPU_FRAME_MODEL, model->key.major, model->key.text }, value);
	if (!node)
		return npu_fail_nomem();
	node->model = model;

	with_layers = stacks->with_layers && is_layer_metric(scan->metric) &&
		      has_layers(event->request);
	stacks->max_depth = MAX(stacks->max_depth,
				2 + (event->range ? event->range->depth : 0) + with_layers);
	return with_layers ? add_layers(stacks, node, model, value) : 0;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct key *)a)->text, ((const struct key *)b)->text);
}

static void mark_ambiguous(struct index *models)
{
	index_sort(models, by_name);
	for (size_t i = 1; i < models->count; i++) {
		struct model *previous = models->items[i - 1], *model = models->items[i];

		if (!by_name(previous, model))
			previous->ambiguous = model->ambiguous = true;
	}
}

static const char *name_of(const struct node *node, char name[NAME_SIZE])
{
	const struct key *key = &node->key;

	if (key->major == NPU_FRAME_ROOT)
		return "all";
	if (key->major == NPU_FRAME_PROCESS)
		snprintf(name, NAME_SIZE, "%s (%" PRIu64 ")", key->text, key->minor);
	else if (node->model && node->model->ambiguous)
		snprintf(name, NAME_SIZE, "%s (%016" PRIx64 ")", key->text, key->minor);
	else
		return key->text[0] ? key->text : UNNAMED;
	return name;
}

/* A model without a layer table still has the row of Unknown. */
static uint32_t nr_layers(const struct node *node)
{
	return node->model ? MAX(node->model->nr_rows, 1) : 0;
}

static uint64_t layer_cost(const struct node *node, uint32_t row)
{
	return (node->nr_usual ? node->nr_usual * node->model->usual[row] : 0) +
	       (node->unusual ? node->unusual[row] : 0) +
	       (row + 1 == nr_layers(node) ? node->unknown : 0);
}

static void walk(struct stacks *stacks, struct node *node, struct npu_frame frame)
{
	struct npu_frame inner = {
		.kind = NPU_FRAME_LAYER,
		.depth = frame.depth + 1,
		.max_depth = frame.max_depth,
		.offset = frame.offset,
	};
	char name[NAME_SIZE];
	struct node *child;

	frame.kind = node->key.major;
	frame.name = name_of(node, name);
	frame.total = node->total;
	frame.self = node->model ? node->total : 0;
	for (uint32_t row = 0; row < nr_layers(node); row++)
		frame.self = minus(frame.self, layer_cost(node, row));
	stacks->visit(stacks->context, &frame);

	for (uint32_t row = 0; node->model && row < nr_layers(node); row++) {
		inner.total = inner.self = layer_cost(node, row);
		if (!inner.total)
			continue;
		inner.name = node->model->nr_rows ? node->model->labels[row] : "Unknown";
		stacks->visit(stacks->context, &inner);
		inner.position++;
		inner.offset += inner.total;
	}
	index_sort(&node->children, NULL);
	index_for_each(child, &node->children) {
		walk(stacks, child, inner);
		inner.position++;
		inner.offset += child->total;
	}
}

static void release_node(void *item)
{
	struct node *node = item;

	index_free(&node->children, release_node);
	free(node->unusual);
}

static void release_model(void *item)
{
	struct model *model = item;

	free(model->labels);
	free(model->usual);
}

static void reset(void *context)
{
	struct stacks *stacks = context;

	index_free(&stacks->root.children, release_node);
	index_free(&stacks->models, release_model);
	index_free(&stacks->labels, NULL);
	stacks->root.total = 0;
	stacks->max_depth = 0;
}

int npu_scan_stacks(struct npu_scan *scan, bool with_layers,
		    void (*visit)(void *context, const struct npu_frame *frame), void *context)
{
	struct stacks stacks = {
		.scan = scan,
		.with_layers = with_layers,
		.visit = visit,
		.context = context,
	};
	int err = npu_scan_read(scan, add, reset, &stacks);

	if (!err) {
		mark_ambiguous(&stacks.models);
		walk(&stacks, &stacks.root, (struct npu_frame){ .max_depth = stacks.max_depth });
	}
	reset(&stacks);
	return err;
}
