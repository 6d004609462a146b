// SPDX-License-Identifier: MIT
/* The columns of each view of a report. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include <npu/runtime.h>

#include "capture_tally.h"
#include "table.h"

/* Names up to this long are worth more than the optional columns. */
#define MAX_WHOLE_NAME 32

/* The two distributions have the same six fields, in this order. */
enum statistic {
	STAT_COUNT,
	STAT_TOTAL,
	STAT_MEAN,
	STAT_P50,
	STAT_P99,
	STAT_MAX,
	NR_STATS
};

enum field {
	FIELD_NAME,
	FIELD_ID,
	FIELD_OP,
	FIELD_PID,
	FIELD_COMM,
	FIELD_MODEL,
	FIELD_HASH,
	FIELD_STATUS,
	FIELD_COST,
	FIELD_SHARE = FIELD_COST + NR_STATS,
	FIELD_CUMULATIVE,
	FIELD_WALL,
	FIELD_QUEUE = FIELD_WALL + NR_STATS,
	FIELD_LATENCY,
	FIELD_MAC_USE,
	FIELD_BOUND,
	NR_FIELDS
};

#define V(view) (1U << VIEW_##view)
#define ALL	((1U << NR_VIEWS) - 1)
#define HOST	(V(STEP) | V(RANGE))
#define MANY	(ALL & ~V(REQUEST))
#define KERNELS (V(MODEL) | V(LAYER) | V(OP))

/* The views that have a field, those that show it in text, and those that show it if it fits. */
static const struct {
	struct column column;
	unsigned int views;
	unsigned int text;
	unsigned int optional;
} fields[NR_FIELDS] = {
	{ { "name", NULL, COLUMN_NAME, COLUMN_KEY }, ALL, ALL },
	{ { "id", "ID", COLUMN_ID }, V(REQUEST) | V(LAYER), V(LAYER) },
	{ { "op", "OP", COLUMN_WORD }, V(LAYER), V(LAYER) },
	{ { "pid", "PID", COLUMN_ID }, V(PROCESS) | V(REQUEST) | V(STEP), ALL },
	{ { "comm", "COMMAND", COLUMN_NAME }, V(REQUEST) | V(STEP), ALL, V(STEP) },
	{ { "model", "MODEL", COLUMN_NAME }, V(REQUEST) | V(LAYER), ALL },
	{ { "hash", "HASH", COLUMN_HASH }, V(MODEL) | V(REQUEST) | V(LAYER), V(MODEL), ALL },
	{ { "status", "STATUS", COLUMN_WORD }, V(REQUEST) | V(LAYER), V(REQUEST) },
	{ { "count", "COUNT", COLUMN_COUNT }, ALL, MANY },
	{ { "total", "TOTAL" }, ALL, ALL },
	{ { "mean", "MEAN" }, ALL, MANY, HOST },
	{ { "p50", "P50" }, ALL, MANY, HOST | V(LAYER) },
	{ { "p99", "P99" }, ALL, MANY, HOST | V(LAYER) },
	{ { "max", "MAX" }, ALL, MANY, HOST | V(LAYER) },
	{ { "share", "SHARE", COLUMN_SHARE }, ALL, ALL },
	{ { "cumulative_share", "CUMUL", COLUMN_SHARE }, ALL, ALL, HOST },
	{ { "calls", "CALLS", COLUMN_COUNT }, HOST, V(RANGE) },
	{ { "wall_ns", "WALL", COLUMN_NS }, HOST, ALL },
	{ { "wall_mean_ns", "W.MEAN", COLUMN_NS }, HOST, V(RANGE), ALL },
	{ { "wall_p50_ns", "W.P50", COLUMN_NS }, HOST, V(RANGE) },
	{ { "wall_p99_ns", "W.P99", COLUMN_NS }, HOST, V(RANGE) },
	{ { "wall_max_ns", "W.MAX", COLUMN_NS }, HOST, V(RANGE), ALL },
	{ { NULL, "QUEUED", COLUMN_NS }, V(REQUEST), ALL, ALL },
	{ { "latency_ns", "LATENCY", COLUMN_NS }, V(REQUEST), ALL },
	{ { "mac_utilization", "MAC USE", COLUMN_SHARE }, KERNELS, ALL, ALL },
	{ { "bound", "BOUND", COLUMN_WORD }, KERNELS, ALL, ALL },
};

static const char *const name_headings[NR_VIEWS] = {
	"PROCESS", "CGROUP", "DEVICE", "MODEL", "REQUEST", "LAYER", "OP", "STEP", "RANGE",
};

static bool has_field(const struct tally *tally, enum field field)
{
	return fields[field].views & (1U << tally->view);
}

static enum column_kind kind_of_names(const struct tally *tally)
{
	const struct row *row;

	if (tally->view == VIEW_LAYER)
		return COLUMN_LAYER;
	index_for_each(row, &tally->rows) {
		if (row->name && strlen(row->name) > MAX_WHOLE_NAME)
			return COLUMN_NAME;
	}
	return COLUMN_WORD;
}

static struct column column_of(const struct tally *tally, enum field field)
{
	struct column column = fields[field].column;
	const char *unit = metric_unit(tally->metric);
	unsigned int view = 1U << tally->view;

	if (field == FIELD_NAME) {
		column.heading = name_headings[tally->view];
		column.kind = kind_of_names(tally);
	}
	if (field > FIELD_COST && field < FIELD_SHARE)
		column.kind = !strcmp(unit, "ns")    ? COLUMN_NS :
			      !strcmp(unit, "bytes") ? COLUMN_BYTES :
						       COLUMN_COUNT;
	if (!(fields[field].text & view) ||
	    (field == FIELD_MODEL && tally->view == VIEW_LAYER && !tally->several_models))
		column.heading = NULL;
	if (fields[field].optional & view)
		column.flags |= COLUMN_OPTIONAL;
	return column;
}

static void put_statistic(struct table *table, const struct distribution *values,
			  enum statistic statistic)
{
	if (statistic == STAT_COUNT || statistic == STAT_TOTAL)
		table_u64(table, statistic == STAT_COUNT ? values->count : values->sum);
	else if (!values->count)
		table_none(table);
	else if (statistic == STAT_MEAN)
		table_u64(table, distribution_mean(values));
	else if (statistic == STAT_MAX)
		table_u64(table, values->max);
	else
		table_u64(table, distribution_percentile(values, statistic == STAT_P50 ? 50 : 99));
}

static void put_word(struct table *table, const char *word)
{
	if (word)
		table_string(table, word);
	else
		table_none(table);
}

static void put_name(struct table *table, const struct tally *tally, const struct row *row)
{
	char number[32];

	snprintf(number, sizeof(number), "%s%" PRIu64, tally->view == VIEW_DEVICE ? "accel" : "",
		 row->number);
	table_string(table, row->name ? row->name : number);
}

static void put_field(struct table *table, const struct tally *tally, const struct row *row,
		      const struct npu_counters *counters, enum field field)
{
	switch (field) {
	case FIELD_NAME:
		return put_name(table, tally, row);
	case FIELD_ID:
		return table_i64(table, (int64_t)row->number);
	case FIELD_OP:
		return table_string(table, row->op);
	case FIELD_PID:
		return table_u64(table, row->pid);
	case FIELD_COMM:
		return table_string(table, row->comm);
	case FIELD_MODEL:
		return table_string(table, row->model);
	case FIELD_HASH:
		return table_u64(table, row->hash);
	case FIELD_STATUS:
		return put_word(table, tally->view == VIEW_LAYER ?
					       npu_layer_status_name(row->status) :
					       npu_status_name(row->status));
	case FIELD_SHARE:
		return table_double(table, ratio(row->cost.sum, tally->total));
	case FIELD_QUEUE:
		return table_u64(table, counters->v[NPU_COUNTER_QUEUE_NS]);
	case FIELD_LATENCY:
		return table_u64(table, row->latency_ns);
	case FIELD_MAC_USE:
		return table_double(table,
				    row->mac_slots > 0 ?
					    (double)counters->v[NPU_COUNTER_MACS] / row->mac_slots :
					    NAN);
	case FIELD_BOUND:
		return put_word(table, npu_bound_name(counters));
	default:
		if (field >= FIELD_WALL)
			return put_statistic(table, &row->wall, (int)field - FIELD_WALL);
		return put_statistic(table, &row->cost, (int)field - FIELD_COST);
	}
}

void tally_print(const struct tally *tally, enum format format, struct printer *printer,
		 const char *key)
{
	static const struct column counter_columns[] = { TABLE_COUNTER_COLUMNS };
	struct column columns[NR_FIELDS + ARRAY_SIZE(counter_columns)];
	uint64_t cumulative = 0;
	const struct row *row;
	struct table *table;
	size_t count = 0;

	for (int field = 0; field < NR_FIELDS; field++) {
		if (has_field(tally, field))
			columns[count++] = column_of(tally, field);
	}
	memcpy(&columns[count], counter_columns, sizeof(counter_columns));
	table = table_begin(format, printer, key, columns, count + ARRAY_SIZE(counter_columns));

	index_for_each(row, &tally->rows) {
		struct npu_counters counters = {};

		memcpy(counters.v, row->counters, sizeof(row->counters));
		cumulative += row->cost.sum;
		for (int field = 0; field < NR_FIELDS; field++) {
			if (field == FIELD_CUMULATIVE)
				table_double(table, ratio(cumulative, tally->total));
			else if (has_field(tally, field))
				put_field(table, tally, row, &counters, field);
		}
		table_counters(table, &counters, NPU_ALL_COUNTER_MASK);
	}
	table_end(table);
}
