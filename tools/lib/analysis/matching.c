// SPDX-License-Identifier: MIT
/*
 * Layers are paired by name, else by ID. Layers that share tasks also share their cost by weight,
 * so where the fusion differs, only the whole set of them means the same on both sides.
 */
#include <stdio.h>

#include "matching.h"

#define NO_MATCH UINT32_MAX

/* Two models side by side. Their layers are numbered through: first those before, then after. */
struct pair {
	const struct model_sum *const *models;
	uint32_t nr_before;
	uint32_t count;
	uint32_t *match; /* the same layer on the other side */
	uint32_t *next;	 /* in its set: the layers that are matched or fused, on either side */
	uint32_t *sets;

	int metric;
	int (*visit)(void *context, const struct layer_match *match);
	void *context;
};

enum rule {
	SAME_ID_AND_NAME,
	SAME_NAME,
	SAME_ID_AND_OP,
	NR_RULES
};

static enum side side_of(const struct pair *pair, uint32_t number)
{
	return number < pair->nr_before ? BEFORE : AFTER;
}

static const struct layer_sum *layer_of(const struct pair *pair, uint32_t number)
{
	return number < pair->nr_before ? &pair->models[BEFORE]->layers[number] :
					  &pair->models[AFTER]->layers[number - pair->nr_before];
}

/* Pair the layers that are still single and are alone on their side in having some key. */
static int match_by_rule(struct pair *pair, enum rule rule)
{
	struct candidates {
		struct key key;
		uint32_t count[NR_SIDES];
		uint32_t number[NR_SIDES];
	} *found;
	struct index index = {};

	for (uint32_t i = 0; i < pair->count; i++) {
		const struct npu_layer *layer = &layer_of(pair, i)->layer;
		struct key key = {
			.major = rule == SAME_NAME ? 0 : (uint32_t)layer->id,
			.text = rule == SAME_ID_AND_OP ? layer->op : layer->name,
		};

		if (pair->match[i] != NO_MATCH)
			continue;
		found = index_get(&index, key, sizeof(*found), NULL);
		if (!found) {
			index_free(&index, NULL);
			return npu_fail_nomem();
		}
		found->count[side_of(pair, i)]++;
		found->number[side_of(pair, i)] = i;
	}
	index_for_each(found, &index) {
		if (found->count[BEFORE] != 1 || found->count[AFTER] != 1)
			continue;
		pair->match[found->number[BEFORE]] = found->number[AFTER];
		pair->match[found->number[AFTER]] = found->number[BEFORE];
	}
	index_free(&index, NULL);
	return 0;
}

static int build_sets(struct pair *pair)
{
	int err = 0;

	for (uint32_t i = 0; i < pair->count; i++)
		pair->match[i] = pair->next[i] = NO_MATCH;
	for (int rule = 0; !err && rule < NR_RULES; rule++)
		err = match_by_rule(pair, rule);

	for (uint32_t i = 0; i < pair->count; i++) {
		uint32_t first = side_of(pair, i) == BEFORE ? 0 : pair->nr_before;

		npu_sets_join(pair->sets, i, first + layer_of(pair, i)->group);
		if (pair->match[i] != NO_MATCH)
			npu_sets_join(pair->sets, i, pair->match[i]);
	}
	for (uint32_t i = pair->count; i--;) {
		uint32_t first = npu_sets_find(pair->sets, i);

		if (first == i)
			continue;
		pair->next[i] = pair->next[first];
		pair->next[first] = i;
	}
	return err;
}

/* Whether a set's layers share their tasks alike on both sides, and so compare one by one. */
static bool is_fused_alike(const struct pair *pair, uint32_t first)
{
	uint32_t group[NR_SIDES] = { NO_MATCH, NO_MATCH };

	for (uint32_t i = first; i != NO_MATCH; i = pair->next[i]) {
		uint32_t *seen = &group[side_of(pair, i)];

		if (pair->match[i] == NO_MATCH ||
		    (*seen != NO_MATCH && *seen != layer_of(pair, i)->group))
			return false;
		*seen = layer_of(pair, i)->group;
	}
	return true;
}

static int join_text(char **text, const char *more)
{
	char *joined;

	if (asprintf(&joined, "%s%s%s", *text ?: "", *text ? "+" : "", more) < 0)
		return npu_fail_nomem();
	free(*text);
	*text = joined;
	return 0;
}

/* Visit the whole set of @first, or that layer and its match. */
static int visit_match(const struct pair *pair, uint32_t first, bool whole_set)
{
	struct layer_match match = { .layer = &layer_of(pair, first)->layer, .note = "" };
	bool present[NR_SIDES] = {};
	char *ids = NULL, *ops = NULL;
	int err = 0;

	for (uint32_t i = first; !err && i != NO_MATCH;) {
		const struct layer_sum *sum = layer_of(pair, i);
		enum side side = side_of(pair, i);
		char id[16];

		present[side] = true;
		match.sums[side] += sum->api.counters.v[pair->metric];
		if (side == BEFORE || pair->match[i] == NO_MATCH) {
			snprintf(id, sizeof(id), "%d", sum->layer.id);
			err = join_text(&ids, id) ?: join_text(&ops, sum->layer.op);
		}
		i = whole_set ? pair->next[i] : i == first ? pair->match[i] : NO_MATCH;
	}
	if (whole_set)
		match.note = !present[BEFORE] ? "added" :
			     !present[AFTER]  ? "removed" :
						"fusion differs";
	match.ids = ids;
	match.ops = ops;
	err = err ?: pair->visit(pair->context, &match);
	free(ids);
	free(ops);
	return err;
}

static int visit_set(const struct pair *pair, uint32_t first)
{
	int err = 0;

	if (!is_fused_alike(pair, first))
		return visit_match(pair, first, true);
	for (uint32_t i = first; !err && i < pair->nr_before; i = pair->next[i])
		err = visit_match(pair, i, false);
	return err;
}

int npu_match_layers(const struct model_sum *const models[NR_SIDES], int metric,
		     int (*visit)(void *context, const struct layer_match *match), void *context)
{
	uint32_t count = models[BEFORE]->nr_layers + models[AFTER]->nr_layers;
	struct pair pair = {
		.models = models,
		.nr_before = models[BEFORE]->nr_layers,
		.count = count,
		.match = calloc(count, sizeof(*pair.match)),
		.next = calloc(count, sizeof(*pair.next)),
		.sets = npu_sets_create(count),
		.metric = metric,
		.visit = visit,
		.context = context,
	};
	int err = pair.match && pair.next && pair.sets ? build_sets(&pair) : npu_fail_nomem();

	for (uint32_t first = 0; !err && first < count; first++) {
		if (npu_sets_find(pair.sets, first) == first)
			err = visit_set(&pair, first);
	}
	free(pair.sets);
	free(pair.match);
	free(pair.next);
	return err;
}
