// SPDX-License-Identifier: MIT
/* Tables as text, CSV and JSON. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "scopes.h"
#include "table.h"
#include "text.h"

#define GAP		    2 /* between columns of text */
#define MIN_NAME_WIDTH	    14 /* a name is not shortened below this to make room for other columns */
#define STREAM_NAME_WIDTH   20
#define STREAM_NUMBER_WIDTH 9

/* A column of a text table. */
struct layout {
	size_t natural; /* the width of its widest cell */
	size_t width;	/* in the block being printed */
	bool pending;	/* no block has had it yet */
	bool shown;	/* it is in the block being printed */
};

struct table {
	enum format format;
	struct printer *printer;
	const char *key;
	const struct column *columns;
	size_t nr_columns;
	size_t next; /* the column of the next cell */
	bool streams;
	bool is_summary;
	bool shows_all;
	bool dropped; /* text left a column out */
	bool started; /* the heading or the array's bracket has been printed */
	bool need_comma;

	/* Text only. Cells are escaped, and row 0 holds the headings. */
	struct layout *layout;
	char **cells;
	size_t nr_rows;
	size_t capacity;
	struct index scopes; /* of the layers' names, unless the table streams */
};

static bool is_name(const struct column *column)
{
	return column->kind == COLUMN_NAME || column->kind == COLUMN_LAYER;
}

static size_t least_width(const struct table *table, size_t i)
{
	const struct column *column = &table->columns[i];
	size_t least = column->kind == COLUMN_LAYER ? NPU_MAX_LABEL_LENGTH : MIN_NAME_WIDTH;

	if (!is_name(column))
		return table->layout[i].natural;
	return MIN(table->layout[i].natural, MAX(least, strlen(column->heading)));
}

static size_t block_width(const struct table *table)
{
	size_t width = 0;

	for (size_t i = 0; i < table->nr_columns; i++)
		width += table->layout[i].shown ? table->layout[i].width + GAP : 0;
	return width ? width - GAP : 0;
}

/* Leave out optional columns, last first, until the rest fits in one block. */
static void drop_optional(struct table *table, size_t limit)
{
	for (size_t i = 0; i < table->nr_columns; i++) {
		table->layout[i].pending = table->columns[i].heading;
		table->layout[i].shown = table->layout[i].pending;
		table->layout[i].width = table->layout[i].shown ? least_width(table, i) : 0;
	}
	for (size_t i = table->nr_columns; i-- && block_width(table) > limit;) {
		if ((table->columns[i].flags & COLUMN_OPTIONAL) && !table->shows_all) {
			table->dropped |= table->layout[i].shown;
			table->layout[i].shown = table->layout[i].pending = false;
		}
	}
}

/* Share the spare room among the names, a column at a time. */
static void widen_names(struct table *table, size_t limit)
{
	size_t used = block_width(table), before;

	do {
		before = used;
		for (size_t i = 0; i < table->nr_columns && used < limit; i++) {
			struct layout *layout = &table->layout[i];

			if (layout->shown && layout->width < layout->natural) {
				layout->width++;
				used++;
			}
		}
	} while (used > before);
}

/* Choose the keys and as many pending columns as fit. Returns whether any is left over. */
static bool choose_block(struct table *table, size_t limit)
{
	bool any = false, full = false;

	for (size_t i = 0; i < table->nr_columns; i++) {
		struct layout *layout = &table->layout[i];

		layout->shown = layout->pending && (table->columns[i].flags & COLUMN_KEY);
		layout->width = layout->pending ? least_width(table, i) : 0;
	}
	for (size_t i = 0; i < table->nr_columns && !full; i++) {
		struct layout *layout = &table->layout[i];

		if (layout->shown || !layout->pending)
			continue;
		full = any && block_width(table) + GAP + layout->width > limit;
		layout->shown = !full;
		layout->pending = full;
		any = true;
	}
	widen_names(table, limit);
	return full;
}

static void print_text_row(struct table *table, size_t row)
{
	size_t spaces = 0;

	for (size_t i = 0; i < table->nr_columns; i++) {
		const struct column *column = &table->columns[i];
		bool left = is_name(column) || column->kind == COLUMN_WORD;
		size_t width = table->layout[i].width, padding;
		char *cell;

		if (!table->layout[i].shown)
			continue;
		cell = cli_nonnull(strdup(table->cells[row * table->nr_columns + i]));
		if (column->kind == COLUMN_LAYER && table->streams)
			text_fit_layer(cell, width);
		else if (column->kind == COLUMN_LAYER)
			scopes_fit(&table->scopes, cell, width);
		else if (column->kind == COLUMN_NAME)
			text_fit(cell, width);
		padding = width - MIN(width, text_width(cell));
		spaces += left ? 0 : padding;
		if (*cell) {
			fprintf(table->printer->out, "%*s%s", (int)spaces, "", cell);
			spaces = 0;
		}
		spaces += (left ? padding : 0) + GAP;
		free(cell);
	}
	putc_unlocked('\n', table->printer->out);
}

static void print_text(struct table *table)
{
	size_t limit = text_terminal_width();
	bool more;

	drop_optional(table, limit);
	do {
		more = choose_block(table, limit);
		for (size_t row = 0; row < table->nr_rows; row++)
			print_text_row(table, row);
		if (more)
			putc_unlocked('\n', table->printer->out);
	} while (more);
}

static void free_rows(struct table *table, size_t keep)
{
	for (size_t i = keep * table->nr_columns; i < table->nr_rows * table->nr_columns; i++)
		free(table->cells[i]);
	table->nr_rows = keep;
}

/* The first row of a stream fixes the widths, and a wider number later pushes its row along. */
static void stream_text_row(struct table *table)
{
	if (!table->started) {
		for (size_t i = 0; i < table->nr_columns; i++) {
			const struct column *column = &table->columns[i];
			size_t least = is_name(column) ? STREAM_NAME_WIDTH : STREAM_NUMBER_WIDTH;

			if (column->kind != COLUMN_WORD)
				table->layout[i].natural = MAX(table->layout[i].natural, least);
		}
		drop_optional(table, text_terminal_width());
		widen_names(table, text_terminal_width());
		print_text_row(table, 0);
		table->started = true;
	}
	print_text_row(table, 1);
	free_rows(table, 1);
}

/* Print the CSV heading or open the JSON array, once it is known whether the table streams. */
static void start_output(struct table *table)
{
	const char *separator = "";

	if (table->started || table->format == FORMAT_TEXT)
		return;
	table->started = true;
	if (table->format == FORMAT_JSON) {
		if (!table->streams && !table->is_summary)
			json_begin_array(table->printer, table->key);
		return;
	}
	for (size_t i = 0; i < table->nr_columns; i++) {
		if (!table->columns[i].key)
			continue;
		fputs_unlocked(separator, table->printer->out);
		text_print_csv(table->printer->out, table->columns[i].key);
		separator = ",";
	}
	putc_unlocked('\n', table->printer->out);
}

static void begin_row(struct table *table)
{
	size_t row_size = table->nr_columns * sizeof(char *);

	start_output(table);
	table->need_comma = false;
	if (table->format == FORMAT_JSON && !table->is_summary)
		json_begin_object(table->printer, NULL);
	if (table->format != FORMAT_TEXT)
		return;
	if (table->nr_rows == table->capacity) {
		table->capacity = 2 * table->capacity + 16;
		table->cells = (char **)cli_nonnull(
			reallocarray((void *)table->cells, table->capacity, row_size));
	}
	memset((void *)&table->cells[table->nr_rows++ * table->nr_columns], 0, row_size);
}

static void end_row(struct table *table)
{
	table->next = 0;
	if (table->format == FORMAT_JSON && !table->is_summary)
		json_end_object(table->printer);
	else if (table->format == FORMAT_CSV)
		putc_unlocked('\n', table->printer->out);
	else if (table->format == FORMAT_TEXT && table->streams)
		stream_text_row(table);
	if (table->streams)
		fflush(table->printer->out);
}

/* Returns the cell's column, or NULL if this format does not have it. */
static const struct column *begin_cell(struct table *table)
{
	const struct column *column = &table->columns[table->next];

	if (!table->next)
		begin_row(table);
	if (!(table->format == FORMAT_TEXT ? column->heading : column->key))
		return NULL;
	if (table->format == FORMAT_CSV && table->need_comma)
		putc_unlocked(',', table->printer->out);
	table->need_comma = true;
	return column;
}

static void end_cell(struct table *table)
{
	if (++table->next == table->nr_columns)
		end_row(table);
}

static void keep_text(struct table *table, const char *text)
{
	struct layout *layout = &table->layout[table->next];
	char *cell = text_escape(text);
	size_t width;

	if (table->columns[table->next].kind == COLUMN_LAYER) {
		text_fit_layer(cell, SIZE_MAX);
		if (!table->streams)
			scopes_add(&table->scopes, cell);
	}
	width = text_width(cell);
	layout->natural = MAX(layout->natural, width);
	table->cells[(table->nr_rows - 1) * table->nr_columns + table->next] = cell;
}

void table_string(struct table *table, const char *value)
{
	const struct column *column = begin_cell(table);

	if (column && table->format == FORMAT_JSON)
		json_put_string(table->printer, column->key, value);
	else if (column && table->format == FORMAT_CSV)
		text_print_csv(table->printer->out, value ? value : "");
	else if (column)
		keep_text(table, value ? value : "-");
	end_cell(table);
}

void table_layer(struct table *table, const char *name, const char *label)
{
	table_string(table, table->format == FORMAT_TEXT ? label : name);
}

void table_none(struct table *table)
{
	table_string(table, NULL);
}

static void put_number(struct table *table, const char *number)
{
	if (table->format == FORMAT_CSV)
		fputs_unlocked(number, table->printer->out);
	else
		keep_text(table, number);
}

static const char *format_u64(char *buf, enum column_kind kind, enum format format, uint64_t value)
{
	if (format == FORMAT_TEXT && kind == COLUMN_COUNT)
		return text_format_count(buf, value);
	if (format == FORMAT_TEXT && kind == COLUMN_BYTES)
		return text_format_bytes(buf, value);
	if (format == FORMAT_TEXT && kind == COLUMN_NS)
		return text_format_ns(buf, value);
	snprintf(buf, TEXT_NUMBER_SIZE, kind == COLUMN_HASH ? "%016" PRIx64 : "%" PRIu64, value);
	return buf;
}

void table_u64(struct table *table, uint64_t value)
{
	const struct column *column = begin_cell(table);
	char buf[TEXT_NUMBER_SIZE];

	if (column && table->format != FORMAT_JSON)
		put_number(table, format_u64(buf, column->kind, table->format, value));
	else if (column && column->kind == COLUMN_HASH)
		json_put_hash(table->printer, column->key, value);
	else if (column)
		json_put_u64(table->printer, column->key, value);
	end_cell(table);
}

void table_i64(struct table *table, int64_t value)
{
	const struct column *column = begin_cell(table);
	uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
	char buf[TEXT_NUMBER_SIZE + 1] = "-";

	if (column && table->format == FORMAT_JSON) {
		json_put_i64(table->printer, column->key, value);
	} else if (column) {
		format_u64(buf + (value < 0), column->kind, table->format, magnitude);
		put_number(table, buf);
	}
	end_cell(table);
}

void table_double(struct table *table, double value)
{
	const struct column *column;
	char buf[TEXT_NUMBER_SIZE];

	if (!isfinite(value)) {
		table_none(table);
		return;
	}
	column = begin_cell(table);
	if (column && table->format == FORMAT_JSON) {
		json_put_double(table->printer, column->key, value);
	} else if (column) {
		if (table->format == FORMAT_CSV)
			snprintf(buf, sizeof(buf), "%.15g", value);
		else if (column->kind == COLUMN_SHARE)
			snprintf(buf, sizeof(buf), "%.1f%%", 100 * value);
		else
			snprintf(buf, sizeof(buf), "%.2f", value);
		put_number(table, buf);
	}
	end_cell(table);
}

void table_bool(struct table *table, bool value)
{
	const struct column *column = begin_cell(table);

	if (column && table->format == FORMAT_JSON)
		json_put_bool(table->printer, column->key, value);
	else if (column)
		put_number(table, value ? "true" : "false");
	end_cell(table);
}

void table_ids(struct table *table, const int32_t *ids, size_t count)
{
	const struct column *column = begin_cell(table);

	if (column && table->format == FORMAT_JSON) {
		json_begin_array(table->printer, column->key);
		for (size_t i = 0; i < count; i++)
			json_put_i64(table->printer, NULL, ids[i]);
		json_end_array(table->printer);
	} else if (column) {
		char *list = cli_calloc(count + 1, TEXT_NUMBER_SIZE), *end = list;

		for (size_t i = 0; i < count; i++)
			end += snprintf(end, TEXT_NUMBER_SIZE, "%s%d", i ? " " : "", ids[i]);
		put_number(table, list);
		free(list);
	}
	end_cell(table);
}

void table_known(struct table *table, bool known, uint64_t value)
{
	if (known)
		table_u64(table, value);
	else
		table_none(table);
}

void table_time(struct table *table, uint64_t ns)
{
	table_known(table, ns != NPU_TIME_ABSENT, ns);
}

void table_counter(struct table *table, const struct npu_counters *counters, uint64_t mask,
		   enum npu_counter counter)
{
	table_known(table, npu_has_counter(mask, counter), counters->v[counter]);
}

void table_counters(struct table *table, const struct npu_counters *counters, uint64_t mask)
{
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		table_counter(table, counters, mask, i);
}

void table_causes(struct table *table, const struct npu_causes *causes)
{
	if (table->format == FORMAT_JSON && begin_cell(table))
		json_put_causes(table->printer, "causes", causes);
	for (int cause = 0; cause < NPU_NR_CAUSES; cause++) {
		if (table->format == FORMAT_JSON)
			end_cell(table);
		else
			table_known(table, causes, causes ? causes->v[cause] : 0);
	}
}

#define TARGET_CELL(field, ...) table_known(table, npu_has_target(target), target->field);

void table_target(struct table *table, const struct npu_target *target)
{
	NPU_TARGET_PROPERTIES(TARGET_CELL)
}

struct table *table_begin(enum format format, struct printer *printer, const char *key,
			  const struct column *columns, size_t nr_columns)
{
	struct table *table = cli_calloc(1, sizeof(*table));

	table->format = format;
	table->printer = printer;
	table->key = key;
	table->columns = columns;
	table->nr_columns = nr_columns;
	if (format == FORMAT_TEXT) {
		table->layout = cli_calloc(nr_columns, sizeof(*table->layout));
		for (size_t i = 0; i < nr_columns; i++)
			table_string(table, columns[i].heading);
	}
	return table;
}

void table_stream(struct table *table)
{
	table->streams = true;
}

void table_show_all(struct table *table)
{
	table->shows_all = true;
}

void table_end_with_hint(struct table *table)
{
	FILE *out = table->printer->out;

	if (table_end(table))
		fputs("\n--all shows the columns that do not fit.\n", out);
}

bool table_end(struct table *table)
{
	bool dropped;

	start_output(table);
	if (table->format == FORMAT_JSON && !table->streams && !table->is_summary)
		json_end_array(table->printer);
	if (table->format == FORMAT_TEXT && !table->streams)
		print_text(table);
	dropped = table->dropped;
	free_rows(table, 0);
	free((void *)table->cells);
	index_free(&table->scopes, NULL);
	free(table->layout);
	free(table);
	return dropped;
}

struct table *table_begin_row(enum format format, struct printer *printer,
			      const struct column *columns, size_t nr_columns)
{
	struct table *table = table_begin(format, printer, NULL, columns, nr_columns);

	table->is_summary = true;
	if (format == FORMAT_JSON)
		json_begin_object(printer, NULL);
	return table;
}

struct table *table_begin_summary(enum format format, struct printer *printer,
				  const struct column *columns, size_t nr_columns)
{
	return table_begin_row(format, printer, columns,
			       nr_columns - (format == FORMAT_JSON ? NPU_NR_COUNTERS : 0));
}

void table_end_summary(struct table *table, const struct npu_counters *total, uint64_t mask)
{
	if (table->format == FORMAT_JSON)
		json_put_counters(table->printer, "total", total, mask);
	else
		table_counters(table, total, mask);
	table_end(table);
}

void table_print_counters(struct printer *printer, const struct npu_counters *counters,
			  uint64_t mask)
{
	static const struct column columns[] = {
		{ NULL, "COUNTER", COLUMN_WORD, COLUMN_KEY },
		{ NULL, "VALUE", COLUMN_COUNT, 0 },
		{ NULL, "MEANING", COLUMN_WORD, COLUMN_OPTIONAL },
	};
	struct table *table = table_begin(FORMAT_TEXT, printer, NULL, columns, ARRAY_SIZE(columns));

	for (int i = 0; i < NPU_NR_COUNTERS; i++) {
		table_string(table, npu_counter_name(i));
		table_counter(table, counters, mask, i);
		table_string(table, npu_counter_description(i));
	}
	table_end(table);
}
