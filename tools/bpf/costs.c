// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "cli.h"
#include "costs.h"

struct load {
	struct key key;
	struct cost_model *model;
};

static struct cost_model *get_model(struct costs *costs, struct key key)
{
	return cli_nonnull(index_get(&costs->models, key, sizeof(struct cost_model), NULL));
}

void costs_add_model(struct costs *costs, const struct drm_npu_model_record *record)
{
	const struct drm_npu_record *header = &record->header;
	uint64_t tables = XXH3_64bits((const char *)header + header->fixed_size,
				      header->size - header->fixed_size);
	struct cost_model *model = get_model(costs,
					     (struct key){ record->hash, tables, record->name });
	struct load *load;

	if (!model->map && costs_have_layers(costs)) {
		if (npu_layer_map_from_record(record, &model->map))
			exit(cli_lib_error());
		model->layers = cli_nonnull(
			calloc(npu_layer_map_nr_rows(model->map), sizeof(*model->layers)));
	}

	/* The log forgets at the same moment which models it has sent. */
	if (++costs->nr_loads > DRM_NPU_READER_MODELS) {
		index_free(&costs->loads, NULL);
		costs->nr_loads = 1;
	}
	load = cli_nonnull(
		index_get(&costs->loads, (struct key){ record->id }, sizeof(*load), NULL));
	load->model = model;
}

static struct cost_model *model_of(struct costs *costs, const struct drm_npu_request_record *record)
{
	const struct load *load = index_find(&costs->loads, (struct key){ record->model_id });

	if (load || !record->model_id)
		return load ? load->model : NULL;
	return get_model(costs, (struct key){ record->model_hash, 0, record->model_name });
}

/* NULL if there is no room. */
static struct site *get_site(struct costs *costs, uint64_t stack, const struct cost_model *model,
			     const struct drm_npu_request_record *record)
{
	const struct key key = { stack, model ? (uintptr_t)model : record->device,
				 record->who.comm };
	struct site *site = index_find(&costs->sites, key);
	uint32_t nr_rows;

	if (site)
		return site;
	nr_rows = model && model->map ? npu_layer_map_nr_rows(model->map) : 1;
	if (nr_rows > costs->room - costs->used)
		return NULL;

	site = cli_nonnull(
		index_get(&costs->sites, key, sizeof(*site) + nr_rows * sizeof(*site->rows), NULL));
	site->model = model;
	site->device = record->device;
	site->layered = model && costs_have_layers(costs);
	site->nr_rows = nr_rows;
	costs->used += nr_rows;
	return site;
}

static void attribute(struct cost_model *model, const struct drm_npu_request_record *record)
{
	const struct drm_npu_span *span = &record->tasks;
	const void *tasks = npu_record_element(&record->header, span, 0);
	size_t size = (size_t)span->count * span->stride;

	if (size == model->tasks_size && !memcmp(tasks, model->tasks, size))
		return;
	model->tasks = memcpy(cli_nonnull(realloc(model->tasks, size)), tasks, size);
	model->tasks_size = size;
	memset(model->layers, 0, npu_layer_map_nr_rows(model->map) * sizeof(*model->layers));
	npu_layer_map_attribute(model->map, tasks, span->count, span->stride, model->layers);
}

void costs_add_request(struct costs *costs, uint64_t stack,
		       const struct drm_npu_request_record *record)
{
	const __u64 *counters = record->result.counters.v;
	struct cost_model *model = model_of(costs, record);
	struct site *site = get_site(costs, stack, model, record);

	costs->requests++;
	if (!(npu_record_counter_mask(record) & NPU_COUNTER_BIT(costs->counter)))
		costs->uncounted++;
	if (!site) {
		costs->dropped += counters[costs->counter];
		costs->dropped_ns += counters[NPU_COUNTER_BUSY_NS];
		return;
	}

	site->busy_ns += counters[NPU_COUNTER_BUSY_NS];
	if (!model || !model->map || !record->tasks.count) {
		site->rows[site->nr_rows - 1] += counters[costs->counter];
		return;
	}
	attribute(model, record);
	for (uint32_t row = 0; row < site->nr_rows; row++)
		site->rows[row] += model->layers[row].counters.v[costs->counter];
}

const char *costs_label(const struct site *site, uint32_t row)
{
	if (!site->layered)
		return NULL;
	return site->model->map ? npu_layer_map_row(site->model->map, row)->label : "Unknown";
}

static void release_model(void *item)
{
	struct cost_model *model = item;

	npu_layer_map_free(model->map);
	free(model->tasks);
	free(model->layers);
}

void costs_free(struct costs *costs)
{
	index_free(&costs->sites, NULL);
	index_free(&costs->loads, NULL);
	index_free(&costs->models, release_model);
}
