// SPDX-License-Identifier: MIT
/* The layer, task and raw levels of a profile. Text columns stand in order of importance. */
#include <sys/param.h>

#include "causes_view.h"
#include "explain.h"
#include "npu_isa.h"

#define LAYERS_WITH_CAUSES 5

static const struct column layer_columns[] = {
	{ "id", "ID", COLUMN_ID, COLUMN_KEY },
	{ "name", "LAYER", COLUMN_LAYER, COLUMN_KEY },
	{ "op", "OPERATOR", COLUMN_WORD, 0 },
	{ NULL, "CYCLES", COLUMN_COUNT, 0 },
	{ "share", "SHARE", COLUMN_SHARE, 0 },
	{ NULL, "DRAM RD", COLUMN_BYTES, COLUMN_OPTIONAL },
	{ NULL, "DRAM WR", COLUMN_BYTES, COLUMN_OPTIONAL },
	{ "status", "STATUS", COLUMN_WORD, COLUMN_OPTIONAL },
	{ "bound", "BOUND", COLUMN_WORD, COLUMN_OPTIONAL },
	{ "mac_utilization", "MAC USE", COLUMN_SHARE, COLUMN_OPTIONAL },
	{ NULL, "MAC", COLUMN_COUNT, COLUMN_OPTIONAL },
	{ NULL, "VECTOR", COLUMN_COUNT, COLUMN_OPTIONAL },
	{ NULL, "DMA", COLUMN_COUNT, COLUMN_OPTIONAL },
	{ NULL, "STALL", COLUMN_COUNT, COLUMN_OPTIONAL },
	{ NULL, "SRAM RD", COLUMN_BYTES, COLUMN_OPTIONAL },
	{ NULL, "SRAM WR", COLUMN_BYTES, COLUMN_OPTIONAL },
	{ "start_cycle", "START", COLUMN_COUNT, COLUMN_OPTIONAL },
	{ "end_cycle", "END", COLUMN_COUNT, COLUMN_OPTIONAL },
	{ "input_shapes", "INPUTS", COLUMN_NAME, COLUMN_OPTIONAL },
	{ "output_shapes", "OUTPUTS", COLUMN_NAME, COLUMN_OPTIONAL },
	{ "complete", NULL, COLUMN_WORD, 0 },
	TABLE_COUNTER_COLUMNS{ "label", NULL, COLUMN_LAYER, 0 },
	TABLE_CAUSE_COLUMNS
};

/* The counters behind the layer's text columns from MAC to SRAM WR. */
static const enum npu_counter layer_text_counters[] = {
	NPU_COUNTER_MAC_CYCLES,	  NPU_COUNTER_VECTOR_CYCLES,   NPU_COUNTER_DMA_CYCLES,
	NPU_COUNTER_STALL_CYCLES, NPU_COUNTER_SRAM_READ_BYTES, NPU_COUNTER_SRAM_WRITE_BYTES,
};

static const struct column task_columns[] = {
	{ "index", "TASK", COLUMN_ID, COLUMN_KEY },
	{ "order", "ORDER", COLUMN_ID, 0 },
	{ "engine", "ENGINE", COLUMN_WORD, 0 },
	{ "opcode", "OPCODE", COLUMN_WORD, 0 },
	{ "start_cycle", "START", COLUMN_COUNT, 0 },
	{ "end_cycle", "END", COLUMN_COUNT, 0 },
	{ NULL, "BUSY", COLUMN_COUNT, 0 },
	{ NULL, "STALL", COLUMN_COUNT, 0 },
	{ "layers", "LAYERS", COLUMN_WORD, 0 },
	{ NULL, "DRAM RD", COLUMN_BYTES, COLUMN_OPTIONAL },
	{ NULL, "DRAM WR", COLUMN_BYTES, COLUMN_OPTIONAL },
	{ NULL, "SRAM RD", COLUMN_BYTES, COLUMN_OPTIONAL },
	{ NULL, "SRAM WR", COLUMN_BYTES, COLUMN_OPTIONAL },
	{ "layer_name", "MAIN LAYER", COLUMN_LAYER, COLUMN_OPTIONAL },
	TABLE_COUNTER_COLUMNS{ "layer_label", NULL, COLUMN_LAYER, 0 },
};

/* The fields of struct npu_task_record. */
/* clang-format off */
#define RECORD_FIELDS(X) \
	X(index) X(engine) X(opcode) X(start) X(cycles) X(busy_cycles) X(stall_cycles) X(macs) \
	X(dram_read_bytes) X(dram_write_bytes) X(sram_read_bytes) X(sram_write_bytes) X(width) X(depth)
/* clang-format on */
#define RECORD_COLUMN(field)                                                                   \
	{ #field, #field, COLUMN_ID,                                                           \
	  offsetof(struct npu_task_record, field) == offsetof(struct npu_task_record, index) ? \
		  COLUMN_KEY :                                                                 \
		  0 },
#define RECORD_CELL(field) table_u64(table, task->field);

static const struct column record_columns[] = { RECORD_FIELDS(RECORD_COLUMN) };

/* A row of a table, by its place in the natural order. */
struct ranked {
	uint64_t cost;
	uint32_t place;
};

static int compare_place(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return (a->place > b->place) - (a->place < b->place);
}

static int compare_cost(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	if (a->cost != b->cost)
		return a->cost > b->cost ? -1 : 1;
	return compare_place(a, b);
}

/* Returns how many of the rows to print. */
static uint32_t sort_rows(const struct explain_opts *opts, struct ranked *rows, uint32_t count)
{
	qsort(rows, count, sizeof(*rows), compare_cost);
	count = MIN(count, opts->top ?: count);
	if (opts->order == ORDER_NATURAL ||
	    (opts->order == ORDER_DEFAULT && opts->format != FORMAT_TEXT && !opts->top))
		qsort(rows, count, sizeof(*rows), compare_place);
	return count;
}

static struct table *begin(const struct explain_opts *opts, struct printer *printer,
			   const char *key, const struct column *columns, size_t nr_columns)
{
	struct table *table = table_begin(opts->format, printer, key, columns, nr_columns);

	if (opts->all_columns)
		table_show_all(table);
	return table;
}

static void end(const struct explain_opts *opts, struct printer *printer, struct table *table,
		uint32_t nr_dropped)
{
	table_end_with_hint(table);
	if (nr_dropped && opts->format == FORMAT_TEXT)
		fprintf(printer->out, "%u more; --top 0 shows all\n", nr_dropped);
}

static void add_layer(struct table *table, const struct npu_profile *profile, uint32_t row)
{
	const struct drm_npu_request_record *record = npu_profile_record(profile);
	const struct npu_layer *layer = npu_layer_map_row(npu_profile_layers(profile), row);
	const struct npu_layer_cost *cost = npu_profile_layer_cost(profile, row);
	uint64_t total = record->result.counters.v[NPU_COUNTER_BUSY_CYCLES];
	uint64_t cycles = cost->counters.v[NPU_COUNTER_BUSY_CYCLES];

	table_i64(table, layer->id);
	table_layer(table, layer->name, layer->label);
	table_string(table, layer->op);
	table_u64(table, cycles);
	table_double(table, total ? (double)cycles / (double)total : 0);
	table_u64(table, cost->counters.v[NPU_COUNTER_DRAM_READ_BYTES]);
	table_u64(table, cost->counters.v[NPU_COUNTER_DRAM_WRITE_BYTES]);
	table_string(table, npu_layer_status_name(npu_profile_layer_status(profile, row)));
	table_string(table, npu_bound_name(&cost->counters));
	table_double(table, npu_mac_utilization(&cost->counters, &record->target));
	for (size_t i = 0; i < ARRAY_SIZE(layer_text_counters); i++)
		table_u64(table, cost->counters.v[layer_text_counters[i]]);
	if (cost->nr_shares) {
		table_u64(table, cost->start);
		table_u64(table, cost->end);
	} else {
		table_none(table);
		table_none(table);
	}
	table_string(table, layer->input_shapes);
	table_string(table, layer->output_shapes);
	table_bool(table, cost->nr_shares >= layer->nr_shares);
	table_counters(table, &cost->counters, record->counter_mask);
	table_string(table, layer->label);
	table_causes(table, npu_profile_layer_causes(profile, row));
}

static void print_causes(const struct npu_profile *profile, struct printer *printer,
			 const struct ranked *rows, uint32_t count)
{
	struct table *table = causes_begin(printer, "LAYER", npu_profile_causes(profile));

	for (uint32_t i = 0; i < count; i++)
		causes_add(table,
			   npu_layer_map_row(npu_profile_layers(profile), rows[i].place)->label,
			   npu_profile_layer_causes(profile, rows[i].place));
	table_end(table);
}

void explain_layers(const struct npu_profile *profile, const struct explain_opts *opts,
		    struct printer *printer)
{
	struct table *table = begin(opts, printer, "layers", layer_columns,
				    ARRAY_SIZE(layer_columns));
	uint32_t count = npu_layer_map_nr_rows(npu_profile_layers(profile)), shown;
	struct ranked *rows = cli_calloc(count, sizeof(*rows));

	for (uint32_t i = 0; i < count; i++) {
		rows[i].cost =
			npu_profile_layer_cost(profile, i)->counters.v[NPU_COUNTER_BUSY_CYCLES];
		rows[i].place = i;
	}
	shown = sort_rows(opts, rows, count);
	for (uint32_t i = 0; i < shown; i++)
		add_layer(table, profile, rows[i].place);
	end(opts, printer, table, count - shown);
	if (opts->format == FORMAT_TEXT) {
		qsort(rows, shown, sizeof(*rows), compare_cost);
		print_causes(profile, printer, rows,
			     opts->top || opts->all_columns ? shown :
							      MIN(shown, LAYERS_WITH_CAUSES));
	}
	free(rows);
}

static void add_task(struct table *table, const struct npu_profile *profile, uint32_t order)
{
	const struct npu_task_record *task = npu_profile_task(profile, order);
	const struct npu_layer_map *map = npu_profile_layers(profile);
	const struct npu_layer_share *shares;
	uint32_t nr_shares = npu_layer_map_shares(map, task->index, &shares);
	const struct npu_layer *main_layer = npu_layer_map_row(map, shares[0].row);
	int32_t ids[DRM_NPU_MAX_TASK_LAYERS];
	struct npu_counters counters = {};

	npu_task_record_add(task, counters.v);
	for (uint32_t i = 0; i < nr_shares; i++)
		ids[i] = npu_layer_map_row(map, shares[i].row)->id;

	table_u64(table, task->index);
	table_u64(table, order);
	table_string(table, npu_engine_name(task->engine));
	table_string(table, npu_opcode_name(task->opcode));
	table_u64(table, task->start);
	table_u64(table, task->start + task->cycles);
	table_u64(table, task->busy_cycles);
	table_u64(table, task->stall_cycles);
	table_ids(table, ids, nr_shares);
	table_u64(table, task->dram_read_bytes);
	table_u64(table, task->dram_write_bytes);
	table_u64(table, task->sram_read_bytes);
	table_u64(table, task->sram_write_bytes);
	table_layer(table, main_layer->name, main_layer->label);
	table_counters(table, &counters, npu_profile_record(profile)->counter_mask);
	table_string(table, main_layer->label);
}

void explain_tasks(const struct npu_profile *profile, const struct explain_opts *opts,
		   struct printer *printer)
{
	struct table *table = begin(opts, printer, "tasks", task_columns, ARRAY_SIZE(task_columns));
	uint32_t count = npu_profile_nr_tasks(profile), shown;
	struct ranked *rows = cli_calloc(count, sizeof(*rows));

	for (uint32_t i = 0; i < count; i++)
		rows[i] = (struct ranked){ npu_profile_task(profile, i)->busy_cycles, i };
	shown = sort_rows(opts, rows, count);
	for (uint32_t i = 0; i < shown; i++)
		add_task(table, profile, rows[i].place);
	end(opts, printer, table, count - shown);
	free(rows);
}

void explain_records(const struct npu_profile *profile, const struct explain_opts *opts,
		     struct printer *printer)
{
	struct table *table = begin(opts, printer, "records", record_columns,
				    ARRAY_SIZE(record_columns));

	for (uint32_t i = 0; i < npu_profile_nr_tasks(profile); i++) {
		const struct npu_task_record *task = npu_profile_task(profile, i);

		RECORD_FIELDS(RECORD_CELL)
	}
	table_end_with_hint(table);
}
