// SPDX-License-Identifier: MIT
/* What changed between two captures, per request and layer by layer, and whether that may pass. */
#include <stdio.h>
#include <string.h>

#include "matching.h"

#define DEFAULT_FLOOR 0.1
#define NOTE_SIZE     128

struct row {
	struct key key; /* its place */
	struct npu_diff_row api;
};

struct reading {
	struct npu_scan *scan;
	struct model_sums sums;
};

struct npu_diff {
	struct npu_diff_opts opts;
	struct reading sides[NR_SIDES];
	struct npu_diff_info info;
	struct index rows;
	struct index texts;
	size_t nr_pairs;
	size_t nr_regressed;
	size_t nr_in_time; /* compared models that fell back from cycles to time */
};

/* A model on both sides, or on one. */
struct pair {
	struct npu_diff *diff;
	const struct model_sum *models[NR_SIDES];
	const char *name;
	int metric;
	double totals[NR_SIDES];
};

static uint64_t nr_successes(const struct model_sum *model)
{
	return model->api.counters.v[NPU_COUNTER_REQUESTS];
}

static bool is_removed(const struct npu_diff *diff, const char *model)
{
	for (const char *const *name = diff->opts.removed; name && *name; name++) {
		if (!strcmp(*name, model))
			return true;
	}
	return false;
}

static bool grew_too_much(const struct npu_diff *diff, const struct npu_diff_row *row)
{
	return (row->after - row->before) * 100 > diff->opts.threshold * row->before;
}

/* The caller has filled in the costs, the verdict and the texts of the layers. */
static int add_row(const struct pair *pair, struct npu_diff_row api)
{
	const char **texts[] = { &api.ids, &api.op, &api.note };
	double growth = api.after - api.before;
	struct npu_diff *diff = pair->diff;
	struct row *row;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		*texts[i] = index_text(&diff->texts, *texts[i]);
		if (!*texts[i])
			return npu_fail_nomem();
	}
	api.model = pair->name;
	api.metric = npu_metric_name(pair->metric);
	api.change = growth == 0 ? 0 : api.before > 0 ? growth / api.before : NAN;
	if (!diff->opts.gate)
		api.verdict = NPU_VERDICT_PASSED;
	diff->info.nr_refused += api.verdict != NPU_VERDICT_PASSED;
	diff->nr_regressed += api.verdict == NPU_VERDICT_REGRESSED;

	row = index_get(&diff->rows, (struct key){ diff->rows.count }, sizeof(*row), NULL);
	if (!row)
		return npu_fail_nomem();
	row->api = api;
	return 0;
}

static int add_layer_row(void *context, const struct layer_match *match)
{
	const struct pair *pair = context;
	const struct npu_diff_opts *opts = &pair->diff->opts;
	struct npu_diff_row row = {
		.name = match->layer->name,
		.label = match->layer->label,
		.ids = match->ids,
		.op = match->ops,
		.before = ratio(match->sums[BEFORE], pair->models[BEFORE]->api.nr_with_layers),
		.after = ratio(match->sums[AFTER], pair->models[AFTER]->api.nr_with_layers),
		.note = match->note,
	};

	if (!opts->total_only && grew_too_much(pair->diff, &row) &&
	    (row.after - row.before) * 100 >= opts->floor * pair->totals[BEFORE])
		row.verdict = NPU_VERDICT_REGRESSED;
	return add_row(pair, row);
}

static bool has_cost(const struct model_sum *model, int metric)
{
	return model && has_metric(model->api.counter_mask, metric);
}

static void find_totals(struct pair *pair)
{
	const struct npu_scan *scan = pair->diff->sides[BEFORE].scan;

	pair->metric = scan->default_metric ? NPU_COUNTER_BUSY_CYCLES : scan->metric;
	for (int side = 0; scan->default_metric && side < NR_SIDES; side++) {
		if (pair->models[side] && !has_cost(pair->models[side], NPU_COUNTER_BUSY_CYCLES))
			pair->metric = NPU_COUNTER_BUSY_NS;
	}
	for (int side = 0; side < NR_SIDES; side++) {
		const struct model_sum *model = pair->models[side];

		pair->totals[side] = NAN;
		if (has_cost(model, pair->metric))
			pair->totals[side] = ratio(pair->metric < METRIC_LATENCY ?
							   model->api.counters.v[pair->metric] :
							   model->metric_sum,
						   nr_successes(model));
	}
}

/* A model that lacks a cost on some side. It passes only if nothing that worked has been lost. */
static void judge_lone_total(const struct pair *pair, struct npu_diff_row *row)
{
	const struct model_sum *before = pair->models[BEFORE], *after = pair->models[AFTER];

	if (!after && is_removed(pair->diff, pair->name)) {
		row->note = "removed";
	} else if (!after) {
		row->note = "only before";
		row->verdict = NPU_VERDICT_MISSING;
	} else if (!nr_successes(after)) {
		row->note = "all failed after";
		row->verdict = NPU_VERDICT_FAILED;
	} else if (!before) {
		row->note = "only after";
	} else if (!nr_successes(before)) {
		row->note = "all failed before";
	} else {
		row->note = "not counted";
		if (has_cost(before, pair->metric))
			row->verdict = NPU_VERDICT_MISSING;
	}
	pair->diff->info.nr_missing += row->verdict == NPU_VERDICT_MISSING;
	pair->diff->info.nr_failed += row->verdict == NPU_VERDICT_FAILED;
}

static void add_note(char note[NOTE_SIZE], bool applies, const char *words)
{
	size_t used = strlen(note);

	if (applies)
		snprintf(note + used, NOTE_SIZE - used, "%s%s", used ? ", " : "", words);
}

/* One of the two may be NULL. */
static int compare_models(struct npu_diff *diff, const char *name, const struct model_sum *before,
			  const struct model_sum *after)
{
	struct npu_diff_row row = { .name = "(total)", .label = "(total)", .ids = "", .op = "" };
	struct pair pair = { .diff = diff, .models = { before, after }, .name = name };
	char note[NOTE_SIZE] = "";
	bool with_layers;
	int err = 0;

	find_totals(&pair);
	row.before = pair.totals[BEFORE];
	row.after = pair.totals[AFTER];
	if (!before || !after || isnan(row.before) || isnan(row.after)) {
		judge_lone_total(&pair, &row);
		return add_row(&pair, row);
	}

	diff->info.nr_compared++;
	diff->nr_in_time += diff->sides[BEFORE].scan->default_metric &&
			    pair.metric == NPU_COUNTER_BUSY_NS;
	with_layers = before->nr_layers && after->nr_layers;
	if (with_layers && is_layer_metric(pair.metric))
		err = npu_match_layers(pair.models, pair.metric, add_layer_row, &pair);
	add_note(note, !with_layers, "no layers");
	add_note(note,
		 memcmp(&before->api.target, &after->api.target, sizeof(struct npu_target)) != 0,
		 "target differs");
	add_note(note, after->api.nr_failed, "some failed after");
	row.note = note;
	if (grew_too_much(diff, &row))
		row.verdict = NPU_VERDICT_REGRESSED;
	return err ?: add_row(&pair, row);
}

enum likeness {
	SAME_MODEL,
	SAME_NAME,
	SAME_PROGRAM,
	ONLY_MODELS,
	NR_LIKENESSES
};

static bool is_like(const struct npu_diff *diff, const struct model_sum *before,
		    const struct model_sum *after, enum likeness likeness)
{
	const struct npu_model_sum *a = &before->api, *b = &after->api;

	switch (likeness) {
	case SAME_MODEL:
		return a->hash == b->hash && !strcmp(a->name, b->name);
	case SAME_NAME:
		return !strcmp(a->name, b->name);
	case SAME_PROGRAM:
		return a->has_model && a->hash == b->hash && !is_removed(diff, before->api.name);
	default:
		return diff->sides[BEFORE].sums.models.count == 1 &&
		       diff->sides[AFTER].sums.models.count == 1 &&
		       !is_removed(diff, before->api.name);
	}
}

/* Give each model from before its partner, or NULL, and note in @taken which those are. */
static void pair_models(struct npu_diff *diff, const struct model_sum **partners, bool *taken)
{
	const struct index *before = &diff->sides[BEFORE].sums.models;
	const struct index *after = &diff->sides[AFTER].sums.models;

	for (int likeness = 0; likeness < NR_LIKENESSES; likeness++) {
		for (size_t i = 0; i < before->count; i++) {
			for (size_t j = 0; j < after->count && !partners[i]; j++) {
				if (taken[j] ||
				    !is_like(diff, before->items[i], after->items[j], likeness))
					continue;
				partners[i] = after->items[j];
				taken[j] = true;
				diff->nr_pairs++;
			}
		}
	}
}

static int compare(struct npu_diff *diff)
{
	const struct index *before = &diff->sides[BEFORE].sums.models;
	const struct index *after = &diff->sides[AFTER].sums.models;
	const struct model_sum **partners = calloc(before->count, sizeof(void *));
	bool *taken = calloc(after->count, sizeof(*taken));
	const struct npu_scan *scan = diff->sides[BEFORE].scan;
	int err = partners && taken ? 0 : npu_fail_nomem(), metric = scan->metric;

	if (!err)
		pair_models(diff, partners, taken);
	for (size_t i = 0; !err && i < before->count; i++) {
		const struct model_sum *named = partners[i] ?: before->items[i];

		err = compare_models(diff, named->api.name, before->items[i], partners[i]);
	}
	for (size_t j = 0; !err && j < after->count; j++) {
		const struct model_sum *added = after->items[j];

		if (!taken[j])
			err = compare_models(diff, added->api.name, NULL, added);
	}
	free(partners);
	free(taken);

	if (scan->default_metric && diff->info.nr_compared)
		metric = diff->nr_in_time == diff->info.nr_compared ? NPU_COUNTER_BUSY_NS :
								      NPU_COUNTER_BUSY_CYCLES;
	diff->info.metric = npu_metric_name(metric);
	for (size_t i = 0; !err && i < diff->rows.count; i++)
		diff->info.mixed_metrics |= npu_diff_row(diff, i)->metric != diff->info.metric;
	return err;
}

static int add_request(void *context)
{
	struct reading *reading = context;

	if (!reading->scan->chosen || !reading->scan->event->request)
		return 0;
	return npu_model_sums_add(&reading->sums, reading->scan);
}

static int read_side(struct reading *reading, struct npu_scan *scan)
{
	const struct model_sum *model;
	int err;

	reading->scan = scan;
	err = npu_scan_read(scan, add_request, NULL, reading);
	if (err)
		return err;
	index_for_each(model, &reading->sums.models) {
		if (nr_successes(model))
			return 0;
	}
	return npu_fail(-ENODATA, "%s has no successful request to compare", scan->path);
}

static int check_opts(const struct npu_scan *before, const struct npu_scan *after,
		      const struct npu_diff_opts *opts)
{
	if (before->default_metric != after->default_metric ||
	    (!before->default_metric && before->metric != after->metric))
		return npu_fail(-EINVAL, "the two scans must ask for the same metric");
	if (before->metric == METRIC_LATENCY)
		return npu_fail(-EINVAL, "a diff compares counters; try busy_ns or queue_ns");
	/* No comparison with NaN holds, so such a gate would pass everything. */
	if (!(opts->threshold >= 0) || isnan(opts->floor))
		return npu_fail(-EINVAL, "the threshold and the floor must be percentages");
	return 0;
}

int npu_diff_create(struct npu_scan *before, struct npu_scan *after,
		    const struct npu_diff_opts *their_opts, struct npu_diff **result)
{
	struct npu_diff_opts opts;
	struct npu_diff *diff;
	int err = npu_opts_copy(&opts, sizeof(opts), their_opts) ?:
								   check_opts(before, after, &opts);

	*result = NULL;
	if (err)
		return err;
	diff = calloc(1, sizeof(*diff));
	if (!diff)
		return npu_fail_nomem();
	diff->opts = opts;
	if (opts.floor == 0)
		diff->opts.floor = DEFAULT_FLOOR;

	err = read_side(&diff->sides[BEFORE], before);
	err = err ?: read_side(&diff->sides[AFTER], after);
	err = err ?: compare(diff);
	diff->opts.removed = NULL;
	if (err)
		npu_diff_free(diff);
	else
		*result = diff;
	return err;
}

void npu_diff_free(struct npu_diff *diff)
{
	if (!diff)
		return;
	for (int side = 0; side < NR_SIDES; side++)
		npu_model_sums_free(&diff->sides[side].sums);
	index_free(&diff->rows, NULL);
	index_free(&diff->texts, NULL);
	free(diff);
}

const struct npu_diff_info *npu_diff_info(const struct npu_diff *diff)
{
	return &diff->info;
}

const struct npu_diff_row *npu_diff_row(const struct npu_diff *diff, size_t place)
{
	const struct row *row = index_at(&diff->rows, place);

	return row ? &row->api : NULL;
}

int npu_diff_check(const struct npu_diff *diff)
{
	const struct npu_diff_info *info = &diff->info;

	if (!diff->nr_pairs)
		return npu_fail(-ENODATA,
				"the captures have no model in common, by name or by program");
	if (!info->nr_compared)
		return npu_fail(-ENODATA,
				"no model has successful requests with %s in both captures",
				info->metric);
	if (diff->nr_regressed)
		return npu_fail(-ERANGE, "%s grew by more than %g%% in %zu of the rows",
				info->mixed_metrics ? "the cost" : info->metric,
				diff->opts.threshold, diff->nr_regressed);
	if (info->nr_refused)
		return npu_fail(-ERANGE, "the gate fails: %zu of the models have no cost in %s",
				info->nr_refused, diff->sides[AFTER].scan->path);
	return 0;
}
