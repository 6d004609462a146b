// SPDX-License-Identifier: MIT
/* Sums by model and layer, and which layers were fused. */
#include "models.h"

uint32_t *npu_sets_create(uint32_t count)
{
	uint32_t *sets = calloc(count, sizeof(*sets));

	for (uint32_t i = 0; sets && i < count; i++)
		sets[i] = i;
	return sets;
}

uint32_t npu_sets_find(uint32_t *sets, uint32_t member)
{
	while (sets[member] != member)
		member = sets[member] = sets[sets[member]];
	return member;
}

void npu_sets_join(uint32_t *sets, uint32_t a, uint32_t b)
{
	a = npu_sets_find(sets, a);
	b = npu_sets_find(sets, b);
	sets[MAX(a, b)] = MIN(a, b);
}

static int find_groups(struct model_sum *model, const struct npu_capture_event *event)
{
	uint32_t *sets = npu_sets_create(model->nr_layers);

	if (!sets)
		return npu_fail_nomem();
	for (uint32_t i = 0; i < event->nr_tasks; i++) {
		const struct npu_layer_share *shares;
		uint32_t count = npu_layer_map_shares(event->layers, event->tasks[i].index,
						      &shares);

		while (--count)
			npu_sets_join(sets, shares[0].row, shares[count].row);
	}
	for (uint32_t row = 0; row < model->nr_layers; row++)
		model->layers[row].group = npu_sets_find(sets, row);
	free(sets);
	return 0;
}

/* The event's layer map lasts only as long as the event. */
static int copy_layers(struct model_sums *sums, struct model_sum *model,
		       const struct npu_capture_event *event)
{
	uint32_t nr_rows = npu_layer_map_nr_rows(event->layers);

	model->layers = calloc(nr_rows, sizeof(*model->layers));
	if (!model->layers)
		return npu_fail_nomem();
	model->nr_layers = nr_rows;
	for (uint32_t row = 0; row < nr_rows; row++) {
		struct npu_layer *layer = &model->layers[row].layer;
		const char **texts[] = { &layer->name, &layer->label, &layer->op,
					 &layer->input_shapes, &layer->output_shapes };

		*layer = *npu_layer_map_row(event->layers, row);
		model->layers[row].api.layer = layer;
		for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
			*texts[i] = index_text(&sums->texts, *texts[i]);
			if (!*texts[i])
				return npu_fail_nomem();
		}
	}
	return find_groups(model, event);
}

static int add_layers(struct model_sums *sums, struct model_sum *model, const struct npu_scan *scan)
{
	uint32_t nr_rows = npu_layer_map_nr_rows(scan->event->layers);
	const struct npu_layer_cost *costs;
	const struct npu_causes *causes;
	int err;

	if (!scan->event->nr_tasks || nr_rows == 1)
		return 0;
	err = model->layers ? 0 : copy_layers(sums, model, scan->event);
	if (err || nr_rows != model->nr_layers)
		return err;
	costs = npu_capture_layer_costs(scan->capture);
	causes = npu_capture_layer_causes(scan->capture);
	for (uint32_t row = 0; row < nr_rows; row++) {
		counters_add(&model->layers[row].api.counters, &costs[row].counters);
		npu_causes_add(&model->layers[row].api.causes, &causes[row]);
	}
	model->api.nr_with_layers++;
	return 0;
}

int npu_model_sums_add(struct model_sums *sums, const struct npu_scan *scan)
{
	const struct drm_npu_request_record *request = scan->event->request;
	bool added;
	struct model_sum *model = index_get(&sums->models, model_key(scan, 0), sizeof(*model),
					    &added);

	if (!model)
		return npu_fail_nomem();
	if (added)
		model->api = (struct npu_model_sum){
			.name = model->key.text,
			.has_model = scan->request.has_model,
			.hash = request->model_hash,
			.target = request->target,
			.counter_mask = NPU_ALL_COUNTER_MASK,
		};
	model->api.counter_mask &= npu_counter_mask(request->counter_mask);
	if (request->result.status != DRM_NPU_STATUS_OK) {
		model->api.nr_failed++;
		return 0;
	}
	counters_add(&model->api.counters, &request->result.counters);
	model->metric_sum += metric_of(scan->event, scan->metric);
	return add_layers(sums, model, scan);
}

const struct npu_layer_sum *npu_model_sum_layer(const struct npu_model_sum *model, size_t place)
{
	const struct model_sum *sum = OUTER(model, struct model_sum);

	return place < sum->nr_layers ? &sum->layers[place].api : NULL;
}

static void release_model(void *item)
{
	free(((struct model_sum *)item)->layers);
}

void npu_model_sums_free(struct model_sums *sums)
{
	index_free(&sums->models, release_model);
	index_free(&sums->texts, NULL);
}
