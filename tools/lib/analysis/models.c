// SPDX-License-Identifier: MIT
/* Sums by model and layer, and which layers were fused. */
#include "capture_models.h"

uint32_t *sets_create(uint32_t count)
{
	uint32_t *sets = cli_calloc(count, sizeof(*sets));

	for (uint32_t i = 0; i < count; i++)
		sets[i] = i;
	return sets;
}

uint32_t sets_find(uint32_t *sets, uint32_t member)
{
	while (sets[member] != member)
		member = sets[member] = sets[sets[member]];
	return member;
}

void sets_join(uint32_t *sets, uint32_t a, uint32_t b)
{
	a = sets_find(sets, a);
	b = sets_find(sets, b);
	sets[a > b ? a : b] = a > b ? b : a;
}

static void find_groups(struct model_sum *model, const struct npu_capture_event *event)
{
	uint32_t *sets = sets_create(model->nr_layers);

	for (uint32_t i = 0; i < event->nr_tasks; i++) {
		const struct npu_layer_share *shares;
		uint32_t count = npu_layer_map_shares(event->layers, event->tasks[i].index,
						      &shares);

		while (--count)
			sets_join(sets, shares[0].row, shares[count].row);
	}
	for (uint32_t row = 0; row < model->nr_layers; row++)
		model->layers[row].group = sets_find(sets, row);
	free(sets);
}

static void describe(struct model_sums *sums, struct model_sum *model,
		     const struct npu_capture_event *event, uint32_t first_row)
{
	model->target = event->request->target;
	model->nr_layers = model->key.minor;
	model->layers = cli_calloc(model->nr_layers, sizeof(*model->layers));
	for (uint32_t i = 0; i < model->nr_layers; i++) {
		struct npu_layer *layer = &model->layers[i].layer;

		*layer = *npu_layer_map_row(event->layers, first_row + i);
		layer->name = index_text(&sums->texts, layer->name);
		layer->op = index_text(&sums->texts, layer->op);
		layer->input_shapes = index_text(&sums->texts, layer->input_shapes);
		layer->output_shapes = index_text(&sums->texts, layer->output_shapes);
	}
	find_groups(model, event);
}

void model_sums_add(struct model_sums *sums, struct scan *scan,
		    const struct npu_capture_event *event)
{
	const struct drm_npu_request_record *request = event->request;
	uint32_t nr_rows = npu_layer_map_nr_rows(event->layers);
	uint32_t first_row = event->nr_tasks ? 0 : nr_rows - 1;
	struct key key = { request->model_hash, nr_rows - first_row, request->model_name };
	const struct npu_layer_cost *costs;
	struct model_sum *model;
	bool added;

	if (request->result.status != DRM_NPU_STATUS_OK)
		return;
	model = index_get(&sums->models, key, sizeof(*model), &added);
	if (added)
		describe(sums, model, event, first_row);

	costs = npu_capture_layer_costs(scan->capture) + first_row;
	counters_add(model->counters.v, request->result.counters.v, NPU_NR_COUNTERS);
	for (uint32_t i = 0; i < model->nr_layers; i++)
		counters_add(model->layers[i].counters.v, costs[i].counters.v,
			     NPU_NR_TASK_COUNTERS);
}

static void release_model(void *item)
{
	free(((struct model_sum *)item)->layers);
}

void model_sums_free(struct model_sums *sums)
{
	index_free(&sums->models, release_model);
	index_free(&sums->texts, NULL);
}
