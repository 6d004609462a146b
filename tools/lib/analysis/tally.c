// SPDX-License-Identifier: MIT
/* Groups the events of a capture into rows. */
#include "capture_tally.h"

#define NONE "(none)"

/* A request's row is final at once, so those that miss the top can go as this many pile up. */
#define SPARE_ROWS 4096

const char *const view_names[] = {
	"process", "cgroup", "device", "model", "request", "layer", "op", "step", "range", NULL,
};

static void release_row(void *item)
{
	struct row *row = item;

	distribution_free(&row->cost);
	distribution_free(&row->wall);
}

/* @name may be NULL. */
static struct row *get_row(struct tally *tally, const struct npu_capture_event *event,
			   struct key key, const char *name, uint64_t number)
{
	bool added;
	struct row *row = index_get(&tally->rows, key, sizeof(*row), &added);

	if (!added)
		return row;
	row->name = name ? index_text(&tally->texts, name) : NULL;
	row->number = number;
	row->pid = event->who->pid;
	row->comm = index_text(&tally->texts, event->who->comm);
	if (event->request) {
		row->model = index_text(&tally->texts, event->request->model_name);
		row->hash = event->request->model_hash;
		row->status = event->request->result.status;
		row->latency_ns = metric_of(event, METRIC_LATENCY);
	}
	return row;
}

static struct row *step_row(struct tally *tally, const struct npu_capture_event *event,
			    uint64_t step)
{
	return get_row(tally, event, (struct key){ event->who->pid, step }, step ? NULL : NONE,
		       step);
}

static struct row *range_row(struct tally *tally, const struct npu_capture_event *event)
{
	const char *path = event->range ? event->range->path : NULL;

	return get_row(tally, event, (struct key){ .text = path }, path ? path : NONE, 0);
}

static struct row *request_row(struct tally *tally, const struct npu_capture_event *event)
{
	const struct drm_npu_request_record *request = event->request;
	const struct drm_npu_identity *who = event->who;
	const char *cgroup = npu_record_text(&request->header, &request->cgroup);

	switch (tally->view) {
	case VIEW_PROCESS:
		return get_row(tally, event, (struct key){ who->pid, 0, who->comm }, who->comm, 0);
	case VIEW_CGROUP:
		return get_row(tally, event, (struct key){ .text = cgroup }, cgroup, 0);
	case VIEW_DEVICE:
		return get_row(tally, event, (struct key){ request->device }, NULL,
			       request->device);
	case VIEW_MODEL:
		return get_row(tally, event, (struct key){ request->model_hash },
			       request->model_name, 0);
	case VIEW_STEP:
		return step_row(tally, event, request->step);
	case VIEW_RANGE:
		return range_row(tally, event);
	default:
		return get_row(tally, event, (struct key){ request->result.id }, NULL,
			       request->result.id);
	}
}

static void add_cost(struct row *row, const struct npu_capture_event *event, const __u64 *counters,
		     size_t nr_counters, uint64_t value)
{
	const struct npu_target *target = &event->request->target;

	counters_add(row->counters, counters, nr_counters);
	row->mac_slots += (double)counters[NPU_COUNTER_MAC_CYCLES] * target->mac_rows *
			  target->mac_cols;
	distribution_add(&row->cost, value);
}

static struct row *layer_row(struct tally *tally, const struct npu_capture_event *event,
			     const struct npu_layer *layer)
{
	const char *op = layer->id == NPU_LAYER_UNKNOWN ? layer->name : layer->op;
	struct key key = { event->request->model_hash, (uint32_t)layer->id };
	struct row *row;

	if (tally->view == VIEW_OP)
		return get_row(tally, event, (struct key){ .text = op }, op, 0);
	row = get_row(tally, event, key, layer->name, (int64_t)layer->id);
	if (!row->op) {
		row->op = index_text(&tally->texts, layer->op);
		row->status = layer->status;
		tally->several_models |= row->hash != ((struct row *)tally->rows.items[0])->hash;
	}
	return row;
}

static void add_layers(struct tally *tally, struct scan *scan,
		       const struct npu_capture_event *event)
{
	const struct npu_layer_cost *cost = npu_capture_layer_costs(scan->capture);
	uint32_t nr_rows = npu_layer_map_nr_rows(event->layers);

	for (uint32_t i = 0; i < nr_rows; i++, cost++) {
		struct row *row = layer_row(tally, event, npu_layer_map_row(event->layers, i));
		const __u64 *counters = cost->counters.v;

		/* A layer that did not run would only pull its percentiles down. */
		if (cost->nr_shares || counters[NPU_COUNTER_TASKS] || counters[tally->metric])
			add_cost(row, event, counters, NPU_NR_TASK_COUNTERS,
				 counters[tally->metric]);
	}
}

static void add_annotation(struct tally *tally, const struct npu_capture_event *event)
{
	struct row *row;

	if (tally->view == VIEW_STEP && event->kind == NPU_CAPTURE_STEP)
		row = step_row(tally, event, event->item);
	else if (tally->view == VIEW_RANGE && event->kind == NPU_CAPTURE_RANGE)
		row = range_row(tally, event);
	else
		return;
	if (!event->unfinished)
		distribution_add(&row->wall, event->end_ns - event->begin_ns);
}

void tally_add(struct tally *tally, struct scan *scan, const struct npu_capture_event *event)
{
	uint64_t value;

	if (!event->request) {
		add_annotation(tally, event);
		return;
	}
	value = metric_of(event, tally->metric);
	tally->total += value;
	if (tally->view == VIEW_LAYER || tally->view == VIEW_OP)
		add_layers(tally, scan, event);
	else
		add_cost(request_row(tally, event), event, event->request->result.counters.v,
			 NPU_NR_COUNTERS, value);

	if (tally->view == VIEW_REQUEST && tally->top &&
	    tally->rows.count / 2 > tally->top + SPARE_ROWS)
		tally_finish(tally);
}

static int compare_cost(const void *a, const void *b)
{
	const struct row *x = a, *y = b;

	if (x->cost.sum != y->cost.sum)
		return COMPARE(y->cost.sum, x->cost.sum);
	return COMPARE(y->wall.sum, x->wall.sum);
}

void tally_finish(struct tally *tally)
{
	index_sort(&tally->rows, tally->in_order ? NULL : compare_cost);
	if (tally->top && tally->rows.count > tally->top) {
		tally->dropped_rows += tally->rows.count - tally->top;
		index_truncate(&tally->rows, tally->top, release_row);
	}
}

void tally_free(struct tally *tally)
{
	index_free(&tally->rows, release_row);
	index_free(&tally->texts, NULL);
}
