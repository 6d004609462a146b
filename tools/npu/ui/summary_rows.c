// SPDX-License-Identifier: MIT
/* The columns of each view of a report. */
#include <string.h>

#include "summary.h"
#include "text.h"

/* Names up to this long are worth more than the optional columns. */
#define MAX_WHOLE_NAME 32

/* The fields of a &struct npu_statistics. Those of the cost and of the wall time both go so. */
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
	FIELD_UID,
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

#define V(view) NPU_VIEW_BIT(NPU_VIEW_##view)
#define ALL	((1U << NPU_NR_VIEWS) - 1)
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
	{ { "uid", "UID", COLUMN_ID }, V(USER), ALL },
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

static const char *const name_headings[NPU_NR_VIEWS] = {
	"PROCESS", "CGROUP", "DEVICE", "MODEL", "REQUEST", "LAYER", "OP", "STEP", "RANGE", "USER",
};

const char *const view_names[] = {
	"process", "cgroup", "device", "model", "request", "layer",
	"op",	   "step",   "range",  "user",	NULL,
};

static bool has_field(enum npu_table_view view, enum field field)
{
	return fields[field].views & NPU_VIEW_BIT(view);
}

static enum column_kind kind_of_names(const struct npu_summary *summary, enum npu_table_view view)
{
	const struct npu_row *row;

	if (view == NPU_VIEW_LAYER)
		return COLUMN_LAYER;
	for (size_t i = 0; (row = npu_summary_row(summary, view, i)); i++) {
		if (strlen(row->name) > MAX_WHOLE_NAME)
			return COLUMN_NAME;
	}
	return COLUMN_WORD;
}

static struct column column_of(const struct npu_summary *summary, enum npu_table_view view,
			       enum field field)
{
	const struct npu_table *table = npu_summary_table(summary, view);
	struct column column = fields[field].column;

	if (field == FIELD_NAME) {
		column.heading = name_headings[view];
		column.kind = kind_of_names(summary, view);
	}
	if (field > FIELD_COST && field < FIELD_SHARE)
		column.kind = !strcmp(table->unit, "ns")    ? COLUMN_NS :
			      !strcmp(table->unit, "bytes") ? COLUMN_BYTES :
							      COLUMN_COUNT;
	if (!(fields[field].text & NPU_VIEW_BIT(view)) ||
	    (field == FIELD_MODEL && view == NPU_VIEW_LAYER && !table->several_models))
		column.heading = NULL;
	if (fields[field].optional & NPU_VIEW_BIT(view))
		column.flags |= COLUMN_OPTIONAL;
	return column;
}

static void put_statistic(struct table *table, const struct npu_statistics *values,
			  enum statistic statistic)
{
	const uint64_t all[NR_STATS] = { values->count, values->total, values->mean,
					 values->p50,	values->p99,   values->max };

	table_known(table, statistic <= STAT_TOTAL || values->count, all[statistic]);
}

static void put_field(struct table *table, const struct npu_row *row, enum field field)
{
	switch ((int)field) {
	case FIELD_NAME:
		return table_layer(table, row->name, row->label);
	case FIELD_ID:
	case FIELD_UID:
		return table_i64(table, row->id);
	case FIELD_OP:
		return table_string(table, row->op);
	case FIELD_PID:
		return table_u64(table, row->pid);
	case FIELD_COMM:
		return table_string(table, row->comm);
	case FIELD_MODEL:
		return table_string(table, row->model);
	case FIELD_HASH:
		return table_known(table, row->model, row->hash);
	case FIELD_STATUS:
		return table_string(table, row->status);
	case FIELD_COST + STAT_COUNT:
		return table_u64(table, row->count);
	case FIELD_COST + STAT_TOTAL:
		return table_known(table, row->has_cost, row->cost.total);
	case FIELD_SHARE:
		return table_double(table, row->share);
	case FIELD_CUMULATIVE:
		return table_double(table, row->cumulative_share);
	case FIELD_QUEUE:
		return table_counter(table, &row->counters, row->counter_mask,
				     NPU_COUNTER_QUEUE_NS);
	case FIELD_LATENCY:
		return table_u64(table, row->latency_ns);
	case FIELD_MAC_USE:
		return table_double(table, row->mac_utilization);
	case FIELD_BOUND:
		return table_string(table, row->bound);
	default:
		if (field >= FIELD_WALL)
			return put_statistic(table, &row->wall, (int)field - FIELD_WALL);
		return put_statistic(table, &row->cost, (int)field - FIELD_COST);
	}
}

void summary_print_rows(const struct npu_summary *summary, enum npu_table_view view,
			enum format format, struct printer *printer)
{
	static const struct column counter_columns[] = {
		TABLE_COUNTER_COLUMNS TABLE_CAUSE_COLUMNS
	};
	struct column columns[NR_FIELDS + ARRAY_SIZE(counter_columns)];
	const struct npu_row *row;
	struct table *table;
	size_t count = 0;

	for (int field = 0; field < NR_FIELDS; field++) {
		if (has_field(view, field))
			columns[count++] = column_of(summary, view, field);
	}
	memcpy(&columns[count], counter_columns, sizeof(counter_columns));
	table = table_begin(format, printer, "rows", columns, count + ARRAY_SIZE(counter_columns));

	for (size_t i = 0; (row = npu_summary_row(summary, view, i)); i++) {
		for (int field = 0; field < NR_FIELDS; field++) {
			if (view == NPU_VIEW_USER && field == FIELD_NAME)
				table_string(table, text_user_name(row->id));
			else if (has_field(view, field))
				put_field(table, row, field);
		}
		table_counters(table, &row->counters, row->counter_mask);
		table_causes(table, npu_has_counter(row->counter_mask, NPU_COUNTER_TASKS) ?
					    &row->causes :
					    NULL);
	}
	table_end(table);
}
