// SPDX-License-Identifier: MIT
/* npu diff: what changed between two captures, per request and layer by layer. */
#include <math.h>
#include <string.h>

#include "capture_models.h"
#include "table.h"
#include "text.h"

#define NO_MATCH      UINT32_MAX
#define DEFAULT_FLOOR 0.1

enum side {
	BEFORE,
	AFTER,
	NR_SIDES
};

enum {
	KEY_THRESHOLD = CLI_KEY_FIRST,
	KEY_GATE,
	KEY_FLOOR,
};

struct diff {
	const char *paths[NR_SIDES];
	struct selection selection;
	enum format format;
	double threshold; /* in percent; NaN for none */
	double floor;
	bool total_only;

	struct model_sums sums[NR_SIDES];
	struct table *table;
	unsigned int nr_regressions;
};

/* Two models side by side. Their layers are numbered through: first those before, then after. */
struct pair {
	const char *name;
	const struct model_sum *models[NR_SIDES];
	uint32_t nr_before;
	uint32_t count;
	uint32_t *match; /* the same layer on the other side */
	uint32_t *next;	 /* in its set: the layers that are matched or fused, on either side */
	uint32_t *sets;
};

struct line {
	const char *name;
	const char *ids;
	const char *op;
	const char *note;
	double value[NR_SIDES];
	bool gated;
};

static const struct column columns[] = {
	{ "model", "MODEL", COLUMN_NAME }, { "name", "LAYER", COLUMN_LAYER, COLUMN_KEY },
	{ "ids", "ID", COLUMN_NAME },	   { "op", "OP", COLUMN_NAME, COLUMN_OPTIONAL },
	{ "before", NULL, COLUMN_REAL },   { "after", NULL, COLUMN_REAL },
	{ "change", NULL, COLUMN_SHARE },  { NULL, "BEFORE", COLUMN_COUNT },
	{ NULL, "AFTER", COLUMN_COUNT },   { NULL, "CHANGE", COLUMN_SHARE },
	{ "note", "NOTE", COLUMN_WORD },   { "verdict", "VERDICT", COLUMN_WORD },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	static const char *const gates[] = { "layer", "total", NULL };
	struct diff *diff = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &diff->selection;
		break;
	case KEY_THRESHOLD:
		if (*arg && arg[strlen(arg) - 1] == '%')
			arg[strlen(arg) - 1] = '\0';
		diff->threshold = cli_parse_double(state, "--threshold", arg, 0, 1e9);
		break;
	case KEY_GATE:
		diff->total_only = cli_parse_choice(state, "--gate", arg, gates);
		break;
	case KEY_FLOOR:
		diff->floor = cli_parse_double(state, "--floor", arg, 0, 100);
		break;
	case CLI_KEY_FORMAT:
		diff->format = cli_parse_format(state, arg);
		break;
	case ARGP_KEY_ARG:
		if (diff->paths[AFTER])
			cli_usage_error(state, "name two captures, not more");
		diff->paths[diff->paths[BEFORE] ? AFTER : BEFORE] = arg;
		break;
	case ARGP_KEY_END:
		if (!diff->paths[AFTER])
			cli_usage_error(state, "name two captures: BEFORE and AFTER");
		if (diff->selection.metric == METRIC_LATENCY)
			cli_usage_error(state, "diff compares counters; try busy_ns or queue_ns");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int load(struct diff *diff, enum side side)
{
	const struct npu_capture_event *event;
	struct scan scan;

	if (scan_open(&scan, diff->paths[side], &diff->selection))
		return EXIT_FAILURE;
	while ((event = scan_next(&scan))) {
		if (event->request)
			model_sums_add(&diff->sums[side], &scan, event);
	}
	if (scan_close(&scan))
		return EXIT_FAILURE;
	if (!diff->sums[side].models.count)
		return cli_error("%s has no successful request to compare", diff->paths[side]);
	return EXIT_SUCCESS;
}

static double per_request(const struct diff *diff, const struct model_sum *model,
			  const struct npu_counters *counters)
{
	return ratio(counters->v[diff->selection.metric], model->counters.v[NPU_COUNTER_REQUESTS]);
}

static void print_line(struct diff *diff, const struct pair *pair, const struct line *line)
{
	const struct model_sum *before = pair->models[BEFORE];
	double growth = line->value[AFTER] - line->value[BEFORE];
	double change = growth == 0 ? 0 : growth / line->value[BEFORE];
	struct table *table = diff->table;
	bool regressed = line->gated && growth * 100 > diff->threshold * line->value[BEFORE];

	if (regressed && line->ids)
		regressed = growth * 100 >=
			    diff->floor * per_request(diff, before, &before->counters);
	diff->nr_regressions += regressed;

	table_string(table, pair->name);
	table_string(table, line->name);
	table_string(table, line->ids ? line->ids : "");
	table_string(table, line->op ? line->op : "");
	table_double(table, line->value[BEFORE]);
	table_double(table, line->value[AFTER]);
	table_double(table, isfinite(change) ? change : NAN);
	for (int side = 0; side < NR_SIDES; side++) {
		if (isnan(line->value[side]))
			table_none(table);
		else
			table_u64(table, (uint64_t)fmin(round(line->value[side]), 1e19));
	}
	table_double(table, isfinite(change) ? change : NAN);
	table_string(table, line->note ? line->note : "");
	table_string(table, regressed ? "regressed" : "");
}

static enum side side_of(const struct pair *pair, uint32_t number)
{
	return number < pair->nr_before ? BEFORE : AFTER;
}

static const struct layer_sum *layer_of(const struct pair *pair, uint32_t number)
{
	return number < pair->nr_before ? &pair->models[BEFORE]->layers[number] :
					  &pair->models[AFTER]->layers[number - pair->nr_before];
}

enum rule {
	SAME_ID_AND_NAME,
	SAME_NAME,
	SAME_ID_AND_OP,
	NR_RULES
};

/* Pair the layers that are still single and are alone on their side in having some key. */
static void match_layers(struct pair *pair, enum rule rule)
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
}

static void build_sets(struct pair *pair)
{
	pair->sets = sets_create(pair->count);
	pair->match = cli_calloc(pair->count, sizeof(*pair->match));
	pair->next = cli_calloc(pair->count, sizeof(*pair->next));
	for (uint32_t i = 0; i < pair->count; i++)
		pair->match[i] = pair->next[i] = NO_MATCH;
	for (int rule = 0; rule < NR_RULES; rule++)
		match_layers(pair, rule);

	for (uint32_t i = 0; i < pair->count; i++) {
		uint32_t first = side_of(pair, i) == BEFORE ? 0 : pair->nr_before;

		sets_join(pair->sets, i, first + layer_of(pair, i)->group);
		if (pair->match[i] != NO_MATCH)
			sets_join(pair->sets, i, pair->match[i]);
	}
	for (uint32_t i = pair->count; i--;) {
		uint32_t first = sets_find(pair->sets, i);

		if (first == i)
			continue;
		pair->next[i] = pair->next[first];
		pair->next[first] = i;
	}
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

static void join_text(char **text, const char *more)
{
	char *joined = *text ? cli_asprintf("%s+%s", *text, more) : cli_asprintf("%s", more);

	free(*text);
	*text = joined;
}

/* One line for the whole set of @first, or for that layer and its match. */
static void print_layers(struct diff *diff, const struct pair *pair, uint32_t first, bool whole_set)
{
	struct line line = { .name = layer_of(pair, first)->layer.name,
			     .gated = !diff->total_only };
	bool present[NR_SIDES] = {};
	char *ids = NULL, *op = NULL;

	for (uint32_t i = first; i != NO_MATCH;) {
		const struct layer_sum *layer = layer_of(pair, i);
		enum side side = side_of(pair, i);
		char id[16];

		present[side] = true;
		line.value[side] += per_request(diff, pair->models[side], &layer->counters);
		if (side == BEFORE || pair->match[i] == NO_MATCH) {
			snprintf(id, sizeof(id), "%d", layer->layer.id);
			join_text(&ids, id);
			join_text(&op, layer->layer.op);
		}
		i = whole_set ? pair->next[i] : i == first ? pair->match[i] : NO_MATCH;
	}
	if (whole_set)
		line.note = !present[BEFORE] ? "added" :
			    !present[AFTER]  ? "removed" :
					       "fusion differs";
	line.ids = ids;
	line.op = op;
	print_line(diff, pair, &line);
	free(ids);
	free(op);
}

static void compare_layers(struct diff *diff, struct pair *pair)
{
	pair->nr_before = pair->models[BEFORE]->nr_layers;
	pair->count = pair->nr_before + pair->models[AFTER]->nr_layers;
	build_sets(pair);
	for (uint32_t first = 0; first < pair->count; first++) {
		if (sets_find(pair->sets, first) != first)
			continue;
		if (!is_fused_alike(pair, first)) {
			print_layers(diff, pair, first, true);
			continue;
		}
		for (uint32_t i = first; i < pair->nr_before; i = pair->next[i])
			print_layers(diff, pair, i, false);
	}
	free(pair->sets);
	free(pair->match);
	free(pair->next);
}

/* One of the two may be NULL. */
static void compare_models(struct diff *diff, const struct model_sum *before,
			   const struct model_sum *after)
{
	struct pair pair = { .models = { before, after } };
	struct line total = { .name = "(total)", .gated = before && after };

	for (int side = 0; side < NR_SIDES; side++) {
		const struct model_sum *model = pair.models[side];

		if (model)
			pair.name = model->key.text;
		total.value[side] = model ? per_request(diff, model, &model->counters) : NAN;
	}
	if (!before || !after)
		total.note = before ? "only before" : "only after";
	else if (before->nr_layers == 1 || after->nr_layers == 1)
		total.note = "no layers";
	else if (diff->selection.metric < NPU_NR_TASK_COUNTERS)
		compare_layers(diff, &pair);
	print_line(diff, &pair, &total);
}

enum likeness {
	SAME_MODEL,
	SAME_MODEL_NAME,
	SAME_PROGRAM,
	ONLY_MODELS,
	NR_LIKENESSES
};

static bool is_like(const struct diff *diff, const struct model_sum *a, const struct model_sum *b,
		    enum likeness likeness)
{
	bool name = !strcmp(a->key.text, b->key.text), program = a->key.major == b->key.major;

	if (likeness == ONLY_MODELS)
		return diff->sums[BEFORE].models.count == 1 && diff->sums[AFTER].models.count == 1;
	if (likeness == SAME_MODEL)
		return name && program && a->nr_layers == b->nr_layers;
	return likeness == SAME_MODEL_NAME ? name : program;
}

/* Give each model from before its partner, or NULL, and note in @taken which those are. */
static size_t pair_models(const struct diff *diff, const struct model_sum **partners, bool *taken)
{
	const struct index *before = &diff->sums[BEFORE].models, *after = &diff->sums[AFTER].models;
	size_t nr_pairs = 0;

	for (int likeness = 0; likeness < NR_LIKENESSES; likeness++) {
		for (size_t i = 0; i < before->count; i++) {
			for (size_t j = 0; j < after->count && !partners[i]; j++) {
				if (taken[j] ||
				    !is_like(diff, before->items[i], after->items[j], likeness))
					continue;
				partners[i] = after->items[j];
				taken[j] = true;
				nr_pairs++;
			}
		}
	}
	return nr_pairs;
}

static void print_table(struct diff *diff, const struct model_sum **partners, const bool *taken)
{
	const struct index *before = &diff->sums[BEFORE].models, *after = &diff->sums[AFTER].models;
	struct printer printer = { .out = stdout };

	if (diff->format == FORMAT_TEXT)
		printf("%s per request\n", metric_name(diff->selection.metric));
	if (diff->format == FORMAT_JSON) {
		json_begin_object(&printer, NULL);
		json_put_string(&printer, "metric", metric_name(diff->selection.metric));
		json_put_double(&printer, "threshold", diff->threshold);
	}
	diff->table = table_begin(diff->format, &printer, "rows", columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < before->count; i++)
		compare_models(diff, before->items[i], partners[i]);
	for (size_t j = 0; j < after->count; j++) {
		if (!taken[j])
			compare_models(diff, NULL, after->items[j]);
	}
	table_end(diff->table);
	if (diff->format == FORMAT_JSON) {
		json_put_u64(&printer, "regressions", diff->nr_regressions);
		json_end_object(&printer);
	}
}

static int compare(struct diff *diff)
{
	size_t nr_before = diff->sums[BEFORE].models.count;
	const struct model_sum **partners = cli_calloc(nr_before, sizeof(void *));
	bool *taken = cli_calloc(diff->sums[AFTER].models.count, sizeof(*taken));
	size_t nr_pairs = pair_models(diff, partners, taken);

	print_table(diff, partners, taken);
	free(partners);
	free(taken);
	if (!nr_pairs)
		return cli_error("the captures have no model in common, by name or by program");
	if (nr_pairs < nr_before)
		cli_warn("%zu of the models in %s are missing from %s", nr_before - nr_pairs,
			 diff->paths[BEFORE], diff->paths[AFTER]);
	if (diff->nr_regressions)
		return cli_error("%s grew by more than %g%% in %u of the rows",
				 metric_name(diff->selection.metric), diff->threshold,
				 diff->nr_regressions);
	return EXIT_SUCCESS;
}

static const struct argp_option option_table[] = {
	{ "threshold", KEY_THRESHOLD, "PERCENT", 0,
	  "Exit with 1 if a cost grew by more than this" },
	{ "gate", KEY_GATE, "WHAT", 0,
	  "Apply it to each layer and total (layer, the default), or to each model's total" },
	{ "floor", KEY_FLOOR, "PERCENT", 0,
	  "Let a layer's growth pass if it is under this part of its model (default: 0.1)" },
	CLI_FORMAT_OPTION,
	{},
};

static const struct argp argp = {
	option_table,
	parse_option,
	"BEFORE AFTER",
	"Compare the mean cost of a successful request in two captures, layer by layer.\v"
	"Models are matched by name, else by program. Layers that are fused in only one of the "
	"captures are compared together.\n\n"
	"Examples:\n"
	"  npu diff main.cap branch.cap --threshold 2\n"
	"  npu diff main.cap branch.cap --metric dram_read_bytes",
	selection_options,
};

static int cmd_diff(int argc, char **argv)
{
	struct diff diff = { .threshold = NAN, .floor = DEFAULT_FLOOR };
	int status;

	cli_parse(&argp, argc, argv, &diff);
	status = load(&diff, BEFORE) ?: load(&diff, AFTER) ?: compare(&diff);
	for (int side = 0; side < NR_SIDES; side++)
		model_sums_free(&diff.sums[side]);
	return status;
}

COMMAND(diff, COMMAND_RECORD, cmd_diff, "Compare two captures layer by layer");
