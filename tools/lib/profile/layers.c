// SPDX-License-Identifier: MIT
/* From tasks to layers: the layer map, and the cost of each of its rows. */
#include <string.h>
#include <sys/param.h>

#include <npu/profile.h>

#include "labels.h"
#include "model.h"
#include "npu_share.h"
#include "record_check.h"
#include "util.h"

/**
 * struct npu_layer_map - A model's metadata, indexed for attribution.
 * @rows: The layer table, then Unknown.
 * @nr_rows: Entries of @rows.
 * @strings: What @rows point into.
 * @labels: The labels of @rows, but for that of Unknown.
 * @shares: The map's entries.
 * @first_share: Those of task N are from @first_share[N] up to @first_share[N + 1].
 * @nr_tasks: One more than the last task that has an entry.
 * @unknown: The one share in a task that has no entry.
 */
struct npu_layer_map {
	struct npu_layer *rows;
	uint32_t nr_rows;
	char *strings;
	struct npu_label *labels;
	struct npu_layer_share *shares;
	uint32_t *first_share;
	uint32_t nr_tasks;
	struct npu_layer_share unknown;
};

struct array {
	const void *base;
	uint32_t count;
	size_t stride;
};

static const void *element(const struct array *array, uint32_t index)
{
	return (const char *)array->base + index * array->stride;
}

const char *npu_layer_status_name(enum npu_layer_status status)
{
	static const char *const names[] = {
		[NPU_LAYER_EXECUTED] = "executed",
		[NPU_LAYER_FUSED] = "fused",
		[NPU_LAYER_OPTIMIZED_OUT] = "optimized_out",
		[NPU_LAYER_NOT_RUN] = "not_run",
	};

	return (size_t)status < ARRAY_SIZE(names) ? names[status] : "unknown";
}

static int fail_malformed(const char *part, uint32_t index)
{
	return npu_fail(-EBADMSG, "entry %u of the model's %s is malformed", index, part);
}

static int copy_rows(struct npu_layer_map *map, const struct array *layers,
		     const struct array *strings)
{
	map->nr_rows = layers->count + 1;
	map->rows = calloc(map->nr_rows, sizeof(*map->rows));
	map->strings = calloc((size_t)strings->count + 1, 1);
	if (!map->rows || !map->strings)
		return npu_fail_nomem();
	if (strings->count)
		memcpy(map->strings, strings->base, strings->count);

	for (uint32_t i = 0; i < layers->count; i++) {
		const struct drm_npu_layer *layer = element(layers, i);

		if (layer->id <= (i ? map->rows[i - 1].id : NPU_LAYER_UNKNOWN) ||
		    layer->status > DRM_NPU_LAYER_OPTIMIZED_OUT ||
		    MAX(layer->name, layer->op) > strings->count ||
		    MAX(layer->input_shapes, layer->output_shapes) > strings->count)
			return fail_malformed("layer table", i);
		map->rows[i] = (struct npu_layer){
			.id = layer->id,
			.status = layer->status,
			.name = map->strings + layer->name,
			.op = map->strings + layer->op,
			.input_shapes = map->strings + layer->input_shapes,
			.output_shapes = map->strings + layer->output_shapes,
		};
	}
	map->rows[layers->count] = (struct npu_layer){
		.id = NPU_LAYER_UNKNOWN,
		.name = NPU_UNKNOWN_LABEL,
		.label = NPU_UNKNOWN_LABEL,
		.op = "UNKNOWN",
		.input_shapes = "",
		.output_shapes = "",
	};
	map->unknown = (struct npu_layer_share){ layers->count, NPU_LAYER_UNKNOWN, 1 };

	map->labels = npu_label_layers(layers->base, layers->count, layers->stride, map->strings);
	if (!map->labels)
		return npu_fail_nomem();
	for (uint32_t i = 0; i < layers->count; i++)
		map->rows[i].label = map->labels[i].text;
	return 0;
}

static int compare_id(const void *key, const void *row)
{
	int32_t id = *(const int32_t *)key, other = ((const struct npu_layer *)row)->id;

	return (id > other) - (id < other);
}

static uint32_t find_row(const struct npu_layer_map *map, int32_t id)
{
	const struct npu_layer *row = bsearch(&id, map->rows, map->nr_rows - 1, sizeof(*row),
					      compare_id);

	return row ? (uint32_t)(row - map->rows) : map->unknown.row;
}

static int index_shares(struct npu_layer_map *map, const struct array *entries)
{
	const struct drm_npu_map_entry *entry;
	uint32_t nr_started = 0; /* tasks whose first share is known */

	if (!entries->count)
		return 0;
	entry = element(entries, entries->count - 1);
	if (entry->task >= DRM_NPU_MAX_TASKS)
		return fail_malformed("task map", entries->count - 1);
	map->nr_tasks = entry->task + 1;
	map->shares = calloc(entries->count, sizeof(*map->shares));
	map->first_share = calloc(map->nr_tasks + 1, sizeof(*map->first_share));
	if (!map->shares || !map->first_share)
		return npu_fail_nomem();

	for (uint32_t i = 0; i < entries->count; i++) {
		uint32_t row;

		entry = element(entries, i);
		if (!entry->weight || entry->task >= map->nr_tasks || entry->task + 1 < nr_started)
			return fail_malformed("task map", i);
		while (nr_started <= entry->task)
			map->first_share[nr_started++] = i;
		if (i - map->first_share[entry->task] >= DRM_NPU_MAX_TASK_LAYERS)
			return fail_malformed("task map", i);
		row = find_row(map, entry->layer);
		map->shares[i] = (struct npu_layer_share){ row, entry->layer, entry->weight };
		map->rows[row].nr_shares++;
	}
	map->first_share[map->nr_tasks] = entries->count;
	return 0;
}

static int build(struct array layers, struct array entries, struct array strings,
		 struct npu_layer_map **built)
{
	struct npu_layer_map *map = calloc(1, sizeof(*map));
	int err = map ? copy_rows(map, &layers, &strings) : npu_fail_nomem();

	if (!err)
		err = index_shares(map, &entries);
	if (err)
		npu_layer_map_free(map);
	*built = err ? NULL : map;
	return err;
}

static struct array span_array(const struct drm_npu_record *record, const struct drm_npu_span *span)
{
	return (struct array){ npu_record_element(record, span, 0), span->count, span->stride };
}

int npu_layer_map_from_record(const struct drm_npu_model_record *record, struct npu_layer_map **map)
{
	static const struct drm_npu_model_record empty;
	struct drm_npu_record *wide = NULL;
	int err = record ? npu_record_widen(&record->header, &wide) : 0;

	*map = NULL;
	if (err)
		return err;
	record = wide ? (const void *)wide : record ?: &empty;
	err = build(span_array(&record->header, &record->layers),
		    span_array(&record->header, &record->map),
		    span_array(&record->header, &record->strings), map);
	free(wide);
	return err;
}

int npu_layer_map_from_model(const struct npu_model *model, struct npu_layer_map **map)
{
	return build((struct array){ model->layers, model->nr_layers, sizeof(*model->layers) },
		     (struct array){ model->map, model->nr_map_entries, sizeof(*model->map) },
		     (struct array){ model->strings, model->string_bytes, 1 }, map);
}

void npu_layer_map_free(struct npu_layer_map *map)
{
	if (!map)
		return;
	free(map->first_share);
	free(map->shares);
	free(map->labels);
	free(map->strings);
	free(map->rows);
	free(map);
}

uint32_t npu_layer_map_nr_rows(const struct npu_layer_map *map)
{
	return map->nr_rows;
}

const struct npu_layer *npu_layer_map_row(const struct npu_layer_map *map, uint32_t row)
{
	return row < map->nr_rows ? &map->rows[row] : NULL;
}

static inline uint32_t shares_of(const struct npu_layer_map *map, uint32_t index,
				 const struct npu_layer_share **shares)
{
	if (index >= map->nr_tasks || map->first_share[index] == map->first_share[index + 1]) {
		*shares = &map->unknown;
		return 1;
	}
	*shares = &map->shares[map->first_share[index]];
	return map->first_share[index + 1] - map->first_share[index];
}

uint32_t npu_layer_map_shares(const struct npu_layer_map *map, uint32_t index,
			      const struct npu_layer_share **shares)
{
	return shares_of(map, index, shares);
}

static void share_task(const struct npu_task_record *task, const struct npu_layer_share *shares,
		       uint32_t count, struct npu_layer_cost *costs)
{
	struct drm_npu_map_entry entries[DRM_NPU_MAX_TASK_LAYERS];
	__u64 v[NPU_NR_COUNTERS] = {}, parts[DRM_NPU_MAX_TASK_LAYERS];

	npu_task_record_add(task, v);
	for (uint32_t i = 0; i < count; i++)
		entries[i] = (struct drm_npu_map_entry){ task->index, shares[i].id,
							 shares[i].weight };
	for (int counter = 0; counter < NPU_NR_COUNTERS; counter++) {
		if (!v[counter])
			continue;
		npu_share_counter(entries, count, counter, v[counter], parts);
		for (uint32_t i = 0; i < count; i++)
			costs[shares[i].row].counters.v[counter] += parts[i];
	}
}

static inline void cover_task(struct npu_layer_cost *cost, const struct npu_task_record *task)
{
	if (!cost->nr_shares++ || task->start < cost->start)
		cost->start = task->start;
	cost->end = MAX(cost->end, task->start + task->cycles);
}

void npu_layer_map_attribute(const struct npu_layer_map *map, const struct npu_task_record *tasks,
			     size_t count, size_t stride, struct npu_layer_cost *costs)
{
	for (size_t n = 0; n < count; n++) {
		const struct npu_task_record *task =
			(const void *)((const char *)tasks + n * stride);
		const struct npu_layer_share *shares;
		uint32_t nr_shares = shares_of(map, task->index, &shares);

		for (uint32_t i = 0; i < nr_shares; i++)
			cover_task(&costs[shares[i].row], task);
		if (nr_shares == 1)
			npu_task_record_add(task, costs[shares[0].row].counters.v);
		else
			share_task(task, shares, nr_shares, costs);
	}
}
