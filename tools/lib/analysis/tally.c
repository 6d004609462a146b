// SPDX-License-Identifier: MIT
/* Groups the events of a capture into rows. A function that gives a row gives NULL without memory. */
#include <inttypes.h>
#include <stdio.h>

#include <npu/runtime.h>

#include "distribution.h"
#include "tally.h"

#define NONE "(none)"

/* A request's row is final at once, so those that miss the top can go as this many pile up. */
#define SPARE_ROWS 4096

struct row {
	struct key key;
	struct npu_row api;
	char number[sizeof("18446744073709551615")]; /* the name of a request, a step or a user */
	double mac_slots; /* the multiply-accumulates that the array had room for while it ran */
	struct distribution cost;
	struct distribution wall;
};

static void release_row(void *item)
{
	struct row *row = item;

	npu_distribution_free(&row->cost);
	npu_distribution_free(&row->wall);
}

/* A row without a @name is called by its @id. */
static struct row *get_row(struct tally *tally, const struct npu_scan *scan, struct key key,
			   const char *name, int64_t id)
{
	const struct npu_capture_event *event = scan->event;
	bool added;
	struct row *row = index_get(&tally->rows, key, sizeof(*row), &added);
	struct npu_row *api;

	if (!row || !added)
		return row;
	api = &row->api;
	snprintf(row->number, sizeof(row->number), "%" PRIu64, (uint64_t)id);
	api->name = api->label = name ? index_text(&tally->texts, name) : row->number;
	api->id = id;
	api->pid = event->who->pid;
	api->comm = index_text(&tally->texts, event->who->comm);
	if (event->request) {
		api->status = npu_status_name(event->request->result.status);
		api->latency_ns = metric_of(event, METRIC_LATENCY);
	}
	if (event->request && scan->request.has_model) {
		api->hash = event->request->model_hash;
		api->model = index_text(&tally->texts, scan->request.model);
		if (!api->model)
			return NULL;
	}
	return api->name && api->comm ? row : NULL;
}

static struct row *step_row(struct tally *tally, const struct npu_scan *scan, uint64_t step)
{
	return get_row(tally, scan, (struct key){ scan->event->who->pid, step }, step ? NULL : NONE,
		       (int64_t)step);
}

static struct row *range_row(struct tally *tally, const struct npu_scan *scan)
{
	const char *path = scan->event->range ? scan->event->range->path : NULL;

	return get_row(tally, scan, (struct key){ .text = path }, path ? path : NONE, 0);
}

static struct row *request_row(struct tally *tally, const struct npu_scan *scan)
{
	const struct drm_npu_request_record *request = scan->event->request;
	const char *cgroup = npu_record_text(&request->header, &request->cgroup);
	const struct drm_npu_identity *who = &request->who;

	switch (tally->view) {
	case NPU_VIEW_PROCESS:
		return get_row(tally, scan, (struct key){ who->pid, 0, who->comm }, who->comm, 0);
	case NPU_VIEW_CGROUP:
		return get_row(tally, scan, (struct key){ .text = cgroup }, cgroup, 0);
	case NPU_VIEW_USER:
		return get_row(tally, scan, (struct key){ who->uid }, NULL, who->uid);
	case NPU_VIEW_DEVICE:
		return get_row(tally, scan, scan->device->key, scan->device->name, request->device);
	case NPU_VIEW_MODEL:
		return get_row(tally, scan, model_key(scan, 0), scan->request.model, 0);
	case NPU_VIEW_STEP:
		return step_row(tally, scan, request->step);
	case NPU_VIEW_RANGE:
		return range_row(tally, scan);
	default:
		return get_row(tally, scan, (struct key){ request->result.id }, NULL,
			       (int64_t)request->result.id);
	}
}

static struct row *layer_row(struct tally *tally, const struct npu_scan *scan,
			     const struct npu_layer *layer)
{
	const char *op = layer->id == NPU_LAYER_UNKNOWN ? layer->name : layer->op;
	const struct row *first;
	struct row *row;

	if (tally->view == NPU_VIEW_OP)
		return get_row(tally, scan, (struct key){ .text = op }, op, 0);
	row = get_row(tally, scan, model_key(scan, (uint32_t)layer->id), layer->name, layer->id);
	if (!row || row->api.op)
		return row;

	first = tally->rows.items[0];
	tally->api.several_models |= row->api.hash != first->api.hash ||
				     row->api.model != first->api.model;
	row->api.status = npu_layer_status_name(layer->status);
	row->api.label = index_text(&tally->texts, layer->label);
	row->api.op = index_text(&tally->texts, layer->op);
	return row->api.label && row->api.op ? row : NULL;
}

static int add_cost(const struct tally *tally, struct row *row,
		    const struct drm_npu_request_record *request,
		    const struct npu_counters *counters, const struct npu_causes *causes,
		    uint64_t value)
{
	npu_causes_add(&row->api.causes, causes);
	row->api.count++;
	row->api.counter_mask |= npu_counter_mask(request->counter_mask);
	counters_add(&row->api.counters, counters);
	row->mac_slots += (double)counters->v[NPU_COUNTER_MAC_CYCLES] * request->target.mac_rows *
			  request->target.mac_cols;
	if (!has_metric(request->counter_mask, tally->metric))
		return 0;
	return npu_distribution_add(&row->cost, value) ? npu_fail_nomem() : 0;
}

static int add_layers(struct tally *tally, const struct npu_scan *scan)
{
	const struct npu_layer_cost *cost = npu_capture_layer_costs(scan->capture);
	const struct npu_causes *causes = npu_capture_layer_causes(scan->capture);
	const struct npu_capture_event *event = scan->event;
	uint32_t nr_rows = npu_layer_map_nr_rows(event->layers);
	int err = 0;

	for (uint32_t i = 0; !err && i < nr_rows; i++, cost++) {
		struct row *row = layer_row(tally, scan, npu_layer_map_row(event->layers, i));
		uint64_t value = cost->counters.v[tally->metric];

		if (!row)
			return npu_fail_nomem();
		/* A layer that did not run would only pull its percentiles down. */
		if (cost->nr_shares || cost->counters.v[NPU_COUNTER_TASKS] || value)
			err = add_cost(tally, row, event->request, &cost->counters, &causes[i],
				       value);
	}
	return err;
}

static int add_annotation(struct tally *tally, const struct npu_scan *scan)
{
	const struct npu_capture_event *event = scan->event;
	struct row *row;

	if (tally->view == NPU_VIEW_STEP && event->kind == NPU_CAPTURE_STEP)
		row = step_row(tally, scan, event->item);
	else if (tally->view == NPU_VIEW_RANGE && event->kind == NPU_CAPTURE_RANGE)
		row = range_row(tally, scan);
	else
		return 0;
	if (!row)
		return npu_fail_nomem();
	if (event->unfinished)
		return 0;
	return npu_distribution_add(&row->wall, event->end_ns - event->begin_ns) ?
		       npu_fail_nomem() :
		       0;
}

static int compare_cost(const void *a, const void *b)
{
	const struct row *x = a, *y = b;

	if (x->cost.sum != y->cost.sum)
		return COMPARE(y->cost.sum, x->cost.sum);
	return COMPARE(y->wall.sum, x->wall.sum);
}

static void keep_top(struct tally *tally)
{
	index_sort(&tally->rows, tally->in_order ? NULL : compare_cost);
	if (tally->top && tally->rows.count > tally->top) {
		tally->api.nr_dropped += tally->rows.count - tally->top;
		index_truncate(&tally->rows, tally->top, release_row);
	}
}

int npu_tally_add(struct tally *tally, const struct npu_scan *scan)
{
	const struct drm_npu_request_record *request = scan->event->request;
	bool by_layer = tally->view == NPU_VIEW_LAYER || tally->view == NPU_VIEW_OP;
	struct row *row;
	uint64_t value;

	if (!request)
		return add_annotation(tally, scan);
	if (by_layer && !has_layers(request))
		return 0;
	value = metric_of(scan->event, tally->metric);
	tally->total += value;
	if (by_layer)
		return add_layers(tally, scan);

	if (tally->view == NPU_VIEW_REQUEST && tally->top &&
	    minus(tally->rows.count / 2, SPARE_ROWS) > tally->top)
		keep_top(tally);
	row = request_row(tally, scan);
	if (!row)
		return npu_fail_nomem();
	return add_cost(tally, row, request, &request->result.counters, request_causes(scan),
			value);
}

void npu_tally_finish(struct tally *tally, const struct npu_scan *scan)
{
	uint64_t cumulative = 0;
	struct row *row;

	keep_top(tally);
	tally->api.metric = npu_metric_name(tally->metric);
	tally->api.unit = npu_metric_unit(tally->metric);
	tally->api.nr_rows = tally->rows.count;
	index_for_each(row, &tally->rows) {
		struct npu_row *api = &row->api;
		double macs = (double)api->counters.v[NPU_COUNTER_MACS];

		/* A row without requests is zero in what the capture counts, and lacks the rest. */
		if (!api->count)
			api->counter_mask = scan->info.counter_mask;
		api->has_cost = has_metric(api->counter_mask, tally->metric);
		api->cost = npu_distribution_statistics(&row->cost);
		api->wall = npu_distribution_statistics(&row->wall);
		cumulative += row->cost.sum;
		api->share = api->has_cost ? ratio(row->cost.sum, tally->total) : NAN;
		api->cumulative_share = ratio(cumulative, tally->total);
		api->mac_utilization = row->mac_slots > 0 ? macs / row->mac_slots : NAN;
		api->bound = npu_bound_name(&api->counters);
	}
}

const struct npu_row *npu_tally_row(const struct tally *tally, size_t place)
{
	const struct row *row = index_at(&tally->rows, place);

	return row ? &row->api : NULL;
}

void npu_tally_free(struct tally *tally)
{
	index_free(&tally->rows, release_row);
	index_free(&tally->texts, NULL);
}
